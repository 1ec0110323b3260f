package company

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"
)

const (
	// maxWatchers is how many streams and long polls one user may hold at a replica.
	maxWatchers = 64
	// maxBacklog is how many pieces of text wait for a slow reader, who gets the whole message anyway.
	maxBacklog = 256
)

// notice is what replicas tell each other: that a conversation has changed, or a piece of a message being written.
type notice struct {
	Conversation string `json:"c"`
	Message      string `json:"m,omitzero"`
	// Offset and End place Text in the message, so that a reader can tell when it has missed some.
	Offset int    `json:"o,omitzero"`
	End    int    `json:"e,omitzero"`
	Text   string `json:"t,omitzero"`
}

// notify only hastens readers, who also look for themselves now and then.
func (s *Server) notify(ctx context.Context, n notice) {
	message, err := encode(n)
	if err == nil {
		err = s.store.Notify(ctx, string(message))
	}
	s.report(err)
}

// hub passes the store's notices to this replica's readers.
type hub struct {
	listening sync.Once
	stop      func()

	mu       sync.Mutex
	watchers map[string]map[*watcher]bool
	held     map[party]int
	count    int
}

type watcher struct {
	wake chan struct{}

	// Guarded by the hub's lock.
	changed bool
	pieces  []notice
}

// Streams returns how many streams and long polls this replica holds.
func (s *Server) Streams() int {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return s.hub.count
}

func (h *hub) watch(store Store, conversation string, user party) (w *watcher, stop func(), err error) {
	h.listening.Do(func() { h.stop = store.Listen(h.receive) })
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held[user] >= maxWatchers {
		return nil, nil, tooMany("one user may hold %d streams and long polls", maxWatchers)
	}
	if h.watchers == nil {
		h.watchers, h.held = map[string]map[*watcher]bool{}, map[party]int{}
	}
	if h.watchers[conversation] == nil {
		h.watchers[conversation] = map[*watcher]bool{}
	}
	w = &watcher{wake: make(chan struct{}, 1)}
	h.watchers[conversation][w] = true
	h.held[user]++
	h.count++
	return w, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.watchers[conversation], w); len(h.watchers[conversation]) == 0 {
			delete(h.watchers, conversation)
		}
		if h.held[user]--; h.held[user] == 0 {
			delete(h.held, user)
		}
		h.count--
	}, nil
}

func (h *hub) receive(message string) {
	var n notice
	if message != "" && json.Unmarshal([]byte(message), &n) != nil {
		return // the store may carry others' messages too
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if message != "" {
		tell(h.watchers[n.Conversation], n)
		return
	}
	for _, watchers := range h.watchers {
		tell(watchers, n)
	}
}

func tell(watchers map[*watcher]bool, n notice) {
	for w := range watchers {
		if n.Message == "" {
			w.changed = true
		} else if len(w.pieces) < maxBacklog {
			w.pieces = append(w.pieces, n)
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// changed reports whether the conversation has changed since it was last asked.
func (h *hub) changed(w *watcher) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed, w.changed = w.changed, false
	return changed
}

// pieces takes the text that has come since it was last called.
func (h *hub) pieces(w *watcher) (pieces []notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	pieces, w.pieces = w.pieces, nil
	return pieces
}

func (h *hub) close() {
	h.listening.Do(func() {})
	h.mu.Lock()
	stop := h.stop
	h.stop = nil
	h.mu.Unlock()
	if stop != nil {
		stop()
	}
}
