package company_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

func TestSection5_6RateLimits(t *testing.T) {
	t.Parallel()
	a := newRig(t, func(c *company.Config) { c.Limits = company.Limits{UserRequests: 2, AgentRequests: 3} }).newAgent()
	a.pass(15 * time.Second)
	a.get("/open/").do().is(200)
	a.get("/open/").do().is(200)
	refused := a.get("/open/").signed()
	equal(t, "Retry-After", a.send(refused).is(429, "one user").header.Get("Retry-After"), "45")
	a.as("second").get("/open/").do().is(200)
	a.as("third").get("/open/").do().is(429, "one agent")
	a.oauth("device", "scope", "read").is(429)

	sibling := *a // another client_id on the same host
	sibling.id = a.site.Origin + "/sibling.json"
	sibling.publish("one", func(d object) { d["/sibling.json"] = d["/agent.json"] })
	sibling.get("/open/").do().is(429, "one agent")
	a.newAgent().get("/open/").do().is(200)

	for range 3 {
		a.visit("a", "/connect", nil).is(200)
	}
	equal(t, "a page's Retry-After", a.visit("a", "/connect", nil).is(429).header.Get("Retry-After"), "45")
	a.pass(45 * time.Second)
	a.send(refused).is(200) // so what was refused took no room among the jtis
}

func TestSection4_1OnlyRegisteredAgents(t *testing.T) {
	t.Parallel()
	g := newRig(t)
	known, stranger := g.newAgent(), g.newAgent()
	signedIn := stranger.signIn("a", "read")
	stranger.site.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a stranger's identity was fetched") }))
	g.config.Agents = []string{known.id}
	g.newReplica()
	known.signIn("a", "read").get("/read").do().is(200)
	signedIn.get("/read").do().is(400, pap.InvalidSession, "registered")
	signedIn.refresh(signedIn.tokens).is(400, pap.InvalidClient)
	g.visit("a", authorizeLink(stranger.authorization()...), nil).is(400, "registered")
}

func TestSection5_3ReplayAcrossReplicas(t *testing.T) {
	t.Parallel()
	a := newRig(t).newAgent().signIn("a", "read")
	first, assertion := a.get("/read"), []string{"token", "x", "client_assertion", a.assertion().String()}
	first.do().is(200)
	a.oauth("revoke", assertion...).is(200)
	a.newReplica()
	a.send(first.req).is(400, "used before")
	a.oauth("revoke", assertion...).is(400, "used before")

	other := a.newAgent().get("/open/") // one agent's jti does not use up another's
	other.session.claims["jti"] = first.session.claims["jti"]
	other.do().is(200)
}

func TestSection5_2ANewKeyOrSessionIsTheSameUser(t *testing.T) {
	t.Parallel()
	v := newRig(t, talking(nil)).newAgent().start("hello")
	for _, sid := range []string{"one", "one", "two"} {
		v.delegated = newKey()
		c := v.get(v.path("events"))
		c.session.claims["sid"], c.session.claims["agent_id"] = sid, pap.NewID()
		c.do().is(200, "hello")
	}
}

func TestTheStoreHoldsNoTokenAndForgetsWhatExpires(t *testing.T) {
	t.Parallel()
	_, out := newWebsite(t, nil)
	a := out.signIn("a", "write", pap.ScopeBrowser)
	started, link, b := a.oauth("device", "scope", "read"), a.pushed(), a.newBrowser().join(a)
	back := a.agree(a.pushed(), "allow", "read")
	v, op := a.proposed()
	v.approve(op, "user")
	v.settled()
	stored := func() (all string) {
		for _, kind := range strings.Fields("grant device user-code authorization code join visit conversation event request operation") {
			for _, r := range must(a.List(t.Context(), company.Query{Kind: kind, Limit: 100})) {
				all += r.Key + r.Index + string(r.Value)
			}
		}
		return all
	}
	equal(t, "the conversation is stored", strings.Contains(stored(), v.id), true)
	for _, secret := range []string{a.tokens.AccessToken, a.tokens.RefreshToken, started.DeviceCode, link, back.Query().Get("code"), b.cookies["__Host-poppy_session"]} {
		equal(t, secret+" is stored", strings.Contains(stored(), secret[len(secret)-26:]), false)
	}
	a.pass(91 * 24 * time.Hour)
	out.get("/open/").do().is(200)
	equal(t, "waiting for the sweep", a.server.Shutdown(t.Context()), nil)
	equal(t, "what is left", stored(), "")
}

func TestWhatAgentsStoreInADayIsBounded(t *testing.T) {
	t.Parallel()
	_, first := newCounter(t, nil, func(c *company.Config) {
		c.Feedback, c.Limits = true, company.Limits{SignedOutBytes: 140 << 10, AccountBytes: 70 << 10}
	})
	fill := func(a *agent) talk {
		v := a.start(strings.Repeat("x", 40<<10))
		v.settled()
		return v
	}
	long := object{"id": "long", "message": object{"author": object{"type": "agent"}, "text": strings.Repeat("x", 40<<10)}}
	out := first.newAgent()
	v := fill(out)
	refused := out.as("another").post(conversations, long).do().is(429, "one agent")
	equal(t, "Retry-After", refused.header.Get("Retry-After"), "57600")
	v.read("").is(200)
	fill(first.newAgent())
	fill(first.newAgent())
	first.newAgent().post(conversations, long).do().is(429, "signed out")

	hat := first.offeredHat() // customers have room of their own
	fill(first)
	first.post(conversations, long).do().is(429, "one account")
	var last answer
	for last.status != 429 {
		last = first.post("/poppy/feedback", object{"task": "t", "description": strings.Repeat("x", 100)}).do()
		equal(t, "feedback is taken or limited: "+last.text, last.status == 202 || last.status == 429, true)
	}
	first.post("/tools/buy", seven).do().is(429, "one account")
	first.buyHat(hat).is(200) // what was on offer can still be approved
	first.pass(16 * time.Hour)
	out.post(conversations, long).do().is(201)
}

func TestSection5_6AJoinedBrowserHasItsUsersRate(t *testing.T) {
	t.Parallel()
	_, a := newWebsite(t, nil)
	b := a.newBrowser().join(a)
	for range 1199 { // the join was the first
		b.buy("7").is(403)
	}
	equal(t, "Retry-After", b.buy("7").is(429, "user may send").header.Get("Retry-After"), "60")
}
