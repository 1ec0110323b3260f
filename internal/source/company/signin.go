package company

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// browserScope can stand for everything that an account can do on the website.
// satchel does not browse, so it never asks for it.
const browserScope = "poppy:browser-sign-in"

const identityAdvice = "`satchel doctor` checks that the identity is published, and this machine's clock must be right to within a minute"

// signInTool lets an agent start a sign-in. It counts as a read, because it
// changes nothing until the owner agrees on the company's own page.
func (c *company) signInTool(scopes map[string]string) *tool.Tool {
	var described []string
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		if name != browserScope {
			described = append(described, strings.TrimSuffix(name+" ("+plain.Brief(scopes[name], 120)+")", " ()"))
		}
	}
	type arguments struct {
		Scopes []string `json:"scopes"`
	}
	return &tool.Tool{
		Name:        c.connection.Name + "_sign_in",
		Description: plain.Brief("Have the owner sign in, and wait until they have. Ask for all the scopes that the errand needs, and no others: "+strings.Join(described, "; "), 1500),
		Parameters:  jsontext.Value(`{"type":"object","properties":{"scopes":{"type":"array","items":{"type":"string"}}},"additionalProperties":false}`),
		Effect:      tool.Read, Origin: c.origin(), Service: c.connection.Name,
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			granted, err := c.signIn(ctx, args.Scopes, call.ActorID, false, call.Show)
			if err != nil {
				return tool.Result{}, err
			}
			return tool.Of("The owner is signed in, and granted: " + strings.Join(granted, " "))
		}),
	}
}

// SignIn shows a link and a code, and waits until the owner has answered on
// the company's page. With no scopes, it asks for those that the company's tools use.
func (s *Companies) SignIn(ctx context.Context, name string, scopes []string, by string, show func(event.Display)) ([]string, error) {
	c, err := s.get(name)
	if err != nil {
		return nil, err
	}
	hide := func() {}
	defer func() { hide() }()
	return c.signIn(ctx, scopes, by, true, func(d event.Display) {
		hide = s.Inbox.Show(d)
		show(d)
	})
}

// signIn, unless byOwner, takes only scopes that the company names, and does
// not trouble the owner for those already granted.
func (c *company) signIn(ctx context.Context, scopes []string, by string, byOwner bool, show func(event.Display)) ([]string, error) {
	session, v, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	if len(scopes) == 0 {
		scopes = v.usefulScopes()
	}
	if granted := session.Scopes(); !byOwner {
		for _, scope := range scopes {
			if _, named := v.Scopes[scope]; !named || scope == browserScope {
				return nil, fmt.Errorf("%s has no scope %q; the tool's description lists those that it has", c.connection.Domain, scope)
			}
		}
		if granted != nil && !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(granted, scope) }) {
			return granted, nil
		}
	}
	started, err := session.StartDeviceSignIn(ctx, scopes)
	if err != nil {
		return nil, c.signInError(err)
	}
	c.Log.Info("company.sign_in_started", "company", c.connection.Name)
	show(event.Display{
		Kind: "sign-in", Company: plain.Brief(v.company.Document.Organization.Name, 80), Domain: c.connection.Domain,
		Link: started.Link, Code: plain.Brief(started.Code, 80), Scopes: started.Scopes, ExpiresAt: started.ExpiresAt.UTC(),
	})
	granted, err := started.Wait(ctx)
	if err != nil {
		return nil, errors.Join(c.signInError(err), c.audit("company.signed_in", by, auth.Failed))
	}
	c.Log.Info("company.signed_in", "company", c.connection.Name)
	return granted, c.audit("company.signed_in", by, auth.Completed)
}

func (v *verification) usefulScopes() []string {
	var scopes []string
	for _, api := range v.APIs {
		for _, op := range api.Operations {
			scopes = append(scopes, op.Scopes...)
		}
	}
	if len(scopes) == 0 {
		scopes = slices.Collect(maps.Keys(v.Scopes))
	}
	return slices.DeleteFunc(scopes, func(scope string) bool { return scope == browserScope })
}

func (c *company) signInError(err error) error {
	text := c.Broker.Redact(err.Error())
	return problem.New(problem.Company, "not signed in at %s: %s; %s", c.connection.Domain, plain.Brief(text, 600), c.advice(err))
}

// advice is the next step after an error from the company's client.
func (c *company) advice(err error) string {
	refusal, _ := errors.AsType[*pap.Error](err)
	switch {
	case errors.Is(err, client.ErrDeclined), errors.Is(err, client.ErrExpired):
		return "`satchel company login " + c.connection.Name + "` starts again"
	case refusal != nil && refusal.Code == pap.InvalidClient:
		return identityAdvice
	}
	return "`satchel company status " + c.connection.Name + "` checks the company"
}

// SignOut ends the sign-in, here and at the company.
func (s *Companies) SignOut(ctx context.Context, name, by string) error {
	c, err := s.get(name)
	if err != nil || !c.recorded().SignedIn {
		return err
	}
	session, _, err := c.connect(ctx)
	if err != nil {
		return err
	}
	if err := session.SignOut(ctx); err != nil {
		return problem.New(problem.Company, "still signed in at %s: %s; %s", c.connection.Domain, plain.Brief(s.Broker.Redact(err.Error()), 600), c.advice(err))
	}
	return c.audit("company.signed_out", by, auth.Completed)
}

func (c *company) audit(name, by, result string) error {
	return c.Auth.Audit.Append(auth.Record{Event: name, ActorID: by, Action: "configure", Resource: "external:" + c.connection.Name, Result: result})
}
