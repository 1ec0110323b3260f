package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that can first stop signals, and connections to a socket in the file system.
const (
	landlockSignals = 6
	landlockSockets = 9
)

const (
	rightsRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// rightsFile are those that a rule on anything but a directory can hold.
	rightsFile = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// landlock is the version of Landlock to use. The system calls are made here
// because go-landlock confines every thread, and so satchel itself.
type landlock int

func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// start confines one thread, starts the program from it, and lets the thread die.
func (l landlock) start(cmd *exec.Cmd, p plan) error {
	ruleset, err := l.ruleset(p)
	if err != nil {
		return err
	}
	defer ruleset.Close()
	// Landlock lets the program trace that thread while it lasts, and the thread shares satchel's memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	var instructions []unix.SockFilter
	if p.declared {
		// No namespace ends with the program here, so it must stay in its process group. Nor does Landlock cover a file's mode.
		instructions = filter(p.network, cmd.SysProcAttr.Pgid, modeCalls()...)
	} else {
		cmd.Env = append(spareCaches(p), cmd.Env...)
	}
	return onSpareThread(func() error {
		if err := restrictThread(ruleset, instructions); err != nil {
			return fmt.Errorf("confining it with Landlock: %w", err)
		}
		return cmd.Start()
	})
}

// spareCaches lets npx and uvx work in a home that has no cache yet, since they cannot make one there.
func spareCaches(p plan) (more []string) {
	for name, dir := range map[string]string{"npm_config_cache": ".npm", "XDG_CACHE_HOME": ".cache"} {
		if !exists(filepath.Join(os.Getenv("HOME"), dir)) {
			more = append(more, name+"="+filepath.Join(p.temp, dir))
		}
	}
	return more
}

func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // a thread that is never unlocked ends with its goroutine
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		defer runtime.UnlockOSThread() // but for the main one, so keep it busy
		result <- onSpareThread(f)
	}()
	return <-result
}

func restrictThread(ruleset *os.File, instructions []unix.SockFilter) error {
	var none [2]unix.CapUserData // root's capabilities would get round the rest
	err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset.Fd(), 0, 0); errno != 0 {
		return errno
	}
	if instructions == nil {
		return nil
	}
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func (l landlock) ruleset(p plan) (*os.File, error) {
	all := uint64(unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX - 1)
	if l >= landlockSockets {
		all |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: all, Scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("making a Landlock ruleset: %w", errno)
	}
	ruleset := os.NewFile(fd, "landlock")

	p.rules = maps.Clone(p.rules)
	p.rules["/proc"], p.rules["/dev"] = read, hidden // root could read the key from a disk's device
	for device := range strings.FieldsSeq("null zero full random urandom") {
		p.rules["/dev/"+device] = write
	}
	if !p.declared {
		p.rules["/dev/shm"] = write
	}
	for _, path := range p.paths() {
		if err := grant(ruleset, p, path, all); err != nil {
			return nil, errors.Join(err, ruleset.Close())
		}
	}
	return ruleset, nil
}

// grant allows a path. Landlock cannot take a right back further down, so a
// directory with something to guard below it is granted entry by entry.
func grant(ruleset *os.File, p plan, path string, all uint64) error {
	a, rights := p.at(path), all
	least := a
	for below, b := range p.rules {
		if within(below, path) {
			least = min(least, b)
		}
	}
	if least < a {
		entries, _ := os.ReadDir(path) // what cannot be listed stays hidden
		for _, entry := range entries {
			if err := grant(ruleset, p, filepath.Join(path, entry.Name()), all); err != nil {
				return err
			}
		}
	}
	if least == hidden {
		return nil
	}
	fd, err := openPath(path)
	if err != nil {
		return nil // a link, which its target decides, or something that has gone
	}
	defer func() { _ = unix.Close(fd) }()
	if least == read {
		rights = rightsRead
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= rightsFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("allowing %s with Landlock: %w", path, errno)
	}
	return nil
}
