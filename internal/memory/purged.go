package memory

import (
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// Purges is all that has been purged, for an import to leave out.
type Purges struct{ digests map[string]bool }

// Purges reads the record of purges.
func (m *Memory) Purges() (Purges, error) {
	p := Purges{digests: map[string]bool{}}
	records, damage, err := ReadLog[purge](m, purgesName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p, nil
	case len(damage) > 0:
		return p, problem.New(problem.Damaged, "%s, so something that was purged could come back; correct or remove that line", damage[0])
	}
	for _, r := range records {
		p.digests[r.Digest] = true
	}
	return p, err
}

// Has reports whether a path, or a folder above it, was purged.
func (p Purges) Has(name string) bool {
	for ; len(p.digests) > 0 && name != "." && name != "/"; name = path.Dir(name) {
		if p.digests[pathDigest(name)] {
			return true
		}
	}
	return false
}

// HasConversation reports whether a conversation was purged, whatever the time in its ID.
func (p Purges) HasConversation(conversationID string) bool {
	return p.Has(timeless(conversationID)) || p.Has("conversations/"+conversationID+".jsonl")
}

// timeless names a conversation by the tail of its ID, since two exports may disagree about when it began.
func timeless(conversationID string) string { return "conversations/" + id.Tail(conversationID) }

// BarConversation records that no export, whatever its dates, may bring a purged conversation back.
func (m *Memory) BarConversation(conversationID string) error {
	m.documents.Lock()
	defer m.documents.Unlock()
	return m.Append(purgesName, purge{ID: id.New("prg"), At: time.Now().UTC(), Digest: pathDigest(timeless(conversationID))})
}
