package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/inbox"
)

// clickFirst presses the first button that has a label. A count of 2 makes it the second half of a double click.
func (b tab) clickFirst(label string, count int64) {
	b.t.Helper()
	var at []float64
	eventually(b.t, "there is a button "+label, func() bool {
		at, _ = chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(`{
			const e = [...document.querySelectorAll('button')].find(e => e.innerText === %q)
			e.scrollIntoView({block: 'center'})
			const box = e.getBoundingClientRect()
			e.disabled || document.readyState !== 'complete' ? null : [box.x + box.width / 2, box.y + box.height / 2]
		}`, label))) // it fails while the page is between documents
		return at != nil
	})
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		must(chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: count}))
	}
}

func TestAppApprovesOneCallForADoubleClick(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	bank := o.addBank(nil)
	o.serve()
	var orders []*process
	for _, amount := range []string{"11.00", "22.00", "33.00"} {
		orders = append(orders, o.order(amount))
		eventually(t, "it asks", func() bool { return len(result[[]inbox.Approval](o, "approvals", "list")) == len(orders) })
	}
	w := o.openApp()
	w.visit("inbox", "11.00", "22.00", "33.00")

	w.clickFirst("Approve", 1)
	orders[0].exits(0)
	w.lacks("11.00")
	w.clickFirst("Approve", 2) // the next card is where the first was
	w.clickFirst("Deny", 1)
	orders[1].exits(1)
	w.lacks("22.00")

	// Two taps may come as two single clicks.
	fourth := o.order("44.00")
	w.shows("44.00")
	w.until("both can be approved", func() bool { return inPage[bool](w, `() => !document.querySelector('.card button:disabled')`) })
	inPage[bool](w, `() => document.querySelectorAll('.card button.primary').forEach(tapped => tapped.click())`)
	orders[2].exits(0)
	w.lacks("33.00")
	w.clickFirst("Deny", 1)
	fourth.exits(1)
	equal(t, "orders", bank.received(), `{"amount":"11.00"} {"amount":"33.00"}`)
}

func TestADesksFormsAreSentOnceForADoubleClick(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	d := newDesk(t, obeying)
	d.publish()
	first, second := d.customer(firstCustomer), d.customer(secondCustomer)
	first.performs(http.StatusOK, "return_order", `{"order_id":"1001","reason":"too small"}`)
	second.performs(http.StatusOK, "return_order", `{"order_id":"1003","reason":"too large"}`)
	conversation := d.site.Origin + "/staff/conversations/" + first.asks("Hello.").Place().ID

	// A form takes effect at once, and its answer is slow to come.
	var posts atomic.Int32
	d.site.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.balance(w, r); r.Method == http.MethodPost && r.Header.Get("Sec-Fetch-Mode") == "navigate" {
			posts.Add(1)
			time.Sleep(300 * time.Millisecond)
		}
	}))
	b := newTab(t, chromium, &testShop{world: d.world})
	write := func(selector, text string) chromedp.Action[chromedp.Void] {
		return chromedp.SendKeys(chromedp.CSS(selector), text)
	}
	twice := func(button string) string {
		t.Helper()
		posts.Store(0)
		b.says(fmt.Sprintf(`{ const e = document.querySelector(%q); window.before = true; setTimeout(() => e.click()); setTimeout(() => e.click(), 150); "" }`, button))
		eventually(t, "the next page is there", func() bool {
			loaded, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.before && document.readyState === "complete"`)) // it fails between documents
			return loaded
		})
		equal(t, "forms sent by "+button, posts.Load(), 1)
		return b.says("document.body.innerText")
	}

	b.goes("sign-in", chromedp.Navigate(d.site.Origin+"/staff"))
	b.goes("inbox", write("#name", "sam"), write("#password", d.account("staff", "sam")+"\r"))
	omits(t, twice(`form[action^="/staff/requests"] button`), "too large")
	b.clickFirst("Mark as finished", 2) // the other customer's is where that one was
	contains(t, b.goes("inbox-again", chromedp.Reload()), "too small")

	b.goes("conversation", chromedp.Navigate(conversation))
	equal(t, "typing", chromedp.Do(b.ctx, write("#text", "We will refund you.")), nil)
	equal(t, "replies", strings.Count(twice("button.main"), "We will refund you."), 1)

	// The password that staff were shown still holds after they reload its page.
	b.goes("customers", chromedp.Navigate(d.site.Origin+"/staff/customers"))
	contains(t, twice(`form[action$="/reset"] button`), "Send this password to "+firstCustomer)
	password := b.says(`document.getElementById("password").innerText`)
	omits(t, b.goes("reloaded", chromedp.Reload()), "Send this password")

	device := must(d.visitor().StartDeviceSignIn(t.Context(), []string{"orders:read"}))
	b.goes("customer-sign-in", chromedp.Navigate(device.Link))
	b.goes("consent", write("#name", firstCustomer), write("#password", password+"\r"))
	b.clickFirst("Decline", 2)
	contains(t, twice("button[value=allow]"), "go back to your agent")

	direct := must(d.visitor().StartDirectSignIn(t.Context(), []string{"orders:read"}, ""))
	b.goes("direct-consent", chromedp.Navigate(direct.Link))
	twice("button[value=allow]")
	must(direct.Wait(t.Context()))
}
