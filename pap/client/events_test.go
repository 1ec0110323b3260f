package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// said is a message event whose text is its ID.
func said(id string) string {
	return `{"id":"` + id + `","type":"message","created_at":"2026-10-08T19:03:00-07:00","message":{"id":"m` + id + `","role":"company","author":{"type":"agent"},"text":"` + id + `"}}`
}

const closing = `{"id":"end","type":"state","handoff":"none","responder":"agent","closed":true}`

// page is a read's answer. flags has those of has_more, working and closed that are true.
func page(cursor, flags string, events ...string) http.HandlerFunc {
	set := func(name string) bool { return strings.Contains(flags, name) }
	return says(200, fmt.Sprintf(`{"conversation_id":"c1","events":[%s],"cursor":%q,"has_more":%t,"working":%t,"handoff":"none","responder":"agent","closed":%t}`,
		strings.Join(events, ","), cursor, set("has_more"), set("working"), set("closed")))
}

func stream(frames ...string) http.HandlerFunc {
	return says(200, strings.Join(frames, "\n\n"), "Content-Type", "text/event-stream; charset=utf-8")
}

// transcript is what a handler was given, and the Place that it would have saved.
type transcript struct {
	lines []string
	saved []byte
}

func (x *transcript) String() string { return strings.Join(x.lines, ", ") }

func (x *transcript) add(u client.Update) error {
	for _, e := range u.Events {
		switch e.Type {
		case pap.EventMessage:
			x.lines = append(x.lines, e.Message.Text)
		case pap.EventState:
			x.lines = append(x.lines, fmt.Sprint(*e.State))
		default:
			x.lines = append(x.lines, e.Type+" "+e.Scope)
		}
	}
	if u.Delta != nil {
		x.lines = append(x.lines, "+"+u.Delta.Text)
	}
	if u.DropDeltas {
		x.lines = append(x.lines, "drop")
	}
	x.saved = must(json.Marshal(u.Place))
	return nil
}

func (s *stage) queries() string {
	var all []string
	for _, r := range s.seen(eventsURL) {
		all = append(all, r.URL.RawQuery)
	}
	return strings.Join(all, " | ")
}

func TestSection8_5EachEventOnceAcrossRestarts(t *testing.T) {
	staged(t, func(s *stage) {
		v, got, full := s.start(), new(transcript), errors.New("the disk is full")
		s.next(eventsURL,
			page("z", "has_more closed", said("z"), `{"id":"y","type":"typing","message":1}`), page("a", "", said("a")),
			page("b", "", said("b")))
		fails(s.t, v.Read(s.t.Context(), 5*time.Second, func(u client.Update) error {
			equal(s.t, "the state of a page with more is used", u.Place.Closed, false)
			return got.add(u)
		}), "")
		is(s.t, v.Read(s.t.Context(), 0, func(client.Update) error { return full }), full)
		equal(s.t, "queries", s.queries(), "wait=5 | cursor=z | cursor=a")
		equal(s.t, "the cursor after a failure", v.Place().Cursor, "a")

		var place client.Place
		fails(s.t, json.Unmarshal(got.saved, &place), "")
		v = must(s.restart().client.Resume(place))
		s.next(eventsURL, page("b", "", said("a"), said("b"), said("b")))
		fails(s.t, v.Read(s.t.Context(), 0, got.add), "")
		equal(s.t, "events", got.String(), "z, a, b")
	})
}

func TestSection8_5AnExpiredCursorReadsFromTheStart(t *testing.T) {
	for _, code := range []string{pap.CursorExpired, pap.InvalidCursor} {
		staged(t, func(s *stage) {
			v, got := s.start(), new(transcript)
			s.next(eventsURL, page("b", "", said("a"), said("b")), refuses(code), page("c", "", said("b"), said("c")), refuses(code), refuses(code))
			for _, cause := range []string{"", "", code} {
				fails(s.t, v.Read(s.t.Context(), 0, got.add), cause)
			}
			equal(s.t, "events", got.String(), "a, b, c")
			equal(s.t, "queries", s.queries(), " | cursor=b |  | cursor=c | ")
		})
	}
}

func TestSection8_5ALongConversationIsNotHandledAgain(t *testing.T) {
	staged(t, func(s *stage) {
		v, got := s.start(), new(transcript)
		var events []string
		for i := range 1201 {
			at := time.Unix(int64(i)*10, 0).UTC().Format(time.RFC3339)
			events = append(events, strings.Replace(said(fmt.Sprint("e", i)), "2026-10-08T19:03:00-07:00", at, 1))
		}
		s.next(eventsURL, page("e1199", "", events[:1200]...), refuses(pap.InvalidCursor), page("e99", "has_more", events[:100]...), page("e1200", "", events[100:]...))
		for range 2 {
			fails(s.t, v.Read(s.t.Context(), 0, got.add), "")
		}
		equal(s.t, "events handled", len(got.lines), 1201)
		equal(s.t, "IDs kept", len(v.Place().Seen), 1000)
	})
}

func TestSection8_5MalformedReads(t *testing.T) {
	for cause, answer := range map[string]http.HandlerFunc{
		"another conversation": says(200, `{"conversation_id":"c2","events":[`+said("a")+`]}`),
		"does not move":        page("", "has_more"),
		"cursor is malformed":  page("a b", ""),
		"event ID":             page("a", "", said("a b")),
		"expected shape":       page("a", "", `{"id":1,"type":"message"}`),
		"not valid JSON":       stream("data: {", ""),
		"limit of 8 MiB":       stream("data: "+strings.Repeat("x", 9<<20), ""),
		"conversation_not":     says(404, `{"error":"conversation_not_found"}`),
		"signed in":            says(401, ""),
		"HTTP 418":             says(418, `{"error":"of_a_later_version"}`),
	} {
		staged(t, func(s *stage) {
			v, got := s.start(), new(transcript)
			s.next(eventsURL, answer)
			fails(s.t, v.Follow(s.t.Context(), got.add), cause)
			equal(s.t, "handled", got.String()+v.Place().Cursor, "")
		})
	}
}

func TestSection8_5AMalformedEventCostsOnlyItself(t *testing.T) {
	events := []string{
		`{"id":"a","type":"message"}`, strings.Replace(said("b"), `"text":"b"`, `"text":"x","text":"y"`, 1),
		strings.Replace(said("c"), `"text":"c"`, `"text":"c\ud83d"`, 1), said("d"), closing,
	}
	for _, answer := range []http.HandlerFunc{page("end", "closed", events...), stream("data: "+strings.Join(events, "\n\ndata: "), "")} {
		staged(t, func(s *stage) {
			v, got := s.start(), new(transcript)
			s.next(eventsURL, answer)
			fails(s.t, v.Follow(s.t.Context(), got.add), "")
			equal(s.t, "handled", got.String(), "client:unreadable , client:unreadable , c\ufffd, d, {none agent true}")
		})
	}
}

func TestSection8_7LaterValues(t *testing.T) {
	staged(t, func(s *stage) {
		v := s.start()
		s.next(eventsURL, says(200, `{"conversation_id":"c1","cursor":"b","handoff":"queued","responder":"team","events":[
			{"id":"a","type":"state","handoff":"queued","responder":"team"},{"id":"b","type":"message","message":{"role":"system","author":{"type":"team"}}}]}`))
		want := pap.State{Handoff: pap.HandoffPending, Responder: pap.AuthorHuman}
		fails(s.t, v.Read(s.t.Context(), 0, func(u client.Update) error {
			equal(s.t, "the event", *u.Events[0].State, want)
			equal(s.t, "the role", u.Events[1].Message.Role, pap.RoleCompany)
			return nil
		}), "")
		equal(s.t, "the state", v.Place().State, want)
	})
}

func TestSection8_7AReplyEndsWhenWorkDoes(t *testing.T) {
	staged(t, func(s *stage) {
		v, got, began := s.start(), new(transcript), time.Now()
		s.next(eventsURL, append(slices.Repeat([]http.HandlerFunc{page("", "working")}, 8), page("a", "working", said("a")), page("b", "", said("b")))...)
		fails(s.t, v.Reply(s.t.Context(), got.add), "")
		equal(s.t, "the reply", got.String(), "a, b")
		equal(s.t, "a company that ignores wait is not hammered", time.Since(began) > 5*time.Second, true)
		equal(s.t, "the wait after a message", s.last(eventsURL).URL.RawQuery, "cursor=a&wait=1")
	})
}

func TestSection8_6Streams(t *testing.T) {
	staged(t, func(s *stage) {
		v, got := s.start(), new(transcript)
		delta := func(id, text string) string {
			return "event: text-delta\ndata: {\"message_id\":\"m" + id + "\",\"text\":\"" + text + "\"}"
		}
		s.next(eventsURL,
			stream(": hello", "event: working\ndata: {\"working\":true}", delta("a", "1"), "id: a\ndata: "+said("a"), "event: typing\nid: x\ndata: "+said("x"),
				"id: y\ndata: {\"id\":\"y\",\"type\":\"later\"}", delta("b", "2"), "id: b\ndata: "+said("b")), // the last is cut off
			stream("id: a\ndata: "+said("a"), "id: b\ndata: "+said("b"), "id: end\ndata: "+closing, "data: "+said("late"), ""))
		fails(s.t, v.Follow(s.t.Context(), got.add), "")
		equal(s.t, "handled", got.String(), "+1, a, +2, drop, b, {none agent true}")
		equal(s.t, "reconnected at", s.last(eventsURL).Header.Get("Last-Event-ID"), "y")
		fails(s.t, v.Follow(s.t.Context(), got.add), "")
		equal(s.t, "reads", len(s.seen(eventsURL)), 2)
	})
}

func TestFollowOutlastsAnOutage(t *testing.T) {
	staged(t, func(s *stage) {
		v, got, began := s.start(), new(transcript), time.Now()
		silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		s.next(eventsURL, slices.Concat(make([]http.HandlerFunc, 40), []http.HandlerFunc{
			says(500, ""), says(429, "", "Retry-After", "7200"), silent, page("a", "", said("a")), stream(""), page("a", "closed"),
		})...)
		fails(s.t, v.Follow(s.t.Context(), got.add), "")
		equal(s.t, "handled", got.String(), "a")
		equal(s.t, "it backed off, and sat out the hold", time.Since(began) > 2*time.Hour+5*time.Minute, true)

		// A reader that is stopped leaves the turn to the next.
		v = s.start()
		s.next(eventsURL, silent, page("b", "", said("b")))
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		is(s.t, v.Follow(ctx, got.add), context.DeadlineExceeded)
		fails(s.t, v.Reply(s.t.Context(), got.add), "")
	})
}
