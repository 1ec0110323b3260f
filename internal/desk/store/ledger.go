package store

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// PageSize is the most rows in one page of a listing.
const PageSize = 50

// Receipt is what is known of the one attempt at an operation.
type Receipt struct {
	ID, Outcome string
	// Result is the tool's answer, or why there is none.
	Result, ResolvedBy string
	Started, Finished  time.Time
}

const insertReceipt = `INSERT INTO receipts (id, operation_id, tool, account, conversation_id, terms, approval, outcome, result, resolved_by, started_at, finished_at)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, '', $9, $10, $11)`

// Begin is that of action.Ledger. It refuses a second receipt for one operation.
func (s *Store) Begin(r *action.Receipt) error {
	approval, err := json.Marshal(r.Approval)
	if err != nil {
		return err
	}
	_, err = s.exec(context.Background(), s.durable, insertReceipt,
		r.ID, r.Operation.ID, r.Tool, r.ActorID, r.ConversationID, string(r.Arguments), string(approval), action.Unknown, "", millis(time.Now()), nil)
	return err
}

// Finish is that of action.Ledger. What the tool answered replaces what staff may have supposed meanwhile.
func (s *Store) Finish(r *action.Receipt, outcome string, result jsontext.Value) error {
	_, err := s.exec(context.Background(), s.durable,
		"UPDATE receipts SET outcome = $2, result = $3, finished_at = $4, resolved_by = '' WHERE id = $1 AND (resolved_by = '' OR $2 <> 'unknown')",
		r.ID, outcome, plain.Text(plain.Start(tool.Text(result), tool.MaxShown)), millis(time.Now()))
	return err
}

// Resolve records what staff found out about an operation. If it has no
// receipt it gets one, so that a replica which had only stalled cannot start it after all.
func (s *Store) Resolve(ctx context.Context, operationID, outcome, by string) error {
	now := millis(time.Now())
	_, err := s.exec(ctx, s.durable, insertReceipt+" ON CONFLICT (operation_id) DO UPDATE SET outcome = $8, resolved_by = $9, finished_at = $11 WHERE receipts.outcome = 'unknown'",
		id.New("rcp"), operationID, "", "", "", "null", "null", outcome, by, now, now)
	return err
}

// Receipt returns an operation's receipt. It has no ID if the tool was never started.
func (s *Store) Receipt(ctx context.Context, operationID string) (Receipt, error) {
	return first(ctx, s, func(r *Receipt) []any {
		return []any{&r.ID, &r.Outcome, &r.Result, &r.ResolvedBy, moment{&r.Started}, moment{&r.Finished}}
	}, "SELECT id, outcome, result, resolved_by, started_at, finished_at FROM receipts WHERE operation_id = $1", operationID)
}

// Audit is that of action.Ledger. It leaves out the reads of those who are not
// signed in: they touch nobody's data, and anyone could fill the disk with them.
func (s *Store) Audit(r auth.Record) error {
	if r.ActorID == "" && r.Details.ReceiptID == "" && r.Result != auth.Denied {
		return nil
	}
	if r.Action == auth.Execute { // a tool's call either only read, or has a receipt on the disk
		return s.calls.add(r, func(all []auth.Record) error { return s.insertAudit(s.quick, all...) })
	}
	return s.insertAudit(s.durable, r)
}

func (s *Store) insertAudit(p *pool, records ...auth.Record) error {
	const columns = 9
	args := make([]any, 0, columns*len(records))
	for _, r := range records {
		args = append(args, id.New("aud"), millis(time.Now()), r.Event, r.ActorID, r.Resource, r.Result, r.Reason, r.CorrelationID, r.Details.ReceiptID)
	}
	_, err := s.exec(context.Background(), p,
		"INSERT INTO audit (id, occurred_at, event, actor, resource, result, reason, correlation_id, receipt_id) VALUES "+placeholders(len(args), columns), args...)
	return err
}

// AuditRecords returns a page of the audit log, newest first. before is the ID of the last on the page before, or "".
func (s *Store) AuditRecords(ctx context.Context, before string) ([]auth.Record, error) {
	return list(ctx, s, func(r *auth.Record) []any {
		return []any{&r.ID, moment{&r.OccurredAt}, &r.Event, &r.ActorID, &r.Resource, &r.Result, &r.Reason, &r.CorrelationID, &r.Details.ReceiptID}
	}, "SELECT id, occurred_at, event, actor, resource, result, reason, correlation_id, receipt_id FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2", upTo(before), PageSize)
}

// upTo makes "" a bound above every ID.
func upTo(before string) string {
	if before == "" {
		return "~"
	}
	return before
}
