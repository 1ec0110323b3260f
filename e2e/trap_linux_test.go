package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// trap stops the processes that it starts at each system call that changes a
// file, by seccomp, and has the test answer. So the binary is the one that users run.
type trap struct {
	starts chan func()
}

// fileCall is a system call that waits for its answer.
type fileCall struct {
	// kind is write, sync, rename, create, mkdir, truncate or remove.
	kind string
	// path is what it changes, and from is what a rename moves.
	path, from string
	// size is how many bytes a write has, if they are in memory at the address data.
	size, data uint64
	thread     int
}

// goAhead is the answer that leaves a call to the kernel. Any other is its result.
const goAhead = ^unix.Errno(0)

// newTrap calls answer for one call at a time, until the test ends.
func newTrap(t *testing.T, answer func(fileCall) unix.Errno) *trap {
	t.Helper()
	tr, listening := &trap{starts: make(chan func())}, make(chan unix.Errno)
	var l listener
	go func() {
		runtime.LockOSThread() // the filter is this thread's and its children's, and the thread ends with the goroutine
		fd, errno := trapThisThread()
		l = listener{fd, unix.Gettid()}
		listening <- errno
		for start := range tr.starts {
			start()
		}
	}()
	t.Cleanup(func() { close(tr.starts) })
	if errno := <-listening; errno != 0 {
		lacking(t, "seccomp's user notification, as of Linux 5.19 ("+errno.Error()+")")
	}
	var serving sync.WaitGroup
	ended, heard := make(chan struct{}), make(chan notification, 1024) // a thread has one call at a time, so there is always room
	t.Cleanup(func() { close(ended); serving.Wait(); _ = unix.Close(int(l.fd)) })
	serving.Go(func() { l.hear(heard, ended) })
	serving.Go(func() {
		for n := range heard {
			l.respond(n, answer(n.call()))
		}
	})
	return tr
}

// inside runs a function that starts processes.
func (tr *trap) inside(start func()) {
	done := make(chan struct{})
	tr.starts <- func() { defer close(done); start() }
	<-done
}

func trapThisThread() (fd uintptr, errno unix.Errno) {
	const load, equals, has, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
	const number, thirdArgument = 0, 32 // in struct seccomp_data
	allow, notify := unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW}, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_USER_NOTIF}
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: equals, K: unix.SYS_OPENAT, Jf: 4},
		{Code: load, K: thirdArgument}, {Code: has, K: unix.O_CREAT | unix.O_TRUNC, Jf: 1}, notify, allow,
		// Go's scheduler wakes its poller with 8 bytes. On this thread, it must not wait for a goroutine.
		{Code: equals, K: unix.SYS_WRITE, Jf: 4},
		{Code: load, K: thirdArgument}, {Code: equals, K: 8, Jt: 1}, notify, allow,
	}
	for _, call := range []uint32{
		unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_COPY_FILE_RANGE, unix.SYS_FALLOCATE, unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC,
		unix.SYS_RENAMEAT, unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_LINKAT, unix.SYS_SYMLINKAT,
	} {
		filter = append(filter, unix.SockFilter{Code: equals, K: call, Jf: 1}, notify)
	}
	filter = append(filter, allow)
	must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV // or a signal would have a call heard twice
	fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	return fd, errno
}

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

type listener struct {
	fd uintptr
	// starter is the test's own thread, which starts the processes.
	starter int
}

// hear passes on the calls of processes. The starter's go ahead at once: go test logs
// each file that a test opens, and writes that log under a lock which an answer may need.
func (l listener) hear(heard chan<- notification, ended <-chan struct{}) {
	defer close(heard)
	for {
		select {
		case <-ended:
			return
		default:
		}
		if n, ok := l.next(); ok && int(n.thread) == l.starter {
			l.respond(n, goAhead)
		} else if ok {
			heard <- n
		}
	}
}

// next waits a moment for a call. A signal may cut that short.
func (l listener) next() (n notification, ok bool) {
	waiting := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
	if _, err := unix.Poll(waiting, 50); err != nil || waiting[0].Revents&unix.POLLIN == 0 {
		return n, false
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, l.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
	return n, errno == 0
}

func (l listener) respond(n notification, errno unix.Errno) {
	response := struct { // seccomp_notif_resp
		id, _ uint64
		errno int32
		flags uint32
	}{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if errno != goAhead {
		response.errno, response.flags = -int32(errno), 0
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, l.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response))) // it may have been killed
}

func TestATrapLeavesTheTestsOwnWritesAlone(t *testing.T) {
	t.Parallel()
	tr, name := newTrap(t, func(fileCall) unix.Errno { return unix.EIO }), filepath.Join(t.TempDir(), "file")
	var own, others error
	tr.inside(func() {
		own, others = os.WriteFile(name, []byte("kept"), 0o600), exec.Command("touch", name+".other").Run()
	})
	if own != nil || others == nil {
		t.Errorf("the test's write gave %v, and a process's gave %v", own, others)
	}
}

func (n *notification) call() fileCall {
	c, a := fileCall{thread: int(n.thread)}, n.args
	switch n.number {
	case unix.SYS_WRITE:
		c.kind, c.path, c.data, c.size = "write", c.opened(a[0]), a[1], a[2]
	case unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_FALLOCATE:
		c.kind, c.path = "write", c.opened(a[0])
	case unix.SYS_COPY_FILE_RANGE:
		c.kind, c.path = "write", c.opened(a[2])
	case unix.SYS_FTRUNCATE:
		c.kind, c.path = "truncate", c.opened(a[0])
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		c.kind, c.path = "sync", c.opened(a[0])
	case unix.SYS_RENAMEAT:
		c.kind, c.from, c.path = "rename", c.named(a[0], a[1]), c.named(a[2], a[3])
	case unix.SYS_MKDIRAT:
		c.kind, c.path = "mkdir", c.named(a[0], a[1])
	case unix.SYS_UNLINKAT:
		c.kind, c.path = "remove", c.named(a[0], a[1])
	case unix.SYS_OPENAT:
		c.kind, c.path = "create", c.named(a[0], a[1])
	case unix.SYS_LINKAT:
		c.kind, c.path = "create", c.named(a[2], a[3])
	case unix.SYS_SYMLINKAT:
		c.kind, c.path = "create", c.named(a[1], a[2])
	}
	return c
}

func fdPath(process int, fd uint64) string {
	if int32(fd) == unix.AT_FDCWD {
		return fmt.Sprintf("/proc/%d/cwd", process)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", process, int32(fd))
}

// opened returns the path of a descriptor. Like named, it returns no useful path if the process has been killed.
func (c fileCall) opened(fd uint64) string {
	path, _ := os.Readlink(fdPath(c.thread, fd))
	return path
}

func (c fileCall) named(dir, address uint64) string {
	name, _, _ := bytes.Cut(c.peek(address, unix.PathMax), []byte{0})
	if strings.HasPrefix(string(name), "/") {
		return filepath.Clean(string(name))
	}
	return filepath.Join(c.opened(dir), string(name))
}

// peek returns as many of the bytes at an address of the caller as can be read.
func (c fileCall) peek(address, size uint64) []byte {
	f, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.thread))
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, size)
	n, _ := f.ReadAt(data, int64(address))
	return data[:n]
}
