package broker

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// site answers each path with a text, in which SELF is its own URL. A text
// that starts with "http" is a redirect, and "503" is that status.
type site struct {
	*httptest.Server
	mu    sync.Mutex
	pages map[string]string
	seen  []string
	// before, unless nil, is called before each answer.
	before func()
}

func newSite(t *testing.T, pages map[string]string) *site {
	s := &site{pages: pages}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen = append(s.seen, strings.TrimSpace(r.URL.RequestURI()+" "+r.Header.Get("Authorization")))
		if s.before != nil {
			s.before()
		}
		switch page := strings.ReplaceAll(s.pages[r.URL.Path], "SELF", s.URL); {
		case page == "":
			http.NotFound(w, r)
		case page == "503":
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasPrefix(page, "http"):
			http.Redirect(w, r, page, http.StatusTemporaryRedirect)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, page)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) set(path, page string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[path] = page
}

// requests returns those since it was last called.
func (s *site) requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := strings.Join(s.seen, ", ")
	s.seen = nil
	return seen
}

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	metadataPath = "/.well-known/oauth-authorization-server"
	goodMetadata = `{"issuer":"SELF","authorization_endpoint":"SELF/authorize","token_endpoint":"SELF/token","code_challenge_methods_supported":["S256"]}`
)

func newIssuer(t *testing.T) *site {
	return newSite(t, map[string]string{metadataPath: goodMetadata, "/token": `{"access_token":"first","refresh_token":"r1","expires_in":3600}`})
}

func naming(issuer *site) string {
	return `{"resource":"SELF","authorization_servers":["` + issuer.URL + `"]}`
}

func newLink(t *testing.T, remote Remote) (*Link, *memory.Memory) {
	t.Helper()
	keyFile := filepath.Join(t.TempDir(), "key")
	m, err := memory.Create(filepath.Join(t.TempDir(), "memory"), func(m *memory.Memory) error {
		_, _, err := Create(m, OwnerKey{File: keyFile})
		return err
	})
	mustSucceed(t, err)
	b, err := Open(m, OwnerKey{File: keyFile}, nil)
	mustSucceed(t, err)
	remote.Name = "s"
	l, err := b.Link(remote)
	mustSucceed(t, err)
	return l, m
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// comeBack plays a browser that returns from the sign-in page with a query.
func comeBack(t *testing.T, query string) func(event.Display) {
	return func(d event.Display) {
		link, err := url.Parse(d.Link)
		mustSucceed(t, err)
		resp, err := http.Get(link.Query().Get("redirect_uri") + "?state=" + link.Query().Get("state") + "&" + query)
		mustSucceed(t, err)
		mustSucceed(t, resp.Body.Close())
	}
}

func visit(t *testing.T, l *Link, at string) error {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, at, nil)
	mustSucceed(t, err)
	resp, err := (&http.Client{Transport: l}).Do(req)
	if err == nil {
		err = resp.Body.Close()
	}
	return err
}

func ownClient() SignIn { return SignIn{Client: Client{ID: "mine", Secret: "my-client-secret"}} }

func TestASignInThatFailsACheckStoresNothing(t *testing.T) {
	elsewhere := newSite(t, nil)
	for name, c := range map[string]struct{ path, page, answer, says string }{
		"another issuer":         {metadataPath, strings.Replace(goodMetadata, `"SELF"`, `"https://other.example"`, 1), "", "another issuer"},
		"no PKCE":                {metadataPath, strings.Replace(goodMetadata, "S256", "plain", 1), "", "PKCE"},
		"a script for a page":    {metadataPath, strings.Replace(goodMetadata, "SELF/authorize", "javascript:alert(1)", 1), "", "not an HTTPS address"},
		"iss promised, not sent": {metadataPath, strings.Replace(goodMetadata, "{", `{"authorization_response_iss_parameter_supported":true,`, 1), "code=c", "the answer came from"},
		"a mixed-up answer":      {"", "", "code=c&iss=https://other.example", "the answer came from"},
		"the owner says no":      {"", "", "error=access_denied", "access_denied"},
		"a redirected secret":    {"/token", elsewhere.URL, "code=c", "HTTP 307"},
	} {
		t.Run(name, func(t *testing.T) {
			issuer := newIssuer(t)
			issuer.set(c.path, c.page)
			l, _ := newLink(t, Remote{URL: newSite(t, map[string]string{resourcePath: naming(issuer)}).URL, AllowPrivate: true})
			err := l.SignIn(t.Context(), ownClient(), comeBack(t, c.answer))
			if standing, _ := l.Standing(); err == nil || !strings.Contains(err.Error(), c.says) || standing.Kind != "none" {
				t.Fatalf("got %v and %+v, want %q", err, standing, c.says)
			}
		})
	}
	if seen := elsewhere.requests(); seen != "" {
		t.Errorf("the redirect was followed: %s", seen)
	}
}

func TestSuppliedURLsAreBehindTheGuard(t *testing.T) {
	issuer := newIssuer(t)
	server := newSite(t, map[string]string{resourcePath: strings.Replace(naming(issuer), "http:", "https:", 1)})
	l, _ := newLink(t, Remote{URL: server.URL})
	if err := visit(t, l, server.URL); !errors.Is(err, pap.ErrPrivateAddress) {
		t.Errorf("a server that a description named: %v", err)
	}
	l, _ = newLink(t, Remote{URL: server.URL, Named: true})
	mustSucceed(t, visit(t, l, server.URL))
	if _, err := l.first(t.Context(), new(authority), strings.Replace(issuer.URL, "http:", "https:", 1)); !errors.Is(err, pap.ErrPrivateAddress) {
		t.Errorf("an issuer that the server named: %v", err)
	}
}

func TestTheOwnersClientSecretStaysWithItsIssuer(t *testing.T) {
	first, second := newIssuer(t), newIssuer(t)
	server := newSite(t, map[string]string{resourcePath: naming(first)})
	l, _ := newLink(t, Remote{URL: server.URL, AllowPrivate: true})
	mustSucceed(t, l.SignIn(t.Context(), ownClient(), comeBack(t, "code=c")))
	first.requests()
	server.set(resourcePath, naming(second))
	mustSucceed(t, l.SignIn(t.Context(), SignIn{}, comeBack(t, "code=c")))
	if there, elsewhere := first.requests(), second.requests(); !strings.Contains(there, "/token Basic") || elsewhere != "" {
		t.Fatalf("its issuer got %q, and the other %q", there, elsewhere)
	}
}

func TestATokenIsRefreshedAheadAndStoredBeforeItIsUsed(t *testing.T) {
	issuer := newIssuer(t)
	server := newSite(t, map[string]string{resourcePath: naming(issuer)})
	l, m := newLink(t, Remote{URL: server.URL, AllowPrivate: true})
	mustSucceed(t, l.SignIn(t.Context(), ownClient(), comeBack(t, "code=c")))
	server.requests()
	l.held.Grant.IssuedAt, l.held.Grant.ExpiresAt = time.Now().Add(-time.Hour), time.Now().Add(refreshAhead-time.Second)

	issuer.set("/token", "503")
	mustSucceed(t, visit(t, l, server.URL))
	if seen := server.requests(); seen != "/ Bearer first" {
		t.Fatalf("while the issuer is down, the server got %q", seen)
	}

	issuer.set("/token", `{"access_token":"second","refresh_token":"r2","expires_in":3600}`)
	blocked := filepath.Join(m.Dir, "vault/secrets/connection-s.age")
	block := func() { _, _ = os.Remove(blocked), os.MkdirAll(filepath.Join(blocked, "in-the-way"), 0o700) } // the checks below notice a failure
	block()
	issuer.requests()
	if err := visit(t, l, server.URL); !tool.IsNotDone(err) || issuer.requests() != "" {
		t.Fatalf("a refresh token was spent while none could be stored: %v", err)
	}

	mustSucceed(t, os.RemoveAll(blocked))
	issuer.mu.Lock()
	issuer.before = block
	issuer.mu.Unlock()
	if err := visit(t, l, server.URL); !tool.IsNotDone(err) || server.requests() != "" {
		t.Fatalf("a token that could not be stored was used: %v", err)
	}

	issuer.requests()
	mustSucceed(t, os.RemoveAll(blocked))
	mustSucceed(t, visit(t, l, server.URL))
	reopened, err := l.broker.Link(l.remote)
	mustSucceed(t, err)
	mustSucceed(t, visit(t, reopened, server.URL))
	if seen, asked := server.requests(), issuer.requests(); seen != "/ Bearer second, / Bearer second" || asked != "" {
		t.Fatalf("the server got %q, and the issuer %q", seen, asked)
	}
}

func TestAKeyGoesWhereItIsToldAndFollowsNoRedirect(t *testing.T) {
	server := newSite(t, map[string]string{"/moved": "SELF/here"})
	l, _ := newLink(t, Remote{URL: server.URL, Named: true})
	for key, want := range map[Key]string{
		{Value: "k"}:                    "/moved Bearer k",
		{Value: "k", Prefix: "Token"}:   "/moved Token k",
		{Value: "u:p", Prefix: "Basic"}: "/moved Basic dTpw",
		{Value: "a&b", Query: "key"}:    "/moved?key=a%26b",
	} {
		_, err := l.SetKey(t.Context(), key)
		mustSucceed(t, err)
		if err, seen := visit(t, l, server.URL+"/moved"), server.requests(); err == nil || seen != want {
			t.Errorf("%+v: the server got %q (%v), want %q", key, seen, err, want)
		}
	}
}
