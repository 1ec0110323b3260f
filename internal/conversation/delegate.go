package conversation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/tool"
)

// maxDepth is how many times work may be handed on.
const maxDepth = 3

// askTool hands work to another agent, in a conversation of that agent's. It
// starts with all that its caller has read, and may do only what both may.
func (s *Service) askTool() *tool.Tool {
	type arguments struct {
		Agent   string `json:"agent"`
		Message string `json:"message"`
	}
	return &tool.Tool{
		Name:        agent.AskTool,
		Description: "Delegate: hand a task to another installed agent, and get its answer. It sees only your message.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"agent":{"type":"string"},"message":{"type":"string"}},"required":["agent","message"],"additionalProperties":false}`),
		Effect:      tool.Write,
		Delegates:   true,
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			if len(call.Callers) >= maxDepth {
				return tool.Result{}, fmt.Errorf("work can be handed on at most %d times; do it yourself", maxDepth)
			}
			if names, err := s.Agents.Names(); err == nil && !slices.Contains(names, args.Agent) {
				return tool.Result{}, fmt.Errorf("there is no agent named %.40q; the agents are %s", args.Agent, strings.Join(names, ", "))
			}
			if ctx.Value(budgetKey{}) == nil {
				ctx = context.WithValue(ctx, budgetKey{}, &budget{agent: call.ActorName})
			}
			text := "[From the agent " + call.ActorName + "] " + args.Message
			if handed := action.HandedOn(ctx); handed != nil {
				return s.workFor(ctx, call, handed, args.Agent, text)
			}
			var answer strings.Builder
			t := &turn{Service: s, caller: &call, Incoming: Incoming{
				Agent: args.Agent, SenderID: call.ActorID, CorrelationID: call.CorrelationID,
				Content: []model.Part{{Type: model.Text, Text: text}},
			}}
			t.emit = func(e event.Event) {
				switch e := e.(type) {
				case event.TextDelta:
					answer.WriteString(e.Content)
				case event.ToolCall:
					answer.Reset()
				default:
					forOwner(call.Emit, e)
				}
			}
			_, err := t.take(ctx, func(string, bool) {})
			return tool.Result{Value: tool.Quote(answer.String()), Origins: t.origins}, err
		}),
	}
}

// forOwner passes on those events of handed work that are for the owner.
func forOwner(emit event.Emit, e event.Event) {
	switch e.(type) {
	case event.ApprovalRequest, event.ApprovalResult, event.Display, event.Question:
		emit(e)
	}
}

// workFor takes handed work as a turn of the task that hands it on. Its IDs
// follow from the call's, so that the same call finds it again.
func (s *Service) workFor(ctx context.Context, call tool.Call, handed *action.Handed, agentName, text string) (tool.Result, error) {
	began := id.Time(call.RequestID)
	header := Header{ID: id.Derived("conv", began, call.RequestID), CreatedAt: began, Agent: agentName, StartedBy: call.ActorID, Task: handed.Task.ID}
	p, err := s.Work(ctx, Job{
		Entry: Entry{Header: header, MessageID: id.Derived("msg", began, call.RequestID), Text: text, Origins: call.Origins},
		Task:  handed.Task, ApprovalID: handed.ApprovalID, Begun: handed.Begun, caller: &call,
		CorrelationID: call.CorrelationID, FlowScope: call.FlowScope, Emit: func(e event.Event) { forOwner(call.Emit, e) },
	})
	if err == nil && (p.Approval != nil || p.ReceiptID != "") {
		err = &action.Parked{Approval: p.Approval, ReceiptID: p.ReceiptID, Origins: p.Origins}
	}
	return tool.Result{Value: tool.Quote(p.Text), Origins: p.Origins}, err
}
