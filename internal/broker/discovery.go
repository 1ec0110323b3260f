package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// authority is an authorization server's metadata (RFC 8414), and what the resource says of itself (RFC 9728).
type authority struct {
	Issuer           string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	RegistrationURL  string   `json:"registration_endpoint"`
	RevocationURL    string   `json:"revocation_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	ChallengeMethods []string `json:"code_challenge_methods_supported"`
	SendsIssuer      bool     `json:"authorization_response_iss_parameter_supported"`

	resource protectedResource
}

type protectedResource struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// client reaches the URLs that the other side supplies, with no credential of
// its own. It follows no redirect, since its requests carry secrets.
func (l *Link) client() *http.Client {
	return &http.Client{
		Transport: supplied{l}, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type supplied struct{ link *Link }

func (s supplied) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := s.link.checkScheme(req.URL); err != nil {
		return nil, err
	}
	if originOf(req.URL) == s.link.origin {
		return s.link.direct.RoundTrip(req)
	}
	resp, err := s.link.guarded.RoundTrip(req)
	if errors.Is(err, pap.ErrPrivateAddress) {
		err = fmt.Errorf("%w; if you run it yourself, add the connection with --allow-private", err)
	}
	return resp, err
}

func (l *Link) checkScheme(u *url.URL) error {
	if u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && l.remote.AllowPrivate && strings.HasPrefix(l.origin, "http:")) {
		return nil
	}
	return fmt.Errorf("%s is not an HTTPS address", u.Redacted())
}

// first decodes the first of the documents that exists.
func (l *Link) first(ctx context.Context, v any, urls ...string) (found bool, err error) {
	client := l.client()
	client.CheckRedirect = nil // these are public, and each hop meets the guard
	for _, at := range urls {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, at, nil)
		if err != nil {
			return false, err
		}
		req.Header.Set("Accept", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return false, err
		}
		body, err := pap.ReadBody(resp, pap.MaxDocument)
		switch {
		case resp.StatusCode >= 500:
			return false, fmt.Errorf("%s answered HTTP %d; try again later", at, resp.StatusCode)
		case resp.StatusCode != http.StatusOK || strings.Contains(resp.Header.Get("Content-Type"), "html"): // some sites have a page at every path
			continue
		case err == nil:
			err = json.Unmarshal(body, v)
		}
		if err != nil {
			return false, fmt.Errorf("%s cannot be read: %w", at, err)
		}
		return true, nil
	}
	return false, nil
}

// discover finds the authorization server as MCP says to. issuer, unless "", is the one that the owner expects.
func (l *Link) discover(ctx context.Context, metadataURL, issuer string) (*authority, error) {
	server, err := url.Parse(l.remote.URL)
	if err != nil {
		return nil, err
	}
	const wellKnown = "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{l.origin + wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), l.origin + wellKnown})
	if metadataURL != "" {
		places = []string{metadataURL}
	}
	var resource protectedResource
	described, err := l.first(ctx, &resource, places...)
	switch described = described && resource.Resource != ""; { // some APIs answer every path with JSON
	case err != nil:
		return nil, err
	case described && !covers(resource.Resource, server):
		// Otherwise one server could have the owner fetch it a token for another.
		return nil, fmt.Errorf("the server describes the resource %q, which is not %s", resource.Resource, l.remote.URL)
	case issuer == "" && described && len(resource.Issuers) == 0:
		return nil, errors.New("the server names no authorization server; give one with --issuer, or give a key")
	case issuer == "" && described:
		issuer = resource.Issuers[0]
	case issuer == "":
		return l.discoverAtOrigin(ctx, server)
	}
	a := &authority{resource: resource}
	found, err := l.first(ctx, a, metadataPlaces(issuer)...)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, fmt.Errorf("%s publishes no OAuth metadata", issuer)
	case strings.TrimSuffix(a.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
		return nil, fmt.Errorf("the metadata of %s is for another issuer, %s", issuer, a.Issuer)
	}
	return a, nil
}

// discoverAtOrigin follows revision 2025-03-26, in which a server is its own authorization server.
func (l *Link) discoverAtOrigin(ctx context.Context, server *url.URL) (*authority, error) {
	a := &authority{resource: protectedResource{Resource: l.origin + strings.TrimSuffix(server.EscapedPath(), "/")}}
	found, err := l.first(ctx, a, metadataPlaces(l.origin)...)
	if err != nil {
		return nil, err
	}
	if !found {
		a.Issuer, a.ChallengeMethods = l.origin, []string{"S256"}
		a.AuthorizationURL, a.TokenURL, a.RegistrationURL = l.origin+"/authorize", l.origin+"/token", l.origin+"/register"
	}
	if issuer, err := url.Parse(a.Issuer); err != nil || originOf(issuer) != l.origin {
		return nil, fmt.Errorf("the metadata of %s is for another issuer, %s; if that is right, give it with --issuer", l.origin, a.Issuer)
	}
	return a, nil
}

func metadataPlaces(issuer string) []string {
	u, err := url.Parse(issuer)
	if err != nil {
		return nil
	}
	origin, path := originOf(u), strings.TrimSuffix(u.EscapedPath(), "/")
	return slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	})
}

// covers reports whether a resource's identifier is the server's URL, or a part of it that ends at a slash.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && originOf(u) == originOf(server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}
