package model_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/problem"
)

func refuseToDial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("connection refused")
}

func deltas(all ...string) modeltest.Reply {
	for i, delta := range all {
		all[i] = `{"choices":[{"delta":` + delta + `}]}`
	}
	return modeltest.Events(append(all, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`)...)
}

func calls(all ...string) modeltest.Reply {
	for i, call := range all {
		all[i] = `{"content":null,"tool_calls":[` + call + `]}`
	}
	return deltas(all...)
}

func TestChatCallsAsServersSendThem(t *testing.T) {
	const a, b = `"function":{"name":"f","arguments":"{\"n\":1}"}}`, `"function":{"name":"f","arguments":"{\"n\":2}"}}`
	for name, test := range map[string]struct {
		reply modeltest.Reply
		want  string
	}{
		"both at index 0":         {calls(`{"index":0,"id":"a",`+a, `{"index":0,"id":"b",`+b), `[{a f {"n":1}} {b f {"n":2}}]`},
		"no index and no ID":      {calls(`{` + a + `,{` + b), `[{ f {"n":1}} { f {"n":2}}]`},
		"one ID for both":         {calls(`{"id":"a",`+a, `{"id":"a",`+b), `[{a f {"n":1}} {a f {"n":2}}]`},
		"one ID at two indexes":   {calls(`{"index":0,"id":"a",`+a, `{"index":1,"id":"a",`+b), `[{a f {"n":1}} {a f {"n":2}}]`},
		"arguments as an object":  {calls(`{"id":"a","function":{"name":"f","arguments":{"n":1}}}`), `[{a f {"n":1}}]`},
		"the name in every piece": {calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\""}}`, `{"id":"a","function":{"name":"f","arguments":":1}"}}`), `[{a f {"n":1}}]`},
		"nulls in later pieces":   {calls(`{"id":"a","function":{"name":"f"}}`, `{"id":null,"function":{"name":null,"arguments":"{}"}}`), `[{a f {}}]`},
		"interleaved at index 0": {calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\""}}`, `{"id":"b","function":{"name":"g","arguments":"{\"n\""}}`,
			`{"id":"a","function":{"arguments":":1}"}}`, `{"id":"b","function":{"arguments":":2}"}}`), `[{a f {"n":1}} {b g {"n":2}}]`},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTalk(t, "openai", test.reply)
			reply := c.ask()
			c.is("calls", reply.Calls, test.want)
			c.is("finish", reply.FinishReason, model.ToolCalls)
		})
	}
}

func TestChatReasoningGoesBackUnderItsOwnName(t *testing.T) {
	for _, name := range []string{"reasoning", "reasoning_content"} {
		c := newTalk(t, "openai", deltas(`{"`+name+`":"Let "}`, `{"`+name+`":"me"}`, `{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`), modeltest.Say("ok"))
		c.ask()
		c.ask()
		c.is(name, strings.Contains(c.last().Body, `"`+name+`":"Let me"`), true)
		c.is("shown", c.shown, "[ok]")
	}
}

func TestChatStreamWithCommentsAndCRLF(t *testing.T) {
	c := newTalk(t, "openai", modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(": PROCESSING\r\n\r\ndata:{\"choices\":[{\"delta\":{\"content\":\"ok\"}}],\"usage\":null,\"error\":null}\r\n\r\ndata: [DONE]\r\n\r\n")) // ask fails without it
	}})
	c.is("text", c.ask().Text, "ok")
}

// redirected sends every request to a scripted server, whatever its URL.
type redirected struct {
	http.RoundTripper
	url string
}

func (t redirected) RoundTrip(req *http.Request) (*http.Response, error) {
	local, err := http.NewRequestWithContext(req.Context(), req.Method, t.url, req.Body)
	if err != nil {
		return nil, err
	}
	return t.RoundTripper.RoundTrip(local)
}

func TestChatAtOpenAIUsesItsNameForTheLengthLimit(t *testing.T) {
	c := newTalk(t, "openai", modeltest.Say("ok"))
	c.model.Transport = redirected{c.model.Transport, c.server.URL + "/chat/completions"}
	c.model.URL, c.model.MaxOutput = "https://api.openai.com/v1", 777
	c.ask()
	c.is("names", []bool{strings.Contains(c.last().Body, `"max_completion_tokens":777`), strings.Contains(c.last().Body, `"max_tokens"`)}, "[true false]")
}

func TestErrorShapes(t *testing.T) {
	for _, body := range []string{
		`{"error":"the cause"}`, `{"object":"error","message":"the cause"}`, `the cause`,
		`{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"the cause\"}}"}}}`,
	} {
		c := newTalk(t, "openai", modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) }})
		_, err := c.fails(problem.Provider, "(HTTP 400: the cause)")
		c.is("refused", model.Refused(err), true)
	}
}

func TestMessagesKeepsBlocksInOrder(t *testing.T) {
	c := newTalk(t, "anthropic", modeltest.Events(
		`{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_creation_input_tokens":40,"cache_read_input_tokens":500}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"First."}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"sealed"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"added_next_year"}}`,
		`{"type":"added_next_year"}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"a","name":"f","input":{"n":1}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":7}}`,
	), modeltest.Say("ok"))
	c.model.URL = strings.TrimSuffix(c.model.URL, "/v1") // as the vendor's own clients take it
	c.is("usage", c.ask().Usage, "{{543 7} 500 40 false}")
	c.ask()
	c.is("order", strings.Contains(c.last().Body, `[{"type":"text","text":"First."},{"data":"sealed","type":"redacted_thinking"},{"type":"tool_use","id":"a","name":"f","input":{"n":1}}]`), true)
}

func TestResponsesKeepsPhasesAndDropsBareReasoning(t *testing.T) {
	c := newTalk(t, "responses", modeltest.Events(`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"rs_1","summary":[]},`+
		`{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}]}}`), modeltest.Say("ok"))
	c.ask()
	c.is("text that came only at the end", c.shown, "[Looking.]")
	c.say("more")
	c.ask()
	c.is("phase", strings.Contains(c.last().Body, `"phase":"commentary"`), true)
	c.is("an ID that nothing is stored for", strings.Contains(c.last().Body, "rs_1"), false)

	c.say("more")
	c.server.Play(modeltest.InOrder(modeltest.Events(`{"type":"error","code":"context_length_exceeded","message":"Too much."}`)))
	_, err := c.fails(problem.ContextOverflow, "Too much.")
	c.is("unavailable", model.Unavailable(err), false)
}
