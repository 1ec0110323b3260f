package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// lookAgain is how often an unknown outcome is looked into, by a check or by asking the other side.
const lookAgain = 10 * time.Minute

// maxResends is how often a call is sent anew after it was found not to have taken effect.
const maxResends = 3

// worker takes one step that reaches beyond the log, in a goroutine of its
// own. It has copies of what it needs, and takes the run's lock for the rest.
type worker struct {
	*Engine
	run  *run
	step *step
	progress
	start     Start
	task      *action.Task
	variables map[string]any
	// conversation is where the agent is asked.
	conversation string
}

// dispatch starts a worker, unless the step has nothing new to look at.
func (r *run) dispatch(f *frame, s *step, p *progress) {
	if p.Wait != nil && p.Wait.For == ForTime && r.Clock.Now().Before(p.Wait.Until) {
		p.round = r.round
		return
	}
	if p.Status == Waiting && p.round == r.round || r.workers == maxAtOnce {
		return
	}
	w := &worker{Engine: r.Engine, run: r, step: s, progress: *p, start: r.Start, conversation: r.conversationID()}
	if w.task = (&action.Task{ID: r.id, Doubted: r.Doubted}); r.Rehearsal != nil && !strings.HasPrefix(p.Step, authorizing) {
		w.task.Rehearse = w.rehearse
	} else if r.Schedule != "" {
		w.task.Authority = func() *action.Authority { return r.Authority(&w.start) }
	}
	if s.check != nil {
		w.variables = r.variables(f, s)
	}
	if s.kind == askStep && !r.onlyAsks() {
		w.conversation = r.own("conv", p.Step)
	}
	count := func(n int) {
		for at := f; at != nil; at = at.parent {
			at.workers += n
		}
		r.workers, p.busy = r.workers+n, n > 0
	}
	p.round = r.round
	count(1)
	go func() {
		l, err := w.work()
		r.lock.Lock()
		defer r.lock.Unlock()
		if count(-1); err == nil {
			r.settle(p, l)
		}
		r.broken = cmp.Or(r.broken, err)
		r.poke()
	}()
}

// work returns the step's next line. An error means that it has none, and must be tried again.
func (w *worker) work() (l line, err error) {
	switch w.step.kind {
	case callStep:
		l, err = w.call()
	case askStep:
		l, err = w.ask()
	default:
		l, err = w.question()
	}
	if err == nil && l.Wait != nil && l.Wait.needsOwner() && (w.Wait == nil || w.Wait.ID != l.Wait.ID) {
		err = w.tellWaiting(l)
	}
	return l, err
}

func (w *worker) request(toolName string, args jsontext.Value, callID string) action.Request {
	return action.Request{
		Task: w.task, ActorID: w.start.ActorID, Tool: toolName, Args: args, Origins: w.read, ToolCallID: callID,
		ConversationID: w.conversation, CorrelationID: w.start.correlationID(), Emit: w.run.emit,
		Said: func() (texts []string) { // so that a URL that the owner wrote out is one that they gave
			for _, f := range w.start.Files {
				if !f.Origins.Outside() {
					texts = append(texts, f.Text)
				}
			}
			return texts
		},
	}
}

func (w *worker) approvalID() string {
	if w.Wait == nil || w.Wait.For != ForApproval {
		return ""
	}
	return w.Wait.ID
}

func (w *worker) call() (line, error) {
	request := w.request(w.step.target, w.Input, w.Step+"#"+strconv.Itoa(w.tries))
	request.Before = func(receiptID string) error {
		w.run.lock.Lock()
		w.run.settle(w.run.step(w.Step), line{Status: calling, ReceiptID: receiptID})
		log, err := w.run.log, w.run.broken
		w.run.lock.Unlock()
		if err == nil {
			w.ReceiptID, w.Wait, err = receiptID, nil, log.Sync()
		}
		return err
	}
	if w.Wait == nil || w.Status == retrying {
		w.run.emit(event.ToolCall{ID: request.ToolCallID, Tool: request.Tool, Arguments: request.Args})
	}
	result, approval, err := w.Actions.Try(w.run.ctx, request, action.Place{ReceiptID: w.ReceiptID, ApprovalID: w.approvalID()})
	if err == nil && result.Outcome == action.Unknown && w.step.check != nil {
		result, err = w.check(result)
	}
	l := line{Status: Done, Output: result.Value, ReceiptID: result.ReceiptID, Origins: result.Origins}
	switch {
	case err != nil:
	case approval != nil:
		l = line{Status: Waiting, Wait: approvalWait(approval)}
	case result.Outcome == action.Unknown:
		l.Status, l.Output, l.Wait = Waiting, nil, receiptWait(w.step.target, result.ReceiptID)
	case result.Outcome == action.Failed && result.Resolved && w.tries-w.failures < maxResends: // it has not happened yet
		l = line{Status: retrying, Origins: result.Origins}
	case result.Outcome == action.Failed && result.Resolved:
		l = failed(fmt.Errorf("%s was sent %d times, and never took effect", w.step.target, maxResends+1))
	case result.Outcome != action.Done:
		l = w.failure(errors.New(tool.Text(result.Value)), result.Outcome == action.Failed)
		if l.Origins = result.Origins; l.Status == Failed {
			l.ReceiptID = result.ReceiptID
		}
	}
	return l, err
}

// failure returns the line of a try that is known to have changed nothing.
func (w *worker) failure(err error, mayPass bool) line {
	l := failed(err)
	retries, pause := w.step.retries, min(w.step.pause, 24*time.Hour)
	if retries == 0 && w.start.Late && w.step.kind == askStep { // a laptop that has just woken may have no network yet
		retries, pause = 2, 20*time.Second
	}
	if mayPass && w.failures < retries && w.task.Rehearse == nil {
		l.Status, l.Wait = retrying, timeWait(w.Clock.Now().Add(pause<<w.failures))
	}
	return l
}

// check settles an unknown outcome by the step's own read, if that gives a clear answer.
func (w *worker) check(unknown action.Result) (action.Result, error) {
	c := w.step.check
	value, err := fill(c.input, w.variables, "")
	args, unfit := encode(value)
	if err != nil || unfit != nil {
		return unknown, nil
	}
	// A check that needs approval is not made: the owner is being asked about the receipt as it is.
	request, asks := w.request(c.tool, args, w.Step+"#check"), false
	request.Task = &action.Task{ID: w.task.ID, Authority: w.task.Authority, Rehearse: func(*inbox.Approval) { asks = true }}
	seen, _, err := w.Actions.Try(w.run.ctx, request, action.Place{})
	if err != nil || asks || seen.Outcome != action.Done {
		return unknown, err
	}
	w.variables["result"], _ = expression.Decode(seen.Value)
	done, _ := holds(c.done, w.variables) // a condition that fails says nothing
	notDone, _ := holds(c.notDone, w.variables)
	if unknown.Origins = unknown.Origins.With(seen.Origins...); done == (notDone && c.notDone != nil) {
		return unknown, nil
	}
	unknown.Outcome, unknown.Value, unknown.Resolved = action.Failed, jsontext.Value("null"), true
	if done {
		unknown.Outcome = action.Done
	}
	_, err = w.Actions.Receipts.Resolve(w.run.ctx, unknown.ReceiptID, done, w.start.ActorID)
	return unknown, err
}

func approvalWait(q *inbox.Approval) *Wait {
	return &Wait{For: ForApproval, ID: q.RequestID, Until: q.ExpiresAt, Text: fmt.Sprintf("your approval of %s: `satchel approvals approve %s`", q.ToolName, q.RequestID)}
}

func receiptWait(what, receiptID string) *Wait {
	return &Wait{For: ForReceipt, ID: receiptID, Text: fmt.Sprintf(
		"you to find out whether %s took effect: `satchel receipts resolve %s` with --done, or with --not-done to let it be tried again", what, receiptID)}
}

func (w *worker) ask() (line, error) {
	job := conversation.Job{
		Entry: w.start.entry(w.conversation, w.Step, tool.Text(w.Input), w.read), Task: w.task, Emit: w.run.emit,
		CorrelationID: w.start.correlationID(), FlowScope: w.start.conversationID(), ApprovalID: w.approvalID(),
	}
	var output jsontext.Value
	if form := w.step.form; form.raw != nil {
		job.Text += "\n\nWhen you are done, answer with only JSON that fits this schema: " + string(form.raw)
		job.Check = func(answer string) (err error) {
			if output, err = form.fit(unfence(answer)); err != nil {
				return fmt.Errorf("the answer is not JSON that fits the schema: %w", err)
			}
			return nil
		}
	}
	// What the agent does must not outlive, in a power cut, the record that it was asked.
	w.run.lock.Lock()
	log := w.run.log
	w.run.lock.Unlock()
	if err := log.Sync(); err != nil {
		return line{}, err
	}
	p, err := w.Conversations.Work(w.run.ctx, job)
	if output == nil {
		output = tool.Quote(p.Text)
	}
	l := line{Status: Done, Output: output}
	switch {
	case err != nil && (w.run.ctx.Err() != nil || problem.Is(err, problem.Auth) || problem.Is(err, problem.AuthUnavailable) || problem.Is(err, problem.Storage)):
		return l, cmp.Or(context.Cause(w.run.ctx), err)
	case err != nil: // a limit that was reached must hold
		l = w.failure(err, problem.Is(err, problem.ModelUnavailable) || problem.Is(err, problem.Provider))
	case p.Approval != nil:
		l.Status, l.Wait = Waiting, approvalWait(p.Approval)
	case p.ReceiptID != "":
		l.Status, l.Wait = Waiting, receiptWait("the agent's call", p.ReceiptID)
	}
	l.Origins, l.ConversationID = p.Origins, w.conversation
	return l, nil
}

// unfence returns what is inside the code fence that models like to put around JSON.
func unfence(answer string) jsontext.Value {
	if _, rest, fenced := strings.Cut(answer, "```"); fenced && !jsontext.Value(answer).IsValid() {
		answer = strings.TrimPrefix(rest[:max(strings.LastIndex(rest, "```"), 0)], "json")
	}
	return jsontext.Value(strings.TrimSpace(answer))
}
