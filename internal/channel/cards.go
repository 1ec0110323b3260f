package channel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// waiting is what a channel needs of GET /inbox.
type waiting struct {
	Approvals []*inbox.Approval `json:"approvals"`
	SignIns   []event.Display   `json:"sign_ins"`
	Questions []jsontext.Value  `json:"questions"`
	Unknown   []jsontext.Value  `json:"unknown_receipts"`
	Notices   []notice          `json:"notices"`
	More      bool              `json:"more_notices"`
}

type notice struct {
	CreatedAt time.Time `json:"created_at"`
	Text      string    `json:"text"`
	TaskID    string    `json:"task_id"`
}

// showCards keeps a card in the chat for each approval, wherever its work began, until ctx ends.
func (s *session) showCards(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.Changed()
		err := s.usable(s.record)
		again := time.After(time.Second)
		if err == nil {
			if again, err = nil, s.updateCards(ctx); err != nil {
				s.report(err)
			}
			if err != nil || len(s.now().Cards) > 0 { // an approval expires only when it is looked at
				again = time.After(30 * time.Second)
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (s *session) updateCards(ctx context.Context) error {
	now, err := call[waiting](ctx, s, http.MethodGet, "/inbox", nil)
	if err != nil {
		return err
	}
	shown := s.now().Cards
	for _, a := range now.Approvals {
		if shown[a.RequestID] == "" {
			err = errors.Join(err, s.sendCard(ctx, a))
		}
	}
	for approvalID, messageID := range shown {
		if slices.ContainsFunc(now.Approvals, func(a *inbox.Approval) bool { return a.RequestID == approvalID }) {
			continue
		}
		a, unread := call[*inbox.Approval](ctx, s, http.MethodGet, "/approvals/"+segment(approvalID), nil)
		if unread == nil && a.Status == inbox.Pending { // /inbox has just shown it
			continue
		}
		if unread == nil {
			card, _ := s.card(a)
			_ = s.link.Edit(ctx, s.Chat, messageID, card) // the owner may have deleted it, and its buttons can do no harm
		}
		if ctx.Err() == nil {
			err = errors.Join(err, s.noteCard(approvalID, ""))
		}
	}
	return errors.Join(err, s.sendNotices(ctx, now))
}

// sendNotices passes on what nobody is waiting for, such as a company's late reply or the outcome
// of a call whose turn had ended. A task's go only where the owner told it to deliver.
func (s *session) sendNotices(ctx context.Context, now waiting) (err error) {
	known := func(n notice) bool { return n.CreatedAt.Before(s.AddedAt) || !n.CreatedAt.After(s.now().Noticed) }
	if now.More && !slices.ContainsFunc(now.Notices, known) { // more have come since it last looked than the inbox shows
		if now, err = call[waiting](ctx, s, http.MethodGet, fmt.Sprint("/inbox?notices=", math.MaxInt32), nil); err != nil {
			return err
		}
	}
	slices.SortFunc(now.Notices, func(a, b notice) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for i, n := range now.Notices {
		if known(n) || n.TaskID != "" && i < len(now.Notices)-1 {
			continue
		}
		m := Message{Text: "From your inbox:", Fields: []Field{{"Notice", plain.Text(n.Text)}}}
		if m.size() > s.link.Limit {
			m = Message{Text: "A long notice waits in the web app, or `satchel inbox`."}
		}
		if n.TaskID == "" {
			_, err = s.show(ctx, m)
		}
		if err == nil {
			err = s.save(func(st *state) { st.Noticed = n.CreatedAt })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) sendCard(ctx context.Context, a *inbox.Approval) error {
	card, _ := s.card(a)
	messageID, err := s.show(ctx, card)
	if err != nil {
		return err
	}
	return s.noteCard(a.RequestID, messageID)
}

func (s *session) noteCard(approvalID, messageID string) error {
	return s.save(func(st *state) {
		cards := map[string]string{}
		maps.Copy(cards, st.Cards)
		if cards[approvalID] = messageID; messageID == "" {
			delete(cards, approvalID)
		}
		st.Cards = cards
	})
}

// card shows an approval whole, or not at all: nobody should approve what they were shown a part of.
func (s *session) card(a *inbox.Approval) (m Message, whole bool) {
	m = Message{Text: "Approval " + a.RequestID, Fields: s.Card(a)}
	if whole = m.size() <= s.link.Limit; !whole {
		m.Fields = []Field{{"Agent", a.ActorName}, {"Tool", a.ToolName}}
	}
	deny := Button{"Deny", denying + " " + a.RequestID}
	switch {
	case a.Status != inbox.Pending:
		m.Text = "This was " + a.Status + "."
	case whole:
		m.Buttons = []Button{{"Approve", approving + " " + a.RequestID}, deny}
	default:
		m.Text, m.Buttons = m.Text+" is too long to show here. It waits in the web app, or `satchel inbox`.", []Button{deny}
	}
	return m, whole
}

func (s *session) decide(ctx context.Context, approvalID string, approve bool) error {
	route, decision := "/approvals/"+segment(approvalID), inbox.Denied
	a, err := call[*inbox.Approval](ctx, s, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	if approve {
		if _, whole := s.card(a); !whole {
			return problem.New(problem.NotPermitted, "that is too long to show here, so approve it in the web app")
		}
		decision = inbox.Approved
	}
	_, err = call[event.ApprovalResult](ctx, s, http.MethodPost, route+"/decision", map[string]string{"decision": decision})
	return err
}

func (s *session) showInbox(ctx context.Context) error {
	now, err := call[waiting](ctx, s, http.MethodGet, "/inbox", nil)
	if err != nil {
		return err
	}
	for _, a := range now.Approvals {
		err = errors.Join(err, s.sendCard(ctx, a))
	}
	for _, d := range now.SignIns {
		s.showSignIn(ctx, d)
	}
	if others := len(now.Questions) + len(now.Unknown) + len(now.Notices); others > 0 {
		s.say(ctx, fmt.Sprintf("In the web app or `satchel inbox`: questions %d, unknown outcomes %d, notices %d%s.",
			len(now.Questions), len(now.Unknown), len(now.Notices), map[bool]string{true: " and more"}[now.More]))
	} else if len(now.Approvals)+len(now.SignIns) == 0 {
		s.say(ctx, "Nothing waits for you.")
	}
	return err
}
