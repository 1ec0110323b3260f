package importer

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
	_ "modernc.org/sqlite" // the driver
	"modernc.org/sqlite/vfs"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Newer versions of OpenClaw keep sessions, schedules and credentials in SQLite.
func isDatabase(name string) bool {
	return path.Base(name) == "openclaw-agent.sqlite" || path.Base(name) == "openclaw.sqlite"
}

// database is one of them, open for reading.
type database struct {
	*sql.DB
	entry  *entry
	tables []string
}

// unpacked serves a database that has no name on the disk, since it holds secrets.
type unpacked struct {
	*io.SectionReader
	file *os.File
}

func (u unpacked) Open(name string) (fs.File, error) {
	if path.Base(name) != "db" {
		return nil, fs.ErrNotExist
	}
	return u, nil
}

func (u unpacked) Stat() (fs.FileInfo, error) { return u.file.Stat() }
func (unpacked) Close() error                 { return nil }

func (o *openClaw) database(e *entry, use func(database) error) error {
	// Reading a live database needs its write-ahead log. Without one, SQLite must not make one there.
	logged := slices.ContainsFunc(o.export.entries, func(other *entry) bool { return other.name == e.name+"-wal" && other.size > 0 })
	source := "file:" + (&url.URL{Path: e.disk}).EscapedPath() + "?mode=ro&_pragma=busy_timeout(5000)"
	if e.disk == "" {
		if logged {
			return problem.New(problem.Invalid, "%s was packed while OpenClaw ran, and its newest sessions are in another file; unpack the archive and give that folder", plain.Line(e.name))
		}
		f, err := o.export.seekable(e)
		if err != nil {
			return err
		}
		name, files, err := vfs.New(unpacked{io.NewSectionReader(f, 0, e.size), f})
		if err != nil {
			return err
		}
		defer func() { _ = files.Close() }() // it was only read
		source = "file:db?mode=ro&vfs=" + name
	}
	if !logged {
		source += "&immutable=1"
	}
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	d := database{DB: db, entry: e}
	err = o.rows(d, "", "SELECT name FROM sqlite_schema", func(row [][]byte) { d.tables = append(d.tables, string(row[0])) })
	if err == nil {
		err = use(d)
	}
	o.advance(e.size)
	return errors.Join(err, db.Close())
}

// rows runs a query, if this version has the table.
func (o *openClaw) rows(d database, table, query string, use func(row [][]byte)) error {
	if table != "" && !slices.Contains(d.tables, table) {
		return nil
	}
	rows, err := d.QueryContext(o.ctx, query)
	if err != nil {
		return cmp.Or(o.failure(), unreadable(d.entry.name, err))
	}
	defer func() { _ = rows.Close() }() // Err reports it
	columns, err := rows.Columns()
	for err == nil && o.failure() == nil && rows.Next() {
		row, into := make([][]byte, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err = rows.Scan(into...); err == nil {
			use(row)
		}
	}
	if err = cmp.Or(err, rows.Err()); err != nil {
		err = unreadable(d.entry.name, err)
	}
	return cmp.Or(o.failure(), err)
}

// storedSettings checks a database, and reads all of it but the transcripts.
func (o *openClaw) storedSettings(d database) error {
	learn := func(row [][]byte) {
		var decoded any
		_ = json.Unmarshal(row[0], &decoded, tolerant()) // OpenClaw could not use it either
		o.secrets.learn("", decoded, false)
	}
	return cmp.Or(
		o.rows(d, "", "PRAGMA quick_check(1)", func(row [][]byte) {
			if string(row[0]) != "ok" {
				o.fail(unreadable(d.entry.name, errors.New("SQLite's check failed")))
			}
		}),
		o.rows(d, "auth_profile_store", "SELECT store_json FROM auth_profile_store", learn),
		o.rows(d, "mcp_oauth_stores", "SELECT store_json FROM mcp_oauth_stores", learn),
		o.rows(d, "secret_store_entries", "SELECT value FROM secret_store_entries WHERE kind = 'secret'", func(row [][]byte) { o.secrets.add(string(row[0])) }),
		o.rows(d, "cron_jobs", "SELECT job_json FROM cron_jobs ORDER BY job_id", func(row [][]byte) {
			learn(row)
			o.schedules = append(o.schedules, row[0])
		}),
		o.rows(d, "session_nodes", "SELECT current_session_id, coalesce(label, display_name) FROM session_nodes", func(row [][]byte) {
			o.titles[string(row[0])] = string(row[1])
		}),
	)
}

func (o *openClaw) storedSessions(d database) error {
	o.skip(d.entry.name+": all but sessions and schedules", notCopied)
	unzip, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxRecord))
	if err != nil {
		return err
	}
	defer unzip.Close()
	compressed := "NULL" // before events could be compressed
	err = o.rows(d, "transcript_events", "SELECT name FROM pragma_table_info('transcript_events') WHERE name = 'event_zstd'", func([][]byte) { compressed = "event_zstd" })
	if err != nil {
		return err
	}
	var s *session
	var sessionID []byte
	err = o.rows(d, "transcript_events", "SELECT session_id, event_json, "+compressed+" FROM transcript_events ORDER BY session_id, seq", func(row [][]byte) {
		if s == nil || !bytes.Equal(row[0], sessionID) {
			if s != nil {
				s.end()
			}
			sessionID = row[0]
			s = o.newSession(d.entry, "the session "+string(sessionID), string(sessionID))
		}
		if row[2] != nil {
			var err error
			if row[1], err = unzip.DecodeAll(row[2], nil); err != nil {
				o.skip("an event of "+s.where, "it is cut short or damaged")
			}
		}
		s.add(row[1])
	})
	if err != nil {
		return err
	}
	if s != nil {
		s.end()
	}
	return cmp.Or(
		o.rows(d, "session_transcript_archives", "SELECT session_id, reason, encoding, archive_blob FROM session_transcript_archives ORDER BY created_at", func(row [][]byte) {
			name := string(row[0]) + ".jsonl"
			if string(row[1]) == "deleted" {
				o.skip("the session "+string(row[0]), "it was deleted in OpenClaw")
				return
			}
			if string(row[2]) == "zstd" {
				name += ".zst"
			}
			o.fail(o.transcript(d.entry, name, bytes.NewReader(row[3])))
		}),
		o.rows(d, "session_transcript_cold_archives", "SELECT session_id FROM session_transcript_cold_archives", func(row [][]byte) {
			o.skip("the session "+string(row[0]), "OpenClaw has moved it to cold storage; open it there, and import again")
		}),
	)
}
