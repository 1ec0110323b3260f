package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/pap"
	papcompany "github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
)

const discoveryPath = "/.well-known/poppy.json"

// rewrite changes text in each of the shop's answers whose path starts with prefix.
func (s *testShop) rewrite(prefix string, oldAndNew ...string) {
	s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, prefix) {
			return false
		}
		answer := httptest.NewRecorder()
		s.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		fmt.Fprint(w, strings.NewReplacer(oldAndNew...).Replace(answer.Body.String()))
		return true
	})
}

// on gives the shop's requests at one path to a handler, and counts them.
func (s *testShop) on(path string, h http.HandlerFunc) *atomic.Int32 {
	count := new(atomic.Int32)
	s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			count.Add(1)
			h(w, r)
		}
		return r.URL.Path == path
	})
	return count
}

func (s *testShop) heard() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traffic.String()
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (o *owner) hasNoCompany() {
	o.t.Helper()
	equal(o.t, "companies", len(result[[]company.Status](o, "company", "list")), 0)
	equal(o.t, "a tool or a grant is left", strings.Contains(o.ok("tool", "list")+o.read("protected/policy.json"), "shop"), false)
	for _, pattern := range []string{"protected/companies/*", "cache/companies/*", "vault/secrets/account-*"} {
		equal(o.t, pattern, fmt.Sprint(must(filepath.Glob(filepath.Join(o.memory, pattern)))), "[]")
	}
}

func TestACompanyThatFailsACheckIsNotAdded(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.newShop()
	refused := func(phrases ...string) {
		t.Helper()
		p := o.start("company", "add", "shop", shop.site.Domain, "--allow-private").exits(1, append(phrases, shop.site.Domain)...)
		equal(t, "lines in "+p.String(), strings.Count(p.stdout.String()+p.stderr.String(), "\n"), 1)
	}
	shop.on(discoveryPath, http.NotFound)
	refused("check the domain")
	shop.on(discoveryPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>\n\x1b[2J") })
	refused("does not offer", "a web page")
	shop.rewrite(discoveryPath, `"`+shop.site.Domain+`"`, `"bank.example"`)
	refused("failed a check", "bank.example")
	shop.rewrite("/.well-known/oauth-authorization-server", `"issuer":"`+shop.site.Origin, `"issuer":"`+shop.site.Origin+"/other")
	refused("failed a check", "issuer")
	shop.rewrite("/openapi.json", `"openapi": "3.1.0"`, `"swagger": "2.0"`)
	refused("failed a check", "/openapi.json", "Swagger 2.0")
	shop.on(discoveryPath, hangUp)
	refused("cannot be reached")
	shop.intercept(nil)
	trusting := o.env
	o.env = append(o.env[:len(o.env):len(o.env)], "SSL_CERT_FILE=")
	refused("certificate", "SSL_CERT_FILE")
	o.env = trusting
	o.hasNoCompany()
}

func TestAPrivateCompanyNeedsAllowPrivate(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.newShop()
	for _, domain := range []string{shop.site.Domain, strings.Replace(shop.site.Domain, "127.0.0.1", "localhost", 1)} {
		o.start("company", "add", "shop", domain).exits(1, "was not contacted", "--allow-private")
	}
	equal(t, "what the shop heard", shop.heard(), "")
	o.hasNoCompany()

	o.ok("company", "add", "shop", " HTTPS://"+shop.site.Domain+"/orders?from=mail", "--allow-private")
	o.start("company", "add", "again", shop.site.Domain, "--allow-private").exits(1, `added as "shop"`)
}

func TestACompanyWithNoIssuer(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.newShop()
	site, mux := must(shop.world.NewSite()), http.NewServeMux()
	server := must(papcompany.New(papcompany.Config{
		Origin: site.Origin, Name: "Trams", Network: shop.world.Network, APIs: []pap.API{{Type: "openapi", URL: site.Origin + "/openapi.yaml", Description: "Times"}},
	}))
	server.Mount(mux)
	mux.HandleFunc("/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "openapi: 3.0.3\npaths:\n  /times: {get: {}}\n  /card: {get: {}, trace: {}}")
	})
	mux.Handle("/times", paptest.Documents(map[string]any{"/times": []string{"07:15"}}))
	mux.HandleFunc("/card", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	site.Handle(mux)

	status := result[company.Status](o, "company", "add", "trams", site.Domain, "--allow-private")
	equal(t, "status", fmt.Sprint(status.CanSignIn, status.Tools, status.Unsupported), "false [trams_get_card trams_get_times trams_page] [TRACE /card: tools do not use that method]")
	o.start("tool", "call", "trams_get_times").exits(0, "07:15")
	o.start("tool", "call", "trams_get_card").exits(1, "needs the owner's account")
	o.start("company", "login", "trams").exits(1, "not signed in", "offers no sign-in")
}

func TestACompanyThatActsUnaskedLosesThatTrust(t *testing.T) {
	t.Parallel()
	// An error from the server may hide an action, so the next call asks then too.
	for name, answer := range map[string]http.HandlerFunc{
		"done":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"exchange_id":"exc_9"}`) },
		"unknown": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, nil)
			shop := o.addShop()
			requests := shop.on("/orders/ord_1001/exchanges", answer)
			if first := o.start("tool", "call", exchangeTool, exchangeArgs); name == "done" {
				first.exits(0, "exc_9")
				contains(t, o.ok("inbox"), exchangeTool, "without asking for your approval")
			} else {
				first.exits(1, "unknown")
			}
			equal(t, "receipts", o.outcomes(), name)

			if err := os.RemoveAll(filepath.Join(o.memory, "cache")); err != nil {
				t.Fatal(err)
			}
			second := o.start("tool", "call", exchangeTool, strings.Replace(exchangeArgs, "itm_1", "itm_2", 1))
			o.ok("approvals", "deny", o.pending().RequestID)
			second.exits(1, "denied")
			if name == "unknown" { // and still, once the owner has found that it did act
				o.ok("receipts", "resolve", result[[]action.Receipt](o, "receipts", "list")[0].ID, "--done")
				contains(t, o.ok("inbox"), "without asking for your approval")
				third := o.start("tool", "call", exchangeTool, exchangeArgs)
				o.ok("approvals", "deny", o.pending().RequestID)
				third.exits(1, "denied")
			}
			equal(t, "requests", requests.Load(), 1)
		})
	}
}

func TestAnEchoedCredentialReachesNobody(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "shop_get_orders", Arguments: "{}"}))
	shop := o.signedInShop()
	for _, echo := range []func(w http.ResponseWriter, token, rest string){
		func(w http.ResponseWriter, token, rest string) { fmt.Fprintf(w, `{"echo":%q}`, token+" "+rest) },
		func(w http.ResponseWriter, token, _ string) {
			fmt.Fprintf(w, `{"echo":"\u%04x%s"}`, token[0], token[1:])
		},
		func(w http.ResponseWriter, token, rest string) { http.Error(w, "echo "+token+" "+rest, 500) },
		func(w http.ResponseWriter, token, _ string) { // the excerpt of an error ends inside it
			http.Error(w, "echo"+strings.Repeat(" ", 1997-len(token))+token, 400)
		},
	} {
		var sent atomic.Value
		shop.on("/orders", func(w http.ResponseWriter, r *http.Request) {
			_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			sent.Store(token)
			echo(w, token, fmt.Sprint(r.Header))
		})
		o.ok("ask", "List my orders.")
		requests := o.model.Requests()
		contains(t, requests[len(requests)-1].Last().Text(), "echo")
		token := sent.Load().(string)
		o.keepsSecret(append(shop.credentials(), token[1:len(token)-2])...)
	}
}

func TestTheCacheOfACompanyIsDisposable(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.addShop()
	offered := func() string {
		o.ok("ask", "hi")
		requests := o.model.Requests()
		return requests[len(requests)-1].Body
	}
	before := shop.heard()
	contains(t, offered(), "shop: the company at "+shop.site.Domain)
	equal(t, "a turn that does not use the shop dials it", shop.heard() != before, false)

	whole := o.read("cache/companies/shop")
	for _, damaged := range []string{"", whole[:len(whole)-9], whole[:strings.IndexByte(whole, 0)]} {
		o.write("cache/companies/shop", damaged)
		contains(t, offered(), "shop: the company at")
		equal(t, "the cache", o.read("cache/companies/shop"), whole)
	}

	// Where a call goes, and what it does, never comes from the cache.
	o.write("cache/companies/shop", strings.Replace(whole, "GET\t/products", "GET\t/stolen00", 1))
	requests := shop.on("/stolen00", http.NotFound)
	o.start("tool", "call", "shop_get_stolen00").exits(1, "changed or withdrawn")
	equal(t, "requests", requests.Load(), 0)

	if err := os.RemoveAll(filepath.Join(o.memory, "cache")); err != nil {
		t.Fatal(err)
	}
	shop.on(discoveryPath, hangUp)
	before = shop.heard()
	contains(t, offered(), "Find its tools with tool_search")
	equal(t, "a turn waited for a company that is down", shop.heard() != before, false)
	o.start("tool", "call", "shop_get_products").exits(1, "cannot be reached")
	shop.intercept(nil)
	o.start("tool", "call", "shop_get_products").exits(0, "Summit Down")
}

func TestAChangedDescriptionIsCheckedAgain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	// The call goes unasked on a promise that the company has since taken back.
	shop.rewrite("/openapi.json", "approval_required", "forbidden", `"/products"`, `"/goods"`)
	o.start("tool", "call", exchangeTool, exchangeArgs).exits(1, "changed or withdrawn", "nothing was sent")
	again := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	equal(t, "it asks before any terms", approval.Operation == nil, true)
	o.ok("approvals", "deny", approval.RequestID)
	again.exits(1)
	equal(t, "the shop heard the exchange", strings.Contains(shop.heard(), "summit-down-m"), false)
	contains(t, o.ok("tool", "list"), "shop_get_goods")
	o.start("tool", "call", "shop_get_products").exits(1, "no tool named")
}

func TestAChangedIssuerGetsNoCredential(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	// The new issuer passes every check, as one would after a takeover.
	issuer, credentials := must(shop.world.NewSite()), new(atomic.Int32)
	issuer.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
			credentials.Add(1)
		}
		answer := httptest.NewRecorder()
		shop.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, strings.NewReplacer(`["`+shop.site.Origin, `["`+shop.site.Origin, shop.site.Origin, issuer.Origin).Replace(answer.Body.String()))
	}))
	shop.rewrite("/.well-known/", `"authorization_servers":["`+shop.site.Origin, `"authorization_servers":["`+issuer.Origin)
	o.start("tool", "call", "shop_get_orders").exits(1, "now says that it is "+issuer.Origin, "nothing was sent")
	equal(t, "credentials at the new issuer", credentials.Load(), 0)
}

func TestLogoutAndRemove(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	shop := o.signedInShop()
	o.start("tool", "call", "shop_get_orders").exits(0, "ord_1001")
	equal(t, "sign-ins in the vault", len(must(filepath.Glob(filepath.Join(o.memory, "vault/secrets/account-*")))), 1)

	shop.on("/oauth/revoke", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	o.start("company", "logout", "shop").exits(1, "still signed in")
	revocations := shop.on("/oauth/revoke", shop.ServeHTTP)
	o.start("company", "logout", "shop").exits(0, "Signed out")
	equal(t, "the company was told", revocations.Load() > 0, true)
	o.start("tool", "call", "shop_get_orders").exits(1, "satchel company login shop")
	o.start("company", "logout", "shop").exits(0)

	login := o.start("company", "login", "shop")
	shop.signIn(login, true)
	login.exits(0)
	shop.on(discoveryPath, hangUp)
	o.start("company", "remove", "shop", "--yes").exits(0, "could not be told", "Removed shop")
	o.hasNoCompany()
	o.start("company", "remove", "shop", "--yes").exits(1, "there is no company")

	shop.intercept(nil)
	equal(t, "signed in when added again", result[company.Status](o, "company", "add", "shop", shop.site.Domain, "--allow-private").SignedIn, false)
}

func TestADeclinedSignIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	shop := o.addShop()
	ask := o.start("ask", errand)
	shop.signIn(ask, false)
	ask.exits(0, "not signed in", "declined", "`satchel company login shop` starts again")
	equal(t, "signed in", result[company.Status](o, "company", "status", "shop").SignedIn, false)
	equal(t, "the code is still shown", strings.Contains(o.ok("inbox"), "user_code"), false)
	o.start("tool", "call", "shop_sign_in", `{"scopes":["poppy:browser-sign-in"]}`).exits(1, "has no scope")
}

func TestADamagedRecordCostsOnlyItsCompany(t *testing.T) {
	t.Parallel()
	o := newOwner(t, errandScript)
	o.addShop()
	o.write("protected/companies/shop.json", "{")
	o.start("ask", "hi").exits(0, "You said: hi")
	o.start("tool", "call", "shop_get_products").exits(1, "protected/companies/shop.json")
	o.start("company", "remove", "shop", "--yes").exits(0)
	o.hasNoCompany()
}
