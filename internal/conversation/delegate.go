package conversation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/event"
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
			var answer strings.Builder
			t := &turn{Service: s, caller: &call, Incoming: Incoming{
				Agent: args.Agent, SenderID: call.ActorID, CorrelationID: call.CorrelationID,
				Content: []model.Part{{Type: model.Text, Text: "[From the agent " + call.ActorName + "] " + args.Message}},
			}}
			t.emit = func(e event.Event) {
				switch e := e.(type) {
				case event.TextDelta:
					answer.WriteString(e.Content)
				case event.ToolCall:
					answer.Reset()
				case event.ApprovalRequest, event.ApprovalResult, event.Display, event.Question: // these are for the owner
					call.Emit(e)
				}
			}
			_, err := t.take(ctx, func(string, bool) {})
			return tool.Result{Value: tool.Quote(answer.String()), Origins: t.origins}, err
		}),
	}
}
