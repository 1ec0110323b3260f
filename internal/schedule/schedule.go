// Package schedule starts tasks when nobody is there: by the clock, or when an
// event comes from a webhook, a company or a folder.
//
// A schedule is on only by a sealed record, so no edit to a definition starts
// one. Each occurrence is claimed by a synced line in the schedule's history
// before its task is made, and the task's ID follows from the occurrence. So
// whichever process holds the Memory next neither repeats it nor loses it.
package schedule

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/alarm"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

const recordDir = "protected/schedules"

// The states of a schedule. A record holds one of the first three.
const (
	On     = "on"
	Off    = "off"
	Paused = "paused" // by satchel, which has said why
	Ended  = "ended"  // it has no time left
	Broken = "broken"
)

// Config is what Schedules works with.
type Config struct {
	Memory *memory.Memory
	Home   memory.Home
	Auth   *auth.Auth
	Agents *agent.Agents
	Inbox  *inbox.Inbox
	Tasks  *workflow.Engine
	Clock  alarm.Clock
	// Zone returns the owner's.
	Zone func() *time.Location
	// OriginOf returns the origin of a webhook's or a company's events, or that there is no such source.
	OriginOf func(kind, name string) (string, error)
	Log      *slog.Logger
}

// Schedules is the schedules of one Memory.
type Schedules struct {
	Config
	alarms *alarm.Alarms
	// passing is held while an event is passed on.
	passing sync.Mutex

	mu      sync.Mutex
	entries map[string]*entry         // by ID, as they are read
	zones   map[string]*time.Location // shared, since one is larger than a schedule
	all     bool                      // every record has been read
	// since is when this process began to keep time; zero if it does not.
	since   time.Time
	stopped bool
	watcher *fsnotify.Watcher
}

// record is a schedule as the owner approved it.
type record struct {
	Agent   string `json:"agent"`
	Name    string `json:"name"`
	ActorID string `json:"actor_id"`
	Spec
	Status string `json:"status"`
	// Note says why it is paused.
	Note      string    `json:"note,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// OnSince is when it was last switched on. Nothing before that is owed.
	OnSince time.Time `json:"on_since"`
	// File is the digest of the file in the definition that it was made from, if any.
	File string `json:"file_sha256,omitzero"`
	// Origins is what the work that proposed it had read.
	Origins   memory.Origins    `json:"origins,omitempty"`
	Authority *workflow.Request `json:"authority,omitzero"`
}

// entry is a record in use.
type entry struct {
	record
	id    string
	times *times
	// last is the last line of its history, or nil until that is needed.
	last *Line
	// arriving holds the new files of its folder, as they were last seen.
	arriving map[string]fileState
}

// Open reads nothing yet.
func Open(config Config) *Schedules {
	s := &Schedules{Config: config, entries: map[string]*entry{}, zones: map[string]*time.Location{}}
	s.alarms = alarm.New(config.Clock, s.ring)
	return s
}

// now returns the time in the owner's zone.
func (s *Schedules) now() time.Time { return s.Clock.Now().In(s.Zone()) }

func recordFile(scheduleID string) string { return recordDir + "/" + scheduleID + ".json" }

// get returns a schedule's record, or nil. One of an agent that has been removed counts for nothing.
func (s *Schedules) get(scheduleID string) (*entry, error) {
	e := s.entries[scheduleID]
	if e == nil {
		e = &entry{id: scheduleID}
		err := s.Auth.ReadRecord(recordFile(scheduleID), &e.record)
		if problem.Is(err, problem.NotFound) {
			return nil, nil
		}
		if err == nil {
			e.times, err = e.check(e.CreatedAt)
		}
		if err != nil {
			return nil, err
		}
		if s.entries[scheduleID] = e; e.times != nil {
			s.zones[e.Zone] = cmp.Or(s.zones[e.Zone], e.times.zone)
			e.times.zone = s.zones[e.Zone]
		}
	}
	if s.Auth.View(e.ActorID).Actor().Status == auth.Revoked {
		return nil, nil
	}
	return e, nil
}

// readAll reads every record. Those that cannot be used come as an error beside the others.
func (s *Schedules) readAll() (entries []*entry, err error) {
	names, err := s.Memory.Names(recordDir)
	for _, name := range names {
		if scheduleID, ok := strings.CutSuffix(name, ".json"); ok {
			e, unread := s.get(scheduleID)
			if err = errors.Join(err, unread); e != nil {
				entries = append(entries, e)
			}
		}
	}
	s.all = true
	return entries, err
}

// save replaces a schedule's record.
func (s *Schedules) save(e *entry, r record, by string) error {
	if err := s.Auth.WriteRecord(recordFile(e.id), r); err != nil {
		return err
	}
	e.record, s.entries[e.id] = r, e
	s.wind(e)
	return s.audit("schedule.changed", e.id, cmp.Or(by, r.ActorID), r.Status)
}

func (s *Schedules) audit(event, scheduleID, by, reason string) error {
	return s.Auth.Audit.Append(auth.Record{Event: event, ActorID: by, Action: "configure", Resource: "schedule:" + scheduleID, Result: auth.Completed, Reason: reason})
}

func digest(f workflow.File) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Text))) }

// Serve keeps time until Stop. A copy of the Memory that is not the live one
// keeps none, and is served again once it has been claimed.
func (s *Schedules) Serve() {
	s.mu.Lock()
	if s.Home.Check() == nil && s.since.IsZero() && !s.stopped {
		s.since = s.Clock.Now()
	}
	entries, err := s.readAll()
	for _, e := range entries {
		if !s.since.IsZero() {
			err = errors.Join(err, s.mend(e))
			s.wind(e)
		}
	}
	s.mu.Unlock()
	if err = errors.Join(err, s.passWaiting()); err != nil {
		s.Log.Error("schedule.failed", "code", problem.From(err).Code)
		_ = s.Inbox.Keep(inbox.Notice{ID: noticeID("unread"), Text: "Some schedules cannot run: " + err.Error()}) // doctor says so too
	}
}

// Stop returns once nothing more will be started.
func (s *Schedules) Stop() {
	s.alarms.Stop()
	s.passing.Lock()
	defer s.passing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since, s.stopped = (time.Time{}), true; s.watcher != nil {
		_ = s.watcher.Close() // nothing was written
		s.watcher = nil
	}
}

// Pending reports whether any schedule waits for its time, or watches a folder.
func (s *Schedules) Pending() bool { return s.alarms.Any() }

// wind sets a schedule's alarm, in a server.
func (s *Schedules) wind(e *entry) {
	var at time.Time
	switch {
	case s.since.IsZero() || e.Status != On:
	case e.times != nil:
		at = s.next(e)
	case e.folder() != "":
		at = s.Clock.Now()
	}
	s.alarms.Set(e.id, at)
}

// again is how soon a schedule that something held up is tried again.
const again = time.Minute

func (s *Schedules) ring(scheduleID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(scheduleID)
	switch {
	case s.since.IsZero() || err == nil && (e == nil || e.Status != On):
		return
	case err != nil:
	case s.Home.Check() != nil || s.Auth.Active(e.ActorID) != nil: // as if the machine were off
		s.alarms.Set(scheduleID, s.Clock.Now().Add(again))
	case e.times == nil:
		err = s.scan(e)
	default:
		if err = s.fire(e); err == nil {
			s.wind(e)
		}
	}
	if err != nil {
		s.Log.Error("schedule.failed", "schedule", scheduleID, "code", problem.From(err).Code)
		s.alarms.Set(scheduleID, s.Clock.Now().Add(again))
	}
}
