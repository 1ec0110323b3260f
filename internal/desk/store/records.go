package store

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/pap/company"
)

const selectRecords = "SELECT kind, key, version, listing, ordinal, expires_at, value FROM records WHERE kind = $1"

func recordFields(r *company.Record) []any {
	return []any{&r.Kind, &r.Key, &r.Version, &r.Index, &r.Order, moment{&r.Expires}, &r.Value}
}

// Get is that of company.Store.
func (s *Store) Get(ctx context.Context, kind, key string) (company.Record, error) {
	// With SQLite, each request writes through quick, and a write empties the cache of every other connection.
	return firstOf(listFrom(ctx, s, s.quick, recordFields, selectRecords+" AND key = $2", kind, key))
}

// List is that of company.Store.
func (s *Store) List(ctx context.Context, q company.Query) ([]company.Record, error) {
	query, args := selectRecords, []any{q.Kind, q.Limit}
	if q.Index != "" {
		query, args = query+" AND listing = $3", append(args, q.Index)
	}
	beyond, direction := ">", "ASC"
	if q.Descending {
		beyond, direction = "<", "DESC"
	}
	if q.After != nil {
		args = append(args, q.After.Order, q.After.Key)
		query += fmt.Sprintf(" AND (ordinal, key) %s ($%d, $%d)", beyond, len(args)-1, len(args))
	}
	return list(ctx, s, recordFields, query+" ORDER BY ordinal "+direction+", key "+direction+" LIMIT $2", args...)
}

// Commit is that of company.Store.
func (s *Store) Commit(ctx context.Context, writes ...company.Write) error {
	if len(writes) == 1 { // a statement is a transaction, and saves two round trips
		return apply(func(query string, args ...any) (int64, error) { return s.exec(ctx, s.durable, query, args...) }, writes[0])
	}
	return s.transact(ctx, func(exec executor) error {
		for _, w := range writes {
			if err := apply(exec, w); err != nil {
				return err
			}
		}
		return nil
	})
}

// apply makes one write. Its condition is in the statement, so of two writers that read one version, the second changes no row.
func apply(exec executor, w company.Write) (err error) {
	var rows int64
	want := int64(1)
	columns := []any{w.Kind, w.Key, w.Version, w.Index, w.Order, millis(w.Expires), string(w.Value)}
	switch {
	case w.Previous == 0 && w.Version == 0:
		want = 0
		rows, err = exec("UPDATE records SET version = version WHERE kind = $1 AND key = $2", w.Kind, w.Key)
	case w.Previous == 0:
		rows, err = exec("INSERT INTO records (kind, key, version, listing, ordinal, expires_at, value) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING", columns...)
	case w.Version == 0:
		rows, err = exec("DELETE FROM records WHERE kind = $1 AND key = $2 AND version = $3", w.Kind, w.Key, w.Previous)
	default:
		rows, err = exec("UPDATE records SET version = $3, listing = $4, ordinal = $5, expires_at = $6, value = $7 WHERE kind = $1 AND key = $2 AND version = $8", append(columns, w.Previous)...)
	}
	if err == nil && rows != want {
		return company.ErrConflict
	}
	return err
}
