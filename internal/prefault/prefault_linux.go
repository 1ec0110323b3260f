package prefault

import (
	"syscall"
	"unsafe"
)

const (
	// size is about what the shortest command allocates.
	size = 2400 << 10
	// step is small enough to stay ahead of the allocator, whose own faults wait for it.
	step = 200 << 10
	// populateWrite is MADV_POPULATE_WRITE, which maps pages and changes no byte.
	populateWrite = 23
)

func init() {
	end := make([]byte, 40<<10) // a large object is put where the heap ends
	go func() {
		for at := uintptr(0); at < size; at += step {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(unsafe.Pointer(&end[0]))+at, step, populateWrite) // if refused, they are mapped as they are used
		}
	}()
}
