package mcp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/plain"
)

const (
	// stopGrace is how long a server has to exit before each stronger signal.
	stopGrace = 500 * time.Millisecond
	// keptOutput is how much of the end of its standard error is kept, to say why it failed.
	keptOutput = 8 << 10
)

// process is a running stdio server.
type process struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        tail
	exited        chan struct{}
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	// The pipes are our own, since Wait would close exec's before the last answer was read.
	theirInput, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	stdout, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirOutput.Close()
	p := &process{cmd: cmd, stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirInput, theirOutput, &p.stderr, stopGrace
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own, Ctrl-C does not end it in mid-call, and launchers such as npx leave no child behind.
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		_ = cmd.Wait() // describe reads the status
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		close(p.exited)
	}()
	return p, nil
}

// stop closes the server's input, as the protocol says, and then signals it.
func (p *process) stop() {
	defer p.stdout.Close()
	p.stdin.Close()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if p.exitsSoon() {
			return
		}
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // it may have just exited
	}
	p.exitsSoon()
}

func (p *process) exitsSoon() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(stopGrace):
		return false
	}
}

// describe adds to a failure what the process has to say about it.
func (p *process) describe(failure string, closed bool) string {
	if exited := p.exitsSoon(); exited && (closed || !p.cmd.ProcessState.Success()) {
		failure = fmt.Sprintf("it stopped (%s) before it answered: %s", p.cmd.ProcessState, failure)
	}
	if last := p.stderr.lastLines(); last != "" {
		failure += "; its last output: " + last
	}
	return failure
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > keptOutput {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-keptOutput:])]
	}
	return len(p), nil
}

// lastLines cuts only between lines: part of a secret would not be recognized, and so not redacted.
func (t *tail) lastLines() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.data {
		if len(t.data)-i <= 1500 && (i == 0 || t.data[i-1] == '\n') {
			return plain.Line(string(t.data[i:]))
		}
	}
	return ""
}

// afterBanner skips the lines that a server or its launcher prints before the first message.
type afterBanner struct {
	from    io.Reader
	started bool
}

func (a *afterBanner) Read(p []byte) (int, error) {
	if !a.started {
		lines := bufio.NewReader(a.from)
		for {
			if first, err := lines.Peek(1); err != nil || first[0] == '{' {
				break
			}
			if _, err := lines.ReadBytes('\n'); err != nil {
				return 0, err
			}
		}
		a.from, a.started = lines, true
	}
	return a.from.Read(p)
}
