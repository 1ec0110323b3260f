// Package workflow runs the workflows of agents' definitions. A run is a task:
// one log in tasks/, which starts with the text of the workflow.
//
// A task keeps nothing but that log. Whenever something that it may be waiting
// for happens, it is woken: it reads the log, goes through the workflow past
// the steps that have ended, does what can be done, and closes the log again.
// So going on after an approval, a crash, an upgrade or a move is all one thing.
//
// Only a call that is about to change something makes the log be synced. Steps
// that merely compute can be done again, and share the next sync.
package workflow

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// maxAwake is how many tasks work at once. Those that wait are not counted.
const maxAwake = 64

const maxParsed = 32

// Config is what an Engine works with.
type Config struct {
	Memory        *memory.Memory
	Home          memory.Home
	Auth          *auth.Auth
	Agents        *agent.Agents
	Actions       *action.Actions
	Inbox         *inbox.Inbox
	Conversations *conversation.Service
	Clock         alarm.Clock
	// Deliver sends text to one of the owner's channels, and CheckChannel refuses a name that is none.
	Deliver      func(ctx context.Context, channel, text string) error
	CheckChannel func(channel string) error
	// Authority returns what the owner has approved ahead for a schedule's task, or nil.
	Authority func(*Start) *action.Authority
	// Holds returns why a schedule's task may not begin yet, or nil.
	Holds func(*Start) error
	// RunsOf yields the tasks of a schedule, newest first.
	RunsOf func(schedule string) iter.Seq2[string, error]
	// Ended hears how each task of a schedule ends, once or more.
	Ended func(s *Start, status, why string) error
	Log   *slog.Logger
}

// Engine is the tasks of one Memory.
type Engine struct {
	Config

	life    context.Context
	stop    context.CancelCauseFunc
	working sync.WaitGroup
	awake   chan struct{}
	alarms  *alarm.Alarms
	index   index
	parsed  *lru.Cache[[2]string, *definition] // by path and text

	mu      sync.Mutex
	runs    map[string]*run // those in use
	serving bool
}

// Open reads nothing yet.
func Open(config Config) *Engine {
	e := &Engine{Config: config, runs: map[string]*run{}, awake: make(chan struct{}, maxAwake)}
	e.parsed, _ = lru.New[[2]string, *definition](maxParsed) // fails only for a size below one
	e.life, e.stop = context.WithCancelCause(context.Background())
	e.alarms = alarm.New(config.Clock, e.Wake)
	return e
}

// Serve wakes every open task, and from now on works in the background.
func (e *Engine) Serve() {
	e.mu.Lock()
	e.serving = true
	e.mu.Unlock()
	e.WakeAll()
}

// Serving reports whether tasks go on by themselves in this process.
func (e *Engine) Serving() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.serving
}

// Pending reports whether any task is at work, or has an alarm set.
func (e *Engine) Pending() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.runs) > 0 || e.alarms.Any()
}

// WakeAll wakes every open task, in a server.
func (e *Engine) WakeAll() {
	if !e.Serving() {
		return
	}
	open, err := e.openIDs()
	if err != nil {
		e.Log.Error("task.stuck", "error", err)
	}
	for _, taskID := range open {
		e.Wake(taskID)
	}
}

// Close is Stop, and returns once every task is parked.
func (e *Engine) Close() {
	e.Stop()
	e.working.Wait()
}

// Stop parks every task, and lets none go on. What has been sent is seen through.
func (e *Engine) Stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stop(problem.New(problem.Cancelled, "satchel stopped; the task goes on when `satchel serve` next runs"))
	e.alarms.Stop()
}

// Begin checks the workflow that the owner means by a name, and creates its task.
func (e *Engine) Begin(ctx context.Context, name string, input jsontext.Value, channel string) (taskID string, err error) {
	s := &Start{Input: input, Channel: channel}
	if s.Agent, s.Source, err = e.Named(name); err != nil {
		return "", err
	}
	actor, err := e.Agents.Actor(s.Agent)
	if err == nil {
		err = cmp.Or(e.Home.Check(), e.Auth.Active(actor.ID), e.Check(ctx, s.Source, input))
	}
	if err == nil && channel != "" {
		err = e.CheckChannel(channel)
	}
	if s.ActorID = actor.ID; err == nil {
		err = e.Create(s)
	}
	return s.ID, err
}

// Create saves a new task, which Wake starts. It fills in what s lacks, and
// does nothing if there is a task with its ID.
func (e *Engine) Create(s *Start) error {
	if s.ID == "" {
		s.ID = id.New("task")
	} else if e.Exists(s.ID) {
		return nil
	}
	s.StartedAt = e.Clock.Now()
	all, _ := e.compileSource(s.Source) // the run meets the error, and reports it
	for name, d := range all {
		s.Origins = s.Origins.With(s.Files[name].Origins...)
		for _, step := range d.all {
			if step.kind == eventStep && !slices.Contains(s.Listens, step.target) {
				s.Listens = append(s.Listens, step.target)
			}
		}
	}
	text, err := encode(line{Start: s})
	if err == nil {
		err = e.Memory.WriteFile(openFile(s.ID), append(text, '\n'))
	}
	if err == nil {
		e.index.add(s)
		e.Log.Info("task.started", "task_id", s.ID, "workflow", s.Workflow, "schedule", s.Schedule)
	}
	return err
}

// Exists reports whether there is a task with this ID.
func (e *Engine) Exists(taskID string) bool {
	if !id.Valid("task", taskID) || Unfinished(e.Memory, taskID) {
		return id.Valid("task", taskID)
	}
	_, err := e.Memory.Stat(closedFile(taskID))
	return !problem.Is(err, problem.NotFound)
}

// Unfinished reports whether a task is open.
func Unfinished(m *memory.Memory, taskID string) bool {
	_, err := m.Stat(openFile(taskID))
	return err == nil
}

// Wake lets a task go on. With no server and nobody following it, there is
// nobody else to see to it, so Wake then returns only once it waits or has ended.
func (e *Engine) Wake(taskID string) {
	if idle, attended := e.wake(taskID); !attended {
		<-idle
	}
}

// wake returns a channel that is closed when the task next has nothing to do.
func (e *Engine) wake(taskID string) (idle chan struct{}, attended bool) {
	r := e.acquire(taskID)
	defer e.release(r)
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.woken = true; r.idle == nil && e.life.Err() != nil {
		return nil, true
	}
	if r.idle == nil {
		r.idle = make(chan struct{})
		r.users++
		e.working.Go(r.drive)
	}
	r.poke()
	return r.idle, e.serving || len(r.followers) > 0
}

func (e *Engine) acquire(taskID string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.runs[taskID]
	if r == nil {
		r = &run{Engine: e, id: taskID, poked: make(chan struct{}, 1)}
		r.ctx, r.halt = context.WithCancelCause(e.life)
		e.runs[taskID] = r
	}
	r.users++
	return r
}

func (e *Engine) release(r *run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.users--; r.users == 0 {
		delete(e.runs, r.id)
		r.halt(nil)
	}
}

// amend adds a line to an open task's log from outside its run. wanted may be nil.
func (r *run) amend(l line, wanted func() bool) (err error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.log == nil {
		if open, err := r.open(); !open {
			return err
		}
		defer func() { err = errors.Join(err, r.close()) }()
	}
	if r.end != nil || wanted != nil && !wanted() {
		return nil
	}
	return errors.Join(r.write(l), r.log.Sync()) // and not broken, which a cancel sets too
}

// Cancel ends a task. A call that has been sent is seen through first.
func (e *Engine) Cancel(taskID string) (*Task, error) {
	t, err := e.Get(taskID)
	if err != nil {
		return nil, err
	}
	if !Unfinished(e.Memory, taskID) {
		return nil, problem.New(problem.Conflict, "task %s has already ended: it is %s", taskID, t.Status)
	}
	if err := e.Abort(taskID); err != nil {
		return nil, err
	}
	return e.Get(taskID)
}

// Abort is Cancel for a task that may have ended.
func (e *Engine) Abort(taskID string) error {
	r := e.acquire(taskID)
	defer e.release(r)
	r.halt(action.ErrWithdrawn)
	if err := r.amend(line{Note: noteCancel}, nil); err != nil {
		return err
	}
	if idle, _ := e.wake(taskID); idle != nil {
		<-idle
	}
	return nil
}

// Hear gives an event to each open task that has a step to wait for such events, now or later.
func (e *Engine) Hear(event Event) (err error) {
	for _, taskID := range e.indexed().listening(event.Source) {
		r := e.acquire(taskID)
		err = errors.Join(err, r.amend(line{Event: &event}, func() bool { return !r.heard[event.ID] && (event.ActorID == "" || event.ActorID == r.ActorID) }))
		e.Wake(taskID)
		e.release(r)
	}
	return err
}

// Doubt marks each open task, before this copy of the Memory is made the live
// one. The copy that was live may have run it further, so its sends now ask.
func (e *Engine) Doubt() error {
	open, err := e.openIDs()
	for _, taskID := range open {
		r := e.acquire(taskID)
		err = errors.Join(err, r.amend(line{Note: noteClaimed}, nil))
		e.release(r)
	}
	return err
}
