package company

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"
)

// foreignLifetime is how long an issuer's word on a token is kept, and so how long a revoked one still works.
const foreignLifetime = 10 * time.Second

// Issuer is an authorization server that the company already has. Agents sign
// in there, and the Server only checks its tokens. Its metadata must list the
// company's origin in protected_resources, and it must know agents by their
// client_id URLs (3.2, 4.1).
type Issuer struct {
	URL string
	// ClientID and ClientSecret make the Server ask the issuer about each token
	// (RFC 7662). Without them, tokens must be JWTs (RFC 9068), and work until they expire.
	ClientID, ClientSecret string
	// Audience is the aud of its default tokens; the company's origin if "".
	Audience string
}

type issuer struct {
	*provider
	tokens *lru.Cache[string, foreignToken]
}

// foreignToken is a JWT's claims, or an introspection's answer.
type foreignToken struct {
	lifetime
	Active       bool   `json:"active"`
	Type         string `json:"token_type"`
	ClientID     string `json:"client_id"`
	Subject      string `json:"sub"`
	Scope        string `json:"scope"`
	Confirmation *struct {
		KeyID string `json:"jkt"`
	} `json:"cnf"`

	checkedAt time.Time
}

func newIssuer(c *Config) *issuer {
	tokens, _ := lru.New[string, foreignToken](16384) // fails only for a size below one
	return &issuer{provider: newProvider(c.Issuer.URL, c), tokens: tokens}
}

func (s *Server) foreignAccess(ctx context.Context, token string) (access, error) {
	now, key := s.config.Now(), digest(token)
	t, ok := s.issuer.tokens.Get(key)
	if !ok || now.Sub(t.checkedAt) >= foreignLifetime {
		var err error
		if t, err = s.examine(ctx, token); err != nil {
			return access{}, s.outage("the issuer", err) // not invalid_token, which would make the agent drop a good one
		}
		t.checkedAt = now
		s.issuer.tokens.Add(key, t)
	}
	// A token whose subject is its client is for no customer.
	if !t.Active || !t.covers(now) || t.Subject == "" || t.Subject == t.ClientID || t.Confirmation != nil && t.Confirmation.KeyID == "" {
		return access{}, invalidToken()
	}
	a := access{clientID: t.ClientID, account: t.Subject, scopes: strings.Fields(t.Scope)}
	if t.Confirmation != nil {
		a.keyID = t.Confirmation.KeyID
	}
	switch {
	case slices.Contains(t.Audience, s.origin+MCPPath): // and so for nothing else (7)
		a.resources = []string{MCPPath}
	case slices.Contains(t.Audience, cmp.Or(s.config.Issuer.Audience, s.origin)):
		a.resources = []string{""}
	case len(t.Audience) == 0 && s.config.Issuer.ClientID != "": // an opaque token for no resource is the default one
		a.resources = []string{""}
	}
	return a, nil
}

func (s *Server) examine(ctx context.Context, token string) (t foreignToken, err error) {
	c := s.config.Issuer
	if token == "" {
		return t, nil
	}
	if c.ClientID == "" {
		payload, err := s.issuer.verify(ctx, token, "at+jwt", "application/at+jwt")
		t.Active = json.Unmarshal(payload, &t) == nil
		return t, err
	}
	known, err := s.issuer.get(ctx, agentLifetime)
	if err == nil {
		err = s.issuer.post(ctx, known.Introspection, c.ClientID, c.ClientSecret, url.Values{"token": {token}, "token_type_hint": {"access_token"}}, &t)
	}
	// Refresh tokens are active too, and only their type tells them apart.
	t.Active = t.Active && slices.Contains([]string{"bearer", "dpop", "access_token"}, strings.ToLower(t.Type))
	return t, err
}
