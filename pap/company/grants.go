package company

import (
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	accessLifetime  = 10 * time.Minute
	refreshLifetime = 90 * 24 * time.Hour
)

// grant is one sign-in: what a customer allowed an agent.
type grant struct {
	id       string
	clientID string
	account  string
	scopes   []string
	keyID    string // the DPoP key that it is bound to, or ""

	// Guarded by the lock of grants.
	newest  string // the refresh token last issued
	spent   string // the one that was exchanged for it
	revoked bool
}

// access is what an access token stands for.
type access struct {
	grant  *grant
	scopes []string
	keyID  string
}

// grants holds sign-ins and their tokens.
type grants struct {
	mu     sync.Mutex
	byID   *table[*grant]
	tokens *table[access]
}

func newGrants(now func() time.Time) *grants {
	return &grants{byID: newTable[*grant](maxRecords, now), tokens: newTable[access](maxSeen, now)}
}

func tokenType(keyID string) string {
	if keyID == "" {
		return "Bearer"
	}
	return "DPoP"
}

func (g *grants) access(token string) (access, bool) {
	a, ok := g.tokens.get(token)
	g.mu.Lock()
	defer g.mu.Unlock()
	return a, ok && !a.grant.revoked
}

// start records a new sign-in and issues its first tokens.
func (g *grants) start(gr *grant) (*pap.TokenResponse, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	gr.id = pap.NewID()
	return g.issue(access{grant: gr, scopes: gr.scopes, keyID: gr.keyID}, "")
}

// refresh rotates a refresh token. The spent one works until its successor has
// been used, so that an agent whose answer was lost is not signed out. Anything
// older means that two parties hold tokens of this sign-in, and ends it.
func (g *grants) refresh(clientID, token, keyID string, scopes []string) (*pap.TokenResponse, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	gr := g.find(clientID, token)
	switch {
	case gr == nil || gr.keyID != "" && gr.keyID != keyID:
		return nil, badRequest(pap.InvalidGrant, "the refresh token is unknown, revoked, or bound to another key")
	case token != gr.newest && token != gr.spent:
		g.end(gr)
		return nil, badRequest(pap.InvalidGrant, "the refresh token has been replaced")
	case !contains(gr.scopes, scopes):
		return nil, badRequest(pap.InvalidScope, "the customer did not grant all of these scopes")
	case len(scopes) == 0:
		scopes = gr.scopes
	}
	return g.issue(access{grant: gr, scopes: scopes, keyID: keyID}, token)
}

func (g *grants) issue(a access, spent string) (*pap.TokenResponse, error) {
	answer := &pap.TokenResponse{
		AccessToken:  "at_" + pap.NewID(),
		TokenType:    tokenType(a.keyID),
		ExpiresIn:    int(accessLifetime.Seconds()),
		RefreshToken: "rt_" + a.grant.id + "." + pap.NewID(),
		Scope:        new(strings.Join(a.scopes, " ")),
	}
	if _, err := g.byID.put("rt_"+a.grant.id, a.grant, refreshLifetime); err != nil {
		return nil, err
	}
	if _, err := g.tokens.put(answer.AccessToken, a, accessLifetime); err != nil {
		return nil, err
	}
	a.grant.newest, a.grant.spent = answer.RefreshToken, spent
	return answer, nil
}

func (g *grants) find(clientID, refreshToken string) *grant {
	id, _, _ := strings.Cut(refreshToken, ".")
	if gr, ok := g.byID.get(id); ok && gr.clientID == clientID {
		return gr
	}
	return nil
}

func (g *grants) end(gr *grant) {
	gr.revoked = true
	g.byID.delete("rt_" + gr.id)
}

// revoke ends a refresh token's sign-in, or one access token (RFC 7009).
func (g *grants) revoke(clientID, token string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if gr := g.find(clientID, token); gr != nil {
		g.end(gr)
	} else if a, ok := g.tokens.get(token); ok && a.grant.clientID == clientID {
		g.tokens.delete(token)
	}
}
