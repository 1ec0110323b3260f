package client_test

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// part decodes the header (0) or the claims (1) of a JWT.
func part(token string, i int) (members object) {
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[i])), &members); err != nil {
		panic(err)
	}
	return members
}

func (r sent) delegation() string {
	return part(r.Header.Get(pap.HeaderSession), 0)["poppy_dlg"].(string)
}

func TestSection5_2TheSameInEveryRequest(t *testing.T) {
	staged(t, func(s *stage) {
		first := s.order(pap.HeaderExtensions, `"mine";v="1"`, "Authorization", "Basic x")
		equal(s.t, "declared", first.Header.Get(pap.HeaderVersion)+" "+first.Header.Get(pap.HeaderExtensions), `1.0 "operations";v="3", "links";v="1"`)
		equal(s.t, "signed out", first.Header.Get("Authorization") == "" && first.claim("ath") == nil, true)
		for range 12 { // over several delegations
			time.Sleep(29 * time.Minute)
			next := s.order()
			for _, name := range []string{"iss", "aud", "sub", "sid", "htm", "htu"} {
				equal(s.t, name, next.claim(name), first.claim(name))
			}
			equal(s.t, "the jti repeats", next.claim("jti") == first.claim("jti"), false)
			equal(s.t, "the delegation outlasts the request", part(next.delegation(), 1)["exp"].(float64) > next.claim("iat").(float64)+60, true)
		}
		s.document["extensions"] = nil
		fails(s.t, s.client.Update(must(client.Discover(s.t.Context(), s, "shop.example"))), "")
		changed := s.order()
		equal(s.t, "other extensions keep the Session", changed.claim("sid") == first.claim("sid"), false)
		equal(s.t, "declared", changed.Header.Get(pap.HeaderExtensions), "")
	})
}

func TestSection5_2ASavedSessionGoesOn(t *testing.T) {
	staged(t, func(s *stage) {
		s.config.SaveSession = func(saved client.Session) { s.config.Session = saved }
		sid := s.restart().order().claim("sid")
		equal(s.t, "after a restart", s.restart().order().claim("sid"), sid)
		equal(s.t, "after signing in", s.signedIn("read").order().claim("sid"), sid)
		for what, change := range map[string]func(){
			"another sign-in": func() { s.signedIn("read") },
			"another user":    func() { s.config.UserID = pap.NewID() },
			"another agent":   func() { s.config.Identity.ClientID += "2" },
		} {
			change()
			next := s.restart().order().claim("sid")
			equal(s.t, what+" has the same Session", next == sid, false)
			sid = next
		}
	})
}

// Only the agent's identity, and what any two requests at that time share, is the same at two companies.
func TestSection5_1NothingLinksTwoCompanies(t *testing.T) {
	staged(t, func(a *stage) {
		b := newStage(a.t)
		b.config.Identity, b.issuer["issuer"] = a.config.Identity, "https://other.example"
		values := func(s *stage) map[string]string {
			time.Sleep(7 * time.Second)
			s.restart().next(tokenURL, says(200, `{"access_token":"`+pap.NewID()+`","refresh_token":"r","token_type":"DPoP"}`))
			started := must(s.client.StartDirectSignIn(s.t.Context(), []string{"read"}, callbackURL))
			fails(s.t, started.Receive(back(started, "iss", s.config.Company.Identifier)), "")
			r, all := s.order("Traceparent", "00-1-2-01", "Tracestate", "a=1", "Baggage", "user=1"), map[string]string{}
			for kind, token := range map[string]string{"session": r.Header.Get(pap.HeaderSession), "delegation": r.delegation(), "proof": r.Header.Get(pap.HeaderDPoP)} {
				for i := range 2 {
					for name, value := range part(token, i) {
						all[kind+" "+name] = string(must(json.Marshal(value, json.Deterministic(true))))
					}
				}
			}
			for name := range r.Header {
				all[name] = r.Header.Get(name)
			}
			equal(s.t, "a delegation is dated on the hour", int(part(r.delegation(), 1)["iat"].(float64))%3600, 0)
			equal(s.t, "members of a delegation", len(part(r.delegation(), 1)), 5) // iss, cnf, iat, exp, jti
			return all
		}
		first := values(a)
		for name, value := range values(b) {
			_, claim, _ := strings.Cut(name, " ")
			common := slices.Contains([]string{"typ", "alg", "iss", "htm", "htu"}, claim) || name == pap.HeaderVersion || name == pap.HeaderExtensions ||
				name == "delegation kid" || name == "delegation iat" || name == "delegation exp"
			equal(a.t, name+" is the same at both", first[name] == value, common)
		}
	})
}

func TestSection5_2OnlyHostsInTheDocuments(t *testing.T) {
	c := newStage(t).client
	for url, allowed := range map[string]bool{
		shopOrigin: true, "https://api.shop.example/v1": true, authOrigin: true, "https://provider.example/other": true,
		"https://bank.example": false, "https://myshop.example": false, "https://a.provider.example": false,
	} {
		equal(t, url, errorOf(c.Service(url)) == nil, allowed)
	}
	is(t, errorOf(c.API(shopOrigin+"/unlisted.json", orderURL)), client.ErrNotListed)
	is(t, errorOf(c.MCP(specURL)), client.ErrNotListed)
	is(t, errorOf(c.Resume(client.Place{Endpoint: "https://bank.example/talk", ID: "c1"})), client.ErrNotListed)
	fails(t, errorOf(c.API(specURL, "http://shop.example")), "not a plain HTTPS")
}

func TestSection7MCPTokenIsForThatServerAlone(t *testing.T) {
	staged(t, func(s *stage) {
		server := must(s.signedIn("read").client.MCP(mcpURL))
		s.next(tokenURL, says(200, `{"access_token":"for-mcp","token_type":"Bearer"}`))
		for range 2 {
			must(server.RoundTrip(s.request(http.MethodPost, mcpURL)))
		}
		equal(s.t, "refreshes", len(s.seen(tokenURL)), 1)
		equal(s.t, "resource", s.last(tokenURL).PostForm.Get("resource"), mcpURL)
		equal(s.t, "at the server", s.last(mcpURL).Header.Get("Authorization"), "Bearer for-mcp")
		equal(s.t, "the Session", s.last(mcpURL).claim("htu"), any(mcpURL))
		equal(s.t, "elsewhere", s.order().Header.Get("Authorization"), "Bearer "+accessToken)
		is(s.t, errorOf(server.RoundTrip(s.request(http.MethodPost, mcpURL+"/other"))), client.ErrNotListed)
	})
}

func TestSection5_2Pages(t *testing.T) {
	staged(t, func(s *stage) {
		hops := []string{shopOrigin + "/help", shopOrigin + "/help/returns", "https://cdn.shop.example/a", shopOrigin + "/back", specURL, shopOrigin + "/.well-known/x"}
		for i, hop := range hops[1:] {
			s.next(hops[i], says(302, "", "Location", hop))
		}
		must((&http.Client{Transport: s.signedIn("read").client.Pages()}).Get(hops[0] + "?q=1"))
		for i, signed := range []bool{true, true, false, true, false, false} {
			r := s.last(hops[i])
			equal(s.t, hops[i]+" has the Session", r.Header.Get(pap.HeaderSession) != "", signed)
			equal(s.t, "its token", r.Header.Get("Authorization"), "")
			if signed {
				equal(s.t, "signed for", r.claim("htu"), any(hops[i]))
			}
		}
	})
}

func TestSection5_3OperatorSignatureCoversSessionAndToken(t *testing.T) {
	staged(t, func(s *stage) {
		equal(s.t, "unless asked for", s.order().Header.Get("Signature"), "")
		s.config.OperatorSignature = true
		covered := func(r sent) string { return strings.Split(r.Header.Get("Signature-Input"), ";")[0] }
		equal(s.t, "signed out", covered(s.restart().order()), `sig1=("@method" "@authority" "@path" "signature-agent" "poppy-session")`)
		equal(s.t, "signed in", covered(s.signedIn("read").order()), `sig1=("@method" "@authority" "@path" "signature-agent" "poppy-session" "authorization")`)
	})
}

func TestSection4_1RotatingTheKeyKeepsTheSignIn(t *testing.T) {
	world := newRig(t)
	host := must(world.world.NewSite())
	id := pap.Identity{ClientID: host.Origin + "/agent.json", Name: "Agent", Key: must(pap.GenerateKey())}
	published := func() {
		host.Handle(must(id.Handler()))
		equal(t, "differences", len(id.Check(t.Context(), world.config.Transport)), 0)
	}
	published()
	id.Standby = []*pap.Key{must(pap.GenerateKey())}
	equal(t, "before it is published", id.Check(t.Context(), world.config.Transport)[0].What, "it lacks the standby key "+id.Standby[0].ID)
	published()
	world.config.Identity = id
	world.client = must(client.New(world.config))
	world.signIn("read").restart()

	id.Key, id.Standby = id.Standby[0], []*pap.Key{id.Key}
	fails(t, world.client.SetIdentity(id, true), "")
	world.gets(signedIn)
	equal(t, "the assertion's key", part(world.seen(tokenPath)[0].PostForm.Get("client_assertion"), 0)["kid"], any(id.Key.ID))
	equal(t, "the delegation's key", part(sent{Request: world.seen(apiPath)[0]}.delegation(), 0)["kid"], any(id.Key.ID))
	id.ClientID += "2"
	fails(t, world.client.SetIdentity(id, false), "another client_id")
}
