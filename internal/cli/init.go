package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) initCommand() *cobra.Command {
	return a.offline("init", "Create a Memory, its key and the default agent", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		options, err := a.options()
		if err != nil {
			return err
		}
		err = a.createMemory(options)
		if err != nil || a.json {
			return err
		}
		if a.yes || !a.interactive() {
			a.notef("Next, add a model: see `satchel model add --help`.")
			return nil
		}
		if err := a.pickModel(ctx); err != nil {
			return fmt.Errorf("the Memory is ready, but no model was added: %w; `satchel model add` adds one", err)
		}
		return nil
	})
}

func (a *app) createMemory(options system.Options) error {
	recoveryKey, err := system.Init(options)
	if err != nil {
		return err
	}
	return a.saidf(struct {
		Memory      string `json:"memory"`
		KeyFile     string `json:"key_file"`
		RecoveryKey string `json:"recovery_key"`
	}{options.Dir, options.KeyFile, recoveryKey}, `Your Memory is in %s.
Its key is in %s.

This recovery key opens the vault if that file is lost. It is shown only now,
so keep it in a password manager or on paper:

  %s
`, options.Dir, options.KeyFile, recoveryKey)
}

func (a *app) pickModel(ctx context.Context) error {
	choices := provider.Presets()
	a.notef("Which model should your agent use? It will be sent your conversations.")
	for i, c := range choices {
		a.notef("  %d  %s", i+1, c.Label)
	}
	var failed error
	ask := func(question, fallback string) (answer string) {
		if failed == nil {
			answer, failed = a.prompt(ctx, question, fallback)
		}
		return answer
	}
	n, _ := strconv.Atoi(ask("A number, or Enter to choose later:", ""))
	if n < 1 || n > len(choices) {
		a.notef("To add a model later, see `satchel model add --help`.")
		return nil
	}
	chosen := choices[n-1]
	body := gateway.NewModel{Profile: model.Profile{API: chosen.API, URL: chosen.URL}}
	for {
		body.URL, body.Model, body.Context = ask("Its URL:", body.URL), ask("The model's ID there:", body.Model), 0
		for question := "Its context size, in tokens:"; failed == nil && body.Context < 1; question = "That as a whole number, such as 32000:" {
			body.Context, _ = strconv.Atoi(strings.ReplaceAll(ask(question, strconv.Itoa(chosen.Context)), ",", "")) // asked again
		}
		if failed == nil && chosen.NeedsKey && body.Key == "" {
			body.Key, failed = a.secret(ctx, "Your API key (it is not shown, and goes into the vault):")
		}
		if failed != nil {
			return failed
		}
		err := a.connected(ctx, system.Briefly, func(g api) error { return g.do(http.MethodPut, path("models", chosen.Name), body) })
		if err == nil {
			return a.result(nil, func(w io.Writer) { fmt.Fprintln(w, `Ready. Try: satchel ask "hello"`) })
		}
		if !problem.Is(err, problem.Invalid) {
			return err
		}
		a.notef("That cannot be used: %s", problem.From(err).Message)
	}
}
