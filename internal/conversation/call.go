package conversation

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

func (t *turn) call(ctx context.Context, call model.Part) (*model.Message, error) {
	r := action.Request{
		ActorID: t.agent.Actor.ID, Tool: call.Name, Args: call.Arguments, Origins: t.thread.origins, Emit: t.emit,
		ConversationID: t.thread.id, ToolCallID: call.ID, CorrelationID: t.CorrelationID, Said: t.thread.said, Room: loop.ResultRoom(t.model),
		ToolRoom: loop.ToolRoom(t.model),
		Before: func(receiptID string) error {
			t.thread.calling = calling{ToolCallID: call.ID, ReceiptID: receiptID}
			return t.thread.log.Append(callingLine{&t.thread.calling})
		},
	}
	if t.caller != nil {
		r.Callers, r.FlowScope = t.callers(), t.caller.FlowScope
	}
	do := t.Actions.Do
	if t.job != nil {
		do = t.try
	}
	result, err := do(ctx, r)
	if err != nil {
		return nil, err
	}
	if len(result.Value) > loop.ResultRoom(t.model) {
		result.Value = tool.Quote(t.spill(result))
	}
	return resultMessage(call.ID, result), nil
}

func resultMessage(callID string, result action.Result) *model.Message {
	m := loop.Result(callID, result.Value, result.Outcome != action.Done)
	m.Origins, m.Reveals, m.ErrorCode, m.ReceiptID = result.Origins, result.Reveals, result.Code, result.ReceiptID
	m.ApprovalID = result.ApprovalID
	return m
}

// callers returns the agents that handed this work on, nearest first.
func (t *turn) callers() []string {
	if t.caller == nil {
		return nil
	}
	return append([]string{t.caller.ActorID}, t.caller.Callers...)
}

// spill saves a long result as a file for the model to page through, and returns its start.
func (t *turn) spill(result action.Result) string {
	text := tool.Text(result.Value)
	start := plain.Start(text, loop.ResultRoom(t.model)/2)
	at, err := memory.NewResult(agent.WorkDir(t.Agent), t.thread.id)
	if err == nil { // a result can repeat its arguments, and so anything that the work has read
		_, err = t.Memory.Write(at, text, "", memory.Author{Actor: t.agent.Actor.ID, Origins: t.thread.origins.With(result.Origins...)})
	}
	if err != nil {
		return fmt.Sprintf("%s\n[Cut at %d of %d bytes. The rest could not be saved: %v]", start, len(start), len(text), err)
	}
	return fmt.Sprintf("%s\n[Cut at %d of %d bytes. For the rest, use memory_read on %s with offset %[2]d.]", start, len(start), len(text), at)
}
