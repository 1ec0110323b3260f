package action

import (
	"context"
	"errors"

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
}

type handedKey struct{}

// HandedOn returns the Handed of the call that a tool which Delegates is running, or nil outside a task.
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
