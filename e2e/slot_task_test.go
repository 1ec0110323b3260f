package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/workflow"
)

// fillTasksWithGitHub gives the assistant one issue, which it holds. The answer to a change that mentions "lost" never comes.
func (o *owner) fillTasksWithGitHub() (changes func() string) {
	var mu sync.Mutex
	var made []string
	state := "open"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := string(must(io.ReadAll(r.Body)))
		if r.Method != http.MethodGet {
			made = append(made, r.Method)
		}
		if strings.Contains(body, "closed") {
			state = "closed"
		}
		if strings.Contains(body, "lost") {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, `{"number":1,"state":%q,"labels":[{"name":"by:assistant"}]}`, state)
	}))
	o.t.Cleanup(server.Close)
	o.write("../github.json", strings.NewReplacer(
		"SEND", `{"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}`,
		"REPO", `{"name": "owner", "in": "path", "required": true, "schema": {}}, {"name": "repo", "in": "path", "required": true, "schema": {}}`,
		"NUMBER", `{"name": "issue_number", "in": "path", "required": true, "schema": {}}`,
	).Replace(`{"openapi": "3.1.0", "paths": {
		"/repos/{owner}/{repo}/issues": {"parameters": [REPO], "post": SEND},
		"/repos/{owner}/{repo}/issues/{issue_number}": {"parameters": [REPO, NUMBER], "get": {}, "patch": SEND},
		"/repos/{owner}/{repo}/issues/{issue_number}/comments": {"parameters": [REPO, NUMBER], "post": SEND}}}`))
	o.ok("tool", "add", "github", "--openapi", "github.json", "--url", server.URL)
	o.ok("slot", "use", "tasks", "github", "--connection", "github", "--repository", "acme/gate")
	o.ok("type", "assign", "assistant", "member")
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(made, " ")
	}
}

func TestASlotsCallsWaitWithTheirTaskAndAreMadeOnce(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	changes := o.fillTasksWithGitHub()
	o.workflow("close", `steps: {close: {call: slot_task_change, with: {id: "1", action: complete, note: It was lost.}}}`)
	started := o.start("run", "close", "--detach")
	q := o.pending()
	if q.TaskID == "" {
		t.Fatal("the approval is not the task's")
	}
	started.exits(0)
	o.ok("approvals", "approve", q.RequestID)
	equal(t, "changes after one approval", changes(), "PATCH")
	o.ok("approvals", "approve", o.pending().RequestID)
	unknown := o.task(q.TaskID).Waiting[0]
	contains(t, unknown.Text, "slot_task_change")
	o.ok("receipts", "resolve", unknown.ID, "--done")
	equal(t, "the task", o.task(q.TaskID).Status, workflow.Done)
	equal(t, "changes", changes(), "PATCH POST")
}

func TestASchedulesAuthorityCoversASlotsCalls(t *testing.T) {
	t.Parallel()
	o, c := newOwner(t, nil), newClock(t, time.Now().UTC().Format(time.RFC3339))
	changes := o.fillTasksWithGitHub()
	o.workflow("add", "steps: {add: {call: slot_task_add, with: {title: Oil the gate}}}")
	c.serve(o)
	o.ok("schedule", "add", "add", "--rrule", "FREQ=DAILY", "--tz", "UTC", "--run", "add")
	rehearsal := o.start("schedule", "rehearse", "add")
	o.ok("approvals", "approve", o.pending().RequestID)
	rehearsal.exits(0, "Its authority lasts until")
	equal(t, "changes in the rehearsal", changes(), "")
	c.set(c.now().Add(24 * time.Hour).Format(time.RFC3339))
	o.comesTo("add", "started done")
	equal(t, "changes", changes(), "POST")
}

func TestAMessageToAPeerWaitsWithItsTaskAndIsNotRehearsedForReal(t *testing.T) {
	t.Parallel()
	o, bob := newOwner(t, nil), newOwner(t, obliging)
	o.startWith(result[gateway.Client](bob, "peer", "admit", "ann").Token, "peer", "add", "bob", bob.serve().url, "--key-stdin").exits(0)
	o.ok("slot", "use", "messaging", "a2a")
	o.ok("type", "set", "open", "--reach", "external")
	o.ok("type", "assign", "assistant", "open")
	o.workflow("greet", `steps:
  near: {call: slot_message_send, with: {to: assistant, text: Note to self.}}
  far: {needs: near, call: slot_message_send, with: {to: bob, text: Hello.}}`)
	o.serve()
	o.ok("schedule", "add", "greet", "--rrule", "FREQ=YEARLY", "--run", "greet")
	rehearsal := o.start("schedule", "rehearse", "greet")
	q := o.pending()
	contains(t, string(q.Arguments), "bob_ask")
	o.ok("approvals", "deny", q.RequestID)
	<-rehearsal.ended
	read := func() string { return o.ok("tool", "call", "--agent", "assistant", "slot_message_read", "{}") }
	omits(t, read(), "from")

	task := result[workflow.Task](o, "run", "greet", "--detach")
	q = o.pending()
	equal(t, "whose approval it is", q.TaskID, task.ID)
	o.ok("approvals", "approve", q.RequestID)
	o.ended(task.ID)
	contains(t, read(), `"from": "bob"`)
	equal(t, "messages that bob got", len(bob.model.Requests()), 1)
}

func TestAPeersAnswerIsDeliveredOnceThoughItsTaskIsCutShort(t *testing.T) {
	t.Parallel()
	o, bob := newOwner(t, nil), newOwner(t, obliging)
	o.startWith(result[gateway.Client](bob, "peer", "admit", "ann").Token, "peer", "add", "bob", bob.serve().url, "--key-stdin").exits(0)
	o.ok("slot", "use", "messaging", "a2a")
	o.ok("type", "set", "open", "--reach", "external")
	o.ok("type", "assign", "assistant", "open")
	o.workflow("errand", "steps: {far: {call: slot_message_send, with: {to: bob, text: Hello.}}}")
	task := seeThrough(optionsAt(o.home), nil)
	log := must(filepath.Glob(filepath.Join(o.memory, "tasks", "*", task.ID+".jsonl")))[0]
	lines := slices.Collect(strings.Lines(string(must(os.ReadFile(log)))))
	lines = lines[:slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"far","status":"done"`) })]
	// It dies before it has written that the call ended: once with the answer unread, and once with it read.
	for _, want := range []int{1, 0} {
		must(0, os.Remove(log))
		o.write("tasks/open/"+task.ID+".jsonl", strings.Join(lines, ""))
		equal(t, "the task", seeThrough(optionsAt(o.home), nil).Status, workflow.Done)
		equal(t, "answers", strings.Count(o.ok("tool", "call", "--agent", "assistant", "slot_message_read", "{}"), `"from": "bob"`), want)
	}
	equal(t, "messages that bob got", len(bob.model.Requests()), 1)
}
