package e2e

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
)

// server is a running `satchel serve`, and a client of it.
type server struct {
	*process
	url, token string
	// transport is nil for the default one.
	transport http.RoundTripper
}

// serve starts a server, and makes an --owner client for it.
func (o *owner) serve(args ...string) *server {
	o.t.Helper()
	p := o.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...).says("Serving at ")
	s := &server{process: p, url: regexp.MustCompile(`https?://\S+`).FindString(p.stdout.String())}
	s.token = result[gateway.Client](o, "client", "add", "client-"+s.url[strings.LastIndex(s.url, ":")+1:], "--owner").Token
	return s
}

// as returns the same server with another token.
func (s *server) as(token string) *server {
	return &server{process: s.process, url: s.url, token: token}
}

// request sends a request, and holds the response to openapi.yaml; headers are names and values in turn.
func (s *server) request(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	req := must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := cmp.Or(s.transport, http.DefaultTransport).RoundTrip(req)
	if err != nil {
		s.t.Fatalf("%v\n%v", err, s.process)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	resp.Body = &checked{ReadCloser: resp.Body, check: func(got string) { gatewayContract().check(s.t, resp, body, got) }}
	return resp
}

// answers sends a request that must get a status, and returns the body.
func (s *server) answers(status int, method, path, body string, headers ...string) string {
	s.t.Helper()
	resp := s.request(method, path, body, headers...)
	text := string(must(io.ReadAll(resp.Body)))
	if resp.StatusCode != status {
		s.t.Fatalf("%s %s: HTTP %d, want %d: %s", method, path, resp.StatusCode, status, text)
	}
	return text
}

func message(text string) string { return `{"content":[{"type":"text","text":"` + text + `"}]}` }

// send posts a message, to a new conversation if conversationID is "", and
// returns once it has been accepted.
func (s *server) send(conversationID, text string) (string, io.Reader) {
	s.t.Helper()
	resp := s.request(http.MethodPost, strings.Replace("/conversations/"+conversationID+"/messages", "//", "/", 1), message(text))
	equal(s.t, "status", resp.StatusCode, http.StatusOK)
	return resp.Header.Get(gateway.HeaderConversation), resp.Body
}

// events reads a stream to its end.
func events(t *testing.T, stream io.Reader) (all []event.Event) {
	t.Helper()
	for frame, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: 1 << 24}) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, must(event.Parse(frame.Type, []byte(frame.Data))))
	}
	return all
}

// replyOf reads a stream that must end with done, and returns its text.
func replyOf(t *testing.T, stream io.Reader) string {
	t.Helper()
	var text strings.Builder
	all := events(t, stream)
	for _, e := range all {
		if delta, ok := e.(event.TextDelta); ok {
			text.WriteString(delta.Content)
		}
	}
	if len(all) == 0 || all[len(all)-1].Name() != "done" {
		t.Fatalf("the stream did not end with done: %+v", all)
	}
	return text.String()
}
