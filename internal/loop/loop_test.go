package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// rig is a conversation in memory with a scripted model.
type rig struct {
	*testing.T
	server  *modeltest.Server
	model   *model.Model
	history []*model.Message
	// The rest is of the last turn.
	shown  string
	events []event.Event
	called []string
	onCall func()
}

func newRig(t *testing.T, replies ...modeltest.Reply) *rig {
	r := &rig{T: t, server: modeltest.New(modeltest.InOrder(replies...)), onCall: func() {}}
	t.Cleanup(r.server.Close)
	r.model = r.server.Model("openai")
	return r
}

func text(s string) model.Part { return model.Part{Type: model.Text, Text: s} }

func (r *rig) send(parts ...model.Part) (event.Done, error) { return r.sendWith(r.Context(), parts...) }

func (r *rig) sendWith(ctx context.Context, parts ...model.Part) (event.Done, error) {
	r.history, r.shown, r.events, r.called = append(r.history, NewMessage(model.User, parts...)), "", nil, nil
	tools := []*tool.Tool{{Name: "memory_read", Parameters: jsontext.Value(`{"type":"object","properties":{}}`)}}
	return Run(ctx, Turn{
		Model: r.model, History: r.history,
		Prompt:   func([]*model.Message, int) model.Request { return model.Request{System: "Be brief.", Tools: tools} },
		SourceOf: func(string) string { return "memory" },
		Call: func(_ context.Context, call model.Part) (*model.Message, error) {
			r.called = append(r.called, string(call.Arguments))
			r.onCall()
			return Result(call.ID, tool.Quote("a note"), false), nil
		},
		Save:  func(m *model.Message) error { r.history = append(r.history, m); return nil },
		Meter: Meter{Admit: func(int) error { return nil }, Record: func(*model.Model, model.Usage) error { return nil }},
		Emit: func(e event.Event) {
			if delta, ok := e.(event.TextDelta); ok {
				r.shown += delta.Content
			} else {
				r.events = append(r.events, e)
			}
		},
	})
}

func (r *rig) ok(parts ...model.Part) event.Done {
	r.Helper()
	done, err := r.send(parts...)
	if err != nil {
		r.Fatal(err)
	}
	return done
}

func (r *rig) fails(phrase string, parts ...model.Part) problem.Error {
	r.Helper()
	_, err := r.send(parts...)
	if err == nil || !strings.Contains(err.Error(), phrase) {
		r.Fatalf("got %v, want %q", err, phrase)
	}
	return *problem.From(err)
}

func (r *rig) last() modeltest.Request { return r.server.Requests()[len(r.server.Requests())-1] }

func (r *rig) is(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func read(arguments ...string) (reply modeltest.Reply) {
	for _, a := range arguments {
		reply.Calls = append(reply.Calls, modeltest.Call{Name: "memory_read", Arguments: a})
	}
	return reply
}

func TestCallsAreMadeInOrderAndTokensAddUp(t *testing.T) {
	r := newRig(t, read(`{"n": 1}`, ``), modeltest.Say("done"))
	done := r.ok(text("hi"))
	r.is("calls", r.called, `[{"n":1} {}]`)
	r.is("done", done, event.Done{FinishReason: model.Stop, MessageID: r.history[4].ID, Usage: event.Usage{Prompt: 20, Completion: 10}})
}

func TestBrokenArgumentsAreNeverRun(t *testing.T) {
	cutShort := read(`{"whole":true}`, ``)
	cutShort.End = modeltest.TooLong
	r := newRig(t, read(`{"n":`, `[1]`, `{"n":1}{"n":2}`, `{"n":1,"n":2}`, strings.Repeat(`{"a":`, 200)+"1"+strings.Repeat("}", 200)), cutShort, modeltest.Say("done"))
	r.ok(text("hi"))
	r.is("calls", r.called, `[{"whole":true}]`)
	r.is("times the model was told", strings.Count(r.last().Body, "so the call was not made"), 6)
}

func TestAStoppedTurnAnswersItsCalls(t *testing.T) {
	r := newRig(t, read(`{"n":1}`, `{"n":2}`), modeltest.Say("ok"))
	ctx, cancel := context.WithCancel(t.Context())
	r.onCall = cancel
	_, err := r.sendWith(ctx, text("hi"))
	r.is("cancelled", errors.Is(err, context.Canceled), true)
	r.is("calls", r.called, `[{"n":1}]`)
	r.ok(text("go on"))
}

func TestAFailedReplyKeepsItsTextAndNoCall(t *testing.T) {
	broken := read(`{}`)
	broken.Text, broken.End = "Half", modeltest.Cut
	r := newRig(t, broken, modeltest.Say("ok"))
	r.fails("broke off", text("hi"))
	r.is("saved", []any{r.history[1].Text(), r.history[1].Incomplete, len(r.history[1].Calls()), r.called}, "[Half true 0 []]")
	r.ok(text("go on"))
}

func TestACallWrittenAsTextIsHeldBack(t *testing.T) {
	const call = `{"name": "memory_read", "arguments": {"path": "a"}}`
	long := "{\n" + strings.Repeat(`"key": "value",`+"\n", 30) + "}"
	for reply, shown := range map[string]string{
		call: "", "[" + call + "]": "", call[:len(call)-5]: "",
		"```json\n" + call + "\n```":                          "",
		"I will look.\n" + call:                               "I will look.\n",
		"One moment. <tool_call>\n" + call + "\n</tool_call>": "One moment. ",
		"<function=memory_read>\n<parameter=path>a":           "",
		`[TOOL_CALLS]memory_read{"path":"a"}`:                 "",
		// These are not calls.
		call + "\nThat is how a call looks.":                    "all",
		"Write `<tool_call>` before memory_read.":               "all",
		`{"name": "Ada", "arguments": ["cheap"]}`:               "all",
		`{"tool": "memory_read", "uses": 3}`:                    "all",
		"a < b, [x](y), {z} and `memory_read` <fun":             "all",
		"```go\nfunc f() { memory_read(\"arguments\") }\n```\n": "all",
		long: "all",
	} {
		for _, size := range []int{1, 7, len(reply)} {
			got := ""
			g := &gate{tools: []*tool.Tool{{Name: "memory_read"}}, show: func(s string) { got += s }}
			for piece := range slices.Chunk([]byte(reply), size) {
				g.write(string(piece))
			}
			if reply == long && got != long {
				t.Errorf("plain JSON is not streamed: %q", got)
			}
			if !g.isCall() {
				if g.flush(); got == reply {
					got = "all"
				}
			}
			if got != shown {
				t.Errorf("%q in pieces of %d: shown %q, want %q", reply, size, got, shown)
			}
		}
	}
}

func TestAModelThatOnlyWritesCallsAsTextIsStopped(t *testing.T) {
	r := newRig(t, modeltest.Say(`<tool_call>{"name":"memory_read"}</tool_call>`))
	r.is("capability", r.fails("as text", text("hi")).Capability, "tool_use")
	r.is("requests, calls and text", []any{len(r.server.Requests()), r.called, r.shown}, "[3 [] ]")
}

func TestOldTurnsAreLeftOutWholeAndSeldom(t *testing.T) {
	r := newRig(t)
	r.server.Play(modeltest.Steps(modeltest.Call{Name: "memory_read", Arguments: "{}"}))
	r.model.Context = 4000
	starts := map[string]bool{}
	for i := range 100 {
		r.ok(text(fmt.Sprintf("%d %s", i, strings.Repeat("word ", 40))))
		r.history = append(r.history, Notice("a notice starts no turn"))
		first, omitted := r.last().Messages[1].Text(), 0
		for _, e := range r.events {
			if notice, ok := e.(event.ContextNotice); ok {
				omitted = notice.Omitted
			}
		}
		r.is("the first turn that is sent", strings.Fields(first)[0], omitted)
		starts[first] = true
	}
	r.is(fmt.Sprint(len(starts), " different starts are few"), len(starts) > 5 && len(starts) < 20, true)
	r.is("code", r.fails("send less", text(strings.Repeat("word ", 4000))).Code, problem.ContextOverflow)
	r.ok(text("the next one fits"))
}

func TestMoreIsLeftOutIfTheProviderCountsMore(t *testing.T) {
	r := newRig(t)
	r.model.Context = 4000
	r.server.Play(func(q modeltest.Request) modeltest.Reply {
		if len(q.Body) > 7000 {
			return modeltest.Fail(400, "maximum context length exceeded")
		}
		return modeltest.Say("ok")
	})
	for range 12 {
		r.ok(text(strings.Repeat("7", 1000)))
	}
	r.is("event", r.events[len(r.events)-1].Name(), "context_notice")
	r.is("code", r.fails("does not fit", text(strings.Repeat("7", 8000))).Code, problem.ContextOverflow)
}

func TestAnImageNeverEndsAConversation(t *testing.T) {
	image := func(name string) model.Part { return model.Part{Type: model.Image, URL: "https://example.org/" + name} }
	r := newRig(t, modeltest.Say("ok"), modeltest.Fail(503, "busy", "Retry-After", "999"), modeltest.Fail(400, "cannot fetch it"), modeltest.Say("ok"),
		modeltest.Fail(500, "image input is not supported"), modeltest.Say("ok"))
	r.ok(image("good"))
	r.fails("busy", image("unlucky"))
	r.fails("cannot fetch", image("bad"))
	r.ok(text("go on"))
	r.is("after one was refused", r.last().Attached, "[https://example.org/good https://example.org/unlucky]")
	r.is("capability", r.fails("takes no images", text("go on")).Capability, "image_input")
	r.ok(text("go on"))
	r.is("after all were", r.last().Attached, "[]")

	other := newRig(t, modeltest.Say("ok"))
	other.history = r.history
	other.ok(text("and you?"))
	r.is("images for another model", len(other.last().Attached), 3)
	other.model.TextOnly = true
	other.ok(text("and now?"))
	r.is("images for one that takes text only", other.last().Attached, "[]")
}

func TestFallback(t *testing.T) {
	down := modeltest.Fail(503, "down", "Retry-After", "999")
	r, spare := newRig(t, down), newRig(t, read("{}"), modeltest.Say("from the spare"))
	r.fails("down", text("with none configured"))

	spare.model = spare.server.Model("anthropic")
	r.model.Fallback, r.model.Next = "spare", func() (*model.Model, error) { return spare.model, nil }
	spare.model.Name, spare.model.Fallback, spare.model.Next = "spare", "test", func() (*model.Model, error) { return r.model, nil }
	r.ok(text("hi"))
	r.is("reply", []string{r.events[0].Name(), r.shown, r.history[len(r.history)-1].Provider}, "[fallback from the spare spare]")
	r.is("requests to the first, one a turn", len(r.server.Requests()), 2)

	spare.model.TextOnly = true
	r.fails("fallback cannot answer either", model.Part{Type: model.Image, URL: "https://example.org/a"})
	for phrase, reply := range map[string]modeltest.Reply{
		"refused its key": modeltest.Fail(401, "no"), "refused the request": modeltest.Fail(400, "no"),
		"stopped the reply": {End: modeltest.Filtered}, "broke off": {Text: "Half", End: modeltest.Cut},
	} {
		r.server.Play(modeltest.InOrder(reply))
		r.fails(phrase, text("hi"))
	}
	r.is("requests to the spare", len(spare.server.Requests()), 2)

	r.server.Play(modeltest.InOrder(down))
	spare.server.Play(modeltest.InOrder(down))
	r.fails(`"spare" failed`, text("they name each other"))
}
