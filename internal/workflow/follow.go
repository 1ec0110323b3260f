package workflow

import (
	"context"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
)

// shortWait is the longest wait for a time or an event that a follower stays for.
const shortWait = time.Minute

// follower is a client that watches a task.
type follower struct {
	emit    event.Emit
	changed chan struct{}
	// shown is the approval or question that it was last told of.
	shown Wait
}

func (r *run) following() []*follower {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.followers)
}

// emit passes on what a step does. What the task waits for, Follow tells.
func (r *run) emit(e event.Event) {
	switch e.(type) {
	case event.ToolCall, event.Display, event.Question, event.ApprovalRequest, event.ApprovalResult:
		for _, f := range r.following() {
			f.emit(e)
		}
	}
}

func (r *run) changed() {
	for _, f := range r.following() {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}
}

// Follow wakes a task, and tells of its calls and, one at a time, of its
// questions. It returns once the task has ended, or waits for nothing that the
// owner can answer or that will soon be over. The task does not depend on it.
func (e *Engine) Follow(ctx context.Context, taskID string, emit event.Emit) error {
	r, f := e.acquire(taskID), &follower{emit: emit, changed: make(chan struct{}, 1)}
	defer e.release(r)
	e.mu.Lock()
	r.followers = append(r.followers, f)
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		r.followers = slices.DeleteFunc(r.followers, func(other *follower) bool { return other == f })
	}()
	for e.Wake(taskID); ; {
		select {
		case <-f.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-e.life.Done():
			return context.Cause(e.life)
		}
		driven := e.driven(taskID)
		waits, known := r.currentWaits()
		if driven && known {
			f.show(e.Inbox, waits)
		}
		if driven {
			continue
		}
		if err := r.unwritten(); err != nil {
			return err
		}
		t, err := e.Get(taskID)
		if err != nil {
			return err
		}
		f.show(e.Inbox, t.Waiting)
		stays := func(w Wait) bool {
			return w.For == ForApproval || w.For == ForQuestion || !w.Until.IsZero() && w.Until.Sub(e.Clock.Now()) <= shortWait
		}
		if !e.driven(taskID) && (t.Status != Running || !e.Serving()) && !slices.ContainsFunc(t.Waiting, stays) {
			return nil
		}
	}
}

// unwritten returns why the task cannot keep its records, or nil. Its own log cannot say that.
func (r *run) unwritten() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !problem.Is(r.stuck, problem.Storage) {
		return nil
	}
	return problem.New(problem.Storage, "task %s is held up, and is not lost; a server tries it again each minute, and `satchel task resume %[1]s` does so at once: %w", r.id, r.stuck)
}

func (r *run) currentWaits() (_ []Wait, known bool) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.log == nil {
		return nil, false
	}
	return r.waits(), true
}

func (f *follower) show(in *inbox.Inbox, waits []Wait) {
	if slices.ContainsFunc(waits, func(w Wait) bool { return w.ID == f.shown.ID && w.needsOwner() }) {
		return
	}
	if decided, err := in.Get(f.shown.ID); err == nil && decided.Decision != nil {
		f.emit(*decided.Decision)
	}
	f.shown = Wait{}
	for _, w := range waits {
		if q, err := in.Get(w.ID); err == nil && q.Status == inbox.Pending {
			f.shown = w
			f.emit(q.ApprovalRequest)
			return
		}
		for _, q := range in.Questions() {
			if q.ID == w.ID {
				f.shown = w
				f.emit(q)
				return
			}
		}
	}
}
