package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) approvalsCommand() *cobra.Command {
	return group("approvals", "Decide what agents ask to do",
		a.command("list", "Show the approvals that wait", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return show(a, g, "/approvals", "No approval is waiting.", func(w io.Writer, all []*inbox.Approval) { cards(w, approvalCard, all) })
		}),
		a.decideCommand("approve", "Approve a request; it is carried out once", inbox.Approved),
		a.decideCommand("deny", "Deny a request", inbox.Denied))
}

func (a *app) decideCommand(verb, short, decision string) *cobra.Command {
	body := gateway.Decision{Decision: decision}
	var remember string
	c := a.command(verb+" ID", short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) (err error) {
		var out struct {
			event.ApprovalResult
			// Outcome is set if the work that asked had gone, so that this command made the call.
			Outcome string `json:"outcome,omitzero"`
		}
		started := time.Now()
		if out.ApprovalResult, err = decide(g, args[0], body, remember); err != nil {
			return err
		}
		waiting := a.noteNotices(g, started)
		for _, n := range waiting.Notices {
			// A task may or may not have failed of a denial by now, and the denial worked either way.
			if n.CorrelationID == out.CorrelationID && (n.TaskID == "" || decision == inbox.Approved) {
				out.Outcome = n.Outcome
			}
		}
		if slices.ContainsFunc(waiting.Approvals, func(next *inbox.Approval) bool { return next.CorrelationID == out.CorrelationID }) {
			a.notef("It has led to another question; see `satchel approvals list`.")
		}
		if err = a.saidf(out, "Approval %s: %s.", out.RequestID, out.Decision); out.Outcome != "" && out.Outcome != action.Done {
			return errReported
		}
		return err
	})
	c.Flags().StringVar(&body.Reason, "reason", "", "a few `words` on why, which the agent is told if you deny")
	if decision == inbox.Approved {
		c.Flags().StringVar(&remember, "remember", "", "do not ask this again, for this `conversation` or always")
	}
	return c
}

// decide answers an approval, after remembering its reasons if a scope is given.
func decide(g api, approvalID string, body gateway.Decision, remember string) (record event.ApprovalResult, err error) {
	g = g.askingOnce()
	if remember != "" {
		if err := g.do(http.MethodPost, path("approvals", approvalID, "remembering"), gateway.Remembering{Scope: remember}); err != nil {
			return record, err
		}
	}
	return call[event.ApprovalResult](g, http.MethodPost, path("approvals", approvalID, "decision"), body)
}

// noteNotices prints the notices left since a time, and returns the inbox with only those.
func (a *app) noteNotices(g api, since time.Time) gateway.Inbox {
	waiting, _ := get[gateway.Inbox](g, "/inbox") // they stay there in any case
	waiting.Notices = slices.DeleteFunc(waiting.Notices, func(n inbox.Notice) bool { return n.CreatedAt.Before(since) })
	for _, n := range waiting.Notices {
		a.notef("Notice: %s", plain.Line(n.Text))
	}
	return waiting
}

func cards[T any](w io.Writer, card func(io.Writer, T), all []T) {
	for _, item := range all {
		card(w, item)
		fmt.Fprintln(w)
	}
}

// inboxCards shows the notice of a run that waits on the card of what it waits for.
func inboxCards(w io.Writer, waiting gateway.Inbox) {
	notices := slices.Clone(waiting.Notices)
	itsRun := func(cardID string) {
		if i := slices.IndexFunc(notices, func(n inbox.Notice) bool { return n.About == cardID }); i >= 0 {
			field(w, "Its run", strings.Split(notices[i].Text, "\n")...)
			notices = slices.Delete(notices, i, i+1)
		}
	}
	cards(w, func(w io.Writer, pending *inbox.Approval) {
		approvalCard(w, pending)
		itsRun(pending.RequestID)
	}, waiting.Approvals)
	cards(w, func(w io.Writer, approved *inbox.Approval) {
		approvalCard(w, approved)
		field(w, "Status", "Approved, and not sent yet. It is sent next, or when satchel next acts.")
	}, waiting.Approved)
	cards(w, signInCard, waiting.SignIns)
	cards(w, func(w io.Writer, q event.Question) {
		questionCard(w, q)
		itsRun(q.ID)
	}, waiting.Questions)
	cards(w, func(w io.Writer, r *action.Receipt) {
		receiptCard(w, r)
		itsRun(r.ID)
	}, waiting.Unknown)
	cards(w, func(w io.Writer, n inbox.Notice) {
		fmt.Fprintf(w, "Notice %s\n", n.ID)
		field(w, "At", when(n.CreatedAt))
		field(w, "Says", n.Text)
	}, notices)
}

func (a *app) inboxCommand() *cobra.Command {
	var notices int
	c := a.command("inbox", "Show everything that waits for you", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		waiting, err := get[gateway.Inbox](g, fmt.Sprint("/inbox?notices=", notices))
		if err != nil {
			return err
		}
		if a.warn(waiting.Warnings); len(waiting.Approvals)+len(waiting.Approved)+len(waiting.SignIns)+len(waiting.Questions)+len(waiting.Unknown)+len(waiting.Notices) == 0 {
			a.notef("Nothing waits for you.")
		}
		return a.result(waiting, func(w io.Writer) { inboxCards(w, waiting) })
	})
	c.Flags().IntVar(&notices, "notices", inbox.ShownNotices, "how many of the newest notices to show")
	c.AddCommand(a.answerCommand(), a.command("dismiss ID", "Remove a notice", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		if err := g.do(http.MethodDelete, path("inbox", "notices", args[0]), nil); err != nil {
			return err
		}
		return a.saidf(named{Name: args[0], Status: "dismissed"}, "Dismissed.")
	}))
	return c
}
