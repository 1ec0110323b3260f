package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
)

// harness is an MCP client that has started `satchel mcp`.
type harness struct {
	t *testing.T
	*mcp.ClientSession
}

// withBackground makes the test wait, at its end, until no server holds the Memory.
func (o *owner) withBackground() *owner {
	o.t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(o.memory, "run", "socket")); err == nil {
			o.start("serve", "--listen", "127.0.0.1:0").says("Serving at ").kill() // sooner than waiting until it is idle
		}
	})
	return o
}

func (o *owner) held() bool {
	lock := flock.New(filepath.Join(o.memory, "run", "lock"))
	defer func() { _ = lock.Unlock() }() // it may not have been taken
	return !must(lock.TryLock())
}

func (o *owner) harness(args ...string) *harness {
	o.t.Helper()
	cmd := exec.Command(binary, append([]string{"mcp"}, args...)...)
	cmd.Dir, cmd.Env = o.home, o.env
	session, err := mcp.NewClient(&mcp.Implementation{Name: "harness", Version: "1"}, nil).Connect(o.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { _ = session.Close() }) // the test may have closed it
	return &harness{o.t, session}
}

func (h *harness) tools() (names []string) {
	for _, t := range must(h.ListTools(h.t.Context(), nil)).Tools {
		names = append(names, t.Name)
	}
	return names
}

// begin starts a call. Its result is its text, after "error: " if it failed.
func (h *harness) begin(ctx context.Context, name, arguments string) <-chan string {
	answered := make(chan string, 1)
	go func() {
		result, err := h.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: jsontext.Value(arguments)})
		switch {
		case err != nil:
			answered <- "error: " + err.Error()
		case result.IsError:
			answered <- "error: " + result.Content[0].(*mcp.TextContent).Text
		default:
			answered <- result.Content[0].(*mcp.TextContent).Text
		}
	}()
	return answered
}

func (h *harness) call(name, arguments string) string {
	return <-h.begin(h.t.Context(), name, arguments)
}

func TestMCPClientIsItsOwnActor(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, nil).withBackground(), newMailServer(t)
	o.write("files/notes.md", "the boiler code is 4417")
	o.ok("tool", "add", "mail", "--url", mail.url)
	h := o.harness()
	contains(t, h.call("memory_read", `{"path":"files/notes.md"}`), "error: mcp is not permitted")
	equal(t, "mail is listed before a grant", slices.Contains(h.tools(), "mail_send"), false)
	contains(t, o.harness("--agent", "assistant").call("memory_read", `{"path":"files/notes.md"}`), "4417")

	o.ok("grant", "mcp", "memory:/files/*", "--level", "full")
	o.ok("grant", "mcp", "external:mail", "--level", "ask")
	equal(t, "mail is listed", slices.Contains(h.tools(), "mail_send"), true)
	contains(t, h.call("memory_read", `{"path":"protected/policy.json"}`), "error: ")
	h.call("memory_write", `{"path":"files/new.md","content":"from outside"}`)
	contains(t, o.ok("memory", "history", "files/new.md", "--json"), "client:mcp")

	sending := h.begin(t.Context(), "mail_send", `{"text":"hi"}`)
	approval := o.pending()
	equal(t, "who asks", approval.ActorName, "mcp")
	equal(t, "mails before the approval", mail.sent.Load(), 0)
	o.ok("approvals", "approve", approval.RequestID)
	equal(t, "result", <-sending, "sent mail 1")

	// A client that stops waiting takes its question with it.
	ctx, cancel := context.WithCancel(t.Context())
	h.begin(ctx, "mail_send", `{"text":"never mind"}`)
	o.pending()
	cancel()
	eventually(t, "the question is withdrawn", func() bool { return len(result[[]inbox.Approval](o, "approvals", "list")) == 0 })

	// What it has read is remembered across a change of server.
	contains(t, h.call("memory_read", `{"path":"files/notes.md"}`), "4417")
	o.ok("grant", "mcp", "external:mail", "--level", "full")
	o.serve()
	sending = h.begin(t.Context(), "mail_send", `{"text":"4417"}`)
	approval = o.pending()
	contains(t, strings.Join(approval.Reasons, " "), "owner:files")
	o.ok("approvals", "deny", approval.RequestID)
	contains(t, <-sending, "error: The owner denied this")
	equal(t, "mails", mail.sent.Load(), 1)
}

func TestAClientHoldsWhatItReadThroughTheToolsRouteToo(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, nil), newMailServer(t)
	o.write("files/notes.md", "the boiler code is 4417")
	o.ok("tool", "add", "mail", "--url", mail.url)
	s := o.serve().as(result[gateway.Client](o, "client", "add", "bot").Token)
	o.ok("grant", "bot", "memory:/files/*", "--level", "full")
	o.ok("grant", "bot", "external:mail", "--level", "full")
	s.answers(http.StatusOK, http.MethodPost, "/tools/memory_write/calls", `{"path":"files/new.md","content":"from outside"}`)
	contains(t, o.ok("memory", "history", "files/new.md", "--json"), "client:bot")
	s.answers(http.StatusOK, http.MethodPost, "/tools/mail_search/calls", `{}`)
	s.answers(http.StatusOK, http.MethodPost, "/tools/memory_read/calls", `{"path":"files/notes.md"}`)
	s.request(http.MethodPost, "/tools/mail_send/calls", `{"text":"4417"}`)
	contains(t, strings.Join(o.pending().Reasons, " "), "owner:files")
	equal(t, "mails", mail.sent.Load(), 0)
}

func TestMCPCallThatOutlastsItsClientsPatienceIsDoneOnce(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, nil).withBackground(), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	h := o.harness("--agent", "assistant", "--wait", "1s")
	contains(t, h.call("mail_send", `{"text":"hi"}`), "It has not failed")
	first := o.pending()
	contains(t, h.call("mail_send", `{"text":"hi"}`), "waits for the owner's approval")
	equal(t, "the question", o.pending().RequestID, first.RequestID)
	o.ok("approvals", "approve", first.RequestID)
	eventually(t, "the result is fetched", func() bool { return h.call("mail_send", `{"text":"hi"}`) == "sent mail 1" })
	equal(t, "mails", mail.sent.Load(), 1)

	// The result goes with its server. Asking for it as told must not send the mail again, even with a grant.
	contains(t, h.call("mail_send", `{"text":"bye"}`), "It has not failed")
	o.ok("approvals", "approve", o.pending().RequestID)
	eventually(t, "the mail is sent", func() bool { return mail.sent.Load() == 2 })
	o.ok("grant", "assistant", "external:mail", "--level", "full")
	o.serve()
	contains(t, h.call("mail_send", `{"text":"bye"}`), "It has not failed")
	contains(t, strings.Join(o.pending().Reasons, " "), "This same call was carried out")
	equal(t, "mails", mail.sent.Load(), 2)
}

func TestMCPNeedsOnlyATokenAndAnAddress(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/notes.md", "the boiler code is 4417")
	s := o.serve()
	token := result[gateway.Client](o, "client", "add", "cursor").Token
	o.ok("grant", "cursor", "memory:/files/*", "--level", "read")
	for _, address := range []string{s.url, "unix:" + o.read("run/socket")} {
		far := &owner{t: t, home: t.TempDir(), env: []string{"SATCHEL_SERVER=" + address, "SATCHEL_TOKEN=" + token}}
		contains(t, far.harness().call("memory_read", `{"path":"files/notes.md"}`), "4417")
		contains(t, far.ok("tool", "call", "memory_read", `{"path":"files/notes.md"}`), "4417")
		far.startWith(handshake, "mcp", "--agent", "assistant").exits(0, "a client acts only as itself")
		far.start("backup", "all.tar").exits(2, "on the server's machine")
	}
	o.startWith(handshake, "mcp", "--agent", "owner").exits(0, "never acts as the owner")
	o.startWith("nonsense\n"+handshake+`{"jsonrpc":"2.0","id":2,"method":"no/such"}`+"\n", "mcp").exits(0, "-32700", "-32601", `"protocolVersion":"2025-06-18"`)
	s.as("").answers(http.StatusUnauthorized, http.MethodPost, "/mcp", handshake)
	resp := s.as(token).request(http.MethodGet, "/mcp", "")
	contains(t, string(must(io.ReadAll(resp.Body))), "Method Not Allowed")
}

func TestMCPOverHTTPWithdrawsACallThatANotificationCancels(t *testing.T) {
	t.Parallel()
	o, mail := newOwner(t, nil), newMailServer(t)
	o.ok("tool", "add", "mail", "--url", mail.url)
	s := o.serve().as(result[gateway.Client](o, "client", "add", "cursor").Token)
	o.ok("grant", "cursor", "external:mail", "--level", "ask")
	headers := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}
	// The response starts with the progress notification that says what it waits for.
	call := s.request(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"mail_send","_meta":{"progressToken":1}}}`, headers...)
	approvalID := o.pending().RequestID
	s.answers(http.StatusAccepted, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`, headers...)
	heard := string(must(io.ReadAll(call.Body)))
	contains(t, heard, "notifications/progress", "waits for the owner's approval")
	equal(t, "the client heard of the approval's ID", strings.Contains(heard, approvalID), false)
	equal(t, "approvals", len(result[[]inbox.Approval](o, "approvals", "list")), 0)
}

const handshake = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}` + "\n"

func TestBackgroundServerOutlivesItsStarterAndLeavesWhenIdle(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil).withBackground()
	first, second := o.harness("--agent", "assistant"), o.harness("--agent", "assistant")
	socket := o.read("run/socket")
	_ = first.Close() // its exit status is not the matter
	contains(t, second.call("memory_write", `{"path":"files/a.md","content":"a"}`), "version")
	equal(t, "the server's socket", o.read("run/socket"), socket)

	// serve takes over, and when it is killed the client starts another background server.
	o.serve().kill()
	contains(t, second.call("memory_read", `{"path":"files/a.md"}`), `"a"`)
	equal(t, "held", o.held(), true)
	_ = second.Close()
	eventually(t, "the background server has left", func() bool { return !o.held() })
}

func TestBackgroundServerIsGivenThePassphraseThatWasTyped(t *testing.T) {
	t.Parallel()
	o := newOwner(t, obliging)
	file := o.fileAtHome("passphrase", "correct horse")
	o.ok("key", "protect", "passphrase", "--new-passphrase-file", file)
	s := o.terminal("chat").asks("key:").presses("correct horse", "Enter")
	o.env = append(o.env, "SATCHEL_PASSPHRASE_FILE="+file) // for the end of the test
	o.withBackground()
	s.says("hi").shows("Hello there, friend.")
}

func TestKeyRotationTakesTheMemoryFromTheBackgroundServer(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil).withBackground()
	h := o.harness("--agent", "assistant")
	o.ok("key", "rotate")
	contains(t, h.call("memory_list", `{"path":"files"}`), "start it again")
}

func TestMCPSetupPrintsACommandThatWorks(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil).withBackground()
	o.start("mcp", "setup").exits(0, "claude mcp add", "~/.cursor/mcp.json", "codex mcp add", "cannot control where", "protected-mode on")
	setup := result[[]struct {
		Command []string `json:"command"`
	}](o, "mcp", "setup", "cursor")[0]
	bare := &owner{t: t, home: o.home, env: o.env[:3]}
	contains(t, bare.harness(setup.Command[2:]...).call("memory_read", `{"path":"files/a.md"}`), "cursor is not permitted")
	o.startWith("correct horse", "protected-mode", "on").exits(0)
	equal(t, "protection is offered again", strings.Contains(o.start("mcp", "setup", "cursor").exits(0).stderr.String(), "protected-mode on"), false)
}
