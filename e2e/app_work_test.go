package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAppSchedulesRunsAndInstances(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.write("agents/assistant/definition/workflows/pack.yaml", `description: Asks how many nights, and says what to pack.
steps:
  trip: {question: "How many nights?", form: {type: object, required: [nights], properties: {nights: {type: integer, title: Nights},
    more: {type: array, title: Also, items: {anyOf: [{const: cap, title: A hat}, {const: "boots, high", title: Boots}]}}}}}
  done: {finish: "Pack ${{ steps.trip.output.nights }} shirts and ${{ steps.trip.output.more[0] }}."}
`)
	o.serve()
	w := o.openApp()

	w.visit("work", "No schedules")
	w.press("Add a schedule")
	w.enter("What should be done?", "Check my budget.")
	w.choose("On", "Mondays")
	w.enter("Your name for it", "budget")
	w.press("Add")
	w.shows("assistant.budget", "Next:")
	contains(t, o.ok("--json", "schedule", "list"), `"0 9 * * 1"`)
	w.looks("schedules")
	w.press("Switch off")
	w.shows("Switch on")
	contains(t, strings.ReplaceAll(o.ok("--json", "schedule", "list"), " ", ""), `"status":"off"`)

	w.press("Runs")
	w.shows("Nothing has run yet")
	w.press("Run")
	w.shows("Run assistant.pack")
	w.press("Run")
	w.shows("Waits for")
	w.looks("run")
	w.press("Inbox")
	w.press("A run waits for this")
	w.shows("waits for your answer", "See the run")
	equal(t, "cards for one waiting run", inPage[int](w, `() => document.querySelectorAll('article.card').length`), 1)
	equal(t, "the count", inPage[string](w, `() => document.querySelector('nav a[href*=inbox]').textContent.replace(/\D/g, '')`), "1")
	w.enter("Nights", "3")
	w.press("Boots")
	w.looks("inbox-question")
	w.press("Answer")
	w.shows("From a run", "Pack 3 shirts and boots, high.")
	w.press("Dismiss")
	w.shows("Nothing waits for you")
	w.visit("work/runs", "Done")
	w.looks("runs")

	name := result[struct {
		Instance string `json:"instance"`
	}](o, "spawn", "assistant", "--runtime", "builtin", "--task", "Tidy my notes").Instance
	w.visit("work/instances", name)
	w.looks("instances")
	w.press(name)
	w.enter("A message for it", "And the budget")
	w.press("Send")
	w.looks("instance")
	w.press("Its conversation")
	w.shows("You said: And the budget")
	w.visit("work/instances")
	w.press("Retire")
	w.shows("Retire " + name + "?")
	w.press("Retire")
	w.shows("No instances")
}

func TestAppSaysWhyDamagedTermsCannotBeApproved(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	k := o.addKiosk(o.newShop())
	call := o.buy("tea").says("Waiting for `satchel approvals")
	file := "protected/approvals/open/" + o.pending().RequestID + ".json"
	call.kill()
	o.write(file, strings.Replace(o.read(file), `"terms":`, `"lost":`, 1))
	o.serve()
	w := o.openApp()
	w.visit("inbox", "Problem", "cannot be shown whole", "terms is not an object")
	w.lacks("Approve")
	w.press("Deny")
	w.shows("Nothing waits for you")
	equal(t, "sales", k.sales(), "")
}

func TestAppStaysWhereTheOwnerGoesWhileTheFirstChatLoads(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.serve()
	w := o.openApp()
	w.visit("activity")
	// The address changes as the chat's last answer is read, so before any listener hears of it.
	inPage[bool](w, `() => {
		const text = Response.prototype.text
		let answers = 0
		Response.prototype.text = async function () {
			const body = await text.call(this)
			if (/\/(models|agents)$/.test(this.url) && ++answers === 2) location.hash = '#/inbox'
			return body
		}
		location.hash = '#/chat'
	}`)
	w.shows("Nothing waits for you")
}

func TestAppDemoFromThreeSides(t *testing.T) {
	t.Parallel()
	w := newWebApp(t)
	demo := newHome(t).start("demo", "--web").says("Serving until").says("#link=")
	w.do(chromedp.Navigate(appLink.FindString(demo.stdout.String())))
	w.press("Say it")
	w.press("Sign in")
	w.shows("assistant asks for your approval", "Who is asking", "An operation", "POST /oauth/token")
	w.lacks("An exchange, made once")
	w.press("Approve")
	w.shows("Receipt", "An exchange, made once")
	w.press("POST /oauth/token")
	w.shows("access_token", "[redacted]")
	w.looks("demo")

	traffic := inPage[string](w, `async () => (await fetch('/demo', {headers: {Authorization: 'Bearer ' + localStorage.token}})).text()`)
	contains(t, traffic, "Poppy-Approval", "device_code")
	equal(t, "a secret in the traffic", regexp.MustCompile(`\b(at|rt|dc)_[A-Za-z0-9._-]{20,}|eyJ[\w-]+\.[\w-]+\.[\w-]+|user_code=`).FindString(traffic), "")
	demo.signal(syscall.SIGINT)
	demo.exits(0)
}
