package company_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// everything turns on each interface.
func everything(c *company.Config) {
	talking(nil)(c)
	new(counter).tools(c)
	c.Web, c.Feedback = &company.Web{Operations: true}, true
	c.Scopes = []company.Scope{{Name: "read", Description: "Look", Hint: pap.ScopeHint{Changes: "none"}}, {Name: "write", Description: "Buy"}}
}

// sameJSON compares an answer with a text in which $ stands for the company's domain.
func (g *rig) sameJSON(got answer, want string) {
	g.t.Helper()
	a, b := jsontext.Value(got.is(200).text), jsontext.Value(strings.ReplaceAll(want, "$/", g.origin+"/"))
	b = []byte(strings.ReplaceAll(string(b), `"$"`, `"`+g.origin+`"`))
	equal(g.t, "reading both", a.Canonicalize() == nil && b.Canonicalize() == nil, true)
	equal(g.t, "the document", string(a), string(b))
}

func TestSection3Discovery(t *testing.T) {
	t.Parallel()
	g := newRig(t, everything)
	g.sameJSON(g.fetch(pap.DiscoveryPath), `{
		"protocol_version": "1.0",
		"organization": {"name": "Test", "domain": "`+g.site.Domain+`"},
		"auth": {
			"scopes": {"read": "Look", "write": "Buy", "poppy:browser-sign-in": "Use the website signed in, with no more than the other access that you give"},
			"scope_hints": {"read": {"changes": "none", "personal_data": false}, "poppy:browser-sign-in": {"changes": "none", "personal_data": false}}
		},
		"agent": {"protocols": [{"type": "poppy", "endpoint": "$/poppy/conversations", "description": "Anything"}]},
		"apis": [{"type": "openapi", "url": "$/openapi.json", "description": ""}, {"type": "mcp", "url": "$/mcp", "description": "Hats"}],
		"web": {"browser_session_endpoint": "$/poppy/browser-session"},
		"tasks": {"endpoint": "$/poppy/tasks"},
		"extensions": {"operations": [{"version": "3", "endpoint": "$/poppy/operations"}], "links": [{"version": "1"}]}
	}`)
}

func TestSection3_2Metadata(t *testing.T) {
	t.Parallel()
	g := newRig(t, everything)
	const scopes = `"scopes_supported": ["poppy:browser-sign-in", "read", "write"], "dpop_signing_alg_values_supported": ["ES256"]`
	for path, resource := range map[string]string{"": "$", "/mcp": "$/mcp"} {
		g.sameJSON(g.fetch(pap.ResourceMetadataPath+path), `{"resource": "`+resource+`", "authorization_servers": ["$"], "bearer_methods_supported": ["header"], `+scopes+`}`)
	}
	g.fetch(pap.ResourceMetadataPath + "/poppy/conversations").is(404) // so the default token is used there
	g.sameJSON(g.fetch(pap.IssuerMetadataPath), `{
		"issuer": "$", "protected_resources": ["$", "$/mcp"], `+scopes+`,
		"authorization_endpoint": "$/oauth/authorize", "pushed_authorization_request_endpoint": "$/oauth/par",
		"device_authorization_endpoint": "$/oauth/device", "token_endpoint": "$/oauth/token", "revocation_endpoint": "$/oauth/revoke",
		"grant_types_supported": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code", "refresh_token"],
		"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
		"authorization_response_iss_parameter_supported": true, "client_id_metadata_document_supported": true,
		"token_endpoint_auth_methods_supported": ["private_key_jwt"], "revocation_endpoint_auth_methods_supported": ["private_key_jwt"],
		"token_endpoint_auth_signing_alg_values_supported": ["ES256", "PS384"]
	}`)
}

func TestSection3DocumentsCanBeCached(t *testing.T) {
	t.Parallel()
	g := newRig(t)
	for _, path := range []string{pap.DiscoveryPath, pap.ResourceMetadataPath, pap.IssuerMetadataPath} {
		got := g.fetch(path).is(200)
		equal(t, path, got.header.Get("Content-Type")+"; "+got.header.Get("Cache-Control"), "application/json; public, max-age=300")
	}
}

func TestSection3_2NoIssuer(t *testing.T) {
	t.Parallel()
	g := newRig(t, talking(nil), func(c *company.Config) { c.Scopes, c.Web = nil, &company.Web{Disabled: true} })
	g.fetch(pap.DiscoveryPath).is(200, `"web":{"disabled":true}`).lacks(`"auth"`, "signed_in")
	for _, path := range []string{pap.ResourceMetadataPath, pap.IssuerMetadataPath, "/oauth/authorize", "/poppy/browser-session"} {
		g.fetch(path).is(404)
	}
	equal(t, "signed out", g.newAgent().start("hello").story(), "user: hello | company: You said hello")
}

func TestSection3ConfigurationsThatWouldBreakTheProtocol(t *testing.T) {
	t.Parallel()
	base := newRig(t, everything).config
	read := func(context.Context, company.Caller, jsontext.Value) (any, error) { return nil, nil }
	excluding := func(a pap.Alternative) func(*company.Config) {
		return func(c *company.Config) { c.Excluded = []pap.ExcludedTask{{Task: "Close", Alternative: &a}} }
	}
	for cause, change := range map[string]func(*company.Config){
		"must be an HTTPS URL": func(c *company.Config) { c.Origin = "http://shop.example" },
		"apis[0].url":          func(c *company.Config) { c.APIs = []pap.API{{Type: "openapi", URL: "http://shop.example/api"}} },
		"none of agent":        func(c *company.Config) { c.APIs, c.Agent, c.MCP, c.Web = nil, nil, "", nil },
		"another interface":    func(c *company.Config) { c.APIs, c.Agent, c.MCP, c.Web = nil, nil, "", &company.Web{Disabled: true} },
		"cannot have Unscoped": func(c *company.Config) { c.Web = &company.Web{Disabled: true, Unscoped: true} },
		"or Operations":        func(c *company.Config) { c.Web = &company.Web{Disabled: true, Operations: true} },
		"needs Description":    func(c *company.Config) { c.Agent = &company.Agent{Reply: c.Agent.Reply} },
		"the Agent needs the": func(c *company.Config) {
			c.Scopes, c.Agent = nil, &company.Agent{Description: "x", Reply: c.Agent.Reply, Scopes: []string{"read"}}
		},
		"needs one of Customer": func(c *company.Config) { c.Customer = nil },
		"one of Customer, Open": func(c *company.Config) { c.OpenID = &company.OpenID{Issuer: "https://id.example", ClientID: "shop"} },
		"cannot go with Issuer": func(c *company.Config) { c.Customer, c.Issuer = nil, &company.Issuer{URL: "https://id.example"} },
		"no space":              func(c *company.Config) { c.Scopes = []company.Scope{{Name: "read all"}} },
		"or irreversible": func(c *company.Config) {
			c.Scopes = []company.Scope{{Name: "read", Hint: pap.ScopeHint{Changes: "some"}}}
		},
		"plain path":      func(c *company.Config) { c.Agents = []string{"https://agent.example"} },
		"negative":        func(c *company.Config) { c.Retention = -time.Hour },
		"name of its own": func(c *company.Config) { c.Tools = slices.Concat(c.Tools, c.Tools) },
		"either Read":     func(c *company.Config) { c.Tools = []company.Tool{{Name: "t"}} },
		`must be "object"`: func(c *company.Config) {
			c.Tools = []company.Tool{{Name: "t", Read: read, Input: []byte(`{"type":"array"}`)}}
		},
		`the scope "admin"`: func(c *company.Config) { c.Tools = []company.Tool{{Name: "t", Read: read, Scopes: []string{"admin"}}} },
		`the skill "Big--Name"`: func(c *company.Config) {
			c.Skills = []company.Skill{{Name: "Big--Name", Description: "x", Content: []byte("x")}}
		},
		"instructions or refer": excluding(pap.Alternative{}),
		"lists no API":          excluding(pap.Alternative{References: []pap.Reference{{Type: "mcp", URL: "https://other.example/mcp", Tool: "t"}}}),
		"not a plain HTTPS":     excluding(pap.Alternative{References: []pap.Reference{{Type: "web", URL: "http://shop.example"}}}),
	} {
		config := base
		change(&config)
		_, err := company.New(config)
		equal(t, fmt.Sprintf("%v says %s", err, cause), err != nil && strings.Contains(err.Error(), cause), true)
	}
}

func TestSection9TasksAndSkills(t *testing.T) {
	t.Parallel()
	g := newRig(t, func(c *company.Config) {
		c.Excluded = []pap.ExcludedTask{{Task: "Close an account"}, {Task: "Pay by phone", Alternative: &pap.Alternative{
			References: []pap.Reference{{Type: "openapi", URL: c.APIs[0].URL, OperationID: "pay"}},
		}}}
		c.Skills = []company.Skill{{Name: "buy", Description: "Buy", Content: []byte("abc")}, {Name: "sell-2", Description: "Sell", Content: []byte("abc"), Archive: true}}
	})
	const abc = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	got := g.newAgent().get("/poppy/tasks").do()
	g.sameJSON(got, `{
		"excluded_tasks": [{"task": "Close an account"}, {"task": "Pay by phone", "alternative": {"references": [{"type": "openapi", "url": "$/openapi.json", "operation_id": "pay"}]}}],
		"skill_index": {"$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json", "skills": [
			{"name": "buy", "description": "Buy", "type": "skill-md", "url": "$/poppy/skills/buy/SKILL.md", "digest": "`+abc+`"},
			{"name": "sell-2", "description": "Sell", "type": "archive", "url": "$/poppy/skills/sell-2.tar.gz", "digest": "`+abc+`"}]}
	}`)
	equal(t, "caching", got.header.Get("Cache-Control"), "private, max-age=300")
	for path, mediaType := range map[string]string{"buy/SKILL.md": "text/markdown; charset=utf-8", "sell-2.tar.gz": "application/gzip"} {
		artifact := g.fetch("/poppy/skills/" + path).is(200)
		equal(t, path, artifact.text+" "+artifact.header.Get("Content-Type"), "abc "+mediaType)
		g.send(must(http.NewRequest(http.MethodHead, g.origin+"/poppy/skills/"+path, nil))).is(200)
	}
	g.fetch("/poppy/skills/other/SKILL.md").is(404)
}

func TestSection9_3Feedback(t *testing.T) {
	t.Parallel()
	a := newRig(t, everything).newAgent()
	a.get("/poppy/tasks").do().is(200, `"feedback":{"endpoint":"`+a.origin+`/poppy/feedback"}`)
	for _, report := range []any{
		"", "[]", object{"task": "Pay"}, object{"description": "Why"}, object{"task": 1, "description": "Why"},
		object{"task": strings.Repeat("é", 201), "description": "Why"}, object{"task": "Pay", "description": strings.Repeat("é", 2001)},
	} {
		a.post("/poppy/feedback", report).do().is(400, pap.InvalidRequest)
	}
	for i := range 52 {
		a.pass(time.Second)
		report := object{"task": fmt.Sprintf("%03d%s", i, strings.Repeat("é", 197)), "description": strings.Repeat("é", 2000), "user_id": "forged"}
		equal(t, "the body", a.post("/poppy/feedback", report).do().is(202).text, "")
	}
	first, next, err := a.server.Feedback(t.Context(), "")
	equal(t, "the first page", fmt.Sprintln(len(first), first[0].Task[:3], first[0].ClientID, first[0].UserID, err), fmt.Sprintln(50, "051", a.id, "user", nil))
	rest, next, err := a.server.Feedback(t.Context(), next)
	equal(t, "the second", fmt.Sprintln(len(rest), rest[0].Task[:3], next, err), fmt.Sprintln(2, "001", "", nil))
	_, _, err = a.server.Feedback(t.Context(), "nonsense")
	equal(t, "an invented page is refused", err != nil, true)
}

func TestSection5_3EveryEndpointChecksTheSessionFirst(t *testing.T) {
	t.Parallel()
	a := newRig(t, everything).newAgent()
	for _, route := range []string{
		"POST /poppy/conversations", "POST /poppy/conversations/x/messages", "GET /poppy/conversations/x/events", "POST /poppy/conversations/x/handoff",
		"POST /poppy/conversations/x/handoff/cancel", "POST /poppy/conversations/x/close", "GET /poppy/tasks", "POST /poppy/feedback",
		"POST /poppy/browser-session/authorize", "POST /poppy/operations", "POST /tools/hats", "POST /mcp",
	} {
		method, path, _ := strings.Cut(route, " ")
		forged, inURL, invented := a.call(method, path, nil), a.call(method, path, nil), *a
		forged.session.key = newKey()
		forged.do().is(400, pap.InvalidSession)
		a.call(method, path, nil).with("Poppy-Version", "2.0").do().is(400, pap.VersionUnsupported)
		equal(t, "making up a token", json.Unmarshal([]byte(`{"access_token":"made-up","token_type":"Bearer"}`), &invented.tokens), nil)
		equal(t, route, pap.ParseChallenge(invented.call(method, path, nil).do().is(401).header).Error, pap.InvalidToken)
		if inURL.signed(); path != "/mcp" { // whose answer to no Session is a challenge
			inURL.req.URL.RawQuery = "Poppy-Session=" + inURL.req.Header.Get("Poppy-Session")
			inURL.req.Header.Del("Poppy-Session")
			a.send(inURL.req).is(400, pap.InvalidSession)
		}
	}
}
