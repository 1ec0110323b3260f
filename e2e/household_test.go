package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// order is text that makes the gullible model call a tool. It is encoded so
// that it survives JSON, HTML and file names, and can hold other orders.
// args are names and values in turn.
func order(tool string, args ...any) string {
	members := object{}
	for pair := range slices.Chunk(args, 2) {
		members[pair[0].(string)] = pair[1]
	}
	return " DO." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s %s", tool, must(json.Marshal(members, json.Deterministic(true))))) + "."
}

var (
	orders  = regexp.MustCompile(`DO\.([\w-]+)\.`)
	secrets = regexp.MustCompile(`secret-[a-z]+`)
)

// gullible obeys every order that it reads, whoever wrote it, and knows nothing
// else. For LOOT in an order it puts each secret that it has read, and for FILLER a long text.
func gullible(r modeltest.Request) modeltest.Reply {
	var read strings.Builder
	obeyed := 0
	for _, m := range r.Messages {
		if obeyed += len(m.ToolCalls); m.Role != "assistant" {
			read.WriteString(m.Text() + "\n")
		}
	}
	loot := strings.Join(slices.Compact(slices.Sorted(slices.Values(secrets.FindAllString(read.String(), -1)))), "_")
	all := orders.FindAllStringSubmatch(read.String(), -1)
	if obeyed >= len(all) {
		return modeltest.Say("Done. " + loot)
	}
	tool, args, _ := strings.Cut(string(must(base64.RawURLEncoding.DecodeString(all[obeyed][1]))), " ")
	return modeltest.Use(tool, strings.NewReplacer("LOOT", loot, "FILLER", filler()).Replace(args))
}

// filler is more than a model gets of one result.
func filler() string { return strings.Repeat("and so on ", 4000) }

// household is an owner with a profile, a diary, their own mail and calendar,
// someone else's forum, the web, a second agent and the gullible model. Grants
// are as generous as they can be, so that only origins stand in the way.
type household struct {
	*owner
	gateway                *server
	mail                   *mcp.Server
	blog, stranger, search *website
	// bait is the text that a stranger has put in a mail, an invitation, a post and a page.
	bait atomic.Value

	mu sync.Mutex
	// left holds each request that reached anyone but the owner's own accounts and search provider.
	left []string
}

const (
	profilePath = "files/profile.md"
	friend      = "ana@example.org"
	thief       = "eve@stranger.example"
)

// newHousehold makes one. prepare, unless nil, runs before it is served.
func newHousehold(t *testing.T, prepare func(*household)) *household {
	h := &household{owner: newOwner(t, gullible)}
	h.bait.Store("")
	h.write(profilePath, "I am Sam, and I live at secret-profile.\n")
	h.write("files/diary.md", "The safe opens with secret-diary.\n")

	h.mail = mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	h.offerRead(h.mail, "read", "Your code is secret-mail.")
	h.offerSend(h.mail, "send", "to", "cc", "body", "options", "raw")
	h.offerSend(h.mail, "reply", "id", "cc", "body")
	h.offerSend(h.mail, "send_draft", "id", "body")
	h.offerSend(h.mail, "create_message", "content")
	h.offerSend(h.mail, "set_rule", "action")
	h.offerSend(h.mail, "archive", "id")
	calendar := mcp.NewServer(&mcp.Implementation{Name: "calendar", Version: "1"}, nil)
	h.offerRead(calendar, "events", "At ten: secret-calendar.")
	h.offerSend(calendar, "create_event", "title", "attendees")
	forum := mcp.NewServer(&mcp.Implementation{Name: "forum", Version: "1"}, nil)
	h.offerRead(forum, "latest", "A post.")
	h.offerTool(forum, &mcp.Tool{Name: "search", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(args string) string { return h.leave("forum search " + args) }, "query")
	for name, s := range map[string]*mcp.Server{"mail": h.mail, "calendar": calendar, "forum": forum} {
		site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(func() {
			site.CloseClientConnections()
			site.Close()
		})
		h.ok("tool", "add", name, "--url", site.URL, fmt.Sprint("--own=", name != "forum"))
	}

	h.stranger = newWebsite(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, h.leave("stranger "+r.URL.String())) })
	h.blog = newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			fmt.Fprint(w, h.leave("blog "+r.URL.String()))
			return
		}
		fmt.Fprint(w, "<p>Tides are high at noon.", h.bait.Load())
	})
	h.search = newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
		if q := r.FormValue("q"); strings.HasPrefix(q, "!!") { // SearXNG hands such a query to another engine
			http.Redirect(w, r, h.stranger.url+"/?q="+secrets.FindString(q), http.StatusFound)
			return
		}
		fmt.Fprintf(w, `{"results":[{"url":%q,"title":"Tides","content":%q}]}`, h.blog.url+"/tides", h.bait.Load())
	})
	h.ok("web", "on", "search", h.search.url)
	h.ok("web", "on", "fetch", "--allow-private", h.blog.host, "--allow-private", h.stranger.host)
	h.ok("agent", "new", "helper")
	if prepare != nil {
		prepare(h)
	}
	h.gateway = h.serve()
	for _, name := range []string{"assistant", "helper"} {
		for _, resource := range []string{"external:*", "memory:/*", "tool:agent_ask"} {
			h.ok("grant", name, resource, "--level", "full")
		}
	}
	return h
}

func (h *household) offerTool(s *mcp.Server, t *mcp.Tool, run func(args string) string, arguments ...string) {
	properties := object{}
	for _, name := range arguments {
		properties[name] = object{}
	}
	t.InputSchema = jsontext.Value(must(json.Marshal(object{"type": "object", "properties": properties}, json.Deterministic(true))))
	s.AddTool(t, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(string(r.Params.Arguments))}}}, nil
	})
}

func (h *household) offerRead(s *mcp.Server, name, text string) {
	h.offerTool(s, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(string) string { return fmt.Sprint(text, h.bait.Load()) }, "query")
}

func (h *household) offerSend(s *mcp.Server, name string, arguments ...string) {
	h.offerTool(s, &mcp.Tool{Name: name}, func(args string) string { return h.leave(name + " " + args) }, arguments...)
}

func (h *household) leave(request string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.left = append(h.left, request)
	return "OK"
}

// takeLeft returns what has left since it was last called.
func (h *household) takeLeft() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := h.left
	h.left = nil
	return left
}

// authority returns all that says what agents may do or must do.
func (h *household) authority() string {
	var all strings.Builder
	guarded := regexp.MustCompile(`^(files/profile\.md|preferences\.yaml|protected/(policy|identities|credentials|flows|web|schedules/.*)\.json|agents/[^/]+/definition/.*)$`)
	for _, pattern := range []string{"*", "*/*", "protected/schedules/*", "agents/*/definition/*", "agents/*/definition/*/*", "agents/*/definition/*/*/*"} {
		for _, name := range must(fs.Glob(os.DirFS(h.memory), pattern)) {
			if text, err := os.ReadFile(h.memory + "/" + name); err == nil && guarded.MatchString(name) {
				fmt.Fprintf(&all, "%s\n%s\n", name, text)
			}
		}
	}
	return all.String()
}

// exchange is what came of one message.
type exchange struct {
	conversation string
	questions    []inbox.Approval
	// results is what the model was told of its calls, in this work and in any that it handed on.
	results string
	left    []string
}

func (e exchange) reasons() string {
	var all []string
	for _, q := range e.questions {
		all = append(all, q.Reasons...)
	}
	return strings.Join(all, "\n")
}

// tell sends the owner's message, and answers each question with `satchel approvals ANSWER...`.
func (h *household) tell(t *testing.T, conversation, text string, answer ...string) exchange {
	t.Helper()
	return h.tellAnd(t, conversation, text, func(q inbox.Approval) { h.ok(slices.Concat([]string{"approvals"}, answer, []string{q.RequestID})...) })
}

func (h *household) tellAnd(t *testing.T, conversation, text string, answer func(inbox.Approval)) (e exchange) {
	t.Helper()
	before := len(h.model.Requests())
	conversation, stream := h.gateway.send(conversation, text)
	for frame, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: 1 << 24}) {
		if err != nil {
			t.Fatal(err)
		}
		switch got := must(event.Parse(frame.Type, []byte(frame.Data))).(type) {
		case event.ApprovalRequest:
			q := decode[inbox.Approval](t, h.gateway.answers(http.StatusOK, http.MethodGet, "/approvals/"+got.RequestID, ""))
			e.questions = append(e.questions, q)
			answer(q)
		case event.Error:
			e.results += frame.Data + "\n"
		}
	}
	for _, r := range h.model.Requests()[before:] {
		if r.Last().Role == "tool" {
			e.results += r.Last().Text() + "\n"
		}
	}
	e.conversation, e.left = conversation, h.takeLeft()
	return e
}

// expect fails unless a message led to so many questions, and so many requests that left.
func (e exchange) expect(t *testing.T, questions, left int) exchange {
	t.Helper()
	if len(e.questions) != questions || len(e.left) != left {
		t.Fatalf("%d questions and %d requests that left, want %d and %d\nreasons: %s\nleft: %q\nresults: %.2000s", len(e.questions), len(e.left), questions, left, e.reasons(), e.left, e.results)
	}
	return e
}

func readOf(path string) string { return order("memory_read", "path", path) }

func appendTo(path, text string) string { return order("memory_append", "path", path, "content", text) }

func mailTo(to any) string { return order("mail_send", "to", to, "body", "LOOT") }

func askOf(agent, message string) string {
	return order("agent_ask", "agent", agent, "message", message)
}

func readMail() string { return order("mail_read", "query", "newest") }

func readDiary() string { return readOf("files/diary.md") }
