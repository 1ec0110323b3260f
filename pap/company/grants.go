package company

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	accessLifetime  = 10 * time.Minute
	refreshLifetime = 90 * 24 * time.Hour
	// maxTokens is how many of a sign-in's access tokens work at once.
	maxTokens = 32
)

// grant is one sign-in: what a customer allowed an agent. It holds its tokens,
// so that one read checks a token and one write revokes them all.
//
// A refresh token is rt_FAMILY.SECRET, and an access token is at_ID.SECRET.
// ID is the digest of FAMILY, so an access token cannot pass for an old refresh token.
type grant struct {
	ID       string    `json:"id"`
	ClientID string    `json:"client_id"`
	Agent    string    `json:"agent"`
	Account  string    `json:"account"`
	Scopes   []string  `json:"scopes"`
	KeyID    string    `json:"key_id,omitzero"`
	Since    time.Time `json:"since"`
	// Newest is the refresh token last issued, and Spent the one that was exchanged for it.
	Newest string        `json:"newest"`
	Spent  string        `json:"spent,omitzero"`
	Tokens []accessToken `json:"tokens"`
}

type accessToken struct {
	Digest   string   `json:"digest"`
	Scopes   []string `json:"scopes"`
	KeyID    string   `json:"key_id,omitzero"`
	Resource string   `json:"resource,omitzero"`
	Expires  int64    `json:"expires"`
}

func tokenType(keyID string) string {
	if keyID == "" {
		return "Bearer"
	}
	return "DPoP"
}

// firstPart returns the FAMILY or ID of a token with that prefix, or "".
func firstPart(token, prefix string) string {
	first, _, _ := strings.Cut(token, ".")
	if part, ok := strings.CutPrefix(first, prefix); ok {
		return part
	}
	return ""
}

func (g *grant) find(token string) int {
	wanted := digest(token)
	return slices.IndexFunc(g.Tokens, func(a accessToken) bool { return a.Digest == wanted })
}

func (g *grant) save(t *transaction) {
	t.put(Record{Kind: kindGrant, Key: g.ID, Index: digest(g.Account), Order: g.Since.UnixMicro(), Expires: t.now.Add(refreshLifetime)}, g)
}

func (s *Server) ownAccess(ctx context.Context, token string) (access, error) {
	var g grant
	if _, err := s.load(ctx, kindGrant, firstPart(token, "at_"), &g); err != nil {
		return access{}, err
	}
	i := g.find(token)
	if i < 0 || s.config.Now().Unix() >= g.Tokens[i].Expires {
		return access{}, invalidToken()
	}
	a := g.Tokens[i]
	return access{clientID: g.ClientID, account: g.Account, scopes: a.Scopes, keyID: a.KeyID, resources: []string{a.Resource}}, nil
}

// startGrant records a new sign-in, and returns its ID and first tokens.
func startGrant(t *transaction, r tokenRequest, c consent) (string, *pap.TokenResponse) {
	family := pap.NewID()
	g := grant{ID: digest(family), ClientID: r.clientID, Agent: c.Agent, Account: c.Account, Scopes: c.Granted, KeyID: r.keyID, Since: t.now}
	return g.ID, g.issue(t, r, family, g.Scopes)
}

func (g *grant) issue(t *transaction, r tokenRequest, family string, scopes []string) *pap.TokenResponse {
	tokens := &pap.TokenResponse{
		AccessToken:  "at_" + g.ID + "." + pap.NewID(),
		TokenType:    tokenType(r.keyID),
		ExpiresIn:    int(accessLifetime.Seconds()),
		RefreshToken: "rt_" + family + "." + pap.NewID(),
		Scope:        new(strings.Join(scopes, " ")),
	}
	g.Newest = digest(tokens.RefreshToken)
	g.Tokens = slices.DeleteFunc(g.Tokens, func(a accessToken) bool { return a.Expires <= t.now.Unix() })
	g.Tokens = append(g.Tokens[max(0, len(g.Tokens)+1-maxTokens):], accessToken{
		Digest: digest(tokens.AccessToken), Scopes: scopes, KeyID: r.keyID, Resource: r.resource, Expires: t.now.Add(accessLifetime).Unix(),
	})
	g.save(t)
	return tokens
}

// refresh rotates a refresh token. The spent one works until its successor has
// been used, so that an agent whose answer was lost is not signed out. Anything
// older means that two parties hold tokens of this sign-in, and ends it.
func refresh(t *transaction, r tokenRequest) (*pap.TokenResponse, error) {
	token, scopes := r.form.Get("refresh_token"), slices.Compact(slices.Sorted(strings.FieldsSeq(r.form.Get("scope"))))
	family := firstPart(token, "rt_")
	var g grant
	switch {
	case !t.get(kindGrant, digest(family), &g) || g.ClientID != r.clientID || g.KeyID != "" && g.KeyID != r.keyID:
		return nil, badRequest(pap.InvalidGrant, "the refresh token is unknown, revoked, or bound to another key")
	case digest(token) != g.Newest && digest(token) != g.Spent:
		t.remove(kindGrant, g.ID)
		return nil, badRequest(pap.InvalidGrant, "the refresh token has been replaced")
	case !contains(g.Scopes, scopes):
		return nil, badRequest(pap.InvalidScope, "the customer did not grant all of these scopes")
	case len(scopes) == 0:
		scopes = g.Scopes
	}
	g.Spent = digest(token)
	return g.issue(t, r, family, scopes), nil
}

// revoke is the revocation endpoint. It ends a refresh token's sign-in, or one
// access token. An unknown token is no error (RFC 7009, 2.2).
func (s *Server) revoke(r *http.Request, clientID string) (any, error) {
	token := r.PostForm.Get("token")
	if token == "" {
		return nil, badRequest(pap.InvalidRequest, "token is missing")
	}
	id, isRefresh := firstPart(token, "at_"), strings.HasPrefix(token, "rt_")
	if isRefresh {
		id = digest(firstPart(token, "rt_"))
	}
	return struct{}{}, s.transact(r.Context(), func(t *transaction) error {
		var g grant
		switch {
		case !t.get(kindGrant, id, &g) || g.ClientID != clientID:
		case isRefresh:
			t.remove(kindGrant, id)
		case g.find(token) >= 0:
			g.Tokens[g.find(token)].Expires = 0
			g.save(t)
		}
		return nil
	})
}

func endGrant(t *transaction, id string) {
	if t.get(kindGrant, id, new(grant)) {
		t.remove(kindGrant, id)
	}
}
