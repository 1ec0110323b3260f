package company

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/pap"
)

// The methods in this file are for the company's own people. They check no
// caller: that is for the pages that the service puts in front of them.

// listPage returns 50 values, newest first, and the page that follows or "".
func listPage[V any](ctx context.Context, s *Server, kind, index, page string) (values []V, next string, err error) {
	q := Query{Kind: kind, Index: index, Descending: true, Limit: 50}
	if page != "" {
		order, key, _ := strings.Cut(page, ".")
		q.After = &Position{Key: key}
		if q.After.Order, err = strconv.ParseInt(order, 10, 64); err != nil || !pap.ValidID(key) {
			return nil, "", badRequest(pap.InvalidCursor, "there is no such page")
		}
	}
	if index != "" && !pap.ValidID(index) {
		return nil, "", badRequest(pap.InvalidRequest, "there is no such filter")
	}
	values, after, err := list[V](ctx, s, q)
	if after != nil {
		next = strconv.FormatInt(after.Order, 10) + "." + after.Key
	}
	return values, next, err
}

// Conversations lists those that are Waiting or WithPerson, or all for "", by
// their last event. page is "" for the newest, and then the last call's next.
func (s *Server) Conversations(ctx context.Context, filter, page string) (found []Conversation, next string, err error) {
	threads, next, err := listPage[thread](ctx, s, kindConversation, filter, page)
	for _, c := range threads {
		s.attendIfIdle(&c)
		found = append(found, c.Conversation)
	}
	return found, next, err
}

// Conversation returns one, with all of its events.
func (s *Server) Conversation(ctx context.Context, id string) (Conversation, []pap.Event, error) {
	var c thread
	if found, err := s.load(ctx, kindConversation, id, &c); err != nil {
		return Conversation{}, nil, err
	} else if !found {
		return Conversation{}, nil, notFound()
	}
	s.attendIfIdle(&c)
	events, err := s.events(ctx, &c, 0, int(c.Events))
	return c.Conversation, events, err
}

// Operations lists those in one state, or all for "", by their last change.
// First it makes Unknown of every claim whose replica has died.
func (s *Server) Operations(ctx context.Context, state, page string) (found []Operation, next string, err error) {
	if err := s.abandonLapsed(ctx); err != nil {
		return nil, "", err
	}
	return listPage[Operation](ctx, s, kindOperation, state, page)
}

// Feedback lists agents' reports, newest first.
func (s *Server) Feedback(ctx context.Context, page string) (found []Report, next string, err error) {
	return listPage[Report](ctx, s, kindFeedback, "", page)
}

func (s *Server) changeOpen(ctx context.Context, id string, f func(t *transaction, c *thread) error) error {
	return s.transact(ctx, func(t *transaction) error {
		switch c := getThread(t, id); {
		case c == nil:
			return notFound()
		case c.Closed:
			return closed()
		default:
			return f(t, c)
		}
	})
}

func (c *thread) join(t *transaction) {
	if c.Responder != pap.AuthorHuman {
		c.Joined = c.Events + 1
		c.become(t, pap.State{Handoff: pap.HandoffNone, Responder: pap.AuthorHuman})
	}
}

// leftToPerson reports whether the first request of the queue is no longer the agent's to answer.
func (c *thread) leftToPerson() bool {
	return c.Responder == pap.AuthorHuman || c.Joined > c.Queue[0].Event
}

// Join gives a conversation to a person (8.9). The agent answers no more of its
// messages, and a reply that is under way adds nothing, even after Leave.
func (s *Server) Join(ctx context.Context, id string) error {
	return s.changeOpen(ctx, id, func(t *transaction, c *thread) error {
		c.join(t)
		return nil
	})
}

// Leave gives a conversation back to the agent. If it was waiting for a person,
// the user is told that none is available.
func (s *Server) Leave(ctx context.Context, id string) error {
	return s.changeOpen(ctx, id, func(t *transaction, c *thread) error {
		if c.Handoff == pap.HandoffPending {
			c.turnDown(t)
		}
		c.become(t, pap.NewState())
		return nil
	})
}

// Say adds a person's message, and so joins the conversation. A message whose
// Author.Type is pap.AuthorAgent does not join: use that for news of work that
// has finished since the turn.
func (s *Server) Say(ctx context.Context, id string, m pap.Message) error {
	if m.ID = ""; m.Author.Type != pap.AuthorAgent {
		m.Author.Type = pap.AuthorHuman
	}
	if err := checkSaid(m); err != nil {
		return err
	}
	return s.changeOpen(ctx, id, func(t *transaction, c *thread) error {
		if m.Author.Human() {
			c.join(t)
		}
		c.say(t, m)
		return nil
	})
}

// AskForUser invites the user to a Direct Conversation (8.10).
func (s *Server) AskForUser(ctx context.Context, id, reason string) error {
	if err := checkReason(reason); err != nil {
		return err
	}
	return s.changeOpen(ctx, id, func(t *transaction, c *thread) error { return c.askForUser(t, reason) })
}

func checkReason(reason string) error {
	if strings.TrimSpace(reason) == "" || utf8.RuneCountInString(reason) > 1000 {
		return badRequest(pap.InvalidRequest, "the reason must be 1 to 1,000 characters")
	}
	return nil
}

func (c *thread) askForUser(t *transaction, reason string) error {
	if c.Parent != "" {
		return badRequest(pap.InvalidRequest, "the user is here already: this is a Direct Conversation")
	}
	c.add(t, pap.Event{Type: pap.EventUserRequested, Reason: reason})
	return nil
}

// CloseConversation closes one, and its Direct Conversation (8.12).
func (s *Server) CloseConversation(ctx context.Context, id string) error {
	return s.changeOpen(ctx, id, func(t *transaction, c *thread) error {
		c.close(t)
		return nil
	})
}
