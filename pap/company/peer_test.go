package company_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/paptest"
)

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return encode(sum[:])
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func public(key crypto.Signer) *jose.JSONWebKey { return &jose.JSONWebKey{Key: key.Public()} }

func thumbprint(key crypto.Signer) string { return encode(must(public(key).Thumbprint(crypto.SHA256))) }

// token is a JWT that go-jose will sign, so these tests share no signing code with the library.
type token struct {
	header, claims object
	algorithm      jose.SignatureAlgorithm
	key            any
	// first goes before the other claims, as it is.
	first string
}

func (j *token) String() string {
	options := &jose.SignerOptions{}
	for name, value := range j.header {
		options.WithHeader(jose.HeaderKey(name), value)
	}
	payload := "{" + j.first + string(must(json.Marshal(j.claims))[1:])
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: j.algorithm, Key: j.key}, options))
	return must(must(signer.Sign([]byte(payload))).CompactSerialize())
}

// agent is one user of a Personal Agent, and the tokens of their sign-in.
type agent struct {
	*rig
	site           *paptest.Site
	id, user       string
	key, delegated crypto.Signer
	algorithm      jose.SignatureAlgorithm
	dpop           crypto.Signer // nil for none
	tokens         answer
	extensions     string
}

func (g *rig) newAgent() *agent {
	a := &agent{rig: g, site: must(g.world.NewSite()), user: "user", key: newKey(), delegated: newKey(), dpop: newKey(), algorithm: jose.ES256}
	a.id = a.site.Origin + "/agent.json"
	a.publish("one", nil)
	return a
}

// publish serves the agent's documents, after change has had them.
func (a *agent) publish(keyID string, change func(documents object)) {
	documents := object{
		"/agent.json": object{
			"client_id": a.id, "client_name": "<i>Agent</i>", "jwks_uri": a.site.Origin + "/jwks.json", "token_endpoint_auth_method": "private_key_jwt",
			"redirect_uris": []string{a.site.Origin + "/back?from=shop", "http://127.0.0.1/back"},
		},
		"/jwks.json": object{"keys": []any{object{"kty": "unknown"}, jose.JSONWebKey{Key: a.key.Public(), KeyID: keyID}}},
	}
	if change != nil {
		change(documents)
	}
	a.site.Handle(paptest.Documents(documents))
}

func (a *agent) token(key any, algorithm jose.SignatureAlgorithm, header, claims object) *token {
	claims["iat"], claims["jti"] = a.clock.Load(), pap.NewID()
	return &token{header: header, claims: claims, algorithm: algorithm, key: key}
}

func (a *agent) assertion() *token {
	return a.token(a.key, a.algorithm, object{"kid": "one"}, object{"iss": a.id, "sub": a.id, "aud": a.origin, "exp": a.clock.Load() + 300})
}

func (a *agent) proof(method, path string) *token {
	return a.token(a.dpop, jose.ES256, object{"typ": "dpop+jwt", "jwk": public(a.dpop)}, object{"htm": method, "htu": a.origin + path})
}

// oauth posts to an OAuth endpoint; fields are names and values in turn.
func (a *agent) oauth(endpoint string, fields ...string) answer {
	form := url.Values{"client_assertion_type": {pap.AssertionType}, "client_assertion": {a.assertion().String()}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	req := a.form("/oauth/"+endpoint, form)
	if a.dpop != nil {
		req.Header.Set("DPoP", a.proof(http.MethodPost, req.URL.Path).String())
	}
	return a.send(req)
}

func (a *agent) poll(started answer) answer {
	return a.oauth("token", "grant_type", pap.GrantDevice, "device_code", started.DeviceCode)
}

func (a *agent) refresh(tokens answer, fields ...string) answer {
	return a.oauth("token", append(fields, "grant_type", pap.GrantRefresh, "refresh_token", tokens.RefreshToken)...)
}

func (g *rig) page(account, code string) answer {
	req := must(http.NewRequest(http.MethodGet, g.origin+"/connect?user_code="+url.QueryEscape(code), nil))
	req.Header.Set("Customer", account)
	return g.send(req)
}

// consent returns the form that an account's consent page would post.
func (g *rig) consent(account, code, choice string, scopes ...string) *http.Request {
	ticket := g.page(account, code).is(200).field("ticket")
	req := g.form("/connect", url.Values{"user_code": {code}, "ticket": {ticket}, "answer": {choice}, "scope": scopes})
	req.Header.Set("Customer", account)
	return req
}

// signIn returns the same user, signed in to an account.
func (a agent) signIn(account string, scopes ...string) *agent {
	started := a.oauth("device", "scope", strings.Join(scopes, " ")).is(200)
	a.send(a.consent(account, started.UserCode, "allow", scopes...)).is(200, "Connected")
	a.tokens = a.poll(started).is(200)
	return &a
}

// call is a request to an API, in parts that a test can spoil. A nil token is left out.
type call struct {
	*agent
	req                        *http.Request
	session, delegation, proof *token
}

func (a *agent) call(method, target string, body io.Reader) *call {
	path, _, _ := strings.Cut(target, "?")
	c := &call{agent: a, req: must(http.NewRequest(method, a.origin+target, body))}
	c.req.Header.Set("Poppy-Version", "1.0")
	if a.extensions != "" {
		c.req.Header.Set("Poppy-Extensions", a.extensions)
	}
	c.delegation = a.token(a.key, a.algorithm, object{"typ": "poppy-delegation+jwt", "kid": "one"},
		object{"iss": a.id, "cnf": object{"jwk": public(a.delegated)}, "exp": a.clock.Load() + 24*3600})
	c.session = a.token(a.delegated, jose.ES256, object{"typ": "poppy-session+jwt", "kid": thumbprint(a.delegated)},
		object{"iss": a.id, "aud": a.origin, "sid": pap.NewID(), "sub": a.user, "htm": method, "htu": a.origin + path})
	if a.tokens.AccessToken != "" {
		c.req.Header.Set("Authorization", a.tokens.TokenType+" "+a.tokens.AccessToken)
		c.session.claims["ath"] = hash(a.tokens.AccessToken)
	}
	if a.tokens.TokenType == "DPoP" {
		c.proof = a.proof(method, path)
		c.proof.claims["ath"] = c.session.claims["ath"]
	}
	return c
}

func (a *agent) get(path string) *call { return a.call(http.MethodGet, path, nil) }

// post sends a string as it is, and anything else as JSON.
func (a *agent) post(path string, body any) *call {
	text, ok := body.(string)
	if !ok {
		text = string(must(json.Marshal(body, json.Deterministic(true))))
	}
	c := a.call(http.MethodPost, path, strings.NewReader(text))
	c.req.Header.Set("Content-Type", "application/json")
	return c
}

func (c *call) with(header, value string) *call {
	c.req.Header.Set(header, value)
	return c
}

// as returns another user of the same agent.
func (a agent) as(user string) *agent {
	a.user = user
	return &a
}

const allExtensions = `"operations";v="3", "links";v="1"`

func (a agent) declaring(extensions string) *agent {
	a.extensions = extensions
	return &a
}

func (c *call) do() answer { return c.send(c.signed()) }

func (c *call) signed() *http.Request {
	if c.session != nil {
		if c.delegation != nil {
			c.session.header["poppy_dlg"] = c.delegation.String()
		}
		c.req.Header.Add("Poppy-Session", c.session.String())
	}
	if c.proof != nil {
		c.req.Header.Add("DPoP", c.proof.String())
	}
	return c.req
}
