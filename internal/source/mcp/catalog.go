package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// catalog is what is on record of a server's tools. It is replaced, never changed.
type catalog struct {
	// Listed is false until the first list is accepted.
	Listed   bool          `json:"listed"`
	Accepted []*Definition `json:"accepted"`
	// Held are new or changed, as the server last listed them.
	Held []*Definition `json:"held,omitempty"`
	// Withdrawn names accepted tools that it last left out. They work again if they come back the same.
	Withdrawn []string `json:"withdrawn,omitempty"`
	LeftOut   []string `json:"left_out,omitempty"`
	Resources bool     `json:"resources,omitzero"`
}

func byName(lists ...[]*Definition) map[string]*Definition {
	named := map[string]*Definition{}
	for _, d := range slices.Concat(lists...) {
		named[d.Name] = d
	}
	return named
}

// load returns the catalog. The caller holds mu.
func (s *Server) load() (*catalog, error) {
	if s.catalog == nil {
		c := new(catalog)
		if s.config.Auth != nil {
			if err := s.config.Auth.ReadRecord(s.config.File, c); err != nil && !problem.Is(err, problem.NotFound) {
				return nil, err
			}
		}
		if slices.Contains(c.Accepted, nil) || slices.Contains(c.Held, nil) {
			return nil, problem.New(problem.Damaged, "%s lists a tool that is null; restore it from a backup", s.config.File)
		}
		s.catalog, s.tools = c, s.build(c)
	}
	return s.catalog, nil
}

func (s *Server) save(c *catalog) error {
	if s.closed {
		return fmt.Errorf("the server %s has been stopped", s.config.Name)
	}
	if s.config.Auth != nil {
		if err := s.config.Auth.WriteRecord(s.config.File, c); err != nil {
			return err
		}
	}
	s.catalog, s.tools = c, s.build(c)
	return nil
}

// Tools returns the accepted tools, or ErrUnlisted. It starts and dials nothing.
func (s *Server) Tools(context.Context) ([]*tool.Tool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.load()
	if err == nil && !c.Listed {
		err = ErrUnlisted
	}
	return s.tools, err
}

// Tool returns the accepted tool that the server itself gives this name, or nil.
func (s *Server) Tool(ownName string) *tool.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.tools, func(t *tool.Tool) bool { return t.Name == toolName(s.config.Name, ownName) }); i >= 0 {
		return s.tools[i]
	}
	return nil
}

// Absent says why the server's tool of this full name is not among Tools. It
// returns nil if it is, or if the server has no such tool.
func (s *Server) Absent(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.load()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.Held, func(d *Definition) bool { return toolName(s.config.Name, d.Name) == name }) {
		return fmt.Errorf("%s is new or has changed, and is held until the owner accepts it: %s", name, s.config.Advice)
	}
	if slices.ContainsFunc(c.Withdrawn, func(own string) bool { return toolName(s.config.Name, own) == name }) {
		return fmt.Errorf("the server %s no longer offers %s; to look again, %s", s.config.Name, name, s.config.Advice)
	}
	return nil
}

// compare records how an offer differs from what was accepted, and tells the owner of each new difference.
func (s *Server) compare(o *offer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, err := s.load()
	if err != nil {
		return err
	}
	known, missing := byName(before.Accepted, before.Held), byName(before.Accepted)
	usable, leftOut := sift(s.config.Name, o.tools, known)
	if s.config.Follow {
		return s.save(&catalog{Listed: true, Accepted: usable, LeftOut: leftOut, Resources: o.resources})
	}
	c := &catalog{Listed: before.Listed, Accepted: before.Accepted, LeftOut: leftOut, Resources: o.resources}
	var news []string
	for _, d := range usable {
		if accepted := missing[d.Name]; accepted != d && (accepted == nil || !accepted.same(d)) {
			if c.Held = append(c.Held, d); known[d.Name] != d {
				news = append(news, toolName(s.config.Name, d.Name))
			}
		}
		delete(missing, d.Name)
	}
	c.Withdrawn = slices.Sorted(maps.Keys(missing))
	if slices.Equal(c.Held, before.Held) && slices.Equal(c.Withdrawn, before.Withdrawn) && slices.Equal(c.LeftOut, before.LeftOut) && c.Resources == before.Resources {
		return nil
	}
	// While some are held the owner has been told, and a server must not be able to fill the inbox.
	if err := s.save(c); err != nil || len(news) == 0 || !c.Listed || len(before.Held) > 0 {
		return err
	}
	s.config.Log.Warn("mcp.held", "server", s.config.Name, "tools", len(news))
	if len(news) > 5 {
		news = append(news[:5], fmt.Sprintf("%d more", len(news)-5))
	}
	return s.config.Notify(fmt.Sprintf("The server %s has added or changed %s. No agent can use what changed until you accept it: %s.",
		s.config.Name, strings.Join(news, ", "), s.config.Advice))
}

// Review is what waits for the owner's acceptance.
type Review struct {
	Held []Change `json:"held"`
	// Version names Held, so that what is accepted is what was shown.
	Version string `json:"version"`
	// LeftOut says, of each tool that cannot be offered, why not.
	LeftOut []string `json:"left_out"`
}

// Change is a tool that is held.
type Change struct {
	Tool string `json:"tool"`
	// Before is nil for a new tool.
	Before *Definition `json:"before,omitzero"`
	After  *Definition `json:"after"`
}

// Refresh asks the server for its tools, starting it if need be.
func (s *Server) Refresh(ctx context.Context) error {
	n, err := s.acquire(ctx, 0)
	if err == nil {
		s.release(n, false)
	}
	return err
}

// Review returns what the server last listed. It starts and dials nothing.
func (s *Server) Review() (Review, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.review()
}

func (s *Server) review() (Review, error) {
	c, err := s.load()
	if err != nil {
		return Review{}, err
	}
	r, accepted := Review{LeftOut: c.LeftOut}, byName(c.Accepted)
	for _, d := range c.Held {
		r.Held = append(r.Held, Change{Tool: toolName(s.config.Name, d.Name), Before: accepted[d.Name], After: d})
	}
	sum := sha256.New()
	err = json.MarshalWrite(sum, c.Held)
	r.Version = fmt.Sprintf("%x", sum.Sum(nil)[:12])
	return r, err
}

// Accept lets agents use the held tools of a Review: those named, or all.
func (s *Server) Accept(version string, names ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.review()
	if err != nil {
		return err
	}
	if r.Version != version {
		return problem.New(problem.Conflict, "the tools of %s have changed again since they were shown; %s", s.config.Name, s.config.Advice)
	}
	for _, name := range names {
		if !slices.ContainsFunc(r.Held, func(held Change) bool { return held.Tool == name }) {
			return problem.New(problem.NotFound, "%s holds no tool named %q", s.config.Name, name)
		}
	}
	c, accepted := *s.catalog, map[string]*Definition{}
	for _, d := range c.Accepted {
		accepted[toolName(s.config.Name, d.Name)] = d
	}
	c.Listed, c.Held = true, nil
	for _, held := range r.Held {
		if len(names) == 0 || slices.Contains(names, held.Tool) {
			accepted[held.Tool] = held.After
		} else {
			c.Held = append(c.Held, held.After)
		}
	}
	c.Accepted = slices.SortedFunc(maps.Values(accepted), func(a, b *Definition) int { return strings.Compare(a.Name, b.Name) })
	c.Withdrawn = slices.DeleteFunc(slices.Clone(c.Withdrawn), func(own string) bool {
		d := accepted[toolName(s.config.Name, own)]
		return d == nil || d.Name != own // another tool has taken its name
	})
	return s.save(&c)
}

// Learn lists the tools of a server that has never been listed, and accepts
// them all. For any other it does nothing.
func (s *Server) Learn(ctx context.Context) error {
	if _, err := s.Tools(ctx); !errors.Is(err, ErrUnlisted) {
		return err
	}
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	r, err := s.Review()
	if err != nil {
		return err
	}
	return s.Accept(r.Version)
}
