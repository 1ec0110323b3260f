package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// withoutBubblewrap leaves only cat in the owner's PATH.
func (o *owner) withoutBubblewrap() {
	dir := o.t.TempDir()
	equal(o.t, "linking", os.Symlink(program(o.t, "cat"), filepath.Join(dir, "cat")), nil)
	o.env = append(o.env, "PATH="+dir)
}

func TestLandlockConfinesAScriptWithoutBubblewrap(t *testing.T) {
	t.Parallel()
	o := newScripter(t, `{"read": ["files"]}`)
	o.withoutBubblewrap()
	if !strings.Contains(o.ok("doctor"), "Landlock confines") {
		t.Skip("this kernel's Landlock is too old")
	}
	o.ok("agent", "allow", "assistant")
	o.shell("/bin/cat files/notes.md").exits(0, "a note")
	o.shell("/bin/cat "+o.keyFile).exits(1, "Permission denied")
}

func TestWithoutConfinementAScriptNeedsAWaiver(t *testing.T) {
	t.Parallel()
	o := newScripter(t, `{}`)
	o.ok("agent", "allow", "assistant")

	o.withoutBubblewrap()
	withoutLandlock(t)
	o.shell("echo ran").exits(1, "cannot be confined on this machine", "install bubblewrap", "satchel agent allow assistant shell-scripts --unconfined")
	o.start("agent", "allow", "assistant", "--unconfined").exits(2, "for one program")
	o.start("agent", "allow", "assistant", "shell-scripts", "--unconfined").exits(0, "read your key")
	call := o.shell("echo ran")
	o.ok("approvals", "approve", o.pending().RequestID) // unconfined, it could send anything anywhere
	call.exits(0, "ran")
}

// withoutLandlock takes Landlock from what this thread starts from now on. The thread ends with the test.
func withoutLandlock(t *testing.T) {
	t.Helper()
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	equal(t, "prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), nil)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: 4, Filter: &filter[0]})))
	equal(t, "seccomp", errno, 0)
}
