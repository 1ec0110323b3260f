package instance

import (
	"context"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/problem"
)

// guard stops a harness when its agent is paused or revoked. Refusing its calls
// is not enough for an off switch, since it has hands of its own.
func (s *Instances) guard(r record) {
	active, release := s.Auth.While(context.Background(), r.ActorID)
	if earlier, had := s.guards.Swap(r.Name, release); had {
		earlier.(func())()
	}
	stop := func(why error) {
		if problem.Is(why, problem.Auth) {
			s.Go(func(ctx context.Context) {
				defer s.lock(r.Name)()
				if in := s.at(s.machine(), r); in.post.Keeper() != 0 && in.handle().stop(context.WithoutCancel(ctx)) == nil { // even if this process is leaving
					in.post.Note(platform.Stopped, why.Error())
				}
			})
		}
	}
	context.AfterFunc(active, func() { stop(context.Cause(active)) })
	stop(s.Auth.Active(r.ActorID))
}

// Guard takes over the harnesses that an earlier process launched. A server does so when it starts.
// Whatever pauses or revokes an agent must too, since a harness outlives its server.
func (s *Instances) Guard() {
	m := s.machine()
	for _, name := range m.names() {
		if _, guarded := s.guards.Load(name); guarded || m.post(name).Keeper() == 0 {
			continue
		}
		if r, err := s.read(name); err == nil && s.Home.Check() == nil {
			s.guard(r)
		}
	}
}

// Attend is a server's care of instances, until ctx ends: it guards those that
// are alive, wakes those that have messages, and works through the queue of harvests, at first and whenever a retire adds to it.
func (s *Instances) Attend(ctx context.Context) {
	s.Guard()
	signal(s.mail) // some may have come while there was no server
	var waking sync.WaitGroup
	defer waking.Wait()
	waking.Go(func() { waker{s: s, typed: map[string]time.Time{}}.run(ctx) })
	for {
		_, _ = s.drain(ctx, false) // with no model, or paused, the queue waits; `satchel harvest` says why
		select {
		case <-s.queued:
		case <-ctx.Done():
			return
		}
	}
}
