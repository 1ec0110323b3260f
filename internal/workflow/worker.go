package workflow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/inbox"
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
	// frame and at are where the step is in the run.
	frame *frame
	at    *progress
}

// dispatch makes a worker ready, unless the step has nothing new to look at.
func (r *run) dispatch(f *frame, s *step, p *progress) {
	if p.Wait != nil && p.Wait.For == ForTime && r.Clock.Now().Before(p.Wait.Until) {
		p.round = r.round
		return
	}
	if p.Status == Waiting && p.round == r.round || r.workers == maxAtOnce {
		return
	}
	w := &worker{Engine: r.Engine, run: r, step: s, progress: *p, start: r.Start, conversation: r.conversation, frame: f, at: p}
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
	p.round, p.untried = r.round, false
	w.count(1)
	r.ready = append(r.ready, w)
}

// start gives each worker a goroutine.
func start(workers []*worker) {
	for _, w := range workers {
		go func() {
			for w != nil {
				w = w.finish(w.work())
			}
		}()
	}
}

func (w *worker) count(n int) {
	for f := w.frame; f != nil; f = f.parent {
		f.workers += n
	}
	w.run.workers, w.at.busy = w.run.workers+n, n > 0
}

// finish notes what became of the step, and returns one that can start now, or nil. Steps
// in a row thus share a goroutine: a new one would grow its stack, and wait for a thread.
func (w *worker) finish(l line, err error) *worker {
	r := w.run
	r.lock.Lock()
	defer r.lock.Unlock()
	if w.count(-1); err == nil {
		r.settle(w.at, l)
	}
	r.broken = cmp.Or(r.broken, err)
	_, ready := r.pass()
	if len(ready) == 0 {
		r.poke()
		return nil
	}
	start(ready[1:])
	return ready[0]
}

// work returns the step's next line. An error means that it has none, and must be tried again.
func (w *worker) work() (l line, err error) {
	switch w.step.kind {
	case callStep:
		l, err = w.call()
	case askStep:
		l, err = w.ask()
	default:
		if err = w.Auth.Audit.Sync(); err == nil { // a question may tell what was read
			l, err = w.question()
		}
	}
	if err == nil && l.Wait != nil && l.Wait.needsOwner() && (w.Wait == nil || w.Wait.ID != l.Wait.ID) {
		w.run.lock.Lock()
		notice := w.run.waitingNotice(l)
		w.run.lock.Unlock()
		err = w.Tell(notice, w.start.Channel)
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

func (w *worker) approvalWait(q *inbox.Approval) *Wait {
	text := fmt.Sprintf("your approval of %s: `satchel approvals approve %s`", q.ToolName, q.RequestID)
	if q.Operation != nil && w.start.Schedule != "" && len(q.Callers) == 0 {
		text += ". " + termsAdvice
	}
	return &Wait{For: ForApproval, ID: q.RequestID, Until: q.ExpiresAt, Text: text}
}

func receiptWait(what, receiptID string) *Wait {
	return &Wait{For: ForReceipt, ID: receiptID, Text: fmt.Sprintf(
		"you to find out whether %s took effect: `satchel receipts resolve %s` with --done, or with --not-done to let it be tried again", what, receiptID)}
}
