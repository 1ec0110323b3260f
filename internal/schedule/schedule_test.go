package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/internal/workflow"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serving returns the real parts at work, with a bank whose every payment asks.
func serving(t *testing.T, pay func(args string)) *Schedules {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	m := must(memory.Create(filepath.Join(dir, "memory"), func(m *memory.Memory) error { return errors.Join(auth.Create(m), spending.Create(m)) }))
	a, home := auth.Open(m, "token", time.Now), m.Home(dir)
	must(0, errors.Join(agent.InstallDefault(m, a), home.Claim()))
	must(0, a.Grant(must(a.Named(agent.Default)).ID, "", auth.Allowing("external:bank", auth.Propose)...))
	in, agents := inbox.Open(m, a.Audit), agent.Open(m, a)
	var s *Schedules
	actions := action.New(action.Config{
		Memory: m, Home: home, Auth: a, Inbox: in, Now: time.Now, Log: log, Redact: func(text string) string { return text }, Wake: func(taskID string) { s.Tasks.Wake(taskID) },
	})
	actions.Set(tool.Builtin("bank", &tool.Tool{
		Name: "bank_pay", Parameters: jsontext.Value(`{"type":"object"}`), Effect: tool.Send, Origin: "api:bank", Service: "bank",
		Run: func(_ context.Context, call tool.Call) (tool.Result, error) {
			pay(string(call.Args))
			return tool.Of("paid")
		},
	}))
	s = Open(Config{
		Memory: m, Home: home, Auth: a, Agents: agents, Inbox: in, Log: log,
		Zone: func() *time.Location { return time.UTC }, OriginOf: func(kind, name string) (string, error) { return kind + ":" + name, nil },
	})
	s.Tasks = workflow.Open(workflow.Config{
		Memory: m, Home: home, Auth: a, Agents: agents, Actions: actions, Inbox: in, Log: log, Authority: s.AuthorityOf, Holds: s.Holds, Ended: s.TaskEnded,
		Conversations: conversation.Open(conversation.Config{Memory: m, Agents: agents, Actions: actions, Auth: a, Log: log}),
	})
	s.Tasks.Serve()
	s.Serve()
	t.Cleanup(func() {
		s.Stop()
		s.Tasks.Close()
		must(0, errors.Join(a.Audit.Close(), m.Close()))
	})
	return s
}

func TestEventsApprovalsFollowersAndCancelsAtOnceRepeatNothing(t *testing.T) {
	const events = 6
	var mu sync.Mutex
	paid := map[string]int{}
	s := serving(t, func(args string) {
		mu.Lock()
		defer mu.Unlock()
		paid[args]++
	})
	must(0, s.Memory.WriteFile(agent.DefinitionDir(agent.Default)+"/workflows/pay.yaml", []byte(`steps:
  nap: {wait: 5ms}
  all: {each: [1, 2], at_once: 2, steps: {pay: {call: bank_pay, with: {n: "${{ trigger.data }}", part: "${{ item }}"}}}}
  last: {event: "webhook:end"}`)))
	must(s.Add(t.Context(), agent.Default, "pay", Spec{Event: "webhook:start", Run: "pay", Overlap: true}, nil, ""))
	var all sync.WaitGroup
	for n := range 2 * events { // each is sent twice
		all.Go(func() {
			must(s.Receive(Incoming{Source: "webhook:start", Origin: "webhook:start", ID: fmt.Sprint(n / 2), Data: fmt.Append(nil, n/2)}))
		})
	}
	all.Wait()
	tasks := s.Tasks.OpenOf("assistant.pay")
	if len(tasks) != events {
		t.Fatalf("%d tasks for %d events", len(tasks), events)
	}
	for i, taskID := range tasks {
		all.Go(func() {
			must(0, s.Tasks.Follow(t.Context(), taskID, func(e event.Event) {
				if q, ok := e.(event.ApprovalRequest); ok && i == 0 {
					all.Go(func() { must(0, s.Tasks.Abort(taskID)) })
				} else if ok {
					all.Go(func() { must(s.Tasks.Actions.Decide(t.Context(), q.RequestID, inbox.Approved, "", "")) })
				}
			}))
		})
	}
	must(s.Receive(Incoming{Source: "webhook:end", Origin: "webhook:end", ID: "1"}))
	all.Wait()

	for i, taskID := range tasks {
		if task := must(s.Tasks.Get(taskID)); task.Status != map[bool]string{true: workflow.Cancelled, false: workflow.Done}[i == 0] {
			t.Errorf("task %d: %+v", i, task)
		}
	}
	for args, times := range paid {
		if times != 1 {
			t.Errorf("%s was paid %d times", args, times)
		}
	}
	if open := must(s.Inbox.List(inbox.Pending)); len(paid) != 2*(events-1) || len(open) > 0 {
		t.Errorf("%d payments, and %d approvals left", len(paid), len(open))
	}
}
