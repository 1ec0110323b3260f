//go:build !linux

package memory

import "io/fs"

func (*Memory) readDirectly(string) (_ []byte, _ fs.FileMode, ok bool) { return nil, 0, false }
