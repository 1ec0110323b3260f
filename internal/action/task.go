package action

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// Task is work that outlives processes. Nothing is held open while it waits,
// and nobody carries its approvals out for it: it is woken, and tries again.
type Task struct {
	ID string
	// Authority returns what the owner has approved ahead for it, or nil. It may be nil.
	Authority func() *Authority
	// Doubted says that another copy of the Memory may have run it further than this one knows.
	Doubted bool
	// Rehearse, unless nil, hears of each call that would change something or ask. None is made.
	// proposes says that the real one would go on to a company's terms.
	Rehearse func(would *inbox.Approval, proposes bool)
}

// Place is how far a task's call had come, as the task saved it.
type Place struct {
	// ReceiptID is what Before was given, which Try calls only just before it changes something.
	ReceiptID string
	// ApprovalID is the question that Try last returned.
	ApprovalID string
	// First says that the call has never been tried, so that there is no question of it to look for.
	First bool
}

// Try is Do for a task. It never waits for the owner, and never makes again a
// call that was begun. It returns a result, or the approval that the call waits
// for. No two calls of one task may share a ToolCallID.
//
// The error says that the call has not ended, and must be tried again.
func (a *Actions) Try(ctx context.Context, r Request, at Place) (Result, *inbox.Approval, error) {
	return a.tryAs(ctx, r, at, id.New("rcp"))
}

func (a *Actions) tryAs(ctx context.Context, r Request, at Place, receiptID string) (Result, *inbox.Approval, error) {
	ctx, done := a.config.Auth.While(ctx, append([]string{r.ActorID}, r.Callers...)...)
	defer done()
	r.FlowScope = cmp.Or(r.FlowScope, r.ConversationID)
	c := &call{Request: r, receiptID: receiptID, stopped: ctx.Done()}
	c.handed = &Handed{Task: r.Task, ApprovalID: at.ApprovalID, by: c}
	stopped := func() error { return cmp.Or(context.Cause(ctx), a.config.Auth.Active(r.ActorID, r.Callers...)) }
	// A new call has no approval to lose, so Auth's refusal is soon enough to find that it must wait.
	err := context.Cause(ctx)
	if !at.First {
		err = stopped()
	}
	if err != nil {
		return Result{}, nil, err
	}
	result, question, err := a.try(ctx, c, at)
	switch p := c.parked(); {
	case p != nil && p.Approval != nil:
		return Result{}, p.Approval, nil
	case p != nil:
		return Result{Outcome: Unknown, ReceiptID: p.ReceiptID, Origins: p.Origins, Inner: true}, nil, nil
	case err == nil && question == nil && result.Outcome != Done && result.ReceiptID == "": // it may have failed only because it was stopped
		err = stopped()
	}
	return result, question, err
}

func (a *Actions) try(ctx context.Context, c *call, at Place) (Result, *inbox.Approval, error) {
	if result, begun, err := a.begun(ctx, c, at.ReceiptID); begun || err != nil {
		return result, nil, err
	}
	if c.Task.Rehearse != nil {
		if result, pretended := a.rehearse(ctx, c); pretended {
			return result, nil, nil
		}
	}
	switch asked := a.askedFor(c, at); {
	case asked == nil:
	case asked.Status == inbox.Pending:
		return Result{}, asked, nil
	case asked.Status != inbox.Approved:
		return notApproved(asked), nil, nil
	case a.config.Inbox.IsOpen(asked.RequestID):
		c.approval, c.account, c.receiptID = asked, asked.Account, asked.ReceiptID
	}
	result, question := a.advance(ctx, c)
	if question != nil {
		question.TaskID = c.Task.ID
		if err := a.config.Inbox.Post(question); err != nil {
			return Result{}, nil, err
		}
		a.config.Log.Info("approval.requested", "approval_id", question.RequestID, "tool", c.Tool)
	}
	return result, question, nil
}

// begun returns the outcome of a call that had started to change something.
func (a *Actions) begun(ctx context.Context, c *call, receiptID string) (_ Result, begun bool, err error) {
	if receiptID == "" {
		return Result{}, false, nil
	}
	r, err := a.Receipts.Get(receiptID)
	if problem.Is(err, problem.NotFound) {
		// Nothing is sent without a receipt. A change inside the Memory has none until it is in doubt.
		if a.identify(ctx, c) != nil || c.effect != tool.Write || c.tool.Deduplicates {
			return Result{}, false, nil
		}
		if c.handsOn() {
			if result, lost, err := a.goOn(ctx, c, receiptID); !lost {
				return result, true, err
			}
		}
		r = &Receipt{ID: receiptID, Tool: c.Tool, ActorID: c.ActorID, Arguments: c.Args, ConversationID: c.ConversationID, CorrelationID: c.CorrelationID, TaskID: c.Task.ID}
		err = a.Receipts.begin(r)
	}
	if err != nil {
		return Result{}, false, err
	}
	if r.ApprovalID != "" && a.config.Inbox.IsOpen(r.ApprovalID) {
		if err := a.config.Inbox.Close(r.ApprovalID); err != nil {
			return Result{}, false, err
		}
	}
	r = a.settle(ctx, r)
	result := refusal(r.Outcome, "%s", describe(r.Tool, Result{Outcome: r.Outcome, ReceiptID: r.ID}))
	if r.Outcome == Done {
		result.Code, result.Value = "", jsontext.Value("null")
	}
	if result.ReceiptID, result.Resolved = r.ID, r.ResolvedBy != ""; r.Result != nil && r.Outcome != Unknown {
		result.Value, result.Origins = r.Result, memory.Origins{r.Destination}
		if strings.Contains(r.Destination, "/") { // an agent's program, which may have been given the owner's files
			result.Origins = result.Origins.With(memory.OwnerOrigin)
		}
	}
	return result, true, nil
}

// askedFor returns the newest approval of a task's call, or nil. An open one is
// found even if the task did not live to save its ID.
func (a *Actions) askedFor(c *call, at Place) *inbox.Approval {
	if at.First {
		return nil
	}
	candidates := a.openApprovals()
	if saved, err := a.config.Inbox.Get(at.ApprovalID); err == nil {
		candidates = append(candidates, saved)
	}
	for _, q := range candidates {
		if q.TaskID == c.Task.ID && q.ToolCallID == c.ToolCallID && q.ActorID == c.ActorID && q.ToolName == c.Tool && tool.SameJSON(q.Arguments, c.Args) {
			return q
		}
	}
	return nil
}

// openApprovals leaves out those that are damaged, which will never run.
func (a *Actions) openApprovals() []*inbox.Approval {
	pending, _ := a.config.Inbox.List(inbox.Pending)
	approved, _ := a.config.Inbox.List(inbox.Approved)
	return slices.Concat(pending, approved)
}

// Withdraw ends the approvals of a task that will make no more calls.
func (a *Actions) Withdraw(taskID, reason string) error {
	err := a.config.Inbox.CancelUnattended(reason, func(q *inbox.Approval) bool { return q.TaskID == taskID })
	for _, q := range a.openApprovals() {
		if q.TaskID == taskID {
			err = errors.Join(err, a.config.Inbox.Close(q.RequestID))
		}
	}
	return err
}

// rehearse pretends to make a call, unless it would go unasked and only reads,
// or hands on work, which is then rehearsed too.
func (a *Actions) rehearse(ctx context.Context, c *call) (_ Result, pretended bool) {
	if err := a.admit(ctx, c); err != nil {
		return failure(err), true
	}
	would, err := a.question(c, nil, nil)
	if err != nil {
		return failure(err), true
	}
	if (c.effect == tool.Read || c.handsOn()) && len(would.Reasons) == 0 {
		return Result{}, false
	}
	c.Task.Rehearse(would, c.tool.Proposes)
	result := Result{Outcome: Done, Value: tool.Quote("This is a rehearsal, so the call was not made. Go on as if it had worked.")}
	if c.destination != "" { // as its answer would have
		result.Origins = memory.Origins{c.destination}
	}
	return result, true
}

// Effect returns what a tool does, or why it cannot be called.
func (a *Actions) Effect(ctx context.Context, toolName string) (tool.Effect, error) {
	t, err := a.find(ctx, toolName)
	if err != nil {
		return "", err
	}
	return cmp.Or(t.Effect, tool.Send), nil
}

func (c *call) taskID() string {
	if c.Task == nil {
		return ""
	}
	return c.Task.ID
}
