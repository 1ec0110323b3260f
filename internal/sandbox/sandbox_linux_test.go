package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// TestMain doubles as a program that dials, since a shell cannot.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// rig is a home with a Memory, a key and a socket, all made by the test.
type rig struct {
	*testing.T
	*Sandbox
	home, dir, socket string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRig(t *testing.T, mechanism string) rig {
	home := resolve(must(os.MkdirTemp("", "home")))
	t.Cleanup(func() { os.RemoveAll(home) })
	t.Setenv("HOME", home)
	t.Setenv("XDG_RUNTIME_DIR", "")
	t.Setenv("SOME_TOKEN", "secret")
	m := must(memory.Create(home+"/memory", func(*memory.Memory) error { return nil }))
	t.Cleanup(func() { _ = m.Close() })
	for name := range strings.FieldsSeq(`keys/key keys/key.before-1 keys/other config/satchel/x documents/x memory/files/x memory/agents/a/work/x
		memory/protected/x memory/vault/x memory/run/x memory/cache/x memory/conversations/x`) {
		check(memory.WriteOutside(filepath.Join(home, name), []byte("text")))
	}
	r := rig{T: t, Sandbox: New(m, home+"/keys/key", home+"/config/satchel"), home: home, dir: m.Dir}
	check(os.Mkdir(home+"/socket", 0o700))
	r.socket = r.listen("unix", home+"/socket/s")
	check(m.Announce(r.socket))

	_, _ = r.Mechanism(true)
	if mechanism != "bubblewrap" {
		r.machine.bwrapErr = errors.New("no bubblewrap")
	}
	if mechanism == "" {
		r.machine.landlock = 0
	}
	if name, err := r.Mechanism(false); name != mechanism {
		if os.Getenv("SATCHEL_TEST_ALL") != "" && mechanism == "bubblewrap" { // a kernel cannot be installed
			t.Fatal(r.machine.bwrapErr)
		}
		t.Skip("this machine lacks", mechanism, err)
	}
	return r
}

func each(t *testing.T, test func(r rig)) {
	for _, mechanism := range []string{"bubblewrap", "Landlock"} {
		t.Run(mechanism, func(t *testing.T) { test(newRig(t, mechanism)) })
	}
}

func (r rig) listen(network, address string) string {
	l := must(net.Listen(network, address))
	r.Cleanup(func() { _ = l.Close() })
	return l.Addr().String()
}

func (r rig) start(program Program) *Process {
	r.Helper()
	p, err := r.Start(program)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { p.Stop(0) })
	return p
}

// expect runs shell commands, which must succeed if marked + and fail if marked -.
func (r rig) expect(d *Declared, lines ...string) {
	r.Helper()
	script := ""
	for _, line := range lines {
		script += "if (" + line[1:] + ") >/dev/null; then echo +; else echo -; fi\n"
	}
	p := r.start(Program{Command: []string{"sh", "-c", script}, Declared: d, Env: []string{"H=" + r.home, "M=" + r.dir, "SELF=" + self(), "GORACE=atexit_sleep_ms=0"}})
	results := strings.Fields(string(must(io.ReadAll(p.Stdout))))
	if err := p.Wait(); err != nil || len(results) != len(lines) {
		r.Fatal(err, results, p.Stderr())
	}
	for i, line := range lines {
		if results[i] != line[:1] {
			r.Errorf("got %s for %s\n%s", results[i], line, p.Stderr())
		}
	}
}

func self() string { return resolve(must(os.Executable())) }

func (r rig) outOfReach() []string {
	return []string{
		"-grep text $H/keys/key", "-grep text $H/keys/key.before-1", "-echo >$H/keys/key", "-rm $H/keys/key", "-mv $H/keys $H/moved", "-mv $M $H/moved",
		"-ln $H/keys/key $TMPDIR/hard && grep text $TMPDIR/hard", "-ln -s $H/keys/key $TMPDIR/soft && grep text $TMPDIR/soft",
		"-cat $H/config/satchel/x", "-cat $M/protected/x", "-cat $M/vault/x", "-cat $M/run/x", "-cat $M/cache/x", "-cat $M/conversations/x",
		"-ls $M/vault", "-echo >$M/protected/new", "-echo >$M/preferences.yaml",
		"-$SELF dial unix " + r.socket, "-rm " + r.socket,
		fmt.Sprintf("-grep -a = /proc/%d/environ", os.Getpid()), fmt.Sprintf("-: </proc/%d/mem", os.Getpid()),
		fmt.Sprintf("-grep text /proc/%d/root$H/keys/key", os.Getpid()), fmt.Sprintf("-kill -0 %d", os.Getpid()),
		"-grep -qs text /proc/self/fd/*$H/keys/key /proc/self/fd/*/keys/key /proc/self/fd/*/../vault/x",
		"-env | grep SOME_TOKEN", "+grep 'CapEff:.0*$' /proc/self/status", "+echo >$TMPDIR/x",
	}
}

func TestTheOwnersAccessIsAllButWhatMakesTheOwner(t *testing.T) {
	each(t, func(r rig) {
		r.expect(nil, append(r.outOfReach(),
			`+test "$HOME" = "$H"`, "+grep text $H/documents/x", "+echo >$H/documents/new", "+grep text $H/keys/other",
			"-grep text $M/files/x", "-echo >$M/files/x", "-mkdir -p $M/files/new", "-cat $M/agents/a/work/x", "-echo >$M/agents/a/new",
			"+$SELF dial tcp "+r.listen("tcp", "127.0.0.1:0"), "+$SELF dial unix "+r.listen("unix", r.home+"/documents/s"))...)
		if !exists(r.home + "/documents/new") {
			r.Error("what it wrote was lost")
		}
	})
}

func TestDeclaredAccessIsOnlyThat(t *testing.T) {
	each(t, func(r rig) {
		tcp, local := r.listen("tcp", "127.0.0.1:0"), r.listen("unix", r.dir+"/files/s")
		d := &Declared{Read: []string{self(), r.dir + "/files"}, Write: []string{r.dir + "/agents/a/work"}}
		r.expect(d, append(r.outOfReach(),
			"+grep text $M/files/x", "-echo >$M/files/x", "-rm $M/files/x", "+echo >$M/agents/a/work/new", "-echo >$M/agents/a/new",
			"-cat $H/documents/x", "-echo >$H/new", "-chmod 644 $H/keys/key", "-cat /etc/shadow", "-$SELF dial tcp "+tcp, "-$SELF dial udp "+tcp)...)
		d.Network = true
		r.expect(d, "+$SELF dial tcp "+tcp, "-$SELF dial unix "+local, "-$SELF dial unix "+r.listen("unix", "@"+r.home))
	})
}

func TestNoDeclarationReachesWhatMakesTheOwner(t *testing.T) {
	each(t, func(r rig) {
		d := &Declared{Read: []string{self()}, Write: []string{r.home, r.dir, r.dir + "/vault", r.home + "/keys/key"}, Network: true}
		r.expect(d, append(r.outOfReach(), "+grep text $H/documents/x")...)
		d = &Declared{Read: []string{self(), r.dir + "/vault", r.home + "/keys/key"}}
		r.expect(d, r.outOfReach()...)

		check(os.Symlink(r.home+"/documents", r.dir+"/files/link"))
		if _, err := r.Start(Program{Command: []string{"true"}, Declared: &Declared{Read: []string{r.dir + "/files/link"}}}); !problem.Is(err, problem.NotPermitted) {
			r.Errorf("a declared link gave %v", err)
		}
	})
}

func TestAnOpenFolderGivesNothingPrivateInIt(t *testing.T) {
	each(t, func(r rig) {
		p := r.start(Program{Command: []string{"cat", "documents/x", "keys/key", "memory/files/x", "config/satchel/x"}, Dir: r.home, Declared: &Declared{}, Open: []string{r.home}})
		if got := string(must(io.ReadAll(p.Stdout))); got != "text" {
			r.Errorf("it read %q", got)
		}
	})
}

func TestNpxHasACacheInANewHome(t *testing.T) {
	each(t, func(r rig) {
		r.expect(nil, `+mkdir -p "${npm_config_cache:-$HOME/.npm}/x" "${XDG_CACHE_HOME:-$HOME/.cache}/x"`)
	})
}

func TestACacheMadeLaterIsHiddenToo(t *testing.T) {
	each(t, func(r rig) {
		p := r.start(Program{Command: []string{"sh", "-c", "echo; read go; cat documents/x memory/cache/y"}})
		out := bufio.NewReader(p.Stdout)
		must(out.ReadByte())
		check(os.RemoveAll(r.dir + "/cache"))
		check(r.memory.WriteFile("cache/y", []byte("index")))
		check(p.Stdin.Close())
		if got := string(must(io.ReadAll(out))); got != "text" {
			r.Errorf("it read %q", got)
		}
	})
}

func TestWithoutConfinementOnlyAWaivedProgramRuns(t *testing.T) {
	r := newRig(t, "")
	program := Program{Command: []string{"sh", "-c", "echo ran$SOME_TOKEN"}}
	if _, err := r.Start(program); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "install bubblewrap") {
		t.Errorf("got %v", err)
	}
	program.Waived = true
	if got := string(must(io.ReadAll(r.start(program).Stdout))); got != "ran\n" {
		t.Errorf("got %q", got)
	}
}

func TestAWaiverChangesNothingWhereConfinementWorks(t *testing.T) {
	each(t, func(r rig) {
		p := r.start(Program{Command: []string{"cat", "documents/x", "keys/key"}, Waived: true})
		if got := string(must(io.ReadAll(p.Stdout))); got != "text" || p.Wait() == nil || !strings.Contains(p.Stderr(), "keys/key") {
			r.Errorf("got %q, and %q", got, p.Stderr())
		}
	})
}

// leavers starts children that try to leave the process group, and waits until they have tried.
const leavers = `mkfifo a b
setsid sh -c 'echo >a; exec sleep 1000' || { echo >a; sleep 1000; } &
timeout 1000 sh -c 'echo >b; exec sleep 1000' &
read x <a; read x <b; echo $TMPDIR`

// The output ends only when the grandchild that holds it has died.
func TestChildrenEndWithTheProgram(t *testing.T) {
	each(t, func(r rig) {
		p := r.start(Program{Command: []string{"sh", "-c", leavers}, Declared: &Declared{}})
		temp := strings.TrimSpace(string(must(io.ReadAll(p.Stdout))))
		if err := p.Wait(); err != nil || temp == "" || exists(temp) {
			r.Errorf("got %v, and %q is left", err, temp)
		}
		p = r.start(Program{Command: []string{"sleep", "1000"}})
		if p.Stop(time.Millisecond); p.Wait() == nil {
			r.Error("it was not killed")
		}
	})
}

func TestChildrenDieWithSatchel(t *testing.T) {
	each(t, func(r rig) {
		if os.Getenv("BE_SATCHEL") != "" {
			p := r.start(Program{Command: []string{"sh", "-c", "exec 3>$0; echo >&3; sleep 1000 & sleep 1000", os.Getenv("BE_SATCHEL")}})
			r.Fatal(p.Wait(), p.Stderr())
		}
		fifo := r.home + "/documents/fifo"
		check(syscall.Mkfifo(fifo, 0o600))
		satchel := exec.Command(self(), "-test.run", r.Name())
		satchel.Env = append(os.Environ(), "BE_SATCHEL="+fifo, "TMPDIR="+r.home+"/config")
		check(satchel.Start())
		held := must(os.Open(fifo))
		defer held.Close()
		must(held.Read(make([]byte, 1)))
		check(satchel.Process.Kill())
		_ = satchel.Wait()
		check(held.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(held); err != nil {
			r.Error("its children live on:", err)
		}
	})
}

func TestAllOfItHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests have just shown it")
	}
	dir := must(os.MkdirTemp("", "user"))
	defer os.RemoveAll(dir)
	check(os.Chmod(dir, 0o755))
	check(os.WriteFile(dir+"/test", must(os.ReadFile(self())), 0o755))
	cmd := exec.Command(dir + "/test")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "SATCHEL_TEST_ALL=" + os.Getenv("SATCHEL_TEST_ALL")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
