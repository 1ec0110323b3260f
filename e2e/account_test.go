package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/qr"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// shownLink waits for a sign-in's card, and returns its link.
func shownLink(p *process) string {
	p.t.Helper()
	return regexp.MustCompile(`Open +\| (\S+)`).FindStringSubmatch(p.says("Waiting for you to sign in").stderr.String())[1]
}

// login signs an address in as one of the shop's customers, by Direct Sign-In, which has no wait between polls.
func (s *testShop) login(o *owner, address, customer string, flags ...string) *process {
	o.t.Helper()
	p := o.start(append([]string{"company", "login", address, "--direct"}, flags...)...)
	equal(o.t, "answering", shop.AnswerAs(o.t.Context(), s.world.Network.Transport(), shownLink(p), customer, true), nil)
	return p.exits(0, "Signed in at")
}

// sessions returns the claims of each Session header that has arrived.
func (s *testShop) sessions(t *testing.T) (all []pap.Session) {
	t.Helper()
	for _, header := range regexp.MustCompile(`Poppy-Session: [\w-]+\.([\w-]+)`).FindAllStringSubmatch(s.heard(), -1) {
		all = append(all, decode[pap.Session](t, string(must(base64.RawURLEncoding.DecodeString(header[1])))))
	}
	return all
}

func (s *testShop) lastSession(t *testing.T) pap.Session {
	t.Helper()
	all := s.sessions(t)
	return all[len(all)-1]
}

func TestSection5_4EachAccountHasItsOwnSessionAndAnAmbiguousCallIsNotSent(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	o.ok("tool", "call", "shop_get_products")
	signedOut := s.lastSession(t)
	s.login(o, "shop", shop.DemoCustomer)
	contains(t, o.ok("tool", "call", "shop_get_orders"), "ord_1001")
	equal(t, "the Session, and so the cart, after signing in", s.lastSession(t), signedOut)

	contains(t, s.login(o, "shop/my-firm", shop.NewCustomer).stderr.String(), "my-firm, as satchel will call it")
	contains(t, o.ok("company", "list"), "default: signed in", "my-firm: signed in")
	before := s.heard()
	for _, name := range []string{"shop_get_orders", "shop_list_orders", "shop_sign_in"} {
		o.start("tool", "call", name).exits(1, "several accounts", "default, my-firm")
	}
	o.start("tool", "call", "shop_get_orders", `{"account":"../x"}`).exits(1, "not signed in", "nothing was sent")
	o.start("company", "logout", "shop").exits(2, "several accounts")
	equal(t, "the shop heard of a refused call", s.heard(), before)

	for _, name := range []string{"shop_get_orders", "shop_list_orders"} { // an API and an MCP server
		equal(t, "the other account has the order", strings.Contains(o.ok("tool", "call", name, `{"account":"my-firm"}`), "ord_1001"), false)
		firm := s.lastSession(t)
		contains(t, o.ok("tool", "call", name, `{"account":"default"}`), "ord_1001")
		equal(t, "one Session for both", firm.ID == s.lastSession(t).ID, false)
		equal(t, "the User ID", firm.UserID, signedOut.UserID)
	}
	equal(t, "the shop learned a label", strings.Contains(s.heard(), "my-firm"), false)

	// An operation stays with its account, though that is no longer the only one when it is approved.
	o.ok("company", "logout", "shop/my-firm")
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	call.kill()
	s.login(o, "shop/my-firm", shop.NewCustomer)
	o.start("approvals", "approve", approval.RequestID).exits(0, "was carried out")
	o.keepsSecret(s.credentials()...)
}

func TestAnApprovalIsNotUsedForALaterSignIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	s.rewrite("/openapi.json", "approval_required", "forbidden")
	s.login(o, "shop", shop.DemoCustomer)
	call := o.start("tool", "call", exchangeTool, exchangeArgs)
	approval := o.pending()
	contains(t, approval.Summary, "as your account default")
	s.login(o, "shop", shop.NewCustomer)
	o.ok("approvals", "approve", approval.RequestID)
	call.exits(1, "signed in anew", "nothing was sent")
	equal(t, "the shop heard the exchange", strings.Contains(s.heard(), "summit-down-m"), false)
}

func TestAtMostEightAccounts(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	o.serve()
	for i := range limit(t, "Accounts at one company; requests in flight there")[0] - 1 {
		s.login(o, fmt.Sprint("shop/a", i), shop.DemoCustomer)
	}
	shownLink(o.start("company", "login", "shop/eighth", "--direct"))
	o.start("company", "login", "shop/ninth").exits(1, "at most 8 accounts", "eighth")
	o.start("company", "login", "shop/Not Valid").exits(2, "cannot name an account")
	s.login(o, "shop/a0", shop.DemoCustomer)
}

func TestSection4_7ScopesStayWithinWhatTheConnectionAllows(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.newShop()
	status := result[company.Status](o, "company", "add", "shop", s.site.Domain, "--allow-private", "--read-only")
	for _, name := range []string{exchangeTool, "shop_exchange_item", "shop_confirm"} {
		equal(t, name+" is offered", slices.Contains(status.Tools, name), false)
		o.start("tool", "call", name).exits(1, "read-only")
	}
	o.start("company", "login", "shop", "--scope", "orders:write").exits(1, "changes things", "read-only")
	o.start("tool", "call", "shop_sign_in", `{"scopes":["orders:read","orders:write"]}`).exits(1, "read-only")
	contains(t, s.login(o, "shop", shop.DemoCustomer).stdout.String(), "with orders:read.")

	o.ok("company", "set", "shop", "--read-only=false", "--scope", "orders:read")
	o.start("tool", "call", exchangeTool, exchangeArgs).exits(1, "has not allowed the scope orders:write")
	o.start("company", "login", "shop", "--scope", "orders:write").exits(1, "has not allowed")
	equal(t, "the scope was asked for", strings.Contains(s.heard(), "orders%3Awrite"), false)

	o.ok("company", "set", "shop", "--scope", "")
	o.start("tool", "call", exchangeTool, exchangeArgs).exits(1, "signed in with", "orders:write", "shop_sign_in")
	contains(t, s.login(o, "shop", shop.DemoCustomer, "--scope", "orders:write").stdout.String(), "with orders:read orders:write.")
	o.ok("company", "set", "shop", "--read-only")
	contains(t, o.ok("company", "status", "shop"), "holds orders:write")

	// A company that gives no hint has promised nothing.
	s.rewrite(discoveryPath, "scope_hints", "no_hints")
	o.start("company", "login", "shop").exits(1, "does not say whether the scope")
}

func TestSection4_7AnAgentAsksForTheFewestScopesAndHearsOfPartialConsent(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	call := o.start("tool", "call", "shop_sign_in")
	s.signIn(call, true)
	equal(t, "asked to write", strings.Contains(call.exits(0, "granted: orders:read").stderr.String(), "orders:write"), false)
	o.start("tool", "call", "shop_sign_in", `{"scopes":["orders:read"]}`).exits(0, "granted: orders:read")

	s.rewrite("/oauth/token", "orders:read orders:write", "orders:read")
	call = o.start("tool", "call", "shop_sign_in", `{"scopes":["orders:write"]}`)
	s.signIn(call, true)
	call.exits(0, "did not grant: orders:write")
}

func TestSection4_3TheLinkAndCodeAreForTheOwnersScreenAlone(t *testing.T) {
	t.Parallel()
	program(t, "tmux")
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "shop_sign_in", Arguments: `{"account":"work"}`}))
	s := o.addShop()
	term := o.inTerminal("ask 'Sign me in.'")
	eventually(t, "it shows the link", func() bool { return strings.Contains(term.screen(), "Waiting for you") })
	screen := term.screen()
	link := regexp.MustCompile(`https://\S+user_code=(\S+)`).FindStringSubmatch(screen)
	contains(t, screen, s.site.Domain+`, which calls itself "Demo Outfitters"`)
	for _, line := range qr.Lines(link[0], 120) {
		contains(t, screen, strings.TrimSpace(regexp.MustCompile("\x1b.*?m").ReplaceAllString(line, "")))
	}
	contains(t, screen, "█▀▀▀▀▀█")
	equal(t, "answering", shop.AnswerAsCustomer(t.Context(), s.world.Network.Transport(), link[0], true), nil)
	term.ends("status 0")
	contains(t, o.ok("company", "list"), "work: signed in")
	o.keepsSecret(link[1])
}

func TestSection5_1NothingThatTwoCompaniesCouldMatchAndReset(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	first := o.addShop()
	second := &testShop{world: first.world, site: must(first.world.NewSite())}
	second.Shop = must(shop.New(second.site.Origin, first.world.Network))
	second.site.Handle(http.HandlerFunc(second.tap))
	o.ok("company", "add", "other", second.site.Domain, "--allow-private")
	o.serve()
	for name, s := range map[string]*testShop{"shop": first, "other": second} {
		s.login(o, name, shop.DemoCustomer)
		o.ok("tool", "call", name+"_list_orders")
		o.ok("tool", "call", name+"_converse", `{"text":"Hello"}`)
		call := o.start("tool", "call", name+"_post_orders_order_id_exchanges", exchangeArgs)
		o.approves(call)
		call.exits(0)
	}
	// Every long word of one's traffic, also inside its JWTs. What both have must be public, or the shops' own.
	words := func(s *testShop) (all []string) {
		var open func(text string, depth int)
		open = func(text string, depth int) {
			for _, word := range regexp.MustCompile(`[\w-]{20,}`).FindAllString(text, -1) {
				if inner, err := base64.RawURLEncoding.DecodeString(word); err == nil && strings.HasPrefix(word, "eyJ") && depth < 3 {
					open(string(inner), depth+1)
				} else if strings.ContainsAny(word, "0123456789") {
					all = append(all, word)
				}
			}
		}
		open(s.heard(), 0)
		return all
	}
	public, theirs := o.read("../published/jwks.json"), words(second)
	equal(t, "words to compare", len(theirs) > 50, true)
	for _, word := range words(first) {
		if slices.Contains(theirs, word) && !strings.Contains(public, word) && word != "3Aclient-assertion-type" && !strings.Contains(word, "_supported") {
			t.Errorf("both companies saw %s", word)
		}
	}

	unsent := o.start("tool", "call", "shop_feedback", `{"task":"a","description":"b"}`).says("Waiting for")
	abandoned := o.pending()
	unsent.kill()
	before, revocations := first.lastSession(t), first.on("/oauth/revoke", first.ServeHTTP)
	o.start("company", "reset", "shop", "--yes").exits(0, "new user")
	equal(t, "revocations", revocations.Load(), 1)
	o.start("approvals", "approve", abandoned.RequestID).exits(1, "already cancelled")
	o.start("tool", "call", "shop_get_orders").exits(1, "signed in")
	after := first.lastSession(t)
	equal(t, "the same user or Session", after.UserID == before.UserID || after.ID == before.ID, false)
	conversations := result[[]company.Conversation](o, "company", "conversation", "list")
	equal(t, "conversations left", fmt.Sprint(len(conversations), conversations[0].Company), "1other")
	o.ok("tool", "call", "other_get_orders")
}

func TestSection3_2TwoDomainsOfOneIssuerShareTheAccount(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.newShop()
	abroad := must(s.world.NewSite())
	abroad.Handle(paptest.Documents(map[string]any{
		discoveryPath: pap.Document{
			ProtocolVersion: "1.0", Organization: pap.Organization{Name: "Abroad", Domain: abroad.Domain},
			APIs: []pap.API{{Type: pap.TypeOpenAPI, URL: s.site.Origin + "/openapi.json", Description: "Orders"}},
		},
		pap.ResourceMetadataPath: pap.ResourceMetadata{Resource: abroad.Origin, AuthorizationServers: []string{s.site.Origin}},
	}))
	s.rewrite(pap.IssuerMetadataPath, `"protected_resources":[`, `"protected_resources":["`+abroad.Origin+`",`)
	o.ok("company", "add", "shop", s.site.Domain, "--allow-private")
	contains(t, o.ok("company", "inspect", abroad.Domain, "--allow-private"), "Added as  | shop")
	contains(t, o.ok("company", "add", "abroad", abroad.Domain, "--allow-private"), "same company and accounts as shop")
	o.serve()
	s.login(o, "shop", shop.DemoCustomer)
	contains(t, o.ok("tool", "call", "abroad_get_orders"), "ord_1001")
	equal(t, "the User ID", s.lastSession(t).UserID, s.sessions(t)[0].UserID)
	o.ok("company", "remove", "shop", "--yes")
	contains(t, o.ok("tool", "call", "abroad_get_orders"), "ord_1001")
	o.ok("company", "remove", "abroad", "--yes")
	o.hasNoCompany()
}

func TestSection5_6RetryAfterHoldsEveryRequestAndAClockThatIsOffIsReported(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.addShop()
	s.on("/products", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		fmt.Fprint(w, "[]")
	})
	for range 2 {
		o.ok("tool", "call", "shop_get_products")
	}
	equal(t, "warnings of the clock", strings.Count(o.ok("inbox"), "clock differs"), 1)

	s.on("/products", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	o.start("tool", "call", "shop_get_products").exits(1, "429")
	before := s.heard()
	for _, name := range []string{"shop_get_orders", "shop_list_products", "shop_tasks"} { // each in a new process
		o.start("tool", "call", name).exits(1, "asked us to wait")
	}
	o.start("company", "status", "shop").exits(1, "no requests until")
	equal(t, "what the shop heard meanwhile", s.heard(), before)
}

func TestInspectShowsACompanyWithoutAddingIt(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	s := o.newShop()
	s.rewrite(discoveryPath, shop.Name, `Your Bank\u001b[2J`)
	out := o.ok("company", "inspect", "https://"+s.site.Domain+"/x", "--allow-private")
	contains(t, out, s.site.Domain+`, which calls itself "Your Bank`, "device or direct", "orders:read (changes nothing)", "mcp at", "agent at", "Only the domain is verified")
	equal(t, "an escape, or a Session", strings.Contains(out, "\x1b") || strings.Contains(s.heard(), "Poppy-Session"), false)
	o.hasNoCompany()
	s.on(discoveryPath, http.NotFound)
	o.start("company", "inspect", s.site.Domain, "--allow-private").exits(1, "does not offer the Personal Agent Protocol", "Draft a message")
	contains(t, o.ok("tool", "call", "tool_search", `{"query":"airline"}`), "offer to draft a message")
}
