package cli

import (
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/usage"
)

func (a *app) usageCommand() *cobra.Command {
	var days int
	var agent string
	c := a.command("usage", "Show the tokens that each agent used each day, and their cost", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		query := url.Values{"days": {strconv.Itoa(days)}, "agent": {agent}}
		return show(a, g, "/usage?"+query.Encode(), choose(agent == "", "No tokens were used in those days.", fmt.Sprintf("No agent named %q used tokens in those days.", agent)), printUsage)
	})
	c.Flags().IntVar(&days, "days", 30, "how many `days` to show, ending with today")
	c.Flags().StringVar(&agent, "agent", "", "show only the agent of this `name`")
	return c
}

func printUsage(w io.Writer, rows []usage.Row) {
	total, costs, unpriced := usage.Row{Day: "Total"}, map[string]decimal.Decimal{}, false
	for i, r := range rows {
		total.Calls += r.Calls
		total.Add(r.Usage)
		cost, err := decimal.NewFromString(r.Cost)
		if err != nil {
			rows[i].Cost, unpriced = "-", true
			continue
		}
		costs[r.Currency], rows[i].Cost = costs[r.Currency].Add(cost), price(cost, r.Currency)
	}
	var sums []string
	for _, currency := range slices.Sorted(maps.Keys(costs)) {
		sums = append(sums, price(costs[currency], currency))
	}
	total.Cost = strings.Join(sums, " + ")
	table(w, "DAY AGENT MODEL CALLS INPUT CACHED OUTPUT COST", append(rows, total), func(r usage.Row) []string {
		about := choose(r.Estimated, "~", "")
		return []string{r.Day, r.Agent, r.Provider, strconv.Itoa(r.Calls), about + strconv.Itoa(r.Prompt), strconv.Itoa(r.Cached), about + strconv.Itoa(r.Completion), r.Cost}
	})
	if total.Estimated {
		fmt.Fprintln(w, "\n~ includes estimates, for replies whose tokens the provider did not report.")
	}
	if unpriced {
		fmt.Fprintln(w, "\n- means that the model has no prices in preferences.yaml.")
	}
}

// price rounds up, so that nothing that cost money looks free.
func price(cost decimal.Decimal, currency string) string {
	return cost.RoundUp(4).StringFixed(4) + " " + currency
}
