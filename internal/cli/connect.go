package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) connected(ctx context.Context, how system.Use, run func(api) error) error {
	if a.remoteServer() != "" {
		return a.connectedRemotely(ctx, run)
	}
	options, err := a.options()
	if err != nil {
		return err
	}
	return a.connectedTo(ctx, options, how, run)
}

func (a *app) connectedTo(ctx context.Context, options system.Options, how system.Use, run func(api) error) error {
	connection, err := system.Connect(ctx, options, how)
	if err != nil {
		return err
	}
	g := api{ctx: ctx, transport: connection, passphrase: a.passphrase}
	began := time.Now()
	if err = run(g); err == nil && a.affects {
		a.noteNotices(g, began)
	}
	if since := time.Now(); connection.Recover(ctx) {
		a.noteNotices(g, since)
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		ctx = context.WithoutCancel(ctx) // Ctrl-C was meant for this command, not for those that it serves
	}
	return cmp.Or(err, connection.Close(ctx, func() {
		a.notef("Finished. Staying until the other satchel commands on this Memory have finished too; stopping this one stops them.")
	}))
}

func (a *app) options() (system.Options, error) {
	state, err := stateDir()
	if a.remoteServer() != "" {
		err = errOnlyAtHome()
	}
	if err != nil {
		return system.Options{}, err
	}
	home, _ := os.UserHomeDir() // without one, the default is in the working directory
	// A shell leaves the ~ in --memory=~/x, as an app's settings do, and nobody means a folder called ~.
	expanded := func(name string) string {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			return filepath.Join(home, rest)
		}
		return name
	}
	return system.Options{
		Dir:      expanded(cmp.Or(a.memory, os.Getenv("SATCHEL_MEMORY"), "~/satchel-memory")),
		KeyFile:  expanded(cmp.Or(a.keyFile, os.Getenv("SATCHEL_KEY_FILE"), filepath.Join(state, "key"))),
		Prompts:  a.keyPrompts(),
		StateDir: state,
		Log:      a.log(),
		Waiting:  func() { a.notef("Waiting for another satchel process to let go of this Memory.") },
	}, nil
}

func stateDir() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", problem.New(problem.NotConfigured, "cannot find your configuration directory (%w); set HOME", err)
	}
	return filepath.Join(config, "satchel"), nil
}

// log writes JSON Lines. A message is an event's stable name; docs/logs.md lists them.
func (a *app) log() *slog.Logger {
	if !a.verbose {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.MessageKey {
			attr.Key = "event"
		}
		return attr
	}}))
}
