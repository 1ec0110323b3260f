package company

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/satchel/satchel/pap"
)

// stream is a reader whose answer is server-sent events (8.6).
type stream struct {
	*reader
	w       http.ResponseWriter
	control *http.ResponseController
	// working is what the agent was last told, if it has been.
	working *bool
	// writing is the message whose text has been sent up to offset, and written the last that was sent whole.
	writing, written string
	offset           int
}

// stream follows a conversation until it closes, the token ends or either side
// stops. It reports false if the ResponseWriter cannot stream.
func (s *Server) stream(w http.ResponseWriter, r *reader) (bool, error) {
	stop, err := r.watch()
	if err != nil {
		return false, err
	}
	defer stop()
	out := &stream{reader: r, w: w, control: http.NewResponseController(w)}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	if err := out.control.Flush(); err != nil {
		return !errors.Is(err, http.ErrNotSupported), nil
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for stale, alive := true, true; alive && out.send(stale); stale, alive = r.sleep(timer) {
		if stale {
			timer.Reset(r.patience(*out.working))
		}
	}
	return true, nil
}

// send writes what is new, and reports whether the stream goes on. After an
// error the agent connects again, and is told the cause then.
func (out *stream) send(stale bool) bool {
	// Writers with no deadlines refuse these, and need none.
	_ = out.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer func() { _ = out.control.SetWriteDeadline(time.Time{}) }()
	if !stale {
		out.sendPieces(out.s.hub.pieces(out.watcher))
		return out.control.Flush() == nil
	}
	for {
		page, err := out.page()
		if err != nil {
			return false
		}
		out.sendPage(page)
		if out.control.Flush() != nil {
			return false
		}
		if !page.HasMore {
			return !page.Closed
		}
	}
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
	if !page.HasMore && (out.working == nil || *out.working != page.Working) {
		out.working = new(page.Working)
		out.write("event: "+pap.StreamWorking, pap.Working{Working: page.Working})
	} else if len(page.Events) == 0 {
		fmt.Fprint(out.w, ":\n\n")
	}
	out.sendPieces(pieces)
}

// sendPieces leaves out the rest of a message once a piece of it is missing.
func (out *stream) sendPieces(pieces []notice) {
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

// write leaves its error to the Flush that follows.
func (out *stream) write(field string, data any) {
	raw, _ := encode(data) // these are our own types, and JSON has no line break
	fmt.Fprintf(out.w, "%s\ndata: %s\n\n", field, []byte(raw))
}
