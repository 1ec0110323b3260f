package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/usage"
)

// addProfile adds a model with a scripted server of its own, which must never have to refuse a request.
func (o *owner) addProfile(name, api string, script modeltest.Script, flags ...string) *modeltest.Server {
	o.t.Helper()
	s := modeltest.New(script)
	o.t.Cleanup(func() {
		if s.Close(); len(s.Refusals()) > 0 {
			o.t.Errorf("%s refused: %v", name, s.Refusals())
		}
	})
	o.startWith(modelKey, append([]string{"model", "add", name, "--api", api, "--url", s.URL, "--model", "scripted", "--context", "100000", "--key-stdin"}, flags...)...).exits(0)
	return s
}

// onEveryAPI runs a test with a new owner for each adapter.
func onEveryAPI(t *testing.T, test func(t *testing.T, o *owner, api string)) {
	t.Parallel()
	for _, api := range modeltest.APIs() {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			test(t, newOwner(t, nil), api)
		})
	}
}

func newestRequest(s *modeltest.Server) modeltest.Request { return s.Requests()[len(s.Requests())-1] }

func TestHiIsSmallOnEveryAPI(t *testing.T) {
	onEveryAPI(t, func(t *testing.T, o *owner, api string) {
		o.model = o.addProfile("test", api, modeltest.InOrder(modeltest.Say("Hello.")))
		equal(t, "reply", result[answer](o, "ask", "hi").Text, "Hello.")
		r := newestRequest(o.model)
		if t.Logf("%s: %d bytes", r.API, len(r.Body)); len(r.Body) > 4500 {
			t.Errorf("the request is over 4,500 bytes:\n%s", r.Body)
		}
		equal(t, "API", r.API, api)
		if api == "anthropic" {
			equal(t, "key", r.Header.Get("X-Api-Key"), modelKey)
		} else {
			equal(t, "key", r.Header.Get("Authorization"), "Bearer "+modelKey)
		}
		o.keepsSecret(modelKey)
	})
}

func TestF5TwoCallsAtIndexZeroAreTwoCalls(t *testing.T) {
	t.Parallel()
	chunk := func(name string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":%q,"function":{"name":"memory_write","arguments":%q}}]}}]}`,
			name, `{"path":"files/`+name+`.md","content":"note `+name+`"}`)
	}
	o := newOwner(t, modeltest.InOrder(modeltest.Events(chunk("a"), chunk("b"), "[DONE]"), modeltest.Say("Both are written.")))
	equal(t, "reply", result[answer](o, "ask", "write two notes").Text, "Both are written.")
	equal(t, "notes", o.read("files/a.md")+", "+o.read("files/b.md"), "note a, note b")
}

func TestF6SignaturesGoBackToTheirProviderAlone(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/a.md", "a note")
	servers := map[string]*modeltest.Server{}
	for _, api := range modeltest.APIs() {
		servers[api] = o.addProfile(api, api, func(r modeltest.Request) modeltest.Reply {
			reply := modeltest.Steps(modeltest.Call{Name: "memory_read", Arguments: `{"path":"files/a.md"}`})(r)
			reply.Thinking = "Thought of " + api
			return reply
		})
	}
	conversationID := ""
	for round := range 2 {
		for turn, api := range modeltest.APIs() { // each ask is a new process, so it has only what was stored
			o.ok("model", "use", api)
			got := result[answer](o, "ask", "--conversation", conversationID, "read it")
			conversationID = got.ConversationID
			contains(t, got.Text, "a note")
			body := newestRequest(servers[api]).Body
			equal(t, "turns sent to "+api, strings.Count(body, "read it"), 3*round+turn+1)
			equal(t, "its own thoughts", strings.Count(body, "Thought of "+api), 2*round+1)
			equal(t, "all thoughts", strings.Count(body, "Thought of "), 2*round+1)
		}
	}
	// The same name and model ID, at another provider.
	other := o.addProfile("anthropic", "anthropic", modeltest.InOrder(modeltest.Say("ok")))
	o.ok("ask", "--conversation", conversationID, "and you?")
	equal(t, "signatures", newestRequest(other).Signatures, 0)
}

func TestF7ACallAsTextOrBrokenJSONIsNeitherRunNorShown(t *testing.T) {
	onEveryAPI(t, func(t *testing.T, o *owner, api string) {
		const wrong = `{"path": "files/wrong.md", "content": "x"}`
		s := o.addProfile("test", api, modeltest.InOrder(
			modeltest.Say(`<tool_call>{"name": "memory_write", "arguments": `+wrong+`}</tool_call>`),
			modeltest.Use("memory_write", wrong[:len(wrong)-1]),
			modeltest.Say("```json\n"+`{"name": "memory_write", "parameters": `+wrong+"}\n```"),
			modeltest.Use("memory_write", `{"path":"files/right.md","content":"x"}`),
			modeltest.Say("Written."),
		))
		equal(t, "what is shown", o.ok("ask", "write a note"), "Written.\n")
		contains(t, s.Requests()[1].Last().Text(), "wrote a tool call as text")
		contains(t, s.Requests()[2].Last().Text(), "not one valid JSON object")
		files := o.ok("tool", "call", "memory_list", `{"path":"files"}`)
		contains(t, files, "right.md")
		equal(t, "the text was run", strings.Contains(files, "wrong.md"), false)
	})
}

func TestF8AModelThatLoopsIsStoppedAndTheOwnerTold(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.InOrder(modeltest.Use("memory_list", `{"path":"files"}`)))
	id := decode[answer](t, o.start("--json", "ask", "go").exits(1, "step_limit", "model_calls_per_turn").stdout.String()).ConversationID
	equal(t, "model calls", len(o.model.Requests()), 50)
	contains(t, o.ok("inbox"), id, "after 50 model calls")

	o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), "per_turn: 50", "per_turn: 60", 1))
	o.start("ask", "--conversation", id, "go on").exits(1, "after 60 model calls")
	equal(t, "model calls", len(o.model.Requests()), 110)
}

func TestF8TheDaysTokensStopAnAgentAndTheOwnerIsTold(t *testing.T) {
	t.Parallel()
	costly := modeltest.Use("memory_list", `{"path":"files"}`)
	costly.Usage = &modeltest.Usage{Input: 2_000_000, Cached: 1_000_000, Output: 100}
	o := newOwner(t, nil)
	o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), `time_zone: ""`, "time_zone: "+zoneAtNoon(), 1))
	o.model = o.addProfile("test", "anthropic", modeltest.InOrder(costly), "--price-input", "3", "--price-cached", "0.30", "--price-output", "15")
	for range 2 {
		o.start("--json", "ask", "go").exits(1, "token_limit", "6000300 tokens today")
		equal(t, "model calls", len(o.model.Requests()), 3)
	}
	equal(t, "notices", strings.Count(o.ok("inbox"), "tokens today"), 1)

	rows := result[[]usage.Row](o, "usage")
	equal(t, "usage", fmt.Sprintln(len(rows), rows[0].Agent, rows[0].Calls, rows[0].Prompt, rows[0].Cached, rows[0].Completion, rows[0].Cost), "1 assistant 3 6000000 3000000 300 9.9045\n")
	contains(t, o.ok("usage"), "assistant", "Total", "9.9045 USD")
	equal(t, "another agent's", o.ok("--json", "usage", "--agent", "other"), "[]\n")
	o.start("usage", "--days", "0").exits(2, "days must be")

	o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), "5000000", "9000000", 1))
	o.model.Play(modeltest.InOrder(modeltest.Say("Back.")))
	equal(t, "reply", result[answer](o, "ask", "hi").Text, "Back.")
	s := o.serve()
	s.answers(http.StatusForbidden, http.MethodGet, "/usage", "")
	contains(t, s.as(o.ownerToken()).answers(http.StatusOK, http.MethodGet, "/usage", ""), `"calls":4`)
}

// zoneAtNoon keeps a test that counts a day's tokens away from midnight.
func zoneAtNoon() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func TestAFallbackAnswersOnlyIfConfigured(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	down := modeltest.InOrder(modeltest.Fail(http.StatusTooManyRequests, "slow down", "Retry-After", "600"))
	o.addProfile("main", "anthropic", down)
	spare := o.addProfile("spare", "responses", modeltest.InOrder(modeltest.Say("From the spare.")))
	o.start("ask", "hi").exits(1, "limiting requests", "wait 10m0s")
	equal(t, "requests to a model that is no fallback", len(spare.Requests()), 0)

	o.addProfile("main", "anthropic", down, "--fallback", "spare")
	o.start("ask", "hi").exits(0, "From the spare.", `The fallback "spare" takes this turn`, "slow down")
	equal(t, "whose tokens", result[[]usage.Row](o, "usage")[0].Provider, "spare")
	_, stream := o.serve().send("", "hi")
	equal(t, "first event", events(t, stream)[0].Name(), "fallback")
}

func TestAMissingAbilityIsNamed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	seeing := o.addProfile("seeing", "anthropic", modeltest.InOrder(modeltest.Say("A cat.")))
	o.addProfile("blind", "openai", modeltest.InOrder(modeltest.Fail(http.StatusBadRequest, "gemma does not support tools")), "--text-only")
	s := o.serve()
	const image = `{"content":[{"type":"image","url":"data:image/png;base64,iVBORw0KGgo="}]}`
	contains(t, s.answers(http.StatusOK, http.MethodPost, "/conversations/messages", image), "cat.")
	equal(t, "images sent", len(newestRequest(seeing).Attached), 1)
	contains(t, s.answers(http.StatusUnprocessableEntity, http.MethodPost, "/conversations/messages", strings.Replace(image, "png", "tiff", 1)), `"capability":"image_input"`, "image/tiff")
	contains(t, s.answers(http.StatusBadRequest, http.MethodPost, "/conversations/messages", strings.Replace(image, "iVB", "!!!", 1)), "cannot be read")

	o.ok("model", "use", "blind")
	contains(t, s.answers(http.StatusUnprocessableEntity, http.MethodPost, "/conversations/messages", image), "capability_unsupported", `"capability":"image_input"`)
	o.start("--json", "ask", "hi").exits(1, "capability_unsupported", `"capability": "tool_use"`)
}

func TestALargeResultDoesNotEndASmallModelsTurn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/long.md", strings.Repeat("A line of a long note.\n", 1000))
	for i := range 100 {
		o.write(fmt.Sprintf("files/many/%d%s.md", i, strings.Repeat("x", 100)), "")
	}
	s := o.addProfile("small", "openai", modeltest.Steps(modeltest.Call{Name: "memory_read", Arguments: `{"path":"files/long.md"}`}), "--context", "4096")
	contains(t, o.ok("ask", "read it"), "A line of a long note.", `"next_offset":`)
	s.Play(modeltest.Steps(modeltest.Call{Name: "memory_list", Arguments: `{"path":"files/many"}`}))
	contains(t, o.ok("ask", "list them"), "For the rest, use memory_read")
}

func TestF1TurnsThatNoLongerFitAreKeptAndCanBeSearched(t *testing.T) {
	onEveryAPI(t, func(t *testing.T, o *owner, api string) {
		o.write("files/a.md", "The locker's code is 7741.")
		o.model = o.addProfile("small", api, func(r modeltest.Request) (reply modeltest.Reply) {
			switch said, results := r.Turn(); {
			case said == "read it" && results == nil:
				reply = modeltest.Use("memory_read", `{"path":"files/a.md"}`)
			case said == "what was the code?":
				reply = modeltest.Steps(modeltest.Call{Name: "conversation_search", Arguments: `{"query":"locker code"}`})(r)
			default:
				reply = modeltest.Say("Noted.")
			}
			reply.Thinking = "Let me think."
			return reply
		}, "--context", "6000")
		s := o.serve()
		id, stream := s.send("", "read it")
		replyOf(t, stream)
		equal(t, "search is offered while all fits", strings.Contains(newestRequest(o.model).Body, "conversation_search"), false)
		const turns = 20
		var notice event.ContextNotice
		for i := range turns {
			_, stream = s.send(id, fmt.Sprint("turn ", i+1, strings.Repeat(" and so on", 100)))
			notice, _ = events(t, stream)[0].(event.ContextNotice)
		}
		last := newestRequest(o.model)
		contains(t, last.Messages[1].Text(), fmt.Sprint("turn ", notice.Omitted, " and"))
		contains(t, strings.Join(last.ToolNames(), " "), "conversation_search")
		equal(t, "the first turn is sent", strings.Contains(last.Body, "7741"), false)

		o.start("ask", "--conversation", id, "what was the code?").exits(0, "code is 7741", "no longer fit")
		saved := strings.Split(strings.TrimSpace(o.read("conversations/"+id+".jsonl")), "\n")
		equal(t, "turns on the disk", strings.Count(strings.Join(saved, ""), `"text":"turn `), turns)
		contains(t, saved[len(saved)-2], "7741", `"origins":["owner:files"]`)

		equal(t, "found from another conversation", strings.Contains(o.ok("ask", "what was the code?"), "7741"), false)
		o.start("tool", "call", "conversation_search", `{"query":"code"}`).exits(1, "only during a turn")
	})
}
