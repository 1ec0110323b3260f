package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// maxCorrections is how often a model is told that its answer has the wrong form.
const maxCorrections = 2

// Entry is a message that a task puts in a conversation of its own. The task
// chooses the IDs, so that doing it again after a crash adds nothing.
type Entry struct {
	Header
	MessageID string
	Text      string
	Origins   memory.Origins
}

// Job is a turn that a task takes.
type Job struct {
	Entry
	Task                     *action.Task
	CorrelationID, FlowScope string
	// ApprovalID is the one that it last waited for.
	ApprovalID string
	// Begun says that the conversation has been seen to hold the entry.
	Begun bool
	// Check says what is wrong with an answer. It may be nil.
	Check func(answer string) error
	Emit  event.Emit

	// caller is the task's call that handed this work on, or nil.
	caller *tool.Call
}

// Progress is how far a Job has come. It has ended unless it waits for an approval or an unknown receipt.
type Progress struct {
	// Text is the answer, or what the agent has said so far.
	Text      string
	Origins   memory.Origins
	Approval  *inbox.Approval
	ReceiptID string
	// Begun says that the conversation holds the entry.
	Begun bool
}

// errParked ends a turn and leaves its call unanswered, for a later Work to go on from.
var errParked = errors.New("parked")

// job is a Job under way.
type job struct {
	Job
	Progress Progress
}

// enter takes a conversation, making it if need be, and waits until no turn of it runs.
func (s *Service) enter(ctx context.Context, header Header, correlationID string, cancel context.CancelCauseFunc) (t *thread, leave func(), err error) {
	if !id.Valid("conv", header.ID) {
		return nil, nil, problem.New(problem.Damaged, "%q is not a conversation's ID", header.ID)
	}
	fresh := &header
	if info, err := s.Memory.Stat(fileOf(header.ID)); err == nil && info.Size() > 0 {
		fresh = nil
	}
	if t, err = s.acquire(header.ID, fresh); err != nil {
		return nil, nil, err
	}
	p := &place{thread: t, correlationID: correlationID, cancel: cancel}
	t.mu.Lock()
	if len(t.places) > 0 {
		p.ready = make(chan struct{})
	}
	t.places = append(t.places, p)
	t.mu.Unlock()
	_ = p.wait(context.WithoutCancel(ctx)) // only notices come before it
	return t, func() {
		p.leave()
		s.release(t)
	}, nil
}

// put saves an entry unless the conversation has it.
func (t *thread) put(e Entry, notice bool) error {
	if t.has(e.MessageID) {
		return nil
	}
	m := loop.NewMessage(model.User, model.Part{Type: model.Text, Text: e.Text})
	m.ID, m.Origins, m.Notice = e.MessageID, e.Origins, notice
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.log.Append(append(t.header, m)...); err != nil {
		return err
	}
	t.header = nil
	t.add(m)
	return nil
}

func (t *thread) has(messageID string) bool {
	return slices.ContainsFunc(t.messages, func(m *model.Message) bool { return m.ID == messageID })
}

// Record adds a task's account of itself to its conversation.
func (s *Service) Record(ctx context.Context, e Entry) error {
	t, leave, err := s.enter(ctx, e.Header, "", func(error) {})
	if err != nil {
		return err
	}
	defer leave()
	if !t.has(e.MessageID) {
		if err := s.mendTurn(ctx, t); err != nil {
			return err
		}
	}
	e.Text = loop.Notice(e.Text).Text()
	return t.put(e, true)
}

// Work takes a task's turn as far as it goes without waiting, from wherever it had got to.
func (s *Service) Work(ctx context.Context, given Job) (Progress, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	j := &job{Job: given}
	t := &turn{Service: s, Incoming: Incoming{Agent: j.Agent, CorrelationID: j.CorrelationID}, emit: j.Emit, budget: &budget{agent: j.Agent}, job: j, caller: j.caller}
	t.budget.caller, _ = ctx.Value(budgetKey{}).(*budget)
	if err := cmp.Or(t.load(), s.Memory.Disclosable(fileOf(j.ID))); err != nil {
		return Progress{}, err
	}
	ctx, ended := s.Auth.While(context.WithValue(ctx, budgetKey{}, t.budget), t.agent.Actor.ID)
	defer ended()
	thread, leave, err := s.enter(ctx, j.Header, j.CorrelationID, cancel)
	if err != nil {
		return Progress{}, err
	}
	defer leave()
	// With a part of the turn lost, the agent could do again what it has done.
	if len(thread.damage) > 0 || j.Begun && !thread.has(j.MessageID) {
		return Progress{}, problem.New(problem.Damaged, "%s has been purged or damaged, so the turn cannot go on", fileOf(j.ID))
	}
	profile, origins := t.readProfile()
	t.thread, t.profile = thread, profile
	outside := j.Origins.Outside() || j.caller != nil // then its text is not the owner's word
	j.Origins = j.Origins.With(origins...)
	if err = thread.put(j.Entry, outside); err == nil {
		err = t.goOn(ctx)
	}
	if errors.Is(err, errParked) {
		err = nil
	}
	for _, m := range thread.messages {
		if m.Role == model.Assistant && m.Text() != "" {
			j.Progress.Text = m.Text()
		}
	}
	j.Progress.Origins, j.Progress.Begun = thread.origins, thread.has(j.MessageID)
	return j.Progress, errors.Join(err, thread.log.Sync(), s.Auth.Audit.Sync())
}

func (t *turn) goOn(ctx context.Context) (err error) {
	for _, call := range t.thread.hanging() {
		result, err := t.call(ctx, call)
		if err == nil {
			err = t.thread.save(result)
		}
		if err != nil {
			return err
		}
	}
	for corrections := 0; err == nil; {
		switch last := t.thread.messages[len(t.thread.messages)-1]; {
		case last.Role != model.Assistant:
			_, err = t.converse(ctx)
		case last.Incomplete:
			err = t.thread.save(loop.Notice("You were interrupted. Go on from where you were, and repeat nothing that is done."))
		case t.job.Check == nil:
			return nil
		default:
			wrong := t.job.Check(last.Text())
			if corrections++; wrong == nil || corrections > maxCorrections {
				return wrong
			}
			err = t.thread.save(loop.Notice(wrong.Error() + ". Answer again."))
		}
	}
	return err
}

// try makes a job's call, and parks the turn if that must wait.
func (t *turn) try(ctx context.Context, r action.Request) (action.Result, error) {
	at := action.Place{ApprovalID: t.job.ApprovalID}
	if t.thread.calling.ToolCallID == r.ToolCallID {
		at.ReceiptID = t.thread.calling.ReceiptID
	}
	// A model may use one ID for many calls.
	r.Task, r.FlowScope, r.ToolCallID = t.job.Task, t.job.FlowScope, t.thread.messages[len(t.thread.messages)-1].ID+"/"+r.ToolCallID
	result, approval, err := t.Actions.Try(ctx, r, at)
	switch {
	case err != nil:
	case approval != nil:
		t.job.Progress.Approval, err = approval, errParked
	case result.Outcome == action.Unknown:
		t.job.Progress.ReceiptID, err = result.ReceiptID, errParked
	}
	return result, err
}
