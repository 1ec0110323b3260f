package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/satchel/satchel/internal/plain"
)

// refreshAhead is how long before its end a token is replaced, or half its life if that is less.
const refreshAhead = 5 * time.Minute

// grant is an OAuth sign-in. It is replaced, never changed. The endpoints are
// sealed with it, so later metadata cannot send its secrets elsewhere.
type grant struct {
	Issuer        string `json:"issuer"`
	TokenURL      string `json:"token_endpoint"`
	RevocationURL string `json:"revocation_endpoint,omitzero"`
	// Resource is the audience of its tokens (RFC 8707).
	Resource string `json:"resource,omitzero"`
	Client   Client `json:"client"`
	// Registered says that satchel registered Client, and the owner did not.
	Registered bool `json:"registered,omitzero"`
	// Basic says that the client's secret goes in a header, and not in the form.
	Basic bool `json:"basic,omitzero"`

	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitzero"`
	Scopes       []string  `json:"scopes"`
	IssuedAt     time.Time `json:"issued_at"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
}

// Client is a registration at an authorization server.
type Client struct {
	// ID may be the URL of a Client ID Metadata Document.
	ID     string `json:"id"`
	Secret string `json:"secret,omitzero"`
	// RedirectURI is on loopback. Without one, a free port is used.
	RedirectURI string `json:"redirect_uri,omitzero"`
	// AsItself uses the client credentials grant, which needs no browser.
	AsItself bool `json:"as_itself,omitzero"`
}

func (g *grant) renewable() bool { return g.RefreshToken != "" || g.Client.AsItself }

func (g *grant) usable() bool {
	return g.AccessToken != "" && (g.ExpiresAt.IsZero() || time.Now().Before(g.ExpiresAt))
}

func (g *grant) due() bool {
	return !g.ExpiresAt.IsZero() && time.Until(g.ExpiresAt) < min(refreshAhead, g.ExpiresAt.Sub(g.IssuedAt)/2)
}

// current returns the credential, after renewing a grant that is stale. The
// new tokens are in the vault before anything can use them.
func (l *Link) current(stale func(*grant) bool) (*credential, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, err := l.load()
	if err != nil || c.Grant == nil || !c.Grant.renewable() || !stale(c.Grant) {
		return c, err
	}
	// A refresh token may work once, so it is not spent unless the vault takes a write.
	if err := l.save(c); err != nil {
		return nil, err
	}
	renewed, err := l.exchange(c.Grant, c.Grant.renewal())
	if refusal, ok := errors.AsType[*refusal](err); ok && (refusal.code == "invalid_grant" || refusal.code == "invalid_client") && !c.Grant.Client.AsItself {
		ended := *c.Grant
		ended.AccessToken, ended.RefreshToken = "", ""
		return nil, errors.Join(l.signInNeeded("the sign-in has ended ("+err.Error()+")"), l.save(&credential{Grant: &ended, Challenge: c.Challenge}))
	}
	if err != nil && c.Grant.due() && c.Grant.usable() {
		return c, nil // it has time left, and the next request tries again
	}
	if err != nil {
		return nil, fmt.Errorf("the sign-in could not be refreshed: %w; try again later", err)
	}
	c = &credential{Grant: renewed, Challenge: c.Challenge}
	return c, l.save(c)
}

func (g *grant) renewal() url.Values {
	if g.RefreshToken != "" {
		return url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}}
	}
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(g.Scopes) > 0 {
		form.Set("scope", strings.Join(g.Scopes, " "))
	}
	return form
}

// Refresh renews a sign-in that was last renewed longer ago than age, since a
// refresh token that lies unused is often withdrawn.
func (l *Link) Refresh(age time.Duration) error {
	_, err := l.current(func(g *grant) bool { return g.RefreshToken != "" && time.Since(g.IssuedAt) > age })
	return err
}

// refusal is an OAuth error.
type refusal struct{ code, text string }

func (r *refusal) Error() string { return r.text }

// exchange asks the token endpoint, and returns g with the new tokens. It
// takes no context: stopping halfway could lose a rotated refresh token.
func (l *Link) exchange(g *grant, form url.Values) (*grant, error) {
	if g.Resource != "" {
		form.Set("resource", g.Resource)
	}
	// This is the library's one call that takes any form, which a refresh with a resource needs.
	config := clientcredentials.Config{ClientID: g.Client.ID, ClientSecret: g.Client.Secret, TokenURL: g.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if g.Basic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, l.client()))
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text := fmt.Sprintf("%s answered HTTP %d %s %s", g.Issuer, e.Response.StatusCode, e.ErrorCode, e.ErrorDescription)
		return nil, &refusal{code: e.ErrorCode, text: plain.Brief(l.broker.Redact(text), 500)}
	}
	if err != nil {
		return nil, err
	}
	next := *g
	next.AccessToken, next.IssuedAt, next.ExpiresAt = token.AccessToken, time.Now().UTC(), token.Expiry.UTC()
	if token.RefreshToken != "" {
		next.RefreshToken = token.RefreshToken
	}
	if scope, _ := token.Extra("scope").(string); scope != "" {
		next.Scopes = strings.Fields(scope)
	}
	return &next, nil
}

// SignOut forgets the credential, after asking the authorization server to end
// it. untold is why that could not be done.
func (l *Link) SignOut(ctx context.Context) (untold, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c, err := l.load(); err != nil {
		untold = err
	} else if c.Grant != nil && c.Grant.AccessToken != "" {
		untold = l.revoke(ctx, c.Grant)
	}
	l.held, l.unsaved = nil, false
	return untold, l.broker.ForgetConnection(l.remote.Name)
}

// revoke follows RFC 7009.
func (l *Link) revoke(ctx context.Context, g *grant) error {
	if g.RevocationURL == "" {
		return fmt.Errorf("%s offers no way to end a sign-in", g.Issuer)
	}
	form := url.Values{"token": {g.AccessToken}, "client_id": {g.Client.ID}}
	if g.RefreshToken != "" {
		form.Set("token", g.RefreshToken)
	}
	if !g.Basic && g.Client.Secret != "" {
		form.Set("client_secret", g.Client.Secret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	if req.Header.Set("Content-Type", "application/x-www-form-urlencoded"); g.Basic {
		req.SetBasicAuth(url.QueryEscape(g.Client.ID), url.QueryEscape(g.Client.Secret))
	}
	resp, err := l.client().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered HTTP %d", g.Issuer, resp.StatusCode)
	}
	return nil
}
