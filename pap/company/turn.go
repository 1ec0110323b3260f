package company

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

const (
	maxHistory = 200
	// maxSaid is the limit of one message of the company's, as JSON.
	maxSaid = 256 << 10
	// deltaInterval is the least time between two notices of streamed text.
	deltaInterval = 50 * time.Millisecond
	// maxDelta fits a notice even if each character is escaped.
	maxDelta = 600
)

// ErrTurnOver means that a Turn can add no more: its conversation has closed, a
// person has joined it, or another replica has taken over. It is also the cause
// with which the context of Agent.Reply then ends.
var ErrTurnOver = errors.New("the turn is over")

// Turn is the agent's answer to one message. Its methods are for one goroutine at a time.
type Turn struct {
	// Caller sent the message. Take the account from here, never from what the message says.
	Caller       Caller
	Conversation Conversation
	// Message is nil when the user has accepted an invitation, and the company speaks first (8.10).
	Message *pap.Message

	s      *Server
	thread *thread // as it was when the turn began
	// replying is false while the turn acts on an approval, which is answered whoever has the conversation.
	replying atomic.Bool
	// end ends the context of the turn's work.
	end context.CancelCauseFunc

	// writing is the ID of the message being streamed, and sent is how much of its text has gone out.
	writing string
	text    strings.Builder
	sent    int
	sentAt  time.Time
}

func (turn *Turn) held(t *transaction) (*thread, error) {
	c := getThread(t, turn.thread.ID)
	if c == nil || c.Lease.Holder != turn.thread.Lease.Holder {
		return nil, ErrTurnOver
	}
	return c, nil
}

func (turn *Turn) silenced(c *thread) bool { return turn.replying.Load() && c.leftToPerson() }

// change is the one way for a turn to add to its conversation.
func (turn *Turn) change(ctx context.Context, f func(t *transaction, c *thread)) error {
	err := turn.s.transact(ctx, func(t *transaction) error {
		c, err := turn.held(t)
		if err != nil || turn.silenced(c) {
			return ErrTurnOver
		}
		f(t, c)
		return nil
	})
	if errors.Is(err, ErrTurnOver) || err != nil && errors.Is(context.Cause(ctx), ErrTurnOver) {
		turn.end(ErrTurnOver)
		return ErrTurnOver
	}
	return err
}

// check returns an error unless the turn can still add to its conversation.
func (turn *Turn) check(ctx context.Context) error {
	return turn.change(ctx, func(*transaction, *thread) {})
}

// History returns the last 200 events, without the messages whose turns are yet
// to come. In a Direct Conversation, those of its parent come first.
func (turn *Turn) History(ctx context.Context) ([]pap.Event, error) {
	c := turn.thread
	events, err := turn.s.events(ctx, c, max(0, c.Events-maxHistory), maxHistory)
	if err != nil {
		return nil, err
	}
	events = slices.DeleteFunc(events, func(e pap.Event) bool {
		return slices.ContainsFunc(c.Queue[1:], func(later request) bool { return e.ID == c.eventID(later.Event) })
	})
	var parent thread
	// The parent may have been tied to an account since this message was sent.
	if found, err := turn.s.load(ctx, kindConversation, c.Parent, &parent); !found || parent.Account != c.Account {
		return events, err
	}
	room := maxHistory - len(events)
	earlier, err := turn.s.events(ctx, &parent, max(0, parent.Events-int64(room)), room)
	return append(earlier, events...), err
}

// Stream shows the next piece of a message to those who are watching (8.6). Say
// ends the message; so does the end of the turn, with the pieces as its text.
func (turn *Turn) Stream(ctx context.Context, piece string) {
	turn.writing = cmp.Or(turn.writing, "msg_"+pap.NewID())
	turn.text.WriteString(piece)
	if time.Since(turn.sentAt) >= deltaInterval {
		turn.flush(ctx)
	}
}

func (turn *Turn) flush(ctx context.Context) {
	if turn.sent < turn.text.Len() && turn.check(ctx) != nil {
		turn.sentAt = time.Now()
		return
	}
	for turn.sent < turn.text.Len() {
		piece := fmt.Sprintf("%.*s", maxDelta, turn.text.String()[turn.sent:])
		turn.s.notify(ctx, notice{Conversation: turn.thread.ID, Message: turn.writing, Offset: turn.sent, End: turn.sent + len(piece), Text: piece})
		turn.sent, turn.sentAt = turn.sent+len(piece), time.Now()
	}
}

func (turn *Turn) finishWriting(ctx context.Context) error {
	if turn.text.Len() == 0 {
		return nil
	}
	return turn.Say(ctx, pap.Message{Text: turn.text.String()})
}

// Say adds a message of the agent's. Attach pap.Links to it for pages; an agent
// that did not declare that extension gets them in the text.
func (turn *Turn) Say(ctx context.Context, m pap.Message) error {
	m.ID, m.Author.Type = turn.writing, pap.AuthorAgent
	if err := checkSaid(m); err != nil {
		return err
	}
	if !turn.Caller.Uses(pap.Links()) {
		for _, link := range m.Links() {
			m.Text += "\n" + strings.TrimPrefix(link.Title+": ", ": ") + link.URL
		}
	}
	turn.flush(ctx)
	err := turn.change(ctx, func(t *transaction, c *thread) { c.say(t, m) })
	if err == nil {
		turn.writing, turn.sent = "", 0
		turn.text.Reset()
	}
	return err
}

// checkSaid refuses a message that the protocol does not let a company send.
func checkSaid(m pap.Message) error {
	m.Context = nil
	if err := m.Validate(); err != nil {
		return badRequest(pap.InvalidRequest, "%v", err)
	}
	if raw, err := encode(m); err != nil || len(raw) > maxSaid {
		return badRequest(pap.InvalidRequest, "the message is not JSON of at most %d KiB", maxSaid>>10)
	}
	var links pap.LinksContent
	if raw := m.Extensions[pap.Links().Name]; raw != nil && (json.Unmarshal(raw, &links) != nil || len(links.Items) != len(m.Links())) {
		return badRequest(pap.InvalidRequest, "a link is not a plain HTTPS URL")
	}
	if _, err := pap.ParseURL(m.Author.Image); err != nil && m.Author.Image != "" {
		return badRequest(pap.InvalidRequest, "the author's image: %v", err)
	}
	return nil
}

// Call calls a Tool for the caller. One that reads gives its result. One that
// needs approval is only proposed, in a message; when the approval comes, the
// Server performs it and says how it went. If the caller lacks the Tool's
// scopes, Call asks for them as NeedScopes does, and returns a *pap.Error.
func (turn *Turn) Call(ctx context.Context, tool string, arguments jsontext.Value) (result jsontext.Value, proposed *pap.Operation, err error) {
	if err := turn.check(ctx); err != nil {
		return nil, nil, err
	}
	return turn.call(ctx, toolCall{name: tool, arguments: arguments})
}

func (turn *Turn) call(ctx context.Context, c toolCall) (jsontext.Value, *pap.Operation, error) {
	c.conversation = turn.thread.ID
	_, result, err := turn.s.call(ctx, turn.Caller, c)
	if scopes := advised(err).scopes; len(scopes) > 0 {
		return nil, nil, cmp.Or(turn.NeedScopes(ctx, scopes...), err)
	}
	op := public(err).Operation
	if op == nil {
		return result, nil, err
	}
	m := pap.Message{Text: strings.TrimSpace(op.Summary + " I will do this once it is approved.")}
	if c.approval != nil {
		m.Text = "That was not done, since those terms no longer hold. " + m.Text
	}
	if err = cmp.Or(turn.finishWriting(ctx), m.Attach(pap.Operations(), pap.OperationsContent{Operation: op})); err == nil {
		err = turn.Say(ctx, m)
	}
	if err == nil {
		return nil, op, nil
	}
	if errors.Is(err, ErrTurnOver) && c.approval == nil {
		turn.withdraw(context.WithoutCancel(ctx), op.ID)
	}
	return nil, nil, err
}

// withdraw removes a proposal that the user was never shown, so that staff do not see it on offer.
func (turn *Turn) withdraw(ctx context.Context, operationID string) {
	_ = turn.s.transact(ctx, func(t *transaction) error { // a failure is logged, and the proposal expires
		if t.get(kindOperation, operationID, new(operation)) {
			t.remove(kindOperation, operationID)
		}
		return nil
	})
}

// NeedScopes asks the agent to sign in with the scopes, and to go on (8.11).
func (turn *Turn) NeedScopes(ctx context.Context, scopes ...string) error {
	if err := turn.s.checkKnown("the turn", scopes); err != nil || len(scopes) == 0 {
		return cmp.Or(err, errors.New("the turn names no scope that it needs"))
	}
	return turn.change(ctx, func(t *transaction, c *thread) {
		c.add(t, pap.Event{Type: pap.EventAuthorization, Error: pap.InsufficientScope, Scope: strings.Join(scopes, " ")})
	})
}

// Handoff asks for a person at the company (8.9).
func (turn *Turn) Handoff(ctx context.Context) error {
	return turn.change(ctx, func(t *transaction, c *thread) { c.handOff(t) })
}

// AskForUser invites the user to a Direct Conversation (8.10).
func (turn *Turn) AskForUser(ctx context.Context, reason string) error {
	refusal := checkReason(reason)
	if refusal != nil {
		return refusal
	}
	err := turn.change(ctx, func(t *transaction, c *thread) { refusal = c.askForUser(t, reason) })
	return cmp.Or(err, refusal)
}

// Close closes the conversation, which ends the turn.
func (turn *Turn) Close(ctx context.Context) error {
	if err := turn.finishWriting(ctx); err != nil {
		return err
	}
	return turn.change(ctx, func(t *transaction, c *thread) { c.close(t) })
}
