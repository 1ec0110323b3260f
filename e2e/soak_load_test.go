package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// soakScript calls the tool that a message names, or else answers; to "slowly", with a pause.
func soakScript(r modeltest.Request) modeltest.Reply {
	said, results := r.Turn()
	if name, arguments, _ := strings.Cut(said, " "); strings.Contains(name, "_") && len(results) == 0 {
		return modeltest.Use(name, strings.ReplaceAll(arguments, "'", `"`))
	}
	reply := modeltest.Say("So it is. " + strings.Join(results, " "))
	if said == "slowly" {
		reply.Pause = func() { time.Sleep(30 * time.Millisecond) }
	}
	return reply
}

// readTo reads a stream as far as a pattern, and returns what matched and the rest.
func (s *soak) readTo(stream io.Reader, pattern string) (string, io.Reader) {
	lines, wanted, all := bufio.NewReader(stream), regexp.MustCompile(pattern), ""
	for {
		line, err := lines.ReadString('\n')
		if found := wanted.FindString(line); found != "" {
			return found, lines
		}
		if all += line; err != nil {
			s.t.Fatalf("%s is not in: %s", pattern, all)
		}
	}
}

// decide waits for a stream's approval, and returns the rest of the stream after that decision.
func (s *soak) decide(stream io.Reader, decision string) string {
	approvalID, rest := s.readTo(stream, `apr_\w+`)
	s.api.answers(200, "POST", "/approvals/"+approvalID+"/decision", `{"decision":"`+decision+`"}`)
	return string(must(io.ReadAll(rest)))
}

func (s *soak) turns(int) {
	conversationID, stream := s.api.send("", "memory_read {'path':'files/note.md'}")
	contains(s.t, replyOf(s.t, stream), "neighbour")
	_, stream = s.api.send(conversationID, "Thanks.")
	contains(s.t, replyOf(s.t, stream), "So it is.")
	s.api.answers(200, "GET", "/conversations?brief=true&limit=5", "")
}

// droppedStream hangs up in the middle of a reply, and then cancels another.
func (s *soak) droppedStream(int) {
	for _, cancels := range []bool{false, true} {
		resp := s.api.request("POST", "/conversations/messages", message("slowly"))
		s.readTo(resp.Body, "text-delta")
		if resp.Body.Close(); cancels { // the turn may have ended
			must(io.ReadAll(s.api.request("POST", "/conversations/"+resp.Header.Get(gateway.HeaderConversation)+"/cancel", "{}").Body))
		}
	}
}

// approvals approves one call, denies one, and denies one whose client has gone.
func (s *soak) approvals(round int) {
	call := func() io.ReadCloser {
		return s.api.request("POST", "/tools/mail_send/calls", fmt.Sprintf(`{"text":"%d"}`, round)).Body
	}
	contains(s.t, s.decide(call(), "approved"), "sent mail")
	contains(s.t, s.decide(call(), "denied"), "denied")
	stream := call()
	approvalID, _ := s.readTo(stream, `apr_\w+`)
	stream.Close()
	s.api.answers(200, "POST", "/approvals/"+approvalID+"/decision", `{"decision":"denied"}`)
}

// mcpSessions is an app that starts `satchel mcp`, and one that calls /mcp.
func (s *soak) mcpSessions(int) {
	h := s.harness("--client", "app")
	contains(s.t, strings.Join(h.tools(), " "), "memory_read")
	contains(s.t, h.call("memory_read", `{"path":"files/note.md"}`), "neighbour")
	_ = h.Close() // how the command ends is tested elsewhere
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mail_search","arguments":{}}}`
	contains(s.t, s.api.answers(200, "POST", "/mcp?agent=assistant", call, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"), "1 mail found")
}

// stdioServer adds a server, which starts it, and calls and removes it.
func (s *soak) stdioServer(int) {
	s.api.answers(200, "POST", "/connections", fmt.Sprintf(`{"name":"disk","command":[%q],"unconfined":true}`, s.beside("server")))
	contains(s.t, s.api.answers(200, "POST", "/tools/disk_cat/calls", `{"path":"/absent"}`), "refused")
	s.api.answers(200, "DELETE", "/connections/disk", "")
}

func (s *soak) search(round int) {
	name := fmt.Sprintf("files/round%d/note.md", round)
	s.write(name, fmt.Sprintf("heron%dx", round))
	contains(s.t, s.api.answers(200, "GET", fmt.Sprintf("/search?query=heron%dx", round), ""), name)
}

// work runs a workflow, and has a webhook start another. The schedule "often" runs meanwhile.
func (s *soak) work(round int) {
	resp := s.api.request("POST", "/task-streams", `{"workflow":"look"}`)
	must(io.ReadAll(resp.Body))
	contains(s.t, s.api.answers(200, "GET", "/tasks/"+resp.Header.Get(gateway.HeaderTask), ""), `"result":"So it is.`)
	s.hook.post(s.api, 200, fmt.Sprint("bill", round), `{"amount":1}`)
}

// errand has the agent buy at a company, on terms that the owner approves, and then talk with the company's agent.
func (s *soak) errand(round int) {
	_, stream := s.api.send("", fmt.Sprintf("kiosk_buy {'item':'tea%d'}", round))
	contains(s.t, s.decide(stream, "approved"), "sold")
	talkID := talkIn(s.api.answers(200, "POST", "/tools/kiosk_converse/calls", `{"text":"Hello"}`))
	s.api.answers(200, "POST", "/company-conversations/"+talkID+"/closing", "")
}

// inboxStream follows the inbox as the web app does, and hangs up as a tab that is hidden does.
func (s *soak) inboxStream(int) {
	for _, wait := range []time.Duration{time.Millisecond, 100 * time.Millisecond} {
		version := decode[gateway.Inbox](s.t, s.api.answers(200, "GET", "/inbox", "")).Version
		ctx, cancel := context.WithTimeout(s.t.Context(), wait)
		req := must(http.NewRequestWithContext(ctx, "GET", s.api.url+"/inbox?after="+version, nil))
		req.Header.Set("Authorization", "Bearer "+s.api.token)
		if resp, err := s.api.transport.RoundTrip(req); err == nil {
			resp.Body.Close()
		}
		cancel()
	}
}
