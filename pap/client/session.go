package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/satchel/satchel/pap"
)

// Session is what lets another process go on with a Session. It holds no secret.
type Session struct {
	ID string `json:"id"`
	// For is what may not change within it: the agent, the user, and the versions declared (3.4, 5.2).
	For string `json:"for"`
	// SignIn is the ID of the Account whose token it has carried, if any.
	SignIn string `json:"sign_in,omitzero"`
}

// declaration is the headers for one set of documents.
type declaration struct {
	company           *Company
	extensions, terms string
}

// sign adds the Session's headers, and the token if any, to one attempt at a request.
func (c *Client) sign(req *http.Request, token accessToken) (sessionID string, err error) {
	now := time.Now()
	session, declared, key, err := c.enter(now, token.signIn)
	if err != nil {
		return "", err
	}
	// A trace that two companies were sent would let them match the user.
	for _, name := range []string{"Authorization", pap.HeaderDPoP, pap.HeaderExtensions, "Traceparent", "Tracestate", "Baggage"} {
		req.Header.Del(name)
	}
	r := pap.Request{Method: req.Method, Target: pap.Target(req.URL), AccessToken: token.Value}
	if token.Value != "" {
		req.Header.Set("Authorization", token.Type+" "+token.Value)
	}
	if token.key != nil {
		if err := c.prove(req, token.key, r); err != nil {
			return "", err
		}
	}
	if declared.extensions != "" {
		req.Header.Set(pap.HeaderExtensions, declared.extensions)
	}
	jwt, err := key.Sign(session, r, now)
	req.Header.Set(pap.HeaderSession, jwt)
	req.Header.Set(pap.HeaderVersion, declared.company.Version)
	if operator := c.signer.Load().operator; operator != nil {
		operator.Sign(req, now)
	}
	return session.ID, err
}

// enter returns the Session for a request, which is a new one if the versions
// have changed, or if the request may be for another account than before (5.4).
func (c *Client) enter(now time.Time, signIn string) (s pap.Session, _ declaration, _ *pap.DelegatedKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if by := c.signer.Load(); c.delegator != by || c.delegated == nil || c.delegated.ExpiresAt.Sub(now) < 5*time.Minute {
		// On the hour, so that two companies cannot match delegations by their times.
		if c.delegated, err = by.Delegate(now.Truncate(time.Hour), 2*time.Hour); err != nil {
			return s, c.declared, nil, err
		}
		c.delegator = by
	}
	if err := c.declare(); err != nil {
		return s, c.declared, nil, err
	}
	next := c.session
	if !pap.ValidID(next.ID) || next.For != c.declared.terms || signIn != "" && next.SignIn != "" && next.SignIn != signIn {
		next = Session{ID: pap.NewID(), For: c.declared.terms}
	}
	if signIn != "" {
		next.SignIn = signIn
	}
	if next != c.session && c.config.SaveSession != nil {
		c.config.SaveSession(next)
	}
	c.session = next
	return pap.Session{ClientID: c.config.Identity.ClientID, Company: c.company.Identifier, ID: next.ID, UserID: c.config.UserID}, c.declared, c.delegated, nil
}

// declare brings c.declared up to the documents. The caller holds mu.
func (c *Client) declare() error {
	if c.declared.company == c.company {
		return nil
	}
	extensions, err := pap.FormatExtensions(c.company.extensions()...)
	if err != nil {
		return err
	}
	// A digest, so that a saved Session does not hold the User ID.
	terms := sha256.Sum256(fmt.Appendln(nil, c.config.Identity.ClientID, c.config.UserID, c.company.Identifier, c.company.Version, extensions))
	c.declared = declaration{company: c.company, extensions: extensions, terms: fmt.Sprintf("%x", terms[:16])}
	return nil
}

// sessionID returns the Session that a request without a token would be in, or "" for a new one.
func (c *Client) sessionID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.declare() != nil || c.session.For != c.declared.terms {
		return ""
	}
	return c.session.ID
}

// endSession stops using a Session, unless another request has already replaced it.
func (c *Client) endSession(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session.ID == id {
		c.session = Session{}
	}
}

// rediscover reports whether the company now speaks another version with us than the one that it refused.
func (c *Client) rediscover(ctx context.Context, refused string) bool {
	company, err := Discover(ctx, c.documents(), c.Company().Domain)
	return err == nil && c.Update(company) == nil && company.Version != refused
}
