package workflow

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Task is a run of a workflow, as the Gateway shows it.
type Task struct {
	ID             string         `json:"id"`
	Agent          string         `json:"agent"`
	Workflow       string         `json:"workflow"`
	Schedule       string         `json:"schedule,omitzero"`
	Rehearsal      bool           `json:"rehearsal,omitzero"`
	Status         string         `json:"status"`
	StartedAt      time.Time      `json:"started_at"`
	EndedAt        time.Time      `json:"ended_at,omitzero"`
	ConversationID string         `json:"conversation_id"`
	Input          jsontext.Value `json:"input,omitzero"`
	Result         jsontext.Value `json:"result,omitzero"`
	Error          string         `json:"error,omitzero"`
	Origins        memory.Origins `json:"origins"`
	Waiting        []Wait         `json:"waiting"`
	Steps          []Step         `json:"steps,omitzero"`
}

// Step is how far one step of a Task has come.
type Step struct {
	Step           string         `json:"step"`
	Status         string         `json:"status"`
	At             time.Time      `json:"at"`
	Input          jsontext.Value `json:"input,omitzero"`
	Output         jsontext.Value `json:"output,omitzero"`
	Error          string         `json:"error,omitzero"`
	ReceiptID      string         `json:"receipt_id,omitzero"`
	ConversationID string         `json:"conversation_id,omitzero"`
}

// Get returns a task with its steps.
func (e *Engine) Get(taskID string) (*Task, error) {
	driven := e.driven(taskID) // first, or it might park unseen between the two
	s, _, err := read(e.Memory, taskID)
	if err != nil {
		return nil, err
	}
	t := &Task{
		ID: s.ID, Agent: s.Agent, Workflow: s.Workflow, Schedule: s.Schedule, Rehearsal: s.Rehearsal != nil, Status: Waiting,
		StartedAt: s.StartedAt, ConversationID: s.conversationID(), Input: s.Input, Origins: s.origins, Waiting: s.waits(), Steps: []Step{},
	}
	for _, p := range s.order {
		status := p.Status
		if p.Wait != nil {
			status = Waiting
		} else if !p.ended() && status != Cancelled {
			status = started
		}
		t.Steps = append(t.Steps, Step{
			Step: p.Step, Status: status, At: p.At, Input: p.Input, Output: p.Output, Error: p.Error, ReceiptID: p.ReceiptID, ConversationID: p.ConversationID,
		})
	}
	switch {
	case s.end != nil:
		t.Status, t.EndedAt, t.Result, t.Error = s.end.Status, s.endedAt, s.end.Result, s.end.Error
	case e.held(s) != nil:
		t.Waiting = append(t.Waiting, Wait{For: ForSatchel, Text: e.held(s).Error()})
	case e.queued(s):
		t.Status = Queued
	case driven || e.driven(taskID) || e.Serving() && len(t.Waiting) == 0:
		t.Status = Running
	case !e.Serving() && (len(t.Waiting) == 0 || slices.ContainsFunc(t.Waiting, func(w Wait) bool { return !w.needsOwner() })):
		t.Waiting = append(t.Waiting, Wait{For: ForSatchel, Text: "no server is running; it goes on with `satchel serve`, or `satchel task resume " + taskID + "`"})
	}
	return t, nil
}

func (e *Engine) driven(taskID string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runs[taskID] != nil && e.runs[taskID].idle != nil
}

func (s *state) waits() (waits []Wait) {
	for _, key := range slices.Sorted(maps.Keys(s.waiting)) {
		w := *s.waiting[key].Wait
		w.Step = key
		waits = append(waits, w)
	}
	return waits
}

// List returns the newest tasks that have ended and all that have not, newest
// first and without their steps. With a schedule, it returns only that one's.
func (e *Engine) List(limit int, schedule string) (tasks []*Task, err error) {
	open, err := e.openIDs()
	add := func(taskID string) bool {
		t, unread := e.Get(taskID)
		if err = errors.Join(err, unread); t == nil || schedule != "" && t.Schedule != schedule {
			return false
		}
		t.Steps, tasks = nil, append(tasks, t)
		return true
	}
	for _, taskID := range open {
		add(taskID)
	}
	for taskID, unread := range e.ended(schedule) {
		if _, listed := slices.BinarySearch(open, taskID); unread != nil {
			err = errors.Join(err, unread)
		} else if limit > 0 && !listed && add(taskID) {
			limit--
		}
		if limit == 0 {
			break
		}
	}
	slices.SortStableFunc(tasks, func(a, b *Task) int { return b.StartedAt.Compare(a.StartedAt) })
	return tasks, err
}

// ended yields the tasks that may have ended, newest first. A schedule knows its own, so the others' are not read.
func (e *Engine) ended(schedule string) iter.Seq2[string, error] {
	if schedule != "" {
		return e.RunsOf(schedule)
	}
	return e.Memory.Filed("tasks", "task", ".jsonl")
}

// Remove deletes the log of a task that has ended. Its conversations and receipts stay.
func (e *Engine) Remove(taskID string) error {
	if _, open, err := read(e.Memory, taskID); err != nil {
		return err
	} else if open {
		return problem.New(problem.Conflict, "task %s has not ended; `satchel task cancel %[1]s` ends it", taskID)
	}
	return e.Memory.Remove(closedFile(taskID))
}
