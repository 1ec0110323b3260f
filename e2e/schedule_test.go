package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/workflow"
)

func TestF13ARestartDoesNotRunAJobAgain(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, modeltest.InOrder(modeltest.Say("All is well."))), newClock(t, "2026-10-01T21:00:00Z")
	server := c.serve(o)
	o.ok("schedule", "add", "daily", "--cron", "0 22 * * *", "--tz", "UTC", "--ask", "Check the budget.")
	c.set("2026-10-01T22:00:00Z")
	o.comesTo("daily", "started done")
	server.kill()
	c.set("2026-10-01T22:30:00Z")
	c.serve(o)
	c.set("2026-10-02T22:00:00Z")
	o.comesTo("daily", "started done started done")
	equal(t, "turns in two days", len(o.model.Requests()), 2)
	tasks := result[[]workflow.Task](o, "task", "list", "--schedule", "daily")
	contains(t, o.ok("conversations", "show", tasks[0].ConversationID), "Check the budget.", "All is well.")
	contains(t, o.notices(), "The schedule daily: All is well.")
}

func TestF14AMissedRunFollowsItsRuleAndIsRecorded(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	server := c.serve(o)
	o.ok("schedule", "add", "once", "--cron", "0 9 * * *", "--tz", "UTC", "--remind", "Hello.")
	for _, rule := range []string{"skip", "all"} {
		o.ok("schedule", "add", rule, "--cron", "0 9 * * *", "--tz", "UTC", "--remind", "Hello.", "--missed", rule)
	}
	o.ok("schedule", "add", "dentist", "--at", "2026-10-01T11:00", "--tz", "Europe/Berlin", "--remind", "Dentist!")
	o.ok("schedule", "add", "tea", "--at", "in 20m", "--remind", "Tea!")
	o.workflow("quiet", `steps: {news: {if: "false", value: 1}}`)
	o.ok("schedule", "add", "quiet", "--cron", "0 9 * * *", "--tz", "UTC", "--run", "quiet", "--missed", "all")
	server.kill()
	c.set("2026-10-01T09:01:00Z")
	c.serve(o)
	for _, name := range []string{"once", "all", "dentist", "tea"} {
		o.comesTo(name, "started done")
	}
	o.comesTo("skip", "missed:1")
	contains(t, o.ok("schedule", "history", "once"), "started late")
	equal(t, "a reminder that has come", result[schedule.Schedule](o, "schedule", "show", "dentist").Status, schedule.Ended)

	c.set("2026-10-04T12:00:00Z") // the machine sleeps, with the server running
	o.comesTo("once", "started done missed:2 started done")
	o.comesTo("skip", "missed:1 missed:3")
	eventually(t, "all have run", func() bool { return strings.Count(o.history("all")+o.history("quiet"), "done") == 8 })
	equal(t, "notices of four runs with no result", strings.Count(o.notices(), "quiet"), 1)
	equal(t, "reminders of the dentist", strings.Count(o.notices(), "Dentist!"), 1)
}

func TestF15NineInBerlinStaysNineAcrossTheClockChange(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-23T06:00:00Z")
	o.workflow("when", `steps: {at: {finish: "${{ trigger.time }} late=${{ trigger.late }}"}}`)
	c.serve(o)
	o.ok("schedule", "add", "cron", "--cron", "0 9 * * 1-5", "--tz", "Europe/Berlin", "--missed", "skip", "--run", "when")
	o.ok("schedule", "add", "rrule", "--rrule", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=9", "--tz", "Europe/Berlin", "--missed", "skip", "--run", "when")
	for i, at := range []string{"2026-10-23T07:00:00Z", "2026-10-26T08:00:00Z"} {
		c.set(at)
		for _, name := range []string{"cron", "rrule"} {
			o.comesTo(name, strings.TrimSpace(strings.Repeat("started done ", i+1)))
		}
	}
	for _, name := range []string{"cron", "rrule"} {
		contains(t, o.notices(), name+": 2026-10-23T09:00:00+02:00 late=false", name+": 2026-10-26T09:00:00+01:00 late=false")
		equal(t, "its next times", fmt.Sprint(result[[]string](o, "schedule", "next", name, "--from", "2027-03-26T00:00:00Z", "-n", "2")), "[2027-03-26T09:00:00+01:00 2027-03-29T09:00:00+02:00]")
	}
}

func TestAWrongScheduleSaysWhy(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	for says, flags := range map[string]string{
		"Mars/Olympus": "--cron @daily --tz Mars/Olympus", "exactly one of cron": "--tz UTC", "skip, once or all": "--cron @daily --missed twice",
		"still to come": "--at 2020-01-01T09:00", "FREQ": "--rrule BYDAY=MO",
	} {
		o.start(append([]string{"schedule", "add", "x", "--remind", "Hi."}, strings.Fields(flags)...)...).exits(2, says)
	}
	o.start("schedule", "add", "x", "--cron", "@daily", "--deliver", "pigeon", "--remind", "Hi.").exits(2, "pigeon")
	o.start("schedule", "add", "x", "--event", "webhook:none", "--remind", "Hi.").exits(1, "no webhook")
	equal(t, "schedules", len(result[[]schedule.Schedule](o, "schedule", "list")), 0)
}

func TestRunsDoNotOverlapAndAFailingSchedulePausesItself(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T00:30:00Z")
	o.workflow("slow", "steps: {nap: {wait: 30d}}")
	o.workflow("bad", "steps: {oops: {fail: the till is empty}}")
	c.serve(o)
	o.ok("schedule", "add", "one", "--cron", "0 1,2,3 * * *", "--tz", "UTC", "--run", "slow")
	o.ok("schedule", "add", "many", "--cron", "0 1,2 * * *", "--tz", "UTC", "--run", "slow", "--overlap")
	o.ok("schedule", "add", "bad", "--cron", "@hourly", "--tz", "UTC", "--run", "bad")
	for hour := 1; hour <= 5; hour++ {
		c.set(fmt.Sprintf("2026-10-01T%02d:00:00Z", hour))
		o.comesTo("bad", strings.TrimSpace(strings.Repeat("started failed ", hour)))
		eventually(t, "its task is closed", func() bool {
			return len(result[[]workflow.Task](o, "task", "list", "--schedule", "bad", "--limit", "0")) == 0
		})
	}
	o.comesTo("one", "started started overlapped:1")
	equal(t, "the run behind another", result[[]workflow.Task](o, "task", "list", "--schedule", "one")[0].Status, workflow.Queued)
	o.comesTo("many", "started started")
	equal(t, "after five failures", result[schedule.Schedule](o, "schedule", "show", "bad").Status, schedule.Paused)
	contains(t, o.notices(), "The schedule bad is paused: its last 5 runs failed", "the till is empty")
	equal(t, "switched on again", result[schedule.Schedule](o, "schedule", "on", "bad").Next.UTC().Hour(), 6)
	o.ok("schedule", "remove", "many")
	equal(t, "runs of one that was removed", len(result[[]workflow.Task](o, "task", "list", "--limit", "0")), 2)
}

func TestAScheduleInADefinitionIsOffUntilTheOwnerTakesIt(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	file := ownDefinition + "schedules/daily.yaml"
	o.write(file, "cron: 0 9 * * *\ntz: UTC\nremind: First.\n")
	c.serve(o)
	equal(t, "at first", result[schedule.Schedule](o, "schedule", "show", "daily").Status, schedule.Off)
	o.ok("schedule", "on", "daily")
	o.write(file, "cron: 0 9 * * *\ntz: UTC\nremind: Second.\n")
	c.set("2026-10-01T09:00:00Z")
	eventually(t, "the owner is told", func() bool { return strings.Contains(o.notices(), "has changed since it was switched on") })
	o.ok("schedule", "on", "assistant.daily")
	c.set("2026-10-02T09:00:00Z")
	o.comesTo("daily", "started done")
	equal(t, "the notices", o.notices(), "The schedule daily: Second.\n")

	o.write(file, "cron: 0 9 * * *\n\ntz: Berlin\nremind: Third.\n")
	o.start("schedule", "on", "daily").exits(2, "daily.yaml, line 3", `"Berlin" is not known`)
}

func TestAReminderIsSetFromChat(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(
		modeltest.Call{Name: "tool_search", Arguments: `{"query":"remind me every Friday"}`},
		modeltest.Call{Name: "schedule_add", Arguments: `{"name":"bins","cron":"0 18 * * FRI","remind":"Take the bins out."}`}))
	c := newClock(t, "2026-10-01T08:00:00Z")
	c.serve(o)
	ask := o.start("ask", "Remind me every Friday to take the bins out.")
	q := o.pending()
	contains(t, strings.Join(o.model.Requests()[1].ToolNames(), " "), "schedule_add")
	equal(t, "schedules before the approval", len(result[[]schedule.Schedule](o, "schedule", "list")), 0)
	o.ok("approvals", "approve", q.RequestID)
	ask.exits(0, "2026-10-02T18:00:00Z")
	c.set("2026-10-02T18:00:00Z")
	o.comesTo("bins", "started done")
	contains(t, o.notices(), "Take the bins out.")
	equal(t, "calls to the model", len(o.model.Requests()), 3)
}

func TestARehearsalGivesOneScheduleItsAuthority(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, time.Now().UTC().Format(time.RFC3339))
	b, mail := o.addBank(nil), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	o.ok("spending", "price", "bank_post_orders", "args.json.amount", "--currency", "USD")
	o.write("files/rent.md", "20")
	const rent = `steps:
  bill: {call: mail_search}
  rent: {call: memory_read, needs: bill, with: {path: files/rent.md}}
  pay: {call: bank_post_orders, with: {json: {amount: "${{ steps.rent.output.content }}"}}}
  note: {call: memory_append, needs: pay, with: {path: files/paid.md, content: x}}
  short: {if: steps.pay.output.balance < 0, fail: overdrawn}`
	o.workflow("rent", rent)
	c.serve(o)
	add := func(name string) {
		o.ok("schedule", "add", name, "--rrule", "FREQ=DAILY", "--tz", "UTC", "--run", "rent")
	}
	nextDay := func() { c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339)) }
	asks := func(reason string) {
		t.Helper()
		q := o.pending()
		contains(t, strings.Join(q.Reasons, "\n"), reason)
		o.ok("approvals", "deny", q.RequestID)
		o.ended(q.TaskID)
	}
	add("rent")
	rehearsal := o.start("schedule", "rehearse", "rent", "--spend", "50 USD/month")
	q := o.pending()
	contains(t, o.ok("approvals", "list"), "assistant.rent", "bank_post_orders", "mcp:mail", "50 USD/month", "until")
	o.ok("approvals", "approve", q.RequestID)
	rehearsal.exits(0, "Its authority lasts until")
	equal(t, "payments in the rehearsal", b.received(), "")
	contains(t, o.ok("schedule", "show", "rent"), "May use   | bank_post_orders", "May spend | 50 USD/month")

	nextDay()
	o.comesTo("rent", "started done")
	equal(t, "notes", o.read("files/paid.md"), "x")
	o.ok("run", "rent", "--detach")
	asks("Your rules ask first")
	add("other")
	nextDay()
	asks("Your rules ask first")
	o.ok("schedule", "remove", "other")
	o.comesTo("rent", "started done started done")
	nextDay()
	asks("more than you approved")

	o.write("files/rent.md", "1")
	o.workflow("rent", rent+"\n  more: {value: 1}")
	nextDay()
	asks("Your rules ask first")
	o.workflow("rent", rent)
	o.ok("schedule", "revoke", "rent")
	nextDay()
	asks("Your rules ask first")
	equal(t, "payments", b.received(), `{"amount":"20"} {"amount":"20"}`)
}

func TestARunSaysOnItsChannelWhatItHasAndWhatWaits(t *testing.T) {
	t.Parallel()
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Say("The rent is paid.")
		}
		return modeltest.Reply{Text: "The rent is due.", Calls: []modeltest.Call{orderOf("900")}}
	})
	b := o.addBank(nil)
	o.serve()
	phone := o.pairTelegram()
	o.ok("schedule", "add", "rent", "--rrule", "FREQ=SECONDLY", "--missed", "skip", "--ask", "Pay the rent if it is due.", "--deliver", "telegram")
	phone.gets("The schedule rent waits for your approval of bank_post_orders", "The rent is due.")
	o.ok("schedule", "off", "rent")
	o.ok("approvals", "approve", o.pending().RequestID)
	phone.gets("The schedule rent: The rent is paid.")
	equal(t, "payments", b.received(), `{"amount":"900"}`)
}
