package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) keyCommand() *cobra.Command {
	return group("key", "Protect, replace or recover the key to the vault",
		a.withKey("status", "Say where the key is, and how it is kept", cobra.NoArgs, func(_ context.Context, o system.Options, _ []string) error {
			status, err := system.KeyStatus(o)
			if err != nil {
				return err
			}
			return a.result(status, func(w io.Writer) { keyCard(w, status) })
		}),
		a.protectCommand(),
		a.confirmed("Replace the key and the recovery key?",
			a.rotationCommand("rotate", "Replace the key and the recovery key, and seal every secret again",
				func(ctx context.Context, o system.Options, r broker.Rotation) (broker.KeyStatus, error) {
					return system.RotateKey(ctx, o, a.passphrase, r)
				})),
		a.rotationCommand("recover", "Replace a lost key; the recovery key is read from the terminal or standard input",
			func(ctx context.Context, o system.Options, r broker.Rotation) (broker.KeyStatus, error) {
				return system.RecoverKey(ctx, o, func() (string, error) { return a.recoveryKey(ctx) }, r)
			}))
}

func (a *app) withKey(use, short string, args cobra.PositionalArgs, run func(context.Context, system.Options, []string) error) *cobra.Command {
	return a.offline(use, short, args, func(ctx context.Context, args []string) error {
		options, err := a.options()
		if err != nil {
			return err
		}
		return run(ctx, options, args)
	})
}

func (a *app) recoveryKey(ctx context.Context) (string, error) {
	if term.IsTerminal(int(a.stdin.Fd())) && !a.interactive() {
		return "", problem.New(problem.NotConfigured, "a background job cannot ask for the recovery key; give it on standard input")
	}
	return a.secret(ctx, "The recovery key (it is not shown):")
}

// protection is a way that the owner named. passphraseFile holds the new passphrase, or is "".
func (a *app) protection(way, passphraseFile string) (broker.Protection, error) {
	p := broker.Protection{Keeping: broker.Keeping(way), Passphrase: func() (string, error) { return a.newPassphrase(passphraseFile) }}
	switch {
	case passphraseFile != "" && way == "":
		p.Keeping = "passphrase"
	case !slices.Contains([]string{"", "passphrase", "keychain", "file"}, way):
		return p, problem.New(problem.Invalid, "%q is not a way to keep a key; choose passphrase, keychain or file. For an age plugin, see `satchel key rotate --help`", way)
	case passphraseFile != "" && way != "passphrase":
		return p, problem.New(problem.Invalid, "--new-passphrase-file does not go with %s", way)
	}
	return p, nil
}

func passphraseFlag(c *cobra.Command, file *string) {
	c.Flags().StringVar(file, "new-passphrase-file", "", "read the new passphrase from this `file`, and do not ask")
}

func (a *app) protectCommand() *cobra.Command {
	var passphraseFile string
	c := a.withKey("protect passphrase|keychain|file", "Keep the same key in another way, or change its passphrase", cobra.ExactArgs(1), func(ctx context.Context, o system.Options, args []string) error {
		p, err := a.protection(args[0], passphraseFile)
		if err != nil {
			return err
		}
		status, err := system.ProtectKey(ctx, o, a.passphrase, p)
		if err != nil {
			return err
		}
		return a.result(status, func(w io.Writer) { keyCard(w, status) })
	})
	passphraseFlag(c, &passphraseFile)
	return c
}

func (a *app) rotationCommand(use, short string, rotate func(context.Context, system.Options, broker.Rotation) (broker.KeyStatus, error)) *cobra.Command {
	var to, way, passphraseFile string
	c := a.withKey(use, short, cobra.NoArgs, func(ctx context.Context, o system.Options, _ []string) error {
		if to != "" && way+passphraseFile != "" {
			return problem.New(problem.Invalid, "--to takes a key as it is kept; change that afterwards with `satchel key protect`")
		}
		p, err := a.protection(way, passphraseFile)
		if err != nil {
			return err
		}
		if _, err := os.Stat(to); to != "" && err != nil {
			return problem.New(problem.Invalid, "--to needs a file that holds the new key: %w", err)
		}
		status, err := rotate(ctx, o, broker.Rotation{To: to, Protection: p, Show: func(recoveryKey string) error {
			return a.saidf(map[string]string{"key_file": o.KeyFile, "recovery_key": recoveryKey},
				"This is the new recovery key. It is shown only now, so keep it in a password\nmanager or on paper. Keep the old one for backups made before now.\n\n  %s\n", recoveryKey)
		}})
		if err != nil {
			return err
		}
		a.notef("Done: the old key and the old recovery key no longer open this Memory.")
		if a.json {
			return nil
		}
		return a.result(nil, func(w io.Writer) { keyCard(w, status) })
	})
	c.Flags().StringVar(&to, "to", "", "use the key in this `file`, such as an age plugin's identity, in place of a new one")
	c.Flags().StringVar(&way, "protect", "", "keep the new key in this `way`: passphrase, keychain or file (default: as the old one)")
	passphraseFlag(c, &passphraseFile)
	return c
}

func keyCard(w io.Writer, s broker.KeyStatus) {
	fmt.Fprintf(w, map[broker.Keeping]string{
		"file":       "The key is in %s, and any program that can read that file can use it.\n",
		"passphrase": "The key is in %s, under a passphrase.\n",
		"keychain":   "The key is in the system's keychain, and %s names its entry.\n",
		"plugin":     "The key is with an age plugin, and %s identifies it.\n",
	}[s.Keeping], s.File)
	if slices.Contains(s.Earlier, s.File) {
		fmt.Fprintln(w, "That is an earlier key, and this Memory still needs it. `satchel key rotate` gives it a new one.")
	}
	if s.Unfinished {
		fmt.Fprintln(w, "A rotation did not finish, so the old key may still open some secrets. Run `satchel key rotate` again.")
	}
	if len(s.Earlier) > 0 {
		fmt.Fprintln(w, "Earlier keys are kept as they were. Delete each once no backup or other Memory needs it:")
	}
	for _, file := range s.Earlier {
		fmt.Fprintf(w, "  %s\n", file)
	}
}
