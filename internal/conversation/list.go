package conversation

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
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

// listing holds the IDs of the conversations for as long as their directory has not changed.
type listing struct {
	mu      sync.Mutex
	changed time.Time
	all     []string
}

// ids returns them oldest first.
func (l *listing) ids(m *memory.Memory) (_ []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	info, absent := m.Stat(directory)
	if absent == nil && info.ModTime().Equal(l.changed) {
		return l.all, nil
	}
	l.changed = time.Time{}
	// After a recent change, another might get the same time.
	if l.all, err = m.IDs(directory, "conv", ".jsonl"); err == nil && absent == nil && now.Sub(info.ModTime()) > 2*time.Second {
		l.changed = info.ModTime()
	}
	return l.all, err
}

// List returns conversations, newest first. Unless it searches, it reads only
// those on the page: an ID says when its conversation began.
func (s *Service) List(q Query) (Page, error) {
	page := Page{Limit: q.Limit, Offset: q.Offset}
	ids, err := s.listing.ids(s.Memory)
	withheld, unknown := s.Memory.Withheld()
	search, err := memory.Fold(q.Search), cmp.Or(err, unknown)
	ids = ids[sort.Search(len(ids), func(i int) bool { return !id.Time(ids[i]).Before(q.From) }):]
	ids = ids[:sort.Search(len(ids), func(i int) bool { return !q.To.IsZero() && id.Time(ids[i]).After(q.To) })]
	for _, conversationID := range slices.Backward(ids) {
		if withheld(fileOf(conversationID)) {
			continue
		}
		if onPage := page.Total >= q.Offset && len(page.Conversations) < q.Limit; onPage && q.Brief && search == "" {
			summary, err := s.glance(conversationID)
			if err != nil {
				return page, err
			}
			page.Conversations = append(page.Conversations, summary)
		} else if onPage || search != "" {
			c, err := s.Get(conversationID)
			if err != nil {
				return page, err
			}
			if search != "" && !slices.ContainsFunc(c.Messages, func(m *model.Message) bool { return strings.Contains(memory.Fold(m.Text()), search) }) {
				continue
			}
			if onPage {
				page.Conversations = append(page.Conversations, c.Summary)
			}
		}
		page.Total++
	}
	return page, err
}
