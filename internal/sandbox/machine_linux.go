package sandbox

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// machine is what this machine can confine with, found out at first use.
type machine struct {
	once     sync.Once
	bwrap    string
	bwrapErr error
	landlock int
}

// choose prefers bubblewrap, which can hide one directory inside another that stays writable.
func (m *machine) choose(declared bool) (mechanism, error) {
	m.once.Do(func() {
		m.bwrap, m.bwrapErr = findBubblewrap()
		m.landlock = landlockVersion()
	})
	needed := landlockSockets
	if declared {
		needed = landlockSignals // its filter of system calls stops sockets
	}
	switch {
	case auditArch() == 0:
		return mechanism{}, unavailable("satchel confines programs only on amd64 and arm64")
	case m.bwrapErr == nil:
		return mechanism{name: "bubblewrap", start: bubblewrap(m.bwrap).start}, nil
	case m.landlock >= needed:
		return mechanism{name: "Landlock", start: landlock(m.landlock).start, hidesTerminal: true}, nil
	}
	return mechanism{}, unavailable(fmt.Sprintf("%v, and the kernel has Landlock version %d where %d is needed; install bubblewrap", m.bwrapErr, m.landlock, needed))
}

// openPath follows no link, so a running program cannot swap one in after the plan was made.
func openPath(path string) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1, fmt.Errorf("open %s: %w", path, err)
	}
	return fd, nil
}
