package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// maxStderr is how much of the end of a program's standard error is kept.
const maxStderr = 4 << 10

// watchdog reads a process group's number. When its input ends, because the
// program has ended or satchel has, it kills that group and tidies up. The
// kernel's own signal at a parent's death is Linux's alone, and misses grandchildren.
const watchdog = `read group && { read end; kill -s KILL -- "-$group"; }; [ ! -e "$0" ] || rm -rf -- "$0"`

// Process is a running program.
type Process struct {
	Stdin io.WriteCloser
	// Stdout can be read to its end after the program has ended, until Stop.
	Stdout io.ReadCloser

	// release sets the watchdog off.
	release io.Closer
	stderr  tail
	done    chan struct{}
	err     error
}

func launch(cmd *exec.Cmd, program Program, temp string, sameSession bool, start func() error) (*Process, error) {
	dog := exec.Command("/bin/sh", "-c", watchdog, temp)
	dog.Env, dog.Dir, dog.SysProcAttr = []string{"PATH=/usr/bin:/bin"}, "/", &syscall.SysProcAttr{Setsid: true}
	leash, err := dog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := dog.Start(); err != nil {
		return nil, err
	}
	// Not cmd's own pipes: Wait would close them unread, or wait on a grandchild that holds them.
	inR, inW, errIn := os.Pipe()
	outR, outW, errOut := os.Pipe()
	errR, errW, errErr := os.Pipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
	if files := program.Files; files != nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = files[0], files[1], files[2]
	}
	p := &Process{Stdin: inW, Stdout: outR, release: leash, stderr: tail{last: Tail{Size: maxStderr}}, done: make(chan struct{})}
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(&p.stderr, errR) })

	started := make(chan error)
	go func() {
		defer close(p.done)
		runtime.LockOSThread() // bubblewrap dies with the thread that started it
		defer runtime.UnlockOSThread()
		if p.err = errors.Join(errIn, errOut, errErr); p.err == nil {
			p.err = startInGroup(cmd, sameSession, program.Foreground, leash, start)
		}
		closeAll(inR, outW, errW)
		if started <- p.err; p.err == nil {
			p.err = cmd.Wait()
		}
		_ = os.Remove(temp) // if it is empty, which spares the watchdog a process
		_, _ = leash.Close(), dog.Wait()
		_ = errR.SetReadDeadline(time.Now().Add(time.Second)) // for a child that has left the group
		copying.Wait()
		closeAll(errR)
	}()
	if err := <-started; err != nil {
		p.Stop(0)
		return nil, err
	}
	return p, nil
}

// startInGroup starts a program in a new process group, where it does not hear Ctrl-C, and tells the watchdog which.
func startInGroup(cmd *exec.Cmd, sameSession, foreground bool, watchdog io.Writer, start func() error) error {
	if !sameSession && !foreground {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that it cannot type into the owner's terminal
		err := start()
		if err == nil {
			fmt.Fprintln(watchdog, cmd.Process.Pid)
		}
		return err
	}
	// A group that is made first can be watched from the program's first instant.
	founder := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if err := founder.Start(); err != nil {
		return err
	}
	defer func() { _ = founder.Wait() }() // the group lasts until then
	fmt.Fprintln(watchdog, founder.Process.Pid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: founder.Process.Pid, Foreground: foreground}
	return start()
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// Done is closed once the program has ended, and its children have been killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. The error is an *exec.ExitError unless the program succeeded.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop closes the program's input, gives it that long to end by itself, kills
// it, and waits for Done. It can be called again, and from any goroutine.
func (p *Process) Stop(grace time.Duration) {
	p.Stdin.Close()
	select {
	case <-p.done:
	case <-time.After(grace):
		p.release.Close()
		<-p.done
	}
	p.Stdout.Close()
}

// Stderr returns the last of what the program wrote there. It is the program's text, not ours.
func (p *Process) Stderr() string {
	p.stderr.mu.Lock()
	defer p.stderr.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(p.stderr.last.String(), ""))
}

type tail struct {
	mu   sync.Mutex
	last Tail
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last.Write(p)
}
