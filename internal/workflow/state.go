package workflow

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// progress is how far a step has come: its last line, and what its earlier ones settled.
type progress struct {
	line
	// read is what the task had read when the input was fixed.
	read memory.Origins
	// tries counts the times that it began anew, and failures those that its retry allowed.
	tries, failures int

	// value is Output, decoded when a formula first needs it.
	value   any
	decoded bool
	// untried says that it was started just now.
	untried bool
	// busy says that a goroutine works on it, and round is the last in which one did.
	busy  bool
	round int
}

// ended leaves out a step that was cancelled, so that those which wait for it never start.
func (p *progress) ended() bool { return p.Status == Done || p.Status == Failed || p.Status == skipped }

// asValue returns the step as formulas see it.
func (p *progress) asValue() map[string]any {
	if !p.decoded {
		p.value, _ = expression.Decode(p.Output) // with none, it is null
		p.decoded = true
	}
	return map[string]any{"output": p.value, "status": p.Status, "error": p.Error}
}

// state is what a task's log says.
type state struct {
	Start
	steps map[string]*progress
	order []*progress
	// waiting holds the steps that have a Wait.
	waiting map[string]*progress
	// sent holds those with a call whose outcome the log does not have.
	sent    map[string]*progress
	origins memory.Origins
	// events have come, and no step has taken them. heard has the ID of each that ever came.
	events []*Event
	heard  map[string]bool
	woulds []*would

	cancelled, told bool
	end             *ending
	endedAt         time.Time
	// damage, unless nil, keeps the task from running: the lost line may say that something was sent.
	damage error
}

func (s *state) step(key string) *progress {
	p := s.steps[key]
	if p == nil {
		p = &progress{line: line{Step: key}}
		s.steps[key] = p
	}
	return p
}

func (s *state) apply(l line) {
	switch {
	case l.Start != nil:
		s.Start, s.origins = *l.Start, l.Start.Origins
		s.heard[s.EventID] = true // no step waits for the event that began the task
	case l.Step != "":
		s.applyToStep(l)
	case l.Event != nil:
		s.events, s.heard[l.Event.ID] = append(s.events, l.Event), true
	case l.Would != nil:
		s.woulds = append(s.woulds, l.Would)
	case l.End != nil:
		s.end, s.endedAt = l.End, l.At
	case l.Note == noteClaimed: // its approvals are withdrawn, which is not the owner's no
		s.Doubted = true
		for key, p := range s.waiting {
			if p.Wait.For == ForApproval {
				p.Wait, p.Status = nil, started
				delete(s.waiting, key)
			}
		}
	case l.Note == noteCancel:
		s.cancelled = true
	case l.Note == noteTold:
		s.told = true
	}
}

func (s *state) applyToStep(l line) {
	p := s.step(l.Step)
	if p.Status == "" {
		s.order, p.read = append(s.order, p), s.origins
	} else {
		l.Input = p.Input
	}
	switch {
	case l.Status == retrying:
		if p.tries++; l.Wait != nil {
			p.failures++
		}
	case l.ReceiptID == "":
		l.ReceiptID = p.ReceiptID
	}
	if l.ConversationID == "" {
		l.ConversationID = p.ConversationID
	}
	if l.EventID != "" {
		s.events = slices.DeleteFunc(s.events, func(e *Event) bool { return e.ID == l.EventID })
	}
	if delete(s.waiting, l.Step); l.Wait != nil {
		s.waiting[l.Step] = p
	}
	if delete(s.sent, l.Step); l.Status == calling || l.Wait != nil && l.Wait.For == ForReceipt {
		s.sent[l.Step] = p
	}
	p.line, p.decoded, s.origins = l, false, s.origins.With(l.Origins...)
}

// read returns what a task's log says, and whether the task is still open.
func read(m *memory.Memory, taskID string) (_ *state, open bool, err error) {
	if id.Valid("task", taskID) {
		for _, name := range []string{openFile(taskID), closedFile(taskID)} {
			lines, damage, err := memory.ReadLog[line](m, name)
			if problem.Is(err, problem.NotFound) {
				continue
			}
			s := &state{steps: map[string]*progress{}, waiting: map[string]*progress{}, sent: map[string]*progress{}, heard: map[string]bool{}}
			for _, l := range lines {
				s.apply(l)
			}
			if s.ID != taskID {
				s.ID, s.StartedAt, damage = taskID, id.Time(taskID), []memory.Damage{{File: name, Line: 1}}
			}
			if len(damage) > 0 {
				s.damage = problem.New(problem.Damaged, "%s, so the task is stopped; correct that line, or run `satchel task cancel %s`", damage[0], taskID)
			}
			return s, name == openFile(taskID), err
		}
	}
	return nil, false, problem.New(problem.NotFound, "there is no task %.40q; `satchel task list` shows them", taskID)
}
