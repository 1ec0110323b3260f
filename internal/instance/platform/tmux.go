package platform

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Tmux is a session of satchel's own tmux server, which reads no configuration
// and never starts a shell: a harness could edit the one, and type into the other.
type Tmux struct {
	Socket, Session string
}

func (t Tmux) pane() string { return "=" + t.Session + ":" }

func (t Tmux) run(ctx context.Context, env []string, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-u", "-S", t.Socket, "-f", "/dev/null"}, args...)...)
	cmd.Env, cmd.Dir = append([]string{}, env...), "/"
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", problem.New(problem.Tool, "tmux failed (%w): %s", err, plain.Brief(string(out), 300))
	}
	return string(out), nil
}

// Start opens the session. Its last screen stays when the harness ends.
func (t Tmux) Start(ctx context.Context, command, env []string) error {
	args := slices.Concat([]string{
		"set-option", "-g", "remain-on-exit", "on", ";", "set-option", "-g", "mouse", "on", ";", "set-option", "-s", "escape-time", "10", ";",
		"bind-key", "-n", "C-z", "display-message", "There is no shell to return to; Ctrl-B D detaches.", ";",
		"new-session", "-d", "-s", t.Session, "-x", "160", "-y", "48", "--",
	}, command)
	_, err := t.run(ctx, env, "", args...)
	if err != nil { // an earlier run's session is there, or the server was just leaving
		t.Clear(ctx)
		_, err = t.run(ctx, env, "", args...)
	}
	return err
}

// Send pastes the text, so that its line breaks do not send it in parts, and presses Enter.
func (t Tmux) Send(ctx context.Context, text string) error {
	buffer := id.New("msg")
	if _, err := t.run(ctx, nil, plain.Text(text), "load-buffer", "-b", buffer, "-", ";", "paste-buffer", "-p", "-d", "-b", buffer, "-t", t.pane()); err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond) // a harness takes an Enter that comes at once for a part of the paste
	_, err := t.run(ctx, nil, "", "send-keys", "-t", t.pane(), "Enter")
	return err
}

// Output returns the screen, and some of what has scrolled off it.
func (t Tmux) Output(ctx context.Context, _ int64) (string, int64, error) {
	screen, err := t.run(ctx, nil, "", "capture-pane", "-p", "-J", "-S", "-200", "-t", t.pane())
	return strings.TrimSpace(screen) + "\n", 0, err
}

// Clear closes the session, if there is one.
func (t Tmux) Clear(ctx context.Context) {
	_, _ = t.run(ctx, nil, "", "kill-session", "-t", "="+t.Session)
}

// Attach returns the command that shows the session in the owner's terminal.
func (t Tmux) Attach() []string {
	return []string{"tmux", "-S", t.Socket, "attach-session", "-t", "=" + t.Session}
}
