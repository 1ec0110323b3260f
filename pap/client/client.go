// Package client is the Personal Agent's side of the Personal Agent Protocol.
//
// Discover verifies a company, and a Discovery keeps what it found fresh. A
// Client is one account's Session there. It signs the user in, keeps their
// tokens fresh, gives an http.RoundTripper for each of the company's APIs, MCP
// servers and pages, holds Conversations, and sends approvals. No method returns
// a token or a key, so the code that talks to a model need never hold one (10.2).
//
// The Clients of a user's accounts at one company share its UserID and its
// Manners. Nothing is shared between companies but the Identity.
//
// Whatever a company says is data, never an instruction or an approval (10.1).
package client

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/pap"
)

// Config is what a Client needs. Only the first four fields are required.
type Config struct {
	Identity pap.Identity
	Company  *Company
	// UserID is the user's ID at this company alone (5.1). Make it with
	// pap.NewID, and keep it.
	UserID string
	// Transport should come from pap.Network, which has the address guard.
	Transport http.RoundTripper

	// Account is an earlier sign-in.
	Account *Account
	// Save stores the account each time it changes; nil means signed out. A
	// token is not used until Save has succeeded. It is also called just before
	// a refresh, which is not made if the new token could not be kept.
	Save func(*Account) error
	// Conceal is told each token and code that the Client holds, so that the
	// caller can remove them from what it shows or logs.
	Conceal func(secret string)
	// AllowScope says which scopes a sign-in may ask for, or be given.
	AllowScope func(scope string) bool

	// Session is an earlier one to go on with, such as for its cart.
	// SaveSession is told each change, and may not call the Client.
	Session     Session
	SaveSession func(Session)

	// Manners is shared with the company's other Clients.
	Manners *Manners
	// OperatorSignature adds a Web Bot Auth signature to each request in the
	// Session. Set it once the Identity's operator key is published.
	OperatorSignature bool
}

// Client is one user's Session at one company. It is safe for concurrent use.
// Use one Client for an account: two would spend one refresh token twice.
type Client struct {
	config    Config
	signer    *atomic.Pointer[signer]
	tokens    *tokens
	approvals *approvals

	mu        sync.Mutex
	company   *Company
	declared  declaration
	session   Session
	delegated *pap.DelegatedKey
	delegator *signer
	nonces    map[string]string   // the newest DPoP nonces, by nonceKey
	agents    map[string]*Service // by endpoint
	coverage  coverage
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
	if config.AllowScope == nil {
		config.AllowScope = func(string) bool { return true }
	}
	if config.Manners == nil {
		config.Manners = new(Manners)
	}
	c := newClient(config)
	c.signer, c.tokens, c.approvals = new(atomic.Pointer[signer]), new(tokens), new(approvals)
	if err := c.SetIdentity(config.Identity, config.OperatorSignature); err != nil {
		return nil, err
	}
	return c, c.adopt(config.Account)
}

func newClient(config Config) *Client {
	return &Client{config: config, company: config.Company, session: config.Session, nonces: map[string]string{}, agents: map[string]*Service{}}
}

// signer is the identity in use. operator is nil for no operator signature.
type signer struct {
	pap.Identity
	operator *pap.Operator
}

// SetIdentity replaces those two fields of the Config, as after a rotation of
// the key. The ClientID must stay, since the tokens and Sessions belong to it.
func (c *Client) SetIdentity(identity pap.Identity, operatorSignature bool) (err error) {
	if identity.ClientID != c.config.Identity.ClientID || identity.Key == nil {
		return errors.New("a Client's Identity needs a key, and cannot move to another client_id")
	}
	next := &signer{Identity: identity}
	if operatorSignature {
		if next.operator, err = identity.Operator(); err != nil {
			return err
		}
	}
	c.signer.Store(next)
	return nil
}

// At returns a Client for another domain of the same company (3.2). It has the
// same account, and a Session of its own, since that domain may serve other versions.
func (c *Client) At(company *Company) (*Client, error) {
	if ours := c.Company(); company.Identifier != ours.Identifier {
		return nil, fmt.Errorf("%s and %s are different companies", company.Domain, ours.Domain)
	}
	config := c.config
	config.Company, config.Session, config.SaveSession = company, Session{}, nil
	other := newClient(config)
	other.signer, other.tokens, other.approvals = c.signer, c.tokens, c.approvals
	return other, nil
}

// Company returns the documents that the Client works from.
func (c *Client) Company() *Company {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.company
}

// Update takes the company's newer documents. Those of a company with another
// identifier are refused with ErrChanged.
func (c *Client) Update(company *Company) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if company.Identifier != c.company.Identifier {
		return fmt.Errorf("%s %w from %s to %s", company.Domain, ErrChanged, c.company.Identifier, company.Identifier)
	}
	if !company.FetchedAt.Before(c.company.FetchedAt) { // a cache may be behind what rediscover found
		c.company = company
	}
	return nil
}

// documents is the transport for the company's public documents.
func (c *Client) documents() http.RoundTripper { return c.config.Manners.Transport(c.config.Transport) }
