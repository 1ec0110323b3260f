package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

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

// Open is that of client.Browser.
func (b tab) Open(_ context.Context, link string) (at, code string, err error) {
	b.goes("join", chromedp.Navigate(link))
	return b.says("location.href"), b.says("document.forms[0].code.value"), nil
}

// Submit is that of client.Browser.
func (b tab) Submit(context.Context) (int, error) {
	status, _ := b.submits("button")
	return status, nil
}

func (b tab) says(script string) string {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise)))
}

// submits presses a button, and returns the status and header of the page that it leads to.
func (b tab) submits(button string) (int, http.Header) {
	response, header := must(chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(button)))), http.Header{}
	for name, value := range response.Headers {
		header.Set(name, fmt.Sprint(value))
	}
	return int(response.Status), header
}

func TestTheFormsOfAJoinedBrowserInChromium(t *testing.T) {
	t.Parallel()
	chromium, axe := program(t, "chromium"), string(must(os.ReadFile(filepath.Join(npmPackage(t, "axe-core"), "axe.min.js"))))
	d := newDesk(t, nil)
	d.declare("interfaces: [openapi, web]")
	d.publish()
	b, staff := newTab(t, chromium, &testShop{world: d.world}), d.staff()
	shows := func(phrases ...string) {
		t.Helper()
		contains(t, b.says("document.body.innerText"), phrases...)
		equal(t, "faults on the page", b.says(axe+`;axe.run({preload: false}).then(r => document.title == "taken" ? "it ran a customer's markup" :
			"Found:" + r.violations.map(v => v.id + " at " + v.nodes[0].html))`), "Found:")
	}
	fills := func(form string, fields ...string) (int, http.Header) {
		t.Helper()
		b.goes("forms", chromedp.Navigate(d.site.Origin))
		form = `form[action="/web/` + form + `"] `
		for i := 0; i < len(fields); i += 2 {
			equal(t, "typing", chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS(form+"[name="+fields[i]+"]"), fields[i+1])), nil)
		}
		return b.submits(form + "button")
	}

	// A code that no agent has authorized joins nothing.
	b.goes("unauthorized", chromedp.Navigate(d.site.Origin+"/poppy/browser-session"))
	equal(t, "the status of an unauthorized code", must(b.Submit(t.Context())), http.StatusBadRequest)
	contains(t, b.goes("front", chromedp.Navigate(d.site.Origin)), "Give your agent this address")

	must(d.visitor().Join(t.Context(), b, false))
	shows("Not signed in")
	equal(t, "cookies that a script can read", b.says("document.cookie"), "")
	fills("policy")
	shows("30 days")
	fills("orders")
	shows("needs to sign in with the scopes orders:read")

	joined := must(d.customer(firstCustomer, pap.ScopeBrowser).Join(t.Context(), b, true))
	fills("orders")
	shows("1001", "1002")
	omits(t, b.says("document.body.innerText"), "1003")
	status, header := fills("return_order", "order_id", "1001", "reason", hostileWords)
	equal(t, "the status before approval", status, http.StatusForbidden)
	shows("Nothing has been done yet")
	waiting := must(joined.Waiting(t.Context(), header))
	must(waiting.Approve(t.Context(), *approvalOf(waiting.Operation)))
	b.submits("button")
	shows("Staff have the request")
	contains(t, staff.get("/staff/requests"), hostileWords)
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
	omits(t, b.page, "1003", "depot")
	contains(t, b.post("/web/orders", "email", secondCustomer), "do not fit")
	contains(t, b.get("/connections"), "Sign in") // it is not the customer, so it cannot consent

	b.get("/")
	contains(t, b.post("/web/return_order", "order_id", "1001", "reason", "<b>small</b>"), "Nothing has been done yet")
	waiting := must(joined.Waiting(t.Context(), b.header))
	contains(t, waiting.Operation.Summary, "129.00 EUR")
	omits(t, staff.get("/staff/requests"), "1001")
	must(waiting.Approve(t.Context(), *approvalOf(waiting.Operation)))
	contains(t, b.post(""), "Staff have the request")
	b.post("/web/return_order", "order_id", "1001", "reason", "<b>small</b>")
	equal(t, "the approval is used up", b.status, http.StatusForbidden)
	equal(t, "requests", strings.Count(staff.get("/staff/requests"), "<b>small</b>"), 1)

	d.ok("desk", "customer", "reset", d.dir, firstCustomer)
	contains(t, b.post("/web/orders"), "needs to sign in")
}
