package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
)

// gather is how long an event waits for others to share its write. Nobody can
// see the delay, and a fast model then costs a write a batch, not one a word.
const gather = 4 * time.Millisecond

// heartbeat is how often a kept-alive stream says something, since proxies and fetch give up on a silent one.
const heartbeat = 20 * time.Second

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

// keptAlive makes the stream send a comment now and then, as while it waits for the owner.
func (s *eventStream) keptAlive() *eventStream {
	time.AfterFunc(heartbeat, func() {
		if s.sendFrame(":\n\n") {
			s.keptAlive()
		}
	})
	return s
}

func (s *eventStream) send(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending, _ = event.AppendFrame(s.pending, e) // an event is always valid JSON
	s.flushSoon()
}

// sendData sends an event of another protocol, which has data and no name.
func (s *eventStream) sendData(v any) {
	data, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // as for send
	s.sendFrame("data: " + string(data) + "\n\n")
}

func (s *eventStream) sendFrame(frame string) (open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, frame...)
	s.flushSoon()
	return s.w != nil
}

func (s *eventStream) flushSoon() {
	if s.timer == nil {
		s.timer = time.AfterFunc(gather, s.flush)
	}
}

func (s *eventStream) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer = nil; s.w != nil {
		s.write()
		controller := http.NewResponseController(s.w)
		_ = controller.Flush() // the client may have gone
		// Over HTTP/2 a deadline ends the stream even if nothing is being written, as while it waits for the owner.
		_ = controller.SetWriteDeadline(time.Time{})
	}
}

// end sends the last event.
func (s *eventStream) end(last event.Event) {
	s.send(last)
	s.close()
}

// close writes what is left. The server flushes it when the handler returns.
func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.write()
	s.w = nil
}

func (s *eventStream) write() {
	// A client that stops reading must not hold its turn up for ever.
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(patience))
	_, _ = s.w.Write(s.pending)
	s.pending = s.pending[:0]
}
