package company

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// Status is a company as the owner sees it.
type Status struct {
	Connection
	// SignedIn says that any account is held. Scopes are those of the default one, or else of the first.
	SignedIn bool      `json:"signed_in"`
	Scopes   []string  `json:"scopes"`
	Accounts []Account `json:"accounts"`
	// SharesWith names its other domains, which have the same accounts.
	SharesWith []string `json:"shares_with,omitempty"`
	// Conversations counts those that are open.
	Conversations int `json:"conversations"`
	// Warnings are what the owner should know, though it can be used.
	Warnings []string `json:"warnings,omitempty"`
	// Problem says why it cannot be used now.
	Problem string `json:"problem,omitzero"`

	// The rest is set only when the company was just asked.
	Verified      bool     `json:"verified,omitzero"`
	Version       string   `json:"protocol_version,omitzero"`
	Operations    bool     `json:"operations,omitzero"`
	CanSignIn     bool     `json:"can_sign_in,omitzero"`
	SignInMethods []string `json:"sign_in_methods,omitempty"`
	Tools         []string `json:"tools,omitempty"`
	// Unsupported lists what the company offers that did not become a tool.
	Unsupported []string `json:"unsupported,omitempty"`
}

// Account is one that the owner is signed in to.
type Account struct {
	Label  string   `json:"label"`
	Scopes []string `json:"scopes"`
}

// List returns what is on record of each company, and dials nothing.
func (s *Companies) List() []Status {
	var all []Status
	for _, c := range s.all() {
		all = append(all, c.recorded())
	}
	return all
}

// Status verifies a company again.
func (s *Companies) Status(ctx context.Context, name string) (Status, error) {
	c, err := s.get(name)
	if err != nil {
		return Status{}, err
	}
	v, err := c.verified(ctx, afresh)
	if err != nil {
		status := c.recorded()
		status.Problem = err.Error()
		return status, nil
	}
	return c.status(ctx, v), nil
}

func (c *company) status(ctx context.Context, v *verification) Status {
	l := c.listServers(ctx, true)
	status := c.recorded()
	status.Verified, status.Version, status.Operations = true, v.company.Document.ProtocolVersion, v.Operations
	status.CanSignIn, status.SignInMethods, status.Unsupported = v.CanSignIn, signInMethods(v.company), slices.Concat(v.unsupported, l.leftOut)
	for _, t := range l.tools {
		status.Tools = append(status.Tools, t.Name)
	}
	for _, account := range status.Accounts {
		if beyond := slices.DeleteFunc(slices.Clone(account.Scopes), func(scope string) bool { return c.refusesScope(scope) == nil }); len(beyond) > 0 {
			status.Warnings = append(status.Warnings, fmt.Sprintf("the account %s holds %s, which is no longer allowed; to give that up, log out and in again", account.Label, plain.Brief(strings.Join(beyond, " "), 200)))
		}
	}
	return status
}

func signInMethods(found *client.Company) (methods []string) {
	direct, device := found.SignIns()
	if device {
		methods = append(methods, Device)
	}
	if direct {
		methods = append(methods, Direct)
	}
	return methods
}

func (c *company) recorded() Status {
	status := Status{Connection: c.record()}
	if c.damage != nil {
		status.Problem = c.damage.Error()
		return status
	}
	labels, err := c.labels()
	for _, label := range labels {
		_, scopes, unread := c.held(label)
		if status.Accounts, err = append(status.Accounts, Account{Label: label, Scopes: scopes}), cmp.Or(err, unread); label == defaultLabel || !status.SignedIn {
			status.SignedIn, status.Scopes = true, scopes
		}
	}
	for _, d := range c.domains() {
		if d != c {
			status.SharesWith = append(status.SharesWith, d.name)
		}
	}
	open, unread := c.talkIDs(c.openDir())
	if status.Conversations, err = len(open), cmp.Or(err, unread); err != nil {
		status.Problem = err.Error()
	}
	p := c.party()
	if until := p.manners.HeldUntil(); time.Now().Before(until) {
		status.Warnings = append(status.Warnings, "it has asked for no requests until "+until.UTC().Format(time.RFC3339))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.skew != 0 {
		status.Warnings = append(status.Warnings, "this machine's clock was found to differ from the company's"+clockAdvice(p.skew))
	}
	return status
}

// Inspection is what a domain offers. All but Domain and Identifier is its own word.
type Inspection struct {
	Domain        string      `json:"domain"`
	Organization  string      `json:"organization"`
	Identifier    string      `json:"identifier"`
	Version       string      `json:"protocol_version"`
	SignInMethods []string    `json:"sign_in_methods"`
	NoSignIn      string      `json:"no_sign_in,omitzero"`
	Scopes        []Scope     `json:"scopes"`
	Interfaces    []Interface `json:"interfaces"`
	Operations    bool        `json:"operations"`
	// AddedAs names the connections that are the same company.
	AddedAs     []string `json:"added_as,omitempty"`
	Unsupported []string `json:"unsupported,omitempty"`
}

// Scope is an access that a company can grant.
type Scope struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Changes is "none", "reversible" or "irreversible", which is assumed where the company does not say.
	Changes string `json:"changes"`
}

// Interface is a way to work with a company.
type Interface struct {
	// Type is "openapi", "mcp" or "agent".
	Type        string `json:"type"`
	URL         string `json:"url"`
	Description string `json:"description"`
}

// Inspect verifies a domain without adding it. It sends no identity, and stores nothing.
func (s *Companies) Inspect(ctx context.Context, domain string, allowPrivate bool) (Inspection, error) {
	c, v, err := s.visit(ctx, "", domain, allowPrivate)
	if err != nil {
		return Inspection{}, err
	}
	document := v.company.Document
	in := Inspection{
		Domain: c.domain, Organization: document.Organization.Name, Identifier: c.identifier, Version: document.ProtocolVersion,
		SignInMethods: signInMethods(v.company), Operations: v.Operations, Unsupported: v.unsupported,
	}
	if err := v.company.CanSignIn(); err != nil {
		in.NoSignIn = err.Error()
	}
	for _, name := range slices.Sorted(maps.Keys(v.Scopes)) {
		in.Scopes = append(in.Scopes, Scope{Name: name, Description: v.Scopes[name], Changes: v.company.Hint(name).Changes})
	}
	for _, api := range document.APIs {
		if api.Type == pap.TypeOpenAPI || api.Type == pap.TypeMCP {
			in.Interfaces = append(in.Interfaces, Interface(api))
		}
	}
	for _, a := range v.Agents {
		in.Interfaces = append(in.Interfaces, Interface{Type: "agent", URL: a.Endpoint, Description: a.Description})
	}
	for _, d := range c.domains() {
		in.AddedAs = append(in.AddedAs, d.name)
	}
	return in, nil
}
