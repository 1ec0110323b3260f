package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// lastWithHandshake is the last revision that starts with initialize.
const lastWithHandshake = "2025-11-25"

// session is one run of a stdio server, or one session with a remote one.
type session struct {
	*sdk.ClientSession
	config  *Config
	process *sandbox.Process // nil over HTTP
	meter   meter
	// life ends, with the reason, when nothing more can be expected of the server.
	life    context.Context
	end     context.CancelCauseFunc
	changed atomic.Bool

	users    int       // guarded by Server.mu
	listedAt time.Time // guarded by Server.starting

	mu       sync.Mutex
	requests []*request
}

// request is something that the server has been asked, and has yet to answer.
type request struct {
	// call is the one that it is for; nil if it is satchel's own.
	call *tool.Call
	ctx  context.Context
	// deadline gives up on the request when it fires.
	deadline *time.Timer
	// reached says that the server may have acted on it.
	reached atomic.Bool
	// refusal is why the last HTTP request for it was turned away.
	refusal atomic.Pointer[error]
}

type requestKey struct{}

func connect(ctx context.Context, config *Config) (*session, error) {
	if config.Start == nil {
		return open(ctx, config, "")
	}
	// Some stdio servers die or fall silent if their first message is not
	// initialize, while one that no longer knows it answers with an error.
	n, err := open(ctx, config, lastWithHandshake)
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && (e.Code == jsonrpc.CodeMethodNotFound || e.Code == sdk.CodeUnsupportedProtocolVersion) {
		return open(ctx, config, "")
	}
	return n, err
}

// open makes a session. With no revision, it takes the newest that both sides know.
func open(ctx context.Context, config *Config, revision string) (*session, error) {
	n := &session{config: config}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.meter.exceeded = n.end
	transport, err := n.transport()
	if err != nil {
		return nil, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "satchel", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { n.changed.Store(true) },
	})
	client.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			return survive(func() (sdk.Result, error) { return next(ctx, method, req) })
		}
	})
	n.ClientSession, err = ask(ctx, n, nil, func(ctx context.Context) (*sdk.ClientSession, error) {
		return client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	})
	if err != nil {
		n.close()
		return nil, err
	}
	go func() { n.end(cmp.Or(n.Wait(), errClosed)) }()
	return n, nil
}

var errClosed = errors.New("the connection closed")

func (n *session) transport() (sdk.Transport, error) {
	if n.config.Start == nil {
		base, err := n.config.Transport()
		client := &http.Client{Transport: &watched{base: base, session: n}}
		return &sdk.StreamableClientTransport{Endpoint: n.config.URL, HTTPClient: client, MaxEventSize: tool.MaxResult}, err
	}
	var err error
	if n.process, err = n.config.Start(); err != nil {
		return nil, err
	}
	output := io.NopCloser(&afterBanner{from: n.meter.reader(n.process.Stdout, true)})
	return &sdk.IOTransport{Reader: output, Writer: n.process.Stdin, MaxLineLength: tool.MaxResult}, nil
}

// close lets the server end in good order, if it does so promptly.
func (n *session) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if n.ClientSession != nil {
			_ = n.Close() // the session is over either way
		}
	}()
	if n.process != nil {
		n.process.Stop(stopGrace)
	} else {
		select {
		case <-closed:
		case <-time.After(stopGrace):
		}
	}
	n.end(errClosed)
}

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
	r := &request{call: call}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, requestKey{}, r))
	defer cancel(nil)
	defer context.AfterFunc(n.life, func() { cancel(context.Cause(n.life)) })()
	r.ctx, r.deadline = ctx, time.AfterFunc(n.config.Timeout, func() { cancel(fmt.Errorf("it did not answer within %s", n.config.Timeout)) })
	defer r.deadline.Stop()
	defer n.track(r)()
	n.meter.reset()

	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() { // a write to a server that is not reading ignores ctx
		value, err := survive(func() (T, error) { return send(ctx) })
		answered <- answer{value, err}
	}()
	var a answer
	select {
	case a = <-answered:
	case <-ctx.Done():
		select { // a server may answer and exit at once
		case a = <-answered:
		case <-time.After(100 * time.Millisecond):
			a.err = ctx.Err()
		}
	}
	if a.err == nil {
		return a.value, nil
	}
	if ctx.Err() != nil && (errors.Is(a.err, context.Canceled) || errors.Is(context.Cause(ctx), errFlood)) {
		return a.value, n.explain(context.Cause(ctx))
	}
	if refusal := r.refusal.Load(); refusal != nil && !r.reached.Load() {
		return a.value, tool.NotDone(*refusal)
	}
	return a.value, n.explain(a.err)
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
	if n.process != nil {
		closed := errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, errClosed) || errors.Is(err, sdk.ErrConnectionClosed)
		f.text = describe(n.process, f.text, closed)
	}
	return f
}
