package company_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
)

// The example of RFC 7636, appendix B.
const (
	verifier  = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	loopback  = "http://127.0.0.1:4321/back"
)

func (a *agent) authorization(changes ...string) []string {
	return slices.Concat([]string{
		"client_id", a.id, "response_type", "code", "redirect_uri", loopback, "scope", "read write", "state", "a&b",
		"code_challenge", challenge, "code_challenge_method", "S256",
	}, changes)
}

func authorizeLink(fields ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		query.Set(pair[0], pair[1])
	}
	return "/oauth/authorize?" + query.Encode()
}

func (a *agent) pushed(changes ...string) string {
	return authorizeLink("client_id", a.id, "request_uri", a.oauth("par", a.authorization(changes...)...).is(201, `"expires_in":600`).RequestURI)
}

// visit opens a page as a customer, or with a form, posts it.
func (g *rig) visit(account, path string, form url.Values) answer {
	req := must(http.NewRequest(http.MethodGet, g.origin+path, nil))
	if form != nil {
		req = g.form(path, form)
	}
	req.Header.Set("Customer", account)
	return g.send(req)
}

// agree answers the consent page as the account a, and returns where the browser is sent.
func (g *rig) agree(link, choice string, scopes ...string) *url.URL {
	form := url.Values{"ticket": {g.visit("a", link, nil).is(200).field("ticket")}, "answer": {choice}, "scope": scopes}
	return must(url.Parse(g.visit("a", link, form).is(303).header.Get("Location")))
}

func (a *agent) redeem(back *url.URL, changes ...string) answer {
	return a.oauth("token", slices.Concat([]string{"grant_type", pap.GrantCode, "code", back.Query().Get("code"), "redirect_uri", loopback, "code_verifier", verifier}, changes)...)
}

func TestSection4_2Direct(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	for _, link := range []string{a.pushed(), authorizeLink(a.authorization("prompt", "consent")...)} {
		// The second time round, the account has granted this agent access before.
		page := a.visit("a", link, nil).is(200, "&lt;i&gt;Agent", a.site.Domain, `value="read"`, `value="write"`, "Continue only if you just asked", "an app on this device")
		equal(t, "it cannot be framed", strings.Contains(page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'"), true)
		back := a.agree(link, "allow", "read", "admin")
		equal(t, "the redirect", back.Host+back.Path+" "+back.Query().Get("state")+" "+back.Query().Get("iss"), "127.0.0.1:4321/back a&b "+a.origin)
		a.tokens = a.redeem(back).is(200, `"scope":"read"`, `"token_type":"DPoP"`, "refresh_token")
		a.get("/read").do().is(200, `"account":"a"`)
		a.get("/write").do().is(403)
	}
}

func TestSection4_2Declined(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	for choice, scopes := range map[string][]string{"decline": {"read"}, "allow": nil} {
		back := a.agree(a.pushed("redirect_uri", a.site.Origin+"/back?from=shop"), choice, scopes...)
		equal(t, "the redirect", back.String(), a.site.Origin+"/back?from=shop&error=access_denied&iss="+url.QueryEscape(a.origin)+"&state=a%26b")
	}
}

func TestSection4_2RedirectURI(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	for _, uri := range []string{
		"", a.site.Origin + "/back", a.site.Origin + "/back?from=shop&x", a.site.Origin + "/back?from=shop#x", "https://127.0.0.1:1/back?from=shop",
		"http://127.0.0.1:4321/other", "http://localhost:4321/back", "http://127.0.0.1:4321/back#x", "http://127.0.0.1:4321@other.example/back", "http://x@127.0.0.1:4321/back",
	} {
		a.oauth("par", a.authorization("redirect_uri", uri)...).is(400, pap.InvalidRequest, "redirect_uri")
		a.visit("a", authorizeLink(a.authorization("redirect_uri", uri)...), nil).is(400, "redirect_uri").lacks("href")
	}
	a.visit("a", authorizeLink(a.authorization("client_id", "http://127.0.0.1/agent.json")...), nil).is(400, "not a plain HTTPS URL").lacks("href")
}

func TestSection4_2BadRequests(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	for _, c := range [][3]string{
		{"response_type", "token", pap.UnsupportedResponseType}, {"code_challenge", "", pap.InvalidRequest}, {"code_challenge_method", "plain", pap.InvalidRequest},
		{"scope", "", pap.InvalidScope}, {"scope", "read admin", pap.InvalidScope}, {"resource", "https://other.example", pap.InvalidTarget}, {"prompt", "none", "consent_required"},
	} {
		a.oauth("par", a.authorization(c[0], c[1])...).is(400, c[2])
		page := a.visit("a", authorizeLink(a.authorization(c[0], c[1])...), nil).is(400)
		back := html.UnescapeString(regexp.MustCompile(`href="([^"]*)"`).FindStringSubmatch(page.text)[1])
		equal(t, "the way back", back, loopback+"?error="+c[2]+"&iss="+url.QueryEscape(a.origin)+"&state=a%26b")
	}
	a.oauth("par", a.authorization("request_uri", "x")...).is(400, pap.InvalidRequest)
	a.oauth("par", a.authorization("dpop_jkt", thumbprint(newKey()))...).is(400, pap.InvalidDPoPProof)
	a.visit("a", authorizeLink(a.authorization()...)+"&scope=read", nil).is(400, "repeated")
	a.visit("", a.pushed(), nil).is(500) // the service's hook named no account
}

func TestSection4_2APushedRequestIsFixedAndUsedOnce(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	link := a.pushed("scope", "read") + "&scope=write&redirect_uri=http://127.0.0.1:1/back"
	a.visit("a", link, nil).lacks(`value="write"`)
	a.visit("a", strings.Replace(link, "agent.json", "other.json", 1), nil).is(400)
	a.redeem(a.agree(link, "allow", "read", "write")).is(200, `"scope":"read"`)
	a.visit("a", link, nil).is(400, "has been used")

	link = a.pushed()
	a.pass(10 * time.Minute)
	a.visit("a", link, nil).is(400, "expired")
}

func TestSection4_2TheCode(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	back, otherKey, otherAgent := a.agree(a.pushed(), "allow", "read"), *a, a.newAgent()
	otherKey.dpop, otherAgent.dpop = newKey(), a.dpop
	otherKey.redeem(back).is(400, pap.InvalidGrant, "DPoP")
	otherAgent.redeem(back).is(400, pap.InvalidGrant)
	a.redeem(back, "code_verifier", "").is(400, pap.InvalidGrant)
	a.redeem(back, "code_verifier", challenge).is(400, pap.InvalidGrant)
	a.redeem(back, "redirect_uri", "http://127.0.0.1:1/back").is(400, pap.InvalidGrant)

	a.tokens = a.redeem(back).is(200)
	a.get("/read").do().is(200)
	a.redeem(back).is(400, pap.InvalidGrant) // and what it gave is taken back
	a.get("/read").do().is(401)

	back = a.agree(a.pushed(), "allow", "read")
	a.pass(time.Minute)
	a.redeem(back).is(400, pap.InvalidGrant)
}

func TestSection10_8OnlyThePageApprovesADirectSignIn(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	link := a.pushed()
	form := url.Values{"ticket": {a.visit("a", link, nil).field("ticket")}, "answer": {"allow"}, "scope": {"read"}}
	a.visit("b", link, form).is(200, `name="ticket"`)
	a.visit("a", a.pushed(), form).is(200, `name="ticket"`)
	a.visit("a", link+"&"+form.Encode(), nil).is(200, `name="ticket"`)
	crossSite := a.form(link, form)
	crossSite.Header.Set("Customer", "a")
	crossSite.Header.Set("Sec-Fetch-Site", "same-site")
	a.send(crossSite).is(403)
	a.newReplica() // which shares the key of tickets
	a.visit("a", link, form).is(303)
}

func TestSection5_5Disconnect(t *testing.T) {
	t.Parallel()
	first := newRig(t).newAgent().signIn("a", "read")
	again, other, neighbour := first.signIn("a", "write"), first.newAgent().signIn("a", "read"), first.signIn("b", "read")
	page := first.visit("a", "/connections", nil).is(200, first.site.Domain, other.site.Domain, "&lt;i&gt;Agent", "<li>read</li><li>write</li>")
	equal(t, "agents listed", strings.Count(page.text, "<section>"), 2)
	first.visit("c", "/connections", nil).is(200, "No agent")

	form := url.Values{"ticket": {page.field("ticket")}, "client_id": {first.id}}
	first.visit("b", "/connections", form).lacks("is disconnected")
	first.visit("a", "/connections", form).is(200, "is disconnected", other.site.Domain).lacks("<li>write")
	for _, ended := range []*agent{first, again} {
		ended.get("/open/").do().is(401, pap.InvalidToken)
		ended.refresh(ended.tokens).is(400, pap.InvalidGrant)
	}
	other.get("/read").do().is(200)
	neighbour.get("/read").do().is(200)
	equal(t, "disconnecting all", first.server.Disconnect(t.Context(), "a", ""), nil)
	other.get("/read").do().is(401)
}

// Whoever had a stolen password could otherwise keep a consent in hand, and redeem it after the reset.
func TestSection5_5DisconnectEndsConsentsNotYetRedeemed(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	other := a.newAgent()
	agreed := func(a *agent, account string) answer {
		started := a.oauth("device", "scope", "read")
		a.send(a.consent(account, started.UserCode, "allow", "read")).is(200, "Connected")
		return started
	}
	device, back, others, neighbours := agreed(a, "a"), a.agree(a.pushed(), "allow", "read"), agreed(other, "a"), agreed(a, "b")
	equal(t, "disconnecting", a.server.Disconnect(t.Context(), "a", a.id), nil)
	a.poll(device).is(400, pap.InvalidGrant)
	a.redeem(back).is(400, pap.InvalidGrant)
	other.poll(others).is(200)
	a.poll(neighbours).is(200)
}
