package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/channel"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) channelCommand() *cobra.Command {
	return group("channel", "Talk to your agents, and approve, from a messenger", a.channelAddCommand(),
		a.command("list", "List the channels", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/channels", "No channel yet; see `satchel channel add --help`.", "NAME BOT STATE WITH LISTENING", func(c channel.Status) []string {
				return []string{c.Name, c.Bot, c.State, cmp.Or(c.Owner, "-"), choose(c.Listening, "yes", "no: "+cmp.Or(c.Problem, choose(c.State == channel.Expired, "add it again", "run `satchel serve`")))}
			})
		}),
		a.confirmed("Remove this channel and forget its token?",
			a.command("remove NAME", "Remove a channel and forget its token", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path("channels", args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
			})))
}

func (a *app) channelAddCommand() *cobra.Command {
	var body gateway.NewChannel
	var keyEnv string
	var keyStdin bool
	c := a.offline("add telegram", "Store a bot's token, and wait until you have sent the bot its pairing code", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		body.Name = args[0]
		if body.Key, err = a.key(ctx, keyEnv, keyStdin || keyEnv == "" && a.interactive()); err != nil {
			return err
		}
		return a.connected(ctx, system.Lasting, func(g api) error {
			status, err := call[channel.Status](g, http.MethodPost, "/channels", body)
			if err != nil {
				return err
			}
			a.notef("%s\nWhoever sends that code first speaks as you, so show it to nobody. Waiting for it, for ten minutes.", status.Invitation)
			if status, err = a.awaitPairing(g, status); err != nil {
				return err
			}
			return a.saidf(status, "Paired with %s. If that is not you, run `satchel channel remove %s` now.\nIt answers while `satchel serve` runs.", plain.Quoted(status.Owner), status.Name)
		})
	})
	c.Long, c.ValidArgs = c.Short+".\n\nIn Telegram, send /newbot to @BotFather, which gives you the token.", []string{"telegram"}
	c.Flags().StringVar(&keyEnv, "key-env", "", "read the bot's token from this `variable`, once, into the vault")
	c.Flags().BoolVar(&keyStdin, "key-stdin", false, "read the bot's token from standard input into the vault")
	c.Flags().StringVar(&body.URL, "url", "", "the `URL` of a Bot API server of your own")
	c.MarkFlagsMutuallyExclusive("key-env", "key-stdin")
	return c
}

func (a *app) awaitPairing(g api, status channel.Status) (channel.Status, error) {
	for status.State == channel.Pairing {
		time.Sleep(200 * time.Millisecond)
		all, err := get[gateway.List[channel.Status]](g, "/channels")
		i := slices.IndexFunc(all.Items, func(c channel.Status) bool { return c.Name == status.Name })
		if err != nil || i < 0 {
			return status, cmp.Or(err, error(problem.New(problem.Conflict, "%s was removed meanwhile", status.Name)))
		}
		if now := all.Items[i].Problem; now != "" && now != status.Problem {
			a.warn([]string{now})
		}
		status = all.Items[i]
	}
	if status.State != channel.Paired {
		return status, problem.New(problem.Conflict, "the code was not sent in time; run this again for another")
	}
	return status, nil
}

// cardFields collects a card's fields, for a channel to lay out in its own way. It drops the heading.
type cardFields []channel.Field

func (c *cardFields) Write(p []byte) (int, error) { return len(p), nil }

func (c *cardFields) add(label string, lines []string) {
	if len(lines) > 0 {
		*c = append(*c, channel.Field{Label: label, Value: plain.Text(strings.Join(lines, "\n"))})
	}
}

// channelCard is the terminal's card, so that no channel shows less than it does.
func channelCard(approval *inbox.Approval) []channel.Field {
	var fields cardFields
	approvalCard(&fields, approval)
	return fields
}
