//go:build !linux

package memory

import "io/fs"

func (*Memory) openDirectly(string, uint64) (fd int, ok bool) { return 0, false }

func (*Memory) readDirectly(string) (_ []byte, _ fs.FileMode, ok bool) { return nil, 0, false }
