// Package modeltest is a scripted model server, for tests and benchmarks. It
// speaks the Chat Completions API, and like a real provider it refuses a
// conversation whose tool calls and results do not pair up.
package modeltest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Request is what the server was asked.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []struct {
		Function struct {
			Name string `json:"name"`
		} `json:"function"`
	} `json:"tools"`

	Body   string      `json:"-"`
	Header http.Header `json:"-"`
}

// Message is one message of a Request.
type Message struct {
	Role      string         `json:"role"`
	Content   jsontext.Value `json:"content"`
	ToolCalls []struct {
		ID string `json:"id"`
	} `json:"tool_calls"`
	ToolCallID string `json:"tool_call_id"`
}

// Text returns the content if it is a string, and otherwise its JSON.
func (m Message) Text() (text string) {
	if json.Unmarshal(m.Content, &text) != nil {
		return string(m.Content)
	}
	return text
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Turn returns what the user last said, and the text of each tool result since.
func (r Request) Turn() (said string, results []string) {
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			said, results = m.Text(), nil
		case "tool":
			results = append(results, m.Text())
		}
	}
	return said, results
}

// ToolNames returns the names of the tools that were sent.
func (r Request) ToolNames() []string {
	var names []string
	for _, t := range r.Tools {
		names = append(names, t.Function.Name)
	}
	return names
}

func (r Request) check() error {
	var open []string
	for _, m := range r.Messages {
		if i := slices.Index(open, m.ToolCallID); m.Role == "tool" && i >= 0 {
			open = slices.Delete(open, i, i+1)
			continue
		}
		if m.Role == "tool" || len(open) > 0 {
			return errors.New("tool calls and tool results do not pair up")
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 || len(r.Messages) == 0 {
		return errors.New("the last tool call has no result")
	}
	return nil
}

// Reply is what the server answers.
type Reply struct {
	Text  string
	Calls []Call
	// Pause, unless nil, is called after the first word of Text has been sent.
	Pause func()
	// Raw, unless nil, writes the whole response itself.
	Raw http.HandlerFunc
}

// Call is a tool call.
type Call struct{ Name, Arguments string }

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply of one tool call.
func Use(name, arguments string) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Script decides the reply to each request. It may be called concurrently.
type Script func(Request) Reply

// Steps makes the calls one after another in each turn, and then says the last result.
func Steps(calls ...Call) Script {
	return func(r Request) Reply {
		_, results := r.Turn()
		if len(results) < len(calls) {
			return Reply{Calls: calls[len(results) : len(results)+1]}
		}
		return Say("Result: " + r.Last().Text())
	}
}

// Server is a model server on loopback.
type Server struct {
	// URL is the base URL for a model profile.
	URL string

	server   *httptest.Server
	mu       sync.Mutex
	script   Script
	requests []Request
}

// New starts a server.
func New(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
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

// Requests returns every request so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	request := Request{Body: string(body), Header: r.Header}
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err == nil {
		err = request.check()
	}
	if err != nil {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, err), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	script, number := s.script, len(s.requests)
	s.mu.Unlock()
	if reply := script(request); reply.Raw != nil {
		reply.Raw(w, r)
	} else {
		reply.Stream(w, number)
	}
}

// Stream writes the reply as a provider would, in small pieces. number makes its call IDs distinct.
func (r Reply) Stream(w http.ResponseWriter, number int) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(format string, args ...any) {
		fmt.Fprintf(w, `data: {"object":"chat.completion.chunk","choices":[{"index":0,`+format+"}]}\n\n", args...)
	}
	quote := func(text string) []byte {
		quoted, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8
		return quoted
	}
	send(`"delta":{"role":"assistant","content":""},"finish_reason":null`)
	for i, word := range strings.SplitAfter(r.Text, " ") {
		if word != "" {
			send(`"delta":{"content":%s}`, quote(word))
		}
		if i == 0 && r.Pause != nil {
			_ = http.NewResponseController(w).Flush() // the client may have gone
			r.Pause()
		}
	}
	finish := "stop"
	for i, call := range r.Calls {
		finish = "tool_calls"
		send(`"delta":{"tool_calls":[{"index":%d,"id":"call_%d_%[1]d","type":"function","function":{"name":%[3]s,"arguments":""}}]}`, i, number, quote(call.Name))
		for piece := range strings.SplitAfterSeq(call.Arguments, ":") {
			send(`"delta":{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i, quote(piece))
		}
	}
	send(`"delta":{},"finish_reason":%q`, finish)
	fmt.Fprint(w, `data: {"object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":10,"completion_tokens":5}}`+"\n\ndata: [DONE]\n\n")
}
