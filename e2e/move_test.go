package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/workflow"
)

func TestAMovedMemoryCarriesOnWithNoSignIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.signedInShop()
	mail, issuer, rejected := guardedMail(o)
	browse(o.start("tool", "login", "mail")).exits(0)
	o.ok("grant", "assistant", "tool:mail_send", "--level", "full")
	server := o.serve()
	ask := o.start("ask", errand)
	approval := o.pending()

	o.start("move", "m.tgz").exits(0, "retired", o.keyFile)
	server.exits(1, "moving")
	ask.exits(1)
	heard, requests, asked := shop.heard(), mail.requests.Load(), len(o.model.Requests())
	for _, args := range [][]string{
		{"tool", "call", "shop_get_orders"}, {"tool", "call", "mail_send"}, {"approvals", "approve", approval.RequestID}, {"ask", "hi"},
		{"company", "status", "shop"}, {"tool", "logout", "mail"}, {"serve", "--listen", "127.0.0.1:0"}, {"move", "again.tgz"}, {"doctor"},
	} {
		o.start(args...).exits(1, "has moved away")
	}
	equal(t, "what the shop heard from the old home", shop.heard(), heard)
	equal(t, "requests to the mail server", mail.requests.Load(), requests)
	equal(t, "requests to the model", len(o.model.Requests()), asked)

	n := o.elsewhere()
	n.start("restore", o.beside("m.tgz")).exits(0, "It is live")
	n.isSound()
	contains(t, n.ok("doctor"), "this is the live copy", "signed in")
	n.start("approvals", "approve", approval.RequestID).exits(0, "was carried out")
	equal(t, "exchanges", len(shop.Exchanges()), 1)
	n.start("tool", "call", "shop_get_orders").exits(0, "ord_1001")
	rejected.Store("Bearer access-token-1")
	n.start("tool", "call", "mail_search").exits(0, "1 mail found")
	n.start("tool", "call", "mail_send").exits(0, "sent mail 1")
	issuer.with(func() { equal(t, "how the new home got its token", issuer.forms[1].Get("grant_type"), "refresh_token") })
	equal(t, "sign-ins that the shop ever started", strings.Count(shop.heard(), `"verification_uri_complete"`), 1)
	contains(t, n.ok("conversations", "show", approval.ConversationID), "was carried out")
	equal(t, "the clients' tokens", n.serve().as(server.token).request("GET", "/conversations", "").StatusCode, 200)
}

func TestAMoveSeesASendThrough(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	arrived, release := make(chan struct{}), make(chan struct{})
	shop.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if approving(r) {
			close(arrived)
			<-release
		}
		return false
	})
	server := o.serve()
	o.start("tool", "call", exchangeTool, exchangeArgs)
	o.ok("approvals", "approve", o.pending().RequestID)
	<-arrived
	move := o.start("move", "m.tgz")
	server.says("server.stopping")
	close(release)
	move.exits(0)
	n := o.elsewhere()
	n.ok("restore", o.beside("m.tgz"))
	equal(t, "receipts", n.outcomes(), "done")
}

func TestAMoveComesToLifeOnce(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.signedInShop()
	call := o.start("tool", "call", exchangeTool, exchangeArgs) // it holds the Memory, with no server
	o.pending()
	o.ok("move", "first.tgz")
	call.exits(1)
	restore := func(at *owner, dir string, args ...string) system.Restored {
		t.Helper()
		return result[system.Restored](at, append([]string{"--memory", dir, "restore"}, args...)...)
	}
	equal(t, "in another folder of the same machine", restore(o, "a", "first.tgz").Live, true)
	second := restore(o, "b", "first.tgz")
	equal(t, "a second time", second.Live, false)
	equal(t, "approvals expired in the second", second.ExpiredApprovals, 1)
	o.ok("--memory", "a", "tool", "call", "shop_get_orders")
	o.start("--memory", "b", "move", "paused.tgz").exits(1, "satchel home claim")

	o.ok("--memory", "a", "client", "add", "later")
	o.ok("--memory", "a", "move", "second.tgz")
	equal(t, "an older move, when no copy is live", restore(o, "c", "first.tgz").Live, false)
	equal(t, "back over the retired folder", restore(o, o.memory, "--replace", "second.tgz").Live, true)
	contains(t, o.ok("client", "list"), "later")
	o.isSound()
	o.pending()
	equal(t, "over its own later self", restore(o, o.memory, "--replace", "second.tgz").Live, false)

	// An owner who loses the archive takes the old home back, and the archive is then spent.
	o.ok("home", "claim")
	o.ok("move", "third.tgz")
	o.ok("home", "claim")
	equal(t, "after the old home was claimed", restore(o, "d", "third.tgz").Live, false)
	o.ok("tool", "call", "shop_get_orders")
	o.isSound()
}

func TestDoctorNamesAProgramThatTheNewMachineLacks(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	put(t, o.beside("bin/notes-server"), shellServer)
	o.env = append(o.env, "PATH="+o.beside("bin")+":"+os.Getenv("PATH"))
	o.ok("tool", "add", "notes", "--unconfined", "--", "notes-server")
	o.ok("doctor")
	o.ok("move", "m.tgz")
	n := o.elsewhere()
	n.ok("restore", o.beside("m.tgz"))
	n.start("doctor").exits(1, `"notes-server" is not in PATH`)
}

// workInProgress leaves a task at each kind of wait, a daily schedule and a webhook.
func workInProgress(o *owner, c *clock) (b *bank, hook webhook, tasks map[string]string) {
	b = o.addBank(nil)
	o.addModel(modeltest.Steps(orderOf("agent")))
	server := c.serve(o)
	hook, tasks = o.addWebhook("shop"), map[string]string{}
	for name, wait := range map[string]string{"approval": "value: 1", "time": "wait: 2h", "question": "question: Go on", "event": "event: webhook:shop"} {
		o.workflow(name, "steps:\n  first: {"+wait+"}\n  pay: {needs: first, call: bank_post_orders, with: {json: {amount: "+name+"}}}")
	}
	o.workflow("agent", "steps: {pay: {ask: Pay.}}")
	for _, name := range []string{"approval", "time", "question", "event", "agent"} {
		tasks[name] = result[workflow.Task](o, "run", name, "--detach").ID
		o.waiting(tasks[name])
	}
	o.ok("schedule", "add", "daily", "--cron", "0 9 * * *", "--tz", "UTC", "--remind", "Good morning.")
	c.set("2026-10-01T09:00:00Z")
	eventually(o.t, "the schedule has run", func() bool { return o.history("daily") == "started done" })
	o.t.Cleanup(server.kill)
	return b, hook, tasks
}

// finishWork answers all that workInProgress waits for, and wants each of its payments once.
func finishWork(o *owner, s *server, b *bank, hook webhook, tasks map[string]string) {
	o.t.Helper()
	hook.post(s, http.StatusOK, "1", "{}")
	o.ok("inbox", "answer", o.waiting(tasks["question"]).ID)
	eventually(o.t, "every task has ended", func() bool {
		for _, q := range result[[]inbox.Approval](o, "approvals", "list") {
			o.ok("approvals", "approve", q.RequestID)
		}
		return len(result[[]workflow.Task](o, "task", "list", "--limit", "0")) == 0
	})
	for name, taskID := range tasks {
		equal(o.t, "the task "+name, o.ended(taskID).Status, workflow.Done)
		equal(o.t, "payments of "+name, strings.Count(b.received(), name), 1)
	}
	eventually(o.t, "the schedule has run again", func() bool { return strings.Count(o.history("daily"), "started done") == 2 })
}

func TestSchedulesAndWaitingTasksGoOnAfterAMove(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	b, hook, tasks := workInProgress(o, c)
	asked := o.waiting(tasks["approval"]).ID
	o.ok("move", "m.tgz")
	o.start("task", "resume", tasks["time"]).exits(1, "has moved away")

	n := o.elsewhere()
	n.start("restore", o.beside("m.tgz")).exits(0, "It is live")
	c.set("2026-10-02T09:30:00Z")
	hook.clock = c
	s := c.serve(n)
	equal(t, "the approval that it waits for", n.waiting(tasks["approval"]).ID, asked)
	finishWork(n, s, b, hook, tasks)
	n.isSound()
}

func TestARestoredBackupRunsNothingUntilItIsClaimed(t *testing.T) {
	t.Parallel()
	o, before := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	b, hook, tasks := workInProgress(o, before)
	o.ok("backup", "b.tgz")

	n, c := o.elsewhere(), newClock(t, "2026-10-02T09:30:00Z")
	n.ok("restore", o.beside("b.tgz"))
	n.ok("grant", "assistant", "external:bank", "--level", "full")
	hook.clock = c
	s := c.serve(n)
	hook.post(s, http.StatusServiceUnavailable, "1", "{}")
	contains(t, n.ok("task", "show", tasks["time"]), "satchel home")
	contains(t, n.ok("schedule", "list"), "satchel home claim")
	n.start("run", "approval").exits(1, "satchel home claim")
	equal(t, "payments while it is paused", b.received(), "")
	equal(t, "its schedule while it is paused", n.history("daily"), "started done")

	n.ok("home", "claim")
	eventually(t, "the tasks that are due ask", func() bool { return len(result[[]inbox.Approval](n, "approvals", "list")) == 3 })
	contains(t, n.ok("approvals", "list"), "Another copy of this Memory")
	equal(t, "payments that the other copy may have made", b.received(), "")
	finishWork(n, s, b, hook, tasks)
}

func TestAMoveSeesATasksSendThroughAndParksTheRest(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	before, open := gate(t)
	b := o.addBank(before)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", `steps: {all: {each: [slow, next], steps: {pay: {call: bank_post_orders, with: {json: {amount: "${{ item }}"}}}}}}`)
	server := o.serve()
	taskID := result[workflow.Task](o, "run", "pay", "--detach").ID
	eventually(t, "the first is being paid", func() bool { return b.received() != "" })
	move := o.start("move", "m.tgz")
	server.says("server.stopping")
	open()
	move.exits(0)
	equal(t, "paid from the old home", b.received(), `{"amount":"slow"}`)

	n := o.elsewhere()
	n.ok("restore", o.beside("m.tgz"))
	n.serve()
	equal(t, "the task", n.ended(taskID).Status, workflow.Done)
	equal(t, "paid in all", b.received(), `{"amount":"slow"} {"amount":"next"}`)
}
