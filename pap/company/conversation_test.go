package company_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

func TestSection8_3Sending(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(nil)).newAgent()
	first := message("one")
	started := a.post(conversations, first).do().is(201)
	v := talk{a, started.Conversation}
	equal(t, "the answer", started.text, `{"conversation_id":"`+v.id+`"}`)
	equal(t, "its ID", pap.ValidID(v.id), true)
	v.settled()
	equal(t, "the answer to another message", v.say("two").is(202).text, started.text)

	got := v.settled().is(200, `"has_more":false`, `"working":false`, `"handoff":"none"`, `"responder":"agent"`, `"closed":false`, `"created_at":"2027-01-15T08:00:00Z"`)
	equal(t, "the story", got.story(), "user: one | company: You said one | user: two | company: You said two")
	equal(t, "a message's ID", got.Events[0].Message.ID, first["id"].(string))
	equal(t, "what the reply took into account", got.Events[1].Message.AsOfRequest, first["id"].(string))
	ids := map[string]bool{}
	for _, e := range got.Events {
		ids[e.ID] = true
		equal(t, "valid IDs", pap.ValidID(e.ID) && pap.ValidID(e.Message.ID), true)
	}
	equal(t, "distinct event IDs", len(ids), 4)
}

func TestSection8_3RequestIDs(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(nil)).newAgent()
	first, second := `{"id":"a","message":{"author":{"type":"agent"},"text":"é"}}`, message("two")
	v := talk{a, a.post(conversations, first).do().is(201).Conversation}
	a.post(conversations, `{"message": {"text": "\u00e9", "author": {"type": "agent"}}, "id": "a"}`).do().is(201, v.id)
	a.post(conversations, strings.Replace(first, "é", "e", 1)).do().is(409, pap.RequestIDConflict)
	a.as("other").post(conversations, first).do().is(201).lacks(v.id)
	v.settled()

	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { a.post(v.path("messages"), second).do().is(202, v.id) })
	}
	all.Wait()
	a.post(v.path("handoff"), second).do().is(409, pap.RequestIDConflict)
	a.post(a.start("other").path("messages"), second).do().is(409, pap.RequestIDConflict)
	equal(t, "the story", v.story(), "user: é | company: You said é | user: two | company: You said two")

	v.ask("close").is(202)
	a.pass(7*24*time.Hour - time.Second) // the last moment at which the conversation is kept
	a.post(v.path("messages")+"?wait=1", second).do().is(202, "You said two")
	a.pass(time.Second)
	v.read("").is(404, pap.ConversationNotFound)
}

func TestSection8_3RequestsAreActedOnInOrder(t *testing.T) {
	t.Parallel()
	slow := newGate()
	v := newRig(t, talking(map[string]reply{"slow": slow.reply})).newAgent().start("slow")
	<-slow.reached
	v.newReplica()
	v.ask("handoff").is(202)
	v.say("two").is(202)
	v.ask("handoff/cancel").is(202)
	equal(t, "while it is slow", v.read("").is(200, `"working":true`, `"handoff":"none"`).story(), "user: slow | user: two")
	for range 28 {
		v.ask("handoff/cancel").is(202)
	}
	equal(t, "Retry-After", v.say("too many").is(429).header.Get("Retry-After"), "1")
	close(slow.open)
	equal(t, "the story", v.story(), "user: slow | user: two | company: At last | {pending agent false} | company: You said two | {none agent false}")
}

func TestSection8_3AReplyInTheResponse(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(map[string]reply{"silence": func(context.Context, *company.Turn) error { return nil }})).newAgent()
	first := a.post(conversations+"?wait=60", message("one")).do().is(201)
	equal(t, "from the start", first.story(), "user: one | company: You said one")
	v := talk{a, first.Conversation}
	equal(t, "from the cursor", a.post(v.path("messages?wait=60&cursor="+first.Cursor), message("two")).do().is(202).story(), "user: two | company: You said two")
	a.post(v.path("messages?wait=99999999999999999999"), message("silence")).do().is(202, `"working":false`, "silence")
	a.post(v.path("messages?wait=1&cursor=made-up"), message("lost")).do().is(400, pap.InvalidCursor)
	v.settled().lacks("lost")
}

func TestSection8_4Messages(t *testing.T) {
	t.Parallel()
	contexts := make(chan pap.Context, 1)
	a := newRig(t, talking(map[string]reply{"context": func(_ context.Context, turn *company.Turn) error {
		contexts <- turn.Conversation.Context
		return nil
	}})).newAgent()
	v := a.start("hello")
	for sent, recorded := range map[string]string{
		`"author":{"type":"agent"},"data":{"n":12345678901234567890}`:                                     `"author":{"type":"agent"},"data":{"n":12345678901234567890}}`,
		`"author":{"type":"robot"},"context":{"locale":"fr","time_zone":"UTC","own":[1]}`:                 `"author":{"type":"robot"},"context":{"locale":"fr","own":[1],"time_zone":"UTC"}}`,
		`"author":{"type":"agent"},"as_of_cursor":"c","text":"x","new":1`:                                 `"as_of_cursor":"c","author":{"type":"agent"},"text":"x"}`,
		`"author":{"type":"agent"},"extensions":{"other.example/wrap":{}}`:                                `"author":{"type":"agent"}}`,
		`"id":"x","role":"company","as_of_cursor":"c","author":{"type":"human","name":"Boss"},"text":"y"`: `"author":{"type":"human"},"text":"y"}`,
	} {
		id := strings.Repeat("_", 230) + pap.NewID() // 256 characters
		a.post(v.path("messages"), `{"id":"`+id+`","message":{`+sent+`}}`).do().is(202)
		v.settled().is(200, `{"id":"`+id+`","role":"user",`+recorded)
	}
	a.post(v.path("messages"), `{"id":"last","message":{"author":{"type":"agent"},"text":"context","context":{"locale":null,"user_available":true}}}`).do().is(202)
	equal(t, "the context", fmt.Sprint(<-contexts), "map[own:[1] time_zone:UTC user_available:true]")
}

func TestSection8_13BadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(nil)).newAgent().declaring(allExtensions)
	v := a.start("hello")
	before := v.settled().text
	with := func(members string) string { return `{"id":"a","message":{"author":{"type":"agent"}` + members + `}}` }
	good := with(`,"text":"x"`)
	for _, body := range []string{
		"", "null", "[]", good + "x", `{"id":"a"}`, `{"id":"a","message":{"text":"x"}}`, with(""), with(`,"text":1`), with(`,"text":"x","text":"y"`),
		with(`,"text":"` + "\xff" + `"`), with(`,"data":[1]`), with(`,"context":{"user_available":"yes"}`), with(`,"extensions":{"operations":{"approval":{}}}`),
		with(`,"text":"` + strings.Repeat("x", 64<<10) + `"`), with(`,"context":{"own":"` + strings.Repeat("x", 8<<10) + `"}`),
		with(`,"data":{"a":` + strings.Repeat("[", 128) + strings.Repeat("]", 128) + `}`),
		strings.Replace(good, `"id":"a",`, "", 1), strings.Replace(good, `"a"`, `"a b"`, 1), strings.Replace(good, `"a"`, `"`+strings.Repeat("a", 257)+`"`, 1),
	} {
		a.post(conversations, body).do().is(400, pap.InvalidRequest)
		a.post(v.path("messages"), body).do().is(400, pap.InvalidRequest)
	}
	for _, what := range []string{"handoff", "handoff/cancel", "close"} {
		a.post(v.path(what), "{}").do().is(400, pap.InvalidRequest)
	}
	for _, wait := range []string{"", "-1", "1.5", "soon", "%2B1"} {
		v.read("wait="+wait).is(400, pap.InvalidRequest)
		a.post(v.path("messages?wait="+wait), good).do().is(400, pap.InvalidRequest)
	}
	equal(t, "the conversation", v.read("").text, before)
	all, _, _ := a.server.Conversations(t.Context(), "", "")
	equal(t, "conversations", len(all), 1)
}

func TestSection8_2Ownership(t *testing.T) {
	t.Parallel()
	out := newRig(t, talking(nil)).newAgent()
	inA, inB := out.signIn("a", "read"), out.signIn("b", "read")
	first := message("hello")
	v := talk{out, out.post(conversations, first).do().Conversation}
	unknown := talk{out, "cnv_unknown"}.read("").is(404, pap.ConversationNotFound).text
	refused := func(strangers ...*agent) {
		t.Helper()
		for _, stranger := range strangers {
			equal(t, "a read", v.by(stranger).read("").is(404).text, unknown)
			equal(t, "a stream", stranger.get(v.path("events")).with("Accept", "text/event-stream").do().is(404).text, unknown)
			equal(t, "a message", v.by(stranger).say("mine").is(404).text, unknown)
			equal(t, "a close", v.by(stranger).ask("close").is(404).text, unknown)
			equal(t, "a Direct Conversation", v.by(stranger).direct("mine", "").is(404).text, unknown)
		}
	}
	refused(out.as("other"), inA.as("other"), out.newAgent())
	talk{out, "not%20an%20id"}.read("").is(404, pap.ConversationNotFound)

	v.by(inA).read("").is(200) // from here on it uses that account
	refused(inB, inA.as("other"), out.newAgent().signIn("a", "read"))
	inB.post(conversations, first).do().is(404)
	for _, got := range []answer{v.read(""), v.say("still me"), v.ask("close"), out.post(conversations, first).do()} {
		challenge := pap.ParseChallenge(got.is(401).lacks("hello").header)
		equal(t, "the challenge", fmt.Sprint(challenge.Error, challenge.Scopes), "[read]")
	}
	equal(t, "after another sign-in", v.by(out.signIn("a", "write")).story(), "user: hello | company: You said hello")
}

func TestSection8_5Reading(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(map[string]reply{"many": func(ctx context.Context, turn *company.Turn) (err error) {
		for i := range 150 {
			err = errors.Join(err, turn.Say(ctx, pap.Message{Text: fmt.Sprint(i)}))
		}
		return err
	}})).newAgent()
	v, other := a.start("many"), a.start("other").settled()
	first := v.settled()
	rest := v.read("wait=60&cursor=" + first.Cursor).is(200)
	equal(t, "the pages", fmt.Sprint(len(first.Events), first.HasMore, len(rest.Events), rest.HasMore), "100 true 51 false")
	equal(t, "where they meet", tell(first.Events[99], rest.Events[0]), "company: 98 | company: 99")
	equal(t, "the cursor", rest.Cursor, rest.Events[50].ID)
	for _, wait := range []string{"", "wait=1&"} {
		v.read(wait+"cursor="+rest.Cursor).is(200, `"events":[]`, `"cursor":"`+rest.Cursor+`"`, `"has_more":false`, `"conversation_id":"`+v.id)
	}
	for _, cursor := range []string{"made-up", other.Cursor, rest.Cursor + "0", strings.TrimSuffix(rest.Cursor, "151") + "0"} {
		v.read("cursor="+cursor).is(400, pap.InvalidCursor)
	}
}

func TestSection8_5APageIsUnderAMebibyte(t *testing.T) {
	t.Parallel()
	v := newRig(t, talking(nil)).newAgent().start("hello")
	for range 10 {
		v.say(strings.Repeat("x", 60<<10)).is(202)
	}
	first := v.settled() // which refuses a larger one
	equal(t, "there is more", first.HasMore, true)
	equal(t, "the page is not too small", len(first.text) > 512<<10, true)
}

// waiting starts a long poll, and returns once a replica holds it.
func (v talk) waiting(at *replica, cursor string) <-chan answer {
	v.pass(2 * time.Second) // or it would be a short one
	answers, before := make(chan answer, 1), at.server.Streams()
	go func() { answers <- v.read("wait=60&cursor=" + cursor) }()
	for at.server.Streams() == before {
		time.Sleep(time.Millisecond)
	}
	return answers
}

func TestSection8_5LongPoll(t *testing.T) {
	t.Parallel()
	quiet := newGate()
	g := newRig(t, talking(map[string]reply{"quiet": func(context.Context, *company.Turn) error { quiet.wait(); return nil }}))
	v := g.newAgent().start("hello")
	poll := v.waiting(g.newReplica(), v.settled().Cursor)
	equal(t, "saying", g.server.Say(t.Context(), v.id, pap.Message{Author: pap.Author{Type: "agent"}, Text: "Your refund is paid"}), nil)
	equal(t, "woken by another replica", (<-poll).story(), "company: Your refund is paid")

	v.say("quiet")
	<-quiet.reached
	poll = v.waiting(g.newReplica(), v.read("").Cursor)
	close(quiet.open)
	(<-poll).is(200, `"working":false`)
}

func TestSection8_7APollThatJustMissedTheEndOfATurnIsShort(t *testing.T) {
	t.Parallel()
	v := newRig(t, talking(nil)).newAgent().start("hello")
	cursor := v.settled().Cursor
	v.pass(time.Second)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	defer cancel()
	v.send(v.get(v.path("events?wait=60&cursor="+cursor)).signed().WithContext(ctx)).is(200, `"working":false`)
}

func TestSection8_11SignIn(t *testing.T) {
	t.Parallel()
	shop := new(counter)
	out := newRig(t, talking(nil), shop.tools).newAgent().declaring(allExtensions)
	const buy, refused = `call buy {"size":7}`, "authorization insufficient_scope write"
	v := out.start(buy)
	equal(t, "signed out", tell(v.settled().Events[1]), refused)
	v = v.by(out.signIn("a", "read"))
	v.say(buy)
	equal(t, "with too few scopes", tell(v.settled().Events[4]), refused)
	v.say(`call hats {"account":"b"}`)
	equal(t, "whose account a tool gets", v.last(), `company: {"for":"a"}`)

	members := newRig(t, talking(nil), func(c *company.Config) { c.Agent.Scopes = []string{"read"} }).newAgent()
	members.fetch(pap.DiscoveryPath).is(200, `"access":"signed_in"`)
	equal(t, "the challenge", fmt.Sprint(pap.ParseChallenge(members.post(conversations, message("hi")).do().is(401).header).Scopes), "[read]")
	members.signIn("a", "read").start("hi")
}

func TestSection8_12Closing(t *testing.T) {
	t.Parallel()
	slow, late := newGate(), make(chan error, 1)
	v := newRig(t, talking(map[string]reply{"slow": func(ctx context.Context, turn *company.Turn) error {
		late <- slow.reply(ctx, turn)
		return nil
	}})).newAgent().start("hello")
	v.ask("handoff")
	v.settled()
	v.say("slow")
	<-slow.reached
	v.say("dropped")
	v.ask("close").is(202, v.id)
	before := v.read("").is(200, `"working":false,"handoff":"none","responder":"agent","closed":true`)
	equal(t, "the story", tell(before.Events[2:]...), "{pending agent false} | user: slow | user: dropped | {none agent true}")

	close(slow.open)
	equal(t, "the reply that came too late", <-late, company.ErrTurnOver)
	v.ask("close").is(202)
	for _, got := range []answer{v.say("more"), v.ask("handoff"), v.ask("handoff/cancel")} {
		got.is(409, pap.ConversationClosed)
	}
	equal(t, "staff are refused too", v.server.Say(t.Context(), v.id, pap.Message{Text: "Wait"}) != nil, true)
	equal(t, "the conversation", v.read("").text, before.text)
}

func TestLinks2OnlyForThoseWhoDeclareThem(t *testing.T) {
	t.Parallel()
	linking := func(url string) reply {
		return func(ctx context.Context, turn *company.Turn) error {
			m := pap.Message{Text: "See:"}
			return errors.Join(m.Attach(pap.Links(), pap.LinksContent{Items: []pap.Link{{URL: url, Title: "Returns"}}}), turn.Say(ctx, m))
		}
	}
	plain := newRig(t, talking(map[string]reply{"link": linking("https://shop.example/r"), "insecure": linking("http://shop.example/r")})).newAgent()
	v := plain.declaring(allExtensions).start("link")
	v.settled().is(200, `"text":"See:","extensions":{"links":{"items":[{"url":"https://shop.example/r","title":"Returns"}]}}`)
	for _, declared := range []string{"", `"links";v="2"`, `"links";v="1" and nonsense`} {
		v.by(plain.declaring(declared)).read("").is(200, "See:").lacks("extensions")
	}
	equal(t, "in the text instead", plain.start("link").last(), "company: See:\nReturns: https://shop.example/r")
	plain.start("insecure").settled().lacks("http://")
}
