package company

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// This file is the owner's own part in conversations. No tool reaches it, so
// only words that the owner typed are ever sent as a person's (8.8).

// recentClosed is how many closed conversations of each company are listed.
const recentClosed = 10

func (s *Companies) findTalk(talkID string) (*talk, error) {
	for _, c := range s.all() {
		if t, err := c.talk(talkID); !problem.Is(err, problem.NotFound) {
			return t, err
		}
	}
	return nil, problem.New(problem.NotFound, "there is no conversation %q with a company; `satchel company conversation list` shows them", plain.Brief(talkID, 60))
}

// Conversations lists the open ones and the last that were closed, newest first and with no entries.
func (s *Companies) Conversations(ctx context.Context) (all []Conversation, err error) {
	var found []*talk
	for _, c := range s.all() {
		open, unread := c.talksIn(c.openDir())
		closed, unlisted := c.talkIDs(c.closedDir())
		found, err = append(found, open...), errors.Join(err, unread, unlisted)
		for _, talkID := range closed[max(len(closed)-recentClosed, 0):] {
			t, unread := c.talk(talkID)
			if err = errors.Join(err, unread); unread == nil {
				found = append(found, t)
			}
		}
	}
	all = make([]Conversation, len(found))
	var reading sync.WaitGroup
	for i, t := range found {
		reading.Go(func() {
			all[i] = t.caughtUp(ctx)
			all[i].Entries = nil
		})
	}
	reading.Wait()
	slices.SortFunc(all, func(a, b Conversation) int { return strings.Compare(b.ID, a.ID) })
	return all, err
}

// Conversation returns one whole.
func (s *Companies) Conversation(ctx context.Context, talkID string) (Conversation, error) {
	t, err := s.findTalk(talkID)
	if err != nil {
		return Conversation{}, err
	}
	return t.caughtUp(ctx), nil
}

// caughtUp first asks the company for news, unless the talk is followed anyway.
func (t *talk) caughtUp(ctx context.Context) Conversation {
	t.lock.Lock()
	current := t.followed || t.state.over()
	t.lock.Unlock()
	var err error
	if !current {
		limited, cancel := context.WithTimeoutCause(ctx, replyWait, errors.New(t.domain+" did not answer in time"))
		defer cancel()
		err = t.inBackground(limited, func(ctx context.Context, v *client.Conversation) error { return v.Read(ctx, 0, t.store) })
		err = cmp.Or(err, context.Cause(limited))
	}
	view := t.view(t.snapshot())
	if err != nil {
		view.Problem = plain.Brief(t.Broker.Redact(err.Error()), 600)
	}
	return view
}

func (c *company) ownersWords(text string) (pap.Message, error) {
	if strings.TrimSpace(text) == "" {
		return pap.Message{}, problem.New(problem.Invalid, "the message is empty; give the words to send")
	}
	return pap.Message{Author: pap.Author{Type: pap.AuthorHuman}, Text: text, Context: c.shared(true)}, nil
}

// Start begins a conversation with the owner's own words. No agent can use it.
func (s *Companies) Start(ctx context.Context, name, label, text, by string) (Conversation, error) {
	c, err := s.get(name)
	if err != nil {
		return Conversation{}, err
	}
	message, err := c.ownersWords(text)
	account, ambiguous := c.choose(label)
	if err = cmp.Or(err, ambiguous); err != nil {
		return Conversation{}, err
	}
	at, err := c.enter(ctx, account, false)
	if err != nil {
		return Conversation{}, err
	}
	t, v, err := at.startTalk(ctx, id.New(talkPrefix), 0, message, talkState{ActorID: by, Account: account.Label, Spoken: []string{digest(text)}})
	if err != nil {
		return Conversation{}, c.ownersError(err)
	}
	defer t.leave()
	return t.answer(ctx, v, 0, by)
}

// asOwner runs the owner's work on a talk. It returns the entries that came of it.
func (s *Companies) asOwner(ctx context.Context, talkID, by string, binds bool, work func(*talk, *session, *client.Conversation) error) (Conversation, error) {
	t, err := s.findTalk(talkID)
	if err != nil {
		return Conversation{}, err
	}
	state, events := t.snapshot()
	if state.over() {
		return Conversation{}, problem.New(problem.Conflict, "conversation %s is closed; `satchel company conversation start %s TEXT` starts another", talkID, t.name)
	}
	if state.Account == "" && binds {
		state.Account, _ = t.understood() // with several to choose from, it stays signed out
	}
	at, v, err := t.join(ctx, state.Account)
	if err != nil {
		return Conversation{}, err
	}
	defer t.leave()
	if err := work(t, at, v); err != nil {
		return Conversation{}, t.ownersError(err)
	}
	return t.answer(ctx, v, len(events), by)
}

// answer waits for the reply to what the owner sent, and returns the talk from an event on.
func (t *talk) answer(ctx context.Context, v *client.Conversation, from int, by string) (Conversation, error) {
	var unread error
	if state, _ := t.snapshot(); !state.over() {
		unread = t.await(ctx, v)
	}
	state, events := t.snapshot()
	view := t.view(state, events[from:])
	if unread != nil {
		view.Problem = plain.Brief(t.Broker.Redact(unread.Error()), 600)
	}
	return view, errors.Join(t.taken(func(*talkState) {}), t.audit("company.owner_spoke", by, auth.Completed))
}

func (c *company) ownersError(err error) error {
	text := plain.Brief(c.Broker.Redact(err.Error()), 900)
	if errors.Is(err, client.ErrNoAnswer) && !tool.IsNotDone(err) {
		text += "; it may have arrived, so look at `satchel company conversation list` and `show` before you send it again"
	}
	if code := problem.From(err).Code; code != problem.Internal {
		return problem.New(code, "%s", text)
	}
	return problem.New(problem.Company, "%s", text)
}

// Say sends the owner's words as they wrote them.
func (s *Companies) Say(ctx context.Context, talkID, text, by string) (Conversation, error) {
	return s.asOwner(ctx, talkID, by, true, func(t *talk, at *session, v *client.Conversation) error {
		message, err := t.ownersWords(text)
		if err == nil {
			err = t.change(nil, func(s *talkState) { s.Spoken = append(slices.Clip(s.Spoken), digest(text)) })
		}
		if err != nil {
			return err
		}
		if err := v.Send(ctx, "", message); err != nil {
			return t.refused(ctx, at, err)
		}
		return nil
	})
}

// Decline tells a company that the owner will not talk with it directly (8.10).
func (s *Companies) Decline(ctx context.Context, talkID, by string) (Conversation, error) {
	return s.asOwner(ctx, talkID, by, false, func(t *talk, at *session, v *client.Conversation) error {
		state, _ := t.snapshot()
		if state.Invitation == "" {
			return problem.New(problem.Conflict, "%s has not asked for you in conversation %s", t.domain, t.id)
		}
		if err := v.Send(ctx, "declined_"+digest(t.id, state.Invitation), pap.Message{Text: "The user declines to talk with you directly."}); err != nil {
			return t.refused(ctx, at, err)
		}
		return t.change(nil, answered)
	})
}

func answered(s *talkState) { s.Invitation, s.InvitedAt = "", time.Time{} }

// CloseConversation closes one. If its account is no longer held, it is given up on this side alone.
func (s *Companies) CloseConversation(ctx context.Context, talkID, by string) (Conversation, error) {
	t, err := s.findTalk(talkID)
	if err != nil {
		return Conversation{}, err
	}
	state, _ := t.snapshot()
	if held, err := t.labels(); !state.over() && (err != nil || state.Account == "" || slices.Contains(held, state.Account)) {
		return s.asOwner(ctx, talkID, by, false, func(t *talk, at *session, v *client.Conversation) error { return t.close(ctx, at, v, "") })
	}
	if err := t.attend(ctx); err != nil {
		return Conversation{}, err
	}
	defer t.leave()
	if !state.over() {
		err = t.end("you closed it after signing out of its account")
	}
	state, _ = t.snapshot()
	return t.view(state, nil), err
}

// ForgetConversation deletes what is kept of one that is over.
func (s *Companies) ForgetConversation(talkID, by string) error {
	t, err := s.findTalk(talkID)
	if err != nil {
		return err
	}
	file := t.closedDir() + "/" + talkID + ".jsonl"
	if _, err := s.Memory.Stat(file); err != nil {
		return problem.New(problem.Conflict, "conversation %s is open; close it first with `satchel company conversation close %[1]s`", talkID)
	}
	if err := s.Memory.Remove(file); err != nil {
		return err
	}
	return t.audit("company.conversation_forgotten", by, auth.Completed)
}

// Direct starts a Direct Conversation from another, and returns the new one.
// The owner's first words may be left out if the company asked for them.
func (s *Companies) Direct(ctx context.Context, talkID, text, by string) (direct Conversation, err error) {
	_, err = s.asOwner(ctx, talkID, by, true, func(parent *talk, at *session, v *client.Conversation) error {
		if err := v.Read(ctx, 0, parent.store); err != nil { // for an invitation that has not been read
			return tool.NotDone(parent.refused(ctx, at, err))
		}
		state, _ := parent.snapshot()
		switch text = strings.TrimSpace(text); {
		case state.Parent != "":
			return problem.New(problem.Conflict, "%s is a Direct Conversation already; write in it with `satchel company conversation say`", talkID)
		case text == "" && state.Invitation == "":
			return problem.New(problem.Invalid, "%s has not asked for you, so give your first words", parent.domain)
		}
		if err := parent.checkRoom(); err != nil {
			return err
		}
		directID := id.New(talkPrefix)
		started, err := v.Direct(ctx, directID, state.Invitation, text)
		if err != nil {
			return parent.refused(ctx, at, err)
		}
		t, err := parent.begin(directID, talkState{ActorID: by, Account: state.Account, Parent: parent.id, Place: started.Place(), Working: true, Spoken: []string{digest(text)}})
		if err != nil {
			return err
		}
		defer t.leave()
		direct, err = t.answer(ctx, started, 0, by)
		return errors.Join(err, parent.change(nil, answered))
	})
	return direct, err
}
