package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const hostileWords = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`

func TestStaffPagesInChromium(t *testing.T) {
	t.Parallel()
	chromium, axe := program(t, "chromium"), string(must(os.ReadFile(filepath.Join(npmPackage(t, "axe-core"), "axe.min.js"))))
	d := newDesk(t, obeying)
	d.withTill(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	d.publish()
	customer, password := d.customer(firstCustomer), d.account("staff", "sam@shop.example")
	b := newTab(t, chromium, &testShop{world: d.world})
	evaluate := func(script string) string {
		return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise)))
	}
	// goes holds each page to having run nothing of a customer's, and one of each kind to the rules of accessibility.
	goes := func(name string, steps ...chromedp.Action[chromedp.Void]) string {
		t.Helper()
		text := b.goes("staff-"+name, steps...)
		equal(t, "the page "+name, evaluate(`document.title == "taken" || document.querySelector("main img, main script") ? "has markup of a customer's" :
			getComputedStyle(document.body).marginTop == "0px" ? "is sound" : "has no style"`), "is sound")
		if slices.Contains([]string{"wrong-password", "inbox", "asked", "audit", "customer-added"}, name) {
			equal(t, "faults on the page "+name, evaluate(axe+`;axe.run({preload: false}).then(r => "Found:" + r.violations.map(v => v.id + " at " + v.nodes[0].html))`), "Found:")
		}
		return text
	}
	press := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }
	write := func(selector, text string) chromedp.Action[chromedp.Void] {
		return chromedp.SendKeys(chromedp.CSS(selector), text)
	}
	appears := func(phrase string) {
		t.Helper()
		eventually(t, phrase+" appears without a reload", func() bool { return strings.Contains(evaluate("document.body.innerText"), phrase) })
	}

	contains(t, goes("sign-in", chromedp.Navigate(d.site.Origin+"/staff")), "Sign in")
	contains(t, goes("wrong-password", write("#name", "Sam@shop.example"), write("#password", "not the password\r")), "name or password is wrong")
	contains(t, goes("empty-inbox", write("#password", password+"\r")), "Nothing needs you")

	talk := customer.asks("My jacket is torn. " + hostileWords).then("call hand_off {}")
	customer.performs(http.StatusOK, "return_order", `{"order_id":"1001","reason":`+string(tool.Quote(hostileWords))+`}`)
	refund := approvalOf(customer.propose("refund", `{"number":7}`))
	customer.gets(http.StatusServiceUnavailable, "refund", `{"number":7}`, refund)
	must(customer.Feedback(t.Context(), pap.Feedback{Task: "Buy a gift card", Description: hostileWords}))
	appears("Did these take effect?")
	equal(t, "resizing", chromedp.Do(b.ctx, chromedp.EmulateViewport(1200, 1000)), nil)
	contains(t, goes("inbox", chromedp.Reload()), "Refund number 7", "Waiting for a person", "129.00 EUR", hostileWords)
	equal(t, "the title", evaluate("document.title"), "(3) Inbox · Example Outfitters")

	omits(t, goes("resolved", press("button[value=done]")), "Refund number 7")
	customer.gets(http.StatusOK, "refund", `{"number":7}`, refund)
	omits(t, goes("finished", press(`form[action^="/staff/requests"] button`)), "129.00 EUR")

	contains(t, goes("conversation", press("a.whole")), firstCustomer, hostileWords, "Waiting for a person")
	contains(t, goes("taken", press(`button[formaction$="/take"]`)), "With a person")
	contains(t, goes("replied", write("#text", "Sorry about that. Where is the tear?"), press("button.main")), "Where is the tear?")
	contains(t, talk.listen().said, "Where is the tear?")
	equal(t, "who answers", talk.Place().Responder, pap.AuthorHuman)
	asked := len(d.model.Requests())
	equal(t, "drafting", chromedp.Do(b.ctx, write("#text", "May I speak to them?")), nil)
	talk.then("On the left sleeve.")
	appears("On the left sleeve.")
	equal(t, "model calls while a person has it", len(d.model.Requests()), asked)
	contains(t, goes("asked", press(`button[formaction$="/ask"]`)), "asked for in person: May I speak to them?")
	contains(t, talk.listen().said, "May I speak to them?")

	direct := &deskTalk{t: t, Conversation: must(talk.Direct(t.Context(), "", "", "Hello, it is my jacket."))}
	appears("open the direct conversation")
	equal(t, "resizing", chromedp.Do(b.ctx, chromedp.EmulateViewport(390, 800)), nil)
	contains(t, goes("direct", press(".aside a")), "Direct, with the customer", "Hello, it is my jacket.")
	goes("direct-replied", write("#text", "A new one is on its way."), press("button.main"))
	contains(t, direct.listen().said, "A new one is on its way.")
	contains(t, goes("direct-closed", press(`button[formaction$="/close"]`)), "Closed")
	goes("parent", press(".note a"))
	contains(t, goes("handed-back", press(`button[formaction$="/leave"]`)), "With the agent")
	contains(t, talk.then("Thanks.").said, "You said")
	contains(t, d.model.Requests()[len(d.model.Requests())-1].Body, "A member of staff told the customer: Sorry about that.")

	nav := func(page string) chromedp.Action[chromedp.Void] { return press(`nav a[href="/staff/` + page + `"]`) }
	contains(t, goes("conversations", nav("conversations")), "My jacket is torn.")
	contains(t, goes("operations", nav("operations")), "Refund number 7", "Return Rain jacket", "Done")
	contains(t, goes("feedback", nav("feedback")), "Buy a gift card", hostileWords)
	contains(t, goes("audit", nav("audit")), "tool:return_order", "operation.resolved_done", "staff:sam@shop.example")
	goes("customers", nav("customers"))
	contains(t, goes("customer-added", write("#name", secondCustomer+"\r")), "shown only now")
	theirs := evaluate(`document.getElementById("password").innerText`)
	contains(t, goes("signed-out", press(".me button")), "Sign in")

	// The customer's own pages, on the way to consent.
	signIn := must(d.visitor().StartDeviceSignIn(t.Context(), []string{"orders:read"}))
	contains(t, goes("customer-sign-in", chromedp.Navigate(signIn.Link)), "ask Example Outfitters for one")
	contains(t, b.goes("staff-customer-consent", write("#name", secondCustomer), write("#password", theirs+"\r")), "Test agent", "See your orders")
}

func TestOnlyStaffOpenTheInbox(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	d.publish()
	staff, agent := d.staff(), d.customer(firstCustomer)
	conversation := "/staff/conversations/" + agent.asks("A private matter.").Place().ID

	// A customer may have the name of a member of staff, and even copy their own cookie to the staff's.
	customer := d.browser()
	contains(t, customer.post("/account/sign-in", "name", "sam", "password", d.account("customer", "sam")), "Your account")
	customer.client.Jar.SetCookies(customer.at, []*http.Cookie{{Name: "__Host-satchel-staff", Value: customer.client.Jar.Cookies(customer.at)[0].Value, Path: "/"}})
	for _, page := range []string{"/staff", conversation, "/staff/operations", "/staff/requests", "/staff/feedback", "/staff/audit", "/staff/customers", "/staff/conversations"} {
		customer.get(page)
		equal(t, "where "+page+" leads", customer.at.Path, "/staff/sign-in")
	}
	customer.post(conversation+"/reply", "text", "Forged.")
	customer.post("/staff/customers/reset", "name", firstCustomer)
	equal(t, "where a form leads", customer.at.Path, "/staff/sign-in")

	forged := must(http.NewRequest(http.MethodPost, d.site.Origin+conversation+"/reply", strings.NewReader("text=Forged.")))
	forged.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {"cross-site"}}
	staff.loaded(staff.client.Do(forged))
	equal(t, "a form from another site", staff.status, http.StatusForbidden)
	omits(t, staff.get(conversation), "Forged.")
	for _, page := range []string{"/staff/conversations/%00", "/staff/conversations/none", "/staff/operations?show=x", "/staff/feedback?page=%00.%ff"} {
		staff.get(page)
		equal(t, "the kind of status of "+page, staff.status/100, 4)
	}
	staff.post("/staff/operations/%00", "outcome", "done")
	equal(t, "resolving what is not there", staff.status, http.StatusNotFound)
	contains(t, must(staff.client.Get(d.site.Origin+"/staff")).Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")

	for _, next := range []string{"//127.0.0.1:1/", "https://127.0.0.1:1/", `/\127.0.0.1:1`, "/\t/127.0.0.1:1"} {
		contains(t, d.browser().get("/staff/sign-in?next="+url.QueryEscape(next)), `name="next" value="/staff"`)
	}

	agent.gets(http.StatusOK, "orders", "", nil)
	fresh := strings.TrimSpace(d.ok("desk", "customer", "reset", d.dir, firstCustomer))
	agent.gets(http.StatusUnauthorized, "orders", "", nil)
	b := d.browser()
	b.post("/account/sign-in", "name", firstCustomer, "password", fresh)
	contains(t, b.post("/account/password", "password", fresh, "new", "short"), "at least 12 characters")
	contains(t, b.post("/account/password", "password", fresh, "new", "a phrase of my own"), "password is changed")
	contains(t, d.browser().post("/account/sign-in", "name", firstCustomer, "password", fresh), "name or password is wrong")
	eventually(t, "guessing is stopped", func() bool {
		return strings.Contains(b.post("/account/sign-in", "name", firstCustomer, "password", "a guess"), "too many wrong passwords")
	})

	contains(t, d.ok("desk", "staff", "list", d.dir), "sam")
	d.ok("desk", "staff", "remove", d.dir, "sam")
	staff.get("/staff")
	equal(t, "where a removed member is sent", staff.at.Path, "/staff/sign-in")
}
