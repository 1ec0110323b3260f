package company

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap/client"
)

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
	Settings
	// Interfaces is what it listed when last seen, so that a change is noticed.
	Interfaces []string `json:"interfaces,omitempty"`
	// ActsUnasked names tools that promised to propose, and acted.
	ActsUnasked []string `json:"acts_unasked,omitempty"`
}

// Settings are the owner's choices about a company.
type Settings struct {
	// ReadOnly leaves out the tools, scopes and operations that change things.
	ReadOnly bool `json:"read_only,omitzero"`
	// AllowedScopes, unless empty, are the only scopes that a sign-in may ask for.
	AllowedScopes []string `json:"allowed_scopes,omitempty"`
	// Proposes names tools that ask for approval of terms, though their description does not say so.
	Proposes []string `json:"proposes,omitempty"`
	// Locale, TimeZone and Availability are told to its agent only if set.
	Locale       string `json:"share_locale,omitzero"`
	TimeZone     string `json:"share_time_zone,omitzero"`
	Availability bool   `json:"share_availability,omitzero"`
}

func (s Settings) check() error {
	if _, err := language.Parse(s.Locale); s.Locale != "" && (err != nil || strings.Contains(s.Locale, "_")) {
		return problem.New(problem.Invalid, "%q is not a locale; use a language tag such as en-GB", s.Locale)
	}
	if _, err := time.LoadLocation(s.TimeZone); err != nil || s.TimeZone == "Local" {
		return problem.New(problem.Invalid, "%q is not a time zone; use a name such as Europe/Berlin", s.TimeZone)
	}
	if slices.Contains(s.AllowedScopes, browserScope) {
		return problem.New(problem.Invalid, "satchel does not browse, so it never asks for %s; leave it out", browserScope)
	}
	return nil
}

func connectionFile(name string) string { return connectionDir + "/" + name + ".json" }

// company is one connection, and what this process knows of it.
type company struct {
	*Companies
	name, domain, identifier string
	damage                   error
	// connection, current and listed are read with no lock, so that a slow company holds nothing up.
	connection atomic.Pointer[Connection]
	current    atomic.Pointer[verification]
	listed     atomic.Pointer[listing]

	// verifying is held while its documents are fetched, and guards discovery.
	verifying chan struct{}
	discovery *client.Discovery
	// records is held while one of its files is read and written again.
	records sync.Mutex
	talks   talks
}

func (s *Companies) newCompany(record Connection) *company {
	c := &company{Companies: s, name: record.Name, domain: record.Domain, identifier: record.Identifier, verifying: make(chan struct{}, 1)}
	c.connection.Store(&record)
	return c
}

func (c *company) origin() string { return kind + ":" + c.domain }

func (c *company) dir() string { return connectionDir + "/" + c.name }

func (c *company) record() Connection { return *c.connection.Load() }

// amend changes the record. This process keeps to the change even if it cannot be saved.
func (c *company) amend(change func(*Connection)) error {
	c.records.Lock()
	defer c.records.Unlock()
	record := c.record()
	change(&record)
	c.connection.Store(&record)
	return c.Auth.WriteRecord(connectionFile(c.name), record)
}

// Configure replaces a company's settings, and dials nothing unless its tools must be listed.
func (s *Companies) Configure(ctx context.Context, name string, settings Settings, by string) (Status, error) {
	c, err := s.get(name)
	if err == nil {
		err = c.damage
	}
	if err == nil {
		err = settings.check()
	}
	if err != nil {
		return Status{}, err
	}
	for _, proposing := range settings.Proposes {
		if !slices.Contains(c.record().Proposes, proposing) {
			if _, err := c.acting(ctx, proposing); err != nil {
				return Status{}, err
			}
		}
	}
	err = c.amend(func(record *Connection) { record.Settings = settings })
	if l := c.listed.Load(); l != nil && l.offer != nil {
		c.list(l.offer)
	}
	if err != nil {
		return Status{}, err
	}
	return c.recorded(), c.audit("company.configured", by, auth.Completed)
}

func (c *company) audit(name, by, result string) error {
	return c.Auth.Audit.Append(auth.Record{Event: name, ActorID: by, Action: "configure", Resource: "external:" + c.name, Result: result})
}
