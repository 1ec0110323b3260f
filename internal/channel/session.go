package channel

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway/client"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// session is a channel that is receiving.
type session struct {
	*Channels
	// record changes once, at pairing, before anything else reads its owner.
	record
	link    Link
	gateway http.RoundTripper
	cancel  context.CancelFunc
	running sync.WaitGroup

	// guard is for what follows.
	guard   sync.Mutex
	saved   state
	failure error
}

// state is what a session goes on from after a restart. It gives no authority.
type state struct {
	Cursor string `json:"cursor,omitzero"`
	// Taking says that the message before Cursor may not have reached its conversation.
	Taking       bool   `json:"taking,omitzero"`
	Conversation string `json:"conversation_id,omitzero"`
	Agent        string `json:"agent,omitzero"`
	Model        string `json:"model,omitzero"`
	// Noticed is when the last notice that was passed on was made.
	Noticed time.Time `json:"noticed,omitzero"`
	// Cards holds the message that shows each pending approval.
	Cards map[string]string `json:"cards,omitempty"`
}

func (c *Channels) startSession(ctx context.Context, r record, gateway http.RoundTripper) *session {
	s := &session{Channels: c, record: r, gateway: gateway}
	ctx, s.cancel = context.WithCancel(ctx)
	if c.Memory.ReadJSON(stateFile(r.Name), &s.saved) != nil { // at worst a card is sent again
		s.saved = state{}
	}
	var err error
	if s.link, err = c.connect(r); err != nil {
		s.report(err)
	} else {
		s.running.Go(func() { s.receive(ctx) })
	}
	return s
}

func (s *session) now() state {
	s.guard.Lock()
	defer s.guard.Unlock()
	return s.saved
}

func (s *session) save(change func(*state)) error {
	s.guard.Lock()
	defer s.guard.Unlock()
	next := s.saved
	change(&next)
	err := s.Memory.WriteJSON(stateFile(s.Name), next)
	if err == nil {
		s.saved = next
	}
	return err
}

// report keeps the latest failure for List, and logs each one once.
func (s *session) report(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	s.guard.Lock()
	defer s.guard.Unlock()
	if err != nil {
		if err = s.explain(err); s.failure == nil || s.failure.Error() != err.Error() {
			s.Log.Warn("channel.failed", "channel", s.Name, "error", err)
		}
	}
	s.failure = err
}

func (s *session) lastFailure() error {
	s.guard.Lock()
	defer s.guard.Unlock()
	return s.failure
}

func (s *session) receive(ctx context.Context) {
	attend := sync.OnceFunc(func() {
		if s.now().Taking {
			s.say(ctx, "satchel stopped just as your last message came, and may have missed it. It was not taken twice.")
			s.report(s.save(func(st *state) { st.Taking = false }))
		}
		s.running.Go(func() { s.showCards(ctx) })
	})
	cursor := s.now().Cursor
	for pause := time.Second; ctx.Err() == nil && s.state() != Expired; {
		if s.usable(s.record) != nil {
			_ = alarm.Sleep(ctx, time.Second) // the loop looks at ctx
			continue
		}
		if s.state() == Paired {
			attend()
		}
		started := time.Now()
		updates, err := s.link.Receive(ctx, cursor)
		if err == nil && len(updates) == 0 {
			// The messenger has let go of all before it. A cursor that is kept for days can be ahead of new updates.
			if cursor = ""; s.now().Cursor != "" {
				err = s.save(func(st *state) { st.Cursor = "" })
			}
			_ = alarm.Sleep(ctx, 200*time.Millisecond-time.Since(started)) // in case it does not hold a request open
		}
		for _, u := range updates {
			if s.usable(s.record) != nil { // the rest stay at the messenger
				break
			}
			if err = s.take(ctx, u); err != nil {
				break
			}
			cursor = u.Cursor
		}
		if s.report(err); err != nil {
			_ = alarm.Sleep(ctx, pause) // the loop looks at ctx
			pause = min(2*pause, time.Minute)
		} else {
			pause = time.Second
		}
	}
}

// take acts on an update at most once. An error means that it has not, and may be given it again.
func (s *session) take(ctx context.Context, u Update) error {
	switch {
	case u.Chat == "":
		return nil
	case s.state() == Pairing:
		return s.pair(ctx, u)
	case u.Chat != s.Chat || u.Sender != s.Owner:
		return nil
	}
	if err := s.save(func(st *state) { st.Cursor, st.Taking = u.Cursor, true }); err != nil {
		return err
	}
	if err := s.obey(ctx, u); problem.Is(err, problem.PresenceRequired) {
		s.say(ctx, "This Memory is in protected mode, so approve it in the web app or at a terminal.")
	} else if err != nil {
		s.say(ctx, s.explain(err).Error())
	}
	if ctx.Err() == nil {
		s.report(s.save(func(st *state) { st.Taking = false }))
	}
	return nil
}

func (s *session) pair(ctx context.Context, u Update) error {
	code := strings.TrimSpace(strings.TrimPrefix(u.Text, "/start"))
	if u.Quoted || subtle.ConstantTimeCompare(hashOf(code), s.Code) == 0 {
		return nil
	}
	next := s.record
	next.Code, next.Chat, next.Owner, next.OwnerName = nil, u.Chat, u.Sender, plain.Brief(u.SenderName, 80)
	err := s.save(func(st *state) { st.Cursor = u.Cursor })
	if err == nil {
		err = s.Auth.Audit.Append(auth.Record{Event: "channel.paired", ActorID: s.ActorID, Action: "configure", Resource: "system:channels/" + s.Name, Result: auth.Completed})
	}
	if err == nil {
		err = s.Auth.WriteRecord(recordFile(s.Name), next)
	}
	if err == nil {
		s.record = next
		s.say(ctx, "Paired. This bot now answers you, and nobody else.\n\n"+help)
	}
	return err
}

// say sends text to the owner. It has a moment to do so even as satchel stops, to say that it has.
func (s *session) say(ctx context.Context, text string) {
	limited, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	err := s.usable(s.record)
	if err == nil {
		err = sendText(limited, s.link, s.Chat, text)
	}
	if err != nil {
		s.report(fmt.Errorf("a message was not delivered: %w", err))
	}
}

func (s *session) show(ctx context.Context, m Message) (messageID string, err error) {
	if err := s.usable(s.record); err != nil {
		return "", err
	}
	return s.link.Send(ctx, s.Chat, m)
}

// call asks the Gateway, as the channel's client.
func call[T any](ctx context.Context, s *session, method, path string, body any) (answer T, err error) {
	resp, err := client.Send(ctx, s.gateway, method, path, body, nil)
	if err != nil {
		return answer, cmp.Or(context.Cause(ctx), err)
	}
	return client.Decode[T](resp)
}
