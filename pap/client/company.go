package client

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// Company is what discovery found and verified.
type Company struct {
	// Domain is the host that served poppy.json, with its port unless that is 443.
	Domain string
	// Identifier is the issuer, or the domain's origin if there is none (3.2).
	Identifier string
	// Version is what the agent declares in Poppy-Version.
	Version  string
	Document pap.Document
	Resource pap.ResourceMetadata
	// Issuer is nil for a company that has none.
	Issuer *pap.IssuerMetadata
	// FreshUntil is when the first of the documents goes stale, as its
	// Cache-Control says, between a minute and an hour after FetchedAt.
	FetchedAt, FreshUntil time.Time
}

func (c *Company) origin() string { return "https://" + c.Domain }

// isOrigin compares as 3.2 says: exactly, but for the case of the host.
func (c *Company) isOrigin(resource string) bool {
	host, ok := strings.CutPrefix(resource, "https://")
	return ok && strings.EqualFold(host, c.Domain)
}

// owns reports whether a URL is on the domain, on its issuer's host, or under either.
func (c *Company) owns(u *url.URL) bool {
	return slices.ContainsFunc([]string{c.origin(), c.Identifier}, func(own string) bool {
		o, err := url.Parse(own)
		return err == nil && pap.Within(u.Hostname(), o.Hostname())
	})
}

// names reports whether poppy.json has an API or a conversation endpoint on a URL's host.
func (c *Company) names(u *url.URL) bool {
	there := func(listed string) bool {
		l, err := pap.ParseURL(listed)
		return err == nil && pap.Domain(l) == pap.Domain(u)
	}
	return slices.ContainsFunc(c.Document.APIs, func(api pap.API) bool { return there(api.URL) }) ||
		slices.ContainsFunc(c.Document.Conversations(), func(p pap.AgentProtocol) bool { return there(p.Endpoint) })
}

// Scopes returns the scopes that the company's documents name, each with its
// description if it has one. offline_access is left out: it grants nothing.
func (c *Company) Scopes() map[string]string {
	scopes := map[string]string{}
	if c.Issuer == nil {
		return scopes
	}
	for _, name := range slices.Concat(c.Resource.Scopes, c.Issuer.Scopes) {
		scopes[name] = ""
	}
	maps.Copy(scopes, c.Document.Auth.Scopes)
	delete(scopes, offlineAccess)
	return scopes
}

// Hint returns what the company claims of a scope (4.7). Where it claims
// nothing, or something of a later version, the worst is assumed.
func (c *Company) Hint(scope string) pap.ScopeHint {
	hint, given := c.Document.Auth.ScopeHints[scope]
	if web := c.Document.Web; !given || scope == pap.ScopeBrowser && web != nil && web.Unscoped {
		return pap.ScopeHint{Changes: pap.ChangesIrreversible, PersonalData: true}
	}
	if hint.Changes != pap.ChangesNone && hint.Changes != pap.ChangesReversible {
		hint.Changes = pap.ChangesIrreversible
	}
	return hint
}

// SignIns reports which kinds of sign-in the company offers. Prefer Direct (4).
func (c *Company) SignIns() (direct, device bool) {
	if c.Issuer == nil || c.Document.Auth.Disabled {
		return false, false
	}
	return c.Issuer.Offers(pap.GrantCode), c.Issuer.Offers(pap.GrantDevice)
}

// CanSignIn returns why neither kind of sign-in is possible, or nil.
func (c *Company) CanSignIn() error {
	switch direct, device := c.SignIns(); {
	case direct || device:
		return nil
	case c.Issuer != nil && !c.Document.Auth.Disabled && c.Document.Extensions["mediated-sign-in"] != nil:
		return fmt.Errorf("%s offers only Mediated Sign-In, which would hand your password to the agent", c.Domain)
	}
	return fmt.Errorf("%s offers no sign-in to personal agents", c.Domain)
}

// joinEndpoint returns "" if no browser can join.
func (c *Company) joinEndpoint() string {
	if web := c.Document.Web; web != nil && !web.Disabled {
		return web.BrowserSessionEndpoint
	}
	return ""
}
