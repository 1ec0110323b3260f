// Package store is the database of a published company: the protocol's state,
// as a company.Store, and beside it accounts, receipts, audit and counters.
//
// The same statements run on SQLite, for one process, and on PostgreSQL, for
// any number. Each rule that replicas must agree on is a constraint or a
// condition in one statement, so the database is their only coordination.
package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// patience bounds a statement, so that a database which has gone silent fails requests and does not gather them.
const patience = 30 * time.Second

// Store is an open database.
type Store struct {
	dialect dialect
	// A write to durable is on the disk when it returns. One to quick survives
	// the process, and with SQLite reaches the disk with the next durable one.
	reader, durable, quick *pool
	// writing, unless nil, lines up the writers of a database that takes one at a time.
	writing *sync.Mutex
	// Every request makes these writes.
	sightings batch[sighting]
	calls     batch[auth.Record]
	hub       hub
	close     func() error
}

// dialect is all that the two databases do not share.
type dialect struct {
	name string
	// types fills in the names in braces in a migration.
	types *strings.Replacer
	// exclude, unless "", keeps other processes from migrating until the transaction ends.
	exclude string
	// skipLocked ends a SELECT that must not wait for another writer.
	skipLocked string
	// notify, unless "", reaches the other replicas.
	notify string
}

// Open opens a postgres:// URL or the path of an SQLite file, and brings its tables up to date.
func Open(ctx context.Context, location string) (s *Store, err error) {
	path, isFile := PathOf(location)
	switch scheme, _, _ := strings.Cut(location, "://"); {
	case isFile && (strings.Contains(path, "host=") || strings.Contains(path, "dbname=")): // it is not quoted, since it may hold a password
		return nil, problem.New(problem.Invalid, "--database takes PostgreSQL's settings as a URL, such as postgres://USER@HOST/NAME, and not as keywords")
	case isFile:
		s, err = openSQLite(path)
	case scheme == "postgres" || scheme == "postgresql":
		s, err = openPostgres(ctx, location)
	default:
		return nil, problem.New(problem.Invalid, "--database takes a postgres:// URL or the path of an SQLite file, and not %s://", scheme)
	}
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// PathOf returns the file that a location names, unless it is a server's.
func PathOf(location string) (path string, isFile bool) {
	path = strings.TrimPrefix(location, "sqlite://")
	return path, !strings.Contains(path, "://")
}

// Close closes it.
func (s *Store) Close() error { return s.close() }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.reader.PingContext(ctx) }

// Connections returns how many connections are in use.
func (s *Store) Connections() int { return s.reader.Stats().InUse }

// pool is connections, and the statements that have been prepared on them.
type pool struct {
	*sql.DB
	statements sync.Map
}

func (p *pool) prepared(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := p.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	known, _ := p.statements.LoadOrStore(query, statement) // the loser of a race is closed with the pool
	return known.(*sql.Stmt), nil
}

// bound frees a statement from its caller's cancellation, which would leave a write's fate unknown, and cost a connection.
func (s *Store) bound(ctx context.Context) (context.Context, func()) {
	if ctx = context.WithoutCancel(ctx); s.writing != nil {
		return ctx, func() {} // SQLite has no network to go silent, and a deadline costs it a goroutine
	}
	return context.WithTimeout(ctx, patience)
}

func (s *Store) turn() (done func()) {
	if s.writing == nil {
		return func() {}
	}
	s.writing.Lock()
	return s.writing.Unlock
}

// executor runs a statement, and returns how many rows it changed.
type executor func(query string, args ...any) (int64, error)

func changed(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *Store) exec(ctx context.Context, p *pool, query string, args ...any) (int64, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	defer s.turn()()
	statement, err := p.prepared(ctx, query)
	if err != nil {
		return 0, err
	}
	return changed(statement.ExecContext(ctx, args...))
}

// transact makes all of the changes durably, or none.
func (s *Store) transact(ctx context.Context, change func(executor) error) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	defer s.turn()()
	tx, err := s.durable.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after Commit it does nothing
	if err := change(func(query string, args ...any) (int64, error) { return changed(tx.ExecContext(ctx, query, args...)) }); err != nil {
		return err
	}
	return tx.Commit()
}

// list runs a query. fields returns where in a T each column goes.
func list[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	return listFrom(ctx, s, s.reader, fields, query, args...)
}

func listFrom[T any](ctx context.Context, s *Store, p *pool, fields func(*T) []any, query string, args ...any) (all []T, err error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	statement, err := p.prepared(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		all = append(all, *new(T))
		err = rows.Scan(fields(&all[len(all)-1])...)
	}
	return all, errors.Join(err, rows.Err(), rows.Close())
}

// first is list for at most one row. Without one, it returns the zero T.
func first[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) (T, error) {
	return firstOf(list(ctx, s, fields, query, args...))
}

func firstOf[T any](all []T, err error) (row T, _ error) {
	if err == nil && len(all) > 0 {
		row = all[0]
	}
	return row, err
}

func only[T any](value *T) []any { return []any{value} }

// millis is a time as it is stored. The zero time is NULL.
func millis(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMilli(), Valid: !t.IsZero()}
}

// moment scans what millis stored.
type moment struct{ *time.Time }

func (m moment) Scan(value any) error {
	if stored, ok := value.(int64); ok {
		*m.Time = time.UnixMilli(stored).UTC()
	}
	return nil
}
