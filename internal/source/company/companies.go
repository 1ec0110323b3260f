// Package company turns the companies that the owner has added into tools,
// over the Personal Agent Protocol.
//
// The list of a company's tools is kept in cache/, so a turn that does not use
// the company dials nothing. Where a call goes is never taken from there: each
// process verifies the company's documents before its first call.
package company

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	kind          = "company"
	connectionDir = "protected/companies"
)

// Config is what Companies works with.
type Config struct {
	Memory  *memory.Memory
	Home    memory.Home
	Broker  *broker.Broker
	Auth    *auth.Auth
	Inbox   *inbox.Inbox
	Actions *action.Actions
	Log     *slog.Logger
}

// Connection is the record of a company that the owner added.
type Connection struct {
	Name string `json:"name"`
	// Domain is the one that discovery verified.
	Domain string `json:"domain"`
	// Organization is what the company calls itself, which nothing verifies.
	Organization string    `json:"organization"`
	Identifier   string    `json:"identifier"`
	AllowPrivate bool      `json:"allow_private"`
	AddedAt      time.Time `json:"added_at"`
	// ActsUnasked names tools that promised to propose, and acted.
	ActsUnasked []string `json:"acts_unasked,omitempty"`
}

func connectionFile(name string) string { return connectionDir + "/" + name + ".json" }

// Companies is the companies of one Memory.
type Companies struct {
	Config

	mu     sync.Mutex
	byName map[string]*company
}

// Open registers each company's tools, and dials nothing.
func Open(config Config) (*Companies, error) {
	s := &Companies{Config: config, byName: map[string]*company{}}
	files, err := s.Memory.Names(connectionDir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok {
			c := &company{Companies: s}
			c.damage = s.Auth.ReadRecord(connectionFile(name), &c.connection)
			c.connection.Name = name
			s.register(c)
		}
	}
	return s, err
}

func (s *Companies) register(c *company) {
	s.byName[c.connection.Name] = c
	s.Actions.Set(tool.Source{ID: c.connection.Name, Kind: kind, About: "the company at " + c.connection.Domain + ".", Tools: c.tools, Large: c.large})
}

func (s *Companies) get(name string) (*company, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byName[name]; c != nil {
		return c, nil
	}
	return nil, problem.New(problem.NotFound, "there is no company %q; add it with `satchel company add NAME DOMAIN`", name)
}

// Names returns the companies' names in order.
func (s *Companies) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.byName))
}

// Add verifies a company and adds it. The default agent may then read there,
// and ask the owner for anything else.
func (s *Companies) Add(ctx context.Context, name, domain string, allowPrivate bool, by string) (Status, error) {
	if err := errors.Join(id.CheckName("a company", name), s.Actions.CanAdd(name)); err != nil {
		return Status{}, err
	}
	// People paste a site's address.
	domain, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(domain)), "https://"), "http://"), "/")
	c := &company{Companies: s, connection: Connection{Name: name, Domain: domain, AllowPrivate: allowPrivate, AddedAt: time.Now().UTC()}}
	v, err := c.discover(ctx)
	if err != nil {
		return Status{}, err
	}
	c.connection.Domain, c.connection.Identifier, c.connection.Organization = v.company.Domain, v.company.Identifier, v.company.Document.Organization.Name
	if err := s.save(c, by); err != nil {
		return Status{}, err
	}
	c.mu.Lock()
	c.accept(v)
	c.mu.Unlock()
	s.Log.Info("company.added", "company", name, "domain", c.connection.Domain)
	return s.Status(ctx, name)
}

func (s *Companies) save(c *company, by string) error {
	name := c.connection.Name
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Actions.CanAdd(name); err != nil { // another may have been added meanwhile
		return err
	}
	for _, other := range s.byName {
		if other.connection.Identifier == c.connection.Identifier {
			return problem.New(problem.Conflict, "%s is the company that you have added as %q", c.connection.Domain, other.connection.Name)
		}
	}
	if assistant, err := s.Auth.Named(agent.Default); err == nil {
		if err := s.Auth.Grant(assistant.ID, by, auth.Allowing("external:"+name, "read", auth.Propose)...); err != nil {
			return err
		}
	} else if !problem.Is(err, problem.NotFound) {
		return err
	}
	if err := s.Auth.WriteRecord(connectionFile(name), c.connection); err != nil {
		return err
	}
	s.register(c)
	return nil
}

// Remove signs out of a company and removes it, with the grants on it. If the
// company cannot be told of the sign-out, that is returned as a warning.
func (s *Companies) Remove(ctx context.Context, name, by string) (warning string, err error) {
	c, err := s.get(name)
	if err != nil {
		return "", err
	}
	if err := s.SignOut(ctx, name, by); err != nil {
		warning = "The company could not be told to end your sign-in (" + err.Error() + "). Disconnect the agent in your account there."
		if identity, err := s.identity(); err == nil {
			if err := s.Broker.ForgetAccount(identity.ClientID, c.connection.Identifier); err != nil {
				return "", err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err = s.Auth.Disown(by, name, c.origin()); err == nil {
		err = errors.Join(s.Auth.RemoveRecord(connectionFile(name)), s.Memory.Remove(cacheFile(name)))
	}
	if err != nil {
		return "", err
	}
	delete(s.byName, name)
	s.Actions.Remove(name)
	return warning, nil
}

// Status is a company as the owner sees it.
type Status struct {
	Connection
	SignedIn bool     `json:"signed_in"`
	Scopes   []string `json:"scopes"`
	// The rest is set only when the company was just asked.
	Verified   bool     `json:"verified,omitzero"`
	Version    string   `json:"protocol_version,omitzero"`
	Operations bool     `json:"operations,omitzero"`
	CanSignIn  bool     `json:"can_sign_in,omitzero"`
	Tools      []string `json:"tools,omitempty"`
	// Unsupported lists what the company offers that did not become a tool.
	Unsupported []string `json:"unsupported,omitempty"`
	// Problem says why it cannot be used now.
	Problem string `json:"problem,omitzero"`
}

// List returns what is on record of each company, and dials nothing.
func (s *Companies) List() []Status {
	var all []Status
	for _, name := range s.Names() {
		if c, err := s.get(name); err == nil {
			all = append(all, c.recorded())
		}
	}
	return all
}

// Status verifies a company again, unless that has only just been done.
func (s *Companies) Status(ctx context.Context, name string) (Status, error) {
	c, err := s.get(name)
	if err != nil {
		return Status{}, err
	}
	status := c.recorded()
	v, err := c.verified(ctx, time.Second)
	if err != nil {
		status.Problem = err.Error()
		return status, nil
	}
	status.Verified, status.Version, status.Operations = true, v.company.Document.ProtocolVersion, v.Operations
	status.CanSignIn, status.Unsupported = v.CanSignIn, v.unsupported
	tools, clashes := c.build(&v.offer)
	for _, t := range tools {
		status.Tools = append(status.Tools, t.Name)
	}
	status.Unsupported = slices.Concat(status.Unsupported, clashes)
	return status, nil
}

func (c *company) recorded() Status {
	status, err := Status{Connection: c.record()}, c.damage
	if identity, noIdentity := c.identity(); noIdentity == nil && err == nil {
		status.Scopes, err = c.Broker.Scopes(identity.ClientID, status.Identifier)
	}
	if status.SignedIn = len(status.Scopes) > 0; err != nil {
		status.Problem = err.Error()
	}
	return status
}
