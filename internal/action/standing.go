package action

import (
	"context"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/pap"
)

// advance is step, but answers for the owner a question about terms that their
// standing permission covers. Any other reason to ask still asks.
//
// Such an approval is never saved apart from its receipt, so none can be left
// over after the permission has been withdrawn.
func (a *Actions) advance(ctx context.Context, c *call) (Result, *inbox.Approval) {
	result, question := a.step(ctx, c)
	if question == nil || question.Operation == nil || question.Operation.Standing == "" {
		return result, question
	}
	if c.terms() == nil && !c.asksMore(question) {
		question.Status, question.Decision = inbox.Approved, &event.ApprovalResult{Decision: inbox.Approved, DecidedAt: time.Now().UTC()}
		c.approval = question
		if result, question = a.step(ctx, c); question == nil || question.Operation == nil {
			return result, question
		}
	}
	question.Operation.Standing = ""
	return result, question
}

// asksMore reports whether a question has a reason that the owner has not approved.
func (c *call) asksMore(question *inbox.Approval) bool {
	return slices.ContainsFunc(question.Reasons, func(r string) bool { return c.approval == nil || !slices.Contains(c.approval.Reasons, r) })
}

// statement is what the company is told of an approval of its terms.
func (c *call) statement() *pap.Approval {
	op := c.approval.Operation
	s := &pap.Approval{OperationID: op.ID, Revision: op.Revision, Approver: pap.ApproverUser, ApprovedAt: c.approval.Decision.DecidedAt.Unix(), Reference: c.approval.RequestID}
	if op.Standing != "" {
		s.Approver, s.Reference = pap.ApproverAgent, c.receiptID
	}
	return s
}
