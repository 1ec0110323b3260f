package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pausing("pause", "Stop an agent or client, or with no name every agent and tool", true)
}

func (a *app) resumeCommand() *cobra.Command { return a.pausing("resume", "Undo pause", false) }

func (a *app) grantsCommand() *cobra.Command {
	return a.command("grants [ACTOR]", "List the rules", cobra.MaximumNArgs(1), system.Briefly, func(g api, args []string) error {
		return list(a, g, "/rules?actor="+url.QueryEscape(strings.Join(args, "")), "No rule applies.", ruleHeading, ruleRow)
	})
}

func (a *app) revokeCommand() *cobra.Command {
	c := a.command("revoke ACTOR [RESOURCE]", "Remove an actor's grant on a resource, or all of its grants", cobra.RangeArgs(1, 2), system.Briefly, func(g api, args []string) error {
		resource := strings.Join(args[1:], "")
		if err := g.do(http.MethodDelete, path("actors", args[0], "grants")+"?resource="+url.QueryEscape(resource), nil); err != nil {
			return err
		}
		return a.saidf(named{Name: args[0], Status: "revoked"}, "Removed the rules for %s on %s.", args[0], choose(resource == "", "everything", resource))
	})
	return a.confirmedIf(func(args []string) bool { return len(args) == 1 }, "Remove all of its rules, even those that it started with and those that deny?", c)
}

func (a *app) whyCommand() *cobra.Command {
	return a.command("why ACTOR TOOL [JSON]", "Say how a call would be decided, and by which rule", cobra.RangeArgs(2, 3), system.Briefly, a.why)
}

const ruleHeading = "ACTOR EFFECT ACTION RESOURCE CONDITIONS ID"

func ruleRow(r gateway.Rule) []string {
	return []string{r.Actor, r.Effect, r.Action, r.Resource, string(r.Conditions), r.ID}
}

func (a *app) grantCommand() *cobra.Command {
	var level auth.Level
	var perDay uint
	var spend []string
	var until, between string
	var c *cobra.Command
	c = a.command("grant ACTOR RESOURCE", "Set how far an agent or client may go with a resource", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) (err error) {
		level.Resource = args[1]
		if c.Flags().Changed("per-day") {
			level.Conditions.MaxPerDay = &perDay
		}
		if start, end, _ := strings.Cut(between, "-"); between != "" {
			level.Conditions.Window = &auth.Window{Start: start, End: end}
		}
		level.Conditions.Spend = make([]money.Limit, len(spend))
		for i, text := range spend {
			if err := level.Conditions.Spend[i].UnmarshalText([]byte(text)); err != nil {
				return problem.New(problem.Invalid, "--spend: %w", err)
			}
			if err := level.Conditions.Spend[i].Most.CheckPoint(); err != nil {
				return problem.New(problem.Invalid, "--spend: %w; write the one that you mean", err)
			}
		}
		if level.Conditions.Until, err = parseUntil(until); err != nil {
			return err
		}
		rules, err := call[gateway.List[gateway.Rule]](g, http.MethodPost, path("actors", args[0], "grants"), level)
		if err != nil {
			return err
		}
		if end := level.Conditions.Until; !end.IsZero() && end.Before(time.Now()) {
			rules.Warnings = append(rules.Warnings, "that date has passed")
		}
		a.warn(rules.Warnings)
		return a.result(rules.Items, func(w io.Writer) { table(w, ruleHeading, rules.Items, ruleRow) })
	})
	c.Long = c.Short + ". It replaces the earlier level there.\n\nRESOURCE is memory:/files/*, tool:FULL_TOOL_NAME or external:SOURCE."
	c.Example = `  satchel grant assistant 'memory:/files/private/*' --level off
  satchel grant assistant external:shop --level full --spend '50 USD/day' --until 2027-06-30
  satchel grant assistant tool:mail_send --level full --per-day 5 --when 'args.to.matches("^[a-z.]+@example[.]org$")'`
	flags := c.Flags()
	flags.StringVar(&level.Level, "level", "", "off, read, ask (before each change) or full")
	flags.UintVar(&perDay, "per-day", 0, "the most calls a day")
	flags.StringArrayVar(&spend, "spend", nil, "a `limit` such as '50 USD/day', /action or /month; repeat it for more")
	flags.StringVar(&until, "until", "", "its last `date`, or an RFC 3339 time")
	flags.StringVar(&between, "between", "", "the `hours` when it applies, such as 09:00-17:00")
	flags.StringVar(&level.Conditions.When, "when", "", "a CEL `condition` on args, the call's arguments")
	return c
}

func parseUntil(text string) (until time.Time, err error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	if text != "" && until.UnmarshalText([]byte(text)) != nil {
		err = problem.New(problem.Invalid, "--until needs a date such as 2027-06-30, or a time such as 2027-06-30T18:00:00+02:00")
	}
	return until, err
}

func (a *app) pausing(verb, short string, paused bool) *cobra.Command {
	return a.command(verb+" [ACTOR]", short, cobra.MaximumNArgs(1), system.Briefly, func(g api, args []string) error {
		actor := strings.Join(args, "")
		if err := a.setPause(g, actor, paused); err != nil {
			return err
		}
		done := named{Name: choose(actor == "", "everything", actor), Status: verb + "d"}
		if actor == "" && !paused {
			return a.saidf(done, "The pause of everything is lifted.")
		}
		return a.saidf(done, "%s is %s.", done.Name, done.Status)
	})
}

// setPause takes "" for everything. That pause and an actor's own are apart, so on lifting one it says what the other still holds.
func (a *app) setPause(g api, actor string, paused bool) error {
	if err := g.do(http.MethodPut, "/pause", gateway.Pause{Paused: paused, Actor: actor}); err != nil || paused {
		return err
	}
	grid, _ := get[gateway.Grid](g, "/grants") // the pause is lifted, even if this cannot be read
	if grid.Paused {
		a.warn([]string{"every agent and tool is still paused, until `satchel resume`"})
	}
	for _, row := range grid.Rows {
		if actor == "" && row.Paused {
			a.warn([]string{fmt.Sprintf("%s is still paused, until `satchel resume %[1]s`", row.Actor)})
		}
	}
	return nil
}

func (a *app) why(g api, args []string) error {
	e, err := get[gateway.Explanation](g, path("actors", args[0], "decisions", args[1])+"?arguments="+url.QueryEscape(strings.Join(args[2:], "")))
	if err != nil {
		return err
	}
	a.warn(e.Faults)
	return a.result(e, func(w io.Writer) {
		var because string
		switch {
		case e.Reason == auth.IdentityInactive:
			because = "It is paused."
		case len(e.Spending) > 0:
			because = plain.Line(strings.Join(e.Spending, " "))
		case e.Reason == auth.LimitReached:
			because = "Today's count is used up, under this rule:"
		case len(e.Rules) == 0 && e.Decision == "deny":
			because = "No rule allows it."
		case len(e.Rules) == 0:
			because = "No rule is against the tool itself. If it takes a path, give its arguments to see the rules on that."
		case e.Decision == "deny" && e.Rules[0].Effect == auth.Allow:
			because = "The conditions of these rules are not met:"
		default:
			because = "By these rules:"
		}
		fmt.Fprintf(w, "%s: %s, to %s %s. %s\n", e.Decision, args[0], e.Action, choose(len(e.Resources) == 0, "with "+args[1], strings.Join(e.Resources, " at ")), because)
		if len(e.Rules) > 0 {
			table(w, ruleHeading, e.Rules, ruleRow)
		}
	})
}

func (a *app) protectedModeCommand() *cobra.Command {
	set := func(ctx context.Context, passphrase, status string) error {
		return a.connected(ctx, system.Briefly, func(g api) error {
			if err := g.do(http.MethodPut, "/protection", gateway.Protection{Passphrase: passphrase}); err != nil {
				return err
			}
			return a.saidf(named{Name: "protected mode", Status: status}, "Protected mode is %s.", status)
		})
	}
	return group("protected-mode", "Ask for a passphrase before each approval and each change of permissions",
		a.offline("on", "Turn protected mode on, or change its passphrase", cobra.NoArgs, func(ctx context.Context, _ []string) error {
			passphrase, err := a.secret(ctx, "New passphrase:")
			again := passphrase
			if err == nil && a.interactive() {
				again, err = a.secret(ctx, "Again:")
			}
			if err == nil && (passphrase == "" || again != passphrase) {
				err = problem.New(problem.Invalid, "the passphrase is empty, or was typed differently the second time; nothing was changed")
			}
			if err != nil {
				return err
			}
			return set(ctx, passphrase, "on")
		}),
		a.offline("off", "Turn protected mode off", cobra.NoArgs, func(ctx context.Context, _ []string) error { return set(ctx, "", "off") }))
}
