package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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
const watchdog = `read group && { read end; kill -s KILL -- "-$group"; }; rm -rf -- "$0"`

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

func launch(cmd *exec.Cmd, temp string, start func() error) (*Process, error) {
	dog := exec.Command("/bin/sh", "-c", watchdog, temp)
	dog.Env, dog.Dir = []string{"PATH=/usr/bin:/bin"}, "/"
	// In sessions of their own, neither hears Ctrl-C, and the program cannot type into the owner's terminal.
	dog.SysProcAttr, cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}, &syscall.SysProcAttr{Setsid: true}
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
	defer closeAll(inR, outW, errW)
	if err = errors.Join(errIn, errOut, errErr); err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
		err = start()
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, errors.Join(err, leash.Close(), dog.Wait())
	}
	fmt.Fprintln(leash, cmd.Process.Pid)

	p := &Process{Stdin: inW, Stdout: outR, release: leash, done: make(chan struct{})}
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(&p.stderr, errR) })
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		_, _ = leash.Close(), dog.Wait()
		_ = errR.SetReadDeadline(time.Now().Add(time.Second)) // for a child that has left the group
		copying.Wait()
		closeAll(errR)
	}()
	return p, nil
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
	return strings.TrimSpace(strings.ToValidUTF8(string(p.stderr.last), ""))
}

type tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p...)
	t.last = t.last[:copy(t.last, t.last[max(0, len(t.last)-maxStderr):])]
	return len(p), nil
}
