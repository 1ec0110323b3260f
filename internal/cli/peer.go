package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/a2a"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) peerCommand() *cobra.Command {
	return group("peer", "Call other people's agents, and let them call yours, over A2A", a.peerAddCommand(), a.peerAdmitCommand(),
		a.command("list", "List the outside agents that yours can call", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/peers", "No peer yet; see `satchel peer add --help`.", "NAME ENDPOINT KEY SAYS", func(p a2a.Peer) []string {
				return []string{p.Name, p.Endpoint, choose(p.HasKey, "yes", "no"), choose(p.Problem == "", plain.Brief(p.About, 70), "Broken: "+p.Problem)}
			})
		}),
		a.confirmed("Remove this peer, with its key and the grants on it?",
			a.command("remove NAME", "Stop calling an outside agent; `client revoke` stops its calls to you", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path("peers", args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
			})))
}

func (a *app) peerAddCommand() *cobra.Command {
	var body gateway.NewPeer
	var keyEnv string
	var keyStdin bool
	c := a.offline("add NAME URL", "Read an outside agent's card, and add the tools NAME_ask and NAME_status", cobra.ExactArgs(2), func(ctx context.Context, args []string) (err error) {
		body.Name, body.URL = args[0], args[1]
		if body.Key, err = a.key(ctx, keyEnv, keyStdin); err != nil {
			return err
		}
		return a.connected(ctx, system.AtLength, func(g api) error {
			added, err := call[a2a.Peer](g, http.MethodPost, "/peers", body)
			if err != nil {
				return err
			}
			return a.saidf(added, "Added %s, at %s. Your agents are told that it says: %s\nassistant asks you before each message to it.", added.Name, added.Endpoint, plain.Quoted(added.About))
		})
	})
	flags := c.Flags()
	flags.StringVar(&keyEnv, "key-env", "", "read its bearer token from this `variable`, once, into the vault")
	flags.BoolVar(&keyStdin, "key-stdin", false, "read its bearer token from standard input into the vault")
	flags.StringVar(&body.Endpoint, "endpoint", "", "the `URL` to call, if that is on another server than its card")
	flags.BoolVar(&body.AllowPrivate, "allow-private", false, "allow http:// to a name on a network of your own")
	c.MarkFlagsMutuallyExclusive("key-env", "key-stdin")
	return c
}

func (a *app) peerAdmitCommand() *cobra.Command {
	var name string
	c := a.command("admit NAME", "Let an outside agent talk to one of yours, and print its token once", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		g = g.askingOnce()
		if err := g.do(http.MethodGet, path("agents", name), nil); err != nil {
			return err
		}
		client, err := ensureClient(g, args[0])
		if client.Owner {
			return problem.New(problem.Conflict, "the client %s speaks as you, which no outside agent should; choose another name", client.Name)
		}
		if err == nil {
			err = g.do(http.MethodPost, path("actors", args[0], "grants"), auth.Level{Resource: gateway.A2AResource(name), Level: auth.Full})
		}
		if err != nil {
			return err
		}
		a.notef("Its card is at /a2a/%s%s of `satchel serve`. For %s, %[1]s can do only what you have granted to both of them.", name, a2a.CardPath, args[0])
		if client.Token == "" {
			return a.saidf(client, "Admitted %s, with the token that it has.", args[0])
		}
		a.notef("Give its owner this token, which is shown only now.")
		return a.saidf(client, "%s", client.Token)
	})
	c.Flags().StringVar(&name, "agent", agent.Default, "the `name` of your agent")
	return c
}
