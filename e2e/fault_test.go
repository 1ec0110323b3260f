package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// The library's tests meet every fault. These are the ones where satchel decides
// what the owner is told, and whether a receipt says done, failed or unknown.
func TestAMisbehavingCompanyGetsTheRightOutcome(t *testing.T) {
	t.Parallel()
	const start = `{"text":"Hello"}`
	for _, c := range []struct {
		fault      paptest.Fault
		tool, args string
		approves   bool
		said       string
		receipts   string
		exchanges  int
	}{
		{paptest.RevokesAccount, "shop_list_orders", "{}", false, "needs the owner to be signed in", "", 0},
		{paptest.RefusesSession, "shop_get_orders", "{}", false, "identity is published as it should be", "", 0},
		{paptest.APIRedirects, "shop_get_orders", "{}", false, "do not follow redirects", "", 0},
		{paptest.OmitsTerms, exchangeTool, exchangeArgs, false, "approval that cannot be given", "failed", 0},
		{paptest.RepeatsRevision, exchangeTool, exchangeArgs, true, "same terms again", "failed", 0},
		{paptest.DeclinesApproval, exchangeTool, exchangeArgs, true, "declined", "failed", 0},
		{paptest.StillPerforming, exchangeTool, exchangeArgs, true, "exc_1", "done", 1},
		{paptest.ForgetsOperation, exchangeTool, exchangeArgs, true, "unknown whether it took effect", "unknown", 1},
		{paptest.OversizedEvents, "shop_converse", start, false, "Do not send the message again", "done", 0},
		{paptest.TampersWithSkill, "shop_tasks", `{"skill":"exchange-an-item"}`, false, "digest", "", 0},
	} {
		t.Run(string(c.fault), func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, nil)
			s := o.newShop()
			company := must(s.world.NewCompany())
			o.ok("company", "add", "shop", company.Domain, "--allow-private")
			if c.fault == paptest.RevokesAccount { // so that the MCP server's token is not yet had
				company.Misbehave(c.fault)
			}
			s.login(o, "shop", shop.DemoCustomer)
			company.Misbehave(c.fault)
			call := o.start("tool", "call", c.tool, c.args)
			if c.approves {
				o.approves(call)
			}
			call.says(c.said)
			<-call.ended
			equal(t, "receipts, exchanges and stray requests", fmt.Sprint(o.outcomes(), " ", len(company.Shop.Exchanges()), company.Strayed()), fmt.Sprint(c.receipts, " ", c.exchanges, 0))
			if c.receipts == "unknown" {
				o.start("company", "reset", "shop", "--yes").exits(1, "receipts resolve")
			}
			equal(t, "an approval waits", strings.Contains(o.ok("inbox"), "Approval apr_"), false)
		})
	}
}
