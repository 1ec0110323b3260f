package instance

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// launch is a harness on its way. Its keeper starts, and its token is saved, while a spawn makes the home.
type launch struct {
	outside
	sockets string
	keeper  *platform.Summons
	issued  errgroup.Group
	token   string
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

// beginLaunch needs only the post. The caller must close it.
func (in outside) beginLaunch(ctx context.Context) (*launch, error) {
	satchel, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := sandbox.RuntimeDir()
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "cannot make the instance's socket (%w); set XDG_RUNTIME_DIR to a directory with a short path that you can write to", err)
	}
	if in.Platform == Tmux {
		if err := os.WriteFile(in.post.File(socketFile), []byte(filepath.Join(dir, in.s.Memory.ID+".tmux")), 0o600); err != nil {
			return nil, err
		}
	}
	l := &launch{outside: in, sockets: filepath.Join(dir, in.ID)}
	if l.keeper, err = platform.Summon(ctx, in.platform(), satchel, l.sockets+".launch", ownEnvironment()); err != nil {
		return nil, err
	}
	l.issued.Go(func() (err error) {
		if err = in.s.Auth.Dismiss(in.Name); err == nil {
			l.token, err = in.s.Auth.IssueFor(in.ActorID, in.Name)
		}
		return err
	})
	return l, nil
}

// close waits for what was begun, so that a stop finds all of it.
func (l *launch) close() {
	l.keeper.Close()
	_ = l.issued.Wait() // finish reports it
}

// finish has the keeper run the harness. env is the owner's variables that it keeps.
func (l *launch) finish(ctx context.Context, p plan, env []string) error {
	executable, err := l.launchable(slices.Concat(p.Env, env))
	if err != nil {
		return err
	}
	b, err := l.bundle(p)
	if err != nil {
		return err
	}
	_ = os.Mkdir(sandbox.TmuxDir(), 0o700) // so that a tmux which the owner starts later is hidden too
	h, program := harness.Named(l.Runtime), l.confined(p, env)
	getenv := func(name string) string { return sandbox.Getenv(program.Env, name) }
	read := func(path string) ([]byte, error) { return l.readAs(ctx, program, path) }
	settings, err := h.Settings(getenv, read)
	if err != nil {
		return err
	}
	said, _, unread := l.transcript() // with none that can be read, there is no session to take up
	if said == "" && unread == nil && l.Captured > 0 {
		// The last has been deleted, as Claude Code does after a month, and all of the next is new.
		if err := l.s.update(l.Name, func(r *record) { r.Captured = 0 }); err != nil {
			return err
		}
	}
	// A session goes on in the folder where it began.
	if hidden := l.hide(&program, h.Unwanted(getenv)); l.hasCodexFolder() || !hidden && said == "" {
		if err := l.giveCodexFolder(&program, read); err != nil {
			return err
		}
	}
	told := platform.Launch{
		Post: l.post, Memory: l.s.Memory.Dir, KeyFile: l.s.KeyFile, StateDir: l.s.StateDir, Own: ownEnvironment(), Sockets: l.sockets,
		Interactive: l.Platform == Tmux, Home: l.home, Env: program.Env, Open: program.Open, ReadOnly: append(program.ReadOnly, b.Settings), Hidden: program.Hidden, Unconfined: l.Unconfined,
	}
	told.Command, _ = l.command(p, executable, said != "") // as bundle fails
	told.Resume, _ = l.command(p, executable, true)
	dir, pattern := h.Transcripts(b, getenv)
	if err = os.WriteFile(l.post.File(transcriptsFile), []byte(pattern+"\n"+dir), 0o600); settings != nil {
		err = errors.Join(err, os.WriteFile(b.Settings, settings, 0o600))
	}
	if queue := (platform.Process{Post: l.post}); !told.Interactive && said == "" && p.Task != "" && len(queue.Queued()) == 0 {
		err = errors.Join(err, queue.Send(ctx, p.Task))
	}
	if err = errors.Join(err, l.issued.Wait()); err != nil {
		return err
	}
	told.Token = l.token
	if err := l.keeper.Begin(told); err != nil {
		return err
	}
	l.s.guard(l.record)
	return nil
}

// readAs reads a file as a program could, since a harness may have made it a link to what it cannot. An absent file is empty.
func (in instance) readAs(ctx context.Context, program sandbox.Program, path string) ([]byte, error) {
	if info, _ := os.Stat(path); info == nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	var text bytes.Buffer
	program.Command = []string{"/bin/sh", "-c", `exec cat -- "$0"`, path}
	err := in.s.Sandbox.Run(ctx, program, "", &text)
	return text.Bytes(), err
}
