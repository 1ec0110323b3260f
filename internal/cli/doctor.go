package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) doctorCommand() *cobra.Command {
	var all bool
	c := a.offline("doctor", "Say what works, what is missing and what was not checked", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		var report gateway.List[gateway.Check]
		err := a.connected(ctx, system.AtLength, func(g api) (err error) {
			report, err = get[gateway.List[gateway.Check]](g, fmt.Sprintf("/doctor?all=%t", all))
			return err
		})
		if err != nil {
			report.Items = append(report.Items,
				gateway.Check{Name: "memory", Status: gateway.Broken, Detail: err.Error()},
				gateway.Check{Name: "the rest", Status: gateway.Unchecked, Detail: "it cannot be checked until the Memory opens"})
		}
		err = a.result(report.Items, func(w io.Writer) {
			for _, c := range report.Items {
				fmt.Fprintf(w, "%-9s  %-12s  %s\n", c.Status, c.Name, strings.ReplaceAll(c.Detail, "\n", "\n"+strings.Repeat(" ", 25)))
			}
		})
		if err == nil && slices.ContainsFunc(report.Items, func(c gateway.Check) bool { return c.Status == gateway.Broken }) {
			err = errReported
		}
		return err
	})
	c.Flags().BoolVar(&all, "all", false, "read every log, not only the newest")
	return c
}

func (a *app) homeCommand() *cobra.Command {
	return group("home", "Say which copy of a Memory is the live one",
		a.confirmed("Is every other copy of this Memory out of use? Two live copies can do one thing twice.",
			a.command("claim", "Make this copy the live one, so that it may act outside", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
				if err := g.do(http.MethodPost, "/home/claim", nil); err != nil {
					return err
				}
				return a.saidf(named{Name: "home", Status: "live"}, "This copy is now the live one.")
			})))
}
