package company

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	maxSeen    = 1 << 20
	maxRecords = 1 << 17
)

// table holds records until they expire. When it is full it refuses new ones
// rather than forget old ones: forgetting a jti or a performed operation would
// let it happen again. It stores only the hashes of its keys, so their length
// costs nothing.
type table[V any] struct {
	limit int
	now   func() time.Time

	mu      sync.Mutex
	rows    map[[sha256.Size]byte]row[V]
	sweptAt time.Time
}

type row[V any] struct {
	value   V
	expires time.Time
}

func newTable[V any](limit int, now func() time.Time) *table[V] {
	return &table[V]{limit: limit, now: now, rows: map[[sha256.Size]byte]row[V]{}}
}

func (t *table[V]) get(key string) (value V, ok bool) {
	hash := sha256.Sum256([]byte(key))
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, ok := t.rows[hash]; ok && t.now().Before(r.expires) {
		return r.value, true
	}
	return value, false
}

// put stores a record, and reports whether it replaced a live one.
func (t *table[V]) put(key string, value V, lifetime time.Duration) (replaced bool, err error) {
	hash, now := sha256.Sum256([]byte(key)), t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.sweptAt) > 10*time.Second {
		maps.DeleteFunc(t.rows, func(_ [sha256.Size]byte, r row[V]) bool { return !now.Before(r.expires) })
		t.sweptAt = now
	}
	old, present := t.rows[hash]
	if !present && len(t.rows) >= t.limit {
		return false, &pap.Error{Status: http.StatusTooManyRequests, Code: pap.TemporarilyUnavailable, Description: "the server is at its limit"}
	}
	t.rows[hash] = row[V]{value: value, expires: now.Add(lifetime)}
	return present && now.Before(old.expires), nil
}

func (t *table[V]) delete(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, sha256.Sum256([]byte(key)))
}
