package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// request is something that the server has been asked, and has yet to answer.
type request struct {
	// call is the one that it is for; nil if it is satchel's own.
	call *tool.Call
	ctx  context.Context
	// errands are run by the call's own goroutine, the only one that may speak to the owner.
	errands chan func()
	asked   atomic.Int32
	// reached says that the server may have acted on it.
	reached atomic.Bool
	// refusal is why the last HTTP request for it was turned away.
	refusal atomic.Pointer[error]
}

type requestKey struct{}

// expired marks a request that found its session gone. It alone may be sent again.
type expired struct{ error }

func (e expired) Unwrap() error { return e.error }

// survive turns a panic into an error. The SDK has some for malformed
// messages, such as a null where an object belongs.
func survive[T any](f func() (T, error)) (value T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it sent a malformed message")
		}
	}()
	return f()
}

// ask makes a request within the timeout, whatever the server does. The error
// is marked tool.NotDone if the server cannot have acted.
func ask[T any](ctx context.Context, n *session, call *tool.Call, send func(context.Context) (T, error)) (T, error) {
	r := &request{call: call, errands: make(chan func())}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, requestKey{}, r))
	defer cancel(nil)
	defer context.AfterFunc(n.life, func() { cancel(context.Cause(n.life)) })()
	r.ctx = ctx
	defer n.track(r)()
	n.meter.reset()

	var a struct {
		value T
		err   error
	}
	answered := make(chan struct{})
	go func() { // a write to a server that is not reading ignores ctx
		defer close(answered)
		a.value, a.err = survive(func() (T, error) { return send(ctx) })
	}()
	if !n.await(r, answered, cancel) {
		var none T
		return none, n.explain(context.Cause(ctx))
	}
	if a.err == nil {
		return a.value, nil
	}
	turnedAway := n.process == nil && !r.reached.Load() // only HTTP can show that
	refusal := r.refusal.Load()
	if turnedAway && refusal != nil {
		a.err = *refusal
	}
	if flood := context.Cause(n.life); a.err != nil && errors.Is(flood, errFlood) { // ctx hears of it only a moment later
		a.err = flood
	} else if ctx.Err() != nil && errors.Is(a.err, context.Canceled) {
		a.err = context.Cause(ctx)
	}
	if turnedAway && refusal == nil { // the SDK already knew, and sent nothing
		a.err = expired{a.err}
	}
	if turnedAway {
		return a.value, tool.NotDone(a.err)
	}
	return a.value, n.explain(a.err)
}

// await reports whether a request was answered before it was given up on.
func (n *session) await(r *request, answered <-chan struct{}, giveUp func(error)) bool {
	deadline := time.NewTimer(n.config.Timeout)
	for {
		select {
		case <-answered:
			return true
		case errand := <-r.errands:
			n.asking.Add(1)
			errand()
			n.asking.Add(-1)
			deadline.Reset(n.config.Timeout)
		case <-deadline.C:
			if deadline.Reset(n.config.Timeout); n.asking.Load() == 0 {
				giveUp(fmt.Errorf("it did not answer within %s", n.config.Timeout))
			}
		case <-r.ctx.Done():
			select { // a server may answer and exit at once
			case <-answered:
				return true
			case <-time.After(time.Second):
				return false
			}
		}
	}
}

func (n *session) track(r *request) (forget func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests = append(n.requests, r)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.requests = slices.DeleteFunc(n.requests, func(other *request) bool { return other == r })
	}
}

// failure is an error whose text is short and plain, wherever it came from.
type failure struct {
	text  string
	cause error
	// orderly says that the server answered as the protocol asks, and so is fit for the next call.
	orderly bool
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

// rejectedByTransport is the SDK's code for a request that HTTP did not carry. It is no answer.
const rejectedByTransport = -32005

func (n *session) explain(err error) error {
	f := &failure{text: plain.Brief(err.Error(), 1000), cause: err}
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code != rejectedByTransport {
		f.text, f.orderly = fmt.Sprintf("it answered with error %d: %s", e.Code, plain.Brief(e.Message, 2000)), true
		switch e.Code {
		case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams, sdk.CodeURLElicitationRequired:
			return tool.NotDone(f)
		}
		return f
	}
	if advice := n.notMCP(f.text); advice != "" {
		f.text = advice
	}
	if n.process != nil {
		closed := errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, errClosed) || errors.Is(err, sdk.ErrConnectionClosed)
		f.text = describe(n.process, f.text, closed)
	}
	return f
}

// notMCP says what to do about bytes that are no message, or returns "" for
// any other failure. The SDK gives these errors only as text.
func (n *session) notMCP(failure string) string {
	signs := []string{"invalid character", "invalid message version tag", "unmarshaling jsonrpc message", "unsupported content type"}
	if n.process == nil && n.ClientSession == nil {
		signs = append(signs, "client is closing: EOF") // the SDK may close over a bad first answer before it says why
	}
	for _, sign := range signs {
		at := strings.Index(failure, sign)
		switch {
		case at < 0:
		case n.process != nil:
			return fmt.Sprintf("it printed something that is not an MCP message on its standard output (%s); make it print its logs to standard error", failure[at:])
		case n.ClientSession == nil:
			return "what answers at that URL is not an MCP server; give the address of its Streamable HTTP endpoint, which often ends in /mcp"
		default:
			return fmt.Sprintf("its answer is not an MCP message (%s); check the server, and any proxy in front of it", failure[at:])
		}
	}
	return ""
}
