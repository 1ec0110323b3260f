package cli

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/service"
	"github.com/satchel/satchel/internal/system"
)

// serviceJob is the server as this shell would start it. What it would fail on is refused now, while somebody is watching.
func (a *app) serviceJob(options system.Options, listen system.Listen) (job service.Job, err error) {
	self, err := ownPath()
	if err != nil {
		return job, err
	}
	if strings.Contains(self, "/go-build") {
		return job, problem.New(problem.Invalid, "`go run` keeps this program only for a while; run `go install ./cmd/satchel`, and then this with the installed one")
	}
	if err := listen.Check(); err != nil {
		return job, err
	}
	job.Command = slices.Concat([]string{self, "serve"}, placeFlags(options), []string{"--listen", listen.Address})
	if listen.Origin != "" {
		job.Command = append(job.Command, "--origin", listen.Origin)
	}
	if listen.CertFile != "" {
		job.Command = append(job.Command, "--tls-cert", inFull(listen.CertFile), "--tls-key", inFull(listen.KeyFile))
	}
	unlocking, err := a.unlockUnattended(options)
	job.Env = append(serviceVariables(), unlocking...)
	return job, err
}

// serviceVariables are this shell's, as far as satchel needs them. A manager's own
// PATH lacks what MCP servers and harnesses are started with, and under another
// configuration directory this copy of the Memory would not be the live one.
func serviceVariables() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	env := []string{"PATH=" + strings.Join(dirs, ":")}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR", "SSL_CERT_FILE"} {
		if path := os.Getenv(name); path != "" {
			env = append(env, name+"="+inFull(path))
		}
	}
	for _, name := range []string{"TZ", "LANG"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// unlockUnattended opens the vault as a service would, with no terminal, and returns the variables that it took.
func (a *app) unlockUnattended(options system.Options) (env []string, err error) {
	options.Prompts = (&app{stderr: struct{ io.Writer }{a.stderr}}).keyPrompts() // the wrapper is no terminal
	options.Prompts.Passphrase = func(key string) (string, error) {
		file := os.Getenv(passphraseFileVariable)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(file, "/dev/fd/") || file == "/dev/stdin" {
			return "", problem.New(problem.NotConfigured, "the key in %s has a passphrase, and a service cannot ask for it. Run `satchel key protect keychain`, "+
				"or keep the passphrase in a file in %s, name that with %s, and run this again", key, options.StateDir, passphraseFileVariable)
		}
		env = []string{passphraseFileVariable + "=" + inFull(file)}
		return passphraseIn(file)
	}
	key, err := system.KeyStatus(options)
	if key.Keeping == "keychain" || key.Keeping == "plugin" {
		a.notef("The service can start only while your key's %s gives it the key. Until then, it tries every ten seconds.", key.Keeping)
	}
	return env, err
}
