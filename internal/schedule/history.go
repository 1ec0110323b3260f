package schedule

import (
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// The outcomes in a history, besides the states in which a task ends, and On.
const (
	Started    = "started"
	Missed     = "missed"
	Overlapped = "overlapped" // an earlier run had not ended
	Claimed    = "claimed"    // this copy of the Memory was made the live one
)

// Line is a line of a schedule's history. Each ends with all that the
// scheduler needs to know, so only the last is read.
type Line struct {
	At      time.Time `json:"at"`
	Outcome string    `json:"outcome"`
	// Due is the occurrence. A line about Count of them gives the last, and the first as From.
	Due     time.Time `json:"due,omitzero"`
	From    time.Time `json:"from,omitzero"`
	Count   int       `json:"count,omitzero"`
	Late    bool      `json:"late,omitzero"`
	EventID string    `json:"event_id,omitzero"`
	TaskID  string    `json:"task_id,omitzero"`

	// Through is the time up to which every occurrence is accounted for.
	Through time.Time `json:"through,omitzero"`
	// Doubted is the time up to which another copy of the Memory may have run them.
	Doubted time.Time `json:"doubted,omitzero"`
	// Failures counts the runs that have failed in a row.
	Failures int `json:"failures,omitzero"`
}

func historyFile(scheduleID string) string { return "tasks/schedules/" + scheduleID + ".jsonl" }

// rehearsalsFile lists the tasks that rehearsed a schedule. They are no part of its history.
func rehearsalsFile(scheduleID string) string {
	return "tasks/schedules/" + scheduleID + ".rehearsals.jsonl"
}

func noticeID(about string) string { return id.Derived("ntc", time.Unix(0, 0), "schedule "+about) }

// lastLine returns the last line that can be read. If a later one was lost,
// its occurrence comes up again, and finds that its task is there already.
func (s *Schedules) lastLine(e *entry) (Line, error) {
	if e.last == nil {
		var last Line
		if s.Memory.LastRecord(historyFile(e.id), &last) != nil {
			lines, _, err := memory.ReadLog[Line](s.Memory, historyFile(e.id))
			if last = (Line{}); err != nil && !problem.Is(err, problem.NotFound) {
				return last, err
			} else if len(lines) > 0 {
				last = lines[len(lines)-1]
			}
		}
		e.last = &last
	}
	return *e.last, nil
}

// note adds a line to a history, and returns once it is on the disk. change, unless nil, changes the state that it carries on.
func (s *Schedules) note(e *entry, l Line, change func(*Line)) error {
	if err := s.mend(e); err != nil {
		return err
	}
	if l.At, l.Through, l.Doubted, l.Failures = s.Clock.Now(), e.last.Through, e.last.Doubted, e.last.Failures; l.Due.After(l.Through) {
		l.Through = l.Due
	}
	if change != nil {
		change(&l)
	}
	e.last = nil // after a failure, the file says what was written
	if err := s.Memory.Append(historyFile(e.id), l); err != nil {
		return err
	}
	e.last = &l
	return nil
}

// mend makes the task of an occurrence that was claimed just before a crash.
func (s *Schedules) mend(e *entry) error {
	last, err := s.lastLine(e)
	if err != nil || last.Outcome != Started || last.Due.IsZero() || s.Tasks.Exists(last.TaskID) {
		return err
	}
	return s.start(e, last, nil)
}

// Doubt notes in each history that another copy may have run what is now owed,
// before this copy of the Memory is made the live one.
func (s *Schedules) Doubt() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, _ := s.readAll() // one that cannot be read does not run either
	for _, e := range entries {
		if e.Status != Off { // one that is paused is still owed its events
			err = errors.Join(err, s.note(e, Line{Outcome: Claimed}, func(l *Line) { l.Doubted = l.At }))
		}
	}
	return err
}

// History returns the newest lines of a schedule's history, oldest first.
func (s *Schedules) History(name string, limit int) ([]Line, error) {
	scheduleID, err := s.find(name)
	if err != nil {
		return nil, err
	}
	var lines []Line
	err = s.backward(historyFile(scheduleID), func(l Line) bool {
		lines = append(lines, l)
		return len(lines) < limit
	})
	slices.Reverse(lines)
	return lines, err
}

func (s *Schedules) backward(name string, more func(Line) bool) error {
	if _, _, err := memory.ReadBackward(s.Memory, name, 0, more); !problem.Is(err, problem.NotFound) {
		return err
	}
	return nil
}

// Runs yields the tasks of a schedule, even of one that has been removed, newest first.
func (s *Schedules) Runs(scheduleID string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if strings.Contains(scheduleID, "/") {
			return
		}
		rehearsals, _, err := memory.ReadLog[Line](s.Memory, rehearsalsFile(scheduleID))
		if problem.Is(err, problem.NotFound) {
			err = nil
		}
		more, seen := true, map[string]bool{}
		show := func(taskID string) {
			if more && !seen[taskID] && s.Tasks.Exists(taskID) { // the owner may have removed it
				more, seen[taskID] = yield(taskID, nil), true
			}
		}
		rehearsedAfter := func(taskID string) {
			for ; len(rehearsals) > 0 && rehearsals[len(rehearsals)-1].TaskID > taskID; rehearsals = rehearsals[:len(rehearsals)-1] {
				show(rehearsals[len(rehearsals)-1].TaskID)
			}
		}
		err = errors.Join(err, s.backward(historyFile(scheduleID), func(l Line) bool {
			if l.TaskID != "" {
				rehearsedAfter(l.TaskID)
				show(l.TaskID)
			}
			return more
		}))
		if rehearsedAfter(""); more && err != nil {
			yield("", err)
		}
	}
}
