package inbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// An approval stays in openDir while it is pending, or approved and not yet
// acted on. So what a restart must look at never grows with the Memory.
const openDir = "protected/approvals/open"

// Lifetime is how long an approval waits for an answer.
const Lifetime = 24 * time.Hour

// TaskLifetime is Lifetime for work that goes on alone, whose owner may be away.
const TaskLifetime = 7 * Lifetime

// The states of an approval. All but Pending are final.
const (
	Pending   = "pending"
	Approved  = "approved"
	Denied    = "denied"
	Cancelled = "cancelled"
	Expired   = "expired"
)

// Approval is a question to the owner about one call. It holds the whole call,
// so that it can be carried out by a later process than the one that asked.
type Approval struct {
	event.ApprovalRequest
	ActorName string   `json:"actor_name"`
	Callers   []string `json:"callers,omitempty"`
	// ToolDigest identifies the tool as it was when the question was asked.
	ToolDigest string `json:"tool_digest"`
	// Arguments are exactly what will be sent.
	Arguments jsontext.Value `json:"arguments"`
	// Reasons says why the owner is asked.
	Reasons []string `json:"reasons,omitempty"`
	// Account is the one that it will act as, at a service that has several.
	Account *tool.Account `json:"account,omitzero"`
	// Operation is the terms, if a company proposed any.
	Operation *tool.Proposal `json:"operation,omitzero"`
	// Problem says why those terms cannot be approved. It is not stored: the Gateway sets it for a card.
	Problem string `json:"problem,omitzero"`
	// Amount is what it spends, if that is known.
	Amount *money.Amount `json:"amount,omitzero"`
	// Flows are those among the reasons. Grantable says that a grant of the tool would remove another.
	Flows     []auth.Flow `json:"flows,omitempty"`
	FlowScope string      `json:"flow_scope,omitzero"`
	Grantable bool        `json:"grantable,omitzero"`
	// Destination is the tool's origin when the question was asked.
	Destination    string                `json:"destination,omitzero"`
	ConversationID string                `json:"conversation_id,omitzero"`
	Origins        memory.Origins        `json:"origins,omitempty"`
	ReceiptID      string                `json:"receipt_id"`
	TaskID         string                `json:"task_id,omitzero"`
	Decision       *event.ApprovalResult `json:"decision,omitzero"`
}

// How long the owner's answer can be remembered.
const (
	ForConversation = "conversation"
	ForGood         = "always"
)

// KnownFlows returns the flows whose destination is known, which alone can be remembered.
func (a *Approval) KnownFlows() []auth.Flow {
	return slices.DeleteFunc(slices.Clone(a.Flows), func(f auth.Flow) bool { return f.Destination == auth.Anyone })
}

// Offers returns for how long an answer to it could be remembered.
func (a *Approval) Offers() (scopes []string) {
	flows := len(a.KnownFlows()) > 0
	if flows && a.FlowScope != "" {
		scopes = append(scopes, ForConversation)
	}
	if flows || a.Grantable {
		scopes = append(scopes, ForGood)
	}
	return scopes
}

func openName(approvalID string) string { return openDir + "/" + approvalID + ".json" }

func closedName(approvalID string) string {
	return "protected/approvals/" + id.Time(approvalID).Format("2006-01") + "/" + approvalID + ".json"
}

// Post saves a question that nobody waits for. It fills in the ID, status and times.
func (in *Inbox) Post(a *Approval) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.post(a)
}

func (in *Inbox) post(a *Approval) error {
	defer in.Touch()
	a.RequestID, a.Status, a.CreatedAt = id.New("apr"), Pending, time.Now().UTC()
	if a.ExpiresAt = a.CreatedAt.Add(Lifetime); a.TaskID != "" {
		a.ExpiresAt = a.CreatedAt.Add(TaskLifetime)
	}
	if a.Operation != nil && a.Operation.ExpiresAt.Before(a.ExpiresAt) {
		a.ExpiresAt = a.Operation.ExpiresAt.UTC()
	}
	if err := in.record(a, "approval.requested", a.ActorID, auth.Completed); err != nil {
		return err
	}
	return in.memory.WriteJSON(openName(a.RequestID), a)
}

func (in *Inbox) record(a *Approval, name, actor, result string) error {
	return in.audit.Append(auth.Record{
		Event: name, ActorID: actor, Action: "approve", Resource: "tool:" + a.ToolName, Result: result,
		CorrelationID: a.CorrelationID, Details: auth.Details{ApprovalID: a.RequestID},
	})
}

// Ask is Post, and then waits for the decision and puts it in a. If ctx ends
// first the question stays open, and whoever decides it must carry it out.
func (in *Inbox) Ask(ctx context.Context, a *Approval, posted func()) error {
	decided := make(chan event.ApprovalResult, 1)
	in.mu.Lock()
	err := in.post(a)
	if err == nil {
		in.waiters[a.RequestID] = decided
	}
	in.mu.Unlock()
	if err != nil {
		return err
	}
	posted()
	for err == nil && len(decided) == 0 {
		select {
		case result := <-decided:
			decided <- result
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(min(time.Until(a.ExpiresAt), time.Minute)): // timers stop while a laptop sleeps
			_, err = in.Get(a.RequestID)
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.waiters, a.RequestID)
	if len(decided) == 0 {
		return err
	}
	a.Decision = new(<-decided)
	a.Status = a.Decision.Decision
	return nil
}

// Get returns an approval in any state.
func (in *Inbox) Get(approvalID string) (*Approval, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.get(approvalID)
}

func (in *Inbox) get(approvalID string) (*Approval, error) {
	if id.Valid("apr", approvalID) {
		for _, name := range []string{openName(approvalID), closedName(approvalID)} {
			a := new(Approval)
			if err := in.memory.ReadJSON(name, a); err == nil {
				return a, in.expire(a)
			} else if !problem.Is(err, problem.NotFound) {
				return nil, err
			}
		}
	}
	return nil, problem.New(problem.NotFound, "there is no approval %q; `satchel approvals list` shows those that wait", approvalID)
}

func (in *Inbox) expire(a *Approval) error {
	if a.Status != Pending || time.Now().Before(a.ExpiresAt) {
		return nil
	}
	return in.settle(a, Expired, "", "")
}

// List returns the open approvals that have a status, oldest first. Any that
// are damaged come as an error beside the others, and cannot be approved.
func (in *Inbox) List(status string) ([]*Approval, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	all, err := readAll[*Approval](in.memory, openDir)
	return slices.DeleteFunc(all, func(a *Approval) bool {
		if a == nil || !id.Valid("apr", a.RequestID) {
			return true
		}
		err = errors.Join(err, in.expire(a))
		return a.Status != status
	}), err
}

// Decide records the owner's answer, once. unattended reports that this call
// decided it and no work is waiting, so the caller must see to what follows.
func (in *Inbox) Decide(approvalID, decision, by, reason string) (a *Approval, unattended bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	a, err = in.get(approvalID)
	if problem.Is(err, problem.Damaged) && decision != Approved { // denying it is the way to be rid of it
		a, err = &Approval{ApprovalRequest: event.ApprovalRequest{RequestID: approvalID, Status: Pending}}, nil
	}
	if err != nil {
		return nil, false, err
	}
	switch {
	case a.Status == decision && a.Decision != nil:
		in.wake(a) // the first try may have failed after it replaced the file
		return a, false, nil
	case a.Status == Expired:
		return nil, false, problem.New(problem.Conflict, "approval %s has expired and nothing was done; ask again", approvalID)
	case a.Status != Pending:
		return nil, false, problem.New(problem.Conflict, "approval %s was already %s", approvalID, a.Status)
	}
	_, waiting := in.waiters[approvalID]
	return a, !waiting, in.settle(a, decision, by, reason)
}

// CancelUnattended is Cancel for those that no work waits for.
func (in *Inbox) CancelUnattended(reason string, match func(*Approval) bool) error {
	return in.Cancel(reason, func(a *Approval) bool { return in.waiters[a.RequestID] == nil && match(a) })
}

// Cancel withdraws the pending approvals that match.
func (in *Inbox) Cancel(reason string, match func(*Approval) bool) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	all, _ := readAll[*Approval](in.memory, openDir) // a damaged one cannot be approved either
	for _, a := range all {
		if a != nil && id.Valid("apr", a.RequestID) && a.Status == Pending && match(a) {
			if err := in.settle(a, Cancelled, "", reason); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Inbox) settle(a *Approval, decision, by, reason string) error {
	defer in.Touch()
	a.Status = decision
	a.Decision = &event.ApprovalResult{
		RequestID: a.RequestID, Decision: decision, DecidedAt: time.Now().UTC(),
		ActorID: a.ActorID, DecidedBy: by, Reason: reason, CorrelationID: a.CorrelationID,
	}
	result, actor := auth.Cancelled, a.ActorID
	switch decision {
	case Approved:
		result = auth.Allowed
	case Denied:
		result = auth.Denied
	}
	if by != "" {
		actor = by
	}
	if err := in.record(a, "approval."+decision, actor, result); err != nil {
		return err
	}
	if err := in.memory.WriteJSON(openName(a.RequestID), a); err != nil {
		return err
	}
	in.wake(a)
	if decision != Approved {
		_ = in.Close(a.RequestID) // only tidying: the decision above is what counts
	}
	return nil
}

func (in *Inbox) wake(a *Approval) {
	if waiter, ok := in.waiters[a.RequestID]; ok {
		delete(in.waiters, a.RequestID)
		waiter <- *a.Decision // it has room for the one
	}
}

// Void is Close for an approval whose call has ended without using it. A full
// disk may refuse to file it, and then it is removed, or a restart would carry
// out what was said to have failed. The audit log keeps the decision.
func (in *Inbox) Void(approvalID string) error {
	if in.Close(approvalID) == nil {
		return nil
	}
	return in.memory.Remove(openName(approvalID))
}

// Close files a decided approval away. Closing an approved one uses it up: it
// fails for every caller but the first.
func (in *Inbox) Close(approvalID string) error {
	defer in.Touch()
	return in.memory.Rename(openName(approvalID), closedName(approvalID))
}

// IsOpen reports whether an approval has not been closed.
func (in *Inbox) IsOpen(approvalID string) bool {
	_, err := in.memory.Stat(openName(approvalID))
	return err == nil
}
