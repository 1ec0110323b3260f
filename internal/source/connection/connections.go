// Package connection holds the MCP servers and APIs that the owner has added.
//
// Each has a record in protected/connections/, with what the owner accepted of
// it beside that, and its secrets are the broker's. Nothing is started or
// dialed until a call needs it, or the owner asks.
package connection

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
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// Config is what Connections works with.
type Config struct {
	Memory  *memory.Memory
	Home    memory.Home
	Broker  *broker.Broker
	Sandbox *sandbox.Sandbox
	Auth    *auth.Auth
	Inbox   *inbox.Inbox
	Actions *action.Actions
	Log     *slog.Logger
}

// Connections is the connections of one Memory.
type Connections struct {
	Config

	mu     sync.Mutex
	byName map[string]*connection
	// adding holds the names of those that are being tried.
	adding map[string]bool
}

// Open registers each connection's tools.
func Open(config Config) (*Connections, error) {
	s := &Connections{Config: config, byName: map[string]*connection{}, adding: map[string]bool{}}
	files, err := s.Memory.Names(dir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok && id.CheckName("", name) == nil {
			var record Record
			damage := s.Memory.ReadJSON(recordFile(name), &record)
			record.Name = name
			c := s.newConnection(record)
			c.damage = damage
			s.register(c)
		}
	}
	return s, err
}

func (s *Connections) register(c *connection) {
	s.byName[c.Name] = c
	source := tool.Source{ID: c.Name, Kind: c.Kind, About: "an API that the owner added.", Tools: c.tools}
	if c.server != nil {
		source.About, source.Absent = "an MCP server that the owner added.", c.server.Absent
	}
	s.Actions.Set(source)
}

func (s *Connections) get(name string) (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byName[name]; c != nil {
		return c, nil
	}
	return nil, problem.New(problem.NotFound, "no server or API has been added as %q; `satchel tool status` lists them", name)
}

func (s *Connections) all() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *connection) int { return strings.Compare(a.Name, b.Name) })
}

// Add tries a server or reads a description, and adds it with the tools that
// it has now. The default agent may then read there, and ask the owner for anything else.
func (s *Connections) Add(ctx context.Context, settings Settings, secrets Secrets, by string) (status Status, err error) {
	record, err := newRecord(settings)
	if err != nil {
		return status, err
	}
	if err := s.reserve(record.Name); err != nil {
		return status, err
	}
	defer s.unreserve(record.Name)
	if err := s.erase(record.Name); err != nil { // an earlier attempt may have been killed
		return status, err
	}
	var c *connection
	if record.Kind == kindAPI {
		c, err = s.readAPI(ctx, record)
	} else {
		c = s.newConnection(record)
	}
	if err == nil {
		err = c.try(ctx, secrets)
	}
	if err == nil {
		err = s.save(c, by)
	}
	if err != nil {
		if c != nil {
			c.close()
		}
		return status, errors.Join(s.explain(err), s.erase(record.Name))
	}
	s.Log.Info("connection.added", "connection", c.Name, "kind", c.Kind)
	return c.status(ctx), nil
}

// try stores the secrets, and lists a server's tools. One that wants a sign-in first is added without any.
func (c *connection) try(ctx context.Context, secrets Secrets) error {
	if err := c.store(secrets); err != nil || c.server == nil {
		return err
	}
	err := c.server.Learn(ctx)
	if errors.Is(err, broker.ErrSignIn) && secrets.Key != nil {
		return problem.New(problem.Tool, "%s refused the key; check it, and --key-header if the server wants it in a header of its own", c.URL)
	}
	if errors.Is(err, broker.ErrSignIn) {
		return nil
	}
	return err
}

// explain gives an error from the other side its code, and takes any secret out of it.
func (s *Connections) explain(err error) error {
	code := problem.From(err).Code
	if code == problem.Internal {
		code = problem.Tool
	}
	return problem.New(code, "%s", s.Broker.Redact(err.Error()))
}

func (s *Connections) reserve(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] != nil || s.adding[name] {
		return problem.New(problem.Conflict, "%q has been added already; `satchel tool remove %[1]s` removes it", name)
	}
	if err := s.Actions.CanAdd(name); err != nil {
		return err
	}
	s.adding[name] = true
	return nil
}

func (s *Connections) unreserve(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.adding, name)
}

func (s *Connections) save(c *connection, by string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Actions.CanAdd(c.Name); err != nil { // another may have been added meanwhile
		return err
	}
	if assistant, err := s.Auth.Named(agent.Default); err == nil {
		if err := s.Auth.Grant(assistant.ID, by, auth.Allowing("external:"+c.Name, "read", auth.Propose)...); err != nil {
			return err
		}
	} else if !problem.Is(err, problem.NotFound) {
		return err
	}
	if err := errors.Join(c.audit("connection.added", by, nil), s.Memory.WriteJSON(recordFile(c.Name), c.Record)); err != nil {
		return err
	}
	s.register(c)
	return nil
}

// Remove signs out of a connection, stops it and removes it, with the grants on
// it. If the other side cannot be told of the sign-out, that is returned as a warning.
func (s *Connections) Remove(ctx context.Context, name, by string) (warning string, err error) {
	c, err := s.get(name)
	if err != nil {
		return "", err
	}
	// Allows go, so that a later connection of this name inherits none. Denies do no harm.
	err = s.Auth.Withdraw(by, func(r auth.Rule) bool {
		return r.Effect == auth.Allow && (r.Resource == "external:"+name || strings.HasPrefix(r.Resource, "tool:"+name+"_"))
	})
	if err == nil {
		err = s.Auth.ForgetFlows(c.origin(), by)
	}
	if err == nil {
		// Otherwise approving one later would send it to whatever has this name by then.
		err = s.Inbox.CancelUnattended(name+" was removed", func(a *inbox.Approval) bool { return a.Destination == c.origin() })
	}
	if err != nil {
		return "", err
	}
	c.close()
	if warning, err = c.signOut(ctx); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(c.audit("connection.removed", by, nil), s.erase(name)); err != nil {
		return "", err
	}
	delete(s.byName, name)
	s.Actions.Remove(name)
	return warning, nil
}

func (s *Connections) erase(name string) error {
	return errors.Join(s.Memory.Remove(recordFile(name)), s.Broker.ForgetConnection(name),
		s.Memory.Remove(catalogFile(name)), s.Memory.Remove(descriptionFile(name)), s.Memory.Remove(cacheFile(name)))
}

// Close stops every server.
func (s *Connections) Close() {
	var closing sync.WaitGroup
	for _, c := range s.all() {
		closing.Go(c.close)
	}
	closing.Wait()
}

// KeepFresh refreshes each sign-in once a day until ctx ends, so that one which is seldom used does not lapse.
func (s *Connections) KeepFresh(ctx context.Context) {
	for {
		for _, c := range s.all() {
			if ctx.Err() != nil || c.damage != nil || c.URL == "" || s.Home.Check() != nil {
				continue
			}
			if err := c.refresh(); err != nil {
				s.Log.Warn("connection.refresh_failed", "connection", c.Name, "error", s.explain(err))
			}
		}
		select {
		case <-time.After(time.Hour):
		case <-ctx.Done():
			return
		}
	}
}
