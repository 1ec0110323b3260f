package workflow

import (
	"slices"
	"sync"
)

// index finds the open tasks of a schedule, and those that wait for a source of events.
type index struct {
	mu     sync.Mutex
	loaded bool
	// Both hold the IDs of tasks, oldest first.
	bySchedule, bySource map[string][]string
}

func (e *Engine) openIDs() ([]string, error) { return e.Memory.IDs(openDir, "task", ".jsonl") }

// indexed reads the open tasks when they are first needed. One that cannot be read says so when it is woken.
func (e *Engine) indexed() *index {
	x := &e.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.loaded {
		x.loaded, x.bySchedule, x.bySource = true, map[string][]string{}, map[string][]string{}
		open, _ := e.openIDs()
		for _, taskID := range open {
			if s, open, _ := read(e.Memory, taskID); open {
				x.change(&s.Start, true)
			}
		}
	}
	return x
}

func (x *index) add(s *Start) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.change(s, true)
}

func (x *index) remove(s *Start) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.change(s, false)
}

func (x *index) change(s *Start, open bool) {
	change := func(lists map[string][]string, key string) {
		switch i := slices.Index(lists[key], s.ID); {
		case !x.loaded:
		case open && i < 0:
			lists[key] = append(lists[key], s.ID)
		case !open && i >= 0:
			lists[key] = slices.Delete(lists[key], i, i+1)
		}
	}
	if s.Schedule != "" && s.Rehearsal == nil {
		change(x.bySchedule, s.Schedule)
	}
	for _, source := range s.Listens {
		change(x.bySource, source)
	}
}

func (x *index) listening(source string) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.bySource[source])
}

// OpenOf returns a schedule's tasks that have not ended, oldest first.
func (e *Engine) OpenOf(schedule string) []string {
	x := e.indexed()
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.bySchedule[schedule])
}

// queued reports whether a task must wait for an earlier one of its schedule.
func (e *Engine) queued(s *state) bool {
	return s.Serial && len(s.order) == 0 && slices.Index(e.OpenOf(s.Schedule), s.ID) > 0
}

// WakeFirst wakes the oldest open task of a schedule, in a server.
func (e *Engine) WakeFirst(schedule string) {
	if !e.Serving() {
		return
	}
	if open := e.OpenOf(schedule); len(open) > 0 {
		e.Wake(open[0])
	}
}

// Listens reports whether any open task has a step that waits for a source's events.
func (e *Engine) Listens(source string) bool { return len(e.indexed().listening(source)) > 0 }
