package company

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// session is one account's Session at a company, with the documents that were just verified.
type session struct {
	*company
	v      *verification
	label  string
	client *client.Client
	kept   *kept
}

// connect returns the Session of a label, or for "" one that is signed out. Until
// the default account is held that is its Session, so a cart outlasts the sign-in.
func (c *company) connect(ctx context.Context, label string) (*session, error) {
	if label != "" {
		return c.connectAs(ctx, label)
	}
	held, err := c.labels()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(held, defaultLabel) {
		label = defaultLabel
	}
	return c.connectAs(ctx, label)
}

// connectAs returns a label's own Session. That of "" is never signed in.
func (c *company) connectAs(ctx context.Context, label string) (*session, error) {
	if err := c.Home.Check(); err != nil { // even a read may spend a refresh token that the live copy needs
		return nil, err
	}
	identity, operator, err := c.checkedIdentity(ctx)
	if err != nil {
		return nil, err
	}
	v, err := c.verified(ctx, outlined)
	if err != nil {
		return nil, err
	}
	k, err := c.seat(identity, operator, v, label)
	if err != nil {
		return nil, err
	}
	return &session{company: c, v: v, label: label, client: k.client, kept: k}, nil
}

// describe adds the OpenAPI descriptions to the documents that were verified.
func (s *session) describe(ctx context.Context) error {
	v, err := s.verified(ctx, described)
	if err != nil {
		return err
	}
	s.v = v
	return s.client.Update(v.company)
}

// seat has one Client for an account, however many domains it is used at: two would spend one refresh token twice.
func (c *company) seat(identity pap.Identity, operator bool, v *verification, label string) (k *kept, err error) {
	p, at := c.party(), seat{identity.ClientID, c.domain, label}
	transport, err := p.transport()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if k = p.seats[at]; k == nil {
		k = &kept{services: map[[2]string]*client.Service{}, servers: map[string]*mcp.Server{}}
		for other, shared := range p.seats {
			if other.clientID == at.clientID && other.label == label && k.client == nil && err == nil {
				k.client, err = shared.client.At(v.company)
			}
		}
		if k.client == nil && err == nil {
			k.client, err = c.newClient(client.Config{Identity: identity, Company: v.company, Transport: transport, Manners: p.manners}, label)
		}
		if err != nil {
			return nil, err
		}
		p.seats[at] = k
	}
	if k.key != identity.Key || k.operator != operator {
		k.key, k.operator, err = identity.Key, operator, k.client.SetIdentity(identity, operator)
	}
	return k, errors.Join(err, k.client.Update(v.company))
}

func (c *company) sessionDir() string { return c.dir() + "/sessions" }

// newClient goes on with the label's Session, so that a cart outlasts a command.
func (c *company) newClient(config client.Config, label string) (*client.Client, error) {
	config.AllowScope = func(scope string) bool { return c.refusesScope(scope) == nil }
	if file := c.sessionDir() + "/" + label + ".json"; label != "" {
		_ = c.Memory.ReadJSON(file, &config.Session) // without it, another starts
		config.SaveSession = func(s client.Session) { _ = c.Memory.WriteJSON(file, s) }
	}
	return c.Broker.Company(config, label)
}

// service returns the transport for a server that one of the company's descriptions names.
func (s *session) service(description, server string) (service *client.Service, err error) {
	s.kept.mu.Lock()
	defer s.kept.mu.Unlock()
	key := [2]string{description, server}
	if s.kept.services[key] == nil {
		s.kept.services[key], err = s.client.API(description, server)
	}
	return s.kept.services[key], err
}

// failure words an error from the client, and marks it if the company cannot have acted.
func (s *session) failure(ctx context.Context, err error) error {
	switch needed, needsAccount := errors.AsType[*client.SignInNeeded](err); {
	case errors.Is(err, client.ErrNoAnswer) && errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, context.Cause(ctx)):
		return fmt.Errorf("%w (%w)", err, context.Cause(ctx)) // over HTTP/2, the cause is not given
	case errors.Is(err, client.ErrNoAnswer):
		return err
	case needsAccount:
		return tool.NotDone(s.signInNeeded(needed.Scopes))
	}
	return tool.NotDone(fmt.Errorf("%s: %w; nothing was done; %s", s.domain, err, s.advice(ctx, err)))
}

// advice is the next step after an error from the company's client.
func (s *session) advice(ctx context.Context, err error) string {
	refusal, _ := errors.AsType[*pap.Error](err)
	switch {
	case errors.Is(err, client.ErrDeclined), errors.Is(err, client.ErrExpired):
		return "`satchel company login " + s.address(s.label) + "` starts again"
	case errors.Is(err, client.ErrHeld):
		return "try again then"
	case refusal != nil && (refusal.Code == pap.InvalidClient || refusal.Code == pap.InvalidSession):
		if differs := s.CheckPublished(ctx); differs != nil {
			return differs.Error()
		}
		return "the identity is published as it should be, so check that this machine's clock is right, and that the company takes any agent"
	}
	return "`satchel company status " + s.name + "` checks the company"
}

// address is how the owner names an account in a command.
func (c *company) address(label string) string {
	if label == "" || label == defaultLabel {
		return c.name
	}
	return c.name + "/" + label
}

func (s *session) signInNeeded(scopes []string) error {
	if err := s.v.company.CanSignIn(); err != nil {
		return fmt.Errorf("this needs the owner's account, but %w", err)
	}
	with := ""
	for _, scope := range scopes {
		if err := s.refusesScope(scope); err != nil {
			return fmt.Errorf("this needs more access, and %w", err)
		}
		with = " with " + plain.Brief(strings.Join(scopes, " "), 300)
	}
	if s.label != "" && s.label != defaultLabel {
		with += " as the account " + s.label
	}
	return fmt.Errorf("this needs the owner to be signed in%s; call %s, or run `satchel company login %s`, and then try again", with, s.toolName(signInTool), s.address(s.label))
}
