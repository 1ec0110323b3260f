package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/spending"
	"github.com/satchel/satchel/internal/tool"
)

// run performs a call that changes nothing outside.
func (a *Actions) run(ctx context.Context, c *call) (Result, *tool.Proposal) {
	var err error
	if c.effect != tool.Read {
		err = c.before()
	}
	if err == nil && c.approval != nil {
		err = a.config.Inbox.Close(c.approval.RequestID)
	}
	if err == nil && c.Task != nil && c.destination != "" { // its arguments may carry what the task has read
		err = a.config.Auth.Audit.Sync()
	}
	if err != nil {
		return failure(err), nil
	}
	out, err := a.invoke(ctx, c, nil)
	if err != nil {
		failed := failure(err)
		failed.Origins = out.Origins
		return failed, nil
	}
	return done(out), out.Proposal
}

func done(out tool.Result) Result {
	return Result{Outcome: Done, Value: out.Value, Origins: out.Origins, Reveals: out.Reveals}
}

// send performs a call that changes something outside. The caller holds the tool's gate.
func (a *Actions) send(ctx context.Context, c *call) (Result, *tool.Proposal) {
	r := &Receipt{
		ID: c.receiptID, Tool: c.Tool, ActorID: c.ActorID, Callers: c.Callers, Destination: c.destination, Arguments: c.Args, Account: c.account,
		ConversationID: c.ConversationID, CorrelationID: c.CorrelationID, TaskID: c.taskID(), Repeatable: c.tool.Deduplicates, Late: c.late || c.Unheard != nil && c.Unheard(),
	}
	if c.approval != nil {
		if r.ApprovalID = c.approval.RequestID; r.ApprovalID != "" && !a.config.Inbox.IsOpen(r.ApprovalID) {
			return refusal(Denied, "Approval %s has already been used.", r.ApprovalID), nil
		}
		if op := c.approval.Operation; op != nil {
			r.Operation, r.Repeatable, r.Approval = op, true, c.statement()
		}
	}
	if err := a.commit(ctx, c, r); err != nil {
		return failure(errors.Join(err, a.config.Auth.Release(c.decision))), nil
	}

	result, proposal := a.deliver(ctx, c, r)
	if proposal != nil {
		if err := a.Receipts.discard(r); err != nil {
			return failure(err), nil
		}
	}
	return result, proposal
}

// deliver takes a call whose intent is written to its outcome, or to terms that the other side proposes instead.
func (a *performer) deliver(ctx context.Context, c *call, r *Receipt) (Result, *tool.Proposal) {
	// Stopping now would only turn a known outcome into an unknown one.
	out, err := a.invoke(context.WithoutCancel(ctx), c, r)
	result := a.unknown(r, out, err)
	switch {
	case err == nil && out.Proposal != nil:
		return Result{}, out.Proposal
	case err == nil:
		result = done(out)
	case tool.IsNotDone(err):
		result = refusal(Failed, "%v", err)
		result.Origins = out.Origins
	case r.Repeatable:
		result = a.resend(ctx, c, r, 200*time.Millisecond, time.Second, 3*time.Second)
	}
	return a.conclude(r, result), nil
}

// commit puts on the disk everything that must be there before a send. The
// intent comes before the approval is used up, so that after a crash between
// them the action is neither lost nor approved for a second time.
func (a *Actions) commit(ctx context.Context, c *call, r *Receipt) error {
	if err := errors.Join(context.Cause(ctx), c.before(), a.config.Auth.Audit.Sync()); err != nil {
		return err
	}
	if err := a.config.Home.Advance(); err != nil {
		return err
	}
	if c.amount != nil {
		r.Charge = &spending.Charge{ReceiptID: r.ID, Amount: *c.amount, Actors: slices.Concat([]string{c.ActorID}, c.Callers, c.ahead.spender), Resources: c.permission.Resources}
		if err := a.Spending.Reserve(r.Charge, slices.Concat(c.decision.Budgets, c.ahead.budgets)); err != nil {
			return err
		}
	}
	if err := a.ledger.Begin(r); err != nil {
		return errors.Join(err, a.Receipts.discard(r))
	}
	if r.ApprovalID == "" {
		return nil
	}
	err := a.config.Inbox.Close(r.ApprovalID)
	if err != nil {
		err = errors.Join(err, a.Receipts.discard(r))
	}
	return err
}

// resend asks again, after each pause, for an action that the other side does
// at most once. A refusal now says nothing about the first copy, so only a
// success or a declined approval ends the doubt.
func (a *performer) resend(ctx context.Context, c *call, r *Receipt, pauses ...time.Duration) Result {
	var out tool.Result
	var err error
	for _, pause := range pauses {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return a.unknown(r, out, context.Cause(ctx))
		}
		a.log.Warn("action.resent", "tool", c.Tool, "receipt_id", r.ID)
		switch out, err = a.invoke(ctx, c, r); {
		case err == nil && out.Proposal != nil:
			return a.unknown(r, out, errors.New("asked again, the company offered new terms, which does not say what became of the first"))
		case err == nil:
			return done(out)
		case errors.Is(err, tool.ErrDeclined):
			result := refusal(Failed, "%v", err)
			result.Origins = out.Origins
			return result
		case tool.IsNotDone(err):
			return a.unknown(r, out, err)
		}
	}
	return a.unknown(r, out, err)
}

func (a *performer) unknown(r *Receipt, out tool.Result, cause error) Result {
	result := refusal(Unknown, "The request was sent, and it is unknown whether it took effect (%v). Do not repeat it. "+
		"Check with the other side; "+a.resolving, cause, r.ID)
	result.Origins = out.Origins
	return result
}

func (a *performer) conclude(r *Receipt, result Result) Result {
	result.ReceiptID = r.ID
	if err := a.ledger.Finish(r, result.Outcome, result.Value); err != nil {
		// The receipt stays unknown, which is the safe side; the caller still hears the truth.
		a.log.Error("receipt.failed", "receipt_id", r.ID, "error", err)
	}
	return result
}

// attend lets a tool reach the owner's rules and screen, until done is called.
func (a *Actions) attend(c *call, call *tool.Call) (done func()) {
	var hide []func()
	view := sync.OnceValue(func() *auth.View { return a.config.Auth.View(c.ActorID, c.Callers...) })
	call.Allowed = func(resource, action string) bool {
		d, err := view().Check(auth.Request{Resources: []string{resource}, Actions: []string{action}})
		return err == nil && d.Allowed && (!d.RequiresApproval || c.approval != nil)
	}
	call.Show = func(d event.Display) {
		hide = append(hide, a.config.Inbox.Show(d))
		c.Emit(d)
	}
	call.Ask = func(ctx context.Context, q event.Question) event.Answer {
		q.From, q.Tool, q.Message = c.destination, c.Tool, a.redact(q.Message)
		return a.config.Inbox.Question(ctx, c.stopped, q, c.Emit)
	}
	return func() {
		for _, h := range hide {
			h()
		}
	}
}

// invoke calls the tool, and labels and cleans what it returns. r is nil unless it changes something outside.
func (a *performer) invoke(ctx context.Context, c *call, r *Receipt) (tool.Result, error) {
	call := c.forTool()
	if r != nil {
		call.Approval, call.Terms, call.TaskID = r.Approval, r.Operation, r.TaskID
	}
	if c.account != nil {
		call.Account = *c.account
	}
	if a.attendant != nil {
		defer a.attendant(c, &call)()
	}
	if c.tool.Delegates || c.tool.Relays != nil {
		ctx = context.WithValue(ctx, handedKey{}, c.handed)
	}
	out, err := c.tool.Run(ctx, call)
	if c.failed = err; c.destination != "" {
		out.Origins = out.Origins.With(c.destination) // an error's text is outside content too
	}
	if err != nil {
		return out, redactedError{text: a.redact(err.Error()), cause: err}
	}
	if len(out.Value) > tool.MaxResult {
		return out, problem.New(problem.TooLarge, "the result of %s is over the limit of %d MiB", c.Tool, tool.MaxResult>>20)
	}
	if p := out.Proposal; p != nil {
		p.Summary, p.Terms = a.redact(p.Summary), a.redactJSON(p.Terms)
	}
	out.Value = a.redactJSON(out.Value)
	return out, nil
}

func (a *performer) redactJSON(value jsontext.Value) jsontext.Value {
	if value == nil {
		return jsontext.Value("null")
	}
	text := a.redact(string(value))
	if text == string(value) {
		return value
	}
	if clean := jsontext.Value(text); clean.IsValid() {
		return clean
	}
	return tool.Quote(text)
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// describe says in a line what became of a call, with nothing from outside in it.
func describe(toolName string, result Result) string {
	text := map[string]string{
		Done:    "%s was carried out",
		Failed:  "%s failed, and changed nothing",
		Denied:  "%s was refused, and nothing was done",
		Unknown: "%s was sent, and it is unknown whether it took effect; it must not be repeated",
	}[result.Outcome]
	if text = fmt.Sprintf(text, toolName); result.ReceiptID != "" {
		text += " (receipt " + result.ReceiptID + ")"
	}
	return text + "."
}
