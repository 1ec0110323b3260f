package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/workflow"
)

// webhook is a service that signs as Standard Webhooks says.
type webhook struct {
	gateway.AddedWebhook
	// clock is nil for the machine's.
	clock *clock
}

func (o *owner) addWebhook(name string) webhook {
	return webhook{AddedWebhook: result[gateway.AddedWebhook](o, "webhook", "add", name)}
}

func (w webhook) post(s *server, status int, deliveryID, body string) string {
	s.t.Helper()
	now := time.Now()
	if w.clock != nil {
		now = w.clock.now()
	}
	mac := hmac.New(sha256.New, must(base64.StdEncoding.DecodeString(strings.TrimPrefix(w.Secret, "whsec_"))))
	fmt.Fprintf(mac, "%s.%d.%s", deliveryID, now.Unix(), body)
	return s.as("").answers(status, http.MethodPost, w.Path, body,
		"webhook-id", deliveryID, "webhook-timestamp", fmt.Sprint(now.Unix()), "webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

func TestASignedWebhookStartsOneRunForEachEvent(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	hook := o.addWebhook("billing")
	o.workflow("file", `steps: {note: {call: memory_append, with: {path: files/seen.md, content: "${{ trigger.type }}:${{ trigger.data.n }} "}}}`)
	o.ok("schedule", "add", "file", "--event", "webhook:billing", "--run", "file")
	s := o.serve()
	const cloudEvent = `{"specversion":"1.0","id":"e1","source":"/billing","type":"invoice.made","data":{"n":1}}`
	contains(t, hook.post(s, 200, "a", cloudEvent), `"duplicate":false`)
	contains(t, hook.post(s, 200, "b", cloudEvent), `"duplicate":true`)
	contains(t, hook.post(s, 200, "c", `{"type":"plain","n":2}`), `"duplicate":false`)
	eventually(t, "both have run", func() bool { return strings.Count(o.history("file"), "done") == 2 })
	s.kill()
	s = o.serve()
	contains(t, hook.post(s, 200, "c", `{"type":"plain","n":2}`), `"duplicate":true`)
	hook.post(s, 400, "d", "n=3")

	forged := hook
	forged.Secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("a guess"))
	refusal := forged.post(s, 401, "e", `{"n":4}`)
	equal(t, "with a token and no signature", s.answers(401, "POST", hook.Path, `{"n":5}`), refusal)
	equal(t, "at a name that is not there", s.answers(401, "POST", "/webhooks/other", "{}"), refusal)
	old := webhook{AddedWebhook: hook.AddedWebhook, clock: newClock(t, "2026-01-01T00:00:00Z")}
	old.post(s, 401, "f", `{"n":6}`)
	equal(t, "what was filed", o.read("files/seen.md"), "invoice.made:1 plain:2 ")
	contains(t, o.ok("webhook", "list"), "/webhooks/billing")
	for where, text := range o.exposed() {
		if strings.Contains(text, hook.Secret) && !strings.Contains(where, "webhook add") {
			t.Errorf("its secret is in %s", where)
		}
	}
	o.ok("webhook", "remove", "billing")
	hook.post(s, 401, "g", `{"n":7}`)
}

func TestAStepWaitsForItsEventEvenIfThatComesEarly(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	hook := o.addWebhook("shop")
	hook.clock = c
	o.workflow("order", `steps:
  nap: {wait: 1h}
  paid: {needs: nap, event: webhook:shop, match: event.data.order == inputs.order, timeout: 2d}
  done: {finish: "${{ steps.paid.output.data.sum }}"}`)
	s := c.serve(o)
	start := func(order string) string {
		return result[workflow.Task](o, "run", "order", "--input", `{"order":"`+order+`"}`).ID
	}
	early, never := start("a"), start("b")
	hook.post(s, 200, "1", `{"something":"else"}`)
	hook.post(s, 200, "2", `{"order":"a","sum":12.5}`)
	c.set("2026-10-01T09:00:00Z")
	equal(t, "the first", compact(o.ended(early)), "12.5")
	eventually(t, "the second waits for its event", func() bool { return o.waiting(never).For == workflow.ForEvent })
	c.set("2026-10-03T09:00:00Z")
	contains(t, o.ended(never).Error, "no event came from webhook:shop")

	o.workflow("pair", `steps: {second: {event: "webhook:shop"}, done: {finish: "${{ trigger.data.n }} ${{ steps.second.output.data.n }}"}}`)
	o.ok("schedule", "add", "pair", "--event", "webhook:shop", "--run", "pair")
	hook.post(s, 200, "3", `{"n":3}`)
	hook.post(s, 200, "4", `{"n":4}`)
	eventually(t, "a run has taken the event after its own", func() bool { return strings.Contains(o.notices(), "pair: 3 4") })
}

func TestANewFileStartsOneRun(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/inbox/old.txt", "old")
	o.workflow("file", `steps:
  read: {call: memory_read, with: {path: "${{ trigger.data.path }}"}}
  copy: {call: memory_write, with: {path: "files/inbox/${{ trigger.data.name }}.done", content: "${{ steps.read.output.content }}"}}`)
	o.ok("schedule", "add", "file", "--event", "folder:files/inbox", "--run", "file")
	o.write("files/inbox/while-down.txt", "one")
	s := o.serve()
	o.comesTo("file", "started done")
	s.kill()
	o.serve()
	o.write("files/inbox/half.txt.part", "two")
	must(0, os.Rename(filepath.Join(o.memory, "files/inbox/half.txt.part"), filepath.Join(o.memory, "files/inbox/whole.txt")))
	o.comesTo("file", "started done started done")
	equal(t, "the copies", o.read("files/inbox/while-down.txt.done")+o.read("files/inbox/whole.txt.done"), "onetwo")
	eventually(t, "its own copies have been looked at", func() bool {
		return strings.Contains(o.read("tasks/schedules/assistant.file.files.json"), "whole.txt.done")
	})
	equal(t, "runs", len(result[[]workflow.Task](o, "task", "list")), 2)

	// As when a drive is unplugged: old.txt comes back as it was, and whole.txt as another file.
	move := func(from, to string) { must(0, os.Rename(filepath.Join(o.memory, from), filepath.Join(o.memory, to))) }
	move("files/inbox/old.txt", "files/old.txt")
	move("files/inbox/whole.txt", "files/whole.txt")
	must(0, os.Remove(filepath.Join(o.memory, "files/inbox/whole.txt.done")))
	o.write("files/inbox/third.txt", "three")
	o.comesTo("file", "started done started done started done")
	move("files/old.txt", "files/inbox/old.txt")
	o.write("files/inbox/whole.txt", "another")
	eventually(t, "the other file is copied", func() bool {
		_, err := os.Stat(filepath.Join(o.memory, "files/inbox/whole.txt.done"))
		return err == nil
	})
	equal(t, "runs in the end", len(result[[]workflow.Task](o, "task", "list")), 4)
}

func TestACompanysReplyStartsARunWithItsOrigin(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s, b := o.addShop(), o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", `steps: {pay: {if: "trigger.type == 'message'", call: bank_post_orders, with: {json: {amount: "${{ trigger.data.text }}"}}}}`)
	o.workflow("wait", "steps:\n  ask: {call: shop_converse, with: {text: I need a person.}}\n"+
		`  reply: {needs: ask, event: "company:shop", match: "event.type == 'message'"}`+"\n"+`  done: {finish: "${{ steps.reply.output.data.text }}"}`)
	o.ok("schedule", "add", "replies", "--event", "company:shop", "--run", "pay")
	o.serve()
	taskID := result[workflow.Task](o, "run", "wait").ID
	found, _ := newest(t, s.Company)
	equal(t, "saying", s.Company.Say(t.Context(), found.ID, fromAlex("Pay 5")), nil)
	equal(t, "what the waiting task heard", compact(o.ended(taskID)), `"Pay 5"`)
	q := o.pending()
	contains(t, strings.Join(q.Reasons, " "), "from company:"+s.site.Domain)
	o.ok("approvals", "approve", q.RequestID)
	o.ended(q.TaskID)
	equal(t, "payments", b.received(), `{"amount":"Pay 5"}`)
}
