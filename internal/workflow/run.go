package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const (
	maxTaskSteps = 250_000
	maxLog       = 256 << 20
	// again is how soon a task that something held up is tried again.
	again = time.Minute
)

// run is a task while it is in use.
type run struct {
	*Engine
	id    string
	ctx   context.Context
	halt  context.CancelCauseFunc
	poked chan struct{}

	// The Engine's lock guards these. idle is nil unless it is being driven.
	users     int
	woken     bool
	idle      chan struct{}
	followers []*follower
	// stuck is what last held it up, or nil.
	stuck error

	// lock guards the rest, which is set only while the log is open.
	lock sync.Mutex
	*state
	log *memory.Log
	// broken is why nothing more may start: a failed write, or a stop.
	broken    error
	workflows compiled
	trigger   any
	// round counts the times that it was woken. A step that waits looks again once in each.
	round int
	// workers counts the steps that goroutines work on.
	workers int
	// root is the outermost frame, and conversation the task's own.
	root         *frame
	conversation string
	// ready gathers the workers that a pass makes.
	ready []*worker
}

func (r *run) poke() {
	select {
	case r.poked <- struct{}{}:
	default:
	}
}

// takeWoken reports whether it was woken since the last call. If not and
// retire is set, the task is no longer driven.
func (r *run) takeWoken(retire bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	woken := r.woken && r.life.Err() == nil
	if r.woken = false; !woken && retire {
		close(r.idle)
		r.idle = nil
	}
	return woken
}

func (r *run) drive() {
	defer r.release(r)
	defer r.changed()
	r.awake <- struct{}{}
	defer func() { <-r.awake }()
	for r.takeWoken(true) {
		r.lock.Lock()
		open, err := r.open()
		if open {
			err = errors.Join(r.advance(), r.close())
		}
		r.lock.Unlock()
		r.mu.Lock()
		r.stuck = err
		r.mu.Unlock()
		if err != nil && r.ctx.Err() == nil {
			r.Log.Warn("task.stuck", "task_id", r.id, "code", problem.From(err).Code)
			r.ring(r.Clock.Now().Add(again))
		}
	}
}

func (r *run) open() (open bool, err error) {
	s, open, err := read(r.Memory, r.id)
	if problem.Is(err, problem.NotFound) || err == nil && !open {
		return false, nil
	}
	if err == nil {
		r.log, err = r.Memory.OpenLog(openFile(r.id))
	}
	r.state, r.broken, r.round = s, nil, 1
	return err == nil, err
}

func (r *run) close() error {
	err := errors.Join(r.Auth.Audit.Sync(), r.log.Close())
	r.state, r.log, r.workflows, r.root = nil, nil, nil, nil
	return err
}

// note adds a line to the log. It is on the disk after the next sync. A line
// that cannot be written stops the run, and has no effect on it.
func (r *run) note(l line) { _ = r.write(l) } // the error is in broken

func (r *run) write(l line) error {
	l.At = r.Clock.Now()
	if err := r.log.Write(l); err != nil {
		r.broken = cmp.Or(r.broken, err)
		return err
	}
	r.apply(l)
	return nil
}

// ring sets the task's alarm, if this process will be there to hear it.
func (r *run) ring(at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serving || len(r.followers) > 0 {
		r.alarms.Set(r.id, at)
	}
}

// held returns why a task may not go on for now, or nil.
func (e *Engine) held(s *state) error {
	err := cmp.Or(s.damage, e.Home.Check(), e.Auth.Active(s.ActorID))
	if err == nil && s.Schedule != "" && s.Rehearsal == nil && len(s.order) == 0 {
		err = e.Holds(&s.Start)
	}
	return err
}

// advance does all that can be done now.
func (r *run) advance() error {
	end := r.end
	switch {
	case end != nil, r.cancelled:
	case r.damage != nil:
		return r.Inbox.Keep(inbox.Notice{ID: r.own("ntc", "damage"), Text: r.damage.Error(), TaskID: r.id})
	case r.Auth.View(r.ActorID).Actor().Status == auth.Revoked:
		end = &ending{Status: Failed, Error: r.Agent + " has been removed"}
	case r.queued(r.state):
		return nil
	case r.held(r.state) != nil:
		r.ring(r.Clock.Now().Add(again))
		return nil
	default:
		end = r.work()
	}
	if r.cancelled && r.end == nil {
		end = &ending{Status: Cancelled}
	}
	if end == nil {
		return r.broken
	}
	return r.finish(end)
}

// work goes through the workflow until it has ended, which it returns, or all of it waits.
func (r *run) work() *ending {
	var err error
	r.conversation = r.conversationID()
	if r.root, err = r.begin(); r.broken != nil || r.ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return &ending{Status: Failed, Error: err.Error()}
	}
	for {
		end, ready := r.pass()
		start(ready)
		if end != nil && end.Status == Done && r.Rehearsal != nil && r.root.prefix == "" {
			if r.root, end = r.afterRehearsal(); r.root != nil {
				continue
			}
		}
		if r.workers == 0 {
			return end
		}
		r.lock.Unlock()
		<-r.poked
		r.lock.Lock()
		if r.takeWoken(false) {
			r.round++
		}
	}
}

// pass moves every step that can move. It returns how the workflow ended, or nil, and the workers that the caller must start.
func (r *run) pass() (end *ending, ready []*worker) {
	end = r.walk(r.root)
	ready, r.ready = r.ready, nil
	if end == nil {
		r.ring(r.nextLook())
		r.changed()
	}
	return end, ready
}

// begin makes the checks that come before a first step, and returns the outermost frame.
func (r *run) begin() (_ *frame, err error) {
	if r.Problem != "" {
		return nil, errors.New(r.Problem)
	}
	if r.workflows, err = r.compileSource(r.Source); err != nil {
		return nil, err
	}
	r.trigger, _ = expression.Decode(r.Trigger) // with none, it is null
	if len(r.order) == 0 {
		if err := r.checkTools(r.ctx, r.workflows); err != nil {
			return nil, err
		}
		if !r.onlyAsks() {
			r.broken = r.record("start", fmt.Sprintf("%s began, as task %s.", r.title(), r.id))
		}
	}
	return r.enter(r.Workflow, r.Input, nil, "")
}

// onlyAsks reports whether the workflow is one turn, whose conversation then needs no other beside it.
func (r *run) onlyAsks() bool {
	d := r.workflows[r.Workflow]
	return d != nil && len(d.all) == 1 && d.all[0].kind == askStep && r.Rehearsal == nil
}

// nextLook returns when the first wait ends or should be looked at again; zero if none does.
func (r *run) nextLook() (first time.Time) {
	now := r.Clock.Now()
	for _, p := range r.waiting {
		at := p.Wait.Until
		switch p.Wait.For {
		case ForReceipt:
			at = now.Add(lookAgain)
		case ForApproval, ForQuestion:
			if !at.After(now) { // it is being looked at
				at = now.Add(again)
			}
		default:
			if p.busy || p.round < r.round { // it has gone on, or its block is ending
				continue
			}
		}
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}
