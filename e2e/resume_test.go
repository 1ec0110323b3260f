package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/workflow"
)

// reopen leaves the log of a task that has ended as a crash would have, just before the line that holds a text.
func (o *owner) reopen(taskID, text string) {
	o.t.Helper()
	file := must(filepath.Glob(filepath.Join(o.memory, "tasks", "2*", taskID+".jsonl")))[0]
	before, _, found := strings.Cut(string(must(os.ReadFile(file))), text)
	equal(o.t, "the log has "+text, found, true)
	o.write("tasks/open/"+taskID+".jsonl", before[:strings.LastIndex(before, "\n")+1])
	must(0, os.Remove(file))
}

func (o *owner) runFails(says string, args ...string) workflow.Task {
	o.t.Helper()
	return decode[workflow.Task](o.t, o.start(append([]string{"--json"}, args...)...).exits(1, says).stdout.String())
}

func TestACrashWhileABlockFailsLetsNothingPastItsQuestion(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	b := o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", `steps:
  all:
    each: [good, bad]
    at_once: 2
    steps:
      bad: {if: item == 'bad', call: memory_read, with: {path: files/absent.md}}
      sure: {if: item == 'good', question: Pay}
      pay: {needs: [sure, bad], if: item == 'good', call: bank_post_orders, with: {json: {amount: "1"}}}`)
	task := o.runFails("absent.md", "run", "pay")
	o.reopen(task.ID, `"step":"all","status":"failed"`)
	o.runFails("absent.md", "task", "resume", task.ID)
	equal(t, "payments", b.received(), "")
}

func TestABlockThatFailsWaitsForAnUnknownOutcomeInIt(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	arrived := make(chan struct{})
	b := o.addBank(func(string) int {
		close(arrived)
		panic(http.ErrAbortHandler)
	})
	site := newWebsite(t, func(w http.ResponseWriter, _ *http.Request) {
		<-arrived
		fmt.Fprint(w, "Hello")
	})
	o.ok("web", "on", "fetch", "--allow-private", site.host)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", `steps:
  pay: {call: bank_post_orders, with: {json: {amount: "1"}}}
  after: {needs: pay, call: memory_write, with: {path: files/never.md, content: x}}
  page: {call: web_fetch, with: {url: "`+site.url+`/"}}
  bad: {needs: page, value: "${{ 1 / size(inputs) }}"}`)
	task := o.runFails("satchel receipts resolve", "run", "pay")
	equal(t, "the task", task.Status, workflow.Waiting)
	o.ok("receipts", "resolve", task.Waiting[0].ID, "--done")
	steps := func() (text string) {
		for _, s := range o.task(task.ID).Steps {
			text += s.Step + ":" + s.Status + " "
		}
		return text
	}
	equal(t, "its steps", steps(), "pay:done page:done bad:failed ")
	equal(t, "the task in the end", o.task(task.ID).Status, workflow.Failed)
	equal(t, "payments", b.received(), `{"amount":"1"}`)
}

func TestACrashJustAfterAnOutcomeLosesNoneOfTheAnswer(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	site := newWebsite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"note":%q,"id":"last"}`, strings.Repeat("x", 40<<10))
	})
	o.write("../bank.json", bankDescription)
	o.ok("tool", "add", "bank", "--openapi", "bank.json", "--url", site.url)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", "steps:\n  pay: {call: bank_post_orders, with: {json: {}}}\n"+`  done: {finish: "${{ steps.pay.output.id }}"}`)
	taskID := result[workflow.Task](o, "run", "pay").ID
	o.reopen(taskID, `"step":"pay","status":"done"`)
	equal(t, "the result", o.ok("task", "resume", taskID), "last\n")
}

func TestWorkThatWasHandedOnIsNotRepeatedUnasked(t *testing.T) {
	t.Parallel()
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role != "tool" {
			return modeltest.Reply{Calls: []modeltest.Call{orderOf("1")}}
		}
		return modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }}
	})
	b := o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", "steps: {pay: {call: agent_ask, with: {agent: assistant, message: Pay.}, retry: {times: 1, after: 1ms}}}")
	task := o.runFails("step pay", "run", "pay")
	equal(t, "payments", b.received(), `{"amount":"1"}`)

	o.reopen(task.ID, `"step":"pay"`)
	o.ok("backup", "b.tgz")
	n := o.elsewhere()
	n.ok("restore", o.beside("b.tgz"))
	n.ok("home", "claim")
	n.serve()
	contains(t, n.waiting(task.ID).Text, "approval of agent_ask")
	equal(t, "payments, with those of the backup", b.received(), `{"amount":"1"}`)
}

func TestARestoredBackupAsksBeforeItActsOnAFileThatTheOtherCopyMayHaveSeen(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	b := o.addBank(nil)
	o.workflow("pay", `steps: {pay: {call: bank_post_orders, with: {json: {amount: "${{ trigger.data.name }}"}}}}`)
	o.ok("schedule", "add", "pay", "--event", "folder:files/inbox", "--run", "pay")
	o.write("files/inbox/before", "")
	o.ok("backup", "b.tgz")
	n := o.elsewhere()
	n.ok("restore", o.beside("b.tgz"))
	n.ok("home", "claim")
	n.serve()
	doubted := func() bool {
		q := n.pending()
		n.ok("approvals", "deny", q.RequestID)
		return strings.Contains(strings.Join(q.Reasons, " "), "Another copy of this Memory")
	}
	equal(t, "a file from before the claim is doubted", doubted(), true)
	n.write("files/inbox/after", "")
	equal(t, "one from after it is", doubted(), false)
	equal(t, "payments", b.received(), "")
}
