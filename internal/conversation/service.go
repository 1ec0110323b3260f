// Package conversation keeps conversations, and runs their turns in order.
//
// A conversation is one append-only log. A turn does not depend on the client
// that started it: if the client goes, the turn goes on and is saved. If the
// process goes, the next turn first answers any call that was left hanging.
package conversation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/internal/usage"
)

// maxIdle is how many conversations stay in memory between their turns.
const maxIdle = 32

// Config is what a Service works with.
type Config struct {
	Memory  *memory.Memory
	Agents  *agent.Agents
	Actions *action.Actions
	Auth    *auth.Auth
	Usage   *usage.Ledger
	// Model returns the model for the next turn.
	Model func() (*model.Model, error)
	// Unfinished reports whether a task may still add to its conversations.
	Unfinished func(taskID string) bool
	// NamedModel returns one that a message asks for.
	NamedModel func(name string) (*model.Model, error)
	// Now is the time in the owner's zone.
	Now func() time.Time
	Log *slog.Logger
}

// Service is the conversations of one Memory.
type Service struct {
	Config

	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	listing listing

	mu     sync.Mutex
	active map[string]*thread
	idle   *lru.Cache[string, *thread]
}

// Open reads nothing yet. It adds its tools to the Actions.
func Open(config Config) *Service {
	idle, _ := lru.New[string, *thread](maxIdle) // fails only for a size below one
	life, stop := context.WithCancelCause(context.Background())
	s := &Service{Config: config, life: life, stop: stop, active: map[string]*thread{}, idle: idle}
	s.Actions.Set(tool.Builtin("conversation", s.searchTool()))
	s.Actions.Set(tool.Builtin("agent", s.askTool()))
	return s
}

// Stop ends every running turn, and any that starts later. Questions that they
// wait on stay open.
func (s *Service) Stop() {
	s.stop(problem.New(problem.Cancelled, "satchel stopped during this turn; anything that waits for your approval still does"))
}

// Wait returns once the notices that Tell was given are saved.
func (s *Service) Wait() { s.running.Wait() }

// Cancel stops one turn of a conversation, or all of them if correlationID is
// "". It reports whether there was any.
func (s *Service) Cancel(conversationID, correlationID string) bool {
	s.mu.Lock()
	t := s.active[conversationID]
	s.mu.Unlock()
	return t != nil && t.cancel(correlationID, problem.New(problem.Cancelled, "%w", action.ErrWithdrawn))
}

// Tell adds a notice from satchel to a conversation, after any turns under way.
func (s *Service) Tell(conversationID, text string) {
	s.running.Go(func() {
		if err := s.tell(conversationID, loop.Notice(text)); err != nil {
			s.Log.Error("notice.failed", "conversation_id", conversationID, "error", err)
		}
	})
}

func (s *Service) tell(conversationID string, notice *model.Message) error {
	t, err := s.acquire(conversationID, nil)
	if err != nil {
		return err
	}
	defer s.release(t)
	p, err := t.join(notice, "", func(error) {})
	if err != nil {
		return err
	}
	_ = p.wait(context.Background()) // a notice is not withdrawn
	defer p.leave()
	if err := s.begin(s.life, t, p); err != nil {
		return err
	}
	return t.log.Sync()
}

// acquire returns a conversation with its log open. With a header, it is a new one.
func (s *Service) acquire(conversationID string, fresh *Header) (*thread, error) {
	s.mu.Lock()
	t := s.active[conversationID]
	if t == nil {
		if t, _ = s.idle.Peek(conversationID); t == nil {
			t = &thread{id: conversationID}
		}
		s.idle.Remove(conversationID)
		s.active[conversationID] = t
	}
	t.users++
	s.mu.Unlock()
	if err := t.open(s.Memory, &s.listing, fresh); err != nil {
		s.release(t)
		return nil, err
	}
	return t, nil
}

func (s *Service) release(t *thread) {
	s.mu.Lock()
	var log *memory.Log
	if t.users--; t.users == 0 {
		delete(s.active, t.id)
		if log = t.detach(); log != nil && t.header != nil { // its first message was never saved, as on a full disk
			_ = s.Memory.Remove(fileOf(t.id))
			s.listing.forget()
		} else if log != nil && log.Err() == nil && !t.uploads.Load() {
			s.idle.Add(t.id, t)
		}
	}
	s.mu.Unlock()
	if log != nil {
		_ = log.Close() // whatever was acknowledged has been synced
	}
}
