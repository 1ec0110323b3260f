package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// IssueFor makes a token with which one instance acts as its agent.
func (a *Auth) IssueFor(actor, instance string) (string, error) {
	return a.Issue(actor + "/" + instance)
}

// Dismiss ends every token of an instance.
func (a *Auth) Dismiss(instance string) error {
	return a.credentials.Update(func(all map[string]string) error {
		rest := maps.Clone(all)
		maps.DeleteFunc(rest, func(_, holder string) bool { return strings.HasSuffix(holder, "/"+instance) })
		if len(rest) == len(all) {
			return nil
		}
		return a.writeSealed(credentialsFile, rest)
	})
}

// SetTypeRules replaces, in one step, the rules that an agent has from its type.
func (a *Auth) SetTypeRules(actor, by string, rules []Rule) error {
	prefix := "type_" + actor + "."
	return a.rewrite(by, func(all []Rule) []Rule {
		all = slices.DeleteFunc(all, func(r Rule) bool { return strings.HasPrefix(r.ID, prefix) })
		for i, r := range rules {
			r.ID, r.Subject, r.Created, r.CreatedBy = fmt.Sprint(prefix, i+1), actor, time.Now().UTC(), by
			all = append(all, r)
		}
		return all
	})
}
