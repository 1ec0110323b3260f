package company_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
)

func TestSection4_1Assertion(t *testing.T) {
	t.Parallel()
	for name, f := range withCommonFlaws(map[string]flaw{
		"aud is the endpoint": {func(j *token) { j.claims["aud"] = j.claims["aud"].(string) + "/oauth/token" }, "aud"},
		"aud as an array":     {func(j *token) { j.claims["aud"] = []any{j.claims["aud"]} }, "right type"},
		"no sub":              lacks("sub", "sub"),
		"no exp":              lacks("exp", "expired"),
		"expired":             shifts("exp", -300, "expired"),
		"over five minutes":   shifts("exp", 1, "five minutes"),
		"not yet valid":       set("nbf", 1_900_000_000, "not yet valid"),
		"a delegation's typ":  header("typ", "poppy-delegation+jwt", "another kind"),
	}) {
		t.Run(name, func(t *testing.T) {
			a := newRig(t).newAgent()
			assertion := a.assertion()
			f.spoil(assertion)
			for _, endpoint := range []string{"device", "token", "revoke"} {
				a.oauth(endpoint, "client_assertion", assertion.String()).is(400, pap.InvalidClient, f.cause)
			}
		})
	}
}

func TestSection4_1AssertionReplay(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	assertion := a.assertion()
	delete(assertion.header, "kid") // which is optional here
	once := []string{"token", "unknown", "client_assertion", assertion.String()}
	a.oauth("revoke", once...).is(200)
	a.pass(299 * time.Second)
	a.oauth("revoke", once...).is(400, "used before")
}

func TestSection4Errors(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	a.oauth("device").is(400, pap.InvalidScope)
	a.oauth("device", "scope", "read admin").is(400, pap.InvalidScope)
	a.oauth("device", "scope", "read", "client_id", a.id+"x").is(400, pap.InvalidClient)
	a.oauth("device", "scope", "read", "client_assertion_type", "").is(400, pap.InvalidClient)
	a.oauth("token", "grant_type", "password").is(400, pap.UnsupportedGrantType)
	a.oauth("token", "grant_type", pap.GrantRefresh).is(400, pap.InvalidGrant)
	a.oauth("token", "resource", a.origin+"/mcp").is(400, pap.InvalidTarget)
	a.oauth("revoke").is(400, pap.InvalidRequest)
	a.send(a.form("/oauth/token", url.Values{"scope": {"read", "write"}})).is(400, "repeated")
}

func TestSection4_3Device(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	started := a.oauth("device", "scope", "read write").is(200)
	page := a.page("a", strings.ToLower(strings.ReplaceAll(started.UserCode, "-", " "))).is(200, "&lt;i&gt;Agent", a.site.Domain, `value="read"`, `value="write"`)
	equal(t, "it cannot be framed", strings.Contains(page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'"), true)
	a.poll(started).is(400, pap.AuthorizationPending) // opening the link approved nothing
	a.poll(started).is(400, pap.SlowDown)

	a.send(a.consent("a", started.UserCode, "allow", "read", "admin")).is(200, "Connected")
	a.newAgent().poll(started).is(400, pap.InvalidGrant)
	tokens := a.poll(started).is(200)
	equal(t, "granted", tokens.Scope, "read")
	equal(t, "caching", tokens.header.Get("Cache-Control"), "no-store")
	a.poll(started).is(400, pap.InvalidGrant)
	a.page("b", started.UserCode).is(404)
}

func TestSection4_3DeclinedAndExpired(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	for choice, scope := range map[string]string{"decline": "read", "allow": "write"} { // write was not asked for
		started := a.oauth("device", "scope", "read")
		a.send(a.consent("a", started.UserCode, choice, scope)).is(200, "Not connected")
		a.poll(started).is(400, pap.AccessDenied)
	}
	started := a.oauth("device", "scope", "read")
	a.pass(11 * time.Minute)
	a.page("a", started.UserCode).is(404)
	a.poll(started).is(400, pap.ExpiredToken)
}

func TestSection10_8OnlyThePageApproves(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent()
	started := a.oauth("device", "scope", "read")
	borrowed, crossSite := a.consent("a", started.UserCode, "allow", "read"), a.consent("a", started.UserCode, "allow", "read")
	borrowed.Header.Set("Customer", "b")
	a.send(borrowed).is(200, `name="ticket"`)
	crossSite.Header.Set("Sec-Fetch-Site", "cross-site")
	a.send(crossSite).is(403)
	a.poll(started).is(400, pap.AuthorizationPending)

	for range 10 {
		a.page("b", "AAAA").is(404)
	}
	a.page("b", started.UserCode).is(404) // too many guesses
	a.page("a", started.UserCode).is(200)
}

func TestSection4_4Rotation(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent().signIn("a", "read")
	first := a.tokens
	a.refresh(first).is(200) // whose answer is lost
	second := a.refresh(first).is(200)
	a.tokens = a.refresh(second).is(200)
	a.get("/read").do().is(200)

	a.refresh(first).is(400, pap.InvalidGrant) // two parties hold tokens, so the sign-in ends
	a.refresh(a.tokens).is(400, pap.InvalidGrant)
	a.get("/read").do().is(401, pap.InvalidToken)
}

func TestSection4_4BindingAndScopes(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent().signIn("a", "read", "write")
	noKey, otherKey, otherAgent := *a, *a, a.newAgent()
	noKey.dpop, otherKey.dpop, otherAgent.dpop = nil, newKey(), a.dpop
	for _, other := range []*agent{&noKey, &otherKey, otherAgent} {
		other.refresh(a.tokens).is(400, pap.InvalidGrant)
	}
	a.refresh(a.tokens, "scope", "admin").is(400, pap.InvalidScope)
	a.tokens = a.refresh(a.tokens, "scope", "read").is(200)
	a.get("/write").do().is(403)
	a.tokens = a.refresh(a.tokens, "resource", a.origin).is(200)
	a.get("/write").do().is(200)
}

func TestSection4_6Revocation(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent().signIn("a", "read")
	later := a.signIn("a", "read")
	a.newAgent().oauth("revoke", "token", a.tokens.RefreshToken).is(200)
	a.get("/read").do().is(200)

	a.oauth("revoke", "token", a.tokens.RefreshToken).is(200)
	a.get("/read").do().is(401)
	a.refresh(a.tokens).is(400, pap.InvalidGrant)
	later.get("/read").do().is(200)

	a.oauth("revoke", "token", later.tokens.AccessToken).is(200)
	later.get("/read").do().is(401)
	later.refresh(later.tokens).is(200)
}
