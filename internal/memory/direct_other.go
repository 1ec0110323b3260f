//go:build !linux

package memory

func loadDirectly(string) (_ stored, ok bool) { return stored{}, false }
