package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/source/connection"
)

// issuer is an authorization server that consents at once, and whose refresh tokens work once.
type issuer struct {
	*httptest.Server
	mu sync.Mutex
	// issued numbers the only tokens that work; ended makes none work.
	issued, lifetime int
	ended            bool
	forms            []url.Values
	// issuing, unless nil, hears of each token before it is sent.
	issuing func()
}

func (s *issuer) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Connection", "close")
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",
			"revocation_endpoint":"%[1]s/revoke","code_challenge_methods_supported":["S256"]}`, s.URL)
	case "/register":
		fmt.Fprint(w, `{"client_id":"registered"}`)
	case "/authorize":
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
	case "/revoke":
		s.ended = r.FormValue("token") == fmt.Sprint("refresh-token-", s.issued)
	case "/token":
		if refresh := r.FormValue("refresh_token"); refresh != "" && (s.ended || refresh != fmt.Sprint("refresh-token-", s.issued)) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error":"invalid_grant","error_description":"%s is spent"}`, refresh)
			return
		}
		if s.issuing != nil {
			s.issuing()
		}
		s.issued, s.ended, s.forms = s.issued+1, false, append(s.forms, r.PostForm)
		fmt.Fprintf(w, `{"access_token":"access-token-%[1]d","refresh_token":"refresh-token-%[1]d","token_type":"Bearer","expires_in":%d}`, s.issued, s.lifetime)
	default:
		http.NotFound(w, r)
	}
}

// guardedMail adds a mail server that takes only the issuer's newest token, and no token that rejected holds.
func guardedMail(o *owner) (mail *mailServer, s *issuer, rejected *atomic.Value) {
	mail, s, rejected = newMailServer(o.t), &issuer{lifetime: 3600}, new(atomic.Value)
	s.Server = httptest.NewServer(s)
	o.t.Cleanup(s.Close)
	mail.intercept(func(w http.ResponseWriter, r *http.Request) (refused bool) {
		if r.URL.Path == "/.well-known/oauth-protected-resource/mcp" {
			w.Header().Set("Connection", "close")
			fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["mail"]}`, mail.url, s.URL)
			return true
		}
		sent := r.Header.Get("Authorization")
		s.with(func() {
			refused = s.ended || sent != fmt.Sprint("Bearer access-token-", s.issued) || sent == rejected.Load()
		})
		if refused {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refused
	})
	contains(o.t, o.ok("tool", "add", "mail", "--url", mail.url), "satchel tool login mail")
	return mail, s, rejected
}

func TestASignInIsRefreshedRotatedAndEnded(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	mail, s, rejected := guardedMail(o)
	o.start("tool", "call", "mail_search").exits(1, "satchel tool login mail")

	login := o.start("tool", "login", "mail")
	forged := must(http.Get(must(url.Parse(signInLink(login))).Query().Get("redirect_uri") + "?code=forged&state=guess"))
	forged.Body.Close()
	equal(t, "an answer with the wrong state", forged.StatusCode, http.StatusBadRequest)
	browse(login).exits(0, "signed in, with mail", "mail_search")

	// The server ends a token early. Calls that meet that together spend the refresh token once.
	server := o.serve()
	rejected.Store("Bearer access-token-1")
	var calls []*process
	for range 4 {
		calls = append(calls, o.start("tool", "call", "mail_search"))
	}
	for _, call := range calls {
		call.exits(0, "1 mail found")
	}
	server.kill()
	s.with(func() {
		equal(t, "tokens issued", s.issued, 2)
		equal(t, "the resource of a refresh", s.forms[1].Get("resource"), mail.url)
	})
	rejected.Store("Bearer access-token-2")
	o.ok("tool", "call", "mail_search") // so the rotated token outlived kill -9

	s.with(func() { s.ended = true })
	o.start("tool", "call", "mail_search").exits(1, "the sign-in has ended", "satchel tool login mail")
	contains(t, o.ok("doctor"), "it needs a sign-in")
	browse(o.start("tool", "login", "mail")).exits(0)
	o.ok("tool", "logout", "mail")
	s.with(func() { equal(t, "revoked", s.ended, true) })
	o.start("tool", "call", "mail_search").exits(1, "satchel tool login mail")
	o.keepsSecret("access-token-", "refresh-token-")
}

func TestAKeyEndsTheSignInThatItReplaces(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.env = append(o.env, "MAIL=mail-key-4be1a09c77")
	mail, s, _ := guardedMail(o)
	browse(o.start("tool", "login", "mail")).exits(0)
	o.start("tool", "login", "mail", "--key-env", "MAIL", "--key-header", "not a name").exits(2)
	s.with(func() { equal(t, "revoked for a key that was not stored", s.ended, false) })
	o.start("tool", "login", "mail", "--key-env", "MAIL").exits(1, "the credential is in the vault")
	s.with(func() { equal(t, "revoked", s.ended, true) })

	browse(o.start("tool", "login", "mail")).exits(0)
	s.Close()
	mail.intercept(func(http.ResponseWriter, *http.Request) bool { return false })
	o.start("tool", "login", "mail", "--key-env", "MAIL").exits(0, "a key, in the vault", "but was not ended")
}

func TestAnOldSignInIsWarnedOfAndRefreshedBeforeItIsUsed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	mail, s, rejected := guardedMail(o)
	signInLongAgo := func() {
		synctest.Test(t, func(t *testing.T) { // where it is the year 2000
			m := must(memory.Open(o.memory))
			defer func() { _ = m.Close() }()
			link := must(must(broker.Open(m, broker.OwnerKey{File: o.keyFile}, nil)).Link(broker.Remote{Name: "mail", URL: mail.url, AllowPrivate: true}))
			if err := link.SignIn(t.Context(), broker.SignIn{Client: broker.Client{ID: "c", Secret: "s", AsItself: true}}, nil); err != nil {
				t.Fatal(err)
			}
		})
		contains(t, o.ok("doctor"), "has not been refreshed for")
	}
	fresh := func() bool { return !strings.Contains(o.ok("doctor"), "refreshed") }

	signInLongAgo()
	gate := *mail.gate.Load()
	mail.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == rejected.Load() {
			t.Error("an expired token was sent")
		}
		return gate(w, r)
	})
	rejected.Store("Bearer access-token-1")
	o.ok("tool", "accept", "mail")
	equal(t, "fresh after use", fresh(), true)

	signInLongAgo()
	o.serve()
	eventually(t, "serve refreshes it unasked", fresh)
	s.with(func() { equal(t, "tokens issued", s.issued, 4) })
}

const petsDescription = `openapi: 3.1.0
info: {title: Pets, version: "1"}
servers: [{url: "%s"}]
security: [{key: []}]
components: {securitySchemes: {key: {type: apiKey, in: header, name: X-Pets-Key}}}
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get: {summary: Get a pet}
    delete: {summary: Delete a pet}
  /pets:
    post:
      operationId: addPet
      requestBody: {content: {application/json: {schema: {type: object}}}}
  /pets/broken:
    get: {parameters: [{$ref: "other.yaml#/p"}]}
`

func TestAnAPIIsAddedFromItsDescription(t *testing.T) {
	t.Parallel()
	const key = "pets-key-90c4e1f2ab"
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/openapi.yaml":
			fmt.Fprintf(w, petsDescription, "/v1")
		case r.Header.Get("X-Pets-Key") != key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/pets/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		default:
			fmt.Fprintf(w, `{"did":"%s %s","key":%q}`, r.Method, r.URL.Path, key)
		}
	}))
	defer site.Close()
	o := newOwner(t, nil)
	o.env = append(o.env, "PETS="+key)
	file := filepath.Join(o.home, "pets.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, petsDescription, site.URL+"/v1"), 0o600); err != nil {
		t.Fatal(err)
	}

	o.start("tool", "add", "pets", "--openapi", "pets.yaml").exits(2, "not HTTPS at a public address")
	o.start("tool", "add", "pets", "--openapi", "pets.yaml", "--allow-private", "--allow", "GET /cats").exits(2, "names no operation")
	added := o.ok("tool", "add", "pets", "--openapi", "pets.yaml", "--allow-private", "--allow", "GET /pets/*", "--allow", "addPet")
	contains(t, added, "Reads     | pets_get_pets_id", "Sends     | pets_post_pets", "Left out  | GET /pets/broken")
	o.start("tool", "call", "pets_get_pets_id", `{"id":"7"}`).exits(1, "satchel tool login pets")
	o.start("tool", "login", "pets").exits(2, "--key-env")
	o.ok("tool", "login", "pets", "--key-env", "PETS")

	// With the description out of reach, only cache/ can serve; then the other way round.
	os.RemoveAll(file)
	kept := o.read("protected/connections/pets.openapi")
	for _, change := range []func(){
		func() { o.write("protected/connections/pets.openapi", "not read") },
		func() {
			o.write("protected/connections/pets.openapi", kept)
			os.RemoveAll(filepath.Join(o.memory, "cache"))
		},
	} {
		change()
		contains(t, o.ok("tool", "call", "pets_get_pets_id", `{"id":"7"}`), "GET /v1/pets/7", "[redacted]")
		o.start("tool", "call", "pets_delete_pets_id", `{"id":"7"}`).exits(1, "no tool named")
	}
	o.start("tool", "call", "pets_get_pets_id", `{"id":"moved"}`).exits(1, "redirect")
	call := o.start("tool", "call", "pets_post_pets", `{"json":{}}`)
	approval := o.pending()
	equal(t, "destination", approval.Destination, "api:pets")
	o.ok("approvals", "approve", approval.RequestID)
	call.exits(0, "POST /v1/pets")

	// A key does not follow an edited record, even an accepted one.
	o.write("protected/connections/pets.json", strings.ReplaceAll(o.read("protected/connections/pets.json"), site.URL, elsewhere.URL))
	o.ok("protected", "accept")
	o.start("tool", "call", "pets_get_pets_id", `{"id":"7"}`).exits(1, "will not be sent")
	o.start("doctor").exits(1, "will not be sent")
	equal(t, "requests that went elsewhere", strayed.Load(), 0)

	equal(t, "tools by URL", len(result[connection.Status](o, "tool", "add", "all", "--openapi", site.URL+"/openapi.yaml", "--key-env", "PETS").Tools), 3)
	contains(t, o.ok("tool", "call", "all_get_pets_id", `{"id":"8"}`), "GET /v1/pets/8")
	o.keepsSecret(key)
}

func TestTheConnectionRoutesKeepTheirContractAndAreTheOwners(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	mail := newMailServer(t)
	client := o.serve()
	s := client.as(o.ownerToken())
	add := fmt.Sprintf(`{"name":"mail","url":%q}`, mail.url)
	client.answers(403, "POST", "/connections", add)
	s.answers(200, "POST", "/connections", add)
	contains(t, s.answers(200, "POST", "/connections/mail/sign-in", `{"secrets":{"key":{"value":"key-0a1b2c3d4e"}}}`), `"kind":"key"`)
	mail.offerSend("Send anything.", nil)
	review := decode[map[string]any](t, s.answers(200, "POST", "/connections/mail/review", ""))
	contains(t, s.answers(200, "GET", "/connections", ""), `"held":["mail_send"]`)
	s.answers(409, "POST", "/connections/mail/acceptance", `{"version":"earlier"}`)
	s.answers(200, "POST", "/connections/mail/acceptance", fmt.Sprintf(`{"version":%q}`, review["version"]))
	contains(t, s.answers(200, "POST", "/connections/mail/check", ""), "Send anything.")
	s.answers(200, "DELETE", "/connections/mail/sign-in", "")
	s.answers(200, "DELETE", "/connections/mail", "")
	s.answers(404, "DELETE", "/connections/mail", "")
}
