package memory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

const purgesName = "protected/purges.jsonl"

// purge is the record that lets a purge be repeated on an older backup. It has
// only a digest of the path, since a name can be as private as a text.
type purge struct {
	ID     string    `json:"id"`
	At     time.Time `json:"at"`
	Digest string    `json:"path_sha256"`
}

func pathDigest(name string) string {
	sum := sha256.Sum256([]byte(norm.NFC.String(name)))
	return hex.EncodeToString(sum[:])
}

// ParseItem checks the name of a document, a folder of them or a conversation,
// which may be given by its ID. It returns the path from the Memory's root.
func ParseItem(name string) (string, error) {
	if conversationID := ConversationOf(name); conversationID != "" {
		return "conversations/" + conversationID + ".jsonl", nil
	}
	p, err := ParsePath(name)
	if problem.Is(err, problem.NotPermitted) {
		err = problem.New(problem.Invalid, "%w; a conversation is named by its ID", err)
	}
	return p.String(), err
}

// ConversationOf returns the ID of the conversation that an item is, or "".
func ConversationOf(item string) string {
	if name := strings.TrimSuffix(strings.TrimPrefix(strings.TrimLeft(item, "/"), "conversations/"), ".jsonl"); id.Valid("conv", name) {
		return name
	}
	return ""
}

// Purged is what a purge removed, and what it did not.
type Purged struct {
	Path     string `json:"path"`
	Files    int    `json:"files"`
	Versions int    `json:"versions"`
	Quotes
	// Git says that the folder is a git repository, whose commits may hold the item.
	Git bool `json:"git,omitzero"`
	// Absent says that nothing of that name was in the folder or in history.
	Absent bool `json:"absent,omitzero"`
}

// traces is where some items are in the folder.
type traces struct {
	tops      []string // the items themselves
	files     []string // every file in them
	histories []traced
}

// traced is a history directory, with the records that are of other documents.
type traced struct {
	dir      string
	versions int
	others   []Version
}

// original returns the path in a definition that a path is a copy of, or else the path itself.
func original(name string) string {
	if !strings.HasPrefix(name, "agents/") {
		return name
	}
	switch parts := strings.Split(name, "/"); {
	case len(parts) > 2 && parts[2] == "next":
		return path.Join("agents", parts[1], "definition", path.Join(parts[3:]...))
	case len(parts) > 3 && parts[2] == "removed":
		return path.Join("agents", parts[1], "definition", path.Join(parts[4:]...))
	}
	return name
}

// trace finds the items whose paths have these digests. It reads every history
// log, since only they say what a folder once held.
func (m *Memory) trace(digests ...string) (t traces, err error) {
	named := func(name string) bool { return slices.Contains(digests, pathDigest(original(name))) }
	within := func(name string) bool {
		for ; name != "." && name != "/"; name = path.Dir(name) {
			if named(name) {
				return true
			}
		}
		return false
	}
	err = m.walk(".", func(name string, d fs.DirEntry) (bool, error) {
		switch top, _, _ := strings.Cut(name, "/"); {
		case top != "files" && top != "slots" && top != "agents" && top != "conversations":
			return false, nil
		case !named(name):
			return true, nil
		}
		if t.tops = append(t.tops, name); !d.IsDir() {
			t.files = append(t.files, name)
			return false, nil
		}
		return false, m.walk(name, func(name string, d fs.DirEntry) (bool, error) {
			if !d.IsDir() {
				t.files = append(t.files, name)
			}
			return true, nil
		})
	})
	if err != nil {
		return t, err
	}
	own := map[string]bool{} // so that a log which is damaged throughout is still found
	for _, name := range t.files {
		own[historyDir(Path{rest: name})] = true
	}
	err = m.walk("history", func(dir string, d fs.DirEntry) (bool, error) {
		if strings.Count(dir, "/") < 2 || !d.IsDir() {
			return true, nil
		}
		all, _, err := ReadLog[Version](m, dir+"/log.jsonl")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		others := slices.DeleteFunc(slices.Clone(all), func(v Version) bool { return within(v.Path) })
		if len(others) < len(all) || own[dir+"/"] {
			t.histories = append(t.histories, traced{dir: dir, versions: len(all) - len(others), others: others})
		}
		return false, nil
	})
	return t, err
}

// Purge removes an item from the folder, from history and from cache/, for good.
// It goes ahead if there is none, since the index and backups may hold one that was deleted by hand.
// The folders in with go too.
func (m *Memory) Purge(item string, with ...string) (out Purged, err error) {
	if at, err := ParsePath(item); err == nil {
		if l, _, _ := m.linkOf(at); l != nil {
			if _, err := os.Lstat(m.Locate(at)); err == nil {
				return Purged{}, problem.New(problem.Conflict, "%s is in a linked folder; delete it there or unlink the folder, and then purge it", item)
			}
		}
	}
	if m.Unindex == nil {
		return m.purge(item, with)
	}
	// The index comes first, so that no crash leaves words in it whose item has gone.
	err = m.Unindex(append([]string{item}, with...), func() (err error) {
		out, err = m.purge(item, with)
		return err
	})
	return out, err
}

func (m *Memory) purge(item string, with []string) (Purged, error) {
	m.documents.Lock()
	defer m.documents.Unlock()
	var records []any
	var digests []string
	for _, name := range slices.Concat(m.longResults(item), with, []string{item}) {
		digests = append(digests, pathDigest(name))
		records = append(records, purge{ID: id.New("prg"), At: time.Now().UTC(), Digest: pathDigest(name)})
	}
	t, err := m.trace(digests...)
	if err != nil {
		return Purged{}, err
	}
	_, noGit := m.root.Lstat(".git")
	out := Purged{Path: item, Files: len(t.files), Git: noGit == nil, Absent: len(t.tops)+len(t.histories) == 0}
	for _, h := range t.histories {
		out.Versions += h.versions
	}
	if out.Quotes, err = m.quotesOf(item, t); err != nil {
		return out, err
	}
	if err := m.Append(purgesName, records...); err != nil {
		return out, err
	}
	return out, m.erase(t, m.Unindex != nil)
}

// longResults returns the files that hold the ends of a conversation's long tool results.
func (m *Memory) longResults(item string) []string {
	if ConversationOf(item) == "" {
		return nil
	}
	text, _ := m.ReadFile(item) // then it names none
	var names []string
	for _, cut := range regexp.MustCompile(`memory_read on (agents/[\w-]+/work/results/result_\w+\.txt) with offset`).FindAllSubmatch(text, -1) {
		names = append(names, string(cut[1]))
	}
	return names
}

// erase leaves the items for last, so that after a crash the same purge finishes the job.
func (m *Memory) erase(t traces, keepIndex bool) error {
	removeAll := func(name string) error {
		err := m.root.RemoveAll(name)
		if err == nil {
			err = syncDir(m.root, path.Dir(name))
		}
		return storageError("remove", name, err)
	}
	// A write or a restore that a crash stopped may have left a copy beside it.
	leftovers := func(dir string) error {
		return m.walk(dir, func(name string, d fs.DirEntry) (bool, error) {
			if strings.HasPrefix(d.Name(), tempPrefix) && d.IsDir() == (dir == ".") {
				return false, removeAll(name)
			}
			return false, nil
		})
	}
	emptyCache := func() error {
		if info, err := m.root.Lstat("cache"); err != nil || !info.IsDir() || !keepIndex {
			return removeAll("cache")
		}
		return m.walk("cache", func(name string, _ fs.DirEntry) (bool, error) {
			if name == IndexDir {
				return false, nil
			}
			return false, removeAll(name)
		})
	}
	err := errors.Join(emptyCache(), leftovers("."))
	for _, h := range t.histories {
		if len(h.others) == 0 {
			err = errors.Join(err, removeAll(h.dir))
		} else {
			err = errors.Join(err, m.keepOnly(h))
		}
	}
	if err != nil {
		return err
	}
	for _, name := range t.tops {
		err = errors.Join(err, leftovers(path.Dir(name)), removeAll(name))
	}
	return errors.Join(err, emptyCache()) // it may have been written to meanwhile
}

// keepOnly empties a history directory of all but the documents whose names fold like a purged one's.
func (m *Memory) keepOnly(h traced) error {
	var log []byte
	keep := map[string]bool{"log.jsonl": true}
	for _, v := range h.others {
		line, err := json.Marshal(v)
		if err != nil {
			return err
		}
		log, keep[v.Version], keep[v.Version+"-after-"+v.Extends] = append(append(log, line...), '\n'), true, true
	}
	err := m.walk(h.dir, func(name string, d fs.DirEntry) (bool, error) {
		if keep[d.Name()] {
			return false, nil
		}
		return false, m.Remove(name)
	})
	if err != nil {
		return err
	}
	return m.WriteFile(h.dir+"/log.jsonl", log)
}

// lackedPurges returns the digests of the purges of another copy that m has not had.
func (m *Memory) lackedPurges(from *Memory) (digests []string, err error) {
	theirs, damage, err := ReadLog[purge](from, purgesName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case len(damage) > 0:
		return nil, problem.New(problem.Damaged, "%s, so something that was purged could come back; correct or remove that line", damage[0])
	}
	ours, _, _ := ReadLog[purge](m, purgesName) // what cannot be read is repeated
	for _, p := range theirs {
		if !slices.ContainsFunc(ours, func(had purge) bool { return had.ID == p.ID }) {
			digests = append(digests, p.Digest)
		}
	}
	return digests, nil
}

// repeatPurges makes the purges of another copy that m has not had. One that it
// has had is not repeated: what now has that name was made afterwards.
func (m *Memory) repeatPurges(from *Memory) error {
	digests, err := m.lackedPurges(from)
	if len(digests) == 0 {
		return err
	}
	t, err := m.trace(digests...)
	if err != nil {
		return err
	}
	return errors.Join(m.erase(t, false), m.takeLines(from, purgesName))
}
