// Package client is the Personal Agent's side of the Personal Agent Protocol.
//
// Discover verifies a company. A Client is one user's Session there: it signs
// them in, keeps their tokens fresh, and gives an http.RoundTripper for each of
// the company's services. No method returns a token or a key, so the code that
// talks to a model need never hold one (10.2).
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const delegationLifetime = time.Hour

// Config is what a Client needs.
type Config struct {
	Identity pap.Identity
	Company  *Company
	// UserID is the user's ID at this company alone (5.1). Make it with
	// pap.NewID, and keep it.
	UserID string
	// Transport should come from pap.Network, which has the address guard.
	Transport http.RoundTripper
	// Account is an earlier sign-in, or nil.
	Account *Account
	// Save stores the account each time it changes; nil means signed out. A
	// token is not used until Save has succeeded. It may be nil.
	Save func(*Account) error
	// Conceal is told each token and code that the Client holds, so that the
	// caller can remove them from what it shows or logs. It may be nil.
	Conceal func(secret string)
}

// Client is one user's Session at one company. It is safe for concurrent use.
// Use one Client for an account: two would spend one refresh token twice.
type Client struct {
	config Config

	mu        sync.Mutex
	company   *Company
	session   string
	delegated *pap.DelegatedKey
	nonces    map[string]string // the newest DPoP nonces, by nonceKey
	notBefore time.Time         // from Retry-After

	tokens tokens
}

// New returns a Client. It sends nothing: the first request starts the Session.
func New(config Config) (*Client, error) {
	if config.Company == nil || config.UserID == "" || config.Identity.Key == nil || config.Transport == nil {
		return nil, errors.New("a Client needs an Identity, a Company, a UserID and a Transport")
	}
	if config.Save == nil {
		config.Save = func(*Account) error { return nil }
	}
	if config.Conceal == nil {
		config.Conceal = func(string) {}
	}
	c := &Client{config: config, company: config.Company, session: pap.NewID(), nonces: map[string]string{}}
	return c, c.adopt(config.Account)
}

// Company returns the documents that the Client works from.
func (c *Client) Company() *Company {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.company
}

// Update takes the company's newer documents. It refuses those of a company
// with another identifier, which must not get this user's ID or tokens (3.2).
func (c *Client) Update(company *Company) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.company
	if company.Identifier != old.Identifier {
		return fmt.Errorf("%s changed its identifier from %s to %s", company.Domain, old.Identifier, company.Identifier)
	}
	if company.Version != old.Version || company.Document.Lists(pap.Operations()) != old.Document.Lists(pap.Operations()) {
		c.session = pap.NewID() // the declared versions may not change within a Session (3.4)
	}
	c.company = company
	return nil
}

// rediscover reports whether the company now speaks another version with us.
func (c *Client) rediscover(ctx context.Context) bool {
	old := c.Company()
	company, err := Discover(ctx, c.config.Transport, old.Domain)
	return err == nil && c.Update(company) == nil && company.Version != old.Version
}

func (c *Client) newSession() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = pap.NewID()
}

// declare adds the Session's headers to one attempt at a request.
func (c *Client) declare(h http.Header, r pap.Request) (err error) {
	now := time.Now()
	c.mu.Lock()
	if c.delegated == nil || c.delegated.ExpiresAt.Sub(now) < 5*time.Minute {
		c.delegated, err = c.config.Identity.Delegate(now, delegationLifetime)
	}
	company, key := c.company, c.delegated
	session := pap.Session{ClientID: c.config.Identity.ClientID, Company: company.Identifier, ID: c.session, UserID: c.config.UserID}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	if company.Document.Lists(pap.Operations()) {
		extensions, err := pap.FormatExtensions(pap.Operations())
		if err != nil {
			return err
		}
		h.Set(pap.HeaderExtensions, extensions)
	}
	token, err := key.Sign(session, r, now)
	h.Set(pap.HeaderSession, token)
	h.Set(pap.HeaderVersion, company.Version)
	return err
}

// nonceKey keeps an issuer's nonces apart from those of an API on the same
// host (RFC 9449, 9). Only requests to an API have an Authorization header.
func nonceKey(req *http.Request) string {
	if req.Header.Get("Authorization") == "" {
		return "issuer " + req.URL.Host
	}
	return req.URL.Host
}

// prove adds a DPoP proof to one attempt at a request.
func (c *Client) prove(req *http.Request, key *pap.Key, r pap.Request) error {
	c.mu.Lock()
	nonce := c.nonces[nonceKey(req)]
	c.mu.Unlock()
	proof, err := key.Prove(r, nonce, time.Now())
	req.Header.Set(pap.HeaderDPoP, proof)
	return err
}
