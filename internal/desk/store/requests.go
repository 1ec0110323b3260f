package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Request is an approved operation that staff carry out by hand. Its ID is that of its receipt.
type Request struct {
	ID, Tool, Account string
	Terms             jsontext.Value
	Created, Closed   time.Time
	ClosedBy          string
	// Earlier is when staff last finished one with the same tool, account and subject, if this one is open.
	Earlier time.Time
	// Subject is what it is about. It is only compared, and is not read back.
	Subject string
}

// AddRequest files a request, unless one of that tool, account and subject is open.
func (s *Store) AddRequest(ctx context.Context, r Request) (added bool, err error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", r.Tool, r.Account, r.Subject))
	rows, err := s.exec(ctx, s.durable, "INSERT INTO requests (id, tool, account, terms, digest, created_at, closed_by) VALUES ($1, $2, $3, $4, $5, $6, '') ON CONFLICT DO NOTHING",
		r.ID, r.Tool, r.Account, string(r.Terms), digest[:], millis(time.Now()))
	return rows == 1, err
}

// CloseRequest marks a request as dealt with, and reports whether it was open.
func (s *Store) CloseRequest(ctx context.Context, requestID, by string) (bool, error) {
	rows, err := s.exec(ctx, s.durable, "UPDATE requests SET closed_at = $2, closed_by = $3 WHERE id = $1 AND closed_at IS NULL", requestID, millis(time.Now()), by)
	return rows == 1, err
}

// Requests returns a page of the open requests or the closed ones, as AuditRecords does.
func (s *Store) Requests(ctx context.Context, open bool, before string) ([]Request, error) {
	state := "NOT NULL"
	if open {
		state = "NULL"
	}
	return list(ctx, s, func(r *Request) []any {
		return []any{&r.ID, &r.Tool, &r.Account, (*[]byte)(&r.Terms), moment{&r.Created}, moment{&r.Closed}, &r.ClosedBy, moment{&r.Earlier}}
	}, "SELECT id, tool, account, terms, created_at, closed_at, closed_by,"+
		" (SELECT MAX(other.closed_at) FROM requests other WHERE other.digest = requests.digest AND requests.closed_at IS NULL)"+
		" FROM requests WHERE closed_at IS "+state+" AND id < $1 ORDER BY id DESC LIMIT $2", upTo(before), PageSize)
}
