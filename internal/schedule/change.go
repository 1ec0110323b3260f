package schedule

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// authorityLifetime is how long a schedule's authority lasts, unless the owner says otherwise.
const authorityLifetime = 90 * 24 * time.Hour

// find returns the ID of the schedule that the owner means by a name.
func (s *Schedules) find(given string) (string, error) {
	agentName, name, err := workflow.Find(s.Agents, "schedule", given, s.has)
	return agentName + "." + name, err
}

func (s *Schedules) has(agentName, name string) bool {
	s.mu.Lock()
	e, err := s.get(agentName + "." + name)
	s.mu.Unlock()
	if e == nil && err == nil {
		_, err = workflow.ReadFile(s.Memory, agentName, "schedules", name)
	}
	return !problem.Is(err, problem.NotFound)
}

// vet makes every check of a record that is to be switched on, and returns its times.
func (s *Schedules) vet(ctx context.Context, r record) (*times, error) {
	t, err := r.check(r.CreatedAt)
	if err != nil {
		return nil, err
	}
	if t != nil && t.next(s.Clock.Now()).IsZero() {
		return nil, problem.New(problem.Invalid, "%s has no time that is still to come", r.when())
	}
	if kind, name, _ := strings.Cut(r.Event, ":"); kind == Webhook || kind == Company {
		_, err = s.OriginOf(kind, name)
	}
	if r.Deliver != "" {
		err = errors.Join(err, s.Tasks.CheckChannel(r.Deliver))
	}
	if err != nil {
		return nil, err
	}
	source, input, err := s.source(r.Agent, r.Spec)
	if err = cmp.Or(err, s.Agents.Runnable(r.Agent)); err != nil {
		return nil, err
	}
	return t, s.Tasks.Check(ctx, source, input)
}

// draft returns the record of a new schedule.
func (s *Schedules) draft(agentName, name string, spec Spec) (r record, err error) {
	actor, err := s.Agents.Actor(agentName)
	if err == nil {
		err = id.CheckName("a schedule", name)
	}
	return record{Agent: agentName, Name: name, ActorID: actor.ID, Spec: spec.complete(s.Zone()), CreatedAt: s.Clock.Now()}, err
}

func taken(name string) error {
	return problem.New(problem.Conflict, "there is already a schedule named %s; choose another name, or remove that one first", name)
}

// Add makes a schedule, and switches it on. origins is what the work that proposed it had read.
func (s *Schedules) Add(ctx context.Context, agentName, name string, spec Spec, origins memory.Origins, by string) (*Schedule, error) {
	r, err := s.draft(agentName, name, spec)
	if err != nil {
		return nil, err
	}
	if r.Origins = origins; s.has(agentName, name) {
		return nil, taken(name)
	}
	return s.switchOn(ctx, r, by, true)
}

// On switches a schedule on. One of a definition is taken from its file as that is now.
func (s *Schedules) On(ctx context.Context, given, by string) (*Schedule, error) {
	r, err := s.asItIs(given)
	if err != nil {
		return nil, err
	}
	return s.switchOn(ctx, r, by, false)
}

// asItIs returns a schedule's record, or a new one if its file is new or has changed.
func (s *Schedules) asItIs(given string) (r record, err error) {
	scheduleID, err := s.find(given)
	if err != nil {
		return r, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(scheduleID)
	if err != nil {
		return r, err
	}
	if e != nil && s.changed(e) == "" {
		return e.record, nil
	}
	agentName, name, _ := strings.Cut(scheduleID, ".")
	f, err := workflow.ReadFile(s.Memory, agentName, "schedules", name)
	if err != nil {
		return r, err
	}
	spec, err := ParseFile(f)
	if err != nil {
		return r, err
	}
	r, err = s.draft(agentName, name, spec)
	r.File, r.Origins = digest(f), f.Origins
	return r, err
}

func (s *Schedules) switchOn(ctx context.Context, r record, by string, fresh bool) (*Schedule, error) {
	t, err := s.vet(ctx, r)
	if err != nil {
		return nil, err
	}
	scheduleID := r.Agent + "." + r.Name
	defer s.Tasks.WakeFirst(scheduleID)
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(scheduleID)
	switch {
	case err != nil:
		return nil, err
	case e != nil && fresh:
		return nil, taken(r.Name)
	case e != nil && r.Status == On:
		return s.show(e), nil
	case e == nil:
		e = &entry{id: scheduleID, record: r, times: t}
	}
	// What came to a paused schedule's folder is still owed.
	if _, lost := s.Memory.Stat(knownFile(e.id)); r.folder() != "" && (e.Status != Paused || e.Event != r.Event || lost != nil || strings.Contains(e.Note, knownFile(e.id))) {
		if err := s.takeStock(e.id, r.Spec); err != nil {
			return nil, err
		}
	}
	if last, err := s.lastLine(e); err != nil {
		return nil, err
	} else if last.Outcome != "" {
		if err := s.note(e, Line{Outcome: On}, func(l *Line) { l.Through, l.Failures = l.At, 0 }); err != nil {
			return nil, err
		}
	}
	r.Status, r.Note, r.OnSince, e.times = On, "", s.Clock.Now(), t
	if err := s.save(e, r, by); err != nil {
		delete(s.entries, e.id)
		return nil, err
	}
	_ = s.Inbox.Dismiss(noticeID(e.id)) // there may be none
	return s.show(e), nil
}

// Off switches a schedule off. Its runs that have begun go on, without its authority.
func (s *Schedules) Off(given, by string) (*Schedule, error) {
	scheduleID, err := s.find(given)
	if err == nil {
		err = s.change(scheduleID, by, func(r *record) error {
			r.Status, r.Note = Off, ""
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Get(scheduleID)
}

// change changes a schedule's record, if it has one.
func (s *Schedules) change(scheduleID, by string, change func(*record) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(scheduleID)
	if e == nil {
		return err
	}
	r := e.record
	if err := change(&r); err != nil {
		return err
	}
	return s.save(e, r, by)
}

// Remove deletes a schedule's record, and cancels its runs. A file in a definition stays, switched off.
func (s *Schedules) Remove(given, by string) error {
	scheduleID, err := s.find(given)
	if err != nil {
		return err
	}
	if _, err := s.Memory.Stat(recordFile(scheduleID)); err != nil {
		return problem.New(problem.Conflict, "%s is a file in its agent's definition, and is off; delete that file to be rid of it", given)
	}
	_ = s.change(scheduleID, by, func(r *record) error { // one that cannot be read starts nothing either
		r.Status = Off
		return nil
	})
	// A run may remove its own schedule, and would then wait for itself. So only the owner's command cancels them.
	for _, taskID := range s.Tasks.OpenOf(scheduleID) {
		if s.Auth.View(by).Actor().Type != auth.Owner {
			break
		}
		if err := s.Tasks.Abort(taskID); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, scheduleID)
	err = errors.Join(s.Auth.RemoveRecord(recordFile(scheduleID)), s.Memory.Remove(knownFile(scheduleID)))
	_ = s.Inbox.Dismiss(noticeID(scheduleID)) // there may be none
	return errors.Join(err, s.audit("schedule.removed", scheduleID, by, ""))
}

// Rehearsal is what the owner says about a rehearsal.
type Rehearsal struct {
	// Spend replaces what the rehearsal itself would have spent, a day.
	Spend []money.Limit `json:"spend,omitempty"`
	Until time.Time     `json:"until,omitzero"`
	// Data is that of the event to rehearse with; for a folder, Path is the file.
	Data jsontext.Value `json:"data,omitzero"`
	Path string         `json:"path,omitzero"`
}

// Rehearse makes a task that runs a schedule's work and changes nothing, and
// then asks once for all that it would have asked.
func (s *Schedules) Rehearse(ctx context.Context, given string, with Rehearsal, by string) (taskID string, err error) {
	r, err := s.asItIs(given)
	if err != nil {
		return "", err
	}
	now := s.Clock.Now()
	if with.Until.IsZero() {
		with.Until = now.Add(authorityLifetime).Truncate(time.Second)
	} else if !with.Until.After(now) {
		return "", problem.New(problem.Invalid, "until is in the past")
	}
	e := &entry{id: r.Agent + "." + r.Name, record: r}
	if e.times, err = s.vet(ctx, r); err != nil {
		return "", err
	}
	var sample *workflow.Event
	if r.Event != "" {
		in := fileEvent(r.Spec, with.Path)
		if kind, name, _ := strings.Cut(r.Event, ":"); kind != Folder {
			in = Incoming{Source: r.Event, ID: "rehearsal", Data: with.Data}
			in.Origin, _ = s.OriginOf(kind, name) // vet has met any error
		}
		made, err := in.receivedAt(now)
		if sample = &made.Event; err != nil {
			return "", err
		}
	}
	start, err := s.prepare(e, Line{Due: now}, sample)
	if err == nil && r.Status == "" { // its authority needs a record to be kept in
		s.mu.Lock()
		r.Status = Off
		err = s.save(e, r, by)
		s.mu.Unlock()
	}
	if err != nil {
		return "", err
	}
	start.Serial, start.Channel = false, ""
	start.Rehearsal = &workflow.Request{Authority: action.Authority{Schedule: e.id, Agent: r.Agent, Spend: with.Spend, Until: with.Until}, Version: r.version(start.Digest())}
	err = s.Tasks.Create(start)
	return start.ID, err
}

// Revoke takes a schedule's authority away.
func (s *Schedules) Revoke(given, by string) error {
	scheduleID, err := s.find(given)
	if err != nil {
		return err
	}
	return s.change(scheduleID, by, func(r *record) error {
		r.Authority = nil
		return nil
	})
}
