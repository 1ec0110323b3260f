package client_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// fails checks that err names a cause, or is nil if cause is "".
func fails(t *testing.T, err error, cause string) {
	t.Helper()
	if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
		t.Fatalf("got the error %v, want %q", err, cause)
	}
}

func newWorld(t *testing.T) *paptest.World {
	world := must(paptest.NewWorld())
	t.Cleanup(world.Close)
	return world
}

// rig is a real company, whose answers a test can replace, and a Client of it.
type rig struct {
	t       *testing.T
	world   *paptest.World
	site    *paptest.Site
	company http.Handler
	config  client.Config
	client  *client.Client

	mu       sync.Mutex
	script   map[string][]http.HandlerFunc
	requests map[string][]*http.Request
	saved    *client.Account
	saveErr  error
	// savesKnown has saveErr spare the refresh token that is already saved.
	savesKnown bool
}

func newRig(t *testing.T) *rig {
	t.Helper()
	g := &rig{t: t, world: newWorld(t), script: map[string][]http.HandlerFunc{}, requests: map[string][]*http.Request{}}
	g.site = must(g.world.NewSite())
	server := must(company.New(company.Config{
		Origin: g.site.Origin, Name: "Test", Network: g.world.Network, PollInterval: time.Nanosecond,
		APIs:     []pap.API{{Type: "openapi", URL: g.site.Origin + "/openapi.json"}},
		Scopes:   []company.Scope{{Name: "read"}, {Name: "write"}},
		Customer: func(http.ResponseWriter, *http.Request) (string, bool) { return "customer", true },
	}))
	mux := http.NewServeMux()
	server.Mount(mux)
	mux.Handle("/api/", server.Protect(func(w http.ResponseWriter, _ *http.Request, caller company.Caller) {
		_, _ = io.WriteString(w, "account="+caller.Account)
	}))
	g.company = mux
	g.site.Handle(g)

	transport := g.world.Network.Transport()
	g.config = client.Config{
		Identity: must(g.world.NewAgent("Agent", nil)), UserID: pap.NewID(), Transport: transport, Save: g.save,
		Company: must(client.Discover(t.Context(), transport, g.site.Domain)),
	}
	g.client = must(client.New(g.config))
	return g
}

func (g *rig) save(account *client.Account) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.saveErr == nil || g.savesKnown && account.RefreshToken == g.saved.RefreshToken {
		g.saved = account
		return nil
	}
	return g.saveErr
}

func (g *rig) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // the company meets any error again
	handler, path := g.company, r.URL.Path
	g.mu.Lock()
	g.requests[path] = append(g.requests[path], r.Clone(r.Context()))
	if next := g.script[path]; len(next) > 0 {
		handler, g.script[path] = next[0], next[1:]
	}
	g.mu.Unlock()
	handler.ServeHTTP(w, r)
}

// next scripts the coming answers at a path, and forgets the requests so far.
func (g *rig) next(path string, answers ...http.HandlerFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.script[path], g.requests[path] = answers, nil
}

func (g *rig) seen(path string) []*http.Request {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.requests[path])
}

func (g *rig) loseAnswer(_ http.ResponseWriter, r *http.Request) { paptest.LoseAnswer(g.company, r) }

// says is an answer; headers are names and values in turn.
func says(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func refuses(code string) http.HandlerFunc { return says(400, `{"error":"`+code+`"}`) }

func (g *rig) start(scopes ...string) *client.DeviceSignIn {
	started := must(g.client.StartDeviceSignIn(g.t.Context(), scopes))
	*started.Interval() = time.Millisecond
	return started
}

// signIn has the customer grant all that is asked for.
func (g *rig) signIn(scopes ...string) *rig {
	g.t.Helper()
	started := g.start(scopes...)
	page := httptest.NewRecorder()
	g.company.ServeHTTP(page, httptest.NewRequest(http.MethodGet, started.Link, nil))
	_, ticket, _ := strings.Cut(page.Body.String(), `name="ticket" value="`)
	form := httptest.NewRequest(http.MethodPost, started.Link, strings.NewReader("answer=allow&scope=read&scope=write&ticket="+ticket[:64]))
	form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	g.company.ServeHTTP(httptest.NewRecorder(), form)
	must(started.Wait(g.t.Context()))
	return g
}

// restart makes a new Client from what was saved, without its access tokens.
func (g *rig) restart() *rig {
	account := *g.saved
	account.Tokens = nil
	g.config.Account = &account
	g.client = must(client.New(g.config))
	g.next(tokenPath)
	return g
}

const (
	apiPath    = "/api/thing"
	tokenPath  = "/oauth/token"
	devicePath = "/oauth/device"
	revokePath = "/oauth/revoke"
)

// call returns the status and body of a request to the API.
func (g *rig) call(method string, headers ...string) (string, error) {
	req := must(http.NewRequestWithContext(g.t.Context(), method, g.site.Origin+apiPath+"?q=1", nil))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := must(g.client.Service(g.site.Origin + "/api")).RoundTrip(req)
	if err != nil {
		return "", err
	}
	body, err := pap.ReadBody(resp, pap.MaxDocument)
	return resp.Status[:4] + string(body), err
}

func (g *rig) gets(want string) {
	g.t.Helper()
	got, err := g.call(http.MethodGet)
	fails(g.t, err, "")
	equal(g.t, "the answer", got, want)
}

const (
	signedIn  = "200 account=customer"
	signedOut = "200 account="
)

// claim reads a claim of the JWT in a request's header.
func claim(r *http.Request, header, name string) any {
	var claims map[string]any
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get(header), ".")[1])), &claims); err != nil {
		panic(err)
	}
	return claims[name]
}
