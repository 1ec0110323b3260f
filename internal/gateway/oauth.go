package gateway

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// Hosted apps such as ChatGPT cannot be given a token, only an OAuth client's ID
// and secret. So a client's name is its ID and its token is its secret, and the
// exchange below gives that token back. The secret is the only authority in it:
// the owner consented by making it, and a code is worth nothing without it.
func (g *Gateway) oauthRoutes() []route {
	return []route{
		{"GET /.well-known/oauth-protected-resource", "", public, g.overHTTPS(resourceMetadata)},
		{"GET /.well-known/oauth-protected-resource/mcp", "", public, g.overHTTPS(resourceMetadata)},
		{"GET /.well-known/oauth-authorization-server", "", public, g.overHTTPS(issuerMetadata)},
		{"GET /oauth/authorize", "", public, g.overHTTPS(authorize)},
		{"POST /oauth/token", "", public, g.overHTTPS(g.exchangeCode)},
	}
}

// overHTTPS keeps a route from a server that no hosted app could reach.
func (g *Gateway) overHTTPS(handle func(r *request, origin string) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		if origin := g.originFor(r); strings.HasPrefix(origin, "https://") {
			return handle(r, origin)
		}
		return nil, problem.New(problem.NotFound, "this server has no https address, so it offers no OAuth; send a token from `satchel client add NAME`")
	}
}

func resourceMetadata(_ *request, origin string) (any, error) {
	return object{"resource": origin + "/mcp", "authorization_servers": []string{origin}, "bearer_methods_supported": []string{"header"}}, nil
}

func issuerMetadata(_ *request, origin string) (any, error) {
	return object{
		"issuer": origin, "authorization_endpoint": origin + "/oauth/authorize", "token_endpoint": origin + "/oauth/token",
		"response_types_supported": []string{"code"}, "grant_types_supported": []string{"authorization_code"}, "code_challenge_methods_supported": []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post"}, "authorization_response_iss_parameter_supported": true,
	}, nil
}

func digestOf(parts ...string) string {
	return base64.RawURLEncoding.EncodeToString(hashOf(strings.Join(parts, "\n")))
}

func authorize(r *request, origin string) (any, error) {
	q := r.URL.Query()
	back, err := url.Parse(q.Get("redirect_uri"))
	// Anyone can ask, so with any other host this would send a browser wherever they liked.
	if err != nil || back.Scheme != "https" || back.User != nil || !slices.Contains([]string{"chatgpt.com", "claude.ai", "claude.com"}, back.Host) {
		return nil, problem.New(problem.Invalid, "this sign-in is for ChatGPT and Claude; any other app sends a token from `satchel client add NAME`")
	}
	answer := back.Query()
	if answer.Set("iss", origin); q.Has("state") {
		answer.Set("state", q.Get("state"))
	}
	if q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" || q.Get("code_challenge") == "" {
		answer.Set("error", "invalid_request")
	} else {
		answer.Set("code", digestOf(q.Get("client_id"), q.Get("redirect_uri"), q.Get("code_challenge")))
	}
	back.RawQuery, r.answered = answer.Encode(), true
	r.w.Header().Set("Location", back.String())
	r.w.WriteHeader(http.StatusSeeOther)
	return nil, nil
}

func (g *Gateway) exchangeCode(r *request, _ string) (any, error) {
	r.Body = http.MaxBytesReader(r.w, r.Body, 16<<10)
	name, secret, _ := r.BasicAuth()
	name, _ = url.QueryUnescape(name) // what cannot be read matches no client
	secret, _ = url.QueryUnescape(secret)
	name, secret = cmp.Or(name, r.PostFormValue("client_id")), cmp.Or(secret, r.PostFormValue("client_secret"))
	status := http.StatusBadRequest
	var failure string
	switch client, err := g.Auth.Authenticate(secret); {
	case err != nil || client.Type != auth.Client || client.Name != name:
		status, failure = http.StatusUnauthorized, "invalid_client"
	case r.PostFormValue("grant_type") != "authorization_code":
		failure = "unsupported_grant_type"
	case r.PostFormValue("code") != digestOf(name, r.PostFormValue("redirect_uri"), digestOf(r.PostFormValue("code_verifier"))):
		failure = "invalid_grant"
	default:
		return object{"access_token": secret, "token_type": "Bearer"}, nil
	}
	r.answered = true
	writeJSON(r.w, status, object{"error": failure})
	return nil, nil
}
