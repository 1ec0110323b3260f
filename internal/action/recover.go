package action

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// Decide records the owner's answer. If the work that asked has gone, as after
// a restart, it also carries the call out, and leaves the outcome in the inbox.
func (a *Actions) Decide(ctx context.Context, approvalID, decision, by, reason string) (*event.ApprovalResult, error) {
	if decision == inbox.Approved {
		if waiting, err := a.config.Inbox.Get(approvalID); err == nil && waiting.Status == inbox.Pending && waiting.Destination != "" {
			if err := a.config.Home.Check(); err != nil {
				return nil, err
			}
			if waiting.Operation != nil {
				if err := waiting.Operation.Check(); err != nil {
					return nil, problem.New(problem.Damaged, "%w; deny approval %s, and ask again", err, approvalID)
				}
			}
		}
	}
	approval, unattended, err := a.config.Inbox.Decide(approvalID, decision, by, reason)
	if err != nil {
		return nil, err
	}
	a.config.Log.Info("approval.decided", "approval_id", approvalID, "decision", decision)
	switch {
	case approval.TaskID != "":
		a.config.Wake(approval.TaskID)
	case unattended && decision == inbox.Approved:
		a.resume(context.WithoutCancel(ctx), approval)
	case unattended:
		a.tell(approval.ConversationID, describe(approval.ToolName, Result{Outcome: Denied}))
	}
	return approval.Decision, nil
}

func (a *Actions) resume(ctx context.Context, approval *inbox.Approval) {
	_ = approval.Arguments.Compact() // its file is indented; what is not JSON is refused below
	c := &call{receiptID: approval.ReceiptID, approval: approval, account: approval.Account, late: true, Request: Request{
		ActorID: approval.ActorID, Callers: approval.Callers, FlowScope: approval.FlowScope,
		Tool: approval.ToolName, Args: approval.Arguments, Origins: approval.Origins, Emit: func(event.Event) {},
		ConversationID: approval.ConversationID, ToolCallID: approval.ToolCallID, CorrelationID: approval.CorrelationID,
	}}
	result, question := a.advance(ctx, c)
	if question != nil {
		err := a.config.Inbox.Post(question)
		if err == nil {
			return
		}
		result = failure(err)
	}
	a.report(c, result)
}

// report tells the owner and the conversation how a call ended that no turn waits for.
func (a *Actions) report(c *call, result Result) {
	a.tell(c.ConversationID, describe(c.Tool, result))
	a.notify(c, result)
}

func (a *Actions) notify(c *call, result Result) {
	notice := inbox.Notice{Text: describe(c.Tool, result), Outcome: result.Outcome, CorrelationID: c.CorrelationID}
	if result.Outcome != Done {
		notice.Text += " " + plain.Brief(tool.Text(result.Value), 500)
	}
	if err := a.config.Inbox.Keep(notice); err != nil {
		a.config.Log.Error("notice.failed", "error", err)
	}
}

func (a *Actions) tell(conversationID, text string) {
	if conversationID != "" {
		a.config.Tell(conversationID, text)
	}
}

// Recovery finds what an earlier process left half done, and returns a function
// that finishes it, or nil if there is nothing. Call it before any new work starts.
func (a *Actions) Recovery() func(context.Context) {
	// What is damaged is skipped here, refuses when it is met, and is reported by doctor.
	approved, _ := a.config.Inbox.List(inbox.Approved)
	unknown, _ := a.Receipts.Unknown()
	// A task sees to its own.
	approved = slices.DeleteFunc(approved, func(q *inbox.Approval) bool { return q.TaskID != "" })
	unknown = slices.DeleteFunc(unknown, func(r *Receipt) bool { return r.TaskID != "" })
	if len(approved)+len(unknown) == 0 || a.config.Home.Check() != nil {
		return nil
	}
	a.leftover = slices.Clone(approved)
	return func(ctx context.Context) {
		for _, approval := range approved {
			_, err := a.Receipts.Get(approval.ReceiptID)
			switch {
			case ctx.Err() != nil:
				return
			case len(a.takeLeftover(func(l *inbox.Approval) bool { return l == approval })) == 0: // a newer call has replaced it
			case !problem.Is(err, problem.NotFound): // it was used, and its receipt takes over
				_ = a.config.Inbox.Close(approval.RequestID) // if it stays, it is skipped again
			case time.Now().After(approval.ExpiresAt):
				if a.config.Inbox.Close(approval.RequestID) == nil {
					a.report(&call{Request: Request{Tool: approval.ToolName, ConversationID: approval.ConversationID}}, refusal(Denied, "Its approval expired while satchel was not running."))
				}
			default:
				a.resume(ctx, approval)
			}
		}
		for _, r := range unknown {
			a.settle(ctx, r)
		}
	}
}

func (a *Actions) takeLeftover(match func(*inbox.Approval) bool) (taken []*inbox.Approval) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leftover = slices.DeleteFunc(a.leftover, func(l *inbox.Approval) bool {
		if match(l) {
			taken = append(taken, l)
		}
		return match(l)
	})
	return taken
}

// Claim makes this copy of the Memory the live one. Its open approvals are
// withdrawn, since the copy that was live may have acted on them.
func (a *Actions) Claim() error {
	if a.config.Home.Check() == nil {
		return nil
	}
	approved, _ := a.config.Inbox.List(inbox.Approved) // a damaged one will never run
	err := a.config.Inbox.CancelUnattended("another copy of the Memory was in use", func(*inbox.Approval) bool { return true })
	for _, approval := range approved {
		err = errors.Join(err, a.config.Inbox.Close(approval.RequestID))
	}
	if err != nil {
		return err
	}
	return a.config.Home.Claim()
}

// settle tries to learn the outcome of an unknown receipt, and returns it as it then is.
func (a *Actions) settle(ctx context.Context, r *Receipt) *Receipt {
	release, err := a.Receipts.hold(ctx, r.Tool)
	if err != nil {
		return r
	}
	defer release()
	if now, err := a.Receipts.Get(r.ID); err == nil {
		r = now
		a.settleHeld(ctx, r)
	}
	return r
}

// settleHeld sends an unknown action again if the other side deduplicates it
// and it is still allowed, and updates r. The caller holds the tool's gate.
func (a *Actions) settleHeld(ctx context.Context, r *Receipt) {
	if r.Outcome != Unknown || !r.Repeatable {
		return
	}
	// A company remembers an operation or refuses it as expired. An idempotency
	// key that has been forgotten would act again, and most last a day.
	if r.Approval == nil && time.Since(r.StartedAt) > time.Hour {
		return
	}
	c := &call{receiptID: r.ID, account: r.Account, Request: Request{
		ActorID: r.ActorID, Callers: r.Callers,
		Tool: r.Tool, Args: r.Arguments, ConversationID: r.ConversationID, CorrelationID: r.CorrelationID, Emit: func(event.Event) {},
	}}
	err := a.admit(ctx, c)
	if err != nil && c.decision.Reason != auth.LimitReached || // it was counted when it was first sent
		c.destination != r.Destination || r.Approval == nil && !c.tool.Deduplicates {
		return
	}
	if result := a.resend(ctx, c, r, 0); result.Outcome != Unknown {
		r.Late = true
		result = a.conclude(r, result)
		if a.audit(c, result.Outcome, r.ID); r.TaskID == "" {
			a.report(c, result)
		}
	}
}

// Aftermath says what became of a call whose turn was cut short. receiptID is
// what Before was given; "" if it was never called.
func (a *Actions) Aftermath(ctx context.Context, receiptID string) Result {
	if receiptID == "" {
		return refusal(Failed, "The call was interrupted before it changed anything.")
	}
	if r, err := a.Receipts.Get(receiptID); err == nil {
		r = a.settle(ctx, r)
		result := refusal(r.Outcome, "The call was interrupted. %s", describe(r.Tool, Result{Outcome: r.Outcome, ReceiptID: r.ID}))
		if result.ReceiptID = r.ID; r.Outcome == Done {
			result.Code, result.Origins = "", []string{r.Destination}
			result.Value = tool.Quote(tool.Text(result.Value) + " The answer was: " + tool.Text(r.Result))
		}
		return result
	}
	for _, status := range []string{inbox.Pending, inbox.Approved} {
		open, _ := a.config.Inbox.List(status) // a damaged one will never run
		for _, approval := range open {
			if approval.ReceiptID == receiptID {
				return refusal(Failed, "The call was interrupted while it waited for the owner, and has not been made. It will be if approval %s is given.", approval.RequestID)
			}
		}
	}
	return refusal(Failed, "The call was interrupted, and changed nothing outside. If it was to change a file, read that file to see whether it did.")
}

// Resolve records what the owner found out about an unknown action, and tells its conversation.
func (a *Actions) Resolve(ctx context.Context, receiptID string, wasDone bool, by string) (*Receipt, error) {
	r, err := a.Receipts.Resolve(ctx, receiptID, wasDone, by)
	if err != nil {
		return r, err
	}
	if r.TaskID != "" {
		defer a.config.Wake(r.TaskID)
	} else {
		a.tell(r.ConversationID, "The owner has checked: "+describe(r.Tool, Result{Outcome: r.Outcome, ReceiptID: r.ID}))
	}
	if wasDone && r.Approval == nil {
		if t, gone := a.find(ctx, r.Tool); gone == nil && t.Proposes {
			t.Distrust()
		}
	}
	return r, nil
}
