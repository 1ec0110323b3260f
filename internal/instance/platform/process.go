package platform

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/satchel/satchel/internal/id"
)

// maxOutput is how much of the end of a log is shown at once.
const maxOutput = 64 << 10

// Process is the platform with no terminal. The keeper starts the harness anew
// for each message, in one session, and what it prints goes to a log.
type Process struct{ Post Post }

// Start detaches the keeper from this process and its terminal.
func (Process) Start(_ context.Context, command, env []string) error {
	cmd := &exec.Cmd{Path: command[0], Args: command, Env: env, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // its Post says how it ended
	return nil
}

// Send queues a message. One that no keeper takes waits for the next.
func (p Process) Send(_ context.Context, text string) error {
	name := id.New("msg")
	err := errors.Join(os.MkdirAll(p.Post.File("queue"), 0o700), os.WriteFile(p.Post.File(name), []byte(text), 0o600))
	if err == nil {
		err = os.Rename(p.Post.File(name), p.Post.File("queue/"+name))
	}
	if pid := p.Post.Keeper(); err == nil && pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGUSR1) // it may just have ended
	}
	return err
}

// Queued returns the messages that wait, oldest first.
func (p Process) Queued() (paths []string) {
	entries, _ := os.ReadDir(p.Post.File("queue")) // without it, there are none
	for _, entry := range entries {
		paths = append(paths, p.Post.File("queue/"+entry.Name()))
	}
	return paths
}

// Output reads the log.
func (p Process) Output(_ context.Context, from int64) (string, int64, error) {
	f, err := os.Open(p.Post.File("output.log"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", 0, nil
	}
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return "", 0, err
	}
	from = max(min(from, size), size-maxOutput)
	text, err := io.ReadAll(io.NewSectionReader(f, from, size-from))
	return string(text), size, err
}

// Clear has nothing to do.
func (Process) Clear(context.Context) {}
