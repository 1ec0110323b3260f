package company

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// The filters of Conversations.
const (
	// Waiting is for a person to join.
	Waiting = "waiting"
	// WithPerson is open, and a person has joined.
	WithPerson = "person"
)

// Conversation is what is known of one, apart from its events.
type Conversation struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	UserID   string `json:"user_id"`
	// Account is "" until a request on it is signed in.
	Account string `json:"account,omitzero"`
	// Parent is set in a Direct Conversation, and Direct in its parent while it is open (8.10).
	Parent string `json:"parent,omitzero"`
	Direct string `json:"direct,omitzero"`
	// Subject is the start of its first message.
	Subject string `json:"subject,omitzero"`
	pap.State
	Working bool        `json:"working"`
	Context pap.Context `json:"context,omitempty"`
	Started time.Time   `json:"started"`
	Updated time.Time   `json:"updated"`
}

// thread is a conversation's record. Every event is written with it, so its
// version orders all that happens in the conversation.
type thread struct {
	Conversation
	// Events counts them. The first is 1.
	Events int64 `json:"events"`
	// Scopes are those that it first used its account with, for a later challenge.
	Scopes []string `json:"scopes,omitempty"`
	// Queue is the requests accepted and not yet acted on. Lease is on the first.
	Queue []request `json:"queue,omitempty"`
	Lease lease     `json:"lease,omitzero"`
	// Joined is the number of the event at which a person last took it.
	Joined int64 `json:"joined,omitzero"`
	// Rested is when it last stopped working.
	Rested time.Time `json:"rested,omitzero"`
	// Expires is also that of its events and request IDs.
	Expires time.Time `json:"expires"`
}

// The things that a request can ask for. All but greet are also the ends of their paths.
const (
	askMessage = "messages"
	askHandoff = "handoff"
	askCancel  = "handoff/cancel"
	askClose   = "close"
	askGreet   = "greet"
)

type request struct {
	ID   string `json:"id"`
	Asks string `json:"asks"`
	// Event is the number of a message's event.
	Event  int64  `json:"event,omitzero"`
	Caller Caller `json:"caller"`
}

func notFound() error {
	return &pap.Error{Status: http.StatusNotFound, Code: pap.ConversationNotFound, Description: "there is no such conversation"}
}

func closed() error {
	return &pap.Error{Status: http.StatusConflict, Code: pap.ConversationClosed, Description: "the conversation is closed"}
}

// getThread returns nil if there is none.
func getThread(t *transaction, id string) *thread {
	if c := new(thread); t.get(kindConversation, id, c) {
		return c
	}
	return nil
}

// ownThread returns a conversation to its owner (8.2). A signed-in request ties
// it to the account, and its parent or Direct Conversation with it, since each
// can draw on what the other says.
func ownThread(t *transaction, id string, caller Caller) (*thread, error) {
	c := getThread(t, id)
	switch {
	case c == nil || c.ClientID != caller.ClientID || c.UserID != caller.UserID:
		return nil, notFound()
	case c.Account == caller.Account:
		return c, nil
	case caller.Account == "":
		return nil, signInRequired(c.Scopes)
	case c.Account != "":
		return nil, notFound()
	}
	for _, tied := range []*thread{c, getThread(t, cmp.Or(c.Parent, c.Direct))} {
		if tied != nil && tied.Account == "" {
			tied.Account, tied.Scopes = caller.Account, caller.Scopes
			tied.save(t)
		}
	}
	return c, nil
}

func (c *thread) save(t *transaction) {
	if c.Working && len(c.Queue) == 0 {
		c.Rested = t.now
	}
	c.Working = len(c.Queue) > 0
	r := Record{Kind: kindConversation, Key: c.ID, Index: "other", Order: c.Updated.UnixMicro(), Expires: c.Expires}
	if c.Handoff == pap.HandoffPending {
		r.Index = Waiting
	} else if c.Responder == pap.AuthorHuman && !c.Closed {
		r.Index = WithPerson
	}
	t.put(r, c)
}

// eventID names the conversation too, so that another's cursor is refused.
func (c *thread) eventID(number int64) string {
	return "evt_" + strings.TrimPrefix(c.ID, "cnv_") + "_" + strconv.FormatInt(number, 10)
}

// position returns the number of a cursor's event, or zero for no cursor.
func (c *thread) position(cursor string) (int64, error) {
	if cursor == "" {
		return 0, nil
	}
	number, _ := strconv.ParseInt(cursor[strings.LastIndex(cursor, "_")+1:], 10, 64) // what is no number is out of range
	if number < 1 || number > c.Events || cursor != c.eventID(number) {
		return 0, badRequest(pap.InvalidCursor, "the cursor is not an event of this conversation")
	}
	return number, nil
}

func (c *thread) add(t *transaction, e pap.Event) {
	c.Events++
	c.Updated = t.now.UTC()
	e.ID, e.CreatedAt = c.eventID(c.Events), c.Updated.Truncate(time.Millisecond)
	t.put(Record{Kind: kindEvent, Key: e.ID, Index: c.ID, Order: c.Events, Expires: c.Expires}, e)
	c.save(t)
}

// say adds a message of the company's. One with no author is its agent's.
func (c *thread) say(t *transaction, m pap.Message) {
	m.ID, m.Role, m.Author.Type = cmp.Or(m.ID, "msg_"+pap.NewID()), pap.RoleCompany, cmp.Or(m.Author.Type, pap.AuthorAgent)
	if m.AsOfRequest, m.AsOfCursor, m.Context = "", "", nil; !m.Author.Human() && c.Lease.Holder != "" && c.Queue[0].Asks != askGreet {
		m.AsOfRequest = c.Queue[0].ID
	}
	c.add(t, pap.Event{Type: pap.EventMessage, Message: &m})
}

// become changes the state, which is an event (8.7).
func (c *thread) become(t *transaction, state pap.State) {
	if c.State != state {
		c.State = state
		c.add(t, pap.Event{Type: pap.EventState, State: &state})
	}
}

// handOff starts the search for a person, unless one is there or being looked for (8.9).
func (c *thread) handOff(t *transaction) {
	if c.State != pap.NewState() {
		return
	}
	c.become(t, pap.State{Handoff: pap.HandoffPending, Responder: pap.AuthorAgent})
	if !t.s.config.Agent.Staffed {
		c.turnDown(t)
	}
}

func (c *thread) turnDown(t *transaction) {
	c.become(t, pap.NewState())
	c.say(t, pap.Message{Text: "No person is available here just now, but I can go on helping."})
}

// close drops what has not been acted on (8.12), and tells the parent or closes the Direct Conversation.
func (c *thread) close(t *transaction) {
	if c.Closed {
		return
	}
	parent, direct := getThread(t, c.Parent), getThread(t, c.Direct)
	if c.Parent != "" {
		direct = c
	} else {
		parent = c
	}
	if direct != nil {
		direct.end(t)
	}
	if direct != nil && parent != nil {
		parent.Direct = ""
		parent.add(t, pap.Event{Type: pap.EventDirectClosed, ConversationID: direct.ID})
	}
	c.end(t)
}

func (c *thread) end(t *transaction) {
	c.Queue, c.Lease = nil, lease{}
	c.become(t, pap.State{Handoff: pap.HandoffNone, Responder: c.Responder, Closed: true})
}

// events returns up to limit events after a position, and none newer than c itself.
func (s *Server) events(ctx context.Context, c *thread, after int64, limit int) ([]pap.Event, error) {
	if limit = int(min(int64(limit), c.Events-after)); limit <= 0 {
		return nil, nil
	}
	events, _, err := list[pap.Event](ctx, s, Query{Kind: kindEvent, Index: c.ID, After: &Position{Order: after, Key: c.eventID(after)}, Limit: limit})
	if err == nil && len(events) < limit { // it has just expired
		err = notFound()
	}
	return events, err
}
