package search

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/satchel/satchel/internal/memory"
)

// layout changes whenever the tables, the passages or the words of a text do,
// so that an index from another release is rebuilt.
const layout = 3

// There is no journal: it would hold copies of deleted text, and an index that
// a crash tore is known by its seal and rebuilt. Large pages make a scrub faster.
const settings = "_pragma=page_size(16384)&_pragma=journal_mode(off)&_pragma=synchronous(off)&_pragma=locking_mode(exclusive)&_pragma=cache_size(-16000)"

const schema = `
CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY, packed);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, text, section, message, role, at);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector);
CREATE TABLE IF NOT EXISTS embedder (name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, content='', columnsize=0, tokenize='porter ascii');`

// A passage's ID is its source's ID followed by its number there, so that a
// word's passages come grouped by source. Number 0 holds the source's name.
const (
	numberBits  = 20
	maxPassages = 1<<numberBits - 1
)

// storeError is a failure of the index itself, which a new one may not have.
type storeError struct{ error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return storeError{err}
}

// store is the database, and all its sources in memory.
type store struct {
	dir        string
	db         *sql.DB
	statements map[string]*sql.Stmt
	// writing says that a transaction is open.
	writing bool

	byPath map[string]*source
	byID   []*source // with gaps
	// unread is those whose text is not in the index.
	unread map[*source]bool
	// size and passages are the sums over all sources.
	size, passages int64
}

func storeDir(m *memory.Memory) string { return filepath.Join(m.Dir, memory.IndexDir) }

func indexFile(dir string) string { return filepath.Join(dir, "index.db") }

func sealFile(dir string) string { return filepath.Join(dir, "seal") }

// sealOf describes the database's file. SQLite has no checksums, and would
// answer wrongly from many a damaged file. So one that anything else has
// written, or that a crash left half written, is not used at all.
func sealOf(dir string) string {
	info, err := os.Lstat(indexFile(dir))
	if err != nil {
		return ""
	}
	return fmt.Sprintln(layout, stampOf(info))
}

func sealed(dir string) bool {
	seal, _ := os.ReadFile(sealFile(dir)) // without one, it is not sealed
	return len(seal) > 0 && string(seal) == sealOf(dir)
}

// discard removes the index, durably.
func discard(dir string) error {
	cache := filepath.Dir(dir)
	info, err := os.Stat(cache)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !info.IsDir():
		return os.Remove(cache)
	}
	return errors.Join(os.RemoveAll(dir), flush(cache))
}

func openStore(dir string) (*store, error) {
	fresh := !sealed(dir)
	if fresh {
		if err := errors.Join(discard(dir), os.MkdirAll(dir, 0o700), os.WriteFile(indexFile(dir), nil, 0o600)); err != nil {
			return nil, failed(err)
		}
	}
	s := &store{dir: dir, unread: map[*source]bool{}}
	if err := s.connect(); err != nil {
		return nil, err
	}
	var err error
	if fresh {
		err = errors.Join(s.exec(schema), s.commit())
	}
	if err = errors.Join(err, s.load()); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// load takes many sources as one value, which is several times faster than as rows.
func (s *store) load() error {
	const atOnce = 1000
	var last, count int
	var packed string
	err := s.each(func() {}, []any{&last}, "SELECT coalesce(max(id), 0) FROM sources")
	s.byPath, s.byID = make(map[string]*source, last), make([]*source, 0, last+1)
	for first := 0; first <= last && err == nil; first += atOnce {
		err = s.each(func() {}, []any{&count, &packed}, "SELECT count(*), coalesce(group_concat(packed, ''), '') FROM sources WHERE id >= ? AND id < ?", first, first+atOnce)
		sources, rest := make([]source, count), unpacker(packed)
		for i := range sources {
			if sources[i] = rest.source(); sources[i].path == "" || sources[i].id < 0 || sources[i].id > int64(last) {
				return failed(errors.New("its list of sources is damaged"))
			}
			s.add(&sources[i])
		}
	}
	return err
}

func (s *store) connect() (err error) {
	s.statements = map[string]*sql.Stmt{}
	if s.db, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: indexFile(s.dir), RawQuery: settings}).String()); err == nil {
		s.db.SetMaxOpenConns(1) // so that a transaction is a matter of BEGIN and COMMIT
	}
	return failed(err)
}

func (s *store) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = s.statements[query]; statement == nil {
		statement, err = s.db.Prepare(query)
		s.statements[query] = statement
	}
	return statement, err
}

// exec makes a change, which holds after commit.
func (s *store) exec(query string, args ...any) error {
	if !s.writing {
		if _, err := s.db.Exec("BEGIN"); err != nil {
			return failed(err)
		}
		s.writing = true
	}
	statement, err := s.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return failed(err)
}

// each scans each row of a query into columns, and calls row.
func (s *store) each(row func(), columns []any, query string, args ...any) error {
	statement, err := s.prepare(query)
	if err != nil {
		return failed(err)
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return failed(err)
	}
	for rows.Next() {
		if err = rows.Scan(columns...); err != nil {
			break
		}
		row()
	}
	return failed(errors.Join(err, rows.Err(), rows.Close()))
}

func (s *store) commit() error {
	if !s.writing {
		return nil
	}
	if err := s.finish(); err != nil {
		return err
	}
	return s.seal()
}

// finish ends the transaction, and leaves the file unsealed.
func (s *store) finish() error {
	s.writing = false
	_, err := s.db.Exec("COMMIT")
	return failed(err)
}

// seal vouches for the file, once it is on the disk.
func (s *store) seal() error {
	err := flush(indexFile(s.dir))
	if err == nil {
		err = os.WriteFile(sealFile(s.dir), []byte(sealOf(s.dir)), 0o600)
	}
	return failed(err)
}

func flush(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

func (s *store) add(src *source) {
	for int64(len(s.byID)) <= src.id {
		s.byID = append(s.byID, nil)
	}
	s.byID[src.id], s.byPath[src.path] = src, src
	if src.unread != "" {
		s.unread[src] = true
	}
	s.size, s.passages = s.size+src.size, s.passages+int64(src.passages)
}

func (s *store) remove(src *source) {
	s.byID[src.id] = nil
	delete(s.byPath, src.path)
	delete(s.unread, src)
	s.size, s.passages = s.size-src.size, s.passages-int64(src.passages)
}

// read returns the passages with IDs from first to last.
func (s *store) read(first, last int64) (passages []passage, err error) {
	var p passage
	err = s.each(func() { passages = append(passages, p) }, []any{&p.text, &p.section, &p.message, &p.role, &p.at},
		"SELECT text, section, message, role, at FROM passages WHERE id BETWEEN ? AND ?", first, last)
	return passages, err
}

// put saves a source with its passages, of which the first is its name.
func (s *store) put(src *source, passages []passage) error {
	old := s.byPath[src.path]
	if src.id, src.passages = int64(len(s.byID)), len(passages)-1; old != nil {
		src.id = old.id
		s.remove(old)
	}
	for _, p := range passages[1:] {
		src.size += int64(len(p.text))
	}
	s.add(src)
	if err := s.replace(src, old != nil, passages); err != nil || old != nil && *old == *src {
		return err
	}
	return s.exec("REPLACE INTO sources VALUES (?, ?)", src.id, src.pack())
}

// replace writes only the passages that differ, so that a journal or a
// conversation that grows is not indexed, or embedded, again from its start.
func (s *store) replace(src *source, existed bool, passages []passage) (err error) {
	var old []passage
	if existed {
		old, err = s.read(src.passageID(0), src.passageID(maxPassages))
	}
	for n := 0; n < max(len(old), len(passages)) && err == nil; n++ {
		id := src.passageID(n)
		if n < len(old) && n < len(passages) && old[n] == passages[n] {
			continue
		}
		if n < len(old) {
			err = errors.Join(s.exec("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", id, old[n].indexed()),
				s.exec("DELETE FROM passages WHERE id = ?", id), s.exec("DELETE FROM vectors WHERE id = ?", id))
		}
		if n < len(passages) {
			p := passages[n]
			err = errors.Join(err, s.exec("INSERT INTO words (rowid, text) VALUES (?, ?)", id, p.indexed()),
				s.exec("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", id, p.text, p.section, p.message, p.role, p.at))
		}
	}
	return err
}

// drop removes the sources that are gone.
func (s *store) drop(sources []*source, gone func(*source) bool) (err error) {
	for _, src := range sources {
		if src != nil && err == nil && gone(src) {
			s.remove(src)
			err = errors.Join(s.replace(src, true, nil), s.exec("DELETE FROM sources WHERE id = ?", src.id))
		}
	}
	return err
}

// matching returns, in order, the IDs of the passages that an FTS5 expression
// matches. They come as one value, which is several times faster than as rows.
func (s *store) matching(expression string) (ids []int64, err error) {
	var list string
	if err := s.each(func() {}, []any{&list}, "SELECT coalesce(group_concat(rowid), '') FROM words WHERE words MATCH ?", expression); err != nil || list == "" {
		return nil, err
	}
	ids = make([]int64, 0, strings.Count(list, ",")+1)
	for number := range strings.SplitSeq(list, ",") {
		id, err := strconv.ParseInt(number, 10, 64)
		if err != nil || s.sourceOf(id) == nil {
			return nil, failed(errors.New("it lists a passage that it does not hold"))
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// sourceOf returns the source of a passage, or nil if there is no such passage.
func (s *store) sourceOf(id int64) *source {
	if i := id >> numberBits; i >= 0 && i < int64(len(s.byID)) && s.byID[i] != nil && numberOf(id) <= s.byID[i].passages {
		return s.byID[i]
	}
	return nil
}

func numberOf(id int64) int { return int(id & maxPassages) }
