package cli

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) modelCommand() *cobra.Command {
	return group("model", "Add models, and choose the one that agents use",
		a.modelAddCommand(),
		a.command("list", "List the models", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/models", "No model yet; see `satchel model add --help`.", "NAME ACTIVE API MODEL CONTEXT FALLBACK URL", func(m provider.Entry) []string {
				return []string{m.Name, choose(m.Active, "yes", "no"), m.API, m.Model, strconv.Itoa(m.Context), cmp.Or(m.Fallback, "-"), m.URL}
			})
		}),
		a.command("use NAME", "Use a model from the next message on", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodPost, path("models", args[0], "activation"), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "active"}, "Agents now use %s.", args[0])
		}),
		a.confirmed("Remove this model and forget its key?",
			a.command("remove NAME", "Remove a model and forget its key", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path("models", args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
			})))
}

// modelPlace names the host of a URL that the Gateway has accepted.
func modelPlace(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return u.Host + choose(u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback(), ", on this machine", ", which is not this machine")
}

func (a *app) modelAddCommand() *cobra.Command {
	var body gateway.NewModel
	var keyEnv string
	var keyStdin bool
	c := a.offline("add NAME", "Add a model, or replace the one of that name", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		if body.Key, err = a.key(ctx, keyEnv, keyStdin); err != nil {
			return err
		}
		return a.connected(ctx, system.Briefly, func(g api) error {
			before, _ := get[gateway.List[provider.Entry]](g, "/models") // what keeps this from being read also refuses the change
			added, err := call[provider.Entry](g, http.MethodPut, path("models", args[0]), body)
			if err != nil {
				return err
			}
			a.notef("Whenever it is used, your conversations and whatever agents read go to %s.", modelPlace(added.URL))
			replaced := slices.IndexFunc(before.Items, func(m provider.Entry) bool { return m.Name == added.Name })
			if replaced >= 0 && before.Items[replaced].Secret != "" && added.Secret == "" {
				a.warn([]string{"the key that it had is forgotten; if it needs one, run this again with --key-env or --key-stdin"})
			}
			return a.saidf(added, "%s %s%s. %s", choose(replaced >= 0, "Replaced", "Added"), added.Name, choose(added.Secret != "", ", with its key in the vault", ""),
				choose(added.Active, "Agents use it.", "To switch to it: satchel model use "+added.Name))
		})
	})
	c.Example = `  satchel model add local --api openai --url http://localhost:11434/v1 --model qwen3 --context 32000
  satchel model add cloud --api responses --url https://api.openai.com/v1 --model gpt-5 --context 400000 --key-env OPENAI_API_KEY
  satchel model add claude --api anthropic --url https://api.anthropic.com/v1 --model claude-sonnet-4-6 --context 200000 --key-stdin --fallback local`
	flags := c.Flags()
	flags.StringVar(&body.API, "api", "openai", "the API that it speaks: "+strings.Join(provider.APIs(), ", "))
	flags.StringVar(&body.URL, "url", "", "the API's base `URL`, which usually ends in /v1")
	flags.StringVar(&body.Model, "model", "", "the model's `ID` there")
	flags.IntVar(&body.Context, "context", 0, "the most `tokens` that it takes")
	flags.BoolVar(&body.TextOnly, "text-only", false, "it takes no images or files")
	flags.IntVar(&body.MaxOutput, "max-output", 0, "the most `tokens` in one reply")
	flags.StringVar(&body.Reasoning, "reasoning", "", "the reasoning `effort` to ask for, such as none, low or high")
	flags.StringVar(&body.Fallback, "fallback", "", "another `model` of yours, to answer while this one is unavailable")
	flags.StringVar(&body.Prices.Input, "price-input", "", "the `price` of a million tokens sent")
	flags.StringVar(&body.Prices.Output, "price-output", "", "the `price` of a million tokens received")
	flags.StringVar(&body.Prices.Cached, "price-cached", "", "the `price` of a million tokens read from the provider's cache")
	flags.StringVar(&body.Prices.CacheWrite, "price-cache-write", "", "the `price` of a million tokens written to that cache")
	flags.StringVar(&body.Prices.Currency, "currency", "", "the `code` of the prices' currency (default USD)")
	flags.StringVar(&keyEnv, "key-env", "", "read its key from this `variable`, once, into the vault")
	flags.BoolVar(&keyStdin, "key-stdin", false, "read its key from standard input into the vault")
	c.MarkFlagsMutuallyExclusive("key-env", "key-stdin")
	return c
}

// key reads a key from where the flags say. No flag takes the key itself,
// since other users can see a command's arguments.
func (a *app) key(ctx context.Context, variable string, stdin bool) (key string, err error) {
	switch {
	case stdin:
		if key, err = a.secret(ctx, "The key (it is not shown):"); err == nil && key == "" {
			err = problem.New(problem.Invalid, "standard input holds no key")
		}
	case variable != "":
		if key = strings.TrimSpace(os.Getenv(variable)); key == "" {
			// The name is repeated only if it looks like one: it may be the key, given by mistake.
			name := choose(strings.Trim(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "", variable, "that --key-env names")
			err = problem.New(problem.Invalid, "the variable %s is empty or not exported; --key-env takes a variable's name, without $", name)
		}
	}
	return key, err
}
