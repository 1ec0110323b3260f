package modeltest

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Server is a model server on loopback.
type Server struct {
	// URL is the base URL for a model profile.
	URL string

	server   *httptest.Server
	mu       sync.Mutex
	script   Script
	requests []Request
	refusals []error
}

// New starts a server.
func New(script Script) *Server { return start(script, readResponses, readMessages) }

func start(script Script, responses, messages func(*exchange, []byte) error) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.serve("openai", readChat, writeChat))
	mux.Handle("POST /v1/responses", s.serve("responses", responses, writeResponses))
	mux.Handle("POST /v1/messages", s.serve("anthropic", messages, writeMessages))
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"data":[]}`) })
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL + "/v1"
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Play changes the script.
func (s *Server) Play(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns every request so far that was not refused.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns why each request that a vendor would refuse was refused.
func (s *Server) Refusals() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// exchange is one request and its answer.
type exchange struct {
	Request
	Reply
	w http.ResponseWriter
	// number makes IDs distinct.
	number int
	// signature is what this server, and no other, puts on its reasoning.
	signature string
	// namespaces are those of the request's functions.
	namespaces []string
}

func (s *Server) serve(api string, read func(*exchange, []byte) error, write func(*exchange)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		x := &exchange{w: w, Request: Request{API: api, Body: string(body), Header: r.Header}, signature: "signed-by-" + r.Host + "-" + api}
		if err == nil {
			err = read(x, body)
		}
		err = cmp.Or(err, x.checkTools(), x.checkCalls())
		s.mu.Lock()
		script := s.script
		if err != nil {
			s.refusals = append(s.refusals, err)
			script = func(Request) Reply { return Fail(http.StatusBadRequest, err.Error()) }
		} else {
			s.requests = append(s.requests, x.Request)
		}
		x.number = len(s.requests)
		s.mu.Unlock()
		if x.Reply = script(x.Request); x.Raw != nil {
			x.Raw(w, r)
		} else {
			x.answer(write)
		}
	}
}

// Stream writes the reply as a Chat Completions provider would, in small pieces. number makes its call IDs distinct.
func (r Reply) Stream(w http.ResponseWriter, number int) {
	(&exchange{Reply: r, w: w, number: number}).answer(writeChat)
}

func (x *exchange) answer(write func(*exchange)) {
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.Usage = cmp.Or(x.Usage, &Usage{Input: 10, Output: 5})
	write(x)
}

// words sends the reply's text a word at a time.
func (x *exchange) words(send func(quoted jsontext.Value)) {
	for i, word := range strings.SplitAfter(x.Text, " ") {
		if word != "" {
			send(quote(word))
		}
		if i == 0 && x.Pause != nil {
			_ = http.NewResponseController(x.w).Flush() // the client may have gone
			x.Pause()
		}
	}
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8
	return quoted
}
