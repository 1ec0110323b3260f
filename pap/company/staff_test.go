package company_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

func TestSection8_9Handoff(t *testing.T) {
	t.Parallel()
	g, ctx := newRig(t, talking(map[string]reply{"help": func(ctx context.Context, turn *company.Turn) error { return turn.Handoff(ctx) }})), t.Context()
	v := g.newAgent().start("hello")
	listed := func(filter string) int {
		found, _, err := g.server.Conversations(ctx, filter, "")
		equal(t, "listing", err, nil)
		return len(found)
	}
	for _, what := range []string{"handoff/cancel", "handoff", "handoff"} { // only the second changes anything
		v.ask(what).is(202, v.id)
	}
	equal(t, "asked", v.story(), "user: hello | company: You said hello | {pending agent false}")
	equal(t, "waiting", fmt.Sprint(listed(company.Waiting), listed(company.WithPerson)), "1 0")
	cursor := v.settled().Cursor

	equal(t, "saying", g.server.Say(ctx, v.id, pap.Message{Author: pap.Author{Name: "Desk"}, Text: "Here", AsOfRequest: "x"}), nil)
	v.say("thanks").is(202)
	v.ask("handoff").is(202)
	v.ask("handoff/cancel").is(202)
	v.settled()
	equal(t, "with a person", v.read("cursor="+cursor).is(200, `"responder":"human"`, `"name":"Desk"`).lacks("as_of").story(), "{none human false} | company (human): Here | user: thanks")
	equal(t, "with a person", fmt.Sprint(listed(company.Waiting), listed(company.WithPerson)), "0 1")

	equal(t, "leaving", g.server.Leave(ctx, v.id), nil)
	cursor = v.settled().Cursor
	v.say("help")
	v.settled()
	equal(t, "turning it down", g.server.Leave(ctx, v.id), nil)
	const nobody = "{pending agent false} | {none agent false} | company: No person is available here just now, but I can go on helping."
	equal(t, "the agent's own handoff", v.read("cursor="+cursor).story(), "user: help | "+nobody)

	conversation, events, err := g.server.Conversation(ctx, v.id)
	equal(t, "what staff see", fmt.Sprintln(conversation.Subject, conversation.UserID, tell(events...), err), fmt.Sprintln("hello", "user", v.story(), nil))

	alone := newRig(t, talking(nil), func(c *company.Config) { c.Agent.Staffed = false }).newAgent().start("hello")
	alone.ask("handoff")
	equal(t, "with no staff", alone.story(), "user: hello | company: You said hello | "+nobody)
}

func (v talk) direct(text, invitation string) answer {
	body := message(text)
	if body["parent_conversation_id"] = v.id; text == "" {
		delete(body, "message")
	}
	if invitation != "" {
		body["user_requested_event_id"] = invitation
	}
	return v.post(conversations, body).do()
}

func TestSection8_10DirectConversations(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(map[string]reply{"recall": func(ctx context.Context, turn *company.Turn) error {
		history, err := turn.History(ctx)
		return errors.Join(err, turn.Say(ctx, pap.Message{Text: "(" + tell(history...) + ")"}))
	}})).newAgent()
	parent := a.start("hello")
	parent.settled()
	talk{a, "cnv_unknown"}.direct("hi", "").is(404, pap.ConversationNotFound)
	parent.direct("", "").is(400, pap.InvalidRequest)
	direct := talk{a, parent.direct("recall", "").is(201).Conversation}
	equal(t, "its own story, drawing on the parent's", direct.story(), "user: recall | company: (user: hello | company: You said hello | direct_opened | user: recall)")

	direct.direct("deeper", "").is(400, pap.InvalidRequest)
	for _, got := range []answer{parent.direct("again", ""), parent.say("more"), parent.ask("handoff"), parent.ask("handoff/cancel")} {
		equal(t, "which is open", got.is(409, pap.DirectConversationOpen).Conversation, direct.id)
	}
	direct.ask("close").is(202)
	equal(t, "the parent hears", parent.settled().Events[3].ConversationID, direct.id)
	parent.say("more").is(202)
	parent.settled()

	second := talk{a, parent.direct("hi", "").is(201).Conversation}
	inA := a.signIn("a", "read")
	parent.by(inA).ask("close").is(202)
	second.read("").is(401) // it is tied to the account with its parent
	equal(t, "closed with its parent", second.by(inA).last(), "{none agent true}")
	equal(t, "the parent", parent.by(inA).story(), "user: hello | company: You said hello | direct_opened | direct_closed | user: more | company: You said more | direct_opened | direct_closed | {none agent true}")
	parent.by(inA).direct("late", "").is(409, pap.ConversationClosed)
}

func TestSection8_10Invitations(t *testing.T) {
	t.Parallel()
	a := newRig(t, talking(map[string]reply{"invite": func(ctx context.Context, turn *company.Turn) error { return turn.AskForUser(ctx, "To confirm") }})).newAgent()
	parent, other := a.start("invite"), a.start("invite")
	events := parent.settled().Events
	equal(t, "the invitation", tell(events[1]), "user_requested To confirm")
	for _, id := range []string{events[0].ID, other.settled().Events[1].ID, "made-up"} {
		parent.direct("", id).is(400, pap.InvalidRequest)
	}
	a.post(conversations, object{"id": "a", "user_requested_event_id": events[1].ID}).do().is(400, pap.InvalidRequest)

	direct := talk{a, parent.direct("", events[1].ID).is(201).Conversation}
	equal(t, "the company speaks first", direct.story(), "company: Welcome")
	equal(t, "asking for the user in it is refused", a.server.AskForUser(t.Context(), direct.id, "Again") != nil, true)
	direct.ask("close")
	parent.direct("again", events[1].ID).is(201, direct.id)
	equal(t, "accepted twice", direct.story(), "company: Welcome | {none agent true}")

	equal(t, "a person asks", errors.Join(a.server.Join(t.Context(), other.id), a.server.AskForUser(t.Context(), other.id, "A word")), nil)
	direct = talk{a, other.direct("", other.settled().Cursor).is(201).Conversation}
	equal(t, "waiting for that person", direct.story(), "{pending agent false} | company: Thank you for joining. A person will be with you here shortly.")
}
