package web

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

// maxExpiring bounds each kind of short-lived secret, since anyone may ask for a passkey's challenge.
const maxExpiring = 256

// expiring holds values under secrets, each for a while.
type expiring[T any] struct {
	mu    sync.Mutex
	items []expiringItem[T] // oldest first
}

type expiringItem[T any] struct {
	hash    string
	value   T
	expires time.Time
}

func (e *expiring[T]) put(value T, lifetime time.Duration) (secret string, expires time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	secret, expires = rand.Text(), time.Now().Add(lifetime).UTC() // by the wall clock, which goes on while a laptop sleeps
	e.items = append(e.items[max(len(e.items)-maxExpiring+1, 0):], expiringItem[T]{hashOf(secret), value, expires})
	return secret, expires
}

func (e *expiring[T]) get(secret string) (T, bool)  { return e.find(secret, false) }
func (e *expiring[T]) take(secret string) (T, bool) { return e.find(secret, true) }

func (e *expiring[T]) find(secret string, remove bool) (value T, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	hash := hashOf(secret)
	i := slices.IndexFunc(e.items, func(item expiringItem[T]) bool { return item.hash == hash && time.Now().Before(item.expires) })
	if i < 0 {
		return value, false
	}
	if value = e.items[i].value; remove {
		e.items = slices.Delete(e.items, i, i+1)
	}
	return value, true
}

func (e *expiring[T]) clear() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.items = nil
}
