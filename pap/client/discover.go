package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

const maxRedirects = 10

// Why Discover can fail, other than by a check.
var (
	ErrNotDomain = errors.New("not a domain")
	// ErrNoProtocol means that a domain answered, and publishes no poppy.json.
	ErrNoProtocol = errors.New("does not offer the Personal Agent Protocol")
	// ErrUnreachable means that a document could not be had now, and may be later.
	ErrUnreachable = errors.New("cannot be reached")
)

// unreachable is an error that also is ErrUnreachable.
type unreachable struct{ error }

func (e unreachable) Unwrap() []error { return []error{e.error, ErrUnreachable} }

// observed marks the failures that may pass, and notes when the documents go stale.
func (c *Company) observed(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, unreachable{err}
		}
		if refusal := (&pap.Error{Status: resp.StatusCode}); refusal.Passing() {
			_ = resp.Body.Close() // only the status matters
			return nil, unreachable{refusal}
		}
		if stale := c.FetchedAt.Add(freshness(resp.Header, time.Minute)); c.FreshUntil.IsZero() || stale.Before(c.FreshUntil) {
			c.FreshUntil = stale
		}
		return resp, nil
	})
}

var errPage = errors.New("a web page")

// Discover fetches a domain's documents and makes every check of section 3.
func Discover(ctx context.Context, transport http.RoundTripper, domain string) (*Company, error) {
	u, err := pap.ParseURL("https://" + domain)
	if err != nil || u.Host != domain {
		return nil, fmt.Errorf("%q is %w, such as shop.example or shop.example:8443", domain, ErrNotDomain)
	}
	c := &Company{FetchedAt: time.Now()}
	transport = c.observed(transport)
	at := "https://" + domain + pap.DiscoveryPath
	err = c.fetchDocument(ctx, transport, at)
	if isNotFound(err) && c.Domain == "" {
		return nil, fmt.Errorf("%s %w: there is nothing at %s", domain, ErrNoProtocol, at)
	}
	if errors.Is(err, errPage) {
		return nil, fmt.Errorf("%s %w: there is %w at %s, not a JSON document", domain, ErrNoProtocol, err, at)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	issuer, err := c.findIssuer(ctx, transport)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.origin()+pap.ResourceMetadataPath, err)
	}
	if issuer == "" {
		c.Identifier = c.origin()
		return c, nil
	}
	if err := c.fetchIssuer(ctx, transport, issuer); err != nil {
		return nil, fmt.Errorf("the metadata of the issuer %s: %w", issuer, err)
	}
	return c, nil
}

func isNotFound(err error) bool {
	e, ok := errors.AsType[*pap.Error](err)
	return ok && e.Status == http.StatusNotFound
}

// fetchDocument gets poppy.json, and then the document of the chosen version.
func (c *Company) fetchDocument(ctx context.Context, transport http.RoundTripper, at string) error {
	f, err := pap.Fetch(ctx, transport, at, maxRedirects, pap.MaxDocument)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(f.Body), []byte("<")) { // many sites answer any path with a page
		return errPage
	}
	if f.URL.EscapedPath() != pap.DiscoveryPath || f.URL.RawQuery != "" || f.URL.ForceQuery {
		return fmt.Errorf("it redirects to %s, and only a document at the well-known path speaks for a domain", f.URL)
	}
	c.Domain = pap.Domain(f.URL)

	// Only these fields keep their meaning in every version (3.4).
	var versions struct {
		Preferred string            `json:"protocol_version"`
		Others    map[string]string `json:"supported_versions"`
	}
	if err := f.Decode(&versions); err != nil {
		return err
	}
	if versions.Preferred == "" {
		return errors.New("protocol_version is missing")
	}
	offered := append(slices.Sorted(maps.Keys(versions.Others)), versions.Preferred)
	chosen, declared := pap.ChooseVersion(offered)
	switch c.Version = declared; chosen {
	case "":
		return fmt.Errorf("the company serves protocol version %s, and this agent speaks 1.x and 0.4", strings.Join(offered, ", "))
	case versions.Preferred:
		err = f.Decode(&c.Document)
	default:
		if err = c.fetchVersion(ctx, transport, chosen, versions.Others[chosen]); err != nil {
			err = fmt.Errorf("the document for version %s: %w", chosen, err)
		}
	}
	if err != nil {
		return err
	}
	if claimed := c.Document.Organization.Domain; !strings.EqualFold(claimed, c.Domain) {
		return fmt.Errorf("organization.domain is %q, but %s served it", claimed, c.Domain)
	}
	return c.Document.Validate()
}

func (c *Company) fetchVersion(ctx context.Context, transport http.RoundTripper, version, at string) error {
	u, err := pap.ParseURL(at)
	if err != nil {
		return err
	}
	if pap.Domain(u) != c.Domain {
		return fmt.Errorf("it is at %s, not on %s", at, c.Domain)
	}
	if err := pap.FetchJSON(ctx, transport, at, &c.Document); err != nil {
		return err
	}
	if c.Document.ProtocolVersion != version {
		return fmt.Errorf("its protocol_version is %q", c.Document.ProtocolVersion)
	}
	return nil
}

// findIssuer returns "" only when the domain says that it has no issuer. A
// timeout or a bad document is an error: falling back would change the
// company's identifier, and so the user's ID there (3.2).
func (c *Company) findIssuer(ctx context.Context, transport http.RoundTripper) (string, error) {
	f, err := pap.Fetch(ctx, transport, c.origin()+pap.ResourceMetadataPath, maxRedirects, pap.MaxDocument)
	if err == nil {
		if err = f.Decode(&c.Resource); err == nil && !c.isOrigin(c.Resource.Resource) {
			err = fmt.Errorf("its resource is %q, not %s", c.Resource.Resource, c.origin())
		}
	}
	if err != nil && !isNotFound(err) {
		return "", err
	}
	switch named, listed := c.Document.Auth.Issuer, c.Resource.AuthorizationServers; {
	case named != "" && !slices.Contains(listed, named):
		return "", fmt.Errorf("it does not list %s, which poppy.json names as auth.issuer", named)
	case named != "" || len(listed) == 0:
		return named, nil
	case len(listed) > 1:
		return "", errors.New("it lists several authorization servers, and poppy.json has no auth.issuer to choose one")
	default:
		_, err := pap.ParseURL(listed[0])
		return listed[0], err
	}
}

func (c *Company) fetchIssuer(ctx context.Context, transport http.RoundTripper, issuer string) error {
	u, err := pap.ParseURL(issuer)
	if err != nil {
		return err
	}
	if u.RawQuery != "" {
		return errors.New("an issuer may not have a query")
	}
	// No redirects: an open one would let anyone vouch for a domain in the issuer's name.
	var m pap.IssuerMetadata
	if err := pap.FetchJSON(ctx, transport, pap.WellKnown(u, pap.IssuerMetadataPath), &m); err != nil {
		return err
	}
	switch {
	case m.Issuer != issuer:
		return fmt.Errorf("its issuer is %q", m.Issuer)
	case !slices.ContainsFunc(m.ProtectedResources, c.isOrigin):
		return fmt.Errorf("its protected_resources does not list %s, so the issuer does not vouch for that domain", c.origin())
	}
	c.Identifier, c.Issuer = issuer, &m
	return m.Validate()
}
