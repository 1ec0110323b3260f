package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/workflow"
)

func compact(t workflow.Task) string {
	must(0, t.Result.Compact())
	return string(t.Result)
}

func TestAWorkflowBranchesLoopsAndRunsAnother(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.workflow("double", `steps: {twice: {value: "${{ inputs.n * 2 }}"}}`)
	o.workflow("sort", `description: Sort numbers.
inputs: {type: object, required: [numbers], properties: {numbers: {type: array}, limit: {type: integer, default: 2}}}
steps:
  none: {if: size(inputs.numbers) == 0, finish: nothing}
  all:
    each: inputs.numbers
    at_once: 3
    steps:
      which:
        branch:
          - {if: item < 0, steps: {bad: {fail: "${{ item }} is negative"}}}
          - {if: item > inputs.limit, steps: {big: {run: double, with: {n: "${{ item }}"}}}}
          - steps: {small: {value: "small ${{ index }}"}}
  never: {if: "false", call: memory_write, with: {path: files/never.md, content: x}}
  after: {needs: never, call: memory_write, with: {path: files/never.md, content: x}}
  missing: {call: memory_read, with: {path: files/absent.md}, on_error: continue}
  done: {finish: {all: "${{ steps.all.output }}", after: "${{ steps.after.status }}", missing: "${{ steps.missing.status }}", zip: 01234, id: 12345678901234567}}`)
	contains(t, o.ok("workflow", "list"), "Sort numbers.")
	task := result[workflow.Task](o, "run", "sort", "--input", `{"numbers": [1, 5, 2]}`)
	equal(t, "the result", compact(task), `{"after":"skipped","all":["small 0",10,"small 2"],"id":12345678901234567,"missing":"failed","zip":"01234"}`)
	contains(t, o.ok("task", "show", task.ID), "all/1/which/big/twice")
	contains(t, o.ok("conversations", "show", task.ConversationID), "The workflow sort", "missing: failed")
	contains(t, o.notices(), `The workflow sort: {"after":"skipped"`)
	equal(t, "an early finish", o.ok("run", "sort", "--input", `{"numbers": []}`), "nothing\n")
	o.start("run", "sort", "--input", `{"numbers": [1, -4]}`).exits(1, "-4 is negative")
	o.start("run", "sort", "--input", `{"numbers": 3}`).exits(2, "the input does not fit sort")
	o.start("run", "absent").exits(1, `no workflow named "absent"`)
	equal(t, "tasks", len(result[[]workflow.Task](o, "task", "list")), 3)
	o.ok("task", "remove", task.ID)
	o.start("task", "show", task.ID).exits(1, "there is no task")

	o.workflow("typo", "steps:\n  first: {call: memory_write, with: {path: files/never.md, content: x}}\n  second:\n    call: memory_reed")
	o.start("run", "typo").exits(2, "workflows/typo.yaml, line 4", `"memory_reed"`)
	o.start("doctor").says("memory_reed")
	_, err := os.Stat(filepath.Join(o.memory, "files", "never.md"))
	equal(t, "a step that should not have run left no file", os.IsNotExist(err), true)
}

func TestIndependentStepsRunAtOnceAndTheAgentGivesStructure(t *testing.T) {
	t.Parallel()
	var both sync.WaitGroup
	both.Add(2)
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		said, _ := r.Turn()
		if strings.Contains(said, "Answer again") {
			return modeltest.Say("```json\n{\"total\": 12}\n```")
		}
		both.Done()
		both.Wait() // neither is answered until both have been asked
		return modeltest.Say("About twelve.")
	})
	o.workflow("sum", `steps:
  words: {ask: Say the total.}
  number: {ask: Give the total., output: {type: object, required: [total], properties: {total: {type: integer}}}}
  done: {finish: "${{ steps.words.output }} ${{ steps.number.output.total + 1 }}"}`)
	equal(t, "the result", o.ok("run", "sum"), "About twelve. 13\n")
}

func TestATaskWaitsWithNoProcessAndEndsByTheDefinitionThatItStartedWith(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	b := o.addBank(nil)
	o.workflow("pay", `steps:
  balance: {call: bank_get_balance}
  how_much: {question: "You have ${{ steps.balance.output.balance }}. How much?", form: {type: object, required: [amount], properties: {amount: {type: string}}}}
  pay: {call: bank_post_orders, with: {json: "${{ steps.how_much.output }}"}}`)
	task := result[workflow.Task](o, "run", "pay", "--detach")
	o.workflow("pay", "steps: {other: {fail: changed}}")
	contains(t, o.notices(), "waits for your answer", "So far:\n- balance: done")
	contains(t, o.ok("inbox"), "You have 100. How much?", "Its run   | The workflow pay waits for your answer", "| - balance: done")
	omits(t, o.ok("inbox"), "Notice")
	o.start("inbox", "answer", task.Waiting[0].ID, "{}").exits(2, "does not fit")
	o.ok("inbox", "answer", task.Waiting[0].ID, `{"amount":"7"}`)
	q := o.pending()
	equal(t, "days that its approval waits", q.ExpiresAt.Sub(q.CreatedAt).Hours()/24, 7)
	o.start("ask", "--conversation", task.ConversationID, "hi").exits(1, "belongs to task")
	o.start("approvals", "approve", q.RequestID).exits(0, "The workflow pay: ")
	equal(t, "payments", b.received(), `{"amount":"7"}`)
	equal(t, "what the inbox still says waits", strings.Contains(o.notices(), "waits"), false)

	o.workflow("pay", "steps:\n  sure: {question: Pay}\n  pay: {needs: sure, call: bank_post_orders, with: {json: {}}}")
	o.ok("inbox", "answer", "--decline", result[workflow.Task](o, "run", "pay", "--detach").Waiting[0].ID)
	contains(t, o.notices(), "failed: step sure: you declined")

	o.workflow("pay", "steps: {pay: {call: bank_post_orders, with: {json: {}}, retry: 3}}")
	run := o.start("run", "pay").says("Waiting for `satchel approvals approve")
	o.ok("approvals", "deny", o.pending().RequestID)
	run.exits(1, "The owner denied this")
	run = o.start("run", "pay").says("Waiting for `satchel approvals approve")
	q = o.pending()
	run.signal(syscall.SIGINT)
	run.exits(1, "cancelled")
	o.start("approvals", "approve", q.RequestID).exits(1, "already cancelled")
	equal(t, "payments in the end", b.received(), `{"amount":"7"}`)
}

func TestRetryNeverRepeatsAnUnknownEffect(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	var refusals atomic.Int32
	b := o.addBank(func(order string) int {
		if strings.Contains(order, "lost") {
			panic(http.ErrAbortHandler)
		}
		return map[bool]int{true: http.StatusTooManyRequests, false: http.StatusOK}[refusals.Add(1) < 3]
	})
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	const pay = `steps: {pay: {call: bank_post_orders, with: {json: {amount: %s}}, retry: {times: 5, after: 1ms}%s}}`
	o.workflow("pay", fmt.Sprintf(pay, "refused", ""))
	o.ok("run", "pay")
	equal(t, "tries of what was refused", strings.Count(b.received(), "refused"), 3)

	o.workflow("pay", fmt.Sprintf(pay, "lost-1", ", check: {call: bank_get_balance, done: result.balance < 100}"))
	task := decode[workflow.Task](t, o.start("--json", "run", "pay").exits(1, "satchel receipts resolve").stdout.String())
	o.start("task", "resume", task.ID).exits(1, "satchel receipts resolve")
	o.ok("receipts", "resolve", task.Waiting[0].ID, "--done")
	equal(t, "the task", o.task(task.ID).Status, workflow.Done)

	o.workflow("pay", fmt.Sprintf(pay, "lost-2", ", check: {call: bank_get_balance, done: result.balance == 100}"))
	o.ok("run", "pay")
	equal(t, "tries of what was lost", strings.Count(b.received(), "lost"), 2)

	o.workflow("pay", fmt.Sprintf(pay, "1", ", check: {call: bank_post_orders, done: 'true'}"))
	o.start("run", "pay").exits(2, "a check only reads")
}

func TestAPauseHoldsATaskAndDamageStopsIt(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, "2026-10-01T08:00:00Z")
	o.workflow("later", "steps:\n  nap: {wait: 3d}\n  note: {needs: nap, call: memory_append, with: {path: files/a.md, content: x}}")
	server := c.serve(o)
	paused, damaged := result[workflow.Task](o, "run", "later").ID, result[workflow.Task](o, "run", "later").ID
	server.kill()
	log := "tasks/open/" + damaged + ".jsonl"
	o.write(log, strings.Replace(o.read(log), `"step":"nap"`, `"step:"nap"`, 1))
	o.ok("pause")
	c.set("2026-10-04T08:00:00Z")
	c.serve(o)
	eventually(t, "the owner is told", func() bool { return strings.Contains(o.notices(), log+", line 2, is damaged") })
	contains(t, o.ok("task", "show", paused), "every agent is paused")
	o.ok("resume")
	equal(t, "the task that was paused", o.ended(paused).Status, workflow.Done)
	equal(t, "the task that is damaged", result[workflow.Task](o, "task", "cancel", damaged).Status, workflow.Cancelled)
	equal(t, "notes", o.read("files/a.md"), "x")
}

func TestAValueCannotChangeAURL(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	site := newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.EscapedPath(), " ", len(r.URL.Query()))
	})
	o.ok("web", "on", "fetch", "--allow-private", site.host)
	o.workflow("get", `steps: {page: {call: web_fetch, with: {url: "`+site.url+`/orders/${{ inputs.id }}?q=${{ inputs.id }}"}}}`)
	contains(t, o.ok("run", "get", "--input", `{"id":"../admin?a=1&b=2#@x"}`), "/orders/..%2Fadmin%3Fa%3D1%26b%3D2%23%40x 1")
	o.start("run", "get", "--input", `{"id":".."}`).exits(1, "would change the path")
	o.workflow("get", `steps: {page: {call: web_fetch, with: {url: "`+site.url+`/my ørders/${{ inputs.id }}"}}}`)
	contains(t, o.ok("run", "get", "--input", `{"id":"a/b?c=1"}`), "/my%20%C3%B8rders/a%2Fb%3Fc%3D1 0")
	o.workflow("get", `steps: {page: {call: web_fetch, with: "${{ inputs }}"}}`)
	o.start("run", "get", "--input", `{"url":"`+site.url+`"}`).exits(1, "URL's host")
	o.workflow("get", `steps: {note: {call: memory_write, with: {path: "files/notes/${{ inputs.id }}", content: x}}}`)
	o.start("run", "get", "--input", `{"id":"../profile.md"}`).exits(1, "would change the path")
}

func TestTheRoutesOfTasksAndSchedulesKeepTheirContract(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.workflow("note", "inputs: {type: object}\nsteps: {note: {call: memory_append, with: {path: files/a.md, content: x}}}")
	o.workflow("asks", "steps: {sure: {question: Sure}}")
	o.ok("schedule", "add", "note", "--rrule", "FREQ=YEARLY", "--run", "note")
	s := o.serve()
	replyOf(t, s.request("POST", "/task-streams", `{"workflow":"note"}`).Body)
	taskID := decode[workflow.Task](t, s.answers(200, "POST", "/tasks", `{"workflow":"assistant.asks","input":{}}`)).ID
	o.waiting(taskID)
	for _, path := range []string{"/workflows", "/tasks", "/tasks/" + taskID, "/inbox", "/schedules", "/schedules/note", "/schedules/note/times"} {
		s.answers(200, "GET", path, "")
	}
	s.answers(200, "POST", "/tasks/"+taskID+"/cancel", "")
	s.answers(200, "POST", "/schedules/note/suspension", "")
	for _, path := range []string{"/schedules", "/schedules/note/activation", "/schedules/note/rehearsal", "/webhooks"} {
		s.answers(403, "POST", path, "{}")
	}
	stranger := s.as(result[gateway.Client](o, "client", "add", "stranger").Token)
	stranger.answers(403, "GET", "/tasks", "")
	stranger.answers(403, "POST", "/tasks", `{"workflow":"note"}`)
}

func TestATurnWhoseConversationWasPurgedDoesNotBeginAgain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(orderOf("1")))
	b := o.addBank(nil)
	o.workflow("pay", "steps: {pay: {ask: Pay.}}")
	task := result[workflow.Task](o, "run", "pay", "--detach")
	o.ok("memory", "purge", task.ConversationID)
	o.start("approvals", "approve", o.pending().RequestID).exits(1, "has been purged")
	equal(t, "payments", b.received(), "")
	equal(t, "calls to the model", len(o.model.Requests()), 1)
}
