package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/event"
)

// gather is how long an event waits for others to share its write. Nobody can
// see the delay, and a fast model then costs a write a batch, not one a word.
const gather = 4 * time.Millisecond

// eventStream is a response of server-sent events. It is safe for concurrent use.
type eventStream struct {
	mu      sync.Mutex
	w       http.ResponseWriter // nil once it has ended
	pending []byte
	timer   *time.Timer
}

func newEventStream(w http.ResponseWriter) *eventStream {
	h := w.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Accel-Buffering", "no")
	s := &eventStream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(gather, s.flush) // the headers go even if no event comes
	return s
}

func (s *eventStream) send(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending, _ = event.AppendFrame(s.pending, e) // an event is always valid JSON
	if s.timer == nil {
		s.timer = time.AfterFunc(gather, s.flush)
	}
}

func (s *eventStream) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer = nil; s.w != nil {
		s.write()
		_ = http.NewResponseController(s.w).Flush() // the client may have gone
	}
}

// end sends the last event. The server flushes it when the handler returns.
func (s *eventStream) end(last event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.pending, _ = event.AppendFrame(s.pending, last)
	s.write()
	s.w = nil
}

func (s *eventStream) write() {
	// A client that stops reading must not hold its turn up for ever.
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(patience))
	_, _ = s.w.Write(s.pending)
	s.pending = s.pending[:0]
}
