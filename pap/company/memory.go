package company

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxMemory is the most that a MemoryStore's records may take.
const maxMemory = 1 << 30

// MemoryStore is a Store in one process's memory. A restart signs every agent
// out, so it suits tests and demos.
type MemoryStore struct {
	mu      sync.RWMutex
	records map[name]Record
	// listings holds the keys of each Kind and Index.
	listings  map[name]map[string]bool
	size      int
	listeners map[*func(string)]bool

	seenMu sync.Mutex
	seen   map[[16]byte]int64
}

// name is a Kind with a Key or an Index.
type name struct{ kind, key string }

// NewMemoryStore returns an empty store.
func NewMemoryStore() *MemoryStore {
	return &MemoryStore{
		records: map[name]Record{}, listings: map[name]map[string]bool{},
		listeners: map[*func(string)]bool{}, seen: map[[16]byte]int64{},
	}
}

// Get implements Store.
func (m *MemoryStore) Get(_ context.Context, kind, key string) (Record, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.records[name{kind, key}], nil
}

// Commit implements Store.
func (m *MemoryStore) Commit(_ context.Context, writes ...Write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		if m.records[name{w.Kind, w.Key}].Version != w.Previous {
			return ErrConflict
		}
		// What exists can still change, so that an outcome is recorded and a sign-in ended.
		if w.Previous == 0 && m.size > maxMemory {
			return errors.New("the memory store is at its limit of 1 GiB")
		}
	}
	for _, w := range writes {
		m.remove(name{w.Kind, w.Key})
		if w.Version != 0 {
			m.add(w.Record)
		}
	}
	return nil
}

func footprint(r Record) int { return len(r.Value) + 512 }

func (m *MemoryStore) add(r Record) {
	listing := name{r.Kind, r.Index}
	if m.listings[listing] == nil {
		m.listings[listing] = map[string]bool{}
	}
	m.records[name{r.Kind, r.Key}], m.listings[listing][r.Key] = r, true
	m.size += footprint(r)
}

func (m *MemoryStore) remove(n name) {
	r, ok := m.records[n]
	if !ok {
		return
	}
	listing := name{r.Kind, r.Index}
	delete(m.records, n)
	if delete(m.listings[listing], r.Key); len(m.listings[listing]) == 0 {
		delete(m.listings, listing)
	}
	m.size -= footprint(r)
}

// List implements Store.
func (m *MemoryStore) List(_ context.Context, q Query) ([]Record, error) {
	compare := func(a Record, b Position) int {
		order := cmp.Or(cmp.Compare(a.Order, b.Order), strings.Compare(a.Key, b.Key))
		if q.Descending {
			return -order
		}
		return order
	}
	var found []Record
	consider := func(r Record) {
		if r.Kind == q.Kind && (q.After == nil || compare(r, *q.After) > 0) {
			found = append(found, r)
		}
	}
	m.mu.RLock()
	if q.Index == "" {
		for _, r := range m.records {
			consider(r)
		}
	} else {
		for key := range m.listings[name{q.Kind, q.Index}] {
			consider(m.records[name{q.Kind, key}])
		}
	}
	m.mu.RUnlock()
	slices.SortFunc(found, func(a, b Record) int { return compare(a, Position{b.Order, b.Key}) })
	return found[:min(len(found), q.Limit)], nil
}

// Seen implements Store. It has no limit of its own, which one agent could
// reach at the cost of the others: the Server limits what each agent adds.
func (m *MemoryStore) Seen(_ context.Context, expires time.Time, digests ...[16]byte) ([]bool, error) {
	m.seenMu.Lock()
	defer m.seenMu.Unlock()
	seen := make([]bool, len(digests))
	for i, digest := range digests {
		if _, seen[i] = m.seen[digest]; !seen[i] {
			m.seen[digest] = expires.Unix()
		}
	}
	return seen, nil
}

// Sweep implements Store.
func (m *MemoryStore) Sweep(_ context.Context, before time.Time) error {
	m.seenMu.Lock()
	maps.DeleteFunc(m.seen, func(_ [16]byte, expires int64) bool { return expires < before.Unix() })
	m.seenMu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for n, r := range m.records {
		if !r.Expires.IsZero() && r.Expires.Before(before) {
			m.remove(n)
		}
	}
	return nil
}

// Notify implements Store.
func (m *MemoryStore) Notify(_ context.Context, message string) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for receive := range m.listeners {
		(*receive)(message)
	}
	return nil
}

// Listen implements Store.
func (m *MemoryStore) Listen(receive func(string)) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners[&receive] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.listeners, &receive)
	}
}
