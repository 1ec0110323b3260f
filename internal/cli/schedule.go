package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/webhook"
)

func (a *app) scheduleCommand() *cobra.Command {
	return group("schedule", "Start work by the clock, or when an event comes", a.scheduleAddCommand(),
		a.command("list", "List the schedules", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/schedules", "No schedule yet; `satchel schedule add` makes one.", "NAME AGENT STATUS NEXT WHEN DOES NOTE", func(s *schedule.Schedule) []string {
				return []string{s.Name, s.Agent, s.Status, whenIfAny(s.Next), s.When, s.Does, s.Note}
			})
		}),
		a.oneScheduleCommand("show", "Show a schedule and its authority", http.MethodGet, ""),
		a.oneScheduleCommand("on", "Switch a schedule on; one of a definition is taken from its file as that is now", http.MethodPost, "/activation"),
		a.oneScheduleCommand("off", "Switch a schedule off", http.MethodPost, "/suspension"),
		a.deleteCommand("remove NAME", "Remove a schedule, and cancel its runs", "schedules", ""),
		a.scheduleNextCommand(), a.scheduleHistoryCommand(), a.rehearseCommand(),
		a.deleteCommand("revoke NAME", "Take a schedule's standing authority away", "schedules", "authority"))
}

func whenIfAny(t time.Time) string { return choose(t.IsZero(), "", when(t)) }

func (a *app) scheduleAddCommand() *cobra.Command {
	var body gateway.NewSchedule
	var input string
	c := a.offline("add NAME", "Add a schedule, switched on", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		if body.Input, err = a.jsonFlag(ctx, "input", input); err != nil {
			return err
		}
		body.Name = args[0]
		return a.connected(ctx, system.Briefly, func(g api) error {
			return a.printSchedule(call[*schedule.Schedule](g, http.MethodPost, "/schedules", body))
		})
	})
	c.Example = `  satchel schedule add budget --cron '0 9 * * MON' --tz Europe/Berlin --ask 'Check my budget.'
  satchel schedule add dentist --at 2027-03-01T08:00 --remind 'Dentist at nine.'
  satchel schedule add invoices --event folder:files/inbox --run file-invoice`
	flags := c.Flags()
	flags.StringVar(&body.Cron, "cron", "", "when, as a cron `expression`")
	flags.StringVar(&body.RRule, "rrule", "", "when, as an iCalendar `rule` such as FREQ=WEEKLY;BYDAY=FR;BYHOUR=17")
	flags.StringVar(&body.At, "at", "", "once, at this `time`, such as 2027-03-01T09:00 or 'in 20m'")
	flags.StringVar(&body.Event, "event", "", "for each event of a `source`: webhook:NAME, company:NAME or folder:files/PATH")
	flags.StringVar(&body.Zone, "tz", "", "the time `zone`, such as Europe/Berlin (default yours)")
	flags.StringVar(&body.Ask, "ask", "", "ask the agent this `text`")
	flags.StringVar(&body.Remind, "remind", "", "show you this `text`, with no model")
	flags.StringVar(&body.Run, "run", "", "run this `workflow`")
	flags.StringVar(&input, "input", "", "the workflow's inputs, as a `JSON` object")
	flags.StringVar(&body.Agent, "agent", "", "the agent's `name` (default assistant, or the workflow's)")
	flags.StringVar(&body.Missed, "missed", schedule.Once, "the `rule` for runs that were missed: skip, once or all")
	flags.BoolVar(&body.Overlap, "overlap", false, "let a run start before the last has ended")
	flags.StringVar(&body.Deliver, "deliver", "", "a `channel` that also gets results and questions")
	return c
}

func (a *app) oneScheduleCommand(verb, short, method, part string) *cobra.Command {
	return a.command(verb+" NAME", short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		return a.printSchedule(call[*schedule.Schedule](g, method, path("schedules", args[0])+part, nil))
	})
}

func (a *app) printSchedule(s *schedule.Schedule, err error) error {
	if err != nil {
		return err
	}
	return a.result(s, func(w io.Writer) {
		fmt.Fprintf(w, "Schedule %s\n", s.ID)
		var missed, last string
		if s.Event == "" {
			missed = s.Missed
		}
		if s.Last != nil {
			last = when(s.Last.At) + ": " + s.Last.Outcome + " " + s.Last.TaskID
		}
		for _, f := range [][2]string{
			{"Status", s.Status}, {"When", s.When}, {"Next", whenIfAny(s.Next)}, {"Asks", s.Ask}, {"Reminds", s.Remind}, {"Runs", s.Run}, {"Input", string(s.Input)},
			{"Missed", missed}, {"Deliver", s.Deliver}, {"Last", last}, {"Note", s.Note},
		} {
			if f[1] != "" {
				field(w, f[0], strings.Split(f[1], "\n")...)
			}
		}
		if given := s.Authority; given != nil {
			field(w, "May use", given.Tools...)
			for _, helper := range given.Helpers {
				field(w, "May have", helper.Agent+" use "+strings.Join(helper.Tools, ", "))
			}
			for _, flow := range given.Flows {
				field(w, "May pass", flow.String())
			}
			for _, limit := range given.Spend {
				field(w, "May spend", limit.String())
			}
			field(w, "Until", when(given.Until))
		}
	})
}

func (a *app) scheduleNextCommand() *cobra.Command {
	var from string
	var n int
	c := a.command("next NAME", "Print a schedule's next times", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		return show(a, g, fmt.Sprintf("%s?n=%d&from=%s", path("schedules", args[0], "times"), n, url.QueryEscape(from)), "It has no time left.", func(w io.Writer, times []time.Time) {
			for _, at := range times {
				fmt.Fprintln(w, at.Format(time.RFC3339+" Mon"))
			}
		})
	})
	c.Flags().StringVar(&from, "from", "", "those after this RFC 3339 `time` (default now)")
	c.Flags().IntVarP(&n, "count", "n", 5, "how many")
	return c
}

func (a *app) scheduleHistoryCommand() *cobra.Command {
	var limit int
	c := a.command("history NAME", "Show what became of each occurrence", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		return list(a, g, fmt.Sprintf("%s?limit=%d", path("schedules", args[0], "history"), limit), "It has not been due while a server ran.", "AT OUTCOME DUE TASK", func(l schedule.Line) []string {
			due := choose(l.Count > 1, fmt.Sprintf("%d times, %s to ", l.Count, when(l.From)), "") + whenIfAny(l.Due)
			return []string{when(l.At), l.Outcome + choose(l.Late, " late", ""), cmp.Or(due, l.EventID), l.TaskID}
		})
	})
	c.Flags().IntVar(&limit, "limit", 100, "how many lines to show")
	return c
}

func (a *app) rehearseCommand() *cobra.Command {
	var body schedule.Rehearsal
	var spend []string
	var until, data string
	c := a.offline("rehearse NAME", "Try a schedule's work with nothing changed, and approve once what it needs", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		body.Spend = make([]money.Limit, len(spend))
		for i, text := range spend {
			if err := body.Spend[i].UnmarshalText([]byte(text)); err != nil {
				return problem.New(problem.Invalid, "--spend: %w", err)
			}
		}
		if body.Until, err = parseUntil(until); err != nil {
			return err
		}
		if body.Data, err = a.jsonFlag(ctx, "data", data); err != nil {
			return err
		}
		return a.connected(ctx, system.ToAct, func(g api) error { return a.followAndPrint(g, path("schedules", args[0], "rehearsal"), body) })
	})
	c.Flags().StringArrayVar(&spend, "spend", nil, "the greatest spend, as a `limit` such as '50 USD/month' (default what the rehearsal would spend, a day)")
	c.Flags().StringVar(&until, "until", "", "the authority's last `date` (default in 90 days)")
	c.Flags().StringVar(&data, "data", "", "the data of the event to rehearse with, as `JSON`")
	c.Flags().StringVar(&body.Path, "path", "", "for a folder, the `file` to rehearse with")
	return c
}

func (a *app) webhookCommand() *cobra.Command {
	var body gateway.NewWebhook
	var given bool
	add := a.offline("add NAME", "Let a service send signed events, and print the secret once", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		if body.Name = args[0]; given {
			if body.Secret, err = a.argument(ctx, "-"); err != nil {
				return err
			}
			if body.Secret = strings.TrimSpace(body.Secret); body.Secret == "" {
				return problem.New(problem.Invalid, "standard input had no secret")
			}
		}
		return a.connected(ctx, system.Briefly, func(g api) error {
			added, err := call[gateway.AddedWebhook](g, http.MethodPost, "/webhooks", body)
			if err != nil {
				return err
			}
			a.notef("The sender posts to %s at your server's address. `satchel schedule add NAME --event webhook:%s` says what then happens.%s",
				added.Path, added.Name, choose(given, "", "\nIt signs with this secret, which is shown only now."))
			return a.saidf(added, "%s", cmp.Or(added.Secret, "Added "+added.Name+"."))
		})
	})
	add.Flags().StringVar(&body.Sender, "sender", "", "a note of `who` sends to it")
	add.Flags().BoolVar(&given, "secret-stdin", false, "read the sender's own secret from standard input")
	return group("webhook", "Let other services send events", add,
		a.command("list", "List the webhooks", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/webhooks", "No webhook yet; `satchel webhook add NAME` makes one.", "NAME PATH CREATED SENDER", func(h webhook.Webhook) []string {
				return []string{h.Name, h.Path, when(h.CreatedAt), h.Sender}
			})
		}),
		a.deleteCommand("remove NAME", "Remove a webhook and its secret", "webhooks", ""))
}
