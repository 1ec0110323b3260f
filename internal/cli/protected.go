package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

const noEdits = "Nothing in protected/ was changed outside satchel."

func (a *app) protectedCommand() *cobra.Command {
	settle := func(decision, short, question, done string) *cobra.Command {
		var recovering bool
		c := a.command(decision, short, cobra.NoArgs, system.AtLength, func(g api, _ []string) error {
			return a.settleEdits(g, decision, question, done, recovering)
		})
		c.Flags().BoolVar(&recovering, "recovery-key", false, "read the recovery key from the terminal or standard input, when protected mode's record has lost its seal")
		return c
	}
	return group("protected", "Review changes to rules, identities and connections that were made outside satchel",
		a.command("status", "Show what was changed", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return show(a, g, "/protected/edits", noEdits, editCards)
		}),
		settle("accept", "Let the changes take effect", "Let these changes take effect?", "Accepted."),
		settle("revert", "Put the files back as they were", "Discard these changes?", "Reverted."))
}

func (a *app) settleEdits(g api, decision, question, done string, recovering bool) error {
	edits, err := get[gateway.List[auth.Edit]](g, "/protected/edits")
	if err != nil {
		return err
	}
	if a.warn(edits.Warnings); len(edits.Items) == 0 {
		return a.saidf(edits.Items, noEdits)
	}
	var cards strings.Builder
	editCards(&cards, edits.Items)
	a.notef("%s", strings.TrimSpace(cards.String()))
	if !a.yes && a.interactive() {
		a.dropTypeahead()
		if answer, err := a.prompt(g.ctx, question+" [y/N]", ""); err != nil || !isYes(answer) {
			return problem.New(problem.Cancelled, "nothing was changed")
		}
	}
	var recoveryKey string
	if recovering {
		if recoveryKey, err = a.recoveryKey(g.ctx); err != nil {
			return err
		}
	}
	for _, e := range edits.Items {
		if err := g.do(http.MethodPost, "/protected/edits/decision", gateway.EditDecision{File: e.File, Digest: e.Digest, Decision: decision, RecoveryKey: recoveryKey}); err != nil {
			return err
		}
	}
	return a.saidf(edits.Items, "%s", done)
}

func editCards(w io.Writer, edits []auth.Edit) {
	for _, e := range edits {
		fmt.Fprintln(w, e.File+choose(e.Revertible, "", " (its seal is missing, forged or old, so all of it is shown)"))
		if e.Damage != "" {
			fmt.Fprintln(w, "  "+plain.Line(e.Damage))
		}
		for _, entry := range e.Removed {
			fmt.Fprintln(w, "  - "+escapeInvisible(entry))
		}
		for _, entry := range e.Added {
			fmt.Fprintln(w, "  + "+escapeInvisible(entry))
		}
	}
}
