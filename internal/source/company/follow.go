package company

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	// idleFor is how long a talk in which nothing happens is followed.
	idleFor = 30 * 24 * time.Hour
	// invitationWait is how long a company that asked for the owner goes without an answer.
	invitationWait = 30 * time.Minute
)

// Follow waits for what companies say in open conversations, until ctx ends.
func (s *Companies) Follow(ctx context.Context) {
	s.mu.Lock()
	s.following = ctx
	s.mu.Unlock()
	for _, c := range s.all() {
		open, err := c.talksIn(c.openDir())
		if err != nil {
			s.Log.Warn("company.conversation_failed", "company", c.name, "error", err)
		}
		for _, t := range open {
			t.watch()
		}
	}
	<-ctx.Done()
	s.mu.Lock()
	s.following = nil
	s.mu.Unlock()
	s.followers.Wait()
}

// Unfollowed says that replies may be waiting at companies, if no server is there to fetch them.
func (s *Companies) Unfollowed() error {
	s.mu.Lock()
	following := s.following != nil
	if s.mu.Unlock(); following {
		return nil
	}
	for _, c := range s.all() {
		if open, _ := c.talkIDs(c.openDir()); len(open) > 0 {
			return errors.New("a conversation with a company is open, and no server is running to hear its replies; `satchel company conversation list` asks for news")
		}
	}
	return nil
}

// Expecting reports whether a company is about to reply: it is at work, or a person there has been asked for or has joined.
func (s *Companies) Expecting() bool {
	for _, c := range s.all() {
		c.talks.mu.Lock()
		expecting := false
		for _, t := range c.talks.open {
			state, _ := t.snapshot()
			expecting = expecting || !state.over() && time.Since(state.UpdatedAt) < 24*time.Hour &&
				(state.Working || state.Place.Handoff == pap.HandoffPending || state.Place.Responder == pap.AuthorHuman)
		}
		if c.talks.mu.Unlock(); expecting {
			return true
		}
	}
	return false
}

// watch starts the talk's follower, if this process follows and it has none.
func (t *talk) watch() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lock.Lock()
	defer t.lock.Unlock()
	if ctx := t.following; ctx != nil && !t.followed && strings.HasPrefix(t.file, t.openDir()) {
		t.followed = true
		t.followers.Go(func() { t.follow(ctx) })
	}
}

func (t *talk) follow(ctx context.Context) {
	for pause, told := time.Second, false; ctx.Err() == nil; {
		began := time.Now()
		err := t.inBackground(ctx, t.listen)
		if state, _ := t.snapshot(); state.over() {
			return
		}
		if err == nil || time.Since(began) > time.Minute {
			pause = time.Second
			continue
		}
		t.Log.Warn("company.conversation_failed", "company", t.name, "conversation", t.id, "error", err)
		_, needsAccount := errors.AsType[*client.SignInNeeded](err)
		if refusal, ok := errors.AsType[*pap.Error](err); needsAccount || problem.Is(err, problem.NotFound) || ok && refusal.Code == pap.ConversationNotFound {
			if !told {
				told = true
				t.notifyOnce("Replies in conversation "+t.id+" cannot be read", fmt.Sprintf(
					": %s wants the account that it used, or no longer has it. Sign in with `satchel company login`, or run `satchel company conversation close %s`.", t.domain, t.id))
			}
		}
		_ = alarm.Sleep(ctx, pause) // the loop's condition meets the end of ctx
		pause = min(2*pause, time.Minute)
	}
}

// inBackground reads a talk for nobody in particular, and gives way to any call, which is no error.
// A talk with no account is read signed out, since a token would tie it to one (8.2).
func (t *talk) inBackground(ctx context.Context, read func(context.Context, *client.Conversation) error) error {
	select {
	case t.turn <- struct{}{}:
		defer t.leave()
	case <-ctx.Done():
		return nil
	}
	turn, interrupt := context.WithCancel(ctx)
	defer interrupt()
	t.lock.Lock()
	state := t.state
	if t.interrupt = interrupt; t.waiting > 0 {
		interrupt()
	}
	t.lock.Unlock()
	if err := t.announce(); err != nil || state.over() || turn.Err() != nil {
		return err
	}
	if time.Since(state.UpdatedAt) > idleFor {
		return t.end("nothing was said in it for 30 days")
	}
	active, done := t.Auth.While(turn, state.ActorID)
	defer done()
	s, err := t.backgroundSession(active, state)
	var v *client.Conversation
	if err == nil {
		v, err = t.resume(s)
	}
	if err == nil {
		err = read(active, v)
	}
	if turn.Err() != nil {
		return nil
	}
	return err
}

func (t *talk) backgroundSession(ctx context.Context, state talkState) (*session, error) {
	if err := t.Auth.Active(state.ActorID); err != nil {
		return nil, err
	}
	if state.Account == "" {
		return t.connectAs(ctx, "")
	}
	return t.enter(ctx, tool.Account{Label: state.Account}, true)
}

// listen follows for a while: until the documents are due to be verified again, or an invitation to be answered.
func (t *talk) listen(ctx context.Context, v *client.Conversation) error {
	if state, _ := t.snapshot(); !state.InvitedAt.IsZero() && time.Since(state.InvitedAt) > invitationWait {
		away := pap.Message{Text: "The user has been told that you asked for them, and is not available now.", Context: t.shared(false)}
		if err := v.Send(ctx, "away_"+digest(t.id, state.Invitation), away); err != nil && errors.Is(err, client.ErrNoAnswer) {
			return err
		}
		if err := t.change(nil, func(s *talkState) { s.InvitedAt = time.Time{} }); err != nil {
			return err
		}
	}
	round, cancel := context.WithTimeout(ctx, trustFor)
	defer cancel()
	err := v.Follow(round, func(u client.Update) error {
		if err := t.store(u); err != nil {
			return err
		}
		return t.announce()
	})
	if ctx.Err() == nil && round.Err() != nil {
		return nil
	}
	return err
}
