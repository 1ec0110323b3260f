package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap/paptest"
	demoshop "github.com/satchel/satchel/pap/shop"
)

func echo(r modeltest.Request) modeltest.Reply { return modeltest.Say("You said: " + r.Last().Text()) }

// ownerToken derives the owner's credential from the key, as the command does.
func (o *owner) ownerToken() string {
	m := must(memory.Open(o.memory))
	defer func() { _ = m.Close() }()
	return must(must(broker.Open(m, broker.OwnerKey{File: o.keyFile}, nil)).OwnerToken())
}

// Each response here, as in every test of a server, is held to openapi.yaml.
func TestTheErrandOverTheAPI(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.newShop()
	app := o.serve()
	s := app.as(o.ownerToken())

	s.as("").answers(200, "GET", "/health", "")
	contains(t, app.answers(200, "GET", "/openapi.yaml", ""), "satchel Gateway API")
	s.answers(200, "PUT", "/models/other", `{"api":"openai","url":"`+o.model.URL+`","model":"m","context":50000,"key":"another-test-key"}`)
	s.answers(204, "POST", "/models/other/activation", "")
	s.answers(204, "DELETE", "/models/test", "")
	contains(t, s.answers(200, "GET", "/models", ""), `"active":true`)
	s.answers(200, "POST", "/clients", `{"name":"phone"}`)
	s.answers(409, "POST", "/clients", `{"name":"assistant"}`)
	contains(t, s.answers(200, "GET", "/clients", ""), "phone")
	s.answers(204, "DELETE", "/clients/phone", "")
	clientID := regexp.MustCompile(`"client_id":"[^"]+"`).FindString(s.answers(200, "GET", "/identity", ""))
	s.answers(200, "PUT", "/identity", "{"+clientID+"}")
	s.answers(200, "POST", "/companies", `{"name":"shop","domain":"`+shop.site.Domain+`","allow_private":true}`)
	contains(t, s.answers(200, "GET", "/tools", ""), exchangeTool)

	signIn := s.request("POST", "/companies/shop/sign-in", `{}`)
	var waiting gateway.Inbox
	eventually(t, "the sign-in is in the inbox", func() bool {
		waiting = decode[gateway.Inbox](t, app.answers(200, "GET", "/inbox", ""))
		return len(waiting.SignIns) == 1
	})
	if err := demoshop.AnswerAsCustomer(t.Context(), shop.world.Network.Transport(), waiting.SignIns[0].Link, true); err != nil {
		t.Fatal(err)
	}
	equal(t, "the sign-in's events", names(events(t, signIn.Body)), "display outcome")
	contains(t, s.answers(200, "GET", "/companies", "")+s.answers(200, "GET", "/companies/shop", ""), `"signed_in":true`, `"verified":true`)

	conversationID, stream := app.send("", errand)
	approval := o.pending()
	contains(t, app.answers(200, "GET", "/approvals", "")+app.answers(200, "GET", "/approvals/"+approval.RequestID, ""), "summit-down-m")
	decision := "/approvals/" + approval.RequestID + "/decision"
	app.answers(400, "POST", decision, `{"decision":"expired"}`)
	app.answers(400, "POST", decision, `{"decision":"approved","decided_by":"someone"}`)
	app.answers(404, "POST", "/approvals/apr_none/decision", `{"decision":"approved"}`)
	first := app.answers(200, "POST", decision, `{"decision":"approved"}`)
	equal(t, "the same decision again", app.answers(200, "POST", decision, `{"decision":"approved"}`), first)
	contains(t, names(events(t, stream)), "tool-call approval-request approval-result tool-result text-delta")

	contains(t, app.answers(200, "GET", "/receipts", "")+app.answers(200, "GET", "/receipts/"+approval.ReceiptID, ""), `"outcome":"done"`)
	s.answers(409, "POST", "/receipts/"+approval.ReceiptID+"/resolution", `{"done":false}`)
	contains(t, s.answers(200, "POST", "/tools/shop_get_orders/calls", `{}`), `exchanged`)
	app.answers(200, "GET", "/conversations/"+conversationID, "")
	app.answers(404, "POST", "/conversations/"+conversationID+"/cancel", `{}`)
	app.answers(404, "DELETE", "/inbox/notices/ntc_none", "")
	s.answers(204, "DELETE", "/companies/shop/sign-in", "")
	s.answers(200, "DELETE", "/companies/shop", "")
	s.answers(204, "POST", "/home/claim", "")
	s.answers(200, "GET", "/doctor", "")
	o.keepsSecret("another-test-key", s.token)
}

func names(all []event.Event) string {
	var list []string
	for _, e := range all {
		list = append(list, e.Name())
	}
	return strings.Join(list, " ")
}

func TestEveryRouteNeedsATokenAndConfiguringNeedsTheOwner(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	app := o.serve()
	nobody := app.as(result[gateway.Client](o, "client", "add", "nobody").Token)
	c := gatewayContract()
	for _, pattern := range c.patterns() {
		method, template, _ := strings.Cut(pattern, " ")
		if security, given := at(c.document, "paths", template, strings.ToLower(method))["security"].([]any); given && len(security) == 0 {
			continue // the gateway's own test holds these to the routes that are marked public
		}
		path := regexp.MustCompile(`{\w+}`).ReplaceAllString(template, "x")
		app.as("").answers(401, method, path, "not JSON", "X-Actor-ID", "owner", "X-Actor-Permissions", "*")
		app.as("satchel_wrong").answers(401, method, path, "{}")
		if needs := at(c.document, "paths", template, strings.ToLower(method))["x-needs"]; needs == "owner" {
			app.answers(403, method, path, "{}")
		} else if needs != nil {
			nobody.answers(403, method, path, "{}")
		}
	}
	app.as("").answers(200, "GET", "/conversations", "", "X-API-Key", app.token)
	app.answers(403, "POST", "/tools/memory_list/calls?agent=assistant", `{"path":"files"}`)
	contains(t, app.answers(200, "POST", "/tools/memory_list/calls", `{"path":"files"}`), `"outcome":"denied"`)
	o.ok("client", "revoke", "nobody")
	nobody.answers(401, "GET", "/tools", "")
	equal(t, "requests to the model", len(o.model.Requests()), 0)
}

func TestF11AProxyOnTheSameHostGrantsNothing(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	s := o.serve("--origin", "https://agent.example")
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(must(url.Parse(s.url))))
	defer proxy.Close()
	outside := &server{process: s.process, url: proxy.URL}
	local := []string{"Host", "agent.example", "X-Forwarded-For", "127.0.0.1", "X-Real-IP", "127.0.0.1", "Forwarded", "for=127.0.0.1"}
	outside.answers(401, "GET", "/conversations", "", local...)
	outside.answers(401, "POST", "/conversations/messages", message("hi"), local...)
	s.as("").answers(401, "GET", "/conversations", "")
	outside.as(s.token).answers(200, "GET", "/conversations", "", local...)
	outside.as(s.token).answers(403, "GET", "/conversations", "", "Host", "other.example")
	s.answers(403, "GET", "/conversations", "", "Origin", "https://other.example")

	// Nor does reaching the socket.
	socket := o.read("run/socket")
	equal(t, "the socket's directory", must(os.Stat(filepath.Dir(socket))).Mode().Perm(), 0o700)
	conn := must(net.Dial("unix", socket))
	defer func() { _ = conn.Close() }()
	fmt.Fprint(conn, "GET /conversations HTTP/1.0\r\n\r\n")
	contains(t, string(must(io.ReadAll(conn))), " 401 ")
}

func TestServeOverTLS(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	world := must(paptest.NewWorld())
	certificate := world.Certificate()
	o.write("../cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})))
	o.write("../key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))})))
	s := o.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: world.Network.Roots}, ForceAttemptHTTP2: true}
	_, stream := s.send("", "hi")
	equal(t, "the reply", replyOf(t, stream), "You said: hi")

	far := newHome(t)
	far.env = append(far.env, "SATCHEL_SERVER="+s.url, "SATCHEL_TOKEN="+s.token)
	far.start("ask", "hi").exits(1, "certificate")
	far.env = append(far.env, "SSL_CERT_FILE="+far.fileAtHome("ca.pem", string(world.CA)))
	contains(t, far.ok("ask", "from afar"), "You said: from afar")
}

func TestBadMessagesAreRefusedAndNotSaved(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	s := o.serve()
	for body, status := range map[string]int{
		``: 400, `{`: 400, `{}`: 400, `{"content":"hi"}`: 400, `{"content":[]}`: 400,
		`{"content":[{"type":"text"}]}`:                                                                                        400,
		`{"content":[{"type":"text","text":"hi","extra":1}]}`:                                                                  400,
		`{"content":[{"type":"tool_result","tool_call_id":"x"}]}`:                                                              400,
		`{"content":[{"type":"image","url":"file:///etc/hostname"}]}`:                                                          400,
		`{"content":[{"type":"text","text":"hi"}],"metadata":"words"}`:                                                         400,
		`{"content":[{"type":"text","text":"hi"}],"metadata":` + strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 201): 400,
		message(strings.Repeat("x", 2<<20)):                                                                                    413,
		message(strings.Repeat("word ", 1<<17)):                                                                                422,
	} {
		s.answers(status, "POST", "/conversations/messages", body)
	}
	s.answers(404, "POST", "/conversations/messages?agent=nobody", message("hi"))
	s.answers(404, "POST", "/conversations/..%2Fprotected%2Fpolicy/messages", message("hi"))
	s.answers(400, "GET", "/conversations?limit=101", "")
	s.answers(400, "GET", "/conversations?from=yesterday", "")
	equal(t, "conversations", decode[conversation.Page](t, s.answers(200, "GET", "/conversations", "")).Total, 0)
	equal(t, "requests to the model", len(o.model.Requests()), 0)
}

func TestConversationsAreListedAndSurviveARestart(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	s := o.serve()
	var ids []string
	var done event.Done
	for _, text := range []string{"Apples", "Pears", "More APPLES"} {
		id, stream := s.send("", text)
		all := events(t, stream)
		ids, done = append(ids, id), all[len(all)-1].(event.Done)
	}
	s.kill()
	s = o.serve().as(s.token)
	saved := decode[conversation.Conversation](t, s.answers(200, "GET", "/conversations/"+ids[2], ""))
	reply := saved.Messages[1]
	equal(t, "the saved reply", reply.ID+" "+reply.Provider+" "+reply.Model+" "+reply.Text(), done.MessageID+" test scripted You said: More APPLES")
	second := decode[conversation.Conversation](t, s.answers(200, "GET", "/conversations/"+ids[1], ""))
	for query, want := range map[string]string{
		"":                  "3: More APPLES, Pears, Apples",
		"limit=1&offset=1":  "3: Pears",
		"search=apples":     "2: More APPLES, Apples",
		"search=a&offset=9": "3: ",
		"from=" + second.UpdatedAt.Format(time.RFC3339Nano): "1: More APPLES",
		"to=" + second.UpdatedAt.Format(time.RFC3339Nano):   "2: Pears, Apples",
	} {
		page := decode[conversation.Page](t, s.answers(200, "GET", "/conversations?"+query, ""))
		var titles []string
		for _, c := range page.Conversations {
			titles = append(titles, c.Title)
		}
		equal(t, query, fmt.Sprintf("%d: %s", page.Total, strings.Join(titles, ", ")), want)
	}
}

// slowFirst holds its reply to "first" in mid-stream until release is called.
func slowFirst(t *testing.T) (script modeltest.Script, streaming chan struct{}, release func()) {
	streaming, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	context.AfterFunc(t.Context(), release)
	return func(r modeltest.Request) modeltest.Reply {
		reply := echo(r)
		if r.Last().Text() == "first" {
			reply.Pause = func() {
				close(streaming)
				<-released
			}
		}
		return reply
	}, streaming, release
}

func transcript(o *owner, conversationID string) string {
	o.t.Helper()
	var texts []string
	for _, m := range result[conversation.Conversation](o, "conversations", "show", conversationID).Messages {
		texts = append(texts, m.Text())
	}
	return strings.Join(texts, "|")
}

func TestF4MessagesSentDuringAReplyQueueInOrder(t *testing.T) {
	t.Parallel()
	script, streaming, release := slowFirst(t)
	o := newOwner(t, script)
	s := o.serve()
	id, first := s.send("", "first")
	<-streaming
	_, second := s.send(id, "second")
	_, third := s.send(id, "third")
	equal(t, "requests while the first streams", len(o.model.Requests()), 1)
	release()
	equal(t, "the third reply", replyOf(t, third), "You said: third")
	equal(t, "the second reply", replyOf(t, second), "You said: second")
	equal(t, "the first reply", replyOf(t, first), "You said: first")
	equal(t, "the conversation", transcript(o, id), "first|You said: first|second|You said: second|third|You said: third")
}

func TestF4AQueuedMessageSurvivesAKill(t *testing.T) {
	t.Parallel()
	script, streaming, _ := slowFirst(t)
	o := newOwner(t, script)
	s := o.serve()
	id, _ := s.send("", "first")
	<-streaming
	s.send(id, "second")
	s.kill()
	equal(t, "after the kill", transcript(o, id), "first|second")
	o.ok("ask", "--conversation", id, "third")
	equal(t, "after the next turn", transcript(o, id), "first|second|third|You said: third")
}

func TestATurnOutlivesItsClientUnlessCancelled(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		script, _, release := slowFirst(t)
		o := newOwner(t, script)
		o.serve()
		ask := o.start("ask", "first").says("You ")
		ask.signal(signal)
		<-ask.ended
		release()
		id := result[[]conversation.Summary](o, "conversations", "list")[0].ID
		o.ok("ask", "--conversation", id, "second")
		want := map[syscall.Signal]string{syscall.SIGKILL: "You said: first", syscall.SIGINT: "You "}[signal]
		equal(t, signal.String(), transcript(o, id), "first|"+want+"|second|You said: second")
	}
}

func TestF19ManyClientsUseOneMemory(t *testing.T) {
	t.Parallel()
	for _, withServer := range []bool{false, true} {
		o := newOwner(t, echo)
		id := result[answer](o, "ask", "start").ConversationID
		var all []*process
		for i := range 5 {
			if withServer && i == 2 {
				o.start("serve", "--listen", "127.0.0.1:0") // it takes over in the midst of them
			}
			all = append(all,
				o.start("ask", "--conversation", id, fmt.Sprint("message ", i)),
				o.start("tool", "call", "memory_append", fmt.Sprintf(`{"path":"files/log.md","content":"line %d\n"}`, i)),
				o.start("client", "add", fmt.Sprint("c", i)))
		}
		for _, p := range all {
			p.exits(0)
		}
		said := transcript(o, id)
		for i := range 5 {
			contains(t, said, fmt.Sprintf("message %d|You said: message %[1]d", i))
			contains(t, o.read("files/log.md"), fmt.Sprintf("line %d\n", i))
		}
		equal(t, "clients", len(result[[]gateway.Client](o, "client", "list")), 5)
		o.start("doctor", "--all").exits(0)
	}
}

func TestASecondServerTakesOver(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	first := o.serve()
	second := o.start("serve", "--listen", "127.0.0.1:0").says("server.waiting")
	first.kill()
	second.says("Serving at")
}

func TestDeletingTheLocksFileLetsInNoSecondWriter(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	first := o.serve()
	o.start("init").exits(1, "already a Memory")
	equal(t, "the deletion's error", os.RemoveAll(filepath.Join(o.memory, "run")), nil)
	second := o.start("agent", "new", "late").says("Waiting")
	absent(t, filepath.Join(o.memory, "agents", "late"))
	first.kill()
	second.exits(0)
	o.ok("audit", "verify")
}
