package e2e

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/pap/shop"
)

func (o *owner) permit(name, tool, terms, when string, more ...string) company.Permission {
	o.t.Helper()
	return result[company.Permission](o, append([]string{"company", "standing", "add", name, tool, "--terms", terms, "--when", when, "--until", "2999-01-01"}, more...)...)
}

func (o *owner) permitKiosk(tool, uses string) company.Permission {
	o.t.Helper()
	return o.permit("kiosk", tool, "item, price", "double(terms.price.amount) <= 10.0", "--uses", uses)
}

func (o *owner) buy(item string, flags ...string) *process {
	return o.start(append(append([]string{"tool", "call"}, flags...), "kiosk_buy", `{"item":"`+item+`"}`)...)
}

// denies waits for a call to ask, denies it, and returns the question.
func (o *owner) denies(call *process) inbox.Approval {
	o.t.Helper()
	call.says("Waiting for `satchel approvals")
	approval := o.pending()
	o.ok("approvals", "deny", approval.RequestID)
	call.exits(1, "denied")
	return approval
}

func (o *owner) approves(call *process) inbox.Approval {
	o.t.Helper()
	call.says("Waiting for `satchel approvals")
	approval := o.pending()
	o.ok("approvals", "approve", approval.RequestID)
	return approval
}

func TestOperations5AStandingPermissionApprovesOnlyWhatItCovers(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	k := o.addKiosk(o.newShop())
	permission := o.permitKiosk("kiosk_buy", "2")
	o.buy("tea").exits(0, "sold", "standing permission "+permission.ID, "Uses left: 1")
	receipt := result[[]action.Receipt](o, "receipts", "list")[0]
	equal(t, "the receipt", receipt.Operation.Standing+" "+receipt.Approval.Approver+receipt.Approval.InputType, permission.ID+" agent")
	contains(t, o.ok("--json", "audit", "list"), permission.ID)

	k.set(func() { k.price = "10.01" })
	equal(t, "a question names a permission", o.denies(o.buy("gold")).Operation.Standing, "")
	k.set(func() { k.price, k.extra = "5.00", "monthly" })
	o.denies(o.buy("club"))
	k.set(func() { k.price, k.extra = "cheap", "" }) // the condition cannot be evaluated
	o.denies(o.buy("odd"))
	k.set(func() { k.price = "5.00" })
	o.denies(o.start("tool", "call", "kiosk_subscribe", `{"item":"another tool"}`))
	// A tool that has not promised to propose asks before its first request, whatever covers its terms.
	contains(t, o.permitKiosk("kiosk_mcp_feedback", "1").Note, "--proposes kiosk_mcp_feedback")
	review := o.start("tool", "call", "kiosk_mcp_feedback", `{"item":"review"}`)
	equal(t, "it asks before any terms", o.approves(review).Operation == nil, true)
	review.exits(0)
	o.ok("agent", "new", "other")
	o.ok("grant", "other", "external:kiosk", "--level", "ask")
	o.denies(o.buy("another agent", "--agent", "other"))

	o.buy("milk").exits(0, "Uses left: 0")
	o.denies(o.buy("one too many"))
	contains(t, o.ok("company", "standing", "list"), "used up")
	o.ok("company", "standing", "remove", o.permitKiosk("kiosk_buy", "1").ID)
	o.denies(o.buy("withdrawn"))
	equal(t, "sales", k.sales(), "tea by agent, review by agent, milk by agent")
}

func TestAStandingPermissionIsSealedAndCountsAgainstSpendingLimits(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	k := o.addKiosk(o.newShop())
	o.permitKiosk("kiosk_buy", "9")
	o.ok("grant", "assistant", "external:kiosk", "--level", "ask", "--spend", "8 USD/day")
	contains(t, strings.Join(o.denies(o.buy("unpriced")).Reasons, " "), "cannot tell what kiosk_buy costs")
	o.ok("spending", "price", "kiosk_buy", "terms.price")
	o.buy("tea").exits(0)
	contains(t, o.ok("spending", "list"), "5", "settled")
	o.buy("more tea").exits(1, "denied", "8")

	o.ok("grant", "assistant", "external:kiosk", "--level", "ask")
	const file = "protected/companies/kiosk/standing.json"
	o.write(file, strings.Replace(o.read(file), "10.0", "99.0", 1))
	o.denies(o.buy("edited"))
	o.start("company", "standing", "list").exits(0, file)
	equal(t, "sales", k.sales(), "tea by agent")
	o.ok("company", "remove", "kiosk", "--yes")
	o.hasNoCompany()
}

func TestOperations5ARevisionAfterAnAgentApprovalAsksTheOwner(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	k := o.addKiosk(o.newShop())
	o.permitKiosk("kiosk_buy", "9")
	k.set(func() { k.raiseAt = 2 }) // when the approval arrives; the condition covers that price too
	call := o.buy("tea")
	o.denies(call)
	contains(t, call.stderr.String(), `price/amount: was "5.00", is now "6.00"`)
	// Nor does asking again, in another process, get it past the owner.
	again := o.buy("tea")
	o.approves(again)
	again.exits(0)
	o.buy("tea").exits(0)
	equal(t, "sales", k.sales(), "tea by user, tea by agent")
}

func TestOperations6ADeclinedApprovalIsNotSentAgain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	k := o.addKiosk(o.newShop())
	permission := o.permitKiosk("kiosk_subscribe", "9")
	subscribe := func(item string) *process { return o.start("tool", "call", "kiosk_subscribe", `{"item":"`+item+`"}`) }
	subscribe("news").exits(1, "failed", "declined", "nothing was done")
	contains(t, o.ok("company", "standing", "list"), "suspended: the company declined")
	o.denies(subscribe("other news"))
	o.ok("company", "standing", "resume", permission.ID)
	again := subscribe("news")
	o.approves(again)
	again.exits(0)
	equal(t, "sales", k.sales(), "news by user")
	equal(t, "receipts", o.outcomes(), "done failed")
}

func TestAStandingPermissionStaysWithItsAccount(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.signedInShop()
	const terms, when = "order_id,item_id,replacement_sku,price_difference", "double(terms.price_difference.amount) <= 70.0"
	add := []string{"company", "standing", "add", "shop"}
	for refusal, args := range map[string][]string{
		"not signed in":   {exchangeTool, "--account", "work"},
		"proposes no":     {"shop_get_orders"},
		"always ask":      {"shop_confirm"},
		"has no tool":     {"shop_nothing"},
		"wrong at column": {exchangeTool, "--when", "terms.x <"},
		"has not passed":  {exchangeTool, "--until", "2001-01-01"},
		"from 1 to":       {exchangeTool, "--uses", "0"},
	} {
		p := o.start(append(append(add, "--terms", terms, "--when", when, "--until", "2999-01-01"), args...)...)
		<-p.ended
		contains(t, p.stderr.String(), refusal)
	}
	permission := o.permit("shop", exchangeTool, terms, when)
	as := func(label string) *process {
		return o.start("tool", "call", exchangeTool, strings.Replace(exchangeArgs, "{", `{"account":"`+label+`",`, 1))
	}
	s.login(o, "shop/work", shop.DemoCustomer)
	equal(t, "the account on the card", o.denies(as("work")).Operation.Account, "work")

	contains(t, s.login(o, "shop/default", shop.DemoCustomer).stderr.String(), permission.ID+" is suspended")
	contains(t, o.ok("company", "standing", "list"), "suspended: default was signed in anew")
	o.denies(as("default"))
	o.ok("company", "standing", "resume", permission.ID)
	as("default").exits(0, "exc_1")
	equal(t, "approvals sent", len(s.approvalsSent()), 1)
	contains(t, s.approvalsSent()[0], `approver="agent"`)
}

func TestOperations5TheCardShowsTheTermsAsTextAndFailsClosed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	k := o.addKiosk(o.newShop())
	call := o.buy("tea").says("Waiting for `satchel approvals")
	contains(t, call.stderr.String(), k.domain+`, which calls itself "Kiosk"`, "signed out", "https[:]//evil.example", `"item": "tea"`, `"amount": "5.00"`, "Expires")
	id := o.pending().RequestID
	call.kill()
	file := "protected/approvals/open/" + id + ".json"
	whole := o.read(file)
	for _, member := range []string{`"company"`, `"domain"`, `"terms"`, `"revision"`} {
		o.write(file, strings.Replace(whole, member+":", `"lost":`, 1))
		o.start("approvals", "approve", id).exits(1, "cannot be approved")
	}
	contains(t, o.ok("approvals", "list"), "cannot be shown whole")
	equal(t, "sales", k.sales(), "")
}
