package schedule

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// authorityLifetime is how long a schedule's authority lasts, unless the owner says otherwise.
const authorityLifetime = 90 * 24 * time.Hour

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
	if err := s.Tasks.Create(start); err != nil {
		return "", err
	}
	return start.ID, s.Memory.Append(rehearsalsFile(e.id), Line{At: now, Outcome: Started, TaskID: start.ID})
}

// Revoke takes a schedule's authority away.
func (s *Schedules) Revoke(given, by string) error {
	scheduleID, err := s.find(given)
	if err != nil {
		return err
	}
	return s.change(scheduleID, by, func(r *record) { r.Authority = nil })
}
