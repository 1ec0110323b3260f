package company

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	// trustFor is how long verified documents are used before they are fetched again.
	trustFor = 5 * time.Minute
	// restFor is how long turns go without a company whose tools could not be listed.
	restFor = 30 * time.Second
	maxAPIs = 8
)

// company is one connection, and what this process knows of it.
type company struct {
	*Companies
	// connection does not change once registered, but for ActsUnasked, which recordMu guards.
	connection Connection
	recordMu   sync.Mutex
	damage     error
	// listed is read without mu, so that a slow company holds no turn up.
	listed atomic.Pointer[listing]

	mu        sync.Mutex
	transport http.RoundTripper
	current   *verification
	client    *client.Client
	clientID  string
	services  map[string]*client.Service
}

type listing struct {
	tools []*tool.Tool
	err   error
	at    time.Time
}

// offer is what a company's tools are made from. It is what cache/ holds.
type offer struct {
	APIs       []*openapi.API    `json:"-"`
	Operations bool              `json:"operations"`
	CanSignIn  bool              `json:"can_sign_in"`
	Scopes     map[string]string `json:"scopes"`
}

// verification is the result of fetching a company's documents.
type verification struct {
	offer
	company     *client.Company
	unsupported []string
	at          time.Time
}

func (c *company) record() Connection {
	c.recordMu.Lock()
	defer c.recordMu.Unlock()
	return c.connection
}

// tools is the Tools of the company's source.
func (c *company) tools(ctx context.Context) ([]*tool.Tool, error) {
	if l := c.listed.Load(); l != nil && (l.err == nil || time.Since(l.at) < restFor) {
		return l.tools, l.err
	}
	if cached, err := c.readCache(); err == nil && c.damage == nil {
		return c.list(cached), nil
	}
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	v, err := c.verified(limited, trustFor)
	if err != nil {
		if ctx.Err() == nil {
			c.listed.Store(&listing{err: err, at: time.Now()})
		}
		return nil, err
	}
	return c.list(&v.offer), nil
}

func (c *company) list(o *offer) []*tool.Tool {
	tools, _ := c.build(o)
	c.listed.Store(&listing{tools: tools})
	return tools
}

// verified returns documents that passed every check at most maxAge ago.
func (c *company) verified(ctx context.Context, maxAge time.Duration) (*verification, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.damage != nil || c.current != nil && time.Since(c.current.at) < maxAge {
		return c.current, c.damage
	}
	v, err := c.discover(ctx)
	if err == nil && (v.company.Identifier != c.connection.Identifier || v.company.Domain != c.connection.Domain) {
		err = problem.New(problem.Company, "%s now says that it is %s at %s, and was %s; nothing was sent to it. If you trust the change, remove the company and add it again",
			c.connection.Domain, v.company.Identifier, v.company.Domain, c.connection.Identifier)
	}
	if err == nil && c.client != nil {
		err = c.client.Update(v.company)
	}
	if err != nil {
		c.Log.Warn("company.refused", "company", c.connection.Name, "error", err)
		return nil, err
	}
	c.accept(v)
	return v, nil
}

// accept makes v current. The caller holds mu.
func (c *company) accept(v *verification) {
	c.current = v
	c.list(&v.offer)
	if err := c.writeCache(&v.offer); err != nil {
		c.Log.Warn("cache.failed", "error", err)
	}
}

func (c *company) discover(ctx context.Context) (v *verification, err error) {
	if c.transport == nil {
		transport, err := c.Broker.Guarded(c.connection.AllowPrivate)
		if err != nil {
			return nil, err
		}
		c.transport = transport
	}
	found, err := client.Discover(ctx, marking{c.transport}, c.connection.Domain)
	if err != nil {
		return nil, explain(c.connection.Domain, err)
	}
	v = &verification{company: found, at: time.Now()}
	v.Operations, v.CanSignIn, v.Scopes = found.Document.Lists(pap.Operations()), found.CanSignIn() == nil, found.Scopes()
	if found.Document.Agent != nil {
		v.unsupported = append(v.unsupported, "conversations with its agent")
	}
	for _, api := range found.Document.APIs {
		if api.Type != "openapi" || len(v.APIs) == maxAPIs {
			v.unsupported = append(v.unsupported, plain.Brief("the "+api.Type+" API at "+api.URL, 200))
		} else if err := c.describe(ctx, v, api.URL); err != nil {
			return nil, explain(c.connection.Domain, fmt.Errorf("the OpenAPI description at %s: %w", api.URL, err))
		}
	}
	return v, nil
}

func (c *company) describe(ctx context.Context, v *verification, at string) error {
	f, err := pap.Fetch(ctx, marking{c.transport}, at, 5, openapi.MaxDescription)
	if err != nil {
		return err
	}
	api, err := openapi.Parse(f.Body, f.URL)
	if err != nil {
		return err
	}
	v.unsupported = append(v.unsupported, api.Skipped...)
	api.Operations = slices.DeleteFunc(api.Operations, func(op *openapi.Operation) bool {
		_, err := pap.ParseURL(op.Server)
		if err != nil {
			v.unsupported = append(v.unsupported, plain.Brief(op.Method+" "+op.Path+": its server "+err.Error(), 300))
		}
		return err != nil
	})
	named := maps.Clone(api.Scopes)
	for _, op := range api.Operations {
		for _, scope := range op.Scopes {
			named[scope] = api.Scopes[scope]
		}
	}
	for scope, description := range named {
		if v.Scopes[scope] == "" { // poppy.json's description comes first (4.7)
			v.Scopes[scope] = description
		}
	}
	v.APIs = append(v.APIs, api)
	return nil
}

// marking is a transport whose errors can be told from those of a check.
type marking struct{ http.RoundTripper }

type noAnswer struct{ error }

func (e noAnswer) Unwrap() error { return e.error }

func (m marking) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, noAnswer{err}
	}
	return resp, nil
}

// explain adds the next step to an error from discovery.
func explain(domain string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreachable := errors.AsType[noAnswer](err)
	verdict, advice := "failed a check", "nothing was sent to it; tell the company, or try again later"
	switch {
	case errors.Is(err, client.ErrNotDomain):
		return problem.New(problem.Invalid, "%w", err)
	case errors.Is(err, client.ErrNoProtocol):
		return problem.New(problem.Company, "%w; check the domain", err)
	case errors.Is(err, pap.ErrPrivateAddress):
		verdict, advice = "was not contacted", "if you run this company yourself, add it with --allow-private"
	case untrusted:
		advice = "if its certificate is from an authority of your own, name that in SSL_CERT_FILE"
	case unreachable:
		verdict, advice = "cannot be reached", "check the domain and your connection, and try again"
	}
	return problem.New(problem.Company, "%s %s: %s; %s", domain, verdict, plain.Brief(err.Error(), 600), advice)
}

// connect returns the company's client and its verified documents.
func (c *company) connect(ctx context.Context) (*client.Client, *verification, error) {
	if err := c.Home.Check(); err != nil { // even a read may spend a refresh token that the live copy needs
		return nil, nil, err
	}
	identity, err := c.identity()
	if err != nil {
		return nil, nil, err
	}
	v, err := c.verified(ctx, trustFor)
	if err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil || c.clientID != identity.ClientID {
		signer, err := c.Broker.Identity(identity.ClientID, identity.Name)
		if err != nil {
			return nil, nil, err
		}
		connected, err := c.Broker.Company(signer, v.company, c.transport)
		if err != nil {
			return nil, nil, err
		}
		c.client, c.clientID, c.services = connected, identity.ClientID, map[string]*client.Service{}
	}
	return c.client, v, nil
}

// service returns the transport for one of the company's servers. Call connect first.
func (c *company) service(server string) (service *client.Service, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.services[server] == nil {
		c.services[server], err = c.client.Service(server)
	}
	return c.services[server], err
}
