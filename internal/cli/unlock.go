package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// passphraseFileVariable names a file, since a variable's own value is easily seen by other programs.
const passphraseFileVariable = "SATCHEL_PASSPHRASE_FILE"

// keyPrompts lets a key ask for its passphrase or PIN.
func (a *app) keyPrompts() (p broker.Prompts) {
	p.Passphrase = func(file string) (string, error) {
		if from := os.Getenv(passphraseFileVariable); from != "" {
			return passphraseIn(from)
		}
		return a.askUnseen("The passphrase of "+file+":", "the key in "+file+" needs its passphrase; run this at a terminal, or name a file that holds it with "+passphraseFileVariable)
	}
	says := func(plugin, text string) string { return "age-plugin-" + plugin + ": " + plain.Line(text) }
	p.Plugin.DisplayMessage = func(plugin, message string) error {
		a.notef("%s", says(plugin, message))
		return nil
	}
	p.Plugin.WaitTimer = func(plugin string) { a.notef("Waiting for age-plugin-%s. Its device may need a touch.", plugin) }
	p.Plugin.RequestValue = func(plugin, question string, _ bool) (string, error) {
		return a.askUnseen(says(plugin, question), "there is no terminal")
	}
	p.Plugin.Confirm = func(plugin, question, yes, _ string) (bool, error) {
		answer, err := a.askUnseen(says(plugin, question+" (y for: "+yes+") [y/N]"), "there is no terminal")
		return isYes(answer), err
	}
	return p
}

func passphraseIn(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", problem.New(problem.NotConfigured, "cannot read the passphrase: %w", err)
	}
	return strings.TrimSpace(string(memory.Text(data))), nil
}

// askUnseen reads from the terminal itself, since standard input may carry
// something else, as in `model add --key-stdin`. Without one it fails with otherwise.
func (a *app) askUnseen(question, otherwise string) (string, error) {
	nobody := problem.New(problem.NotConfigured, "%s", otherwise)
	if stderr, ok := a.stderr.(*os.File); !ok || !term.IsTerminal(int(stderr.Fd())) {
		return "", nobody
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return "", nobody
	}
	defer tty.Close()
	terminal := &app{stdin: tty, stderr: a.stderr}
	if !terminal.interactive() {
		return "", nobody
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return terminal.secret(ctx, plain.Line(question))
}

// newPassphrase reads one from a file, or else asks twice.
func (a *app) newPassphrase(file string) (string, error) {
	if file != "" {
		return passphraseIn(file)
	}
	const otherwise = "a new passphrase is needed; run this at a terminal, or name a file that holds it with --new-passphrase-file"
	first, err := a.askUnseen("A new passphrase:", otherwise)
	if err != nil {
		return "", err
	}
	again, err := a.askUnseen("The same again:", otherwise)
	if err == nil && again != first {
		err = problem.New(problem.Invalid, "the two passphrases differ; nothing was changed")
	}
	return first, err
}
