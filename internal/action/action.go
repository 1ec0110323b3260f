// Package action carries one tool call from request to receipt. It is the only
// way to act: a model's call, the owner's own, and any other all come through
// Do, so no caller can forget a check.
//
//	find the tool and check its arguments
//	ask Auth, and the owner if Auth or the work's origins say so
//	write the intent, for a call that changes something outside
//	perform it
//	write the outcome and the audit record
//
// All but the waiting is in one function, step, which either finishes the call
// or returns a question. An approval holds the whole call, so after a restart
// the same step carries it on.
package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/tool"
)

// The outcomes of a call. After Failed or Denied, nothing outside has changed.
const (
	Done    = "done"
	Failed  = "failed"
	Denied  = "denied"
	Unknown = "unknown"
)

// ErrWithdrawn is the cause to cancel work with when its owner has stopped it.
// A question that it was waiting on is then withdrawn, as it is when its actor
// is paused. With any other cause, such as a shutdown, the question stays open.
var ErrWithdrawn = errors.New("stopped by the owner")

// Config is what Actions works with.
type Config struct {
	Memory *memory.Memory
	Home   memory.Home
	Auth   *auth.Auth
	Inbox  *inbox.Inbox
	// Redact removes secrets from what comes from outside.
	Redact func(string) string
	// Tell adds a notice to a conversation whose call ended after its turn did.
	Tell func(conversationID, text string)
	// Wake lets a task go on, once what it waited for has been decided.
	Wake func(taskID string)
	// Now is the time in the owner's zone.
	Now func() time.Time
	Log *slog.Logger
}

// Actions performs the calls of one Memory.
type Actions struct {
	Receipts *Receipts
	Spending *spending.Spending

	config Config
	performer

	mu      sync.Mutex
	sources []tool.Source // sorted by ID; replaced, never changed
	// leftover holds approvals that an earlier process was given, and did not act on.
	leftover []*inbox.Approval
}

// New returns an Actions whose only tool is the one that finds the others.
func New(config Config) *Actions {
	a := &Actions{config: config, Receipts: &Receipts{memory: config.Memory, audit: config.Auth.Audit, finished: config.Inbox.Touch, gates: map[string]chan struct{}{}}}
	a.Spending = spending.Open(config.Memory, config.Now, a.Receipts.chargeState)
	a.Receipts.spending = a.Spending
	a.performer = performer{ledger: files{a.Receipts}, redact: config.Redact, log: config.Log, attendant: a.attend}
	a.resolving = "the owner then runs `satchel receipts resolve %s` with --done or --not-done."
	a.sources = []tool.Source{tool.Builtin("tool", a.searchTool())}
	return a
}

// Request is a call, and the work that makes it.
type Request struct {
	ActorID string
	// Unheard, unless nil, reports that nobody is waiting for the result at the moment.
	Unheard func() bool
	// Callers are the agents that handed the work on to it, nearest first.
	Callers []string
	Tool    string
	Args    jsontext.Value
	// Origins is what the work has read so far.
	Origins        memory.Origins
	ConversationID string
	// FlowScope is the conversation that the work began in, whose allowed flows apply.
	FlowScope     string
	ToolCallID    string
	CorrelationID string
	// Room and ToolRoom are the tool.Call's. They may be 0.
	Room, ToolRoom int
	// Said returns the owner's own messages in the work. It may be nil.
	Said func() []string
	// Task is set for Try alone.
	Task *Task
	// Emit hears approvals and displays.
	Emit event.Emit
	// Before is called once, before the call first waits or changes anything,
	// so that the work can save its place. Aftermath takes that receipt ID. It may be nil.
	Before func(receiptID string) error
}

// Result is how a call ended.
type Result struct {
	Outcome string
	// Value is the tool's result, or unless it is Done, a string that says why not.
	Value jsontext.Value
	// Code is set unless it is Done.
	Code    problem.Code
	Origins memory.Origins
	Reveals []string
	// ReceiptID is set if something was sent that could change the outside.
	ReceiptID string
	// Resolved says that the outcome was unknown until someone looked.
	Resolved bool
	// Inner says that the call goes on, and that the unknown receipt is of the work that it handed on.
	Inner bool
	// ApprovalID is set if it ended because an approval was not given.
	ApprovalID string
}

func refusal(outcome string, format string, args ...any) Result {
	code := problem.Tool
	if outcome == Denied {
		code = problem.NotPermitted
	}
	return Result{Outcome: outcome, Code: code, Value: tool.Quote(fmt.Sprintf(format, args...))}
}

// failure is the result of an error before anything was performed.
func failure(err error) Result {
	result := refusal(Failed, "%v", err)
	if code := problem.From(err).Code; code == problem.NotPermitted || code == problem.AuthUnavailable {
		result.Outcome, result.Code = Denied, code
	} else if code == problem.Auth {
		result.Outcome, result.Code = Denied, problem.NotPermitted
	}
	return result
}

// call is a Request on its way.
type call struct {
	Request
	receiptID string
	// late says that the work which made it has gone.
	late bool
	// stopped, unless nil, is closed when the work is stopped. A send goes on, but asks the owner nothing more.
	stopped <-chan struct{}
	// approval is the one last given for it, or nil.
	approval *inbox.Approval
	account  *tool.Account
	// failed is the error that its tool last returned.
	failed error
	// handed is nil unless a task makes it. cleared says that it needs no question and no count.
	handed  *Handed
	cleared bool

	// identified is the tool that permission was formed for.
	identified *tool.Tool

	// Each step finds the rest anew.
	tool   *tool.Tool
	effect tool.Effect
	// destination is the origin that it goes to; "" if it stays inside.
	destination string
	price       *spending.Price
	amount      *money.Amount
	ahead       ahead
	permission  auth.Request
	decision    auth.Decision
}

// terms returns the operation that the owner has approved, or nil.
func (c *call) terms() *tool.Proposal {
	if c.approval == nil {
		return nil
	}
	return c.approval.Operation
}

// outside reports whether it changes something outside, as an approved
// operation does whatever its tool declares.
func (c *call) outside() bool { return c.effect.Outside() || c.terms() != nil }

func (c *call) before() error {
	save := c.Before
	if c.Before = nil; save == nil {
		return nil
	}
	return save(c.receiptID)
}

// forTool returns the call as its tool sees it.
func (c *call) forTool() tool.Call {
	said := c.Said
	if said == nil {
		said = func() []string { return nil }
	}
	return tool.Call{
		ActorID: c.ActorID, ActorName: c.decision.Actor.Name, Callers: c.Callers, FlowScope: c.FlowScope, Emit: c.Emit,
		ConversationID: c.ConversationID, CorrelationID: c.CorrelationID,
		Said: said, Room: c.Room, ToolRoom: c.ToolRoom, Args: c.Args, Origins: c.Origins, RequestID: c.receiptID,
	}
}

// Do carries a call out, waiting for the owner as long as it must. Every way
// in which a call can end is a Result. The error is set only when ctx ended
// with a question still open, so that the call may yet happen.
func (a *Actions) Do(ctx context.Context, r Request) (Result, error) {
	ctx, done := a.config.Auth.While(ctx, append([]string{r.ActorID}, r.Callers...)...)
	defer done()
	r.FlowScope = cmp.Or(r.FlowScope, r.ConversationID)
	c := &call{Request: r, receiptID: id.New("rcp"), stopped: ctx.Done()}
	for {
		result, question := a.advance(ctx, c)
		if question == nil {
			if result.ReceiptID != "" && ctx.Err() != nil { // whoever stopped it may believe that it did not happen
				a.notify(c, result)
			}
			return result, nil
		}
		if err := a.prepare(c, question); err != nil {
			return failure(err), nil
		}
		posted := false
		err := a.config.Inbox.Ask(ctx, question, func() {
			posted = true
			a.config.Log.Info("approval.requested", "approval_id", question.RequestID, "tool", c.Tool)
			c.Emit(question.ApprovalRequest)
		})
		if errors.Is(err, ErrWithdrawn) || problem.Is(err, problem.Auth) {
			// If the owner approved it in this same instant, that stands, and is carried out for them.
			if withdrawn, _, e := a.config.Inbox.Decide(question.RequestID, inbox.Cancelled, "", err.Error()); e == nil {
				question, err = withdrawn, nil
			}
		}
		if err != nil && posted {
			return Result{}, err
		}
		if err != nil {
			return failure(err), nil
		}
		c.Emit(*question.Decision)
		if question.Status != inbox.Approved {
			return notApproved(question), nil
		}
		c.approval = question
	}
}

// prepare withdraws an earlier question about the same call, whose work has
// gone. Otherwise the owner could approve one action twice.
func (a *Actions) prepare(c *call, question *inbox.Approval) error {
	if err := c.before(); err != nil {
		return err
	}
	return a.config.Inbox.CancelUnattended("asked again", func(earlier *inbox.Approval) bool {
		return earlier.TaskID == "" && earlier.ActorID == question.ActorID && earlier.ToolName == question.ToolName && c.repeats(earlier.Arguments, earlier.Account)
	})
}

func notApproved(a *inbox.Approval) Result {
	why := map[string]string{
		inbox.Denied:    "The owner denied this",
		inbox.Cancelled: "The request for approval was withdrawn",
		inbox.Expired:   "The request for approval expired",
	}[a.Status]
	if a.Decision.Reason != "" {
		why += " (" + a.Decision.Reason + ")"
	}
	result := refusal(Denied, "%s. Nothing was done.", why)
	result.ApprovalID = a.RequestID
	return result
}
