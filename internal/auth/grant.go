package auth

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// The levels of a grant.
const (
	Off  = "off"
	Read = "read"
	Ask  = "ask"
	Full = "full"
)

// The rules of one grant have IDs that differ only after a dot.
const (
	readOnlySuffix = ".read-only"
	fenceSuffix    = ".fence-"
)

// addedRule starts the ID of a rule that satchel added, and no level did.
const addedRule = "rule"

// Level is how far an actor may go with a resource: a shorthand for a few rules.
type Level struct {
	Resource string `json:"resource"`
	Level    string `json:"level"`
	// Conditions narrow what it allows; for Off, when it denies.
	Conditions Conditions `json:"conditions,omitzero"`
}

// changes returns the actions other than read that apply to a resource.
func changes(resource string) []string {
	switch family, _, _ := strings.Cut(resource, ":"); family {
	case "memory":
		return []string{"write", "delete"}
	case "external":
		return []string{"send", "spend"}
	}
	return []string{"write", "delete", "send", "spend"}
}

func (l Level) rules() (rules []Rule, err error) {
	grant := id.New("grant")
	add := func(suffix, effect, action string, c Conditions) {
		rules = append(rules, Rule{ID: grant + suffix, Resource: l.Resource, Action: action, Effect: effect, Conditions: c.encode()})
	}
	asking := l.Conditions
	asking.RequiresApproval = true
	switch {
	case l.Level == Off:
		add("", Deny, "*", l.Conditions)
	case l.Level == Read:
		add(readOnlySuffix, Allow, "read", l.Conditions)
	case l.Level == Ask && strings.HasPrefix(l.Resource, "tool:"):
		add("", Allow, "*", asking)
	case l.Level == Ask:
		add(".read", Allow, "read", l.Conditions)
		for _, action := range changes(l.Resource) {
			add("."+action, Allow, action, asking)
		}
	case l.Level == Full:
		add("", Allow, "*", l.Conditions)
	default:
		return nil, problem.New(problem.Invalid, "the level must be off, read, ask or full")
	}
	probe := rules[0]
	probe.Subject = "*"
	c, err := compile(probe)
	if err == nil {
		_, err = c.fits(nil, false)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "this cannot be granted: %w", err)
	}
	return rules, nil
}

// SetLevel replaces an actor's rules on a resource with those of a level, and returns them.
func (a *Auth) SetLevel(actor Identity, by string, l Level) ([]Rule, error) {
	if actor.Type == Owner {
		return nil, problem.New(problem.Invalid, "the owner needs no grant; name an agent or a client")
	}
	rules, err := l.rules()
	if err != nil {
		return nil, err
	}
	for i := range rules {
		rules[i].Subject, rules[i].Created, rules[i].CreatedBy = actor.ID, time.Now().UTC(), by
	}
	return rules, a.rewrite(by, func(all []Rule) []Rule {
		all = without(all, actor.ID, l.Resource)
		// The owner means it: a tool that came allowed with the service, or with an answer, is not a narrower grant.
		if service, isService := strings.CutPrefix(l.Resource, "external:"); isService && l.Level == Read {
			all = slices.DeleteFunc(all, func(r Rule) bool {
				return r.Subject == actor.ID && r.allowsToolOf(service) && strings.HasPrefix(r.ID, addedRule+"_")
			})
		}
		return fence(append(all, rules...), actor)
	})
}

// RemoveLevel removes an actor's rules on a resource, or with "" on every resource.
// The allows on a service's tools go with it, since its limits do.
func (a *Auth) RemoveLevel(actor Identity, by, resource string) error {
	all, _, err := a.Rules()
	if err != nil {
		return err
	}
	service, isService := strings.CutPrefix(resource, "external:")
	rest := func(all []Rule) []Rule {
		return slices.DeleteFunc(without(all, actor.ID, resource), func(r Rule) bool {
			return isService && r.Subject == actor.ID && r.allowsToolOf(service)
		})
	}
	if actor.Type == Owner || len(rest(slices.Clone(all))) == len(all) {
		return problem.New(problem.NotFound, "%s has no grant on %s; `satchel grants %[1]s` lists those that it has", actor.Name, cmp.Or(resource, "anything"))
	}
	return a.rewrite(by, func(all []Rule) []Rule { return fence(rest(all), actor) })
}

// without takes a path with and without /* for the same: which it was granted with depends on what was there then.
func without(rules []Rule, actorID, resource string) []Rule {
	same := func(other string) bool {
		return other == resource || strings.HasPrefix(other, "memory:") && strings.TrimSuffix(other, "/*") == strings.TrimSuffix(resource, "/*")
	}
	return slices.DeleteFunc(rules, func(r Rule) bool { return r.Subject == actorID && (resource == "" || same(r.Resource)) })
}

// fence makes each of an actor's read-only grants hold, with denies, where a
// wider rule allows more. Rules have no precedence, so only a deny can; and a
// deny everywhere would shut out a narrower grant that allows more.
func fence(rules []Rule, actor Identity) []Rule {
	rules = slices.DeleteFunc(rules, func(r Rule) bool { return r.Subject == actor.ID && strings.Contains(r.ID, fenceSuffix) })
	for _, readOnly := range slices.Clone(rules) {
		grant, isReadOnly := strings.CutSuffix(readOnly.ID, readOnlySuffix)
		if !isReadOnly || readOnly.Subject != actor.ID {
			continue
		}
		wider := func(r Rule) bool {
			return r.Effect == Allow && r.Action != "read" && actor.Is(r.Subject) && Covers(r.Resource, strings.TrimSuffix(readOnly.Resource, "/*"))
		}
		// A tool is also reached through its service, or through the paths that it is given.
		if strings.HasPrefix(readOnly.Resource, "tool:") || slices.ContainsFunc(rules, wider) {
			c, _ := parseConditions(readOnly.Conditions, false) // in doubt, it denies at all times
			for _, action := range changes(readOnly.Resource) {
				rules = append(rules, Rule{
					ID: grant + fenceSuffix + action, Subject: actor.ID, Resource: readOnly.Resource, Action: action, Effect: Deny,
					Conditions: Conditions{Window: c.Window, Until: c.Until}.encode(),
				})
			}
		}
	}
	return rules
}

// Limited reports whether the owner has shut an actor out of a resource, or set a limit
// on it, in a rule that SetLevel would replace. Having to ask is a level, and no limit.
func (a *Auth) Limited(actorID, resource string) (bool, error) {
	all, _, err := a.Rules()
	return slices.ContainsFunc(all, func(r Rule) bool {
		if r.Subject != actorID || r.Resource != resource || strings.Contains(r.ID, fenceSuffix) {
			return false
		}
		c, unknown := parseConditions(r.Conditions, false)
		c.RequiresApproval = false
		return r.Effect != Allow || unknown != nil || c.encode() != nil
	}), err
}

// Covers reports whether a rule's resource covers another.
func Covers(pattern, resource string) bool { return slices.Contains(covering(resource), pattern) }

// Overriding returns the wider rules that keep a level from being all that it
// says: those that deny, or that ask. service is that of a tool, or "".
func (a *Auth) Overriding(actor Identity, l Level, service string) ([]Rule, error) {
	all, _, err := a.Rules()
	return slices.DeleteFunc(all, func(r Rule) bool {
		c, _ := compile(r) // one that is not understood still denies
		stricter := c.deny && (l.Level != Read || r.Action == "*" || r.Action == "read") || c.RequiresApproval && l.Level == Full
		wider := Covers(r.Resource, strings.TrimSuffix(l.Resource, "/*")) || service != "" && Covers(r.Resource, service)
		return l.Level == Off || !stricter || !wider || !actor.Is(r.Subject) || r.Resource == l.Resource
	}), err
}
