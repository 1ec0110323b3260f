package schedule

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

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

func (s *Schedules) vetTimes(r record) (*times, error) {
	t, err := r.check(r.CreatedAt)
	if t != nil && t.next(s.Clock.Now()).IsZero() {
		return nil, problem.New(problem.Invalid, "%s has no time that is still to come", r.when())
	}
	return t, err
}

// vet makes every check of a record that is to be switched on, and returns its times.
func (s *Schedules) vet(ctx context.Context, r record) (*times, error) {
	t, err := s.vetTimes(r)
	if err != nil {
		return nil, err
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
	return record{Agent: agentName, Name: name, ActorID: actor.ID, Spec: spec.complete(s.now()), CreatedAt: s.Clock.Now()}, err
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
	if r.folder() != "" && (e.Status == Off || e.Status == "" || e.Event != r.Event || s.Memory.ReadJSON(knownFile(e.id), new(stock)) != nil) {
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
		err = s.change(scheduleID, by, func(r *record) { r.Status, r.Note = Off, "" })
	}
	if err != nil {
		return nil, err
	}
	return s.Get(scheduleID)
}

// change changes a schedule's record, if it has one.
func (s *Schedules) change(scheduleID, by string, change func(*record)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(scheduleID)
	if e == nil {
		return err
	}
	r := e.record
	change(&r)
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
	_ = s.change(scheduleID, by, func(r *record) { r.Status = Off }) // one that cannot be read starts nothing either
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
