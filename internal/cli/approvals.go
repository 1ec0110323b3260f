package cli

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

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
	c := a.command(verb+" ID", short, cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		record, err := call[event.ApprovalResult](g, http.MethodPost, path("approvals", args[0], "decision"), body)
		if err != nil {
			return err
		}
		err = a.saidf(record, "Approval %s: %s.", record.RequestID, record.Decision)
		// If the work that asked had gone, the call has just been made, and its outcome left in the inbox.
		waiting, _ := get[gateway.Inbox](g, "/inbox") // the decision stands either way
		for _, n := range waiting.Notices {
			if n.CreatedAt.After(record.DecidedAt) {
				a.notef("%s", plain.Line(n.Text))
			}
		}
		for _, next := range waiting.Approvals {
			if next.CorrelationID == record.CorrelationID {
				a.notef("It has led to another question; see `satchel approvals list`.")
			}
		}
		return err
	})
	c.Flags().StringVar(&body.Reason, "reason", "", "a few `words` on why, which the agent is told if you deny")
	return c
}

func cards[T any](w io.Writer, card func(io.Writer, T), all []T) {
	for _, item := range all {
		card(w, item)
		fmt.Fprintln(w)
	}
}

func (a *app) inboxCommand() *cobra.Command {
	c := a.command("inbox", "Show everything that waits for you", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		waiting, err := get[gateway.Inbox](g, "/inbox")
		if err != nil {
			return err
		}
		if a.warn(waiting.Warnings); len(waiting.Approvals)+len(waiting.SignIns)+len(waiting.Questions)+len(waiting.Unknown)+len(waiting.Notices) == 0 {
			a.notef("Nothing waits for you.")
		}
		return a.result(waiting, func(w io.Writer) {
			cards(w, approvalCard, waiting.Approvals)
			cards(w, signInCard, waiting.SignIns)
			cards(w, questionCard, waiting.Questions)
			cards(w, receiptCard, waiting.Unknown)
			cards(w, func(w io.Writer, n inbox.Notice) {
				fmt.Fprintf(w, "Notice %s\n", n.ID)
				field(w, "At", when(n.CreatedAt))
				field(w, "Says", n.Text)
			}, waiting.Notices)
		})
	})
	c.AddCommand(a.answerCommand(), a.command("dismiss ID", "Remove a notice", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		if err := g.do(http.MethodDelete, path("inbox", "notices", args[0]), nil); err != nil {
			return err
		}
		return a.saidf(named{Name: args[0], Status: "dismissed"}, "Dismissed.")
	}))
	return c
}
