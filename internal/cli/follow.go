package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/gateway/client"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
)

// follower reads a stream of events, shows the owner what needs them, and takes their answers.
type follower struct {
	*app
	api api
	// piped takes answers from standard input even if it is not a terminal.
	piped bool
	// model, unless "", answers in place of the active one.
	model string
	// on hears every event before it is shown. It may be nil.
	on func(event.Event) error

	header http.Header
	// called says that a tool was called.
	called bool
	// waiting is the approval being asked about, or nil.
	waiting *inbox.Approval
	asking  bool
}

type received struct {
	event event.Event
	err   error
}

// follow posts a request, and returns the event that ends its stream.
func (f *follower) follow(path string, body any) (event.Event, error) {
	// The stream outlives Ctrl-C by a moment, so that the work can be stopped in good order.
	streamCtx, hangUp := context.WithCancel(context.WithoutCancel(f.api.ctx))
	defer hangUp()
	defer func(since time.Time) {
		if f.called {
			f.noteNotices(f.api.with(streamCtx), since)
		}
	}(time.Now())
	unhook := context.AfterFunc(f.api.ctx, hangUp)
	resp, err := f.api.with(streamCtx).send(http.MethodPost, path, body)
	if unhook(); err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if f.header = resp.Header; f.header.Get(gateway.HeaderQueued) != "" {
		f.notef("Waiting for an earlier turn of this conversation; `satchel inbox` shows if it needs you.")
	}
	events := make(chan received)
	go readEvents(streamCtx, resp.Body, events)

	for stopped := f.api.ctx.Done(); ; {
		var answers <-chan string
		if f.asking {
			answers = f.nextLine()
		}
		select {
		case <-stopped:
			if stopped = nil; !errors.Is(context.Cause(f.api.ctx), errInterrupted) || !f.withdraw() {
				return nil, f.api.lost(nil)
			}
			f.notef("Stopping. Anything already sent is seen through; Ctrl-C again leaves at once.")
		case answer, open := <-answers:
			f.took()
			f.answer(answer, open)
		case r := <-events:
			if r.err != nil {
				return nil, f.api.lost(r.err)
			}
			if last, err := f.handle(r.event); last || err != nil {
				return r.event, err
			}
		}
	}
}

func readEvents(ctx context.Context, stream io.Reader, events chan<- received) {
	for e, err := range client.Events(stream) {
		select {
		case events <- received{event: e, err: err}:
		case <-ctx.Done():
		}
	}
}

func (f *follower) handle(e event.Event) (last bool, err error) {
	if d, ok := e.(event.Display); ok {
		f.noteSignIn(d)
		f.notef("Waiting for you to sign in there.")
	}
	if f.on != nil {
		if err := f.on(e); err != nil {
			return true, err
		}
	}
	switch e := e.(type) {
	case event.ToolCall:
		f.called = true
	case event.ApprovalRequest:
		return false, f.ask(e.RequestID)
	case event.ApprovalResult:
		f.notef("%sApproval %s: %s.", choose(f.asking, "\n", ""), e.RequestID, e.Decision)
		f.waiting, f.asking = nil, false
		f.abandonLine()
	case event.Question:
		f.question(e)
	case event.ContextNotice:
		f.notef("(%s)", e.Message)
	case event.Fallback:
		f.notef("(%s)", e.Message)
	case event.Error:
		return true, &e.Error
	case event.Outcome:
		f.called = e.ReceiptID != ""
		return true, nil
	case event.Done:
		return true, nil
	}
	return false, nil
}

func (f *follower) ask(approvalID string) error {
	approval, err := get[*inbox.Approval](f.api, path("approvals", approvalID))
	if problem.Is(err, problem.NotPermitted) { // the token is an instance's or a client's
		f.notef("Waiting for the owner to decide approval %s.", approvalID)
		return nil
	}
	if err != nil {
		return err
	}
	interactive := f.interactive()
	if interactive {
		f.dropTypeahead()
	}
	noteCard(f.app, approvalCard, approval)
	if f.waiting, f.asking = approval, interactive || f.piped; !f.asking {
		f.notef("Waiting for `satchel approvals approve %s`, or deny.", approvalID)
		return nil
	}
	keys := "y"
	for _, scope := range approval.Offers() {
		keys += "/" + scope[:1]
		f.notef("  %s: yes, and %s", scope[:1], offerText(approval, scope))
	}
	fmt.Fprintf(f.stderr, "Approve? [%s/N] ", keys)
	return nil
}

// settle asks about an approval that no stream of this command waits for.
func (f *follower) settle(approvalID string) error {
	started := time.Now()
	if err := f.ask(approvalID); err != nil || !f.asking {
		return err
	}
	select {
	case answer, open := <-f.nextLine():
		f.took()
		f.answer(answer, open)
	case <-f.api.ctx.Done():
		return f.api.lost(nil)
	}
	decided, err := get[*inbox.Approval](f.api, path("approvals", approvalID))
	if err == nil {
		f.notef("Approval %s: %s.", approvalID, decided.Status)
		f.noteNotices(f.api, started)
	}
	return err
}

func (f *follower) answer(answer string, open bool) {
	if f.asking = false; !open || !f.interactive() {
		f.notef("%s", answer) // nothing has echoed it, or ended the line
	}
	decision, remember := choose(isYes(answer), inbox.Approved, inbox.Denied), ""
	for _, scope := range f.waiting.Offers() {
		if strings.EqualFold(answer, scope[:1]) || strings.EqualFold(answer, scope) {
			decision, remember = inbox.Approved, scope
		}
	}
	_, err := decide(f.api, f.waiting.RequestID, gateway.Decision{Decision: decision}, remember)
	if err != nil && !problem.Is(err, problem.Conflict) { // if it was decided elsewhere first, the stream says so
		f.notef("Your answer was not recorded: %v\nWaiting for `satchel approvals approve %s`, or deny.", err, f.waiting.RequestID)
	}
}

// withdraw stops the work after Ctrl-C, and reports whether its stream will now
// end by itself. A call that has been sent is seen through to its outcome.
func (f *follower) withdraw() bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(f.api.ctx), 5*time.Second)
	defer cancel()
	g, correlationID := f.api.with(ctx), f.header.Get(gateway.HeaderCorrelation)
	if conversationID := f.header.Get(gateway.HeaderConversation); conversationID != "" {
		return g.do(http.MethodPost, path("conversations", conversationID, "cancel"), gateway.Cancellation{CorrelationID: correlationID}) == nil
	}
	return g.do(http.MethodDelete, path("calls", correlationID), nil) == nil
}
