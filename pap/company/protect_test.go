package company_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/satchel/satchel/pap"
)

// flaw spoils a token, and names what the refusal must then say.
type flaw struct {
	spoil func(*token)
	cause string
}

func set(name string, value any, cause string) flaw {
	return flaw{func(j *token) { j.claims[name] = value }, cause}
}

func lacks(name, cause string) flaw { return flaw{func(j *token) { delete(j.claims, name) }, cause} }

func shifts(name string, seconds int64, cause string) flaw {
	return flaw{func(j *token) { j.claims[name] = j.claims[name].(int64) + seconds }, cause}
}

func header(name string, value any, cause string) flaw {
	return flaw{func(j *token) { j.header[name] = value }, cause}
}

// withCommonFlaws adds the ways in which any JWT can be wrong.
func withCommonFlaws(flaws map[string]flaw) map[string]flaw {
	flaws["a repeated member"] = flaw{func(j *token) { j.first = `"jti":"first",` }, "each member once"}
	flaws["a repeated, escaped member"] = flaw{func(j *token) { j.first = `"\u006ati":"first",` }, "each member once"}
	flaws["JTI for jti"] = flaw{func(j *token) { j.claims["JTI"] = j.claims["jti"]; delete(j.claims, "jti") }, "jti"}
	flaws["iat as a string"] = set("iat", "1800000000", "right type")
	flaws["iat in the future"] = shifts("iat", 61, "")
	flaws["no iat"] = lacks("iat", "")
	flaws["a critical header"] = header("crit", []string{"new"}, "critical")
	flaws["another key"] = flaw{func(j *token) { j.key = newKey() }, "sign"}
	flaws["alg none"] = header("alg", "none", "sign")
	flaws["alg PS384 with an EC key"] = header("alg", "PS384", "sign")
	flaws["HMAC with the public key"] = flaw{func(j *token) {
		j.algorithm, j.key = jose.HS256, must(x509.MarshalPKIXPublicKey(public(j.key.(crypto.Signer)).Key))
	}, "sign"}
	return flaws
}

func withBindingFlaws(flaws map[string]flaw) map[string]flaw {
	flaws["another method"] = set("htm", "POST", "htm")
	flaws["another path"] = flaw{func(j *token) { j.claims["htu"] = j.claims["htu"].(string) + "/" }, "htu"}
	flaws["too old"] = shifts("iat", -61, "iat")
	flaws["no ath"] = lacks("ath", "ath")
	flaws["another token's ath"] = set("ath", hash("other"), "ath")
	flaws["another typ"] = header("typ", "JWT", "typ")
	return withCommonFlaws(flaws)
}

func TestSection5_3SessionJWT(t *testing.T) {
	t.Parallel()
	for name, f := range withBindingFlaws(map[string]flaw{
		"another audience": set("aud", "https://other.example", "aud"),
		"aud as an array":  {func(j *token) { j.claims["aud"] = []any{j.claims["aud"]} }, "right type"},
		"another agent":    set("iss", "https://other.example/agent.json", "another agent's"),
		"no sub":           lacks("sub", "sub"),
		"a malformed sid":  set("sid", "a b", "sid"),
		"another kid":      header("kid", "one", "did not sign"),
		"too long":         set("padding", strings.Repeat("x", 16<<10), "longer than"),
	}) {
		t.Run(name, func(t *testing.T) {
			c := newRig(t).newAgent().signIn("a", "read").get("/read")
			f.spoil(c.session)
			c.do().is(400, pap.InvalidSession, f.cause)
		})
	}
}

func TestSection5_2Delegation(t *testing.T) {
	t.Parallel()
	for name, f := range withCommonFlaws(map[string]flaw{
		"expired":        shifts("exp", -24*3600, "expired"),
		"over 24 hours":  shifts("exp", 1, "24 hours"),
		"no exp":         lacks("exp", "expired"),
		"another typ":    header("typ", "poppy-session+jwt", "typ"),
		"an unknown kid": header("kid", "two", "no key"),
		"no kid":         header("kid", "", "kid"),
		"no cnf":         lacks("cnf", "jwk"),
		"a private key":  set("cnf", object{"jwk": jose.JSONWebKey{Key: newKey()}}, "not a public"),
		"for another":    set("cnf", object{"jwk": public(newKey())}, "did not sign"),
	}) {
		t.Run(name, func(t *testing.T) {
			c := newRig(t).newAgent().get("/open/")
			f.spoil(c.delegation)
			c.do().is(400, pap.InvalidSession, f.cause)
		})
	}
}

func TestSection4_5Proof(t *testing.T) {
	t.Parallel()
	for name, f := range withBindingFlaws(map[string]flaw{
		"a private key": header("jwk", jose.JSONWebKey{Key: newKey()}, "not a public"),
		"not the token's key": {func(j *token) {
			other := newKey()
			j.key, j.header["jwk"] = other, public(other)
		}, "bound to"},
	}) {
		t.Run(name, func(t *testing.T) {
			c := newRig(t).newAgent().signIn("a", "read").get("/read")
			f.spoil(c.proof)
			equal(t, "the challenge", pap.ParseChallenge(c.do().is(401, f.cause).header).Error, pap.InvalidDPoPProof)
		})
	}
}

func TestSection7Requests(t *testing.T) {
	t.Parallel()
	version := func(v string) func(*call) { return func(c *call) { c.req.Header.Set("Poppy-Version", v) } }
	as := func(scheme string) func(*call) {
		return func(c *call) { c.req.Header.Set("Authorization", scheme+" "+c.tokens.AccessToken) }
	}
	for name, c := range map[string]struct {
		change func(*call)
		status int
		says   string
	}{
		"as it should be":     {func(*call) {}, 200, `"account":"a"`},
		"a later minor":       {version("1.3"), 200, ""},
		"scheme in any case":  {as("dpop"), 200, ""},
		"a fraction in iat":   {func(c *call) { c.session.claims["iat"] = float64(c.clock.Load()) - 59.5 }, 200, ""},
		"no version":          {version(""), 400, pap.VersionUnsupported},
		"version 0.4":         {version("0.4"), 400, pap.VersionUnsupported},
		"version 2.0":         {version("2.0"), 400, pap.VersionUnsupported},
		"no Session":          {func(c *call) { c.session = nil }, 400, pap.InvalidSession},
		"two Sessions":        {func(c *call) { c.req.Header.Add("Poppy-Session", "a.b.c") }, 400, pap.InvalidSession},
		"no delegation":       {func(c *call) { c.delegation, c.session.key, c.session.header["kid"] = nil, c.key, "one" }, 400, "no delegation"},
		"ath without a token": {func(c *call) { c.req.Header.Del("Authorization") }, 400, "has an ath"},
		"htu from Host":       {func(c *call) { c.req.Host, c.session.claims["htu"] = "other.example", "https://other.example/read" }, 400, "htu"},
		"bound, as a Bearer":  {as("Bearer"), 401, pap.InvalidToken},
		"no proof":            {func(c *call) { c.proof = nil }, 401, pap.InvalidDPoPProof},
		"two proofs":          {func(c *call) { c.req.Header.Add("DPoP", c.proof.String()) }, 401, pap.InvalidDPoPProof},
		"a token in the URL": {func(c *call) {
			c.req.URL.RawQuery = "access_token=" + c.tokens.AccessToken
			c.req.Header.Del("Authorization")
			delete(c.session.claims, "ath")
		}, 401, "sign_in_required"},
		"another agent's token": {func(c *call) {
			other := c.newAgent()
			other.tokens, other.dpop = c.tokens, c.dpop
			*c = *other.get("/read")
		}, 400, "issued to another agent"},
	} {
		t.Run(name, func(t *testing.T) {
			call := newRig(t).newAgent().signIn("a", "read").get("/read")
			c.change(call)
			call.do().is(c.status, c.says)
		})
	}
}

func TestSection7Challenges(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	challenges := func(got answer) string { return strings.Join(got.header.Values("WWW-Authenticate"), " | ") }
	equal(t, "signed out", challenges(a.get("/read").do().is(401)), `Bearer realm="account", scope="read" | DPoP realm="account", algs="ES256", scope="read"`)
	a.dpop = nil
	a = a.signIn("a", "read")
	equal(t, "too few scopes", challenges(a.get("/write").do().is(403)),
		`Bearer realm="account", error="insufficient_scope", scope="write" | DPoP realm="account", algs="ES256", scope="write"`)
	a.get("/read").do().is(200)
	a.pass(10 * time.Minute)
	equal(t, "expired", pap.ParseChallenge(a.get("/open/").do().is(401).header).Error, pap.InvalidToken)
}

func TestSection5_3EscapedPaths(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	a.get("/open/a%2Fb?q=1").do().is(200)
	c := a.get("/open/a%2Fb")
	c.session.claims["htu"] = a.origin + "/open/a/b"
	c.do().is(400, "htu")
}

func TestSection5_3Replay(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent().signIn("a", "read")
	first := a.get("/read")
	shifts("iat", 60, "").spoil(first.session)
	first.do().is(200)

	again := a.get("/read")
	again.proof = first.proof
	again.do().is(401, "used before")
	a.pass(2 * time.Minute) // the last moment at which its iat passes
	a.send(first.req).is(400, "used before")
}

func TestSection4_1PS384(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	a.key, a.algorithm = must(rsa.GenerateKey(rand.Reader, 2048)), jose.PS384
	a.publish("one", nil)
	a.signIn("a", "read").get("/read").do().is(200)
	a.algorithm = jose.RS256
	a.get("/open/").do().is(400, "no key")
}

func TestSection4_1Identity(t *testing.T) {
	t.Parallel()
	for cause, change := range map[string]func(object){
		"may not be followed": func(d object) {
			d["/m"], d["/agent.json"] = d["/agent.json"], http.RedirectHandler("/m", http.StatusFound)
		},
		"not the URL":     func(d object) { d["/agent.json"].(object)["client_id"] = "https://other.example/agent.json" },
		"HTTP 404":        func(d object) { delete(d, "/jwks.json") },
		"limit of 64 KiB": func(d object) { d["/jwks.json"].(object)["padding"] = strings.Repeat("x", 64<<10) },
	} {
		a := newRig(t).newAgent()
		a.publish("one", change)
		a.get("/open/").do().is(400, pap.InvalidSession, cause)
	}
}

func TestSection10_7KeysChange(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	withKey := func(id string) answer {
		c := a.get("/open/")
		c.delegation.header["kid"] = id
		return c.do()
	}
	withKey("one").is(200)

	a.site.Handle(http.NotFoundHandler())
	a.pass(3 * time.Second)
	withKey("two").is(400)
	withKey("one").is(200) // a failed fetch did not cost the keys already known

	a.publish("two", nil)
	a.pass(3 * time.Second)
	withKey("two").is(200)

	cached := a.get("/open/").delegation
	cached.header["kid"] = "two"
	delegation := cached.String()
	withCached := func() answer {
		c := a.get("/open/")
		c.delegation, c.session.header["poppy_dlg"] = nil, delegation
		return c.do()
	}
	withCached().is(200)
	a.publish("three", nil)
	a.pass(10 * time.Minute)
	withCached().is(400, "no key")
}
