package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

// Place is a conversation and how far it has been read. Save it as JSON to go
// on in another process. It holds no secret and no message.
type Place struct {
	Endpoint string `json:"endpoint"`
	ID       string `json:"id"`
	// Parent is set for a Direct Conversation.
	Parent string `json:"parent,omitzero"`
	Cursor string `json:"cursor,omitzero"`
	// Seen is the IDs of the latest events handled, which a company may send again (8.5).
	Seen []string `json:"seen,omitempty"`
	// Latest is the time of the newest. It tells the events that Seen has had to forget.
	Latest time.Time `json:"latest,omitzero"`
	pap.State
}

// Conversation is one with a company's agent or its people (8). It is safe for
// concurrent use.
//
// Each method that sends takes a request ID, unique for the user; "" makes one.
// A lost answer is asked for again under the same ID. After ErrNoAnswer, the
// same call with the same ID is safe at any later time.
type Conversation struct {
	service *Service
	reading chan struct{}

	mu    sync.Mutex
	place Place
}

// agent returns the service at a conversation endpoint, or at the first for "".
func (c *Client) agent(endpoint string) (*Service, error) {
	company := c.Company()
	if endpoint == "" {
		agents := company.Document.Conversations()
		if len(agents) == 0 {
			return nil, fmt.Errorf("%s has no agent to talk with", company.Domain)
		}
		endpoint = agents[0].Endpoint
	}
	s, err := (&Service{client: c, listed: func(company *Company) bool {
		return slices.ContainsFunc(company.Document.Conversations(), func(p pap.AgentProtocol) bool { return p.Endpoint == endpoint })
	}}).at(endpoint)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.agents[endpoint] = cmp.Or(c.agents[endpoint], s) // the first keeps what it learns of its tokens
	return c.agents[endpoint], nil
}

// Start starts a conversation at one of the endpoints in poppy.json; "" is the first.
func (c *Client) Start(ctx context.Context, endpoint, id string, first pap.Message) (*Conversation, error) {
	message, err := c.outgoing(first, false)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, endpoint, pap.Post{ID: id, Message: message})
}

func (c *Client) start(ctx context.Context, endpoint string, post pap.Post) (*Conversation, error) {
	s, err := c.agent(endpoint)
	if err != nil {
		return nil, err
	}
	release, err := c.config.Manners.reserve()
	if err != nil {
		return nil, err
	}
	defer release()
	accepted, err := s.post(ctx, s.url.String(), post)
	if err != nil {
		return nil, err
	}
	var started pap.Accepted
	if accepted.decode(&started) != nil || !pap.ValidID(started.ConversationID) || started.ConversationID == post.Parent {
		return nil, fmt.Errorf("%w that could be used: it has no well-formed conversation_id of its own", ErrNoAnswer)
	}
	return s.resume(Place{Endpoint: cmp.Or(endpoint, s.url.String()), ID: started.ConversationID, Parent: post.Parent, State: pap.NewState()}), nil
}

// Resume returns a conversation from its saved Place, and sends nothing. Unless
// it is closed, it counts toward Manners.Conversations.
func (c *Client) Resume(place Place) (*Conversation, error) {
	if !pap.ValidID(place.ID) || place.Cursor != "" && !pap.ValidID(place.Cursor) {
		return nil, errors.New("the conversation's ID or cursor is malformed")
	}
	s, err := c.agent(place.Endpoint)
	if err != nil {
		return nil, err
	}
	place.Endpoint = cmp.Or(place.Endpoint, s.url.String())
	if place.State == (pap.State{}) {
		place.State = pap.NewState()
	}
	return s.resume(place), nil
}

func (s *Service) resume(place Place) *Conversation {
	v := &Conversation{service: s, reading: make(chan struct{}, 1), place: place}
	v.setOpen(!place.Closed)
	return v
}

// Place returns where the conversation stands.
func (v *Conversation) Place() Place {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.place
}

func (v *Conversation) url(route string) string {
	return v.service.url.JoinPath(v.Place().ID, route).String()
}

func (v *Conversation) setOpen(open bool) { v.service.client.config.Manners.setOpen(v.url(""), open) }

// noted frees the conversation's place under the cap if err says that it is over.
func (v *Conversation) noted(err error) error {
	if code := errorCode(err); code == pap.ConversationClosed || code == pap.ConversationNotFound {
		v.setOpen(false)
	}
	return err
}

func (s *Service) post(ctx context.Context, url string, post pap.Post) (accepted *answer, err error) {
	if post.ID = cmp.Or(post.ID, pap.NewID()); !pap.ValidID(post.ID) {
		return nil, errors.New("a request ID is 1 to 256 letters, digits, - and _")
	}
	_, err = insist(ctx, func() (err error) {
		if accepted, err = s.call(ctx, http.MethodPost, url, post); err != nil {
			return err
		}
		return accepted.refusal()
	})
	return accepted, err
}

func (v *Conversation) post(ctx context.Context, route string, post pap.Post) error {
	_, err := v.service.post(ctx, v.url(route), post)
	return v.noted(err)
}

// Send sends a message. Its author is the agent, unless Author.Type is
// pap.AuthorHuman, which is only for the user's own words (8.8).
func (v *Conversation) Send(ctx context.Context, id string, m pap.Message) error {
	message, err := v.service.client.outgoing(m, v.Place().Parent != "")
	if err != nil {
		return err
	}
	return v.post(ctx, "messages", pap.Post{ID: id, Message: message})
}

// Approve sends the approval of an operation that a message held. A later
// message says how it went, or holds new terms or a decline.
func (v *Conversation) Approve(ctx context.Context, id string, approval pap.Approval) error {
	var m pap.Message
	if err := m.Attach(pap.Operations(), pap.OperationsContent{Approval: &approval}); err != nil {
		return err
	}
	return v.Send(ctx, id, m)
}

// Handoff asks for a person at the company (8.9).
func (v *Conversation) Handoff(ctx context.Context, id string) error {
	return v.post(ctx, "handoff", pap.Post{ID: id})
}

// CancelHandoff withdraws that. A person may join anyway: the state says.
func (v *Conversation) CancelHandoff(ctx context.Context, id string) error {
	return v.post(ctx, "handoff/cancel", pap.Post{ID: id})
}

// Close closes the conversation. The company may drop what it has not acted
// on, so call Reply first if that matters (8.12).
func (v *Conversation) Close(ctx context.Context, id string) error {
	err := v.post(ctx, "close", pap.Post{ID: id})
	if err == nil {
		v.setOpen(false)
	}
	return err
}

// Direct starts a Direct Conversation, in which the user talks with the company
// themselves (8.10). invitation is the ID of the user_requested event that they
// accept, and words is what they wrote. Either may be "".
func (v *Conversation) Direct(ctx context.Context, id, invitation, words string) (*Conversation, error) {
	place := v.Place()
	post := pap.Post{ID: id, Parent: place.ID, Invitation: invitation}
	switch {
	case place.Parent != "":
		return nil, errors.New("this is a Direct Conversation already")
	case words != "":
		post.Message = &pap.Message{Author: pap.Author{Type: pap.AuthorHuman}, Text: words}
	case invitation == "":
		return nil, errors.New("a Direct Conversation needs the user's first words, unless the company asked for it")
	}
	return v.service.client.start(ctx, place.Endpoint, post)
}
