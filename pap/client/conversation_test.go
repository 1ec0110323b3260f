package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	messagesURL = talkURL + "/c1/messages"
	eventsURL   = talkURL + "/c1/events"
)

var (
	hello    = pap.Message{Text: "Hello"}
	accepted = says(202, `{"conversation_id":"c1"}`)
)

func (s *stage) start() *client.Conversation {
	s.next(talkURL, says(201, `{"conversation_id":"c1"}`))
	return must(s.client.Start(s.t.Context(), "", "first", hello))
}

func TestSection8_2Requests(t *testing.T) {
	staged(t, func(s *stage) {
		v, ctx := s.start(), s.t.Context()
		equal(s.t, "the first", s.last(talkURL).body, `{"id":"first","message":{"author":{"type":"agent"},"text":"Hello"}}`)
		ids := map[string]bool{}
		for route, send := range map[string]func() error{
			"handoff": func() error { return v.Handoff(ctx, "") }, "handoff/cancel": func() error { return v.CancelHandoff(ctx, "") }, "close": func() error { return v.Close(ctx, "") },
		} {
			s.next(talkURL+"/c1/"+route, accepted)
			fails(s.t, send(), "")
			r := s.last(talkURL + "/c1/" + route)
			equal(s.t, route, r.Method+" "+r.body[:7]+fmt.Sprint(len(r.body)), `POST {"id":"35`)
			equal(s.t, "its Session", r.claim("sid"), s.last(talkURL).claim("sid"))
			ids[r.body] = true
		}
		equal(s.t, "request IDs", len(ids), 3)
		equal(s.t, "the state until the company says", v.Place().State, pap.NewState())
		fails(s.t, v.Send(ctx, "a/b", hello), "a request ID is")

		s.next(talkURL, says(201, `{"conversation_id":"../other"}`))
		fails(s.t, errorOf(s.client.Start(ctx, "", "", hello)), "no well-formed conversation_id")
	})
}

func TestSection8_3ARetryIsTheSameRequest(t *testing.T) {
	staged(t, func(s *stage) {
		v, m := s.start(), pap.Message{Context: pap.Context{"a": 1, "b": 2, "c": 3, "d": 4}}
		s.next(messagesURL, nil, says(502, ""), accepted)
		fails(s.t, v.Send(s.t.Context(), "", m), "")
		tries := s.seen(messagesURL)
		equal(s.t, "tries", len(tries), 3)
		equal(s.t, "the same body", tries[0].body == tries[1].body && tries[1].body == tries[2].body, true)
		equal(s.t, "the same jti", tries[0].claim("jti") == tries[1].claim("jti"), false)

		for name, c := range map[string]struct {
			answers []http.HandlerFunc
			inDoubt bool
		}{
			"never an answer":    {[]http.HandlerFunc{nil, nil, nil, nil, accepted}, true},
			"lost, then refused": {[]http.HandlerFunc{nil, says(401, "")}, true},
			"refused":            {[]http.HandlerFunc{says(409, `{"error":"request_id_conflict"}`), accepted}, false},
		} {
			s.next(messagesURL, c.answers...)
			err := v.Send(s.t.Context(), "", m)
			equal(s.t, name+" fails", err != nil, true)
			equal(s.t, name+" may have been accepted", errors.Is(err, client.ErrNoAnswer), c.inDoubt)
		}
	})
}

func TestSection8_4WhatAnAgentMaySend(t *testing.T) {
	staged(t, func(s *stage) {
		v := s.signedIn("read").start()
		extension := func(name string) map[string]jsontext.Value {
			return map[string]jsontext.Value{name: jsontext.Value("{}")}
		}
		for want, m := range map[string]pap.Message{
			`{"as_of_cursor":"e1","author":{"type":"agent"},"text":"a"}`: {ID: "x", Role: "company", AsOfRequest: "r", AsOfCursor: "e1", Text: "a"},
			`{"author":{"type":"human"},"text":"a"}`:                     {Author: pap.Author{Type: pap.AuthorHuman, Name: "Me"}, AsOfCursor: "e1", Text: "a"},
			`{"author":{"type":"agent"},"context":{"locale":null}}`:      {Context: pap.Context{pap.ContextLocale: nil}},
		} {
			s.next(messagesURL, accepted)
			fails(s.t, v.Send(s.t.Context(), "m", m), "")
			equal(s.t, "sent", s.last(messagesURL).body, `{"id":"m","message":`+want+`}`)
		}
		for cause, m := range map[string]pap.Message{
			"none of text":     {},
			"agent or human":   {Author: pap.Author{Type: "team"}, Text: "a"},
			"user_available":   {Context: pap.Context{pap.ContextAvailable: "yes"}},
			"en_US.UTF-8":      {Context: pap.Context{pap.ContextLocale: "en_US.UTF-8"}},
			`is "Local"`:       {Context: pap.Context{pap.ContextLocale: "zh-Hant-TW", pap.ContextTimeZone: "Local"}},
			`"links"`:          {Extensions: extension("links")},
			`"a.example/gift"`: {Extensions: extension("a.example/gift")},
			"holds a token":    {Text: "it is " + refreshToken},
			"a token, so":      {Text: s.last(talkURL).Header.Get(pap.HeaderSession)},
		} {
			fails(s.t, v.Send(s.t.Context(), "", m), cause)
		}
		s.document["extensions"], s.document["protocol_version"] = nil, "0.4"
		fails(s.t, s.client.Update(must(client.Discover(s.t.Context(), s, "shop.example"))), "")
		fails(s.t, v.Approve(s.t.Context(), "", byUser), `"operations"`)
		fails(s.t, v.Send(s.t.Context(), "", pap.Message{Context: pap.Context{pap.ContextLocale: nil}}), "cannot be cleared")
		equal(s.t, "messages sent", len(s.seen(messagesURL)), 3)
	})
}

func TestSection8_10DirectConversations(t *testing.T) {
	staged(t, func(s *stage) {
		v, ctx, opened := s.start(), s.t.Context(), says(201, `{"conversation_id":"d1"}`)
		s.next(talkURL, opened, opened, says(409, `{"error":"direct_conversation_open","conversation_id":"d1"}`))
		must(v.Direct(ctx, "a", "e6", ""))
		equal(s.t, "accepting", s.last(talkURL).body, `{"id":"a","parent_conversation_id":"c1","user_requested_event_id":"e6"}`)
		direct := must(v.Direct(ctx, "b", "", "Hi"))
		equal(s.t, "starting", s.last(talkURL).body, `{"id":"b","message":{"author":{"type":"human"},"text":"Hi"},"parent_conversation_id":"c1"}`)
		refusal, _ := errors.AsType[*pap.Error](errorOf(v.Direct(ctx, "", "", "Hi")))
		equal(s.t, "the one that is open", refusal.ConversationID, "d1")

		direct = must(s.restart().client.Resume(direct.Place()))
		fails(s.t, direct.Send(ctx, "", hello), "only the user's own words")
		fails(s.t, errorOf(direct.Direct(ctx, "", "", "Hi")), "already")
		fails(s.t, errorOf(v.Direct(ctx, "", "", "")), "needs the user's first words")
		s.next(talkURL+"/d1/messages", accepted)
		fails(s.t, direct.Send(ctx, "", pap.Message{Author: pap.Author{Type: pap.AuthorHuman}, Text: "Medium"}), "")
	})
}

func TestSection8_11SigningInMidway(t *testing.T) {
	staged(t, func(s *stage) {
		v, ctx, got := s.start(), s.t.Context(), new(transcript)
		const challenge = `Bearer error="insufficient_scope", scope="read write"`
		s.next(messagesURL, says(202, "{}", "WWW-Authenticate", challenge), accepted, says(403, "", "WWW-Authenticate", challenge))
		fails(s.t, v.Send(ctx, "", hello), "")
		equal(s.t, "an accepted message is sent", len(s.seen(messagesURL)), 1)
		s.next(eventsURL, page("e1", "", `{"id":"e1","type":"authorization","error":"later_code","scope":"read"}`))
		fails(s.t, v.Reply(ctx, got.add), "")
		equal(s.t, "events", got.String(), "authorization read")

		s.next(tokenURL, grants("read"))
		d := s.direct("read")
		fails(s.t, d.Receive(back(d)), "")
		fails(s.t, v.Send(ctx, "", hello), "")
		equal(s.t, "the token", s.last(messagesURL).Header.Get("Authorization"), "DPoP new-access")
		needed, _ := errors.AsType[*client.SignInNeeded](v.Send(ctx, "", hello))
		equal(s.t, "scopes needed", strings.Join(needed.Scopes, " "), "read write")
	})
}
