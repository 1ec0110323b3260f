// Package modeltest is a scripted model server, for tests and benchmarks. It
// speaks the Chat Completions, Responses and Messages APIs, and refuses what
// their vendors refuse. A script sees each request in one form, and need not
// know which API it came by.
package modeltest

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// APIs returns the names of the APIs that a Server speaks.
func APIs() []string { return []string{"openai", "responses", "anthropic"} }

// Request is what the server was asked, in the form of the Chat Completions API.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools"`

	API string `json:"-"`
	// Signatures counts the signed pieces of reasoning that came back.
	Signatures int `json:"-"`
	// Attached holds the URL of each image and file.
	Attached []string    `json:"-"`
	Body     string      `json:"-"`
	Header   http.Header `json:"-"`
}

// Tool is the definition of a tool.
type Tool struct {
	Function struct {
		Name       string         `json:"name"`
		Parameters jsontext.Value `json:"parameters"`
	} `json:"function"`
}

// Message is one message of a Request.
type Message struct {
	Role       string         `json:"role"`
	Content    jsontext.Value `json:"content"`
	ToolCalls  []ToolCall     `json:"tool_calls"`
	ToolCallID string         `json:"tool_call_id"`
}

// ToolCall is a call that an earlier reply made.
type ToolCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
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

// Reply is what the server answers.
type Reply struct {
	Text  string
	Calls []Call
	// Thinking, unless "", comes first, as reasoning that the server signs.
	Thinking string
	// End says how the reply ends, if not in the usual way.
	End Ending
	// Usage, unless nil, replaces 10 tokens in and 5 out.
	Usage *Usage
	// Pause, unless nil, is called after the first word of Text has been sent.
	Pause func()
	// Raw, unless nil, writes the whole response itself.
	Raw http.HandlerFunc
}

// Ending is an unusual end to a reply.
type Ending int

// The endings.
const (
	TooLong    Ending = iota + 1 // it reached the limit on its length
	Filtered                     // the provider's filter stopped it
	Overloaded                   // an error comes inside the stream
	Cut                          // the stream just stops
)

// Usage is the tokens that a reply reports. Cached is part of Input.
type Usage struct{ Input, Cached, Output int }

// Call is a tool call.
type Call struct{ Name, Arguments string }

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply of one tool call.
func Use(name, arguments string) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Fail is a reply of an HTTP error; headers are names and values in turn.
func Fail(status int, message string, headers ...string) Reply {
	return Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"type":"error","error":{"message":%s}}`, quote(message))
	}}
}

// Events is a reply of server-sent events, each with the given data.
func Events(data ...string) Reply {
	return Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, d := range data {
			fmt.Fprintf(w, "data: %s\n\n", d)
		}
	}}
}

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

// InOrder gives the replies one after another, and then the last one for ever.
func InOrder(replies ...Reply) Script {
	var mu sync.Mutex
	next := 0
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		next = min(next+1, len(replies))
		return replies[next-1]
	}
}
