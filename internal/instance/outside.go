package instance

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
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
		Instance: in.Name, Home: in.home, Session: p.Session, Model: in.Model, Tree: tree, GitDir: in.Common, Satchel: satchel,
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

// ownEnvironment is the keeper's, and tmux's. It says which places to hide, and holds no secret.
func ownEnvironment() (env []string) {
	for name := range strings.FieldsSeq("HOME PATH LANG TMPDIR XDG_RUNTIME_DIR XDG_STATE_HOME XDG_CONFIG_HOME TMUX_TMPDIR") {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (in outside) start(ctx context.Context, env []string) error {
	p, err := in.plan()
	if err != nil {
		return err
	}
	executable, err := in.launchable(slices.Concat(p.Env, env))
	if err != nil {
		return err
	}
	sockets, err := sandbox.RuntimeDir()
	if err != nil {
		return problem.New(problem.NotConfigured, "cannot make the instance's socket (%w); set XDG_RUNTIME_DIR to a directory with a short path that you can write to", err)
	}
	_ = os.Mkdir(sandbox.TmuxDir(), 0o700) // so that a tmux which the owner starts later is hidden too
	program := in.confined(p, env)
	l := platform.Launch{
		Post: in.post, Memory: in.s.Memory.Dir, KeyFile: in.s.KeyFile, StateDir: in.s.StateDir, Own: ownEnvironment(), Sockets: filepath.Join(sockets, in.ID),
		Interactive: in.Platform == Tmux, Home: in.home, Env: program.Env, Open: program.Open, ReadOnly: program.ReadOnly, Hidden: program.Hidden, Unconfined: in.Unconfined,
	}
	said, _, _ := in.transcript() // with none that can be read, there is no session to take up
	b, err := in.bundle(p)
	if err != nil {
		return err
	}
	l.Command, _ = in.command(p, executable, said != "") // as bundle fails
	l.Resume, _ = in.command(p, executable, true)
	dir, pattern := harness.Named(in.Runtime).Transcripts(b, func(name string) string { return sandbox.Getenv(l.Env, name) })
	err = os.WriteFile(in.post.File(transcriptsFile), []byte(pattern+"\n"+dir), 0o600)
	if queue := (platform.Process{Post: in.post}); l.Interactive {
		err = errors.Join(err, os.WriteFile(in.post.File(socketFile), []byte(filepath.Join(sockets, in.s.Memory.ID+".tmux")), 0o600))
	} else if said == "" && p.Task != "" && len(queue.Queued()) == 0 {
		err = errors.Join(err, queue.Send(ctx, p.Task))
	}
	if err = errors.Join(err, in.s.Auth.Dismiss(in.Name)); err != nil {
		return err
	}
	if l.Token, err = in.s.Auth.IssueFor(in.ActorID, in.Name); err != nil {
		return err
	}
	if err := platform.Begin(ctx, in.platform(), b.Satchel, l); err != nil {
		return err
	}
	in.s.guard(in.record)
	return nil
}

func (in outside) observe() platform.State {
	state := in.post.Observe(in.post.Keeper() != 0)
	if state.State == platform.Idle && len(platform.Process{Post: in.post}.Queued()) > 0 {
		state.State = platform.Running
	}
	return state
}

func (in outside) send(ctx context.Context, text string) error { return in.platform().Send(ctx, text) }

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
	noted, _ := os.ReadFile(in.post.File(transcriptsFile))
	pattern, dir, started := strings.Cut(string(noted), "\n")
	if !started {
		return "", in.Origins, nil
	}
	if dir != in.home && in.s.Sandbox.Guards(dir) {
		return "", in.Origins, problem.New(problem.NotPermitted, "%s leads to a place that a harness may not read", dir)
	}
	text, err := harness.Transcript(dir, pattern, in.home, in.CreatedAt)
	return text, in.Origins, err
}
