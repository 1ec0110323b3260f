package client

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const directLifetime = 10 * time.Minute

// errStray is for a callback that leaves the sign-in as it was.
var errStray = errors.New("this is not the answer to a sign-in that is waiting")

// DirectSignIn is a sign-in that waits for the user's browser to come back
// (4.2). Show them Link, with the company's name and domain, for their own
// browser. Never open it for them, and keep it from any model.
type DirectSignIn struct {
	Link string
	// State is in the query of every request that belongs to ServeHTTP.
	State     string
	Scopes    []string
	ExpiresAt time.Time

	request            *signIn
	callback, verifier string
	stopListening      func()
	expiry             *time.Timer

	mu sync.Mutex
	// pushed is an authorization URL that has not been opened, good until pushedUntil.
	pushed      string
	pushedUntil time.Time
	claimed     bool

	done    chan struct{}
	granted []string
	err     error
}

// StartDirectSignIn prepares a link. With a callback of "", it listens on
// loopback for the answer, so the link works on this machine alone. Otherwise
// callback is one that the Identity lists, where the caller serves the result.
// Like StartDeviceSignIn, it asks for the scopes already granted too.
func (c *Client) StartDirectSignIn(ctx context.Context, scopes []string, callback string) (*DirectSignIn, error) {
	request, err := c.newSignIn(pap.GrantCode, scopes)
	if err != nil {
		return nil, err
	}
	d := &DirectSignIn{
		State: pap.NewID(), Scopes: slices.Clone(request.scopes), ExpiresAt: time.Now().Add(directLifetime),
		request: request, callback: callback, verifier: pap.NewID() + pap.NewID(), stopListening: func() {}, done: make(chan struct{}),
	}
	c.config.Conceal(d.verifier)
	d.mu.Lock()
	defer d.mu.Unlock()
	if callback == "" {
		err = d.listen()
	} else if metadata, bad := c.signer.Load().Metadata(); bad != nil || !metadata.AllowsRedirect(callback) {
		err = errors.Join(fmt.Errorf("the identity does not list the callback %s", callback), bad)
	}
	if err == nil {
		err = d.makeLink(ctx)
	}
	if err != nil {
		d.stopListening()
		return nil, err
	}
	d.expiry = time.AfterFunc(directLifetime, func() { d.abandon(ErrExpired) })
	return d, nil
}

func (d *DirectSignIn) parameters() url.Values {
	form := url.Values{
		"response_type": {"code"}, "client_id": {d.request.client.config.Identity.ClientID}, "redirect_uri": {d.callback},
		"scope": {d.request.scope()}, "state": {d.State}, "code_challenge": {pap.CodeChallenge(d.verifier)}, "code_challenge_method": {"S256"},
		// Loopback does not need it, but OpenID providers give no refresh token without it.
		"prompt": {"consent"},
	}
	if d.request.key != nil {
		form.Set("dpop_jkt", d.request.key.ID)
	}
	return form
}

// makeLink gives a page of our own if the request is pushed, since a pushed
// request expires sooner than a person may come to it.
func (d *DirectSignIn) makeLink(ctx context.Context) (err error) {
	issuer := d.request.company.Issuer
	if issuer.PushEndpoint == "" {
		d.Link, err = withQuery(issuer.AuthorizationEndpoint, d.parameters())
		return err
	}
	if d.Link, err = withQuery(d.callback, url.Values{"state": {d.State}, "start": {"1"}}); err != nil {
		return err
	}
	return d.push(ctx) // now too, so that a refusal reaches the caller
}

// push makes a pushed request (RFC 9126). The caller holds mu.
func (d *DirectSignIn) push(ctx context.Context) (err error) {
	c, issuer, began := d.request.client, d.request.company.Issuer, time.Now()
	var answer pap.PushResponse
	if err := c.post(ctx, issuer.PushEndpoint, d.parameters(), d.request.key, &answer); err != nil {
		return signInError(err)
	}
	if answer.RequestURI == "" {
		return errors.New("the company's answer to a pushed request has no request_uri")
	}
	d.pushedUntil = began.Add(time.Duration(min(answer.ExpiresIn, 600)) * time.Second / 2)
	d.pushed, err = withQuery(issuer.AuthorizationEndpoint, url.Values{"client_id": {c.config.Identity.ClientID}, "request_uri": {answer.RequestURI}})
	return err
}

// open returns an authorization URL with a pushed request that is unused and will last.
func (d *DirectSignIn) open(ctx context.Context) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.claimed || d.request.company.Issuer.PushEndpoint == "" {
		return "", errStray
	}
	if time.Now().After(d.pushedUntil) {
		if err := d.push(ctx); err != nil {
			return "", err
		}
	}
	d.pushedUntil = time.Time{}
	return d.pushed, nil
}

func withQuery(rawURL string, more url.Values) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return "", err
	}
	query := u.Query()
	maps.Copy(query, more)
	u.RawQuery = query.Encode()
	return u.String(), nil
}

func (d *DirectSignIn) ours(query url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(d.State)) == 1
}

// claim lets one caller alone end the sign-in.
func (d *DirectSignIn) claim() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	first := !d.claimed
	d.claimed = true
	return first
}

func (d *DirectSignIn) end(granted []string, err error) {
	d.granted, d.err = granted, err
	d.expiry.Stop()
	d.stopListening()
	close(d.done)
}

func (d *DirectSignIn) abandon(why error) {
	if d.claim() {
		d.end(nil, why)
	}
}

// Receive takes the query of the URL that the browser was sent back to, such as
// one pasted from another machine. A query with another state changes nothing.
func (d *DirectSignIn) Receive(query url.Values) error {
	return d.receive(query, func(error) {})
}

// receive calls tell before Wait returns, after which the process may exit.
func (d *DirectSignIn) receive(query url.Values, tell func(error)) error {
	if !d.ours(query) || !d.claim() {
		tell(errStray)
		return errStray
	}
	// The code works once, so its exchange is seen through even if the browser leaves.
	granted, err := d.exchange(context.Background(), query)
	tell(err)
	d.end(granted, err)
	return err
}

func (d *DirectSignIn) exchange(ctx context.Context, query url.Values) ([]string, error) {
	code, issuer := query.Get("code"), d.request.company.Identifier
	switch {
	case !slices.Equal(query["iss"], []string{issuer}):
		return nil, fmt.Errorf("the answer came from the issuer %.200q, not %s, so it was not used", query.Get("iss"), issuer)
	case query.Has("error"):
		return nil, signInError(&pap.Error{Status: 400, Code: query.Get("error"), Description: query.Get("error_description")})
	case code == "":
		return nil, errors.New("the company's answer has no code")
	}
	d.request.client.config.Conceal(code)
	answer, err := d.request.redeem(ctx, url.Values{"grant_type": {pap.GrantCode}, "code": {code}, "redirect_uri": {d.callback}, "code_verifier": {d.verifier}})
	if err != nil {
		return nil, signInError(err)
	}
	return d.request.finish(ctx, answer)
}

// Wait returns the scopes that the user granted. If ctx ends first, so does the
// sign-in. Until it succeeds, an earlier sign-in stays as it was.
func (d *DirectSignIn) Wait(ctx context.Context) ([]string, error) {
	defer context.AfterFunc(ctx, func() { d.abandon(context.Cause(ctx)) })()
	<-d.done
	return d.granted, d.err
}

// Cancel ends a sign-in that has not been answered.
func (d *DirectSignIn) Cancel() { d.abandon(context.Canceled) }
