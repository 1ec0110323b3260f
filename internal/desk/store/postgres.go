package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/satchel/satchel/internal/problem"
)

// postgresConnections is how many one replica opens, besides the one that listens.
const postgresConnections = 16

func openPostgres(ctx context.Context, url string) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil { // its text may quote the password
		return nil, problem.New(problem.Invalid, "--database is not a URL that PostgreSQL takes, such as postgres://USER@HOST/NAME?sslmode=verify-full; check too that the files which it names can be read")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	listener, err := subscribe(ctx, config)
	if err != nil {
		return nil, problem.New(problem.Storage, "cannot reach the database: %w", err)
	}
	db := &pool{DB: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// A replica that freezes in a transaction must not keep its locks from the others.
		// A claim that a crash could undo might be performed twice, so no setting may answer a commit early.
		_, err := conn.Exec(ctx, "SET idle_in_transaction_session_timeout = '"+patience.String()+"';"+
			"SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'")
		return err
	}))}
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	s := &Store{reader: db, durable: db, quick: db, dialect: dialect{
		name:       config.Database,
		types:      strings.NewReplacer("{name}", `TEXT COLLATE "C"`, "{bytes}", "BYTEA", "{compact}", ""),
		exclude:    "SELECT pg_advisory_xact_lock(hashtext('satchel_migrations'))",
		skipLocked: " FOR UPDATE SKIP LOCKED",
		notify:     "SELECT pg_notify('satchel', $1)",
	}}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.relay(life, config, listener)
	}()
	s.close = func() error {
		stop()
		<-ended
		return db.Close()
	}
	return s, nil
}

func subscribe(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "LISTEN satchel"); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// relay passes notices on to the hub until ctx ends, and connects again whenever it must.
func (s *Store) relay(ctx context.Context, config *pgx.ConnConfig, conn *pgx.Conn) {
	for {
		for s.hear(ctx, conn) == nil {
		}
		_ = conn.Close(ctx)                                             // it is broken, or no longer wanted
		for conn = nil; conn == nil; conn, _ = subscribe(ctx, config) { // requests report a database that stays away
			select {
			case <-ctx.Done():
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
		s.hub.send("")
	}
}

// hear waits for one notice. After a silence it makes sure that the connection still lives.
func (s *Store) hear(ctx context.Context, conn *pgx.Conn) error {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	notice, err := conn.WaitForNotification(waiting)
	if err == nil {
		s.hub.send(notice.Payload)
	}
	if !errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return conn.Ping(asking)
}
