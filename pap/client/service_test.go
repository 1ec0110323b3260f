package client_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

func TestSection7Cures(t *testing.T) {
	challenge := func(status int, code string) http.HandlerFunc {
		return says(status, "", "WWW-Authenticate", `Bearer realm="a"`, "WWW-Authenticate", `DPoP error="`+code+`"`)
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		// cured says that it is sent again, and sessions counts those of a cured call.
		cured               bool
		sessions, refreshes int
	}{
		"invalid_token":       {challenge(401, pap.InvalidToken), true, 1, 1},
		"use_dpop_nonce":      {challenge(401, pap.UseDPoPNonce), true, 1, 0},
		"session_ended":       {refuses(pap.SessionEnded), true, 2, 0},
		"invalid_session":     {refuses(pap.InvalidSession), false, 1, 0},
		"version_unsupported": {refuses(pap.VersionUnsupported), false, 1, 0}, // discovery finds the same version
		"insufficient_scope":  {challenge(403, pap.InsufficientScope), false, 1, 0},
		"invalid_dpop_proof":  {challenge(401, pap.InvalidDPoPProof), false, 1, 0},
		"a server error":      {says(503, `{"error":"session_ended"}`), false, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t).signIn("read")
			g.next(tokenPath)
			g.next(apiPath, c.answer)
			got := must(g.call(http.MethodPost))
			equal(t, "cured: "+got, got == signedIn, c.cured)
			sessions := map[any]bool{}
			for _, r := range g.seen(apiPath) {
				sessions[claim(r, pap.HeaderSession, "sid")] = true
			}
			equal(t, "Sessions", len(sessions), c.sessions)
			equal(t, "refreshes", len(g.seen(tokenPath)), c.refreshes)

			g.next(apiPath, c.answer, c.answer)
			equal(t, "a cure is tried once", must(g.call(http.MethodPost)) == signedIn, false)
		})
	}
}

func TestSection7ARefusalKeepsItsBody(t *testing.T) {
	g, long := newRig(t), strings.Repeat("x", 100<<10)
	g.next(apiPath, says(400, long))
	equal(t, "the body is whole", must(g.call(http.MethodGet)) == "400 "+long, true)
}

func TestSection3_4AnotherVersionStartsAnotherSession(t *testing.T) {
	g := newRig(t)
	g.config.Company.Version, g.config.Company.Document.Extensions = "0.4", nil
	g.gets(signedOut)
	declared := func(r *http.Request) string {
		return r.Header.Get(pap.HeaderVersion) + r.Header.Get(pap.HeaderExtensions)
	}
	calls := g.seen(apiPath)
	equal(t, "declared first", declared(calls[0]), "0.4")
	equal(t, "declared next", strings.TrimSuffix(declared(calls[1]), `, "links";v="1"`), `1.0"operations";v="3"`)
	equal(t, "a new Session", claim(calls[0], pap.HeaderSession, "sid") != claim(calls[1], pap.HeaderSession, "sid"), true)
}

func TestSection5_6RetryAfter(t *testing.T) {
	g := newRig(t)
	g.next(apiPath, says(429, "", "Retry-After", "1"))
	began := time.Now()
	g.gets(signedOut)
	equal(t, "it waited", time.Since(began) >= time.Second, true)

	g.next(apiPath, says(429, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)))
	g.gets("429 ")
	_, err := g.call(http.MethodPost)
	fails(t, err, "asked us to wait")
	equal(t, "calls", len(g.seen(apiPath)), 1)
}

func TestSection3NoCredentialFollowsARedirect(t *testing.T) {
	g := newRig(t).signIn("read")
	var arrived atomic.Int32
	elsewhere := must(g.world.NewSite())
	elsewhere.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	away := says(307, "", "Location", elsewhere.Origin+apiPath)

	g.next(apiPath, away, away)
	g.gets("307 ")
	_, err := (&http.Client{Transport: must(g.client.Service(g.site.Origin))}).Get(g.site.Origin + apiPath)
	fails(t, err, "does not get this Session")

	g.restart()
	for _, path := range []string{tokenPath, devicePath, revokePath} {
		g.next(path, away)
	}
	_, err = g.call(http.MethodGet)
	fails(t, err, "HTTP 307")
	_, err = g.client.StartDeviceSignIn(t.Context(), nil)
	fails(t, err, "HTTP 307")
	fails(t, g.client.SignOut(t.Context()), "HTTP 307")
	equal(t, "requests elsewhere", arrived.Load(), 0)
}

func TestSection5_2OnlyBelowTheService(t *testing.T) {
	g := newRig(t)
	service := must(g.client.Service(g.site.Origin + "/api"))
	for path, cause := range map[string]string{
		"/api/a%2Fb/caf%C3%A9": "", "/api/a b": "",
		"/apiary": "not under", "/": "not under", "/api/../oauth/token": "not under", "/api/%2e%2e/oauth/token": "not under",
	} {
		resp, err := service.RoundTrip(must(http.NewRequest(http.MethodGet, g.site.Origin+path, nil)))
		if fails(t, err, cause); err == nil {
			equal(t, path, string(must(pap.ReadBody(resp, 100))), "account=")
		}
	}
	_, err := service.RoundTrip(must(http.NewRequest(http.MethodGet, "http://"+g.site.Domain+apiPath, nil)))
	fails(t, err, "not under")
}

// overBothProtocols runs a test with a connection already open.
func overBothProtocols(t *testing.T, test func(*testing.T, *rig)) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(protocol, func(t *testing.T) {
			g := newRig(t)
			if transport := g.world.Network.Transport(); protocol == "HTTP/1.1" {
				transport.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{}
				g.config.Transport = transport
				g.client = must(client.New(g.config))
			}
			g.gets(signedOut)
			equal(t, "protocol", g.seen(apiPath)[0].Proto, protocol)
			test(t, g)
		})
	}
}

func TestSection5_2FreshJTIAfterADroppedConnection(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, g *rig) {
		g.next(apiPath, g.loseAnswer)
		g.gets(signedOut) // the company refuses a jti that it has seen
		equal(t, "reads", len(g.seen(apiPath)), 2)

		g.next(apiPath, g.loseAnswer)
		_, err := g.call(http.MethodPost, "Idempotency-Key", "k") // net/http would send this again
		equal(t, "no answer", errors.Is(err, client.ErrNoAnswer), true)
		equal(t, "writes", len(g.seen(apiPath)), 1)
	})
}

func TestAConnectionThatWasClosedIsReplaced(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, g *rig) {
		g.next(apiPath, says(200, "bye", "Connection", "close"))
		g.gets("200 bye")
		got, err := g.call(http.MethodPost)
		fails(t, err, "")
		equal(t, "the answer", got, signedOut)
	})
}

func TestAnUnreachedCompanyHasNotActed(t *testing.T) {
	g := newRig(t)
	g.config.Transport = newWorld(t).Network.Transport() // which does not trust it
	g.client = must(client.New(g.config))
	_, err := g.call(http.MethodPost)
	fails(t, err, "cannot reach")
	equal(t, "no answer", errors.Is(err, client.ErrNoAnswer), false)
}
