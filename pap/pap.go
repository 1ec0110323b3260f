// Package pap is what both roles of the Personal Agent Protocol 1.0 share: its
// documents, tokens, headers and errors. Package client is the Personal Agent,
// and package company is the Company. Section numbers in comments are those of
// the specification, https://personalagentprotocol.org/docs/spec.
//
// Four kinds of JWT are in play, each with its own key:
//
//   - A client assertion authenticates the agent to a company's OAuth server.
//     The agent's published key signs it.
//   - A delegation vouches for a short-lived key. The published key signs it too.
//   - A Session JWT names the user and Session on every request. The delegated
//     key signs it, and it carries the delegation.
//   - A DPoP proof ties the account's tokens to a key that never leaves the agent.
//
// JSON is read strictly: a repeated member is refused, and names match only
// in their own case, so two parsers cannot read one token in two ways.
package pap

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// The protocol's headers.
const (
	HeaderSession    = "Poppy-Session"
	HeaderVersion    = "Poppy-Version"
	HeaderExtensions = "Poppy-Extensions"
	HeaderApproval   = "Poppy-Approval"
	HeaderOperation  = "Poppy-Operation"
	HeaderDPoP       = "DPoP"
	HeaderDPoPNonce  = "DPoP-Nonce"
)

// Where a domain and an issuer publish their documents.
const (
	DiscoveryPath        = "/.well-known/poppy.json"
	ResourceMetadataPath = "/.well-known/oauth-protected-resource"
	IssuerMetadataPath   = "/.well-known/oauth-authorization-server"
)

// The OAuth grants that the protocol uses.
const (
	GrantRefresh = "refresh_token"
	GrantCode    = "authorization_code"
	GrantDevice  = "urn:ietf:params:oauth:grant-type:device_code"
)

// NewID returns an unguessable ID of 130 random bits.
func NewID() string { return rand.Text() }

// ValidID reports whether s has the form that 8.2 gives to IDs.
func ValidID(s string) bool { return spelledWith(s, idAlphabet, 256) }

const idAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

func spelledWith(s, alphabet string, longest int) bool {
	return s != "" && len(s) <= longest && strings.Trim(s, alphabet) == ""
}

// ParseURL parses a URL that the protocol exchanges, which must be HTTPS (3).
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Fragment != "" {
		return nil, fmt.Errorf("%q is not a plain HTTPS URL", raw)
	}
	return u, nil
}

// ParsePage parses a link that a person will be shown. It may have a fragment,
// and no space or control character, with which they could see another link
// than the one that was checked.
func ParsePage(link string) (*url.URL, error) {
	page, _, _ := strings.Cut(link, "#")
	if strings.ContainsFunc(link, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return nil, fmt.Errorf("%q is not a plain HTTPS URL", link)
	}
	return ParseURL(page)
}

// Domain returns a URL's host as organization.domain spells it: in lower case,
// with the port unless that is 443.
func Domain(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Host), ":443")
}

// Target returns a request URL as the htu claim spells it (RFC 9449, 4.2).
func Target(u *url.URL) string {
	path := u.EscapedPath()
	if path == "" {
		path = "/"
	}
	return "https://" + Domain(u) + path
}

// WellKnown returns where the metadata of an issuer or a resource is: the
// well-known path goes between its host and its own path (RFC 8414, 3.1).
func WellKnown(u *url.URL, wellKnownPath string) string {
	return "https://" + u.Host + wellKnownPath + strings.TrimSuffix(u.EscapedPath(), "/")
}

// Within reports whether host is parent or one of its subdomains.
func Within(host, parent string) bool {
	host, parent = strings.ToLower(host), strings.ToLower(parent)
	return host == parent || strings.HasSuffix(host, "."+parent)
}
