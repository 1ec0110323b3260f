package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

const (
	longPoll = 25 * time.Second
	// maxSeen bounds Place.Seen.
	maxSeen = 1000
)

// EventUnreadable is the Type that stands for a malformed event, of which only the ID is kept.
const EventUnreadable = "client:unreadable"

// Update is news of a conversation.
type Update struct {
	// Events are new, in order, and of types that 1.0 defines, or EventUnreadable.
	// A message has RoleCompany, or RoleUser if the company says that it is one of ours.
	Events []pap.Event
	// Delta is a piece of a message that will come whole as an event.
	Delta *pap.TextDelta
	// DropDeltas says that the stream ended before such a message came.
	DropDeltas bool
	// Working says that the company is still replying.
	Working bool
	// Place is where the conversation stands once this is handled.
	Place Place
}

// Handler takes an Update. The conversation moves on only if it returns nil, so
// one that stores the events with the Place sees each once, across restarts too.
type Handler func(Update) error

// reader is one call of Read, Reply or Follow.
type reader struct {
	*Conversation
	handle  Handler
	working bool
	// moved says that the last round brought an event.
	moved bool
	// failed is an error that another round would not cure.
	failed error
}

// read gives f the turn to read, since two readers would each handle an event.
func (v *Conversation) read(ctx context.Context, handle Handler, f func(*reader) error) error {
	if err := take(ctx, v.reading); err != nil {
		return err
	}
	defer func() { <-v.reading }()
	return v.noted(f(&reader{Conversation: v, handle: handle}))
}

// Read hands over all that is new. If there is nothing, the company may wait
// that long for something. handle is called at least once.
func (v *Conversation) Read(ctx context.Context, wait time.Duration, handle Handler) error {
	return v.read(ctx, handle, func(r *reader) error { return r.round(ctx, wait, false) })
}

// Reply reads until the company has said all that it has to say for now (8.7).
func (v *Conversation) Reply(ctx context.Context, handle Handler) error {
	return v.read(ctx, handle, func(r *reader) error {
		// Work that ends between two reads adds no event, so the second sits out
		// its whole wait. That is likeliest just after a message.
		for wait, idle := time.Duration(0), 0; ; wait = time.Second << min(idle, 3) {
			began := time.Now()
			if err := r.round(ctx, wait, false); err != nil || !r.working {
				return err
			}
			if idle++; r.moved || wait == 0 {
				idle = 0
			} else if err := sleep(ctx, backoff(idle, 100*time.Millisecond, 2*time.Second)-time.Since(began)); err != nil { // it may ignore wait
				return err
			}
		}
	})
}

// round reads to the end of what there is, or of one stream.
func (r *reader) round(ctx context.Context, wait time.Duration, stream bool) error {
	r.moved = false
	for cursor, rewound := r.Place().Cursor, false; ; wait = 0 {
		page, err := r.fetch(ctx, cursor, wait, stream)
		if code := errorCode(err); r.failed == nil && (code == pap.CursorExpired || code == pap.InvalidCursor) && !rewound {
			cursor, rewound = "", true // Seen keeps what was handled from coming again
			continue
		}
		if err != nil || page == nil {
			return err
		}
		switch {
		case page.ConversationID != r.Place().ID:
			return r.fail(errors.New("the company answered with the events of another conversation"))
		case page.Cursor != "" && !pap.ValidID(page.Cursor):
			return r.fail(errors.New("the company's cursor is malformed"))
		case page.HasMore && (page.Cursor == cursor || page.Cursor == ""):
			return r.fail(errors.New("the company says that it has more events, and its cursor does not move"))
		}
		r.working = page.Working
		if err := r.deliver(page.Events, page); err != nil || !page.HasMore {
			return err
		}
		cursor = page.Cursor
	}
}

func (r *reader) fail(err error) error {
	r.failed = err
	return err
}

// fetch returns a page, or nil once it has handled a stream to its end.
func (r *reader) fetch(ctx context.Context, cursor string, wait time.Duration, stream bool) (*pap.Events, error) {
	limit, query := wait+callTimeout, url.Values{}
	if stream {
		limit = streamLifetime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	if wait >= time.Second {
		query.Set("wait", strconv.Itoa(int(wait/time.Second)))
	}
	at, err := withQuery(r.url("events"), query)
	if err != nil {
		return nil, err
	}
	req, _, err := request(ctx, http.MethodGet, at, nil)
	if err != nil {
		return nil, err
	}
	if stream {
		req.Header.Set("Accept", "text/event-stream, application/json;q=0.9")
		if cursor != "" {
			req.Header.Set("Last-Event-ID", cursor)
		}
	}
	resp, err := r.service.do(req, nil, false)
	if err == nil && stream && resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		defer resp.Body.Close()
		return nil, r.stream(resp.Body)
	}
	got, err := readAnswer(resp, err)
	if err == nil {
		err = got.refusal()
	}
	if err != nil {
		return nil, err
	}
	page, err := decodePage(got.body)
	if err != nil {
		return nil, r.fail(err)
	}
	return page, nil
}

func decodePage(body []byte) (*pap.Events, error) {
	var page struct {
		pap.Events
		Raw []jsontext.Value `json:"events"`
	}
	if err := json.Unmarshal(body, &page, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("the company's answer is not valid JSON of the expected shape: %w", err)
	}
	for _, raw := range page.Raw {
		e, err := decodeEvent(raw)
		if err != nil {
			return nil, err
		}
		page.Events.Events = append(page.Events.Events, e)
	}
	return &page.Events, nil
}

// decodeEvent fails only for an event with no ID to read on from. Every later
// read would meet a malformed one again, so an error would end the conversation.
func decodeEvent(raw jsontext.Value) (e pap.Event, err error) {
	// Text that was cut in the middle of an emoji is still worth reading.
	if raw.Format(jsontext.AllowInvalidUTF8(true)) == nil && json.Unmarshal(raw, &e) == nil {
		return e, nil
	}
	var head struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal(raw, &head, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return e, fmt.Errorf("an event of the company's is not valid JSON of the expected shape: %w", err)
	}
	return pap.Event{ID: head.ID, Type: EventUnreadable}, nil
}

// deliver hands over the events that are new. page is nil in a stream.
func (r *reader) deliver(events []pap.Event, page *pap.Events) error {
	place := r.Place()
	place.Seen = slices.Clone(place.Seen)
	seen := make(map[string]bool, len(place.Seen))
	for _, id := range place.Seen {
		seen[id] = true
	}
	var fresh []pap.Event
	full, latest := len(place.Seen) >= maxSeen, place.Latest
	for _, e := range events {
		if !pap.ValidID(e.ID) {
			return r.fail(fmt.Errorf("the company's event ID %.80q is malformed", e.ID))
		}
		forgotten := full && e.CreatedAt.Before(latest.Add(-time.Minute)) // a company's clocks may differ a little
		if place.Cursor = e.ID; seen[e.ID] || forgotten {
			continue
		}
		if e.CreatedAt.After(place.Latest) {
			place.Latest = e.CreatedAt
		}
		seen[e.ID], place.Seen, r.moved = true, append(place.Seen, e.ID), true
		if e.Known() || e.Type == EventUnreadable {
			fresh = append(fresh, r.understand(e, &place))
		}
	}
	place.Seen = place.Seen[max(len(place.Seen)-maxSeen, 0):]
	if page != nil {
		place.Cursor = page.Cursor
		if !page.HasMore { // until then, the state is ahead of the events
			place.State = page.Known()
		}
	}
	if r.working = r.working && !place.Closed; page == nil && len(fresh) == 0 {
		r.moveTo(place)
		return nil
	}
	if err := r.tell(Update{Events: fresh}, place); err != nil {
		return err
	}
	r.moveTo(place)
	return nil
}

// understand reads an event as 8.4 and 8.7 say, and applies it to place.
func (r *reader) understand(e pap.Event, place *Place) pap.Event {
	switch c := r.service.client; e.Type {
	case pap.EventState:
		*e.State = e.State.Known()
		place.State = *e.State
	case pap.EventMessage:
		if e.Message.Role != pap.RoleUser {
			e.Message.Role = pap.RoleCompany
		}
		if verdict, _ := c.Company().FromMessage(e.Message); verdict.Declined != nil { // the handler meets any error again
			c.noteDeclined(verdict.Declined.OperationID)
		}
	}
	return e
}

func (r *reader) tell(u Update, place Place) error {
	u.Working, u.Place = r.working, place
	if err := r.handle(u); err != nil {
		return r.fail(err)
	}
	return nil
}

func (r *reader) moveTo(place Place) {
	r.mu.Lock()
	r.place = place
	r.mu.Unlock()
	if place.Closed {
		r.setOpen(false)
	}
}
