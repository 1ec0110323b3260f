package cli

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) receiptsCommand() *cobra.Command {
	var limit int
	listCommand := a.command("list", "List the newest receipts, and every unknown one", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, fmt.Sprintf("/receipts?limit=%d", limit), "Nothing has been done outside yet.", "ID SENT OUTCOME TOOL", func(r *action.Receipt) []string {
			return []string{r.ID, when(r.StartedAt), r.Outcome, r.Tool}
		})
	})
	listCommand.Flags().IntVar(&limit, "limit", 100, "how many to show")

	var done, notDone bool
	resolve := a.command("resolve ID", "Record what you found out about an unknown outcome", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		if done == notDone {
			return problem.New(problem.Invalid, "say what happened with either --done or --not-done")
		}
		r, err := call[*action.Receipt](g, http.MethodPost, path("receipts", args[0], "resolution"), gateway.Resolution{Done: &done})
		if err != nil {
			return err
		}
		return a.saidf(r, "Receipt %s: %s.", r.ID, r.Outcome)
	})
	resolve.Flags().BoolVar(&done, "done", false, "it took effect")
	resolve.Flags().BoolVar(&notDone, "not-done", false, "it did not take effect")

	return group("receipts", "See what agents have done outside", listCommand, resolve,
		a.command("show ID", "Show a receipt", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			r, err := get[*action.Receipt](g, path("receipts", args[0]))
			if err != nil {
				return err
			}
			return a.result(r, func(w io.Writer) { receiptCard(w, r) })
		}))
}
