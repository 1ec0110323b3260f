package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/pap"
)

// Service is one of a company's APIs or endpoints, as an http.RoundTripper. It
// adds the Session header and, when signed in, the access token. It sends only
// below its own URL and follows no redirect, so neither can go anywhere else.
//
// It sends a request again only when the company says that it did nothing and
// the protocol names the cure, or when a GET got no answer.
type Service struct {
	client *Client
	url    *url.URL
	// listed is asked at each request, so a service that the company withdraws gets no more.
	listed func(*Company) bool
	// exact allows nothing below the URL, and signedOut sends no token.
	exact, signedOut bool
	// fixed says that resource is not to be looked up.
	fixed bool

	mu       sync.Mutex
	resource *string // what its tokens are for; nil until asked
}

// Service returns the service at a URL on the company's domain, on its issuer's
// host, under either, or on the host of an interface in poppy.json.
func (c *Client) Service(rawURL string) (*Service, error) {
	s := &Service{client: c}
	s.listed = func(company *Company) bool { return company.owns(s.url) || company.names(s.url) }
	return s.at(rawURL)
}

// API returns the service at a server, on any host, that the OpenAPI
// description at descriptionURL names. poppy.json must list that description.
func (c *Client) API(descriptionURL, serverURL string) (*Service, error) {
	listed := func(company *Company) bool { return company.Document.ListsAPI(pap.TypeOpenAPI, descriptionURL) }
	return (&Service{client: c, listed: listed}).at(serverURL)
}

// MCP returns the transport for an MCP server that poppy.json lists. Its token
// is always one issued for that server alone (7).
func (c *Client) MCP(serverURL string) (*Service, error) {
	listed := func(company *Company) bool { return company.Document.ListsAPI(pap.TypeMCP, serverURL) }
	return (&Service{client: c, listed: listed, exact: true, fixed: true, resource: &serverURL}).at(serverURL)
}

// endpoint returns one of the protocol's own, which takes the default token or none (4.5).
func (c *Client) endpoint(rawURL string, signedOut bool) (*Service, error) {
	listed := func(*Company) bool { return true } // the caller has just read it from the documents
	return (&Service{client: c, listed: listed, exact: true, signedOut: signedOut, fixed: true, resource: new("")}).at(rawURL)
}

func (s *Service) at(rawURL string) (_ *Service, err error) {
	if s.url, err = pap.ParseURL(rawURL); err == nil {
		err = s.check(s.url)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// ErrNotListed means that a request was not sent, because the company's
// documents do not name where it would go (5.2).
var ErrNotListed = errors.New("does not get this Session")

func (s *Service) check(u *url.URL) error {
	if company := s.client.Company(); !s.listed(company) {
		return fmt.Errorf("the documents of %s do not name %s, so it %w", company.Domain, s.url, ErrNotListed)
	}
	base, target := pap.Target(s.url), pap.Target(u)
	below := strings.HasPrefix(target+"/", strings.TrimSuffix(base, "/")+"/") && !slices.Contains(strings.Split(u.Path, "/"), "..")
	if u.Scheme != "https" || !below || s.exact && target != base {
		return fmt.Errorf("%s is not under %s, so it %w", target, s.url, ErrNotListed)
	}
	return nil
}

// token returns the token for this service; none while signed out.
func (s *Service) token(ctx context.Context) (accessToken, error) {
	if s.signedOut || s.client.Scopes() == nil {
		return accessToken{}, nil
	}
	resource, err := s.ownResource(ctx)
	if err != nil {
		return accessToken{}, err
	}
	return s.client.token(ctx, resource)
}

// ownResource returns the service's URL if it takes only tokens issued for it,
// and "" if the company's default token works there (4.5).
func (s *Service) ownResource(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resource != nil {
		return *s.resource, nil
	}
	var resource string
	if self := s.url.String(); !s.client.Company().isOrigin(strings.TrimSuffix(self, "/")) {
		f, err := pap.Fetch(ctx, s.client.documents(), pap.WellKnown(s.url, pap.ResourceMetadataPath), 0, pap.MaxDocument)
		if e, answered := errors.AsType[*pap.Error](err); err != nil && (!answered || e.Passing()) {
			return "", unreachable{fmt.Errorf("the metadata of %s: %w", self, err)}
		}
		var metadata pap.ResourceMetadata
		if err == nil && f.Decode(&metadata) == nil && metadata.Resource == self {
			resource = self
		}
	}
	s.resource = &resource
	return resource, nil
}
