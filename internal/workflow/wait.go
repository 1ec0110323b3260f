package workflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

func (p *progress) deadline() (at time.Time) {
	_ = json.Unmarshal(p.Input, &at) // null is no deadline
	return at
}

func timeWait(until time.Time) *Wait {
	return &Wait{For: ForTime, Until: until, Text: "the time " + until.Format(time.RFC3339)}
}

func (r *run) waitForTime(p *progress) {
	if p.round = r.round; r.Clock.Now().Before(p.deadline()) {
		r.settle(p, line{Status: Waiting, Wait: timeWait(p.deadline())})
	} else {
		r.settle(p, line{Status: Done})
	}
}

// waitForEvent takes the first event that fits of those that have come since the task began.
func (r *run) waitForEvent(f *frame, s *step, p *progress) {
	if p.round == r.round && p.Wait != nil {
		return
	}
	p.round = r.round
	variables := r.variables(f, s)
	for _, e := range r.events {
		variables["event"], _ = expression.Decode(e.Value)
		// An event that lacks a member which the match names is some other kind of event.
		if fits, _ := holds(s.match, variables); fits && e.Source == s.target {
			r.settle(p, line{Status: Done, Output: e.Value, EventID: e.ID, Origins: memory.Origins{e.Origin}})
			return
		}
	}
	if until := p.deadline(); until.IsZero() || r.Clock.Now().Before(until) {
		r.settle(p, line{Status: Waiting, Wait: &Wait{For: ForEvent, ID: s.target, Until: until, Text: "an event from " + s.target}})
	} else {
		r.settle(p, failed(fmt.Errorf("no event came from %s within %s", s.target, s.timeout)))
	}
}

// question asks the owner. A no fails the step, so that nothing which needs it goes ahead.
func (w *worker) question() (line, error) {
	text := tool.Text(w.Input)
	q := inbox.Posed{TaskID: w.task.ID, Question: event.Question{
		ID: w.start.own("qst", w.Step), From: w.start.Agent, Tool: "the workflow " + w.start.Workflow, Message: text, Schema: w.step.form.raw,
		ExpiresAt: w.Clock.Now().Add(cmp.Or(w.step.timeout, inbox.TaskLifetime)),
	}}
	if q.Schema == nil {
		q.Schema = jsontext.Value(`{"type":"object"}`)
	}
	if w.read.Outside() {
		q.From += ", who has read outside content"
	}
	if w.Wait != nil {
		q.ExpiresAt = w.Wait.Until
	}
	switch answer, err := w.Inbox.Pose(q); {
	case err != nil:
		return line{}, err
	case answer != nil && answer.Action == event.Accept:
		return line{Status: Done, Output: answer.Content}, nil
	case answer != nil:
		return line{Status: Failed, Error: "you declined"}, nil
	case !w.Clock.Now().Before(q.ExpiresAt):
		return line{Status: Failed, Error: "the question was not answered in time"}, nil
	}
	return line{Status: Waiting, Wait: &Wait{For: ForQuestion, ID: q.ID, Until: q.ExpiresAt,
		Text: fmt.Sprintf("your answer to %s: `satchel inbox answer %s`", plain.Quoted(plain.Brief(text, 500)), q.ID)}}, nil
}

// settle notes a step's next line, unless that only says that it still waits,
// and takes from the inbox what it no longer waits for.
func (r *run) settle(p *progress, l line) {
	before := p.Wait
	if l.Step = p.Step; before != nil && l.Wait != nil && l.Status == Waiting && before.For == l.Wait.For && before.ID == l.Wait.ID {
		return
	}
	if r.note(l); before == nil || !before.needsOwner() || r.broken != nil {
		return
	}
	// An answer is dropped only once the log has it. If tidying fails, what stays does nothing.
	if r.broken = r.log.Sync(); r.broken != nil {
		return
	}
	if before.For == ForQuestion {
		_ = r.Inbox.Drop(before.ID)
	}
	if before.For == ForApproval && l.Status == Cancelled {
		if _, _, err := r.Inbox.Decide(before.ID, inbox.Cancelled, "", "its task has gone on without it"); problem.Is(err, problem.Conflict) {
			_ = r.Inbox.Close(before.ID)
		}
	}
	_ = r.Inbox.Dismiss(r.own("ntc", before.ID))
}

func (w *Wait) needsOwner() bool {
	return w.For == ForApproval || w.For == ForQuestion || w.For == ForReceipt
}
