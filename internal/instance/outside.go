package instance

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// outside is an instance under a harness.
type outside struct{ instance }

// The files of the post that say where a keeper was put, and where its harness keeps transcripts.
const (
	socketFile      = "tmux"
	transcriptsFile = "transcripts"
)

func (in outside) tmux() platform.Tmux {
	socket, _ := os.ReadFile(in.post.File(socketFile)) // without it, there is no session
	return platform.Tmux{Socket: string(socket), Session: in.Name}
}

// platform goes by the post, since the record may be damaged.
func (in outside) platform() platform.Platform {
	if t := in.tmux(); t.Socket != "" {
		return t
	}
	return platform.Process{Post: in.post}
}

func (in instance) bundle(p plan) (harness.Bundle, error) {
	satchel, err := os.Executable()
	tree := in.Tree
	if in.Mode == target.Worktree {
		tree = ""
	}
	return harness.Bundle{
		Instance: in.Name, Home: in.home, Session: p.Session, Model: in.Model, Tree: tree, GitDir: in.Common, Satchel: satchel, Settings: in.post.File("settings.json"),
		Args: p.Args, Interactive: in.Platform == Tmux, HasTask: p.Task != "",
	}, err
}

// command returns the harness's command line, with what hooks add to it.
func (in instance) command(p plan, executable string, resume bool) ([]string, error) {
	b, err := in.bundle(p)
	command := harness.Named(in.Runtime).Command(b, resume)
	if command[0] = cmp.Or(executable, command[0]); len(p.Launch) > 0 {
		command = append([]string{"/bin/sh", "-c", `exec "$0" ` + strings.Join(p.Launch, " ") + ` "$@"`}, command...)
	}
	return command, err
}

// launchable returns the harness's executable, or why it cannot be started here.
func (in instance) launchable(env []string) (string, error) {
	executable := sandbox.LookPath(env, in.Runtime)
	if executable == "" {
		return "", problem.New(problem.NotConfigured, "the program %s is not in PATH; install it, or choose another with --runtime", in.Runtime)
	}
	if in.Platform == Tmux && !platform.Installed("tmux") {
		return "", problem.New(problem.NotConfigured, "tmux is not installed; install it, or use --platform process")
	}
	if _, err := in.s.Sandbox.Mechanism(false); err != nil && !in.Unconfined {
		return "", problem.New(problem.NotConfigured, "%w. Unconfined, %s could read your key and approve its own actions; spawn with --unconfined if you accept that", err, in.Runtime)
	}
	return executable, nil
}

// placed says why a harness could not be given its target.
func (in outside) placed() error {
	if dir := in.Moved(); dir != "" {
		return problem.New(problem.Conflict, "%s works on %s, which has been moved or deleted; put it back, or run `satchel retire %[1]s`", in.Name, dir)
	}
	return nil
}

func (in outside) start(ctx context.Context, env []string) error {
	p, err := in.plan()
	if err = cmp.Or(err, in.placed()); err == nil { // first, since a new keeper takes the place of the last screen
		_, err = in.launchable(slices.Concat(p.Env, env))
	}
	if err != nil {
		return err
	}
	l, err := in.beginLaunch(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	return l.finish(ctx, p, env)
}

func (in outside) observe() platform.State {
	kept := in.post.Keeper() != 0
	// The queue first, since a keeper notes that it is running before it takes a message out.
	waiting := kept && in.Platform == Process && len(platform.Process{Post: in.post}.Queued()) > 0
	state := in.post.Observe(kept)
	if state.State == platform.Idle && waiting {
		state.State = platform.Running
	}
	return state
}

func (in outside) send(ctx context.Context, text string) error {
	if err := in.placed(); err != nil && in.Platform == Process { // its keeper would take the message, and then fail
		return err
	}
	return in.platform().Send(ctx, text)
}

// stop ends the token first, so that it is dead even if the harness cannot be killed.
func (in outside) stop(ctx context.Context) error {
	if err := errors.Join(in.s.Auth.Dismiss(in.Name), in.post.Stop(ctx)); err != nil {
		return err
	}
	if release, ok := in.s.guards.LoadAndDelete(in.Name); ok {
		release.(func())()
	}
	in.platform().Clear(ctx)
	return nil
}

func (in outside) output(ctx context.Context, from int64) (string, int64, error) {
	return in.platform().Output(ctx, from)
}

func (in outside) transcript() (string, memory.Origins, error) {
	session, err := in.session()
	return session.Text, in.Origins, err
}

func (in outside) session() (harness.Session, error) {
	noted, _ := os.ReadFile(in.post.File(transcriptsFile))
	pattern, dir, started := strings.Cut(string(noted), "\n")
	if !started {
		return harness.Session{}, nil
	}
	if dir != in.home && in.s.Sandbox.Guards(dir) {
		return harness.Session{}, problem.New(problem.NotPermitted, "%s leads to a place that a harness may not read", dir)
	}
	return harness.Transcript(dir, pattern, in.home, in.CreatedAt)
}
