package memory

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// openDirectly opens what no symbolic link leads to, which the kernel checks as it
// opens it. That is one system call, where a root takes two for each directory, and
// more. Whatever else it meets, an old kernel included, it leaves to its caller.
func (m *Memory) openDirectly(name string, flags uint64) (fd int, ok bool) {
	fd, err := unix.Openat2(int(m.top.Fd()), name, &unix.OpenHow{Flags: flags | unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
	return fd, err == nil
}

// readDirectly reads a regular file in four system calls, where a root takes ten or more.
func (m *Memory) readDirectly(name string) (_ []byte, _ fs.FileMode, ok bool) {
	fd, ok := m.openDirectly(name, unix.O_NONBLOCK)
	if !ok {
		return nil, 0, false
	}
	defer func() { _ = unix.Close(fd) }() // it was only read
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG || info.Size > MaxDocument {
		return nil, 0, false
	}
	data := make([]byte, info.Size)
	if n, err := unix.Read(fd, data); err != nil || n != len(data) {
		return nil, 0, false
	}
	return data, fs.FileMode(info.Mode).Perm(), true
}
