package schedule

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// An event is in openEvents from before its sender hears that it has come until
// all its tasks are made. Then an empty file of its name tells a repeat.
const openEvents = "tasks/events/open"

func seenFile(key string) string { return "tasks/events/seen/" + key[:2] + "/" + key }

// Incoming is an event as its source gives it.
type Incoming struct {
	// Source is such as webhook:billing. ID tells the event from all others of that source.
	Source, ID string
	// Origin is that of its content. ActorID, unless "", is the one agent that may hear of it.
	Origin, ActorID string
	Type, Subject   string
	Time            time.Time
	Data            jsontext.Value
}

// received is an event on the disk.
type received struct {
	workflow.Event
	At time.Time `json:"received_at"`
}

func (in Incoming) receivedAt(now time.Time) (r received, err error) {
	key := sha256.Sum256([]byte(in.Source + " " + in.ID))
	r = received{At: now, Event: workflow.Event{ID: fmt.Sprintf("%x", key[:16]), Source: in.Source, Origin: in.Origin, ActorID: in.ActorID, Time: in.Time}}
	if in.Time.IsZero() {
		in.Time = now
	}
	r.Value, err = json.Marshal(map[string]any{"source": in.Source, "id": in.ID, "type": in.Type, "subject": in.Subject, "time": in.Time, "data": in.Data},
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return r, err
}

// Receive saves an event, and starts and wakes the tasks that are for it; with
// no server, the next one does. It reports whether the event is a new one.
func (s *Schedules) Receive(in Incoming) (fresh bool, err error) {
	if err := s.Home.Check(); err != nil { // the live copy should have it
		return false, problem.New(problem.NotConfigured, "%v", err)
	}
	r, err := in.receivedAt(s.Clock.Now())
	if err != nil {
		return false, err
	}
	s.passing.Lock()
	defer s.passing.Unlock()
	if _, err := s.Memory.Stat(seenFile(r.ID)); !problem.Is(err, problem.NotFound) {
		return false, err
	}
	name := openEvents + "/" + r.ID + ".json"
	if fresh = s.Memory.ReadJSON(name, &r) != nil; fresh {
		if err := s.admit(r); err != nil {
			return false, err
		}
		if err := s.Memory.WriteJSON(name, r); err != nil {
			return false, err
		}
	}
	return fresh, s.passOn(r)
}

// Wanted reports whether anything could be started or woken by a source's events.
func (s *Schedules) Wanted(source string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.listening(source, "")) > 0 || s.Tasks.Listens(source)
}

func (s *Schedules) listening(source, actorID string) (entries []*entry) {
	if !s.all {
		_, _ = s.readAll() // one that cannot be read does not run
	}
	for e := range maps.Values(s.entries) {
		if current, _ := s.get(e.id); e.Event == source && e.Status != Off && current != nil && (actorID == "" || actorID == e.ActorID) {
			entries = append(entries, e)
		}
	}
	return entries
}

// admit refuses an event that there is no room for, so that its sender tries again later.
func (s *Schedules) admit(r received) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.listening(r.Source, r.ActorID) {
		if len(s.Tasks.OpenOf(e.id)) >= maxOpen {
			return problem.New(problem.NotConfigured, "%d runs already wait for this source; send the event again later", maxOpen)
		}
	}
	return nil
}

func (s *Schedules) passOn(r received) (err error) {
	s.mu.Lock()
	serving := !s.since.IsZero()
	for _, e := range s.listening(r.Source, r.ActorID) {
		if serving {
			err = errors.Join(err, s.trigger(e, r))
		}
	}
	s.mu.Unlock()
	if !serving || err != nil {
		return err
	}
	if err := s.Tasks.Hear(r.Event); err != nil {
		return err
	}
	if err := s.Memory.WriteFile(seenFile(r.ID), nil); err != nil {
		return err
	}
	return s.Memory.Remove(openEvents + "/" + r.ID + ".json")
}

// trigger starts a schedule's task for an event. If the schedule is paused, the
// task is made all the same, and waits until it is on again.
func (s *Schedules) trigger(e *entry, r received) error {
	l := Line{Outcome: Started, EventID: r.ID, TaskID: id.Derived("task", r.At, e.id+" "+r.ID)}
	if s.Tasks.Exists(l.TaskID) {
		return nil
	}
	if e.Status == On {
		if _, err := s.current(e); err != nil {
			return err
		}
	}
	if last, err := s.lastLine(e); err != nil {
		return err
	} else if last.TaskID != l.TaskID {
		if err := s.note(e, l, nil); err != nil {
			return err
		}
	}
	return s.start(e, l, &r.Event)
}

// passWaiting passes on the events that came with no server, or just before a crash.
func (s *Schedules) passWaiting() error {
	s.passing.Lock()
	defer s.passing.Unlock()
	names, err := s.Memory.Names(openEvents)
	var waiting []received
	for _, name := range names {
		var r received
		if unread := s.Memory.ReadJSON(openEvents+"/"+name, &r); unread != nil || len(r.ID) < 2 || r.ID != strings.TrimSuffix(name, ".json") {
			err = errors.Join(err, unread)
		} else {
			waiting = append(waiting, r)
		}
	}
	slices.SortFunc(waiting, func(a, b received) int { return a.At.Compare(b.At) })
	for _, r := range waiting {
		err = errors.Join(err, s.passOn(r))
	}
	return err
}

// Holds returns why a schedule's task that has not begun must wait, or nil.
func (s *Schedules) Holds(t *workflow.Start) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, _ := s.get(t.Schedule); e != nil && e.Status != On {
		return problem.New(problem.Conflict, "its schedule is %s; `satchel schedule on %s` lets it begin", e.Status, e.id)
	}
	return nil
}
