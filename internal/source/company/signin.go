package company

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// The ways to sign in (4.2 and 4.3).
const (
	Device = "device"
	Direct = "direct"
)

// SignInRequest is what to sign in for. Each field may be left out.
type SignInRequest struct {
	// Account is a label. With none, it is the only account's, or default.
	Account string `json:"account,omitzero"`
	// Method is Device or Direct. With neither, it is Device where that is offered, since its link works on any screen.
	Method string   `json:"method,omitzero"`
	Scopes []string `json:"scopes"`
}

// SignedIn is how a sign-in ended.
type SignedIn struct {
	Account string   `json:"account"`
	Scopes  []string `json:"scopes"`
	// Withheld are those that were asked for and not granted.
	Withheld []string `json:"withheld,omitempty"`
	// Suspended names the standing permissions that it suspended.
	Suspended []string `json:"suspended,omitempty"`
}

// signInTool lets an agent start a sign-in. It counts as a read, because it
// changes nothing until the owner agrees on the company's own page.
func (c *company) signInTool(scopes map[string]string) *tool.Tool {
	var described []string
	allowed := c.record().AllowedScopes
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		if name != browserScope && (len(allowed) == 0 || slices.Contains(allowed, name)) {
			described = append(described, strings.TrimSuffix(name+" ("+plain.Brief(scopes[name], 120)+")", " ()"))
		}
	}
	t := c.own(signInTool, tool.Read,
		plain.Brief("Have the owner sign in, and wait until they have. Ask for all the scopes that the errand needs, and no others: "+strings.Join(described, "; "), 1500),
		`"scopes":{"type":"array","items":{"type":"string"}},"account":{"type":"string","description":"A label, if the owner has several"}`)
	t.Run = tool.Typed(func(ctx context.Context, call tool.Call, request SignInRequest) (tool.Result, error) {
		done, err := c.signIn(ctx, request, call.ActorID, false, call.Show)
		if err != nil {
			return tool.Result{}, err
		}
		text := "The owner is signed in, and granted: " + strings.Join(done.Scopes, " ")
		if len(done.Withheld) > 0 {
			text += "\nThey did not grant: " + strings.Join(done.Withheld, " ") + ". Do what can be done without, and do not ask again unless they say so."
		}
		return tool.Of(text + "\nAccount: " + done.Account)
	})
	return t
}

// SignIn shows a link, and waits until the owner has answered on the company's page.
func (s *Companies) SignIn(ctx context.Context, name string, request SignInRequest, by string, show func(event.Display)) (SignedIn, error) {
	c, err := s.get(name)
	if err != nil {
		return SignedIn{}, err
	}
	hide := func() {}
	defer func() { hide() }()
	return c.signIn(ctx, request, by, true, func(d event.Display) {
		hide = s.Inbox.Show(d)
		show(d)
	})
}

// signIn, unless byOwner, takes only scopes that the company names, and does
// not trouble the owner for those already granted.
func (c *company) signIn(ctx context.Context, request SignInRequest, by string, byOwner bool, show func(event.Display)) (done SignedIn, err error) {
	label, release, err := c.reserveLabel(request.Account)
	if err != nil {
		return done, err
	}
	defer release()
	s, err := c.connect(ctx, label)
	if err == nil {
		err = s.describe(ctx) // for the scopes
	}
	if err != nil {
		return done, err
	}
	if err := s.v.company.CanSignIn(); err != nil {
		return done, problem.New(problem.Company, "not signed in: %w", err)
	}
	if len(request.Scopes) == 0 {
		if request.Scopes, err = s.defaultScopes(byOwner); err != nil {
			return done, err
		}
	}
	for _, scope := range request.Scopes {
		if _, named := s.v.Scopes[scope]; !byOwner && (!named || scope == browserScope) {
			return done, fmt.Errorf("%s has no scope %q; the tool's description lists those that it has", c.domain, scope)
		}
		if err := c.refusesScope(scope); err != nil {
			return done, err
		}
	}
	if done = (SignedIn{Account: label, Scopes: s.client.Scopes()}); !byOwner && len(missing(request.Scopes, done.Scopes)) == 0 {
		return done, nil
	}
	wasActive := c.activePermissions()
	display, wait, err := s.start(ctx, request)
	if err != nil {
		return done, s.signInError(ctx, err)
	}
	c.Log.Info("company.sign_in_started", "company", c.name, "method", display.Method)
	show(display)
	if done.Scopes, err = wait(ctx); err != nil {
		return done, errors.Join(s.signInError(ctx, err), c.audit("company.signed_in", by, auth.Failed))
	}
	c.Log.Info("company.signed_in", "company", c.name)
	done.Withheld, done.Suspended = missing(display.Scopes, done.Scopes), missing(wasActive, c.activePermissions())
	for _, permissionID := range done.Suspended {
		c.notifyOnce("Standing permission "+permissionID+" is suspended", fmt.Sprintf(
			": you have signed in anew as %s at %s, and satchel cannot tell whether that is the same account. If it is, run `satchel company standing resume %s`.", label, c.domain, permissionID))
	}
	if c.party().restart(label); len(s.v.Servers) > 0 {
		c.listServers(ctx, true)
	}
	return done, c.audit("company.signed_in", by, auth.Completed)
}

func (c *company) activePermissions() (ids []string) {
	all, _ := c.Permissions() // one that cannot be read is not active
	for _, p := range all {
		if p.State == active {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// reserveLabel keeps a place among the company's accounts for a sign-in, until release.
func (c *company) reserveLabel(label string) (reserved string, release func(), err error) {
	if label == "" {
		label, err = c.understood()
	}
	label = cmp.Or(label, defaultLabel)
	if err = cmp.Or(c.damage, err, id.CheckName("an account", label)); err != nil {
		return "", nil, err
	}
	p := c.party()
	p.mu.Lock()
	defer p.mu.Unlock()
	taken, err := c.labels()
	if err != nil {
		return "", nil, err
	}
	if taken = append(taken, missing(slices.Sorted(maps.Keys(p.signingIn)), taken)...); len(taken) >= maxAccounts && !slices.Contains(taken, label) {
		return "", nil, problem.New(problem.TooLarge, "satchel holds at most %d accounts at a company, and has %s; sign out of one with `satchel company logout %s/ACCOUNT`", maxAccounts, strings.Join(taken, ", "), c.name)
	}
	p.signingIn[label]++
	return label, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.signingIn[label]--; p.signingIn[label] == 0 {
			delete(p.signingIn, label)
		}
	}, nil
}

// start begins a sign-in. The caller must call wait.
func (s *session) start(ctx context.Context, request SignInRequest) (d event.Display, wait func(context.Context) ([]string, error), err error) {
	d = event.Display{Kind: "sign-in", Company: plain.Brief(s.v.company.Document.Organization.Name, 80), Domain: s.domain, Account: s.label, Method: request.Method}
	if _, device := s.v.company.SignIns(); d.Method == Device || d.Method == "" && device {
		started, err := s.client.StartDeviceSignIn(ctx, request.Scopes)
		if err != nil {
			return d, nil, err
		}
		d.Method, d.Link, d.Code, d.Scopes, d.ExpiresAt = Device, started.Link, plain.Brief(started.Code, 80), started.Scopes, started.ExpiresAt.UTC()
		return d, started.Wait, nil
	}
	identity, err := s.identity()
	if err != nil {
		return d, nil, err
	}
	started, err := s.client.StartDirectSignIn(ctx, request.Scopes, identity.callback())
	if err != nil {
		return d, nil, err
	}
	d.Method, d.Link, d.Scopes, d.ExpiresAt = Direct, started.Link, started.Scopes, started.ExpiresAt.UTC()
	if identity.Served {
		s.callbacks.Store(started.State, started)
	}
	return d, func(ctx context.Context) ([]string, error) {
		defer s.callbacks.Delete(started.State)
		return started.Wait(ctx)
	}, nil
}

// Callback returns the Direct Sign-In that a browser has come back from, or nil.
func (s *Companies) Callback(state string) http.Handler {
	found, _ := s.callbacks.Load(state)
	handler, _ := found.(http.Handler)
	return handler
}

func (s *session) signInError(ctx context.Context, err error) error {
	return problem.New(problem.Company, "not signed in at %s: %s; %s", s.domain, plain.Brief(s.Broker.Redact(err.Error()), 600), s.advice(ctx, err))
}
