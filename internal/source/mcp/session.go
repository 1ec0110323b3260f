package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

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
	// asking counts the questions that wait for the owner, whose time is not the server's.
	asking atomic.Int32

	users    int       // guarded by Server.mu
	listedAt time.Time // guarded by Server.starting

	mu       sync.Mutex
	requests []*request
}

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
		Capabilities: &sdk.ClientCapabilities{
			Extensions:  map[string]any{appsExtension: map[string][]string{"mimeTypes": {screenType}}},
			Elicitation: &sdk.ElicitationCapabilities{Form: &sdk.FormElicitationCapabilities{}, URL: &sdk.URLElicitationCapabilities{}},
		},
		ElicitationHandler:     n.elicit,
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
