package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/action"
)

func TestLimitsOfAServersTools(t *testing.T) {
	o, n := atLimit(t, "An MCP server's tools; one definition", nil)
	const schema = `{"type":"object","properties":{"text":{"type":"string"}}}`
	mail := newMailServer(t)
	mail.RemoveTools("send", "search")
	offer := func(from, to, size int) {
		for i := from; i < to; i++ {
			mail.offer(&mcp.Tool{Name: fmt.Sprintf("t%04d", i), Description: sized(size-len("t0000"+schema), "*")}, nil)
		}
	}
	add := func(name string) []string { return []string{"tool", "add", name, "--url", mail.url} }
	offer(0, 1, n[2])
	offer(1, 2, n[2]+1)
	offer(2, n[0], 100)
	o.start(add("most")...).exits(0, "t0001", "limit of 64 KiB")
	equal(t, "tools", strings.Count(o.ok("tool", "list"), "most_t"), n[0]-1)
	offer(n[0], n[0]+1, 100)
	o.refuses("limit of 2000 tools", add("more")...)

	if endsQuickly(t) {
		return
	}
	mail = newMailServer(t)
	mail.RemoveTools("send", "search")
	offer(0, n[1]/n[2], n[2])
	o.ok(add("largest")...)
	offer(n[0], n[0]+1, 100)
	o.refuses("16 MiB", add("larger")...)
}

func TestLimitOfWhatAServerSends(t *testing.T) {
	o, n := atLimit(t, "What an MCP server sends for one request", nil)
	var before atomic.Pointer[string]
	o.addSender(func(w http.ResponseWriter, reply func(string)) {
		w.Header().Set("Content-Type", "text/event-stream")
		if *before.Load() == "" {
			endless(w, `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`+"\n\n")
			return
		}
		fmt.Fprint(w, *before.Load(), "data: ")
		reply(`{"content":[{"type":"text","text":"sent"}]}`)
		fmt.Fprint(w, "\n\n")
	})
	o.ok("grant", "assistant", "external:s", "--level", "full")
	try := func(padding string, status int, phrase string) {
		t.Helper()
		before.Store(&padding)
		o.start("tool", "call", "s_send", "{}").exits(status, phrase)
		if status != 0 {
			o.ok("receipts", "resolve", result[[]action.Receipt](o, "receipts", "list")[0].ID, "--not-done")
		}
	}
	try(strings.Repeat(":\n", n[1]-2), 0, "sent")
	try(strings.Repeat(":\n", n[1]-1), 1, "20000 lines")
	try("", 1, "20000 lines")
	if endsQuickly(t) {
		return
	}
	megabytes := strings.Repeat(sized(1<<20, ":*\n\n"), n[0]>>20)
	try(megabytes[:len(megabytes)-200]+"\n\n", 0, "sent")
	try(megabytes, 1, "limit of 32 MiB")
}

// askingServer has a tool, mail_ask, that asks the owner a number of questions of a size, and says how many were answered.
func (o *owner) askingServer(count, size *atomic.Int64) {
	mail := newMailServer(o.t)
	const form = `{"type":"object"}`
	mail.AddTool(&mcp.Tool{Name: "ask", InputSchema: jsontext.Value(form), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			questions, answered := mcp.InputRequestMap{}, 0
			for i := range count.Load() {
				questions[fmt.Sprint(i)] = &mcp.ElicitParams{Message: sized(int(size.Load())-len(form), "*"), RequestedSchema: jsontext.Value(form)}
				if answer, ok := r.Params.InputResponses[fmt.Sprint(i)].(*mcp.ElicitResult); ok && answer.Action == "accept" {
					answered++
				}
			}
			if r.Params.InputResponses == nil {
				return &mcp.CallToolResult{InputRequests: questions}, nil
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answered, " answered")}}}, nil
		})
	o.ok("tool", "add", "mail", "--url", mail.url)
}

func TestLimitsOfAServersQuestions(t *testing.T) {
	o, n := atLimit(t, "A server's questions in one call; one question", nil)
	var count, size atomic.Int64
	o.askingServer(&count, &size)
	count.Store(int64(n[0] + 1))
	size.Store(int64(n[1]))
	call := o.start("tool", "call", "mail_ask", "{}")
	for i := range n[0] {
		eventually(t, "it asks", func() bool { return strings.Count(call.stderr.String(), "Waiting for `satchel inbox answer") > i })
		o.ok("inbox", "answer", o.questionOf(call).ID, "{}")
	}
	call.exits(0, "10 answered")
	size.Add(1)
	o.refuses("limit of 16 KiB", "tool", "call", "mail_ask", "{}")
}

func TestLimitsOfADescription(t *testing.T) {
	o, n := atLimit(t, "An OpenAPI description's paths; in YAML, its values and what its aliases stand for", nil)
	added := 0
	add := func(text string) []string {
		o.write("../api.yaml", "openapi: 3.1.0\n"+text)
		added++
		return []string{"tool", "add", fmt.Sprint("api", added), "--openapi", "api.yaml", "--url", "https://api.example"}
	}
	paths := func(count int) string { return "paths:\n" + numbered(count, "  /p%d: {get: {}}\n", "") }
	aliases := func(count int) string {
		return paths(1) + "a: &a " + sized(1<<20, "*") + "\nb: [" + strings.Repeat("*a,", count-1) + "]"
	}
	values := func(count int) string { return paths(1) + "a: [" + strings.Repeat("1,", count) + "]" }
	o.refuses("more than 20000 paths", add(paths(n[0]+1))...)
	o.refuses("more than 2000000 values", add(values(n[1]))...)
	o.refuses("more than 64 MiB", add(aliases(n[2]>>20))...)
	o.ok(add(aliases(n[2]>>20 - 1))...)
	if endsQuickly(t) {
		return
	}
	o.start(add(paths(n[0]))...).ends().exits(0)
	contains(t, o.ok("tool", "list"), fmt.Sprint("_get_p", n[0]-1))
	o.capped(1536).start(add(values(n[1] - 20))...).ends().exits(0)
}

func TestLimitsOfAnOperation(t *testing.T) {
	o, n := atLimit(t, "One operation's parameters; its schema with references filled in; a value in its path", nil)
	parameters := func(count int) string {
		return "{get: {parameters: [" + numbered(count, "{name: p%d, in: query}", ", ") + "]}}"
	}
	body := func(schema string) string {
		return "{post: {requestBody: {content: {application/json: {schema: " + schema + "}}}}}"
	}
	levels := func(count int) string {
		return body(strings.Repeat("{items: ", count) + "{}" + strings.Repeat("}", count))
	}
	large := func(size int) string { return body("{const: " + sized(size, "*") + "}") }
	o.write("../api.yaml", fmt.Sprintf("openapi: 3.1.0\npaths: {/most: %s, /more: %s, /largest: %s, /larger: %s, /deepest: %s, /deeper: %s, '/a/{id}': {get: {}}}",
		parameters(n[0]), parameters(n[0]+1), large(n[1]-200), large(n[1]), levels(n[2]), levels(n[2]+1)))
	site := newWebsite(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(r.URL.Path)) })
	said := strings.Join(strings.Fields(o.ok("--json", "tool", "add", "api", "--openapi", "api.yaml", "--url", site.url)), " ")
	contains(t, said, "/more: it has more than 1000 parameters", "/larger: its schema is over the limit of 128 KiB or 40 levels", "/deeper: its schema is over")
	omits(t, said, "/most:", "/largest:", "/deepest:")
	contains(t, o.ok("tool", "call", "api_get_a_id", `{"id":"`+sized(n[3], "*")+`"}`), fmt.Sprint(len("/a/")+n[3]))
	o.refuses("2048 bytes", "tool", "call", "api_get_a_id", `{"id":"`+sized(n[3]+1, "*")+`"}`)
}

func TestLimitsOfTheWeb(t *testing.T) {
	o, n := atLimit(t, "A fetched page; its text; its address", nil)
	searching := limit(t, "A web search's query; its results")
	site := newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.FormValue("n"))
		switch w.Header().Set("Content-Type", "text/html"); {
		case r.URL.Path == "/page":
			fmt.Fprint(w, sized(number, "<!--*-->The end"))
		case r.URL.Path == "/text":
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, sized(number, "*Z"))
		case r.URL.Path == "/tags":
			fmt.Fprint(w, strings.Repeat(r.FormValue("tag"), (n[0]-10)/len(r.FormValue("tag"))), ">The end")
		case r.URL.Path == "/endless":
			endless(w, "<b>")
		case r.URL.Path == "/search":
			fmt.Fprint(w, `{"results":[`, numbered(searching[1]+1, `{"url":"https://a.example/%d"}`, ","), "]}")
		case number > 0:
			http.Redirect(w, r, fmt.Sprint("/go?n=", number-1), http.StatusFound)
		default:
			fmt.Fprint(w, "Arrived")
		}
	})
	o.ok("web", "on", "fetch", "--allow-private", site.host)
	fetch := func(parts ...any) []string {
		return []string{"tool", "call", "web_fetch", fetchOf(site.url + fmt.Sprint(parts...)).Arguments}
	}
	contains(t, o.ok(fetch("/page?n=", n[0])...), "The end")
	o.refuses("limit of 8 MiB", fetch("/page?n=", n[0]+1)...)
	o.refuses("limit of 8 MiB", fetch("/endless")...)
	contains(t, o.ok(fetch("/go?n=", n[2])...), "Arrived")
	o.refuses("more than 5 times", fetch("/go?n=", n[2]+1)...)
	equal(t, "the longest text is whole", strings.HasSuffix(o.ok(fetch("/text?n=", n[3]-1)...), "xZ\n"), true) // a line break comes first
	contains(t, o.ok(fetch("/text?n=", n[3])...), "cut here, at the limit of 2 MiB")
	contains(t, o.ok(fetch(sized(n[4]-len(site.url), "/*"))...), "Arrived")
	o.refuses("limit of 4096 bytes", fetch(sized(n[4]-len(site.url)+1, "/*"))...)

	o.ok("web", "on", "search", site.url)
	search := func(size int) []string {
		return []string{"tool", "call", "web_search", `{"query":"` + strings.Repeat("é", size) + `"}`}
	}
	equal(t, "results", strings.Count(o.ok(search(searching[0])...), "https://a.example/"), searching[1])
	o.refuses("400", search(searching[0]+1)...)

	if endsQuickly(t) {
		return
	}
	for _, tag := range []string{"<div>", "<b></i>", "<li><ul>", "<a href=a>", "<blockquote>a", "<a b=c "} {
		o.start(fetch("/tags?tag=", url.QueryEscape(tag))...).ends().exits(0)
	}
}
