package gateway

import (
	"errors"
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// Message is the body that sends a message.
type Message struct {
	Content  []model.Part   `json:"content"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	// Others are ignored: the contract leaves this object open.
	Others jsontext.Value `json:",embed"`
}

func (g *Gateway) sendMessage(r *request) (any, error) {
	var body Message
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Metadata != nil && body.Metadata.Kind() != '{' {
		return nil, problem.New(problem.Invalid, "metadata must be an object")
	}
	return g.Conversations.Send(conversation.Incoming{
		ConversationID: r.PathValue("id"), Agent: r.URL.Query().Get("agent"), ModelName: r.URL.Query().Get("model"),
		Content: body.Content, Metadata: body.Metadata, SenderID: r.actor.ID, CorrelationID: r.correlationID,
	}, func(conversationID string, queued bool) {
		if queued {
			r.w.Header().Set(HeaderQueued, "true")
		}
		r.w.Header().Set(HeaderConversation, conversationID)
		r.stream()
	}, r.emit)
}

// Cancellation is the body that stops a turn.
type Cancellation struct {
	// CorrelationID names one turn; "" stops all of the conversation's.
	CorrelationID string `json:"correlation_id,omitzero"`
}

func (g *Gateway) cancelTurn(r *request) (any, error) {
	var body Cancellation
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !g.Conversations.Cancel(r.PathValue("id"), body.CorrelationID) {
		return nil, problem.New(problem.NotFound, "no such turn is running")
	}
	return nil, nil
}

func (g *Gateway) getConversation(r *request) (any, error) {
	return g.Conversations.Get(r.PathValue("id"))
}

func (g *Gateway) listConversations(r *request) (any, error) {
	limit, err1 := r.number("limit", 20, 1, 100)
	offset, err2 := r.number("offset", 0, 0, math.MaxInt32)
	from, err3 := r.time("from")
	to, err4 := r.time("to")
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	return g.Conversations.List(conversation.Query{Limit: limit, Offset: offset, Search: r.URL.Query().Get("search"), From: from, To: to, Brief: r.URL.Query().Get("brief") == "true"})
}

func (r *request) time(name string) (at time.Time, err error) {
	if text := r.URL.Query().Get(name); text != "" && at.UnmarshalText([]byte(text)) != nil {
		err = problem.New(problem.Invalid, "%s must be a time such as 2027-01-02T15:04:05Z, with any + written as %%2B", name)
	}
	return at, err
}
