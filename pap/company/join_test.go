package company_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

const joinPath = "/poppy/browser-session"

// browser keeps cookies by name, and so can be made to mix them up.
type browser struct {
	*rig
	cookies map[string]string
}

func (g *rig) newBrowser() browser { return browser{g, map[string]string{}} }

func (b browser) load(req *http.Request) answer {
	for name, value := range b.cookies {
		req.AddCookie(&http.Cookie{Name: name, Value: value})
	}
	got := b.send(req)
	for _, c := range (&http.Response{Header: got.header}).Cookies() {
		if b.cookies[c.Name] = c.Value; c.MaxAge < 0 {
			delete(b.cookies, c.Name)
		}
	}
	return got
}

func (b browser) open(path string) answer {
	return b.load(must(http.NewRequest(http.MethodGet, b.origin+path, nil)))
}

func (b browser) code() string { return b.open(joinPath).is(200).field("code") }

func (b browser) submit(code string) answer {
	return b.load(b.form(joinPath, url.Values{"code": {code}}))
}

func (a *agent) authorize(code string) answer {
	return a.post(joinPath+"/authorize", object{"code": code}).do()
}

func (b browser) join(a *agent) browser {
	code := b.code()
	a.authorize(code).is(204)
	equal(b.t, "where it goes", b.submit(code).is(303).header.Get("Location"), "/")
	return b
}

func newWebsite(t *testing.T, during func() error) (*counter, *agent) {
	shop := &counter{during: during}
	g := newRig(t, everything, shop.tools)
	g.mux.HandleFunc("/who", func(w http.ResponseWriter, r *http.Request) {
		if visitor := must(g.server.Visitor(r)); visitor != nil {
			fmt.Fprintf(w, "%s %s %v", visitor.UserID, visitor.Account, visitor.Scopes)
		}
	})
	g.mux.HandleFunc("/out", func(w http.ResponseWriter, r *http.Request) { equal(t, "signing out", g.server.EndVisit(w, r), nil) })
	g.mux.HandleFunc("/buy", func(w http.ResponseWriter, r *http.Request) {
		if result, ok := g.server.CallFromPage(w, r, *must(g.server.Visitor(r)), "buy", []byte(`{"size":`+r.FormValue("size")+`}`)); ok {
			fmt.Fprint(w, result)
		}
	})
	return shop, g.newAgent().declaring(allExtensions)
}

func TestSection6ThePage(t *testing.T) {
	t.Parallel()
	_, a := newWebsite(t, nil)
	b := a.newBrowser().join(a)
	page := b.open(joinPath).is(200, `<form method="post" action="`+joinPath+`">`, `type="hidden" name="code"`)
	equal(t, "its headers", page.header.Get("Cache-Control")+" "+page.header.Get("Cross-Origin-Opener-Policy"), "no-store same-origin")
	equal(t, "it cannot be framed", strings.Contains(page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'"), true)
	equal(t, "its cookies", strings.Join(page.header.Values("Set-Cookie"), "|"), "__Host-poppy_join="+b.cookies["__Host-poppy_join"]+"; Path=/; Max-Age=60; HttpOnly; Secure; SameSite=Strict")
	equal(t, "another code each time", b.code() != page.field("code"), true)
	equal(t, "the Session is as it was", b.open("/who").text, "user  []")
}

func TestSection6Codes(t *testing.T) {
	t.Parallel()
	_, a := newWebsite(t, nil)
	refused := func(b browser, code string) {
		t.Helper()
		equal(t, "cookies set", len(b.submit(code).is(400).header.Values("Set-Cookie")), 0)
	}
	b, other := a.newBrowser(), a.newBrowser()
	code := b.code()
	for _, invented := range []string{"", "made-up", code + "A"} {
		a.authorize(invented).is(400, pap.InvalidRequest)
		refused(b, invented)
	}
	refused(b, code) // not yet authorized, and now used
	a.authorize(code).is(400, pap.InvalidRequest)

	other.code()
	for _, wrong := range []browser{a.newBrowser(), other} {
		code = b.code()
		a.authorize(code).is(204)
		a.authorize(code).is(400, pap.InvalidRequest)
		refused(wrong, code)
		refused(b, code)
	}

	code = b.code()
	a.authorize(code).is(204)
	a.pass(time.Minute)
	refused(b, code)
	code = b.code()
	a.pass(time.Minute)
	a.authorize(code).is(400, pap.InvalidRequest)
	equal(t, "joined", b.open("/who").text, "")
}

func TestSection6TheCookie(t *testing.T) {
	t.Parallel()
	_, out := newWebsite(t, nil)
	b := out.newBrowser()
	code := b.code()
	equal(t, "the scope needed", fmt.Sprint(pap.ParseChallenge(out.signIn("a", "read").authorize(code).is(403).header).Scopes), "[poppy:browser-sign-in]")
	out.authorize(code).is(204)

	for name, c := range map[string]struct {
		end  func(in *agent, b browser)
		then string
	}{
		"signing out": {func(in *agent, _ browser) { in.oauth("revoke", "token", in.tokens.RefreshToken) }, "user  []"},
		"disconnecting": {func(in *agent, _ browser) {
			equal(t, "disconnecting", in.server.Disconnect(t.Context(), "a", in.id), nil)
		}, "user  []"},
		"joining again, signed out": {func(_ *agent, b browser) { b.join(out) }, ""},
		"the website's sign-out":    {func(_ *agent, b browser) { b.open("/out") }, ""},
		"twelve hours":              {func(in *agent, _ browser) { in.pass(12 * time.Hour) }, ""},
	} {
		in := out.signIn("a", "read", pap.ScopeBrowser)
		b, copied := out.newBrowser().join(in), out.newBrowser()
		equal(t, "cookies", len(b.cookies), 1)
		copied.cookies["__Host-poppy_session"] = b.cookies["__Host-poppy_session"]
		equal(t, "joined", copied.open("/who").text, "user a [poppy:browser-sign-in read]")
		c.end(in, b)
		equal(t, "the cookie after "+name, copied.open("/who").text, c.then)
	}
}

func TestSection6AnUnscopedWebsiteSaysSo(t *testing.T) {
	t.Parallel()
	a := newRig(t, func(c *company.Config) { c.Web = &company.Web{Unscoped: true} }).newAgent()
	const says = "see and do anything that your account can"
	a.fetch(pap.DiscoveryPath).is(200, `"unscoped":true`, "browser_session_endpoint", says)
	a.page("a", a.oauth("device", "scope", pap.ScopeBrowser).UserCode).is(200, says)
}

func (b browser) buy(size string) answer { return b.load(b.form("/buy", url.Values{"size": {size}})) }

func (a answer) reference() string {
	a.t.Helper()
	return must(pap.ParseWebOperation(a.is(403, "waiting for your approval", `name="size"`).lacks("revision").header.Values("Poppy-Operation"))).Ref
}

func (a *agent) lookUp(reference string) *call {
	return a.post("/poppy/operations", object{"ref": reference})
}

func TestOperations6OnAWebsite(t *testing.T) {
	t.Parallel()
	slow := newGate()
	shop, out := newWebsite(t, func() error { slow.wait(); return nil })
	out.newBrowser().join(out).buy("7").is(403, "sign in with the scopes write")
	a := out.signIn("a", "write", pap.ScopeBrowser)
	a.newBrowser().join(a.declaring("")).buy("7").is(403, "did not declare")
	b := a.newBrowser().join(a)
	ref := b.buy("7").reference()
	op := a.lookUp(ref).do().is(403, pap.ApprovalRequired, `"size":7`).Operation

	a.lookUp(ref).approved(op, "agent").do().is(403, pap.ApprovalDeclined)
	b.buy("7").reference() // a declined approval is not recorded
	a.lookUp(ref).approved(op, "user").do().is(204)
	a.lookUp(ref).do().is(200, `"status":"approved"`)
	b.buy("8").reference()
	a.newBrowser().join(a.as("other")).buy("7").reference()
	a.newBrowser().join(out.signIn("b", "write", pap.ScopeBrowser)).buy("7").reference()
	equal(t, "performed so far", shop.performed.Load(), 0)

	first := make(chan answer)
	go func() { first <- a.newBrowser().join(a).buy("7") }()
	<-slow.reached
	a.lookUp(ref).do().is(200, `"status":"performing"`)
	equal(t, "the approval is used up", b.buy("7").reference() != ref, true)
	close(slow.open)
	(<-first).is(200, "sold_to")
	a.lookUp(ref).do().is(200, `"status":"performed"`)
	a.lookUp(ref).approved(op, "user").do().is(204)
	b.buy("7").reference()
	equal(t, "performed", shop.performed.Load(), 1)
}

func TestOperations6AWebsitesApprovalsStayApart(t *testing.T) {
	t.Parallel()
	shop, out := newWebsite(t, nil)
	a := out.signIn("a", "write", pap.ScopeBrowser)
	b := a.newBrowser().join(a)
	ref := b.buy("7").reference()
	op, fromAPI := a.lookUp(ref).do().Operation, a.offeredHat()
	a.buyHat(op).is(403, pap.ApprovalRequired).lacks(op.ID)
	a.lookUp(fromAPI.ID).approved(fromAPI, "user").do().is(400, pap.InvalidRequest)
	a.lookUp(ref).approved(fromAPI, "user").do().is(403, op.Revision)
	a.lookUp("made.up").do().is(400, pap.InvalidRequest)
	a.as("other").lookUp(ref).do().is(400, pap.InvalidRequest)
	out.lookUp(ref).do().is(401)
	a.declaring("").lookUp(ref).do().is(403, pap.ExtensionRequired)

	fromScript := b.form("/buy", url.Values{"size": {"7"}})
	fromScript.Header.Set("Accept", "application/json")
	fromScript.Header.Set("Poppy-Approval", a.lookUp(ref).approved(op, "user").req.Header.Get("Poppy-Approval"))
	equal(t, "an approval through the browser", b.load(fromScript).is(403).text, `{"error":"approval_required"}`)

	a.lookUp(ref).approved(op, "user").do().is(204)
	shop.price.Store(5)
	equal(t, "the same operation", b.buy("7").reference(), ref)
	b.buy("7").reference() // the approval was for the old price
	revised := a.lookUp(ref).approved(op, "user").do().is(403, `"price":5`).Operation
	a.lookUp(ref).approved(revised, "user").do().is(204)
	a.pass(time.Hour + time.Second)
	b.buy("7").reference()
	a.tokens = a.refresh(a.tokens)
	a.lookUp(ref).do().is(400, pap.InvalidRequest)
	equal(t, "performed", shop.performed.Load(), 0)
}
