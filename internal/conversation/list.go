package conversation

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// Summary is a conversation in a listing.
type Summary struct {
	ID           string    `json:"id"`
	Agent        string    `json:"agent"`
	Title        string    `json:"title"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
	MessageCount int       `json:"message_count,omitzero"`
}

// Conversation is a whole conversation.
type Conversation struct {
	Summary
	// Messages ends with any that wait for their turn.
	Messages []*model.Message `json:"messages"`
	Damage   []memory.Damage  `json:"damage,omitempty"`
}

// Get reads a conversation as it is saved.
func (s *Service) Get(conversationID string) (*Conversation, error) {
	if err := cmp.Or(exists(s.Memory, conversationID), s.Memory.Disclosable(fileOf(conversationID))); err != nil {
		return nil, err
	}
	t, err := read(s.Memory, conversationID)
	c := &Conversation{Messages: append(t.messages, t.stranded...), Damage: t.damage}
	c.Summary = Summary{ID: t.ID, Agent: t.Agent, Title: t.Title, CreatedAt: t.CreatedAt, UpdatedAt: t.CreatedAt, MessageCount: len(c.Messages)}
	for _, m := range c.Messages {
		if c.Title == "" && m.Role == model.User {
			c.Title = titleOf(m)
		}
		if m.CreatedAt.After(c.UpdatedAt) {
			c.UpdatedAt = m.CreatedAt
		}
	}
	return c, err
}

// Query chooses conversations. Its zero times and empty Search choose all.
type Query struct {
	Limit, Offset int
	Search        string
	From, To      time.Time
	// Brief leaves out the count of messages, for which each conversation is read whole.
	Brief bool
}

// Page is part of a listing.
type Page struct {
	Conversations []Summary `json:"conversations"`
	Total         int       `json:"total"`
	Limit         int       `json:"limit"`
	Offset        int       `json:"offset"`
}

// List returns conversations, newest first. Unless it searches, it reads only
// those on the page: an ID says when its conversation began.
func (s *Service) List(q Query) (Page, error) {
	page, err := s.list(q)
	if problem.Is(err, problem.NotFound) { // one has just been deleted
		s.listing.forget()
		return s.list(q)
	}
	return page, err
}

func (s *Service) list(q Query) (Page, error) {
	ids, err := s.disclosable()
	ids = ids[sort.Search(len(ids), func(i int) bool { return !id.Time(ids[i]).Before(q.From) }):]
	ids = ids[:sort.Search(len(ids), func(i int) bool { return !q.To.IsZero() && id.Time(ids[i]).After(q.To) })]
	if err == nil && q.Search != "" {
		ids, err = s.saying(ids, q.Search)
	}
	page := Page{Total: len(ids), Limit: q.Limit, Offset: q.Offset}
	for i := len(ids) - 1 - q.Offset; i >= 0 && len(page.Conversations) < q.Limit && err == nil; i-- {
		var summary Summary
		summary, err = s.summary(ids[i], q.Brief)
		page.Conversations = append(page.Conversations, summary)
	}
	return page, err
}

func (s *Service) summary(conversationID string, brief bool) (Summary, error) {
	if brief {
		return s.glance(conversationID)
	}
	c, err := s.Get(conversationID)
	if err != nil {
		return Summary{}, err
	}
	return c.Summary, nil
}

// disclosable returns the IDs of the conversations that may be shown, oldest first.
func (s *Service) disclosable() ([]string, error) {
	ids, err := s.listing.ids(s.Memory)
	withheld, unknown := s.Memory.WithheldConversations()
	if err = cmp.Or(err, unknown); err != nil {
		return nil, err
	}
	if len(withheld) > 0 {
		ids = slices.DeleteFunc(slices.Clone(ids), func(conversationID string) bool { return withheld[conversationID] })
	}
	return ids, nil
}
