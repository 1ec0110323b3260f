package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) standingCommand() *cobra.Command {
	var in company.Instruction
	var until string
	add := a.command("add NAME TOOL", "Let an agent approve a narrow kind of terms without asking", cobra.ExactArgs(2), system.AtLength, func(g api, args []string) (err error) {
		if in.Until, err = parseUntil(until); err != nil {
			return err
		}
		in.Tool, in.Terms, in.Accounts = args[1], trimmed(in.Terms), trimmed(in.Accounts)
		p, err := call[company.Permission](g, http.MethodPost, path("companies", args[0], "standing-permissions"), in)
		if err != nil {
			return err
		}
		return a.result(p, func(w io.Writer) { standingCard(w, p) })
	})
	flags := add.Flags()
	flags.StringSliceVar(&in.Terms, "terms", nil, "the `keys` that the terms may have, with commas between; terms with any other ask you")
	flags.StringVar(&in.When, "when", "", "a CEL `condition` over terms and args")
	flags.StringVar(&until, "until", "", "its last `date`, or an RFC 3339 time")
	flags.IntVar(&in.Uses, "uses", 1, "how many approvals it may give")
	flags.StringSliceVar(&in.Accounts, "account", nil, "the `label` of an account that it covers; repeat it for more (default: default)")
	flags.StringVar(&in.Agent, "agent", "", "the agent's `name` (default assistant)")
	for _, name := range []string{"terms", "when", "until"} {
		_ = add.MarkFlagRequired(name) // it fails only for a flag that is not defined
	}
	add.Example = `  satchel company standing add shop shop_post_orders_order_id_exchanges --until 2027-06-30 --uses 3 \
    --terms order_id,item_id,replacement_sku,price_difference \
    --when 'terms.price_difference.currency == "USD" && double(terms.price_difference.amount) <= 20.0'`

	return group("standing", "Say ahead which terms need not ask you", add,
		a.command("list", "Show the standing permissions, and whether each applies", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return show(a, g, "/standing-permissions", "No standing permission; all terms ask you.", func(w io.Writer, all []company.Permission) { cards(w, standingCard, all) })
		}),
		a.command("remove ID", "Withdraw a standing permission", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("standing-permissions", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "removed"}, "Removed %s.", args[0])
		}),
		a.command("resume ID", "End a suspension: its labels hold the accounts that you mean", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodPost, path("standing-permissions", args[0], "resumption"), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "active"}, "%s applies again.", args[0])
		}))
}

// trimmed drops the spaces that people type after commas.
func trimmed(values []string) (rest []string) {
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			rest = append(rest, value)
		}
	}
	return rest
}

func standingCard(w io.Writer, p company.Permission) {
	fmt.Fprintf(w, "Standing permission %s\n", p.ID)
	field(w, "State", p.State)
	field(w, "Agent", p.Agent)
	field(w, "Tool", p.Tool)
	field(w, "Accounts", strings.Join(p.Accounts, ", "))
	field(w, "Term keys", strings.Join(p.Terms, ", "))
	field(w, "When", p.When)
	field(w, "Uses", fmt.Sprintf("%d of %d left", p.Uses-len(p.Used), p.Uses))
	field(w, "Until", when(p.Until))
	if p.Note != "" {
		field(w, "Note", p.Note)
	}
}
