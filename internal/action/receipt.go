package action

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// A receipt stays in openReceipts until its outcome is known, so finding the
// unknown ones never means reading the others.
const openReceipts = "receipts/open"

// Receipt is one outside action. On the disk it is a log of its own: the
// intent, and then the outcome.
type Receipt struct {
	ID             string         `json:"id"`
	Tool           string         `json:"tool"`
	Outcome        string         `json:"outcome,omitzero"`
	ActorID        string         `json:"actor_id,omitzero"`
	Callers        []string       `json:"callers,omitempty"`
	Destination    string         `json:"destination,omitzero"`
	ConversationID string         `json:"conversation_id,omitzero"`
	CorrelationID  string         `json:"correlation_id,omitzero"`
	TaskID         string         `json:"task_id,omitzero"`
	StartedAt      time.Time      `json:"started_at,omitzero"`
	Arguments      jsontext.Value `json:"arguments,omitzero"`
	Account        *tool.Account  `json:"account,omitzero"`
	ApprovalID     string         `json:"approval_id,omitzero"`
	Operation      *tool.Proposal `json:"operation,omitzero"`
	// Approval is exactly what the company was sent, and is sent again.
	Approval *pap.Approval `json:"approval,omitzero"`
	// Charge is the money that was reserved for it, if any.
	Charge *spending.Charge `json:"charge,omitzero"`
	// Repeatable says that the other side acts once however often it is sent.
	Repeatable bool `json:"repeatable,omitzero"`

	FinishedAt time.Time      `json:"finished_at,omitzero"`
	Result     jsontext.Value `json:"result,omitzero"`
	// Late says that it ended after the work that asked for it, which never heard.
	Late bool `json:"late,omitzero"`
	// ResolvedBy is set if the owner, and not the other side, gave the outcome.
	ResolvedBy string `json:"resolved_by,omitzero"`
	// Damage names lines of its file that cannot be read.
	Damage string `json:"damage,omitzero"`
}

// Receipts is the receipts of one Memory.
type Receipts struct {
	memory   *memory.Memory
	audit    *auth.Audit
	spending *spending.Spending
	// finished tells those who show unknown outcomes to look again.
	finished func()
	// sending has the IDs of the receipts whose first answer is still awaited.
	sending sync.Map

	mu    sync.Mutex
	gates map[string]chan struct{}
}

// hold takes a tool's gate. Outside calls through one tool go one at a time, so
// that each sees whether the one before it ended unknown.
func (s *Receipts) hold(ctx context.Context, toolName string) (release func(), err error) {
	s.mu.Lock()
	if s.gates[toolName] == nil {
		s.gates[toolName] = make(chan struct{}, 1)
	}
	gate := s.gates[toolName]
	s.mu.Unlock()
	select {
	case gate <- struct{}{}:
		return func() { <-gate }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func openReceipt(receiptID string) string { return openReceipts + "/" + receiptID + ".jsonl" }

func closedReceipt(receiptID string) string {
	return "receipts/" + id.Time(receiptID).Format("2006-01") + "/" + receiptID + ".jsonl"
}

func (s *Receipts) begin(r *Receipt) error {
	r.StartedAt = time.Now().UTC()
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	s.sending.Store(r.ID, true)
	// Written whole and renamed into place, so there is never half an intent.
	return s.memory.WriteFile(openReceipt(r.ID), append(line, '\n'))
}

// discard forgets an intent that was not sent, or after which the other side only proposed terms.
func (s *Receipts) discard(r *Receipt) error {
	defer s.sending.Delete(r.ID)
	if err := s.memory.Remove(openReceipt(r.ID)); err != nil {
		return err
	}
	return s.closeCharge(r)
}

// chargeState returns what the receipt shows of the money reserved for it.
func (s *Receipts) chargeState(receiptID string) string {
	r, err := s.Get(receiptID)
	if problem.Is(err, problem.NotFound) {
		return spending.Released
	}
	if err != nil || r.Charge == nil {
		return spending.Reserved
	}
	return r.Charge.State
}

func (s *Receipts) closeCharge(r *Receipt) error {
	if r.Charge == nil {
		return nil
	}
	r.Charge.State = s.chargeState(r.ID)
	return s.spending.Close(*r.Charge)
}

func (s *Receipts) finish(r *Receipt, outcome string, result jsontext.Value, by string) error {
	defer s.finished()
	defer s.sending.Delete(r.ID)
	if len(result) > tool.MaxShown && r.TaskID == "" { // after a crash, a task goes on from this copy
		result = tool.Quote(plain.Start(tool.Text(result), tool.MaxShown) + "…")
	}
	r.Outcome, r.Result, r.ResolvedBy, r.FinishedAt = outcome, result, by, time.Now().UTC()
	err := s.memory.Append(openReceipt(r.ID), Receipt{ID: r.ID, Tool: r.Tool, Outcome: outcome, FinishedAt: r.FinishedAt, Result: result, ResolvedBy: by, Late: r.Late})
	if err != nil || outcome == Unknown {
		return err
	}
	return errors.Join(s.memory.Rename(openReceipt(r.ID), closedReceipt(r.ID)), s.closeCharge(r))
}

// Get returns a receipt. One with no outcome is Unknown, as it is while it is being sent.
func (s *Receipts) Get(receiptID string) (*Receipt, error) {
	if id.Valid("rcp", receiptID) {
		for _, name := range []string{openReceipt(receiptID), closedReceipt(receiptID)} {
			lines, damage, err := memory.ReadLog[Receipt](s.memory, name)
			if !problem.Is(err, problem.NotFound) {
				return merge(receiptID, lines, damage), err
			}
		}
	}
	return nil, problem.New(problem.NotFound, "there is no receipt %q; `satchel receipts list` shows them", receiptID)
}

func merge(receiptID string, lines []Receipt, damage []memory.Damage) *Receipt {
	r := &Receipt{StartedAt: id.Time(receiptID)}
	for _, line := range lines {
		if line.Outcome == "" {
			*r = line
		} else {
			r.Tool, r.Outcome, r.FinishedAt, r.Result, r.ResolvedBy, r.Late = line.Tool, line.Outcome, line.FinishedAt, line.Result, line.ResolvedBy, line.Late
		}
	}
	if r.ID = receiptID; r.Outcome != Done && r.Outcome != Failed {
		r.Outcome = Unknown
	}
	if r.Charge != nil {
		r.Charge.State = map[string]string{Done: spending.Settled, Failed: spending.Released, Unknown: spending.Reserved}[r.Outcome]
	}
	if len(damage) > 0 {
		r.Damage = damage[0].String()
	} else if r.Tool == "" {
		r.Damage = memory.Damage{File: openReceipt(receiptID), Line: 1}.String()
	}
	return r
}

func (s *Receipts) getAll(ids []string) ([]*Receipt, error) {
	var receipts []*Receipt
	for _, receiptID := range ids {
		r, err := s.Get(receiptID)
		if err == nil {
			receipts = append(receipts, r)
		} else if !problem.Is(err, problem.NotFound) { // discarded since it was listed
			return nil, err
		}
	}
	return receipts, nil
}

// Unknown returns the receipts with no outcome, oldest first.
func (s *Receipts) Unknown() ([]*Receipt, error) {
	return s.unknown(func(string) bool { return false })
}

// InDoubt is Unknown without the calls that are on their way, about which the owner has nothing to find out yet.
func (s *Receipts) InDoubt() ([]*Receipt, error) {
	return s.unknown(func(receiptID string) bool {
		_, sending := s.sending.Load(receiptID)
		return sending
	})
}

func (s *Receipts) unknown(except func(receiptID string) bool) ([]*Receipt, error) {
	ids, err := s.memory.IDs(openReceipts, "rcp", ".jsonl")
	receipts, getErr := s.getAll(slices.DeleteFunc(ids, except))
	return slices.DeleteFunc(receipts, func(r *Receipt) bool { return r.Outcome != Unknown }), errors.Join(err, getErr)
}

// List returns the newest receipts, and any older ones that are unknown, newest first.
func (s *Receipts) List(limit int) ([]*Receipt, error) {
	open, err := s.memory.IDs(openReceipts, "rcp", ".jsonl")
	if err != nil {
		return nil, err
	}
	ids := open
	for receiptID, err := range s.memory.Filed("receipts", "rcp", ".jsonl") {
		if len(ids) == len(open)+limit {
			break
		}
		if ids = append(ids, receiptID); err != nil {
			return nil, err
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	slices.Reverse(ids)
	return s.getAll(ids)
}

// Resolve records what someone found out about an unknown action.
func (s *Receipts) Resolve(ctx context.Context, receiptID string, wasDone bool, by string) (*Receipt, error) {
	r, err := s.Get(receiptID)
	if err != nil {
		return nil, err
	}
	release, err := s.hold(ctx, r.Tool) // it may only be unknown because it is being sent
	if err != nil {
		return nil, err
	}
	defer release()
	if r, err = s.Get(receiptID); err != nil {
		return nil, err
	}
	if r.Outcome != Unknown {
		return nil, problem.New(problem.Conflict, "receipt %s is not unknown: its outcome is %s", r.ID, r.Outcome)
	}
	outcome := Failed
	if wasDone {
		outcome = Done
	}
	if err := s.finish(r, outcome, nil, by); err != nil {
		return nil, err
	}
	return r, s.audit.Append(auth.Record{
		Event: "receipt.resolved", ActorID: by, Action: "configure", Resource: "tool:" + r.Tool, Result: auth.Completed,
		Reason: outcome, CorrelationID: r.CorrelationID, Details: auth.Details{ReceiptID: r.ID},
	})
}
