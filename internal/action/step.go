package action

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// step takes a call as far as it can go without the owner. It makes every
// check each time, since a day may have passed since the last.
func (a *Actions) step(ctx context.Context, c *call) (result Result, question *inbox.Approval) {
	started, given := time.Now(), c.approval
	defer func() {
		if given != nil && a.config.Inbox.IsOpen(given.RequestID) {
			// It was not used, and must not be later. If this fails, a restart makes these same checks.
			_ = a.config.Inbox.Close(given.RequestID)
		}
		if question == nil && c.parked() == nil {
			a.audit(c, result.Outcome, result.ReceiptID)
			a.config.Log.Info("tool.finished", "tool", plain.Brief(c.Tool, tool.MaxName), "outcome", result.Outcome,
				"receipt_id", result.ReceiptID, "correlation_id", c.CorrelationID, "ms", time.Since(started).Milliseconds())
		}
	}()
	// The gate comes before the checks, since anything may change during the wait for it.
	gated := a.identify(ctx, c) == nil && c.outside()
	if gated {
		release, err := a.Receipts.hold(ctx, c.Tool)
		if err != nil {
			return failure(err), nil
		}
		defer release()
	}
	if err := a.admit(ctx, c); err != nil && (!c.cleared || c.decision.Reason != auth.LimitReached) {
		return failure(err), nil
	}
	if c.cleared {
		result, _ = a.run(ctx, c)
		return result, nil
	}
	var reasons []string
	if given != nil && (given.Destination != c.destination || given.ToolDigest != c.tool.Digest()) {
		c.approval, reasons = nil, []string{"The tool has changed since you approved this."}
	}
	perform := a.run
	if c.outside() {
		if !gated {
			return refusal(Failed, "%s changed while it was being called, and nothing was sent. Call it again.", c.Tool), nil
		}
		more, earlier := a.reviewEarlier(ctx, c)
		if earlier != nil {
			return *earlier, nil
		}
		perform, reasons = a.send, append(reasons, more...)
	}
	question, err := a.question(c, c.terms(), reasons)
	if err != nil {
		return failure(err), nil
	}
	if c.asksMore(question) {
		return Result{}, question
	}

	c.amount = question.Amount
	if c.decision, err = a.config.Auth.Reserve(c.permission, c.decision); err == nil {
		err = c.refused()
	}
	if err != nil {
		return failure(err), nil
	}
	result, proposal := perform(ctx, c)
	if proposal == nil {
		return result, nil
	}
	if c.terms() != nil {
		reasons = append(reasons, "The company did not act on your earlier approval, and now offers these terms.")
	}
	if err = errors.Join(a.config.Auth.Release(c.decision), checkProposal(proposal)); err != nil {
		return failure(err), nil
	}
	doubts, earlier := a.reviewTerms(c, proposal)
	if earlier != nil {
		return *earlier, nil
	}
	if question, err = a.question(c, proposal, append(reasons, doubts...)); err != nil {
		return failure(err), nil
	}
	return Result{}, question
}

// audit records how a call ended. By then it has ended either way, so a
// failure to write is logged; the next decision meets it and refuses.
func (a *performer) audit(c *call, outcome, receiptID string) {
	r := auth.Record{
		Event: "tool.executed", ActorID: c.ActorID, Action: auth.Execute, Resource: "tool:(unknown)",
		Result: auth.Failed, CorrelationID: c.CorrelationID, Details: auth.Details{ReceiptID: receiptID},
	}
	if c.tool != nil { // any other name is the model's own text
		r.Resource = "tool:" + c.Tool
	}
	switch outcome {
	case Done:
		r.Result = auth.Completed
	case Denied:
		r.Result = auth.Denied
	case Unknown:
		r.Reason = "outcome_unknown"
	}
	if c.approval != nil {
		r.Details.ApprovalID = c.approval.RequestID
	}
	if op := c.terms(); op != nil && op.Standing != "" {
		r.Details.ApprovalID = op.Standing
	}
	if c.amount != nil {
		r.Details.Amount = c.amount.String()
	}
	if err := a.ledger.Audit(r); err != nil {
		a.log.Error("audit.failed", "error", err)
	}
}
