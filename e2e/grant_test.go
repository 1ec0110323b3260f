package e2e

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/spending"
)

func TestGrantsOnAService(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	bank := o.addBank(nil)
	decision := func(tool, args string) string {
		return result[gateway.Explanation](o, "why", "assistant", tool, args).Decision
	}
	for _, c := range []struct{ want, grant string }{
		{"deny deny", "external:bank --level off"},
		{"allow deny", "external:bank --level read"},
		{"allow ask", "external:bank --level ask"},
		{"allow ask", "tool:bank_post_orders --level full"}, // where both match, ask
		{"allow allow", "external:bank --level full"},
		{"allow deny", "tool:bank_post_orders --level read"},
		{"ask deny", "tool:bank_get_balance --level ask"},
		{"ask allow", "tool:bank_post_orders --level off --when args.json.amount=='9'"},
		{"deny deny", "external:bank --level off --until 2999-01-01"},
	} {
		o.ok(append([]string{"grant", "assistant"}, strings.Fields(c.grant)...)...)
		equal(t, c.grant, decision("bank_get_balance", "{}")+" "+decision("bank_post_orders", orderOf("1").Arguments), c.want)
	}
	o.ok("revoke", "assistant")
	o.start("why", "assistant", "bank_post_orders").exits(0, "deny", "No rule allows it")

	o.ok("grant", "assistant", "external:bank", "--level", "full", "--until", "2020-01-01")
	o.order("1").exits(1, "denied")
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--when", "args.json.absent == 1")
	o.order("1").exits(1, "denied", "the condition of rule", "absent")
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--per-day", "2")
	o.serve()
	done := 0
	for _, p := range []*process{o.order("1"), o.order("1"), o.order("1"), o.order("1")} {
		<-p.ended
		done += strings.Count(p.stdout.String(), `"outcome": "done"`)
	}
	equal(t, "calls done", done, 2)
	equal(t, "orders", strings.Count(bank.received(), "amount"), 2)
	o.start("why", "assistant", "bank_post_orders").exits(0, "count is used up", "max_per_day")
}

func TestAlwaysAllowThisTool(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.addBank(nil)
	term := o.inTerminal("tool call bank_post_orders '" + orderOf("1").Arguments + "'")
	term.typeAt("Approve? [y/a/N]", "a")
	term.ends("always allow this tool", "status 0")
	o.order("2").exits(0)
}

func (o *owner) charges() string {
	o.t.Helper()
	var lines []string
	for _, c := range result[[]spending.Charge](o, "spending", "list") {
		lines = append(lines, fmt.Sprint(c.Amount, " ", c.State, " ", c.Refunded))
	}
	return strings.Join(lines, ", ")
}

func TestSpendingLimits(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	bank := o.addBank(func(order string) int {
		return cmp.Or(map[string]int{`{"amount":"7 USD"}`: http.StatusConflict, `{"amount":"20 USD"}`: http.StatusBadGateway}[order], http.StatusOK)
	})
	asks := func(amount, reason string) {
		t.Helper()
		call := o.order(amount)
		approval := o.pending()
		contains(t, strings.Join(approval.Reasons, " "), reason)
		o.ok("approvals", "deny", approval.RequestID)
		call.exits(1, "denied")
	}
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--spend", "30 USD/action", "--spend", "50 USD/day")
	asks("1 USD", "cannot tell what bank_post_orders costs")
	o.ok("spending", "price", "bank_post_orders", "args.json.amount")
	asks("1 EUR", "another currency")
	asks("1,000 USD", "cannot be read")
	asks("-100 USD", "negative")
	o.order("30.01 USD").exits(1, "denied", "30 USD/action")
	equal(t, "orders", bank.received(), "")

	paid := decode[event.Outcome](t, o.order("25.10 USD").exits(0).stdout.String())
	o.order("7 USD").exits(1, "failed")
	lost := decode[event.Outcome](t, o.order("20 USD").exits(1, "unknown").stdout.String())
	equal(t, "charges", o.charges(), "25.10 USD settled 0, 20 USD reserved 0")
	o.order("4.91 USD").exits(1, "denied", "50 USD/day")
	o.ok("receipts", "resolve", lost.ReceiptID, "--not-done")
	o.start("spending", "refund", paid.ReceiptID, "26 USD").exits(1, "25.1", "left to refund")
	o.ok("spending", "refund", paid.ReceiptID, "5.10 USD")
	equal(t, "charges", o.charges(), "25.10 USD settled 5.1")

	// Granting again does not forget what was spent, and calls at once cannot pass a limit together.
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--spend", "50 USD/day")
	o.serve()
	for _, p := range []*process{o.order("10 USD"), o.order("10 USD"), o.order("10 USD"), o.order("10 USD"), o.order("10 USD")} {
		<-p.ended
	}
	equal(t, "orders of 10", strings.Count(bank.received(), `"10 USD"`), 3)
}

func TestAnOperationsTermsAreHeldToTheLimit(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	o.ok("spending", "price", exchangeTool, "terms.price_difference")
	o.ok("grant", "assistant", "external:shop", "--level", "full", "--spend", "50 USD/month")
	o.start("tool", "call", exchangeTool, exchangeArgs).exits(1, "70.00 USD would pass the limit of 50 USD/month")
	o.ok("grant", "assistant", "external:shop", "--level", "full", "--spend", "70 USD/month")
	call := o.start("tool", "call", exchangeTool, exchangeArgs).says("Spends    | 70.00 USD")
	o.ok("approvals", "approve", o.pending().RequestID)
	call.exits(0)
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	equal(t, "charges", o.charges(), "70.00 USD settled 0")
}

func TestPausingOrRevokingStopsRunningWork(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string][]string{"the off switch": {"pause"}, "its agent": {"pause", "assistant"}, "its client": {"client", "revoke", "app"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script, streaming, _ := slowFirst(t)
			o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
				if said, _ := r.Turn(); said == "order" {
					return modeltest.Steps(orderOf("1"))(r)
				}
				return script(r)
			})
			bank := o.addBank(nil)
			app := o.serve().as(result[gateway.Client](o, "client", "add", "app", "--owner").Token)
			_, talking := app.send("", "first")
			_, ordering := app.send("", "order")
			approval := o.pending()
			<-streaming
			o.ok(stop...)
			for _, all := range [][]event.Event{events(t, talking), events(t, ordering)} {
				equal(t, "how it ended", all[len(all)-1].(event.Error).Code, "auth_error")
			}
			o.start("approvals", "approve", approval.RequestID).exits(1, "already cancelled")
			equal(t, "orders", bank.received(), "")
			if stop[0] == "pause" {
				o.start("ask", "hi").exits(1, "satchel resume")
				o.start("tool", "call", "bank_get_balance").exits(1, "denied")
				o.ok(append([]string{"resume"}, stop[1:]...)...)
			}
			o.ok("ask", "hi")
		})
	}
}

func TestProtectedMode(t *testing.T) {
	t.Parallel()
	const passphrase = "correct horse"
	o := newOwner(t, nil)
	bank, app := o.addBank(nil), o.serve()
	o.startWith(passphrase+"\n", "protected-mode", "on").exits(0)
	call := o.order("1")
	id := o.pending().RequestID

	// A program in the owner's shell has the key, and not the passphrase.
	for _, args := range [][]string{
		{"approvals", "approve", id}, {"grant", "assistant", "external:bank", "--level", "full"}, {"client", "add", "mine", "--owner"},
		{"tool", "call", "--agent", "owner", "bank_post_orders", orderOf("2").Arguments}, {"protected-mode", "off"}, {"resume"},
	} {
		o.startWith(passphrase+"\n", append(args, "--yes")...).exits(1, "needs the owner's passphrase")
	}
	decision := "/approvals/" + id + "/decision"
	app.answers(403, "POST", decision, `{"decision":"approved"}`)
	app.answers(403, "POST", decision, `{"decision":"approved"}`, gateway.HeaderPassphrase, base64.StdEncoding.EncodeToString([]byte("wrong")))
	kept := o.read("protected/presence.json")
	o.write("protected/presence.json", "{}")
	o.start("approvals", "approve", id).exits(1, "needs the owner's passphrase")
	o.start("protected", "accept", "--yes").exits(1, "needs the owner's passphrase")
	o.write("protected/presence.json", kept)
	equal(t, "orders", bank.received(), "")

	term := o.inTerminal("approvals approve " + id)
	term.typeAt("Passphrase:", passphrase)
	term.ends("status 0")
	call.exits(0)
	o.ok("pause") // stopping needs no passphrase
	o.keepsSecret(passphrase)
}

func TestTheProfileOpensEveryConversationOfAnAgentThatMayReadIt(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "memory_append", Arguments: `{"path":"files/profile.md","content":"Lives in Lyon.\n"}`}))
	o.ok("ask", "Remember that I live in Lyon.")
	o.ok("agent", "new", "helper")
	o.model.Play(echo)
	for agent, knows := range map[string]bool{"assistant": true, "helper": false} {
		o.ok("ask", "--agent", agent, "hi")
		requests := o.model.Requests()
		equal(t, agent+" knows", strings.Contains(requests[len(requests)-1].Body, "Lives in Lyon"), knows)
	}
	// It adds no question to the errand.
	o.model.Play(errandScript)
	o.signedInShop()
	ask := o.start("ask", errand)
	approval := o.pending()
	equal(t, "the question", approval.ToolName+strings.Join(approval.Reasons, " "), exchangeTool)
	o.ok("approvals", "approve", approval.RequestID)
	ask.exits(0, "exc_1")
}

func TestConditionsBindUnderOtherGrants(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	bank := o.addBank(nil)
	o.ok("spending", "price", "bank_post_orders", "args.json.amount")
	grant := func(resource string, flags ...string) {
		o.ok(append([]string{"grant", "assistant", resource, "--level", "full"}, flags...)...)
	}
	decides := func(amount, want string) {
		t.Helper()
		e := result[gateway.Explanation](o, "why", "assistant", "bank_post_orders", orderOf(amount).Arguments)
		equal(t, "an order of "+amount, e.Decision, want)
	}

	// A grant's end does not lift its limit.
	grant("tool:bank_post_orders")
	grant("external:bank", "--spend", "50 USD/day", "--until", "2020-01-01")
	o.order("9000 USD").exits(1, "denied", "50 USD/day")
	decides("9000 USD", "deny")
	decides("9 EUR", "ask")
	decides("9 USD", "allow")
	o.ok("revoke", "assistant", "external:bank")
	o.order("9000 USD").exits(1, "denied")

	// A condition on one tool holds under its service's grant.
	grant("external:bank")
	grant("tool:bank_post_orders", "--when", `args.json.amount == "1 USD"`)
	call := o.order("2 USD")
	o.ok("approvals", "deny", o.pending().RequestID)
	call.exits(1, "denied")
	o.order("1 USD").exits(0)
	equal(t, "orders", bank.received(), `{"amount":"1 USD"}`)

	// What was read-only for a time is not so afterwards.
	o.ok("grant", "assistant", "memory:/files/drafts/*", "--level", "read", "--until", "2020-01-01")
	o.ok("tool", "call", "memory_write", `{"path": "files/drafts/a.md", "content": "x"}`)
}
