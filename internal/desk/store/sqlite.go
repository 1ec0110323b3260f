package store

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver

	"github.com/satchel/satchel/internal/problem"
)

const sqliteReaders = 8

func openSQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = createPrivately(path)
	}
	if err != nil {
		return nil, problem.New(problem.Storage, "cannot make the database: %w; choose another place with --database", err)
	}
	open := func(connections int, settings string) *pool {
		// Without fullfsync, what macOS calls synced is still in the drive's cache.
		name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&_pragma=fullfsync(on)&_pragma=foreign_keys(on)&" + settings}
		db, _ := sql.Open("sqlite", name.String()) // it fails only without the driver
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return &pool{DB: db}
	}
	s := &Store{
		dialect: dialect{name: path, types: strings.NewReplacer("{name}", "TEXT", "{bytes}", "BLOB", "{compact}", "WITHOUT ROWID")},
		// What retention deletes is overwritten, and not left in free pages.
		durable: open(1, "_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=secure_delete(on)&_txlock=immediate"),
		quick:   open(1, "_pragma=synchronous(normal)"),
		reader:  open(sqliteReaders, "_pragma=query_only(on)"),
		writing: new(sync.Mutex),
	}
	s.close = func() error { return errors.Join(s.reader.Close(), s.quick.Close(), s.durable.Close()) }
	return s, nil
}

// createPrivately makes the file if there is none. SQLite gives its journal the same mode.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Only a new file is opened: closing one that this process has in use would drop SQLite's locks on it.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// File returns the path of an SQLite database, or "".
func (s *Store) File() string {
	if s.writing == nil {
		return ""
	}
	return s.dialect.name
}
