package action

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Handed is what a task gives the work that one of its calls hands on. That
// work is part of the task: it parks and does not wait, and the call is then
// made again, with the same RequestID, for it to go on from where it was.
type Handed struct {
	Task *Task
	// ApprovalID is the question that the call last waited for.
	ApprovalID string
	// Begun says that the call has been made before.
	Begun bool

	by *call
}

type handedKey struct{}

// HandedOn returns the Handed of the call that a tool which Delegates or Relays is running, or nil outside a task.
func HandedOn(ctx context.Context) *Handed {
	h, _ := ctx.Value(handedKey{}).(*Handed)
	return h
}

// Parked is the error of such a tool when its work waits for an approval, or else for an unknown receipt.
type Parked struct {
	Approval  *inbox.Approval
	ReceiptID string
	Origins   memory.Origins
}

func (*Parked) Error() string { return "the work that was handed on waits for the owner" }

// handsOn reports whether what it does outside is done by further calls.
func (c *call) handsOn() bool {
	return c.tool.Delegates || c.tool.Relays != nil && c.tool.Relays(c.Args)
}

// Relay is Do for a tool that Relays, which may change something with each other tool once. In a task
// the call is the task's own: one that was made is not made again, and the error is Parked if it must wait.
func (a *Actions) Relay(ctx context.Context, r Request) (Result, error) {
	h := HandedOn(ctx)
	if h == nil {
		return a.Do(ctx, r)
	}
	r.Task, r.ToolCallID = h.Task, h.by.ToolCallID+"/"+r.Tool
	receiptID, at := h.receiptOf(r.Tool), Place{ApprovalID: h.ApprovalID}
	if a.Relayed(ctx, r.Tool) {
		at.ReceiptID = receiptID
	}
	result, approval, err := a.tryAs(ctx, r, at, receiptID)
	if approval != nil || result.Outcome == Unknown {
		err = &Parked{Approval: approval, ReceiptID: result.ReceiptID, Origins: r.Origins.With(result.Origins...)}
	}
	return result, err
}

// Relayed reports whether the running call sent something through a tool before it started again.
func (a *Actions) Relayed(ctx context.Context, toolName string) bool {
	h := HandedOn(ctx)
	if h == nil || !h.Begun {
		return false
	}
	_, err := a.Receipts.Get(h.receiptOf(toolName))
	return !problem.Is(err, problem.NotFound)
}

func (h *Handed) receiptOf(toolName string) string {
	return id.Derived("rcp", id.Time(h.by.receiptID), h.by.receiptID+toolName)
}

func (c *call) parked() *Parked {
	p, _ := errors.AsType[*Parked](c.failed)
	return p
}

// goOn makes again a call whose handed work had begun. It was approved and
// counted when it did. lost says that the work has no record to go on from.
func (a *Actions) goOn(ctx context.Context, c *call, receiptID string) (_ Result, lost bool, err error) {
	c.receiptID, c.cleared, c.handed.Begun, c.Before = receiptID, true, true, nil
	result, _ := a.step(ctx, c)
	for _, passing := range []problem.Code{problem.Auth, problem.AuthUnavailable, problem.Storage} {
		if problem.Is(c.failed, passing) { // as a task waits while its own agent is paused
			return Result{}, false, c.failed
		}
	}
	return result, problem.Is(c.failed, problem.Damaged), nil
}
