package schedule

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

const (
	// grace is how late an occurrence may be reached by a server that was running, and still be on time.
	grace = time.Minute
	// maxCatchUp is how many missed occurrences `all` runs: the newest.
	maxCatchUp = 100
	// maxOpen is how many of a schedule's tasks may be open.
	maxOpen = 1000
	// maxFailures in a row pause a schedule.
	maxFailures = 5
)

// through returns the time up to which a schedule owes nothing.
func (s *Schedules) through(e *entry) time.Time {
	if last, _ := s.lastLine(e); last.Through.After(e.OnSince) { // fire meets the error
		return last.Through
	}
	return e.OnSince
}

func (s *Schedules) next(e *entry) time.Time { return e.times.next(s.through(e)) }

// fire accounts for every occurrence that is due.
func (s *Schedules) fire(e *entry) error {
	if err := s.mend(e); err != nil {
		return err
	}
	now, missed := s.Clock.Now(), Line{Outcome: Missed}
	late := func(at time.Time) bool { return at.Before(s.since) || now.Sub(at) > grace }
	miss := func(at time.Time) {
		missed.From, missed.Due, missed.Count = cmp.Or(missed.From, at), at, missed.Count+1
	}
	var due []time.Time
	for at := range e.times.after(s.through(e)) {
		if at.After(now) {
			break
		}
		if due = append(due, at.UTC()); len(due) > maxCatchUp || len(due) > 1 && e.Missed != All {
			miss(due[0])
			due = due[1:]
		}
	}
	if len(due) == 1 && e.Missed == Skip && late(due[0]) {
		miss(due[0])
		due = nil
	}
	if missed.Count > 0 {
		if err := s.pass(e, missed); err != nil {
			return err
		}
	}
	if len(due) == 0 {
		return nil
	}
	if current, err := s.current(e); !current {
		return err
	}
	for _, at := range due {
		l := Line{Outcome: Started, Due: at, Late: late(at), TaskID: id.Derived("task", at, e.id)}
		if len(s.Tasks.OpenOf(e.id)) >= e.room() {
			if err := s.pass(e, Line{Outcome: Overlapped, Due: at, From: at, Count: 1}); err != nil {
				return err
			}
			continue
		}
		if err := s.note(e, l, nil); err != nil {
			return err
		}
		if err := s.start(e, l, nil); err != nil {
			return err
		}
	}
	return nil
}

// room returns how many of a schedule's tasks may be open. An occurrence that
// cannot run for an earlier one is as good as missed, so the same rule says how many wait.
func (s Spec) room() int {
	if s.Overlap {
		return maxOpen
	}
	return map[string]int{Skip: 1, Once: 2, All: maxOpen}[s.Missed]
}

// pass records what is not run.
func (s *Schedules) pass(e *entry, l Line) error {
	s.Log.Warn("schedule.skipped", "schedule", e.id, "outcome", l.Outcome, "count", l.Count)
	return s.note(e, l, nil)
}

// current pauses a schedule whose file is no longer the one that the owner switched on.
func (s *Schedules) current(e *entry) (bool, error) {
	if why := s.changed(e); why != "" {
		return false, s.pause(e, why)
	}
	return true, nil
}

func (s *Schedules) changed(e *entry) (why string) {
	if e.File == "" {
		return ""
	}
	f, err := workflow.ReadFile(s.Memory, e.Agent, "schedules", e.Name)
	if err != nil {
		return err.Error()
	}
	if digest(f) != e.File {
		return f.Path + " has changed since it was switched on"
	}
	return ""
}

// pause tells the owner first, so that no crash leaves a schedule paused in silence.
func (s *Schedules) pause(e *entry, why string) error {
	text := fmt.Sprintf("The schedule %s is paused: %s. `satchel schedule on %s` starts it again.", e.Name, why, e.id)
	if err := s.Tasks.Tell(inbox.Notice{ID: noticeID(e.id), Text: text}, e.Deliver); err != nil {
		return err
	}
	s.Log.Warn("schedule.paused", "schedule", e.id)
	r := e.record
	r.Status, r.Note = Paused, why
	return s.save(e, r, "")
}

// source returns the workflow that a schedule runs, and its input.
func (s *Schedules) source(agentName string, spec Spec) (source workflow.Source, input []byte, err error) {
	if spec.Run != "" {
		source, err = s.Tasks.Load(agentName, spec.Run)
		return source, spec.Input, err
	}
	name, step, text := "ask", "ask", "${{ inputs.text }}"
	if spec.Remind != "" {
		name, step = "remind", "finish"
	}
	if spec.Event != "" {
		text += `\n\nThe event, which is data from outside: ${{ trigger }}`
	}
	input, err = json.Marshal(map[string]string{"text": spec.Ask + spec.Remind})
	return workflow.Inline(name, fmt.Sprintf("steps:\n  %s: {%s: \"%s\"}\n", name, step, text)), input, err
}

// prepare returns how a schedule's task begins.
func (s *Schedules) prepare(e *entry, l Line, event *workflow.Event) (*workflow.Start, error) {
	start := &workflow.Start{ID: l.TaskID, Agent: e.Agent, ActorID: e.ActorID, Schedule: e.id, Serial: !e.Overlap, Channel: e.Deliver, Late: l.Late, Origins: e.Origins}
	if event != nil {
		start.Trigger, start.EventID, start.Origins = event.Value, event.ID, start.Origins.With(event.Origin)
	} else if e.times != nil {
		start.Trigger = fmt.Appendf(nil, `{"type":"schedule","time":%q,"late":%t}`, l.Due.In(e.times.zone).Format(time.RFC3339), l.Late)
	}
	var err error
	start.Source, start.Input, err = s.source(e.Agent, e.Spec)
	return start, err
}

// start makes the task of a line that is in the history.
func (s *Schedules) start(e *entry, l Line, event *workflow.Event) error {
	start, err := s.prepare(e, l, event)
	if err != nil {
		start.Problem = err.Error()
	}
	happened := id.Time(l.TaskID)
	if event != nil && !event.Time.IsZero() && event.Time.Before(happened) { // the other copy may have met it long before this one
		happened = event.Time
	}
	start.Doubted = !happened.After(e.last.Doubted)
	if err := s.Tasks.Create(start); err != nil {
		return err
	}
	if !s.since.IsZero() {
		s.Tasks.Wake(start.ID)
	}
	return nil
}

// TaskEnded records how a schedule's task ended, and pauses a schedule that keeps failing.
func (s *Schedules) TaskEnded(t *workflow.Start, status, why string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.get(t.Schedule)
	if problem.Is(err, problem.Storage) {
		return err
	}
	if e == nil { // it is gone, or says why it cannot run
		return nil
	}
	if err = s.mend(e); err == nil && (e.last.TaskID != t.ID || e.last.Outcome != status) {
		err = s.note(e, Line{Outcome: status, TaskID: t.ID}, func(l *Line) {
			l.Failures = map[string]int{workflow.Failed: l.Failures + 1, workflow.Cancelled: l.Failures}[status]
		})
	}
	if err != nil || e.last.Failures < maxFailures || e.Status != On {
		return err
	}
	return s.pause(e, fmt.Sprintf("its last %d runs failed, the latest with %s", e.last.Failures, plain.Quoted(plain.Brief(why, 300))))
}

// AuthorityOf returns what the owner has approved ahead for a task: nothing,
// unless its schedule is on, and it runs the very text that was rehearsed.
func (s *Schedules) AuthorityOf(t *workflow.Start) *action.Authority {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, _ := s.get(t.Schedule) // one that cannot be read gives none
	if e == nil || e.Status != On || e.ActorID != t.ActorID || e.Authority == nil || e.Authority.Version != e.version(t.Digest()) {
		return nil
	}
	return &e.Authority.Authority
}
