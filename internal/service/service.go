// Package service has the user's own service manager keep a command running:
// systemd, as a user unit, or launchd, as an agent. Neither needs root.
package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// mark tells a file that may be replaced or removed from one that the owner wrote.
const mark = "Written by `satchel service install`, which replaces it."

// Job is a command to keep running. All of it is written to a file, so it holds no secret.
type Job struct {
	// Command starts with a full path, and Env is NAME=VALUE pairs.
	Command, Env []string
}

// manager is systemd or launchd. Each change may be asked for twice.
type manager interface {
	text(Job) (string, error)
	// running fails if the manager cannot be reached.
	running(context.Context) (bool, error)
	// start runs the job as its file has it now, and at each login.
	start(context.Context) error
	// stop ends it until the next login.
	stop(context.Context) error
	// forget is called, once it has stopped, with the step that removes its file.
	forget(ctx context.Context, remove func() error) error
	// caveat says when it will not be running, or is "".
	caveat(context.Context) string
}

// Service is satchel's one service. It may not be installed.
type Service struct {
	manager manager
	// Manager is the manager's name, File is its description of the job, and Log is where the job's log is read.
	Manager, File, Log string
}

// Status is what the manager knows.
type Status struct {
	Manager   string `json:"manager"`
	File      string `json:"file"`
	Installed bool   `json:"installed"`
	Running   bool   `json:"running"`
	Log       string `json:"log"`
	Caveat    string `json:"caveat,omitzero"`
}

// Find returns the service of this user, under the manager that this machine has.
func Find() (*Service, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "cannot find your home directory (%w); set HOME", err)
	}
	if _, err := exec.LookPath("launchctl"); err == nil {
		return underLaunchd(home), nil
	}
	return underSystemd(home), nil
}

// Text returns the file that Install would write.
func (s *Service) Text(job Job) (string, error) {
	for _, word := range slices.Concat(job.Command, job.Env) {
		if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
			return "", problem.New(problem.Invalid, "%q has a control character or is not UTF-8, so %s cannot be given it; change that name", word, s.Manager)
		}
	}
	return s.manager.text(job)
}

// Status asks the manager.
func (s *Service) Status(ctx context.Context) (status Status, err error) {
	status = Status{Manager: s.Manager, File: s.File, Log: s.Log}
	if _, err := os.Stat(s.File); err == nil {
		status.Installed, status.Caveat = true, s.manager.caveat(ctx)
	}
	status.Running, err = s.manager.running(ctx)
	return status, err
}

// written reports whether Install has written the file, and refuses one that somebody else has.
func (s *Service) written() (bool, error) {
	text, err := os.ReadFile(s.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, problem.New(problem.Storage, "cannot read the service's file: %w", err)
	case !strings.Contains(string(text), mark):
		return false, problem.New(problem.Conflict, "%s was not written by this command, so it is left as it is; stop that service and move the file away first", s.File)
	}
	return true, nil
}

// Install writes the file, and stops the job that it replaces. Start starts the new one.
func (s *Service) Install(ctx context.Context, job Job) error {
	text, err := s.Text(job)
	if err != nil {
		return err
	}
	replacing, err := s.written()
	if err != nil {
		return err
	}
	if _, err := s.manager.running(ctx); err != nil { // nothing is left behind where no manager would read it
		return err
	}
	if err := memory.WriteOutside(s.File, []byte(text)); err != nil || !replacing {
		return err
	}
	return s.manager.stop(ctx)
}

// Start starts the job, unless it is running.
func (s *Service) Start(ctx context.Context) error { return s.ifInstalled(ctx, s.manager.start) }

// Stop ends the job until Start, or the next login.
func (s *Service) Stop(ctx context.Context) error { return s.ifInstalled(ctx, s.manager.stop) }

func (s *Service) ifInstalled(ctx context.Context, do func(context.Context) error) error {
	if _, err := os.Stat(s.File); err != nil {
		return problem.New(problem.NotConfigured, "no service is installed; `satchel service install` installs one")
	}
	return do(ctx)
}

// Uninstall stops the job and removes its file, and reports whether there was one.
func (s *Service) Uninstall(ctx context.Context) (bool, error) {
	if written, err := s.written(); !written {
		return false, err
	}
	if err := s.manager.stop(ctx); err != nil {
		return true, err
	}
	return true, s.manager.forget(ctx, func() error { return os.Remove(s.File) })
}

// control runs one of a manager's commands. advice is the next step if it fails.
func control(ctx context.Context, advice string, command ...string) (string, error) {
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", problem.New(problem.NotConfigured, "this machine has neither systemctl nor launchctl; have its own supervisor run `satchel serve`")
	case err != nil:
		return "", problem.New(problem.Tool, "`%s` failed (%w): %s; %s", strings.Join(command, " "), err, plain.Brief(strings.TrimSpace(string(out)), 300), advice)
	}
	return strings.TrimSpace(string(out)), nil
}
