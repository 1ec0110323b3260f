package pap

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
)

// Post is the body of every POST to a conversation endpoint (8.2). A handoff,
// its cancellation and a close have only the ID.
type Post struct {
	// ID is unique for the user. A retry repeats it.
	ID      string   `json:"id"`
	Message *Message `json:"message,omitzero"`
	// Parent makes the new conversation a Direct Conversation, and Invitation
	// names the user_requested event that it accepts (8.10).
	Parent     string `json:"parent_conversation_id,omitzero"`
	Invitation string `json:"user_requested_event_id,omitzero"`
}

// Accepted is the answer to a Post without wait (8.3).
type Accepted struct {
	ConversationID string `json:"conversation_id"`
}

// The values of State.Handoff (8.7).
const (
	HandoffNone    = "none"
	HandoffPending = "pending"
)

// State is the part of a conversation's state whose changes are events (8.7).
type State struct {
	Handoff string `json:"handoff"`
	// Responder is AuthorAgent or AuthorHuman.
	Responder string `json:"responder"`
	Closed    bool   `json:"closed"`
}

// NewState returns the state of a new conversation.
func NewState() State { return State{Handoff: HandoffNone, Responder: AuthorAgent} }

// Known returns the state with the values of later versions read as 8.7 says.
func (s State) Known() State {
	if s.Handoff != HandoffNone {
		s.Handoff = HandoffPending
	}
	if s.Responder != AuthorAgent {
		s.Responder = AuthorHuman
	}
	return s
}

// Events is the answer to a read, or to a Post with wait (8.5).
type Events struct {
	ConversationID string  `json:"conversation_id"`
	Events         []Event `json:"events"`
	Cursor         string  `json:"cursor"`
	HasMore        bool    `json:"has_more"`
	Working        bool    `json:"working"`
	State
}

// The types of Event.
const (
	EventMessage       = "message"
	EventState         = "state"
	EventAuthorization = "authorization"
	EventUserRequested = "user_requested"
	EventDirectOpened  = "direct_opened"
	EventDirectClosed  = "direct_closed"
)

// Event is one entry of a conversation (8.5). Its ID is also a cursor.
type Event struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	CreatedAt time.Time `json:"created_at"`

	// Message comes with EventMessage.
	Message *Message `json:"message,omitzero"`
	// State comes with EventState.
	*State
	// Error and Scope come with EventAuthorization.
	Error string `json:"error,omitzero"`
	Scope string `json:"scope,omitzero"`
	// Reason comes with EventUserRequested.
	Reason string `json:"reason,omitzero"`
	// ConversationID comes with EventDirectOpened and EventDirectClosed.
	ConversationID string `json:"conversation_id,omitzero"`
}

// Known reports whether 1.0 defines the event's type. An agent skips the others.
func (e *Event) Known() bool {
	switch e.Type {
	case EventMessage, EventState, EventAuthorization, EventUserRequested, EventDirectOpened, EventDirectClosed:
		return true
	}
	return false
}

// UnmarshalJSON reads only the ID and type of an event that is not Known,
// whose other members may have any shape.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head struct {
		ID   string `json:"id"`
		Type string `json:"type"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if *e = (Event{ID: head.ID, Type: head.Type}); !e.Known() {
		return nil
	}
	type plain Event
	if err := json.Unmarshal(data, (*plain)(e)); err != nil {
		return err
	}
	if e.Type == EventMessage && e.Message == nil || e.Type == EventState && e.State == nil {
		return errors.New("an event of type " + e.Type + " lacks its fields")
	}
	return nil
}

// The names of the stream events that are not Events, and have no SSE id (8.6).
const (
	StreamWorking   = "working"
	StreamTextDelta = "text-delta"
)

// Working is the data of StreamWorking.
type Working struct {
	Working bool `json:"working"`
}

// TextDelta is the data of StreamTextDelta: a piece of a message being written.
type TextDelta struct {
	MessageID string `json:"message_id"`
	Text      string `json:"text"`
}
