package platform

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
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
	// An earlier run's session may be there. A server leaves with its last session, this or another's, and drops whoever comes just then.
	for again := 3; err != nil && again > 0; again-- {
		t.Clear(ctx)
		_, err = t.run(ctx, env, "", args...)
	}
	return err
}

// PastePause must pass before Enter, or a harness takes that for a part of the paste.
const PastePause = 200 * time.Millisecond

// Send pastes the text, so that its line breaks do not send it in parts, and presses Enter.
func (t Tmux) Send(ctx context.Context, text string) error {
	if err := t.Paste(ctx, text); err != nil {
		return err
	}
	time.Sleep(PastePause)
	return t.Enter(ctx)
}

// Paste puts text in the harness's input. The server itself looks first, with nothing in between: a paste
// into a dead pane crashes tmux 3.3, and every instance with it. A pane that was left scrolled back would swallow Enter.
func (t Tmux) Paste(ctx context.Context, text string) error {
	buffer, target := id.New("msg"), " -t '"+t.pane()+"'"
	out, err := t.run(ctx, nil, plain.Text(text), "load-buffer", "-b", buffer, "-", ";",
		"if-shell", "-F", "-t", t.pane(), "#{==:#{pane_mode},copy-mode}", "send-keys -X"+target+" cancel", ";",
		"if-shell", "-F", "-t", t.pane(), "#{pane_dead}", "delete-buffer -b "+buffer+" ; display-message -p dead", "paste-buffer -p -d -b "+buffer+target)
	if out == "dead\n" {
		return problem.New(problem.Conflict, "%s has just ended, and did not get the message; `satchel start %[1]s` starts it", t.Session)
	}
	return err
}

// Enter presses that key.
func (t Tmux) Enter(ctx context.Context) error {
	_, err := t.run(ctx, nil, "", "send-keys", "-t", t.pane(), "Enter")
	return err
}

// Listening reports whether nobody is attached, and the harness has taken its terminal over. Until it
// has, the terminal itself shows what is typed, and keeps it for whatever the harness asks first.
func (t Tmux) Listening(ctx context.Context) bool {
	out, err := t.run(ctx, nil, "", "display-message", "-p", "-t", t.pane(), "#{session_attached} #{pane_tty}")
	name, alone := strings.CutPrefix(strings.TrimSpace(out), "0 ")
	if err != nil || !alone {
		return false
	}
	terminal, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer terminal.Close()
	stty := exec.CommandContext(ctx, "stty", "-a")
	stty.Stdin = terminal
	modes, _ := stty.Output() // then it has none
	return slices.Contains(strings.Fields(string(modes)), "-echo")
}

// Shows reports whether the screen has some text.
func (t Tmux) Shows(ctx context.Context, text string) bool {
	screen, err := t.run(ctx, nil, "", "capture-pane", "-p", "-J", "-t", t.pane())
	return err == nil && strings.Contains(screen, text)
}

// Output returns the screen, and some of what has scrolled off it.
func (t Tmux) Output(ctx context.Context, _ int64) (string, int64, error) {
	screen, err := t.run(ctx, nil, "", "capture-pane", "-p", "-J", "-S", "-200", "-t", t.pane())
	return strings.TrimSpace(screen) + "\n", 0, err
}

// Clear closes the session, if there is one. The server outlasts its last by ten seconds (from
// tmux 3.2), so that a start which follows a stop neither pays for a new one nor meets it leaving.
func (t Tmux) Clear(ctx context.Context) {
	_, _ = t.run(ctx, nil, "", "run-shell", "-b", "-d", "10", "-C", "set-option -s exit-empty on", ";", "set-option", "-s", "exit-empty", "off")
	_, _ = t.run(ctx, nil, "", "kill-session", "-t", "="+t.Session)
}

// Attach returns the command that shows the session in the owner's terminal.
func (t Tmux) Attach() []string {
	return []string{"tmux", "-S", t.Socket, "attach-session", "-t", "=" + t.Session}
}
