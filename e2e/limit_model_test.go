package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestLimitsOfAnAgent(t *testing.T) {
	o, n := atLimit(t, "Model calls in one turn; model tokens a day for one agent", echo)
	steps := func(calls int) {
		o.model.Play(modeltest.Steps(slices.Repeat([]modeltest.Call{{Name: "auth_whoami", Arguments: "{}"}}, calls-1)...))
	}
	raise := func(from, to int) {
		o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), fmt.Sprintf(": %d\n", from), fmt.Sprintf(": %d\n", to), 1))
	}
	steps(n[0])
	o.ok("ask", "go")
	steps(n[0] + 1)
	o.start("ask", "go").exits(1, "50", "model_calls_per_turn")
	equal(t, "model calls", len(o.model.Requests()), 2*n[0])
	raise(n[0], n[0]+1)
	o.ok("ask", "go")

	spend := func(tokens int) {
		o.model.Play(modeltest.InOrder(modeltest.Reply{Text: "Yes.", Usage: &modeltest.Usage{Input: tokens - 1, Output: 1}}))
	}
	o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), `time_zone: ""`, "time_zone: "+zoneAtNoon(), 1))
	o.ok("agent", "new", "other")
	spend(n[1] - 2)
	o.ok("ask", "--agent", "other", "go")
	spend(2)
	o.ok("ask", "--agent", "other", "go")
	o.start("ask", "--agent", "other", "go").exits(1, "tokens_per_day")
	raise(n[1], n[1]+1)
	o.ok("ask", "--agent", "other", "go")
}

func TestLimitOfHandingOn(t *testing.T) {
	o, n := atLimit(t, "Times that one piece of work is handed on", func(r modeltest.Request) modeltest.Reply {
		said, results := r.Turn()
		if next := strings.Count(said, "+"); len(results) == 0 {
			return modeltest.Use("agent_ask", fmt.Sprintf(`{"agent":"a%d","message":"%s"}`, next+1, strings.Repeat("+", next+1)))
		}
		return modeltest.Say(results[0])
	})
	for i := range n[0] + 2 {
		o.ok("agent", "new", fmt.Sprint("a", i))
		o.ok("grant", fmt.Sprint("a", i), "tool:agent_ask", "--level", "full")
	}
	contains(t, o.ok("ask", "--agent", "a0", "go"), "at most 3 times")
	equal(t, "model calls", len(o.model.Requests()), 2*(n[0]+1))
}

func TestLimitOfAReply(t *testing.T) {
	o, n := atLimit(t, "Calls and other parts in one reply of a model", nil)
	for _, api := range modeltest.APIs() {
		calls := func(count int) modeltest.Script {
			return modeltest.InOrder(modeltest.Reply{Calls: slices.Repeat([]modeltest.Call{{Name: "no_such_tool", Arguments: "{}"}}, count)}, modeltest.Say("Done."))
		}
		s := o.addProfile(api, api, calls(n[0]))
		o.ok("model", "use", api)
		o.ok("ask", "go")
		_, results := newestRequest(s).Turn()
		equal(t, api+": results", len(results), n[0])
		for _, count := range past(n[0]) {
			s.Play(calls(count))
			o.start("ask", "go").exits(1, "limit of 256")
		}
	}
}

func TestLimitOfAStream(t *testing.T) {
	o, n := atLimit(t, "A model's silence; its whole stream", echo)
	heavy(t)
	const reply = "data: {\"choices\":[{\"delta\":{\"content\":\"Done.\"},\"finish_reason\":\"stop\"}]}\n\n"
	answer := func(write func(io.Writer)) *process {
		o.model.Play(modeltest.InOrder(modeltest.Reply{Raw: func(w http.ResponseWriter, _ *http.Request) { write(w) }}))
		return o.start("ask", "go").ends()
	}
	padded := func(size int) func(io.Writer) {
		return func(w io.Writer) {
			fmt.Fprint(w, strings.Repeat(sized(1<<10, ":*\n\n"), size>>10-1), sized(1<<10+size%(1<<10), ":*\n\n"+reply))
		}
	}
	answer(padded(n[1])).exits(0, "Done.")
	answer(padded(n[1]+1)).exits(1, "limit of 64 MiB")
	answer(func(w io.Writer) { endless(w, "data: {\"choices\":[{\"delta\":{\"reasoning\":\"a\"}}]}\n\n") }).exits(1, "limit of 64 MiB")
	answer(func(w io.Writer) { endless(w, "x") }).exits(1, "16 MiB")
	answer(func(w io.Writer) { // a server that names the tool with each piece of its arguments
		endless(w, "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"id\":\"a\",\"function\":{\"name\":\"a\",\"arguments\":\"          \"}}]}}]}\n\n")
	}).exits(1, "limit of 64 MiB")
}

func TestLimitOfTheProfile(t *testing.T) {
	o, n := atLimit(t, "The owner's profile, as it goes with each message", echo)
	for _, more := range []int{0, 1} {
		o.write("files/profile.md", sized(n[0], "*Z")+strings.Repeat("Q", more))
		o.ok("ask", "go")
		_, after, found := strings.Cut(newestRequest(o.model).Messages[0].Text(), "xZ")
		equal(t, "it has all up to the limit, and no more", found && !strings.HasPrefix(after, "Q"), true)
		equal(t, "it is told of more", strings.Contains(after, "It goes on in that file"), more == 1)
	}
}

func TestLimitsOfAResult(t *testing.T) {
	o, n := atLimit(t, "One tool result", obeying)
	site := newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		if size, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			fmt.Fprint(w, sized(size-len(`""`), "*Z")) // a result is measured as JSON
		} else {
			endless(w, "x")
		}
	})
	o.write("../api.yaml", "openapi: 3.1.0\npaths: {'/{size}': {get: {}}}")
	o.ok("tool", "add", "api", "--openapi", "api.yaml", "--url", site.url)
	call := func(size any) string { return fmt.Sprintf(`{"size":"%v"}`, size) }
	contains(t, o.ok("ask", "call api_get_size "+call(n[1])), "xZ")
	cut := o.ok("ask", "call api_get_size "+call(n[1]+1))
	equal(t, "the model got it whole", strings.Contains(cut, "xZ"), false)
	contains(t, o.read(regexp.MustCompile(`agents/assistant/work/[\w/.-]+\w`).FindString(cut)), "xZ")

	o.refuses("limit of 16 MiB", "tool", "call", "api_get_size", call("endless"))
	if endsQuickly(t) {
		return
	}
	o.refuses("limit of 16 MiB", "tool", "call", "api_get_size", call(n[0]+1))
	contains(t, o.ok("tool", "call", "api_get_size", call(n[0])), "xZ")
	contains(t, o.ok("ask", "call api_get_size "+call(n[0])), "agents/assistant/work/")
}

func TestLimitOfRecipients(t *testing.T) {
	t.Parallel()
	n, h := limit(t, "Recipients of one call that are told apart"), newHousehold(t, nil)
	asked := func(count int) (destinations []string) {
		h.tellAnd(t, "", readMail()+readDiary()+mailTo(numbered(count, "p%d@example.org", ", ")), func(a inbox.Approval) {
			for _, f := range a.Flows {
				destinations = append(destinations, f.Destination)
			}
			h.ok("approvals", "deny", a.RequestID)
		})
		return destinations
	}
	equal(t, "the last is told apart", slices.Contains(asked(n[0]), fmt.Sprintf("person:p%d@example.org", n[0]-1)), true)
	omits(t, strings.Join(asked(n[0]+1), " "), "@example.org")
}
