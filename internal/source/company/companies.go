// Package company turns the companies that the owner has added into tools,
// over the Personal Agent Protocol. The rules of the protocol are in pap/client;
// this package keeps what the owner decided, and what must outlast a process.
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
	// Tell adds a notice to one of the owner's conversations.
	Tell func(conversationID, text string)
	// Push repeats a notice on the owner's paired channels, and does not wait for that.
	Push func(text string)
	Log  *slog.Logger
}

// Companies is the companies of one Memory.
type Companies struct {
	Config
	// OnEvent, unless nil, hears each event from a company's conversation, in order
	// and at least once. It must not wait for a call on that conversation.
	OnEvent func(Event) error

	self self
	// callbacks holds each Direct Sign-In that comes back to the Gateway, by its state.
	callbacks sync.Map
	followers sync.WaitGroup

	mu      sync.Mutex
	byName  map[string]*company
	parties map[string]*party
	// following ends when replies are no longer to be waited for. It is nil if they never were.
	following context.Context
}

// Open registers each company's tools, and dials nothing.
func Open(config Config) (*Companies, error) {
	s := &Companies{Config: config, byName: map[string]*company{}, parties: map[string]*party{}}
	files, err := s.Memory.Names(connectionDir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok {
			var record Connection
			damage := s.Auth.ReadRecord(connectionFile(name), &record)
			record.Name = name
			c := s.newCompany(record)
			c.damage = damage
			s.register(c)
		}
	}
	return s, err
}

// Close ends the sessions with companies' MCP servers.
func (s *Companies) Close() {
	s.mu.Lock()
	parties := slices.Collect(maps.Values(s.parties))
	s.mu.Unlock()
	for _, p := range parties {
		p.drop(func(seat) bool { return true })
	}
}

func (s *Companies) register(c *company) {
	s.byName[c.name] = c
	s.Actions.Set(tool.Source{ID: c.name, Kind: kind, About: "the company at " + c.domain + ".", Tools: c.tools, Large: c.large, Absent: c.absent})
}

func (s *Companies) get(name string) (*company, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byName[name]; c != nil {
		return c, nil
	}
	return nil, problem.New(problem.NotFound, "there is no company %q; add it with `satchel company add NAME DOMAIN`", name)
}

func (s *Companies) all() []*company {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *company) int { return strings.Compare(a.name, b.name) })
}

// Names returns the companies' names in order.
func (s *Companies) Names() (names []string) {
	for _, c := range s.all() {
		names = append(names, c.name)
	}
	return names
}

// Add verifies a company and adds it. The default agent may then read there, talk
// to its agent if that can propose terms, and ask the owner for anything else.
func (s *Companies) Add(ctx context.Context, name, domain string, allowPrivate bool, settings Settings, by string) (Status, error) {
	if err := errors.Join(id.CheckName("a company", name), s.Actions.CanAdd(name), settings.check()); err != nil {
		return Status{}, err
	}
	c, v, err := s.visit(ctx, name, domain, allowPrivate)
	if err != nil {
		return Status{}, err
	}
	record := c.record()
	record.Settings, record.AddedAt = settings, time.Now().UTC()
	c.connection.Store(&record)
	if err := s.save(c, v, by); err != nil {
		return Status{}, err
	}
	c.accept(v)
	s.Log.Info("company.added", "company", name, "domain", c.domain)
	return c.status(ctx, v), nil
}

func (s *Companies) save(c *company, v *verification, by string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Actions.CanAdd(c.name); err != nil { // another may have been added meanwhile
		return err
	}
	for _, other := range s.byName {
		switch {
		case other.domain == c.domain:
			return problem.New(problem.Conflict, "%s is the company that you have added as %q", c.domain, other.name)
		case other.identifier == c.identifier && other.record().AllowPrivate != c.record().AllowPrivate:
			return problem.New(problem.Conflict, "%s shares its sign-ins with %q, so both or neither must have --allow-private", c.domain, other.name)
		}
	}
	rules := auth.Allowing("external:"+c.name, "read", auth.Propose)
	if len(v.Agents) > 0 && v.Operations { // without Operations, a message is all that it needs to act
		rules = slices.Concat(rules, auth.Allowing("tool:"+c.toolName(converseTool), auth.Execute), auth.Allowing("tool:"+c.toolName(steerTool), auth.Execute))
	}
	if assistant, err := s.Auth.Named(agent.Default); err == nil {
		if err := s.Auth.Grant(assistant.ID, by, rules...); err != nil {
			return err
		}
	} else if !problem.Is(err, problem.NotFound) {
		return err
	}
	if err := s.Auth.WriteRecord(connectionFile(c.name), c.record()); err != nil {
		return err
	}
	s.register(c)
	return nil
}

// Remove removes a company, with the grants on it and its conversations, and
// signs out unless another of its domains stays. If the company cannot be told
// of the sign-out, that is returned as a warning.
func (s *Companies) Remove(ctx context.Context, name, by string) (warning string, err error) {
	c, err := s.get(name)
	if err != nil {
		return "", err
	}
	if c.damage == nil && len(c.domains()) == 1 {
		if warning, err = c.leave(ctx, by); err != nil {
			return "", err
		}
	}
	c.party().drop(func(at seat) bool { return at.domain == c.domain })
	if err = errors.Join(s.Auth.Disown(by, name, c.origin()), c.forgetDealings(), s.Auth.RemoveRecord(c.standingFile())); err == nil {
		err = errors.Join(s.Auth.RemoveRecord(connectionFile(name)), s.Memory.Remove(cacheFile(name)))
	}
	if err != nil {
		return "", err
	}
	_ = s.Memory.Remove(c.dir()) // only tidying: anything left there is not satchel's
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byName, name); !slices.ContainsFunc(slices.Collect(maps.Values(s.byName)), c.sameParty) {
		delete(s.parties, c.identifier)
	}
	s.Actions.Remove(name)
	return warning, nil
}

// notifyOnce leaves a notice, unless one with the same start still waits.
func (s *Companies) notifyOnce(start, rest string) {
	waiting, _, _ := s.Inbox.Notices(inbox.ShownNotices) // a damaged one tells the owner nothing
	if slices.ContainsFunc(waiting, func(n inbox.Notice) bool { return strings.HasPrefix(n.Text, start) }) {
		return
	}
	if err := s.Inbox.Notify(start + rest); err != nil {
		s.Log.Error("notice.failed", "error", err)
	}
}
