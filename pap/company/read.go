package company

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

const (
	// heartbeat is how often an idle reader looks for itself, in case a notice
	// was lost or its token revoked. It also keeps proxies from closing a stream.
	heartbeat = 25 * time.Second
	// writeTimeout is how long a client has to take what we send.
	writeTimeout = 30 * time.Second
	// A page has at most pageEvents events, and no more once it is over pageBytes.
	pageEvents = 100
	pageBytes  = 512 << 10
)

// reader follows one conversation for one request.
type reader struct {
	s            *Server
	ctx          context.Context
	caller       Caller
	token        string
	conversation string
	// position is the number of the last event that the agent has.
	position int64
	watcher  *watcher
	// rested is the Rested of the last page.
	rested time.Time
}

func (s *Server) newReader(r *http.Request, caller Caller, conversation string, position int64) *reader {
	_, token := authorization(r)
	return &reader{s: s, ctx: r.Context(), caller: caller, token: token, conversation: conversation, position: position}
}

func (s *Server) read(w http.ResponseWriter, r *http.Request, caller Caller) error {
	wait, err := readWait(r)
	if err != nil {
		return err
	}
	reader := s.newReader(r, caller, r.PathValue("id"), 0)
	if err := s.transact(r.Context(), func(t *transaction) error {
		c, err := ownThread(t, reader.conversation, caller)
		if err == nil {
			reader.position, err = c.position(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("cursor")))
		}
		return err
	}); err != nil {
		return err
	}
	if r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		if streamed, err := s.stream(w, r, reader); streamed || err != nil {
			return err
		}
	}
	return s.poll(w, reader, wait, http.StatusOK)
}

func (r *reader) watch() (stop func(), err error) {
	r.watcher, stop, err = r.s.hub.watch(r.s.store, r.conversation, party{r.caller.ClientID, r.caller.UserID})
	return stop, err
}

// page returns the events after the reader's position, and the state. It checks
// ownership each time, since a conversation can come to use an account.
func (r *reader) page() (*pap.Events, error) {
	var c *thread
	if err := r.s.transact(r.ctx, func(t *transaction) (err error) {
		c, err = ownThread(t, r.conversation, r.caller)
		return err
	}); err != nil {
		return nil, err
	}
	r.s.attendIfIdle(c)
	r.rested = c.Rested
	events, err := r.s.events(r.ctx, c, r.position, pageEvents)
	if err == nil && r.watcher != nil && r.caller.Account != "" { // a reader that waits can outlast its token
		_, err = r.s.accessAt(r.ctx, r.token, "")
	}
	if err != nil {
		return nil, err
	}
	page, size := &pap.Events{ConversationID: c.ID, Working: c.Working, State: c.State}, 0
	for _, e := range events {
		if size > pageBytes {
			break
		}
		if m := e.Message; m != nil {
			maps.DeleteFunc(m.Extensions, func(name string, _ jsontext.Value) bool { return !r.caller.shares(name) })
			raw, _ := encode(m) // it was just decoded
			size += len(raw)
		}
		page.Events = append(page.Events, e)
	}
	last := r.position + int64(len(page.Events))
	if page.HasMore = last < c.Events; last > 0 {
		page.Cursor = c.eventID(last)
	}
	return page, nil
}

// shares reports whether both sides use an extension, in the same version (8.4).
func (c Caller) shares(extension string) bool {
	return slices.ContainsFunc([]pap.Extension{pap.Operations(), pap.Links()}, func(e pap.Extension) bool { return e.Name == extension && c.Uses(e) })
}

// patience is how long to wait before looking unprompted. While the company is
// working, it is short enough to find a dead replica's turn soon.
func (r *reader) patience(working bool) time.Duration {
	if working {
		return min(heartbeat, r.s.config.Lease/3)
	}
	return heartbeat
}

// sleep waits for a notice or for the timer, and reports whether the
// conversation needs reading again, and whether the request should go on.
func (r *reader) sleep(timer *time.Timer) (stale, alive bool) {
	select {
	case <-r.watcher.wake:
		return r.s.hub.changed(r.watcher), true
	case <-timer.C:
		return true, true
	case <-r.ctx.Done():
	case <-r.s.stopping:
	}
	return false, false
}
