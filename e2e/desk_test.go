package e2e

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
)

// The customers of examples/order-desk.
const (
	firstCustomer  = "first@example.com"
	secondCustomer = "second@example.com"
)

// testDesk is a shop that publishes a copy of examples/order-desk behind a proxy. It has no Memory.
type testDesk struct {
	*owner
	dir   string
	world *paptest.World
	site  *paptest.Site
	agent pap.Identity

	replicasMu sync.Mutex
	replicas   []*deskReplica
	turn       int
}

// deskReplica is one run of satchel publish.
type deskReplica struct {
	*process
	url *url.URL
	// streams counts those that are open through it, and resumed those that came with a cursor.
	streams, resumed atomic.Int32
}

func newDesk(t *testing.T, script modeltest.Script) *testDesk {
	t.Helper()
	d := &testDesk{owner: newHome(t), world: must(paptest.NewWorld())}
	t.Cleanup(d.world.Close)
	d.dir, d.site, d.agent = filepath.Join(d.home, "order-desk"), must(d.world.NewSite()), must(d.world.NewAgent("Test agent", nil))
	d.site.Handle(http.HandlerFunc(d.balance))
	equal(t, "copying the example", os.CopyFS(d.dir, os.DirFS("../examples/order-desk")), nil)
	d.env = append(d.env, "SSL_CERT_FILE="+d.save("../ca.pem", string(d.world.CA)), "DESK_MODEL_KEY="+modelKey)
	if script != nil {
		d.model = modeltest.New(script)
		t.Cleanup(d.model.Close)
		d.declare("model: {api: openai, url: '" + d.model.URL + "', model: scripted, context: 100000, key_env: DESK_MODEL_KEY}")
	}
	return d
}

// save writes a file of the definition, and returns its path.
func (d *testDesk) save(name, text string) string {
	d.t.Helper()
	path := filepath.Join(d.dir, name)
	equal(d.t, "writing "+name, os.WriteFile(path, []byte(text), 0o600), nil)
	return path
}

func (d *testDesk) block() string {
	return string(must(os.ReadFile(filepath.Join(d.dir, "company.yaml"))))
}

// declare adds fields to the company block. Those that start as one of its sections does go into that section.
func (d *testDesk) declare(fields ...string) {
	text := d.block()
	for _, field := range fields {
		if section, _, _ := strings.Cut(field, "\n"); strings.Contains(text, "\n"+section+"\n") {
			text = strings.Replace(text, "\n"+section+"\n", "\n"+field+"\n", 1)
		} else {
			text += field + "\n"
		}
	}
	d.save("company.yaml", text)
}

// tlsFiles returns the flags that give a server the world's certificate.
func (d *testDesk) tlsFiles(world *paptest.World) []string {
	c := world.Certificate()
	return []string{
		"--tls-cert", d.save("../cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}))),
		"--tls-key", d.save("../key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))}))),
	}
}

func (d *testDesk) launch(args ...string) *process {
	return d.start(append([]string{"publish", d.dir, "--origin", d.site.Origin, "--listen", "127.0.0.1:0", "--allow-private"}, args...)...)
}

// publish starts a replica, and puts it behind the proxy.
func (d *testDesk) publish(args ...string) *deskReplica { return d.enlist(d.launch(args...)) }

func (d *testDesk) enlist(p *process) *deskReplica {
	d.t.Helper()
	at := regexp.MustCompile(`Serving at (\S+)`).FindStringSubmatch(p.says("Serving at ").stdout.String())[1]
	r := &deskReplica{process: p, url: must(url.Parse(at))}
	d.replicasMu.Lock()
	defer d.replicasMu.Unlock()
	d.replicas = append(d.replicas, r)
	return r
}

// next returns the running replicas in turn.
func (d *testDesk) next() *deskReplica {
	d.replicasMu.Lock()
	defer d.replicasMu.Unlock()
	for range d.replicas {
		d.turn++
		select {
		case <-d.replicas[d.turn%len(d.replicas)].ended:
		default:
			return d.replicas[d.turn%len(d.replicas)]
		}
	}
	return nil
}

var deskTransport = &http.Transport{MaxIdleConnsPerHost: 100}

func (d *testDesk) balance(w http.ResponseWriter, r *http.Request) {
	to := d.next()
	if to == nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		if r.URL.Query().Get("cursor")+r.Header.Get("Last-Event-ID") != "" {
			to.resumed.Add(1)
		}
		to.streams.Add(1)
		defer to.streams.Add(-1)
	}
	(&httputil.ReverseProxy{
		Transport: deskTransport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to.url); r.SetXForwarded() },
		// A client that waited as it is asked to would not send its approvals at once.
		ModifyResponse: func(resp *http.Response) error { resp.Header.Del("Retry-After"); return nil },
	}).ServeHTTP(w, r)
}

// account makes one, and returns its password.
func (d *testDesk) account(role, name string) string {
	return strings.TrimSpace(d.ok("desk", role, "add", d.dir, name))
}

// formBrowser fills forms in, as a browser without script would.
type formBrowser struct {
	t      *testing.T
	client *http.Client
	at     *url.URL
	status int
	header http.Header
	page   string
}

func (d *testDesk) browser() *formBrowser {
	return &formBrowser{t: d.t, at: must(url.Parse(d.site.Origin)), client: &http.Client{Transport: d.world.Network.Transport(), Jar: must(cookiejar.New(nil))}}
}

func (b *formBrowser) loaded(resp *http.Response, err error) string {
	b.t.Helper()
	equal(b.t, "loading a page", err, nil)
	b.at, b.status, b.header, b.page = resp.Request.URL, resp.StatusCode, resp.Header, string(must(pap.ReadBody(resp, 1<<24)))
	return html.UnescapeString(b.page)
}

func (b *formBrowser) get(link string) string {
	b.t.Helper()
	return b.loaded(b.client.Get(must(b.at.Parse(link)).String()))
}

// post sends the page's hidden and ticked fields, and more as names and values in turn.
func (b *formBrowser) post(link string, fields ...string) string {
	b.t.Helper()
	form := url.Values{}
	for _, input := range regexp.MustCompile(`<input type="(?:hidden|checkbox)" name="([^"]*)" value="([^"]*)"`).FindAllStringSubmatch(b.page, -1) {
		form.Add(input[1], html.UnescapeString(input[2]))
	}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return b.loaded(b.client.PostForm(must(b.at.Parse(link)).String(), form))
}

// consent follows an agent's sign-in link as a customer.
func (b *formBrowser) consent(link, name, password string) {
	b.t.Helper()
	contains(b.t, b.get(link), "Sign in")
	contains(b.t, b.post("/account/sign-in", "name", name, "password", password), "It will be able to")
	b.post("", "answer", "allow")
}

// staff returns the browser of a new member of staff.
func (d *testDesk) staff() *formBrowser {
	d.t.Helper()
	b := d.browser()
	contains(d.t, b.post("/staff/sign-in", "name", "sam", "password", d.account("staff", "sam")), "Inbox")
	return b
}

// deskVisitor is a personal agent, for one user.
type deskVisitor struct {
	*client.Client
	desk *testDesk
	api  *client.Service
}

func (d *testDesk) visitor() deskVisitor {
	d.t.Helper()
	transport := d.world.Network.Transport()
	c := must(client.New(client.Config{
		Identity: d.agent, UserID: pap.NewID(), Transport: transport, Manners: &client.Manners{InFlight: 200},
		Company: must(client.Discover(d.t.Context(), transport, d.site.Domain)),
	}))
	return deskVisitor{Client: c, desk: d, api: must(c.Service(d.site.Origin + "/api/"))}
}

// customer returns the agent of a new account, signed in with the example's scopes and any more.
func (d *testDesk) customer(name string, more ...string) deskVisitor {
	d.t.Helper()
	v := d.visitor()
	signIn := must(v.StartDirectSignIn(d.t.Context(), append(more, "orders:read", "orders:return"), ""))
	d.browser().consent(signIn.Link, name, d.account("customer", name))
	must(signIn.Wait(d.t.Context()))
	return v
}

// try makes a request of the API: a GET if body is "".
func (v deskVisitor) try(path, body string, approval *pap.Approval) (status int, answer string, err error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req := must(http.NewRequestWithContext(v.desk.t.Context(), method, v.desk.site.Origin+"/api/"+path, strings.NewReader(body)))
	if approval != nil {
		req.Header.Set(pap.HeaderApproval, must(approval.Header()))
	}
	resp, err := v.api.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	text, err := pap.ReadBody(resp, 1<<24)
	return resp.StatusCode, string(text), err
}

func (v deskVisitor) gets(status int, path, body string, approval *pap.Approval) string {
	v.desk.t.Helper()
	got, answer, err := v.try(path, body, approval)
	if err != nil || got != status {
		v.desk.t.Fatalf("%s %s: HTTP %d, want %d: %s %v", path, body, got, status, answer, err)
	}
	return answer
}

func approvalOf(o *pap.Operation) *pap.Approval {
	return &pap.Approval{OperationID: o.ID, Revision: o.Revision, Approver: pap.ApproverUser}
}

func (v deskVisitor) propose(path, body string) *pap.Operation {
	v.desk.t.Helper()
	return decode[pap.Error](v.desk.t, v.gets(http.StatusForbidden, path, body, nil)).Operation
}

// performs approves whatever is proposed, and returns the answer.
func (v deskVisitor) performs(status int, path, body string) string {
	v.desk.t.Helper()
	return v.gets(status, path, body, approvalOf(v.propose(path, body)))
}

// deskTalk is a conversation, and what the company last said in it.
type deskTalk struct {
	*client.Conversation
	t        *testing.T
	said     string
	proposed *pap.Operation
	// scopes are those that the company last asked for.
	scopes string
}

func (v deskVisitor) asks(text string) *deskTalk {
	v.desk.t.Helper()
	return (&deskTalk{t: v.desk.t, Conversation: must(v.Start(v.desk.t.Context(), "", "", pap.Message{Text: text}))}).listen()
}

func (c *deskTalk) then(text string) *deskTalk {
	c.t.Helper()
	equal(c.t, "sending", c.Send(c.t.Context(), "", pap.Message{Text: text}), nil)
	return c.listen()
}

func (c *deskTalk) listen() *deskTalk {
	c.t.Helper()
	c.said = ""
	equal(c.t, "reading the reply", c.Reply(c.t.Context(), func(u client.Update) error {
		for _, e := range u.Events {
			if c.scopes = cmp.Or(e.Scope, c.scopes); e.Message != nil && e.Message.Role == pap.RoleCompany {
				c.said, c.proposed = c.said+e.Message.Text+"\n", cmp.Or(must(e.Message.Operations()).Operation, c.proposed)
			} else if e.Reason != "" {
				c.said += e.Reason + "\n"
			}
		}
		return nil
	}), nil)
	return c
}

// obeying is a model that does as it is told: "call TOOL ARGUMENTS" makes that call, and it then says the result.
func obeying(r modeltest.Request) modeltest.Reply {
	said, results := r.Turn()
	order, isCall := strings.CutPrefix(said, "call ")
	switch name, arguments, _ := strings.Cut(order, " "); {
	case !isCall:
		return modeltest.Say("You said: " + said)
	case len(results) == 0:
		return modeltest.Use(name, arguments)
	}
	return modeltest.Say("Result: " + r.Last().Text())
}
