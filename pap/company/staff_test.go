package company_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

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

func TestSection8_9APersonWhoJoinsEndsTheReplyUnderWay(t *testing.T) {
	t.Parallel()
	call := func(tool string) reply {
		return func(ctx context.Context, turn *company.Turn) error {
			_, _, err := turn.Call(ctx, tool, []byte(`{"size":7}`))
			return err
		}
	}
	for name, late := range map[string]reply{
		"says": func(ctx context.Context, turn *company.Turn) error { return turn.Say(ctx, pap.Message{Text: "Late"}) },
		"streams": func(ctx context.Context, turn *company.Turn) error {
			turn.Stream(ctx, "Late")
			return context.Cause(ctx)
		},
		"reads":    call("hats"),
		"proposes": call("buy"),
		"scopes":   func(ctx context.Context, turn *company.Turn) error { return turn.NeedScopes(ctx, "read") },
		"invites":  func(ctx context.Context, turn *company.Turn) error { return turn.AskForUser(ctx, "A word") },
		"asks":     func(ctx context.Context, turn *company.Turn) error { return turn.Handoff(ctx) },
		"closes":   func(ctx context.Context, turn *company.Turn) error { return turn.Close(ctx) },
	} {
		for _, leaves := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", leaves), func(t *testing.T) {
				slow, told := newGate(), make(chan error, 1)
				g := newRig(t, new(counter).tools, talking(map[string]reply{"slow": func(ctx context.Context, turn *company.Turn) error {
					slow.wait()
					told <- late(ctx, turn)
					return errors.New("which would get an apology")
				}}))
				v := g.newAgent().declaring(allExtensions).signIn("a", "write").start("slow")
				<-slow.reached
				v.say("waiting")
				staff, want := g.newReplica().server, "user: slow | user: waiting | {none human false}"
				equal(t, "joining", staff.Join(t.Context(), v.id), nil)
				if leaves {
					equal(t, "leaving", staff.Leave(t.Context(), v.id), nil)
					v.say("next")
					want += " | {none agent false} | user: next | company: You said next"
				}
				close(slow.open)
				equal(t, "what the reply is told", <-told, company.ErrTurnOver)
				equal(t, "the conversation", v.story(), want)
				equal(t, "a failure is logged", strings.Contains(g.log.String(), "turn.failed"), false)
			})
		}
	}
}

func TestSection8_9AProposalThatWasNotShownIsWithdrawn(t *testing.T) {
	t.Parallel()
	slow := newGate()
	g := newRig(t, talking(nil), new(counter).tools, func(c *company.Config) {
		c.Tools[1].Offer = func(context.Context, company.Caller, jsontext.Value) (any, string, error) {
			slow.wait()
			return object{}, "Buy a hat.", nil
		}
	})
	v := g.newAgent().declaring(allExtensions).signIn("a", "write").start(`call buy {"size":7}`)
	<-slow.reached
	equal(t, "saying", g.server.Say(t.Context(), v.id, pap.Message{Text: "Here"}), nil)
	close(slow.open)
	equal(t, "the last word", v.last(), "company (human): Here")
	found, _, err := g.server.Operations(t.Context(), "", "")
	equal(t, "operations", fmt.Sprint(len(found), err), "0 <nil>")
}

func TestSection8_9AnApprovalIsAnsweredThoughAPersonJoins(t *testing.T) {
	t.Parallel()
	slow, k := newGate(), new(counter)
	g := newRig(t, talking(nil), k.tools, func(c *company.Config) {
		offer := c.Tools[1].Offer
		c.Tools[1].Offer = func(ctx context.Context, caller company.Caller, arguments jsontext.Value) (any, string, error) {
			if k.price.Load() > 0 {
				slow.wait()
			}
			return offer(ctx, caller, arguments)
		}
	})
	v := g.newAgent().declaring(allExtensions).signIn("a", "write").start(`call buy {"size":7}`)
	stale := v.content().Operation
	k.price.Store(5)
	v.approve(stale, "user")
	<-slow.reached
	equal(t, "joining", g.server.Join(t.Context(), v.id), nil)
	close(slow.open)
	v.settled().is(200, "no longer hold")
	v.approve(v.content().Operation, "user")
	equal(t, "the outcome", v.last(), "company: Done. Buy a hat.")
}

func TestSection8_9NoPieceOfTextFollowsAPersonsJoining(t *testing.T) {
	t.Parallel()
	before, sending := newGate(), newGate()
	g := newRig(t, talking(map[string]reply{"write": func(ctx context.Context, turn *company.Turn) error {
		before.wait()
		turn.Stream(ctx, "Late")
		return nil
	}}), func(c *company.Config) { c.Store = slowPieces{c.Store, sending} })
	v := g.newAgent().start("write")
	stream := v.get(v.path("events")).stream()
	stream.gives("user: write", working)
	close(before.open)
	<-sending.reached
	equal(t, "joining", g.server.Join(t.Context(), v.id), nil)
	stream.gives("{none human false}")
	close(sending.open)
	stream.gives(resting)
	v.ask("close")
	stream.gives("{none human true}", "end")
}

// slowPieces holds streamed text back on its way to the readers.
type slowPieces struct {
	company.Store
	gate
}

func (s slowPieces) Notify(ctx context.Context, message string) error {
	if strings.Contains(message, `"t":`) {
		s.wait()
	}
	return s.Store.Notify(ctx, message)
}
