package company

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	// trustFor is the longest that descriptions are used before they are fetched again.
	trustFor = 5 * time.Minute
	// maxAPIs bounds each of a company's OpenAPI descriptions, MCP servers and agents.
	maxAPIs = 8
)

// verification is the result of fetching a company's documents.
type verification struct {
	offer
	company     *client.Company
	unsupported []string
	at          time.Time
	// borrowed says that its APIs and scopes are those last seen, from which no request may be made.
	borrowed bool
}

// depth is how much of a company's documents a caller needs.
type depth int

const (
	// outlined leaves the OpenAPI descriptions unread while the rest is as it was. They
	// may be large or out of reach, and a conversation or a sign-out has no use for them.
	outlined depth = iota
	described
	afresh
)

// visit verifies a domain that has not been added.
func (s *Companies) visit(ctx context.Context, name, domain string, allowPrivate bool) (*company, *verification, error) {
	// People paste a site's address.
	domain, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(domain)), "https://"), "http://"), "/")
	transport, err := s.Broker.Guarded(allowPrivate)
	if err != nil {
		return nil, nil, err
	}
	defer transport.CloseIdleConnections()
	found, err := (&client.Discovery{Domain: domain, Transport: transport}).Company(ctx)
	if err != nil {
		return nil, nil, explain(domain, err)
	}
	v, err := describe(ctx, transport, found)
	if err != nil {
		return nil, nil, err
	}
	return s.newCompany(Connection{
		Name: name, Domain: found.Domain, Organization: found.Document.Organization.Name, Identifier: found.Identifier,
		AllowPrivate: allowPrivate, Interfaces: interfaces(found),
	}), v, nil
}

// verified returns documents that have passed every check.
func (c *company) verified(ctx context.Context, need depth) (*verification, error) {
	if c.damage != nil {
		return nil, c.damage
	}
	select {
	case c.verifying <- struct{}{}:
		defer func() { <-c.verifying }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	v, err := c.fetch(ctx, need)
	if err != nil {
		c.Log.Warn("company.refused", "company", c.name, "error", err)
		return nil, err
	}
	if v != c.current.Load() {
		c.noteChanges(v.company)
		c.accept(v)
	}
	return v, nil
}

func (c *company) fetch(ctx context.Context, need depth) (*verification, error) {
	p := c.party()
	transport, err := p.transport()
	if err != nil {
		return nil, err
	}
	if c.discovery == nil {
		c.discovery = &client.Discovery{Domain: c.domain, Identifier: c.identifier, Transport: transport, Manners: p.manners}
	}
	get := c.discovery.Company
	if need == afresh {
		get = c.discovery.Refresh
	}
	found, err := get(ctx)
	if err != nil {
		return nil, explain(c.domain, err)
	}
	if v := c.current.Load(); v != nil && v.company == found && (need == outlined || need == described && !v.borrowed && time.Since(v.at) < trustFor) {
		return v, nil
	}
	if need == outlined {
		if v, known := outline(found), c.known(); known != nil && known.Outline == v.Outline {
			v.APIs, v.Scopes, v.borrowed = known.APIs, known.Scopes, true
			return v, nil
		}
	}
	return describe(ctx, p.manners.Transport(transport), found)
}

// interfaces lists where a company takes calls.
func interfaces(found *client.Company) []string {
	var all []string
	for _, api := range found.Document.APIs {
		all = append(all, plain.Brief(api.Type+" "+api.URL, 200))
	}
	for _, p := range found.Document.Conversations() {
		all = append(all, plain.Brief("agent "+p.Endpoint, 200))
	}
	return all[:min(len(all), 4*maxAPIs)]
}

// noteChanges tells the owner when the company's list of interfaces is not the one on record.
func (c *company) noteChanges(found *client.Company) {
	before, now := c.record().Interfaces, interfaces(found)
	var changes []string
	for _, entry := range missing(now, before) {
		changes = append(changes, "added "+plain.Quoted(entry))
	}
	for _, entry := range missing(before, now) {
		changes = append(changes, "removed "+plain.Quoted(entry))
	}
	if len(changes) == 0 || c.Home.Check() != nil {
		return
	}
	err := c.amend(func(record *Connection) { record.Interfaces = now })
	c.Log.Info("company.changed", "company", c.name, "error", err)
	if len(before) > 0 {
		c.notifyOnce(c.domain+" has changed its interfaces", fmt.Sprintf(": %s. Its tools follow them; `satchel company status %s` lists those.", strings.Join(changes, ", "), c.name))
	}
}

// missing returns those of wanted that are not in have.
func missing(wanted, have []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(s string) bool { return slices.Contains(have, s) })
}

// explain adds the next step to an error from discovery.
func explain(domain string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	verdict, advice := "failed a check", "nothing was sent to it; tell the company, or try again later"
	switch {
	case errors.Is(err, client.ErrNotDomain):
		return problem.New(problem.Invalid, "%w", err)
	case errors.Is(err, client.ErrNoProtocol):
		return problem.New(problem.Company, "%w; check the domain. If it is right, no agent can act there, but yours can write the message for you to send: satchel ask 'Draft a message to %s about ...'", err, domain)
	case errors.Is(err, client.ErrChanged):
		verdict, advice = "is not the company that you added", "nothing was sent to it. If you trust the change, remove the company and add it again"
	case errors.Is(err, client.ErrHeld):
		verdict, advice = "was not contacted", "try again then"
	case errors.Is(err, pap.ErrPrivateAddress):
		verdict, advice = "was not contacted", "if you run this company yourself, add it with --allow-private"
	case untrusted:
		advice = "if its certificate is from an authority of your own, name that in SSL_CERT_FILE"
	case errors.Is(err, client.ErrUnreachable):
		verdict, advice = "cannot be reached", "check the domain and your connection, and try again"
	}
	return problem.New(problem.Company, "%s %s: %s; %s", domain, verdict, plain.Brief(err.Error(), 600), advice)
}
