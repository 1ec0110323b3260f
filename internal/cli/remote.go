package cli

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

// remoteServer returns the server that the command is pointed at, or "" for a Memory on this machine.
func (a *app) remoteServer() string {
	if a.memory != "" {
		return a.server
	}
	return cmp.Or(a.server, os.Getenv("SATCHEL_SERVER"))
}

func errOnlyAtHome() error {
	return problem.New(problem.Invalid, "this command works on the Memory's folder itself; run it on the server's machine, without --server or SATCHEL_SERVER")
}

// serverPath makes a path mean the same to the process that holds the Memory.
// On another machine, this one's directory would name something else, or nothing.
func (a *app) serverPath(name string) (string, error) {
	if server := a.remoteServer(); server != "" && !strings.HasPrefix(server, "unix:") && !filepath.IsAbs(name) {
		return "", problem.New(problem.Invalid, "%s cannot read this machine's files; copy %q to the server, and give its full path there", server, name)
	}
	return filepath.Abs(name)
}

func (a *app) connectedRemotely(ctx context.Context, run func(api) error) error {
	if a.memory != "" {
		return problem.New(problem.Invalid, "--server and --memory each choose a Memory; give one")
	}
	remote, err := system.NewRemote(a.remoteServer())
	if err != nil {
		return err
	}
	if remote.Token, err = tokenFor(remote); err != nil {
		return err
	}
	return run(api{ctx: ctx, transport: remote, passphrase: a.passphrase})
}

// tokenFor returns the token that the environment gives, or else the one that pairing left.
func tokenFor(remote *system.Remote) (_ string, err error) {
	if token := strings.TrimSpace(os.Getenv("SATCHEL_TOKEN")); token != "" {
		return token, nil
	}
	named := os.Getenv("SATCHEL_TOKEN_FILE")
	if named == "" && strings.HasPrefix(remote.Name, "unix:") { // an instance's socket adds its own
		return "", nil
	}
	file := named
	if file == "" {
		if file, err = pairingFile(remote); err != nil {
			return "", err
		}
	}
	data, err := os.ReadFile(file)
	if os.IsNotExist(err) && named == "" {
		return "", problem.New(problem.NotConfigured, "this machine is not paired with %s; run `satchel device add NAME` there, or set SATCHEL_TOKEN_FILE", remote.Name)
	}
	if err != nil {
		return "", problem.New(problem.NotConfigured, "cannot read the token: %w", err)
	}
	return strings.TrimSpace(string(memory.Text(data))), nil
}

// pairingFile holds this machine's token for one server, so that no other is ever sent it.
func pairingFile(remote *system.Remote) (string, error) {
	state, err := stateDir()
	return filepath.Join(state, "servers", url.QueryEscape(remote.Name)), err
}
