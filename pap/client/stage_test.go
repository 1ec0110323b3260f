package client_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	shopOrigin = "https://shop.example"
	authOrigin = "https://auth.shop.example"
	talkURL    = "https://provider.example/talk"
	mcpURL     = "https://mcp.shop.example/mcp"
	specURL    = shopOrigin + "/openapi.json"
	orderURL   = "https://api.elsewhere.example/v1/orders"
	tasksURL   = shopOrigin + "/poppy/tasks"
	joinURL    = shopOrigin + "/join"
	webOpsURL  = shopOrigin + "/operations"
	tokenURL   = authOrigin + "/token"
)

// stage is a company whose every answer a test writes out, as the
// specification has it. It is the Client's transport, so nothing is dialed.
type stage struct {
	t                *testing.T
	document, issuer object
	config           client.Config
	client           *client.Client

	mu       sync.Mutex
	script   map[string][]http.HandlerFunc
	requests []sent
}

type sent struct {
	*http.Request
	body string
	at   time.Time
}

// staged runs a test on a clock that moves only while all wait.
func staged(t *testing.T, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) { test(newStage(t)) })
}

func newStage(t *testing.T) *stage {
	s := &stage{t: t, script: map[string][]http.HandlerFunc{}}
	s.document = object{
		"protocol_version": "1.0", "organization": object{"name": "Shop", "domain": "shop.example"},
		"agent": object{"protocols": []object{{"type": "other", "endpoint": "x:y"}, {"type": "poppy", "endpoint": talkURL}}},
		"apis":  []object{{"type": "openapi", "url": specURL}, {"type": "mcp", "url": mcpURL}},
		"web":   object{"browser_session_endpoint": joinURL}, "tasks": object{"endpoint": tasksURL},
		"extensions": object{"operations": []object{{"version": "3", "endpoint": webOpsURL}}, "links": []object{{"version": "1"}}},
	}
	s.issuer = object{
		"issuer": authOrigin, "protected_resources": []string{shopOrigin, "https://shop.example.org"},
		"grant_types_supported": []string{pap.GrantRefresh, pap.GrantCode, pap.GrantDevice}, "dpop_signing_alg_values_supported": []string{"ES256"},
		"token_endpoint": tokenURL, "revocation_endpoint": authOrigin + "/revoke",
		"authorization_endpoint": authOrigin + "/authorize?tenant=a", "device_authorization_endpoint": authOrigin + "/device",
	}
	s.config = client.Config{
		Identity: pap.Identity{ClientID: "https://agent.example/agent.json", Key: must(pap.GenerateKey()), RedirectURIs: []string{callbackURL}},
		UserID:   pap.NewID(), Transport: s,
	}
	return s.restart()
}

// restart discovers again, and makes a new Client from the config.
func (s *stage) restart() *stage {
	s.config.Company = must(client.Discover(s.t.Context(), s, "shop.example"))
	s.client = must(client.New(s.config))
	s.requests = nil
	return s
}

const accessToken, refreshToken = "the-access-token", "the-refresh-token"

func (s *stage) signedIn(scopes ...string) *stage {
	s.config.Account = &client.Account{
		ID: pap.NewID(), Scopes: scopes, RefreshToken: refreshToken,
		Tokens: map[string]client.Token{"": {Value: accessToken, Type: "Bearer", RenewAt: time.Now().Add(24 * time.Hour)}},
	}
	return s.restart()
}

// next sets the coming answers at a URL. A nil one is lost.
func (s *stage) next(url string, answers ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script[url] = answers
}

func (s *stage) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body = must(io.ReadAll(r.Body))
	}
	url, handler := pap.Target(r.URL), http.NotFound
	switch r.URL.Path {
	case pap.DiscoveryPath:
		handler = gives(s.document)
	case pap.ResourceMetadataPath:
		handler = gives(object{"resource": "https://" + r.URL.Host, "authorization_servers": []any{s.issuer["issuer"]}})
	case pap.IssuerMetadataPath:
		handler = gives(s.issuer)
	}
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	_ = r.ParseForm() // only forms are asked for theirs
	s.mu.Lock()
	s.requests = append(s.requests, sent{r, string(body), time.Now()})
	if next := s.script[url]; len(next) > 0 {
		handler, s.script[url] = next[0], next[1:]
	}
	s.mu.Unlock()
	if handler == nil {
		return nil, errors.New("the connection dropped")
	}
	w := httptest.NewRecorder()
	handler(w, r)
	resp := w.Result()
	resp.Request = r
	return resp, r.Context().Err()
}

func (s *stage) seen(url string) []sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r sent) bool { return pap.Target(r.URL) != url })
}

// last returns the latest request to a URL.
func (s *stage) last(url string) sent {
	s.t.Helper()
	all := s.seen(url)
	equal(s.t, "there was a request to "+url, len(all) > 0, true)
	return all[len(all)-1]
}

func (r sent) claim(name string) any { return claim(r.Request, pap.HeaderSession, name) }

func gives(v any) http.HandlerFunc { return says(200, string(must(json.Marshal(v)))) }

func (s *stage) request(method, url string, headers ...string) *http.Request {
	req := must(http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(`{"item":1}`)))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

func (s *stage) api() *client.Service {
	return must(s.client.API(specURL, "https://api.elsewhere.example/v1"))
}

// order makes a request of the API, and returns it as the company saw it.
func (s *stage) order(headers ...string) sent {
	s.t.Helper()
	_, err := s.api().RoundTrip(s.request(http.MethodPost, orderURL, headers...))
	fails(s.t, err, "")
	return s.last(orderURL)
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// errorOf drops a result.
func errorOf[T any](_ T, err error) error { return err }
