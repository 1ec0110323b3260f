package company_test

import (
	"crypto"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
)

// provider is the company's other server. Its token and introspection endpoints give what a test has put in answers.
type provider struct {
	*rig
	site    *paptest.Site
	key     crypto.Signer
	answers sync.Map
}

func newProvider(t *testing.T, change func(c *company.Config, url string)) *provider {
	p := &provider{rig: newRig(t, new(counter).tools)}
	p.site = must(p.world.NewSite())
	p.rotate()
	p.config.Customer = nil
	change(&p.config, p.site.Origin)
	p.replica = p.newReplica()
	return p
}

func (p *provider) rotate() {
	p.key = newKey()
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := p.answers.Load(r.PostFormValue("token") + r.PostFormValue("code"))
		if id, secret, _ := r.BasicAuth(); id+secret != "shop"+url.QueryEscape("a:b") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		company.WriteJSON(w, http.StatusOK, body)
	})
	at := p.site.Origin
	p.site.Handle(paptest.Documents(object{
		pap.IssuerMetadataPath: object{"issuer": at, "jwks_uri": at + "/keys", "authorization_endpoint": at + "/login?p=1", "token_endpoint": at + "/answer", "introspection_endpoint": at + "/answer"},
		"/keys":                object{"keys": []any{jose.JSONWebKey{Key: p.key.Public(), KeyID: thumbprint(p.key)}}},
		"/answer":              answer,
	}))
}

func (p *provider) token(typ string, claims object) *token {
	claims["iss"], claims["exp"] = p.site.Origin, p.clock.Load()+60
	return &token{header: object{"typ": typ, "kid": thumbprint(p.key)}, claims: claims, algorithm: jose.ES256, key: p.key}
}

func providerFlaws(flaws map[string]flaw) map[string]flaw {
	flaws["another issuer"] = set("iss", "https://other.example", "")
	flaws["another audience"] = set("aud", "https://other.example", "")
	flaws["no audience"] = lacks("aud", "")
	flaws["no subject"] = lacks("sub", "")
	flaws["expired"] = shifts("exp", -60, "")
	flaws["no expiry"] = lacks("exp", "")
	flaws["not yet valid"] = set("nbf", 1_900_000_000, "")
	flaws["another key"] = flaw{spoil: func(j *token) { j.key = newKey() }}
	flaws["HMAC"] = flaw{spoil: func(j *token) { j.algorithm, j.key = jose.HS256, make([]byte, 32) }}
	flaws["a repeated member"] = flaw{spoil: func(j *token) { j.first = `"sub":"first",` }}
	return flaws
}

func withOpenID(claim string) func(*company.Config, string) {
	return func(c *company.Config, url string) {
		c.OpenID = &company.OpenID{Issuer: url, ClientID: "shop", ClientSecret: "a:b", AccountClaim: claim, Scopes: []string{"email"}}
	}
}

// logIn goes from a page to the provider, and returns the path by which the browser comes back.
func (p *provider) logIn(b browser, page string, spoil func(*token)) string {
	to := must(url.Parse(b.open(page).is(303).header.Get("Location")))
	asked, code := to.Query(), pap.NewID()
	equal(p.t, "the request", strings.Join([]string{to.Path, asked.Get("p"), asked.Get("scope"), asked.Get("code_challenge_method")}, " "), "/login 1 openid email S256")
	id := p.token("JWT", object{"aud": []string{"shop"}, "sub": "u1", "nonce": asked.Get("nonce"), "email": "u1@shop.example", "email_verified": true})
	spoil(id)
	p.answers.Store(code, object{"id_token": id.String()})
	return strings.TrimPrefix(asked.Get("redirect_uri"), p.origin) + "?code=" + code + "&state=" + asked.Get("state")
}

func TestOpenIDSignIn(t *testing.T) {
	t.Parallel()
	for claim, account := range map[string]string{"": "u1", "email": "u1@shop.example"} {
		p := newProvider(t, withOpenID(claim))
		a, b := p.newAgent(), p.newBrowser()
		link := a.pushed()
		back := p.logIn(b, link, func(*token) {})
		p.newBrowser().open(back).is(400, "another browser")
		b.open(back + "x").is(400)
		b.open(back + "&iss=https://other.example").is(400)
		b.open(strings.Replace(back, "code=", "error=", 1)).is(403, "not signed in")
		p.newReplica()
		equal(t, "back to the page", b.open(back).is(303).header.Get("Location"), p.origin+link)
		b.open(back).is(400)

		form := url.Values{"ticket": {b.open(link).is(200).field("ticket")}, "answer": {"allow"}, "scope": {"read"}}
		a.tokens = a.redeem(must(url.Parse(b.load(b.form(link, form)).is(303).header.Get("Location")))).is(200)
		a.get("/read").do().is(200, `"account":"`+account+`"`)
		p.pass(15 * time.Minute)
		b.open("/connections").is(303)
	}
}

func TestOpenIDBadTokens(t *testing.T) {
	t.Parallel()
	for name, f := range providerFlaws(map[string]flaw{
		"another nonce": set("nonce", "other", ""), "another party": set("azp", "other", ""), "two audiences": set("aud", []string{"shop", "other"}, ""),
	}) {
		p := newProvider(t, withOpenID(""))
		b := p.newBrowser()
		b.open(p.logIn(b, "/connections", f.spoil)).is(503)
		equal(t, "the cookie after "+name, b.cookies["__Host-poppy_customer"], "")
		equal(t, name+" is logged", strings.Contains(p.log.String(), "ID token"), true)
	}
	p := newProvider(t, withOpenID("email"))
	b := p.newBrowser()
	b.open(p.logIn(b, "/connections", set("email_verified", "false", "").spoil)).is(403, "not been verified")
}

// bearing makes a request with a token of the provider's, in a Session that is addressed to the provider.
func (p *provider) bearing(a agent, scheme, token string, request func(*agent) *call) answer {
	a.tokens.TokenType, a.tokens.AccessToken = scheme, token
	c := request(&a)
	c.session.claims["aud"] = p.site.Origin
	return c.do()
}

func reading(a *agent) *call { return a.get("/read") }

func listing(a *agent) *call { return a.rpc("tools/list", nil) }

func TestSection4AnExistingIssuersJWTs(t *testing.T) {
	t.Parallel()
	p := newProvider(t, func(c *company.Config, url string) { c.Issuer = &company.Issuer{URL: url} })
	p.fetch(pap.ResourceMetadataPath).is(200, `"authorization_servers":["`+p.site.Origin+`"]`)
	p.fetch(pap.IssuerMetadataPath).is(404)
	a := *p.newAgent()
	a.get("/open/").do().is(400, "aud") // the identifier is the issuer
	with := func(f flaw) string {
		j := p.token("at+jwt", object{"aud": p.origin, "sub": "u1", "client_id": a.id, "scope": "read"})
		f.spoil(j)
		return j.String()
	}
	good := func() string { return with(lacks("nothing", "")) }
	p.bearing(a, "Bearer", good(), reading).is(200, `"account":"u1"`)
	p.bearing(a, "Bearer", with(set("scope", "write", "")), reading).is(403)
	p.bearing(a, "Bearer", with(set("client_id", a.id+"x", "")), reading).is(400, "another agent")
	for name, f := range providerFlaws(map[string]flaw{
		"an ID token": header("typ", "JWT", ""), "for no customer": set("sub", a.id, ""), "for MCP": set("aud", []string{p.origin, p.origin + "/mcp"}, ""),
		"bound to a key": set("cnf", object{"jkt": thumbprint(a.dpop)}, ""), "bound to a certificate": set("cnf", object{"x5t#S256": "x"}, ""),
	}) {
		equal(t, name, p.bearing(a, "Bearer", with(f), reading).status, 401)
	}
	p.bearing(a, "DPoP", with(set("cnf", object{"jkt": thumbprint(a.dpop)}, "")), reading).is(200)
	p.bearing(a, "DPoP", with(set("cnf", object{"jkt": thumbprint(newKey())}, "")), reading).is(401)
	p.bearing(a, "Bearer", with(set("aud", p.origin+"/mcp", "")), listing).is(200)
	p.bearing(a, "Bearer", good(), listing).is(401)

	p.rotate()
	p.pass(3 * time.Second)
	p.bearing(a, "Bearer", good(), reading).is(200)
	p.site.Handle(http.NotFoundHandler())
	p.pass(30 * time.Minute)
	p.bearing(a, "Bearer", good(), reading).is(200) // its keys outlast a short outage
	p.pass(time.Hour)
	p.bearing(a, "Bearer", good(), reading).is(503)
}

func TestSection4AnExistingIssuersOpaqueTokens(t *testing.T) {
	t.Parallel()
	p := newProvider(t, func(c *company.Config, url string) {
		c.Issuer = &company.Issuer{URL: url, ClientID: "shop", ClientSecret: "a:b"}
	})
	a := *p.newAgent()
	describe := func(token, kind string, active bool) {
		p.answers.Store(token, object{"active": active, "token_type": kind, "client_id": a.id, "sub": "u1", "scope": "read", "exp": p.clock.Load() + 60})
	}
	describe("access", "Bearer", true)
	describe("refresh", "", true)
	p.bearing(a, "Bearer", "access", reading).is(200, `"account":"u1"`)
	p.bearing(a, "Bearer", "access", listing).is(401)
	p.bearing(a, "Bearer", "refresh", reading).is(401)
	p.bearing(a, "Bearer", "unknown", reading).is(401)

	describe("access", "Bearer", false)
	p.pass(10 * time.Second)
	p.bearing(a, "Bearer", "access", reading).is(401)
	p.site.Handle(http.NotFoundHandler())
	p.bearing(a, "Bearer", "another", reading).is(503)
}
