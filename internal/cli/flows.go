package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) flowsCommand() *cobra.Command {
	var effect string
	allow := a.command("allow AGENT SOURCE DESTINATION", "Allow a flow for good; KIND:* stands for all origins of a kind", cobra.ExactArgs(3), system.Briefly, func(g api, args []string) error {
		flow := gateway.NewFlow{Source: args[1], Destination: args[2], Effect: effect}
		if err := g.do(http.MethodPost, path("actors", args[0], "flows"), flow); err != nil {
			return err
		}
		return a.saidf(flow, "%s may now pass data from %s to %s in calls that %s.", args[0], flow.Source, flow.Destination, effect)
	})
	allow.Flags().StringVar(&effect, "effect", "read", "read, send or spend; allowing one never allows another")
	return group("flows", "See which data may go where, once work has read outside content", allow,
		a.command("list", "List the flows that do not ask", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/flows", "No flow is allowed, so each one asks.", "ID AGENT SOURCE DESTINATION EFFECT FOR", func(f gateway.Flow) []string {
				return []string{f.ID, f.Agent, f.Source, f.Destination, f.Effect, cmp.Or(f.ConversationID, "good")}
			})
		}),
		a.command("revoke ID", "Make a flow ask again", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("flows", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "revoked"}, "Revoked.")
		}))
}

func (a *app) memoryCommand() *cobra.Command {
	return group("memory", "Look after the files in the Memory",
		a.searchCommand(), a.linkCommand(), a.linksCommand(), a.unlinkCommand(),
		a.historyCommand(), a.undoCommand(), a.purgeCommand(), a.levelCommand(),
		a.offline("adopt PATH", "Review a file that outside content went into, and make it your own", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
			var d gateway.Document
			err := a.connected(ctx, system.Briefly, func(g api) (err error) {
				d, err = get[gateway.Document](g, "/documents?path="+url.QueryEscape(args[0]))
				return err
			})
			if err != nil {
				return err
			}
			if !a.yes && a.interactive() {
				var card strings.Builder
				field(&card, "From", strings.Join(d.Origins, ", "))
				field(&card, "Text", strings.Split(escapeInvisible(d.Content), "\n")...)
				if answer, err := a.prompt(ctx, card.String()+"Agents will take this as your own word. Adopt it? [y/N]", ""); err != nil || !isYes(answer) {
					return problem.New(problem.Cancelled, "nothing was changed")
				}
			}
			return a.connected(ctx, system.Briefly, func(g api) error {
				if err := g.do(http.MethodPost, "/documents/adoption", gateway.Document{Path: d.Path, Version: d.Version}); err != nil {
					return err
				}
				return a.saidf(named{Name: d.Path, Status: "adopted"}, "%s is now your own.", d.Path)
			})
		}))
}
