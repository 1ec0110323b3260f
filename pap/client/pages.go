package client

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel/satchel/pap"
)

// Pages returns a transport for reading the company's website without a
// browser (5.2). A page on exactly its domain gets the Session header and never
// a token. Any other request goes as it is, so an http.Client may follow redirects.
func (c *Client) Pages() http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		company := c.Company()
		if req.URL.Scheme != "https" || pap.Domain(req.URL) != company.Domain {
			return c.config.Transport.RoundTrip(req)
		}
		if company.isDocument(req.URL) {
			return c.documents().RoundTrip(req)
		}
		s, err := c.endpoint(pap.Target(req.URL), true)
		if err != nil {
			return nil, err
		}
		return s.RoundTrip(req)
	})
}

// isDocument reports whether a URL is of discovery, a description or OAuth, none of which gets the Session header.
func (c *Company) isDocument(u *url.URL) bool {
	bare := slices.Collect(maps.Values(c.Document.SupportedVersions))
	for _, api := range c.Document.APIs {
		if api.Type == pap.TypeOpenAPI {
			bare = append(bare, api.URL)
		}
	}
	if m := c.Issuer; m != nil {
		bare = append(bare, m.TokenEndpoint, m.RevocationEndpoint, m.AuthorizationEndpoint, m.DeviceAuthorizationEndpoint, m.PushEndpoint)
	}
	return strings.HasPrefix(u.Path, "/.well-known/") || slices.ContainsFunc(bare, func(listed string) bool {
		l, err := pap.ParseURL(listed)
		return err == nil && pap.Target(l) == pap.Target(u)
	})
}
