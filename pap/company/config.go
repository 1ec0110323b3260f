package company

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// Config describes a company. It needs Origin, Name, and one of APIs, Agent, MCP and Web.
type Config struct {
	// Origin is where agents reach it, such as "https://shop.example".
	Origin string
	Name   string
	// APIs are those that the service serves itself, behind Protect.
	APIs []pap.API
	// Agent turns conversations on.
	Agent *Agent
	// Tools are what the MCP server offers, and what Turn.Call and ServeTool call.
	Tools []Tool
	// MCP, unless "", describes the MCP server and turns it on.
	MCP string
	Web *Web

	// Scopes turns sign-in on, with one of Customer, OpenID and Issuer. Without
	// any, the company has no issuer.
	Scopes []Scope
	// Customer returns the account that a browser is signed in to. If there is
	// none, it answers the request itself and returns false: it sends the
	// browser to the company's sign-in page, and from there back to r.URL.
	// It must not take Visitor's word, or an agent could consent for itself.
	Customer func(w http.ResponseWriter, r *http.Request) (account string, ok bool)
	OpenID   *OpenID
	Issuer   *Issuer

	// Excluded, Skills and Feedback make up the answer of the tasks endpoint (9).
	Excluded []pap.ExcludedTask
	Skills   []Skill
	Feedback bool

	// Agents are the client_ids that are accepted. With none, any agent is.
	Agents []string
	Limits Limits

	// Store holds the state; a new MemoryStore if nil.
	Store Store
	// Retention is how long a conversation is kept from its start, and feedback
	// and a performed operation from their end; 90 days if zero.
	Retention time.Duration
	// Lease is how long after a replica dies its work counts as interrupted; 30 s if zero.
	Lease time.Duration
	// HijackStreams takes an HTTP/1 stream's connection over from net/http, which
	// saves much of its memory. Leave it off if middleware changes bodies, as compression does.
	HijackStreams bool
	// Log gets the errors that outsiders are not told; slog's default if nil.
	Log *slog.Logger
	// Network is how agents' published identities are fetched.
	Network pap.Network
	// PollInterval is the wait between a device sign-in's polls; 5 s if zero.
	PollInterval time.Duration
	// Now is the clock; time.Now if nil.
	Now func() time.Time
}

// Scope is a kind of access that a customer can give an agent (4.7).
type Scope struct {
	Name string
	// Description is shown to the customer, and helps an agent to choose.
	Description string
	Hint        pap.ScopeHint
}

// Agent is the company's own agent (8).
type Agent struct {
	// Description says what it can help with.
	Description string
	// Reply answers one message. A conversation has one call at a time across all
	// replicas, and none while a person has it. After an error or a panic the
	// user gets an apology.
	Reply func(ctx context.Context, turn *Turn) error
	// Scopes are needed to talk to it at all. With none, the signed-out may.
	Scopes []string
	// Staffed says that people take handoffs. Otherwise a request for one is told that nobody is there.
	Staffed bool
}

// Limits are what one replica takes: requests in a minute, and bytes to store in a day. Past them it answers 429.
type Limits struct {
	// UserRequests is for one user of one agent; 1,200 if zero.
	UserRequests int
	// AgentRequests is for all the agents of one registered domain; 120,000 if zero.
	AgentRequests int
	// SignedOutBytes is for all who are signed out, and one domain gets half of it; 64 MiB if zero.
	SignedOutBytes int
	// AccountBytes is for one account; 16 MiB if zero.
	AccountBytes int
}

func (c *Config) fillDefaults() {
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Store == nil {
		c.Store = NewMemoryStore()
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	c.PollInterval = cmp.Or(c.PollInterval, 5*time.Second)
	c.Retention = cmp.Or(c.Retention, 90*24*time.Hour)
	c.Lease = cmp.Or(c.Lease, 30*time.Second)
	c.Limits = Limits{
		UserRequests: cmp.Or(c.Limits.UserRequests, 1200), AgentRequests: cmp.Or(c.Limits.AgentRequests, 120_000),
		SignedOutBytes: cmp.Or(c.Limits.SignedOutBytes, 64<<20), AccountBytes: cmp.Or(c.Limits.AccountBytes, 16<<20),
	}
	if c.joins() && len(c.Scopes) > 0 {
		c.Scopes = append(slices.Clone(c.Scopes), c.Web.scope())
	}
}

// check refuses a configuration that would break the protocol or fail later, and prepares the tools.
func (s *Server) check() error {
	c := &s.config
	switch {
	case min(c.PollInterval, c.Retention) < 0 || c.Lease < time.Millisecond || min(c.Limits.UserRequests, c.Limits.AgentRequests, c.Limits.SignedOutBytes, c.Limits.AccountBytes) < 0:
		return errors.New("a limit or a duration is negative, or Lease is under a millisecond")
	case c.Agent != nil && (c.Agent.Reply == nil || c.Agent.Description == ""):
		return errors.New("the Agent needs Description and Reply")
	case c.Web != nil && c.Web.Disabled && (c.Web.Unscoped || c.Web.Operations || c.Agent == nil && c.MCP == "" && len(c.APIs) == 0):
		return errors.New("a disabled Web cannot have Unscoped or Operations, and needs another interface beside it")
	case c.joins() && c.Issuer != nil:
		return errors.New("browser join cannot go with Issuer, which does not say when a customer signs out")
	}
	problems := []error{s.checkSignIn(), s.checkTasks()}
	if c.Agent != nil {
		problems = append(problems, s.checkKnown("the Agent", c.Agent.Scopes))
	}
	for _, t := range c.Tools {
		problems = append(problems, s.addTool(t))
	}
	for _, id := range c.Agents {
		_, err := pap.ParseClientID(id)
		problems = append(problems, err)
	}
	if err := s.document().Validate(); err != nil {
		problems = append(problems, fmt.Errorf("poppy.json would be invalid: %w", err))
	}
	return errors.Join(problems...)
}

func (s *Server) checkSignIn() error {
	c := &s.config
	ways := slices.DeleteFunc([]bool{c.Customer != nil, c.OpenID != nil, c.Issuer != nil}, func(set bool) bool { return !set })
	if len(c.Scopes) > 0 && len(ways) != 1 {
		return errors.New("a company with Scopes needs one of Customer, OpenID and Issuer")
	}
	if len(c.Scopes) == 0 && (c.OpenID != nil || c.Issuer != nil) {
		return errors.New("a company with OpenID or Issuer needs Scopes")
	}
	for _, scope := range c.Scopes {
		if scope.Name == "" || strings.ContainsFunc(scope.Name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			return fmt.Errorf("the scope %q must be ASCII with no space, quote or backslash", scope.Name)
		}
		if !slices.Contains([]string{"", pap.ChangesNone, pap.ChangesReversible, pap.ChangesIrreversible}, scope.Hint.Changes) {
			return fmt.Errorf("the changes of the scope %s must be none, reversible or irreversible", scope.Name)
		}
	}
	if c.OpenID != nil && c.OpenID.ClientID == "" {
		return errors.New("OpenID needs ClientID")
	}
	var err error
	if c.OpenID != nil {
		_, err = pap.ParseURL(c.OpenID.Issuer)
	} else if c.Issuer != nil {
		_, err = pap.ParseURL(c.Issuer.URL)
	}
	return err
}

func (s *Server) checkKnown(user string, scopes []string) error {
	for _, scope := range scopes {
		if _, known := s.scopes[scope]; !known {
			return fmt.Errorf("%s needs the scope %q, which is not among Scopes", user, scope)
		}
	}
	return nil
}
