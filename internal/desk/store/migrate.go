package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

// A migration that has been released never changes: a change is a file with the next number.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies what is missing in one transaction, so replicas may start at once, and a failure changes nothing.
func (s *Store) migrate(ctx context.Context) error {
	tx, err := s.durable.BeginTx(ctx, nil)
	if err == nil {
		defer func() { _ = tx.Rollback() }() // after Commit it does nothing
		err = s.upgrade(ctx, tx)
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot use the database %s, which was left as it was: %w", s.dialect.name, err)
	}
	return nil
}

func (s *Store) upgrade(ctx context.Context, tx *sql.Tx) error {
	if s.dialect.exclude != "" {
		if _, err := tx.ExecContext(ctx, s.dialect.exclude); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS satchel_migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)"); err != nil {
		return err
	}
	var applied int
	if err := tx.QueryRowContext(ctx, "SELECT COALESCE(MAX(version), 0) FROM satchel_migrations").Scan(&applied); err != nil {
		return err
	}
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	if applied > len(names) {
		return fmt.Errorf("its tables are of version %d, and this satchel knows only up to %d; use a newer satchel", applied, len(names))
	}
	for i, name := range names[applied:] {
		text, _ := migrations.ReadFile(name) // it was just listed
		if _, err := tx.ExecContext(ctx, s.dialect.types.Replace(string(text))); err != nil {
			return fmt.Errorf("%s failed: %w; satchel needs a database of its own", name, err)
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO satchel_migrations VALUES ($1, $2)", applied+i+1, millis(time.Now())); err != nil {
			return err
		}
	}
	return tx.Commit()
}
