package company

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

// browserScope can stand for everything that an account can do on the website.
// satchel does not browse, so it never asks for it.
const browserScope = pap.ScopeBrowser

// refusesScope says why a sign-in may not ask for a scope, or returns nil. Domains
// of one company share its tokens, so the settings of each of them count.
func (c *company) refusesScope(scope string) error {
	name := plain.Brief(scope, 80)
	if scope == browserScope {
		return problem.New(problem.NotPermitted, "satchel does not browse, so it never asks for %s", name)
	}
	hinted, changes := false, true
	if v := c.current.Load(); v != nil {
		_, hinted = v.company.Document.Auth.ScopeHints[scope]
		changes = v.changes(scope)
	}
	for _, d := range c.domains() {
		settings := d.record().Settings
		switch listed := slices.Contains(settings.AllowedScopes, scope); {
		case !listed && len(settings.AllowedScopes) > 0:
			return problem.New(problem.NotPermitted, "the owner has not allowed the scope %s at %s; `satchel company set %[2]s --scope SCOPE...` says which are", name, d.name)
		case settings.ReadOnly && changes && hinted:
			return d.readOnly(fmt.Sprintf("the scope %s, which changes things, is not asked for", name))
		case settings.ReadOnly && changes && !listed:
			return problem.New(problem.NotPermitted, "%s does not say whether the scope %s changes things, and %s is read-only; if it only reads, allow it with `satchel company set %[3]s --scope %[2]s`", c.domain, name, d.name)
		}
	}
	return nil
}

// checkReadOnly keeps an agent from having the company's agent do what a read-only connection leaves out.
func (s *session) checkReadOnly() error {
	if !s.record().ReadOnly {
		return nil
	}
	for _, scope := range s.client.Scopes() {
		if s.v.changes(scope) && s.refusesScope(scope) != nil {
			return problem.New(problem.NotPermitted, "%s is read-only, and its agent could change things with the scope %s, so nothing was sent; `satchel company logout %s` and a new sign-in give that scope up",
				s.name, plain.Brief(scope, 80), s.address(s.label))
		}
	}
	return nil
}

// changes reports whether a scope may change things, as any does unless the company says otherwise (4.7).
func (v *verification) changes(scope string) bool {
	return v.company.Hint(scope).Changes != pap.ChangesNone
}

// defaultScopes are those that the company's tools use, as far as the connection
// allows. For an agent that named none, they are those that only read, if any do.
func (s *session) defaultScopes(byOwner bool) ([]string, error) {
	scopes := slices.Clone(s.record().AllowedScopes)
	if len(scopes) == 0 {
		for _, api := range s.v.APIs {
			for _, op := range api.Operations {
				scopes = append(scopes, op.Scopes...)
			}
		}
	}
	if len(scopes) == 0 {
		scopes = slices.Collect(maps.Keys(s.v.Scopes))
	}
	slices.Sort(scopes)
	why := error(problem.New(problem.Invalid, "%s names no scope; give one with --scope", s.domain))
	scopes = slices.DeleteFunc(slices.Compact(scopes), func(scope string) bool {
		refused := s.refusesScope(scope)
		if refused != nil {
			why = refused
		}
		return refused != nil
	})
	if reading := slices.DeleteFunc(slices.Clone(scopes), s.v.changes); !byOwner && len(reading) > 0 {
		return reading, nil
	}
	if len(scopes) == 0 {
		return nil, why
	}
	return scopes, nil
}
