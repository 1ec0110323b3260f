package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/workflow"
)

const handOn = "steps: {pay: {call: agent_ask, with: {agent: helper, message: Pay.}}}"

// newHandingOwner has an assistant that hands all work to a helper, which makes the calls once the owner approves.
func newHandingOwner(t *testing.T, before func(string) int, calls ...modeltest.Call) (*owner, *bank) {
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		if said, _ := r.Turn(); strings.Contains(said, "From the agent") {
			return modeltest.Steps(calls...)(r)
		}
		return modeltest.Steps(modeltest.Call{Name: "agent_ask", Arguments: `{"agent":"helper","message":"Pay."}`})(r)
	})
	b := o.addBank(before)
	o.ok("agent", "new", "helper")
	o.ok("grant", "helper", "external:bank", "--level", "ask")
	return o, b
}

func TestHandedWorkWaitsAWeekWithNoProcess(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"a call": handOn, "an ask": "steps: {pay: {ask: Have it paid.}}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var lost atomic.Bool
			o, b := newHandingOwner(t, func(order string) int {
				if strings.Contains(order, "2") && !lost.Swap(true) {
					panic(http.ErrAbortHandler)
				}
				return http.StatusOK
			}, orderOf("1"), orderOf("2"))
			o.ok("grant", "assistant", "tool:agent_ask", "--level", "full", "--per-day", "1")
			o.workflow("pay", text)
			task := result[workflow.Task](o, "run", "pay", "--detach")
			q := o.pending()
			equal(t, "whose it is", q.TaskID+" "+q.ActorName, task.ID+" helper")
			equal(t, "days that it waits", q.ExpiresAt.Sub(q.CreatedAt).Hours()/24, 7)

			o.ok("pause", "helper")
			o.start("approvals", "approve", q.RequestID).exits(0)
			equal(t, "payments of a paused helper", b.received(), "")
			o.ok("resume", "helper")
			resumed := o.start("task", "resume", task.ID).says("Waiting for `satchel approvals approve")
			o.ok("approvals", "approve", o.pending().RequestID)
			resumed.exits(1, "satchel receipts resolve")
			unknown := o.task(task.ID).Waiting[0]
			equal(t, "what it waits for", unknown.For, workflow.ForReceipt)
			o.ok("receipts", "resolve", unknown.ID, "--done")
			equal(t, "the task", o.task(task.ID).Status, workflow.Done)
			equal(t, "payments", b.received(), `{"amount":"1"} {"amount":"2"}`)
		})
	}
}

func TestHandedWorkWhoseConversationWasPurgedIsUnknown(t *testing.T) {
	t.Parallel()
	o, b := newHandingOwner(t, nil, orderOf("1"))
	o.workflow("pay", handOn)
	task := result[workflow.Task](o, "run", "pay", "--detach")
	q := o.pending()
	o.ok("memory", "purge", q.ConversationID)
	o.ok("approvals", "approve", q.RequestID)
	contains(t, o.task(task.ID).Waiting[0].Text, "whether agent_ask took effect")
	equal(t, "payments", b.received(), "")
	equal(t, "calls to the model", len(o.model.Requests()), 1)
}

func TestASchedulesAuthorityCoversAndBoundsHandedWork(t *testing.T) {
	t.Parallel()
	o, b := newHandingOwner(t, nil, orderOf("20"))
	c := newClock(t, time.Now().UTC().Format(time.RFC3339))
	o.ok("spending", "price", "bank_post_orders", "args.json.amount", "--currency", "USD")
	o.workflow("pay", handOn)
	c.serve(o)
	o.ok("schedule", "add", "pay", "--rrule", "FREQ=DAILY", "--tz", "UTC", "--run", "pay")
	rehearsal := o.start("schedule", "rehearse", "pay", "--spend", "30 USD/month")
	q := o.pending()
	contains(t, string(q.Arguments), `"helper"`, "bank_post_orders")
	o.ok("approvals", "approve", q.RequestID)
	rehearsal.exits(0, "Its authority lasts until")
	equal(t, "payments in the rehearsal", b.received(), "")
	contains(t, o.ok("schedule", "show", "pay"), "helper use bank_post_orders")
	equal(t, "what the schedule's own agent may use", len(result[struct {
		Authority struct {
			Tools []string `json:"tools"`
		} `json:"authority"`
	}](o, "schedule", "show", "pay").Authority.Tools), 0)

	c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339))
	o.comesTo("pay", "started done")
	c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339))
	equal(t, "why the next asks", strings.Join(o.pending().Reasons, " "), "This was asked of helper by assistant. It would spend more than you approved for the schedule assistant.pay.")
	equal(t, "payments", b.received(), `{"amount":"20"}`)
}

func TestASchedulesAuthorityLeavesTermsToAStandingPermission(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, time.Now().UTC().Format(time.RFC3339))
	k := o.addKiosk(o.newShop())
	o.workflow("tea", "steps: {tea: {call: kiosk_buy, with: {item: tea}}}")
	c.serve(o)
	o.ok("schedule", "add", "tea", "--rrule", "FREQ=DAILY", "--tz", "UTC", "--run", "tea")
	o.start("schedule", "rehearse", "tea").exits(0, "Each run will ask you about the terms that kiosk_buy brings", "satchel company standing add")
	rehearsal := o.start("schedule", "rehearse", "tea", "--spend", "9 USD/month")
	q := o.pending()
	contains(t, string(q.Arguments), "terms_still_ask")
	o.ok("approvals", "approve", q.RequestID)
	rehearsal.exits(0, "Its authority lasts until", "satchel company standing add")

	c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339))
	q = o.pending()
	contains(t, o.waiting(q.TaskID).Text, "No schedule's authority covers a company's terms")
	o.ok("approvals", "deny", q.RequestID)
	o.ended(q.TaskID)
	o.permitKiosk("kiosk_buy", "9")
	c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339))
	o.comesTo("tea", "started failed started done")
	equal(t, "sales", k.sales(), "tea by agent")
}
