package store

import (
	"context"
	"slices"
	"sync"
)

// hub is this process's listeners.
type hub struct {
	mu        sync.RWMutex
	receivers []*func(string)
}

func (h *hub) send(message string) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, receive := range h.receivers {
		(*receive)(message)
	}
}

// Notify is that of company.Store.
func (s *Store) Notify(ctx context.Context, message string) error {
	if s.dialect.notify == "" {
		s.hub.send(message)
		return nil
	}
	_, err := s.exec(ctx, s.quick, s.dialect.notify, message)
	return err
}

// Listen is that of company.Store.
func (s *Store) Listen(receive func(message string)) (stop func()) {
	h := &s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	h.receivers = append(h.receivers, &receive)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.receivers = slices.DeleteFunc(h.receivers, func(other *func(string)) bool { return other == &receive })
	}
}
