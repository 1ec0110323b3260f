package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// remote is a server on the official SDK, behind a handler that a test can replace.
type remote struct {
	*httptest.Server
	handler atomic.Pointer[http.Handler]
	calls   atomic.Int32
}

func (s *remote) restart(stateless bool) {
	server := sdk.NewServer(&sdk.Implementation{Name: "remote", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "act"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		s.calls.Add(1)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "acted"}}}, nil, nil
	})
	s.handler.Store(new(http.Handler(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))))
}

func newRemote(t *testing.T, stateless bool) (*remote, *rig) {
	s := &remote{}
	s.restart(stateless)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }))
	t.Cleanup(s.Close)
	transport := &http.Transport{DisableKeepAlives: true}
	return s, newRig(t, Config{URL: s.URL, Transport: func() (http.RoundTripper, error) { return transport, nil }}).learned()
}

func TestARestartedRemoteServerCostsNothing(t *testing.T) {
	for stateless, revision := range map[bool]string{false: lastWithHandshake, true: "2026-07-28"} {
		s, r := newRemote(t, stateless)
		if got := r.current.InitializeResult().ProtocolVersion; got != revision {
			t.Fatalf("revision %s, want %s", got, revision)
		}
		s.restart(stateless)
		if text := must(r.call(`{}`)); text != "acted" || s.calls.Load() != 1 {
			t.Fatalf("got %q after %d calls", text, s.calls.Load())
		}
	}
}

func TestOnlyARequestThatWasTurnedAwayIsNotDone(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		notDone bool
		says    string
	}{
		"429":     {status(429), true, "HTTP 429"},
		"307":     {status(307), true, "follows no redirect"},
		"303":     {status(303), false, "follows no redirect"},
		"502":     {status(502), false, "Bad Gateway"},
		"dropped": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false, "EOF"},
		"a page":  {func(w http.ResponseWriter, _ *http.Request) { must(w.Write([]byte("<html>"))) }, false, "text/html"},
		"flood": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			for chunk, err := []byte(strings.Repeat(" ", 1<<16)), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		}, false, "sent too much"},
	} {
		t.Run(name, func(t *testing.T) {
			s, r := newRemote(t, true)
			s.handler.Store(new(http.Handler(c.handler)))
			_, err := r.call(`{}`)
			r.fails(err, c.notDone, c.says)
			s.restart(true)
			must(r.call(`{}`))
		})
	}
}

func TestOneCallsFailureLeavesAnotherOnTheSessionToFinish(t *testing.T) {
	s, r := newRemote(t, true)
	serving, arrived, release := *s.handler.Load(), make(chan struct{}), make(chan struct{})
	var requests atomic.Int32
	s.handler.Store(new(http.Handler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.Header.Get("Mcp-Name") == "":
		case requests.Add(1) == 1:
			close(arrived)
			<-release
		default:
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		serving.ServeHTTP(w, req)
	}))))
	slow := make(chan error)
	go func() {
		_, err := r.call(`{}`)
		slow <- err
	}()
	<-arrived
	_, err := r.call(`{}`)
	close(release)
	r.fails(err, false, "Bad Gateway")
	r.succeeds(<-slow)
}
