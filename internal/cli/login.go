package cli

import (
	"context"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/internal/system"
)

// secretFlags say where a connection's secrets are to be read from.
type secretFlags struct {
	key       broker.Key
	keyEnv    string
	keyStdin  bool
	variables []string
}

func (s *secretFlags) define(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&s.keyEnv, "key-env", "", "read an API key from this `variable`, once, into the vault")
	flags.BoolVar(&s.keyStdin, "key-stdin", false, "read an API key from standard input into the vault")
	flags.StringVar(&s.key.Header, "key-header", "", "the `header` that the key goes in (default: as the description says, or Authorization: Bearer)")
	flags.StringVar(&s.key.Prefix, "key-prefix", "", "the `word` before the key in its header, such as Token")
	flags.StringVar(&s.key.Query, "key-query", "", "the query `parameter` that the key goes in")
	flags.StringArrayVar(&s.variables, "secret-env", nil, "read this `variable`, once, into the vault, and give it to the command; repeat it for more")
	c.MarkFlagsMutuallyExclusive("key-env", "key-stdin")
	c.MarkFlagsMutuallyExclusive("key-header", "key-query")
}

func (s *secretFlags) read(ctx context.Context, a *app) (secrets connection.Secrets, err error) {
	if s.key.Value, err = a.key(ctx, s.keyEnv, s.keyStdin); s.key != (broker.Key{}) {
		secrets.Key = &s.key
	}
	secrets.Env = map[string]string{}
	for _, name := range s.variables {
		if secrets.Env[name] = os.Getenv(name); secrets.Env[name] == "" { // the name is not repeated: it may be the secret, given by mistake
			return secrets, problem.New(problem.Invalid, "a variable that --secret-env names is empty or not exported; it takes a name alone, without $ or a value")
		}
	}
	return secrets, err
}

func (a *app) toolLoginCommand() *cobra.Command {
	var body gateway.Login
	var secrets secretFlags
	var secretEnv string
	var secretStdin bool
	client := &body.OAuth.Client
	c := a.offline("login NAME", "Sign in at a server or API in your browser, or give it a key", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		if body.Secrets, err = secrets.read(ctx, a); err != nil {
			return err
		}
		if client.Secret, err = a.key(ctx, secretEnv, secretStdin); err != nil {
			return problem.New(problem.Invalid, "%s", strings.ReplaceAll(err.Error(), "--key-env", "--client-secret-env"))
		}
		switch oauth := *client != (broker.Client{}) || body.OAuth.Issuer != "" || len(body.OAuth.Scopes) > 0; {
		case oauth && (body.Secrets.Key != nil || len(body.Secrets.Env) > 0):
			return problem.New(problem.Invalid, "give a key or the flags for OAuth, and not both")
		case client.ID == "" && client.Secret != "", client.AsItself && client.Secret == "":
			return problem.New(problem.Invalid, "a client's secret needs --client-id, and --client-credentials needs both")
		}
		body.OAuth.Scopes = strings.Fields(strings.Join(body.OAuth.Scopes, " "))
		return a.connected(ctx, system.AtLength, func(g api) error {
			last, err := (&follower{app: a, api: g}).follow(path("connections", args[0], "sign-in"), body)
			if err != nil {
				return err
			}
			outcome, _ := last.(event.Outcome)
			var status connection.Status
			if err := json.Unmarshal(outcome.Result, &status); err != nil {
				return err
			}
			return a.printConnection(status)
		})
	})
	flags := c.Flags()
	flags.StringVar(&client.ID, "client-id", "", "the `ID` of a client that you registered, or the URL of its metadata document (default: satchel registers itself)")
	flags.StringVar(&secretEnv, "client-secret-env", "", "read that client's secret from this `variable`, once, into the vault")
	flags.BoolVar(&secretStdin, "client-secret-stdin", false, "read that client's secret from standard input into the vault")
	flags.BoolVar(&client.AsItself, "client-credentials", false, "sign in as that client itself, with no browser")
	flags.StringVar(&client.RedirectURI, "redirect-uri", "", "the `URI` that the client was registered with (default http://127.0.0.1/callback, on a free port)")
	flags.StringVar(&body.OAuth.Issuer, "issuer", "", "the authorization server's `URL` (default: the one that the server names)")
	flags.StringArrayVar(&body.OAuth.Scopes, "scope", nil, "a `scope` to ask for; repeat it for more (default: those that the server asks for)")
	c.MarkFlagsMutuallyExclusive("client-secret-env", "client-secret-stdin")
	secrets.define(c)
	return c
}

func (a *app) toolLogoutCommand() *cobra.Command {
	return a.command("logout NAME", "End a sign-in, and forget a server's or API's secrets", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		return a.undo(g, http.MethodDelete, path("connections", args[0], "sign-in"), named{Name: args[0], Status: "signed out"}, "Signed out of %s.")
	})
}
