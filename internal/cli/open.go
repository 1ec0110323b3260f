package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) openCommand() *cobra.Command {
	var listen system.Listen
	c := a.offline("open", "Print a link that signs you in to the web app, and serve it unless a server does", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if a.remoteServer() != "" {
			return a.connected(ctx, system.Briefly, func(g api) error { return a.printLink(g, "") })
		}
		options, err := a.options()
		if err != nil {
			return err
		}
		// With --json, the one value that is printed could not hold both the recovery key and the link.
		if vacant, _ := memory.Vacant(options.Dir); (vacant || memory.Unfinished(options.Dir)) && !a.json {
			if err := a.createMemory(options); err != nil {
				return err
			}
		}
		var unserved bool
		err = a.connectedTo(ctx, options, system.Briefly, func(g api) error {
			err := a.printLink(g, "")
			unserved = problem.Is(err, problem.NotConfigured)
			return err
		})
		if !unserved {
			return err
		}
		return a.serveWhile(ctx, options, listen, func(g api) error { return a.printLink(g, "") })
	})
	c.Flags().StringVar(&listen.Address, "listen", "127.0.0.1:3000", "the `HOST:PORT` to listen on, if no server is running")
	return c
}

// printLink prints a sign-in link that leads to a page of the app, or with "" to its first.
func (a *app) printLink(g api, page string) error {
	link, err := call[gateway.SignInLink](g, http.MethodPost, "/session/links", nil)
	if err != nil {
		return err
	}
	if page != "" {
		link.URL += "&page=" + page
	}
	return a.saidf(link, "Open this link within ten minutes. It signs one browser in as you, so share it with nobody:\n\n  %s\n", link.URL)
}

// serveWhile serves until it is stopped, and calls begin as the server's first client.
func (a *app) serveWhile(ctx context.Context, options system.Options, listen system.Listen, begin func(api) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failed error
	options.Card = channelCard
	listen.Ready = func(string) {
		if failed = a.connectedTo(ctx, options, system.Briefly, begin); failed != nil {
			stop()
			return
		}
		a.notef("Serving until you press Ctrl-C.")
	}
	err := system.Serve(ctx, options, listen)
	return errors.Join(failed, err)
}

func (a *app) browserCommand() *cobra.Command {
	return group("browser", "See and end the web app's sign-ins",
		a.command("list", "List the signed-in browsers and your passkeys", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			all, err := get[gateway.Browsers](g, "/browsers")
			if err != nil {
				return err
			}
			return a.result(all, func(w io.Writer) {
				for _, s := range all.Sessions {
					fmt.Fprintf(w, "%s  browser %s, signed in %s\n", s.ID, plain.Quoted(s.Name), when(s.CreatedAt))
				}
				for _, p := range all.Passkeys {
					fmt.Fprintf(w, "%s  passkey %s for %s, added %s\n", p.ID, plain.Quoted(p.Name), p.Site, when(p.CreatedAt))
				}
				if len(all.Sessions)+len(all.Passkeys) == 0 {
					fmt.Fprintln(w, "No browser is signed in; `satchel open` prints a link.")
				}
			})
		}),
		a.command("remove ID", "Sign a browser out, or forget a passkey", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("browsers", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(map[string]string{"removed": args[0]}, "Removed.")
		}))
}
