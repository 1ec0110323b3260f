package company

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

// stream is a reader whose answer is server-sent events (8.6).
type stream struct {
	*reader
	// pending is what has been written and not yet given to deliver.
	pending []byte
	deliver func([]byte) error
	// working is what the agent was last told, if it has been.
	working *bool
	// writing is the message whose text has been sent up to offset, and written the last that was sent whole.
	writing, written string
	offset           int
	// withPerson says that the agent has been told of one, so that a piece still on its way is dropped.
	withPerson bool
}

// stream follows a conversation until it closes, the token ends or either side
// stops. It reports false if the ResponseWriter cannot stream.
func (s *Server) stream(w http.ResponseWriter, req *http.Request, r *reader) (bool, error) {
	stop, err := r.watch()
	if err != nil {
		return false, err
	}
	control, hijack := http.NewResponseController(w), s.config.HijackStreams && req.ProtoMajor == 1
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	if hijack {
		w.Header().Set("Transfer-Encoding", "identity") // which tells net/http that the body ends with the connection
	}
	if err := control.Flush(); err != nil {
		stop()
		return !errors.Is(err, http.ErrNotSupported), nil
	}
	if hijack {
		if conn, _, err := control.Hijack(); err == nil { // otherwise it streams as any other does
			s.streamOn(conn, r, stop)
			return true, nil
		}
	}
	defer stop()
	(&stream{reader: r, deliver: func(events []byte) error {
		// Writers with no deadlines refuse these, and need none.
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
		_, err := w.Write(events)
		return errors.Join(err, control.Flush())
	}}).follow()
	return true, nil
}

// streamOn lets the handler return, which frees net/http's buffers, the request and a large stack.
func (s *Server) streamOn(conn net.Conn, r *reader, stop func()) {
	ctx, left := context.WithCancel(context.WithoutCancel(r.ctx))
	r.ctx = ctx
	out := &stream{reader: r, deliver: func(events []byte) error {
		_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // it fails only if Write does
		_, err := conn.Write(events)
		return err
	}}
	go func() {
		defer left()
		_, _ = conn.Read(make([]byte, 1)) // the agent has nothing to send, so this returns when the connection ends
	}()
	go func() {
		defer func() { _ = conn.Close() }() // the reader may have gone
		defer stop()
		if s.begin() {
			defer s.work.Done()
			out.follow()
		}
	}()
}

func (out *stream) follow() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for stale, alive := true, true; alive && out.sendAside(stale); stale, alive = out.sleep(timer) {
		if stale {
			timer.Reset(out.patience(*out.working))
		}
	}
}

// sendAside keeps the stack that a store needs off the goroutine that sleeps.
func (out *stream) sendAside(stale bool) (goesOn bool) {
	var sending sync.WaitGroup
	sending.Go(func() { out.s.report(contain(func() error { goesOn = out.send(stale); return nil })) })
	sending.Wait()
	return goesOn
}

// send writes what is new, and reports whether the stream goes on. After an
// error the agent connects again, and is told the cause then.
func (out *stream) send(stale bool) bool {
	if !stale {
		out.sendPieces(out.s.hub.pieces(out.watcher))
		return out.flush()
	}
	for {
		page, err := out.page()
		if err != nil {
			return false
		}
		if out.sendPage(page); !out.flush() {
			return false
		}
		if !page.HasMore {
			return !page.Closed
		}
	}
}

func (out *stream) flush() bool {
	events := out.pending
	out.pending = nil
	return out.deliver(events) == nil
}

func (out *stream) sendPage(page *pap.Events) {
	pieces := out.s.hub.pieces(out.watcher)
	for _, e := range page.Events {
		if m := e.Message; m != nil && m.Role == pap.RoleCompany {
			out.sendPieces(slices.DeleteFunc(slices.Clone(pieces), func(n notice) bool { return n.Message != m.ID }))
			pieces, out.written = slices.DeleteFunc(pieces, func(n notice) bool { return n.Message == m.ID }), m.ID
		}
		out.write("id: "+e.ID, e)
		out.position++
	}
	out.withPerson = page.Responder == pap.AuthorHuman
	if !page.HasMore && (out.working == nil || *out.working != page.Working) {
		out.working = new(page.Working)
		out.write("event: "+pap.StreamWorking, pap.Working{Working: page.Working})
	} else if len(page.Events) == 0 {
		out.pending = append(out.pending, ":\n\n"...)
	}
	out.sendPieces(pieces)
}

// sendPieces leaves out the rest of a message once a piece of it is missing.
func (out *stream) sendPieces(pieces []notice) {
	if out.withPerson {
		return
	}
	for _, n := range pieces {
		if n.Offset == 0 && n.Message != out.written {
			out.writing, out.offset = n.Message, 0
		}
		if n.Message == out.writing && n.Message != out.written && n.Offset == out.offset {
			out.write("event: "+pap.StreamTextDelta, pap.TextDelta{MessageID: n.Message, Text: n.Text})
			out.offset = n.End
		}
	}
}

func (out *stream) write(field string, data any) {
	raw, _ := encode(data) // these are our own types, and JSON has no line break
	out.pending = fmt.Appendf(out.pending, "%s\ndata: %s\n\n", field, []byte(raw))
}
