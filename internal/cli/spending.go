package cli

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) spendingCommand() *cobra.Command {
	var month, currency string
	charges := a.command("list", "List a month's spending, and what is reserved", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return list(a, g, "/spending?month="+url.QueryEscape(month), "Nothing was spent.", "DAY AMOUNT STATE REFUNDED FOR RECEIPT", func(c spending.Charge) []string {
			return []string{c.Day, c.Amount.String(), c.State, c.Refunded.String(), strings.Join(c.Resources, " at "), c.ReceiptID}
		})
	})
	charges.Flags().StringVar(&month, "month", "", "the month, as `YYYY-MM` (default this one)")
	price := a.command("price TOOL EXPRESSION", "Say that a tool spends money, and how to read the amount", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) error {
		set, err := call[spending.Price](g, http.MethodPost, "/prices", spending.Price{Tool: args[0], Amount: args[1], Currency: currency})
		if err != nil {
			return err
		}
		return a.saidf(set, "%s now spends %s. Limit it with `satchel grant ... --spend`.", set.Tool, set.Amount)
	})
	price.Flags().StringVar(&currency, "currency", "", "the currency's `code`, if the expression gives a bare number")
	price.Example = `  satchel spending price shop_post_orders_order_id_exchanges terms.price_difference
  satchel spending price bank_pay 'args.cents / 100.0' --currency EUR`

	return group("spending", "See and limit what agents spend", charges, price,
		a.command("prices", "List the tools that spend", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/prices", "No tool has a price.", "TOOL AMOUNT CURRENCY", func(p spending.Price) []string { return []string{p.Tool, p.Amount, p.Currency} })
		}),
		a.command("unprice TOOL", "Say that a tool does not spend after all", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("prices", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "unpriced"}, "%s no longer counts as spending.", args[0])
		}),
		a.command("refund RECEIPT [AMOUNT]", "Record that money has come back: all of it, or an amount such as '5 USD'", cobra.RangeArgs(1, 3), system.Briefly, func(g api, args []string) error {
			var body gateway.Refund
			if len(args) > 1 {
				amount, err := money.Parse(strings.Join(args[1:], " "))
				if err != nil {
					return problem.New(problem.Invalid, "%w", err)
				}
				body.Amount = &amount
			}
			c, err := call[spending.Charge](g, http.MethodPost, path("receipts", args[0], "refund"), body)
			if err != nil {
				return err
			}
			return a.saidf(c, "%s of %s is now refunded.", c.Refunded, c.Amount)
		}))
}
