package conversation

import (
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/memory"
)

// settled is how old a change must be before a later one is sure to get another time.
const settled = 2 * time.Second

// listing holds the IDs of the conversations for as long as nothing else changes their directory.
type listing struct {
	mu sync.Mutex
	// changed is the directory's time, or zero if it must be listed again.
	changed time.Time
	all     []string
	// own is the directory's time after the last conversation that this process made.
	own time.Time
}

func changeTime(m *memory.Memory) time.Time {
	info, err := m.Stat(directory)
	if err != nil { // listing it says why
		return time.Time{}
	}
	return info.ModTime()
}

// ids returns them oldest first. The caller must not change them.
func (l *listing) ids(m *memory.Memory) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, changed := time.Now(), changeTime(m)
	if !changed.IsZero() && changed.Equal(l.changed) {
		return l.all, nil
	}
	l.changed, l.all = time.Time{}, nil
	all, err := m.IDs(directory, "conv", ".jsonl")
	if err == nil && (now.Sub(changed) > settled || changed.Equal(l.own)) {
		l.changed, l.all = changed, all
	}
	return all, err
}

// forget is for a change that may have come too soon after another to get a time of its own.
func (l *listing) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed, l.own, l.all = time.Time{}, time.Time{}, nil
}

// create makes a conversation's log, and spares the next listing a look at every name. Another
// program's change within the same tick of the file system's clock shows only after its next one.
func (l *listing) create(m *memory.Memory, conversationID string) (*memory.Log, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	whole := !l.changed.IsZero() && changeTime(m).Equal(l.changed)
	log, err := m.OpenLog(fileOf(conversationID))
	if l.own = changeTime(m); err != nil || !whole {
		l.changed, l.all = time.Time{}, nil
		return log, err
	}
	if at, listed := slices.BinarySearch(l.all, conversationID); at == len(l.all) {
		l.all = append(l.all, conversationID)
	} else if !listed { // in a copy, since others may be reading
		l.all = slices.Insert(slices.Clip(l.all), at, conversationID)
	}
	l.changed = l.own
	return log, nil
}
