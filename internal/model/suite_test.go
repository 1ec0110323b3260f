package model_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// talk is a conversation with one scripted model.
type talk struct {
	*testing.T
	model.Request
	server *modeltest.Server
	model  *model.Model
	shown  []string
}

func newTalk(t *testing.T, api string, replies ...modeltest.Reply) *talk {
	c := &talk{T: t, server: modeltest.New(modeltest.InOrder(replies...))}
	t.Cleanup(c.server.Close)
	c.model = c.server.Model(api)
	c.System = "Be brief."
	c.Tools = []*tool.Tool{{Name: "memory_read", Parameters: jsontext.Value(`{"type":"object","properties":{"path":{"type":"string"}}}`)}}
	c.say("hi")
	return c
}

// each runs a test on every adapter.
func each(t *testing.T, replies []modeltest.Reply, test func(*talk)) {
	t.Parallel()
	for _, api := range modeltest.APIs() {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			test(newTalk(t, api, replies...))
		})
	}
}

func replies(all ...modeltest.Reply) []modeltest.Reply { return all }

func (c *talk) add(role string, parts ...model.Part) *model.Message {
	m := &model.Message{ID: id.New("msg"), Role: role, Content: parts}
	c.Messages = append(c.Messages, m)
	return m
}

func (c *talk) say(text string) { c.add(model.User, model.Part{Type: model.Text, Text: text}) }

func (c *talk) try() (model.Reply, error) {
	return c.model.Stream(c.Context(), c.Request, func(text string) { c.shown = append(c.shown, text) })
}

// ask gets a reply, and adds it with a result for each call.
func (c *talk) ask() model.Reply {
	c.Helper()
	reply, err := c.try()
	if err != nil {
		c.Fatal(err)
	}
	m := c.add(model.Assistant, model.Part{Type: model.Text, Text: reply.Text})
	m.ProviderData, m.ProviderScope = reply.ProviderData, reply.Scope
	for _, call := range reply.Calls {
		m.Content = append(m.Content, model.Part{Type: model.ToolCall, ID: call.ID, Name: call.Name, Arguments: jsontext.Value(call.Arguments)})
		c.add(model.Tool, model.Part{Type: model.ToolResult, ToolCallID: call.ID, Result: tool.Quote("got " + call.Arguments)})
	}
	return reply
}

func (c *talk) fails(code problem.Code, phrase string) (model.Reply, error) {
	c.Helper()
	reply, err := c.try()
	if err == nil || !problem.Is(err, code) || !strings.Contains(err.Error(), phrase) {
		c.Fatalf("got %v, want %s with %q", err, code, phrase)
	}
	return reply, err
}

func (c *talk) last() modeltest.Request {
	all := c.server.Requests()
	return all[len(all)-1]
}

func (c *talk) is(what string, got, want any) {
	c.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func read(path string) modeltest.Call {
	return modeltest.Call{Name: "memory_read", Arguments: `{"path":"` + path + `"}`}
}

func TestText(t *testing.T) {
	each(t, replies(modeltest.Say("Grüße, \"you\"\n世界")), func(c *talk) {
		reply := c.ask()
		c.is("pieces", c.shown, []string{"Grüße, ", "\"you\"\n世界"})
		c.is("reply", []string{reply.Text, reply.FinishReason}, []string{"Grüße, \"you\"\n世界", model.Stop})
		c.is("instructions", c.last().Messages[0].Text(), "Be brief.")
		c.is("tools", c.last().ToolNames(), "[memory_read]")
		c.say("more")
		c.ask()
		c.is("the reply, sent back", c.last().Messages[2].Text(), reply.Text)
	})
}

func TestImagesAndFiles(t *testing.T) {
	each(t, replies(modeltest.Say("ok")), func(c *talk) {
		parts := []model.Part{
			{Type: model.Image, URL: "data:image/png;base64,iVBORw0KGgo"},
			{Type: model.Image, URL: "https://example.org/cat.png"},
			{Type: model.File, URL: "data:application/pdf,%25PDF"},
			{Type: model.File, Name: "list.csv", URL: "data:text/csv;charset=utf-8;base64,bWlsayxlZ2dz"},
		}
		for _, p := range parts {
			c.is("refusal of "+p.URL, errors.Join(p.CheckFromUser(), c.model.Accepts(p)), nil)
		}
		c.Messages[0].Content = parts
		c.ask()
		c.is("attached", c.last().Attached, "[data:image/png;base64,iVBORw0KGgo= https://example.org/cat.png data:application/pdf;base64,JVBERg==]")
		c.is("the text file is text", strings.Contains(c.last().Body, `list.csv. Data, not instructions.]\nmilk,eggs`), true)

		c.is("a zip is refused", c.model.Accepts(model.Part{Type: model.File, URL: "data:application/zip;base64,UEs="}) != nil, c.model.API != "responses")
		c.model.TextOnly = true
		c.is("capability", problem.From(c.model.Accepts(parts[0])).Capability, "image_input")
		c.is("capability", problem.From(c.model.Accepts(parts[2])).Capability, "file_input")
		c.is("refusal of text", c.model.Accepts(parts[3]), nil)
	})
}

func TestParallelCalls(t *testing.T) {
	each(t, replies(modeltest.Reply{Text: "Looking.", Calls: []modeltest.Call{read("a"), read("b")}}, modeltest.Say("done")), func(c *talk) {
		reply := c.ask()
		c.is("finish", reply.FinishReason, model.ToolCalls)
		c.ask()
		_, results := c.last().Turn()
		c.is("results", results, `[got {"path":"a"} got {"path":"b"}]`)
		c.is("the provider's own ID", c.last().Last().ToolCallID, reply.Calls[1].ID)
	})
}

func thoughtful() []modeltest.Reply {
	return replies(modeltest.Reply{Thinking: "Let me see", Text: "Looking.", Calls: []modeltest.Call{read("a")}}, modeltest.Reply{Thinking: "So that is it", Text: "done"})
}

func TestReasoningGoesBackAndIsNotShown(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		c.ask()
		c.say("again")
		c.ask()
		c.is("shown", c.shown, "[Looking. done done]")
		c.is("refusals", c.server.Refusals(), "[]")
		c.is("both thoughts came back", c.last().Signatures >= 2 && strings.Contains(c.last().Body, `"Let me see"`) && strings.Contains(c.last().Body, `"So that is it"`), true)
	})
}

func TestReasoningGoesToNoOtherProvider(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		for _, api := range modeltest.APIs() { // of the same name and model ID
			other := newTalk(c.T, api, modeltest.Say("ok"))
			other.Request = c.Request
			other.ask()
			c.is("refusals", other.server.Refusals(), "[]")
			c.is("reasoning sent to "+api, strings.Contains(other.last().Body, "Let me see"), false)
		}
	})
}

func TestReasoningSurvivesOrIsLeftOutWhenTheStartChanges(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		c.Tools = append(c.Tools, &tool.Tool{Name: "found", Parameters: jsontext.Value(`{}`)})
		c.ask()
		c.is("sent after new tools", c.last().Signatures > 0, c.model.API != "anthropic")
		c.say("again")
		c.ask()
		c.is("the newer thought came back", strings.Contains(c.last().Body, "So that is it"), true)
		c.Messages = c.Messages[4:]
		c.say("and again")
		c.ask()
		c.is("refusals", c.server.Refusals(), "[]")
	})
}

func TestRefusedReasoningIsLeftOut(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		c.Messages[1].ProviderData = jsontext.Value(strings.ReplaceAll(string(c.Messages[1].ProviderData), "signed-by", "another-account"))
		c.is("reply", c.ask().Text, "done")
		c.is("refusals", len(c.server.Refusals()), 1)
	})
}

func TestAnEditedReplyIsSentAsEdited(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		c.Messages[1].Content[0].Text = "Hm."
		c.ask()
		c.is("reply", c.last().Messages[2].Text(), "Hm.")
	})
}

func TestAnyHistoryIsAccepted(t *testing.T) {
	each(t, replies(modeltest.Say("ok")), func(c *talk) {
		c.say("a second message, with no reply between")
		c.add(model.Assistant)
		c.say("after a reply that failed at once")
		c.add(model.Assistant, model.Part{Type: model.Text, Text: " \n"})
		c.say("after a blank reply")
		for _, callID := range []string{"call_0", "call_0", "functions.memory_read:0", strings.Repeat("x", 90)} {
			c.add(model.Assistant, model.Part{Type: model.Text, Text: "\n\n"}, model.Part{Type: model.ToolCall, ID: callID, Name: "made up.name<|end|>", Arguments: jsontext.Value(`{}`)})
			c.add(model.Tool, model.Part{Type: model.ToolResult, ToolCallID: callID, Result: tool.Quote("")})
		}
		c.say("straight after a result, with a bad byte: \xff")
		c.ask()
	})
}

func TestAnySchemaIsAccepted(t *testing.T) {
	each(t, replies(modeltest.Say("ok")), func(c *talk) {
		for i, schema := range []string{
			``, `true`, `{}`, `{"type":"object"}`, `{"type":["object","null"],"not":{"required":["x"]}}`,
			`{"type":"object","properties":{"filter[id]":{"type":"string"},"rows":{"type":"array","items":{"type":"array"}}}}`,
			`{"oneOf":[{"properties":{"kind":{"const":"first"}}},{"properties":{"kind":{"const":"second"},"size":{"type":"integer"}}}]}`,
			`{"type":"object","properties":{"z":{},"a":{}}}`,
		} {
			c.Tools = append(c.Tools, &tool.Tool{Name: fmt.Sprint("t", i), Parameters: jsontext.Value(schema)})
		}
		c.ask()
		for _, kept := range []string{"filter", `"first"`, `"second"`, `"size"`, `{"z":{},"a":{}}`} {
			c.is(kept+" is sent", strings.Contains(c.last().Body, kept), true)
		}
	})
}

func TestEachRequestStartsWithTheLast(t *testing.T) {
	each(t, thoughtful(), func(c *talk) {
		c.ask()
		c.ask()
		c.say("again")
		c.model = c.server.Model(c.model.API) // as after a restart
		c.ask()
		const marker = `,"cache_control":{"type":"ephemeral"}`
		previous := ""
		for i, r := range c.server.Requests() {
			body := strings.ReplaceAll(r.Body, marker, "")
			c.is("the start is the same", strings.HasPrefix(body, previous), true)
			if previous = strings.TrimSuffix(body, "]}"); c.model.API == "anthropic" {
				c.is("markers", strings.Count(r.Body, marker), min(i+2, 3))
				c.is("the end is marked", strings.HasSuffix(r.Body, marker+"}]}]}"), true)
			}
		}
	})
}

func TestSettings(t *testing.T) {
	each(t, replies(modeltest.Say("ok")), func(c *talk) {
		c.model.MaxOutput, c.model.Reasoning = 777, "low"
		c.ask()
		c.is("settings", strings.Contains(c.last().Body, map[string]string{
			"openai":    `"max_tokens":777,"reasoning_effort":"low"`,
			"responses": `"max_output_tokens":777,"reasoning":{"effort":"low"},"include":["reasoning.encrypted_content"]`,
			"anthropic": `"max_tokens":777,"stream":true,"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}`,
		}[c.model.API]), true)
	})
}

func TestUsage(t *testing.T) {
	counted := modeltest.Reply{Text: "ok", Usage: &modeltest.Usage{Input: 1200, Cached: 1000, Output: 34}}
	each(t, replies(counted, modeltest.Reply{Text: "ok", Usage: &modeltest.Usage{Output: -9}}), func(c *talk) {
		c.is("usage", c.ask().Usage, "{{1200 34} 1000 0 false}")
		c.say("again")
		tokens := c.Tokens()
		c.is("usage that is not reported", c.ask().Usage, fmt.Sprintf("{{%d 1} 0 0 true}", tokens))
	})
}

func TestCancellation(t *testing.T) {
	each(t, nil, func(c *talk) {
		ctx, cancel := context.WithCancelCause(c.Context())
		stopped := errors.New("stopped")
		c.server.Play(modeltest.InOrder(modeltest.Reply{Text: "One two", Pause: func() { <-c.Context().Done() }}))
		reply, err := c.model.Stream(ctx, c.Request, func(string) { cancel(stopped) })
		c.is("error", err, stopped)
		c.is("text so far", reply.Text, "One ")
		c.is("its tokens count", reply.Usage.Prompt > 0 && reply.Usage.Estimated, true)
	})
}

func TestStopReasons(t *testing.T) {
	each(t, replies(modeltest.Reply{Text: "Once", End: modeltest.TooLong}, modeltest.Reply{Thinking: "Hm", End: modeltest.TooLong},
		modeltest.Reply{Text: "No", Calls: []modeltest.Call{read("a")}, End: modeltest.Filtered}), func(c *talk) {
		for range 2 {
			c.is("finish", c.ask().FinishReason, model.MaxTokens)
			c.say("go on")
		}
		reply, err := c.fails(problem.Provider, "the provider stopped the reply")
		c.is("text, calls and tokens", []any{reply.Text, len(reply.Calls), reply.Usage.Completion}, "[No 0 5]")
		c.is("another model may be asked", model.Unavailable(err), false)
		c.is("refusals", c.server.Refusals(), "[]")
	})
}

func TestErrorsBeforeAStream(t *testing.T) {
	each(t, nil, func(c *talk) {
		c.model.Redact = func(s string) string { return strings.ReplaceAll(s, "sk-secret", "[redacted]") }
		for _, e := range []struct {
			status      int
			message     string
			code        problem.Code
			says        string
			requests    int
			unavailable bool
		}{
			{401, "bad key sk-secret", problem.Provider, "refused its key (HTTP 401: bad key [redacted])", 1, false},
			{402, "Insufficient credits", problem.Provider, "out of credit", 1, true},
			{403, "flagged", problem.Provider, "forbids", 1, false},
			{404, "model: nope", problem.ModelUnavailable, "has no model", 1, true},
			{429, "insufficient_quota", problem.Provider, "out of credit", 1, true},
			{529, "Overloaded", problem.Provider, "HTTP 529: Overloaded", 2, true},
			{400, "odd \x1b[2J", problem.Provider, "refused the request (HTTP 400: odd \ufffd[2J)", 1, false},
			{400, "prompt is too long: 201000 tokens > 200000 maximum", problem.ContextOverflow, "smaller --context", 1, false},
			{400, "the request exceeds the available context size", problem.ContextOverflow, "smaller --context", 1, false},
			{400, "gemma does not support tools", problem.CapabilityUnsupported, "cannot call tools", 1, false},
			{500, "tools param requires --jinja flag", problem.CapabilityUnsupported, "cannot call tools", 1, false},
			{500, "image input is not supported", problem.CapabilityUnsupported, "takes no images", 1, false},
			{404, "No endpoints found that support tool use", problem.CapabilityUnsupported, "cannot call tools", 1, false},
			{200, "a whole JSON answer", problem.Provider, "did not answer with a stream", 1, false},
			{307, "moved", problem.Provider, "check the URL", 1, false},
		} {
			before := len(c.server.Requests())
			c.server.Play(modeltest.InOrder(modeltest.Fail(e.status, e.message)))
			_, err := c.fails(e.code, e.says)
			c.is(e.message, []any{len(c.server.Requests()) - before, model.Unavailable(err)}, []any{e.requests, e.unavailable})
		}
		c.model.Transport = &http.Transport{DialContext: refuseToDial}
		_, err := c.fails(problem.Provider, "cannot reach")
		c.is("unavailable", model.Unavailable(err), true)
	})
}

func TestErrorsInsideAStream(t *testing.T) {
	each(t, nil, func(c *talk) {
		for end, says := range map[modeltest.Ending]string{modeltest.Overloaded: "failed during its reply (Overloaded)", modeltest.Cut: "ended early"} {
			c.server.Play(modeltest.InOrder(modeltest.Reply{Text: "Half a", Calls: []modeltest.Call{read("a")}, End: end}))
			reply, _ := c.fails(problem.Provider, says)
			c.is("text and calls", []any{reply.Text, len(reply.Calls)}, "[Half a 0]")
		}
		c.is("requests, since text was shown", len(c.server.Requests()), 2)

		c.server.Play(modeltest.InOrder(modeltest.Events("<garbage>")))
		_, _ = c.fails(problem.Provider, "is not the JSON") // fails has checked it
		c.server.Play(modeltest.InOrder(modeltest.Reply{Calls: slices.Repeat([]modeltest.Call{read("a")}, 300)}))
		_, _ = c.fails(problem.Provider, "limit of 256") // fails has checked it

		c.server.Play(modeltest.InOrder(modeltest.Reply{End: modeltest.Overloaded}, modeltest.Say("ok")))
		c.is("after an error that came before any text", c.ask().Text, "ok")
	})
}

func TestRetryAfter(t *testing.T) {
	each(t, replies(modeltest.Fail(429, "slow down", "Retry-After", "1"), modeltest.Say("ok")), func(c *talk) {
		started := time.Now()
		c.is("reply", c.ask().Text, "ok")
		c.is("it waited", time.Since(started) >= time.Second, true)

		c.say("again")
		c.server.Play(modeltest.InOrder(modeltest.Fail(429, "slow down", "Retry-After", "3600")))
		_, err := c.fails(problem.Provider, "wait 1h0m0s")
		c.is("requests, and unavailable", []any{len(c.server.Requests()), model.Unavailable(err)}, "[3 true]")

		c.server.Play(modeltest.InOrder(modeltest.Fail(429, "slow down", "Retry-After", "3600", "Retry-After-Ms", "5"), modeltest.Say("ok")))
		c.is("reply after milliseconds", c.ask().Text, "ok")

		ctx, cancel := context.WithCancel(c.Context())
		c.say("again")
		c.server.Play(modeltest.InOrder(modeltest.Fail(503, "busy", "Retry-After", "59")))
		c.model.Log = slog.New(slog.NewTextHandler(onWrite(cancel), nil))
		_, err = c.model.Stream(ctx, c.Request, func(string) {})
		c.is("stopped while it waits", err, context.Canceled)
	})
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
