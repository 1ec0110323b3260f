package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/id"
)

// sweepBatch keeps each deletion short, since other writers may be waiting.
const sweepBatch = 2000

// seenStretch is how many first bytes of digests one stretch has.
const seenStretch = 8

// Sweep is that of company.Store. It also removes the sessions and counters that have run out.
func (s *Store) Sweep(ctx context.Context, cutoff time.Time) error {
	before := cutoff.UnixMilli()
	var err error
	// No index says which digests have expired, so each deletion gets one stretch of them to read.
	for start := 0; start < 256 && err == nil; start += seenStretch {
		end := append([]byte{byte(start + seenStretch - 1)}, bytes.Repeat([]byte{0xff}, 15)...)
		err = s.remove(ctx, s.quick, "seen", "digest", "expires_at < $1 AND digest BETWEEN $2 AND $3", before, []byte{byte(start)}, end)
	}
	return errors.Join(err,
		s.remove(ctx, s.durable, "records", "kind, key", "expires_at < $1", before),
		s.remove(ctx, s.durable, "sessions", "digest", "expires_at < $1", before),
		s.remove(ctx, s.durable, "counters", "name, expires_at", "expires_at < $1", before),
	)
}

// Forget removes the receipts, requests and audit records that ended before a time. What still waits for staff stays.
func (s *Store) Forget(ctx context.Context, cutoff time.Time) error {
	before := cutoff.UnixMilli()
	return errors.Join(
		s.remove(ctx, s.durable, "receipts", "id", "finished_at < $1 AND outcome <> 'unknown'", before),
		s.remove(ctx, s.durable, "requests", "id", "closed_at < $1", before),
		s.remove(ctx, s.durable, "audit", "id", "id < $1", id.Derived("aud", cutoff, "")),
	)
}

// remove may run on every replica at once: each takes the rows that no other holds.
func (s *Store) remove(ctx context.Context, p *pool, table, key, condition string, args ...any) error {
	query := fmt.Sprintf("DELETE FROM %[1]s WHERE (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE %[3]s LIMIT %[4]d%[5]s)", table, key, condition, sweepBatch, s.dialect.skipLocked)
	for {
		if removed, err := s.exec(ctx, p, query, args...); err != nil || removed < sweepBatch || ctx.Err() != nil {
			return err
		}
	}
}
