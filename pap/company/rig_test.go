package company_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

type object = map[string]any

// rig is a company with a clock that moves only when told to.
type rig struct {
	t       testing.TB
	world   *paptest.World
	site    *paptest.Site
	origin  string
	config  company.Config
	network http.RoundTripper
	clock   atomic.Int64
	log     journal
	*replica
}

// replica is one Server, whose line to the store can be cut as if it had died.
type replica struct {
	company.Store
	server *company.Server
	mux    *http.ServeMux
	cut    atomic.Bool
}

var errCut = errors.New("the database at db.internal is unreachable")

func (r *replica) Get(ctx context.Context, kind, key string) (company.Record, error) {
	if r.cut.Load() {
		return company.Record{}, errCut
	}
	return r.Store.Get(ctx, kind, key)
}

func (r *replica) Commit(ctx context.Context, writes ...company.Write) error {
	if r.cut.Load() {
		return errCut
	}
	return r.Store.Commit(ctx, writes...)
}

func (r *replica) Seen(ctx context.Context, expires time.Time, digests ...[16]byte) ([]bool, error) {
	if r.cut.Load() {
		return nil, errCut
	}
	return r.Store.Seen(ctx, expires, digests...)
}

type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func newRig(t testing.TB, changes ...func(*company.Config)) *rig {
	g := &rig{t: t, world: must(paptest.NewWorld())}
	t.Cleanup(g.world.Close)
	g.site = must(g.world.NewSite())
	g.origin, g.network = g.site.Origin, g.world.Network.Transport()
	g.clock.Store(1_800_000_000)
	g.config = company.Config{
		Origin: g.origin, Name: "Test", Network: g.world.Network, Now: func() time.Time { return time.Unix(g.clock.Load(), 0) },
		Store: company.NewMemoryStore(), Retention: 7 * 24 * time.Hour, Log: slog.New(slog.NewTextHandler(&g.log, nil)),
		APIs:     []pap.API{{Type: "openapi", URL: g.origin + "/openapi.json"}},
		Scopes:   []company.Scope{{Name: "read"}, {Name: "write"}},
		Customer: func(_ http.ResponseWriter, r *http.Request) (string, bool) { return r.Header.Get("Customer"), true },
	}
	for _, change := range changes {
		change(&g.config)
	}
	g.replica = g.newReplica()
	return g
}

// newReplica starts another Server on the same store, which gets the requests from now on.
func (g *rig) newReplica() *replica {
	r, config := &replica{Store: g.config.Store, mux: http.NewServeMux()}, g.config
	config.Store = r
	r.server = must(company.New(config))
	r.server.Mount(r.mux)
	whoami := func(w http.ResponseWriter, _ *http.Request, caller company.Caller) {
		company.WriteJSON(w, http.StatusOK, object{"account": caller.Account})
	}
	r.mux.Handle("/open/", r.server.Protect(whoami))
	r.mux.Handle("/read", r.server.Protect(whoami, "read"))
	r.mux.Handle("/write", r.server.Protect(whoami, "write"))
	r.mux.Handle("POST /tools/{name}", r.server.Protect(func(w http.ResponseWriter, req *http.Request, caller company.Caller) {
		r.server.ServeTool(w, req, caller, req.PathValue("name"), must(io.ReadAll(req.Body)))
	}))
	g.site.Handle(r.mux)
	return r
}

func (g *rig) fetch(path string) answer {
	return g.send(must(http.NewRequest(http.MethodGet, g.origin+path, nil)))
}

func (g *rig) pass(d time.Duration) { g.clock.Add(int64(d.Seconds())) }

// answer is a response, with every member that the tests read.
type answer struct {
	t      testing.TB
	status int
	header http.Header
	text   string

	Error        string        `json:"error"`
	Description  string        `json:"error_description"`
	Account      string        `json:"account"`
	AccessToken  string        `json:"access_token"`
	TokenType    string        `json:"token_type"`
	RefreshToken string        `json:"refresh_token"`
	Scope        string        `json:"scope"`
	DeviceCode   string        `json:"device_code"`
	UserCode     string        `json:"user_code"`
	RequestURI   string        `json:"request_uri"`
	Operation    pap.Operation `json:"operation"`
	Conversation string        `json:"conversation_id"`
	Events       []pap.Event   `json:"events"`
	Cursor       string        `json:"cursor"`
	HasMore      bool          `json:"has_more"`
	Working      bool          `json:"working"`
}

func (g *rig) send(req *http.Request) answer {
	resp := must(g.network.RoundTrip(req))
	a := answer{t: g.t, status: resp.StatusCode, header: resp.Header, text: string(must(pap.ReadBody(resp, pap.MaxDocument)))}
	_ = json.Unmarshal([]byte(a.text), &a) // a page is not JSON
	return a
}

// is checks the status, and that the body has each phrase.
func (a answer) is(status int, phrases ...string) answer {
	a.t.Helper()
	equal(a.t, "the status of "+a.text, a.status, status)
	for _, phrase := range phrases {
		equal(a.t, phrase+" is in "+a.text, strings.Contains(a.text, phrase), true)
	}
	return a
}

// lacks checks that the body has none of the phrases.
func (a answer) lacks(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		equal(a.t, phrase+" is in "+a.text, strings.Contains(a.text, phrase), false)
	}
	return a
}

// field returns the value of a page's input.
func (a answer) field(name string) string {
	a.t.Helper()
	found := regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(a.text)
	equal(a.t, name+" is a field of "+a.text, found != nil, true)
	return found[1]
}

func (g *rig) form(path string, form url.Values) *http.Request {
	req := must(http.NewRequest(http.MethodPost, g.origin+path, strings.NewReader(form.Encode())))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req
}
