package e2e

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/pap"
)

// Open is that of client.Browser.
func (b *formBrowser) Open(_ context.Context, link string) (at, code string, err error) {
	code = regexp.MustCompile(`name="code" value="([^"]*)"`).FindStringSubmatch(b.get(link))[1]
	return b.at.String(), code, nil
}

// Submit is that of client.Browser.
func (b *formBrowser) Submit(context.Context) (int, error) {
	b.post("")
	return b.status, nil
}

func TestAnAgentsBrowserJoinsAPublishedCompany(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	d.declare("interfaces: [openapi, web]")
	d.publish()
	b, staff := d.browser(), d.staff()
	contains(t, b.post("/web/policy"), "joined no Session")
	must(d.visitor().Join(t.Context(), b, false))
	contains(t, b.get("/"), "Not signed in", `action="/web/return_order"`, `name="reason" required`)
	contains(t, b.post("/web/policy", "offset", ""), "30 days")
	contains(t, b.post("/web/orders"), "needs to sign in with the scopes orders:read")

	joined := must(d.customer(firstCustomer, pap.ScopeBrowser).Join(t.Context(), b, true))
	contains(t, b.post("/web/orders", "order_id", ""), "1001", "1002")
	lacksAll(t, b.page, "1003", "depot")
	contains(t, b.post("/web/orders", "email", secondCustomer), "do not fit")
	contains(t, b.get("/connections"), "Sign in") // it is not the customer, so it cannot consent

	b.get("/")
	contains(t, b.post("/web/return_order", "order_id", "1001", "reason", "<b>small</b>"), "Nothing has been done yet")
	waiting := must(joined.Waiting(t.Context(), b.header))
	contains(t, waiting.Operation.Summary, "129.00 EUR")
	lacksAll(t, staff.get("/staff/requests"), "1001")
	must(waiting.Approve(t.Context(), *approvalOf(waiting.Operation)))
	contains(t, b.post(""), "Staff have the request")
	b.post("/web/return_order", "order_id", "1001", "reason", "<b>small</b>")
	equal(t, "the approval is used up", b.status, http.StatusForbidden)
	equal(t, "requests", strings.Count(staff.get("/staff/requests"), "<b>small</b>"), 1)

	d.ok("desk", "customer", "reset", d.dir, firstCustomer)
	contains(t, b.post("/web/orders"), "needs to sign in")
}
