package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const offlineAccess = "offline_access"

// Account is a sign-in. All of it is secret but Scopes: store it sealed.
type Account struct {
	// ID is made up for each sign-in, since nothing says which account it was to.
	ID           string   `json:"id,omitzero"`
	Scopes       []string `json:"scopes"`
	RefreshToken string   `json:"refresh_token"`
	// DPoPKey is the key that the tokens were issued with, and that every
	// refresh must use (4.4). It is empty if the company does not use DPoP.
	DPoPKey []byte `json:"dpop_key,omitempty"`
	// Tokens holds an access token for each resource; "" is the default one.
	Tokens map[string]Token `json:"tokens,omitempty"`
	// Replaced holds the refresh tokens of earlier sign-ins, to revoke at
	// sign-out. 4.7 advises revoking them at once, but some issuers keep both
	// sign-ins in one grant, and would end the new one too (RFC 7009, 2.1).
	Replaced []string `json:"replaced,omitempty"`
}

// Token is an access token.
type Token struct {
	Value string `json:"value"`
	// Type is "Bearer" or "DPoP".
	Type string `json:"type"`
	// RenewAt is a little before it expires.
	RenewAt time.Time `json:"renew_at"`
}

// accessToken is a Token and, if it is bound to one, its key.
type accessToken struct {
	Token
	key *pap.Key
	// signIn is the Account's ID.
	signIn string
}

// tokens is the account. Its lock is held throughout a refresh, so that one
// refresh token is never spent twice at once.
type tokens struct {
	sync.Mutex
	account *Account // replaced, never changed, since Save may keep it
	key     *pap.Key
	unsaved bool
}

// adopt makes account the current one. The caller holds the tokens' lock.
func (c *Client) adopt(account *Account) (err error) {
	c.tokens.account, c.tokens.key = account, nil
	if account == nil {
		return nil
	}
	c.config.Conceal(account.RefreshToken)
	for _, token := range account.Replaced {
		c.config.Conceal(token)
	}
	for _, token := range account.Tokens {
		c.config.Conceal(token.Value)
	}
	if len(account.DPoPKey) > 0 {
		c.tokens.key, err = pap.ParseKey(account.DPoPKey)
	}
	return err
}

// replace adopts an account even if it cannot be saved, because after a
// rotation it is the only one that works. Saving is tried again before any use.
func (c *Client) replace(account *Account) error {
	if err := c.adopt(account); err != nil {
		return err
	}
	err := c.config.Save(account)
	c.tokens.unsaved = err != nil
	return err
}

// Scopes returns what the user has granted, or nil while signed out.
func (c *Client) Scopes() []string {
	c.tokens.Lock()
	defer c.tokens.Unlock()
	if c.tokens.account == nil {
		return nil
	}
	return slices.Clone(c.tokens.account.Scopes)
}

// token returns a live access token for a resource. It returns none if the
// user is signed out, or the company no longer takes the refresh token (5.5).
func (c *Client) token(ctx context.Context, resource string) (accessToken, error) {
	c.tokens.Lock()
	defer c.tokens.Unlock()
	if c.tokens.unsaved {
		if err := c.replace(c.tokens.account); err != nil {
			return accessToken{}, err
		}
	}
	issuer := c.Company().Issuer
	if issuer == nil { // the company has dropped sign-in
		return accessToken{}, nil
	}
	if c.tokens.account != nil && time.Now().After(c.tokens.account.Tokens[resource].RenewAt) {
		err := c.refresh(ctx, issuer, resource)
		switch errorCode(err) {
		case pap.InvalidGrant:
			err = c.forget(ctx)
		case pap.InvalidTarget: // this service is not offered to us signed in
			return accessToken{}, nil
		}
		if err != nil {
			return accessToken{}, err
		}
	}
	if c.tokens.account == nil {
		return accessToken{}, nil
	}
	token := accessToken{Token: c.tokens.account.Tokens[resource], signIn: cmp.Or(c.tokens.account.ID, "unnamed")}
	if token.Type == "DPoP" {
		token.key = c.tokens.key
	}
	return token, nil
}

func (c *Client) refresh(ctx context.Context, issuer *pap.IssuerMetadata, resource string) error {
	form := url.Values{"grant_type": {pap.GrantRefresh}, "refresh_token": {c.tokens.account.RefreshToken}}
	if resource != "" {
		form.Set("resource", resource)
	}
	// The answer may hold the only token that works: so ask only if it can be saved, and see it through.
	if err := c.config.Save(c.tokens.account); err != nil {
		return err
	}
	var answer pap.TokenResponse
	if err := c.post(context.WithoutCancel(ctx), issuer.TokenEndpoint, form, c.tokens.key, &answer); err != nil {
		return err
	}
	account, err := c.tokens.account.with(resource, answer)
	return errors.Join(c.replace(account), err)
}

// with returns the account after a token response. Even with an error it
// holds the newest refresh token.
func (a Account) with(resource string, answer pap.TokenResponse) (*Account, error) {
	if answer.RefreshToken != "" {
		a.RefreshToken = answer.RefreshToken
	}
	lifetime := time.Hour // without expires_in, invalid_token tells us
	if answer.ExpiresIn > 0 {
		lifetime = time.Duration(min(answer.ExpiresIn, 1<<24)) * time.Second
	}
	token := Token{Value: answer.AccessToken, RenewAt: time.Now().Add(lifetime - min(lifetime/10, time.Minute))}
	switch {
	case token.Value == "":
		return &a, errors.New("the company's token response has no access_token")
	case strings.EqualFold(answer.TokenType, "Bearer"):
		token.Type = "Bearer"
	case strings.EqualFold(answer.TokenType, "DPoP") && len(a.DPoPKey) > 0:
		token.Type = "DPoP"
	default:
		return &a, fmt.Errorf("the company issued a token of type %q, which cannot be used", answer.TokenType)
	}
	earlier := a.Tokens
	a.Tokens = map[string]Token{}
	maps.Copy(a.Tokens, earlier)
	a.Tokens[resource] = token
	return &a, nil
}

// discard forgets an access token that a service refused, unless another
// request has already replaced it.
func (c *Client) discard(refused accessToken) {
	c.tokens.Lock()
	defer c.tokens.Unlock()
	if c.tokens.account != nil {
		account := *c.tokens.account
		account.Tokens = maps.Clone(account.Tokens)
		maps.DeleteFunc(account.Tokens, func(_ string, t Token) bool { return t.Value == refused.Value })
		c.tokens.account = &account
	}
}

// SignOut revokes the refresh token and forgets the account (5.5). If the
// company cannot be told, the account is kept, so that it can be told later.
func (c *Client) SignOut(ctx context.Context) error {
	c.tokens.Lock()
	defer c.tokens.Unlock()
	if c.tokens.account == nil {
		return nil
	}
	if err := c.revoke(ctx, c.tokens.account.RefreshToken); err != nil {
		return err
	}
	return c.forget(ctx)
}

// forget drops an account whose refresh token no longer works.
func (c *Client) forget(ctx context.Context) error {
	for _, token := range c.tokens.account.Replaced {
		if c.revoke(ctx, token) != nil {
			break // the sign-out stands, and nobody holds these after it
		}
	}
	return c.replace(nil)
}

func (c *Client) revoke(ctx context.Context, refreshToken string) error {
	issuer := c.Company().Issuer
	if issuer == nil { // there is nobody left to tell
		return nil
	}
	form := url.Values{"token": {refreshToken}, "token_type_hint": {"refresh_token"}}
	return c.post(ctx, issuer.RevocationEndpoint, form, nil, nil)
}

// checkSecrets refuses text that holds one of our tokens or JWTs (9.3, 10.2).
func (c *Client) checkSecrets(text string) error {
	var held []string
	c.tokens.Lock()
	if account := c.tokens.account; account != nil {
		held = append(slices.Clone(account.Replaced), account.RefreshToken)
		for _, token := range account.Tokens {
			held = append(held, token.Value)
		}
	}
	c.tokens.Unlock()
	// A very short token would be found in innocent words.
	if pap.Redact(text, "") != text || slices.ContainsFunc(held, func(s string) bool { return len(s) >= 8 && strings.Contains(text, s) }) {
		return errors.New("it holds a token, so it was not sent")
	}
	return nil
}
