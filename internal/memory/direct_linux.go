package memory

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// readDirectly reads a regular file that no symbolic link leads to, which the
// kernel checks as it opens it. That takes four system calls, where a root takes
// ten or more. Whatever else it meets, an old kernel included, it leaves to its caller.
func (m *Memory) readDirectly(name string) (_ []byte, _ fs.FileMode, ok bool) {
	fd, err := unix.Openat2(int(m.top.Fd()), name, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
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
