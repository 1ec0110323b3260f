package auth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

// policy is policy.json, indexed so that a decision costs the same among ten
// rules or ten thousand.
type policy struct {
	rules  []Rule
	allows ruleIndex
	// denies is keyed by folded resource, so that on a file system that ignores
	// case, another spelling of a path does not get past one.
	denies   ruleIndex
	paused   bool
	problems []string
}

type ruleIndex map[target][]*compiled

type target struct{ subject, resource string }

func parsePolicy(data []byte) (*policy, error) {
	var rules []Rule
	if err := memory.DecodeJSON(policyFile, data, &rules); err != nil {
		return nil, err
	}
	return index(rules), nil
}

func index(rules []Rule) *policy {
	p := &policy{rules: rules, allows: ruleIndex{}, denies: ruleIndex{}}
	for i, r := range rules {
		c, err := compile(r)
		if err != nil {
			p.problems = append(p.problems, fmt.Sprintf("%s, rule %d: %v, so %s", policyFile, i+1, err, c.inDoubt()))
		}
		switch {
		case c.deny:
			if p.paused = p.paused || r.ID == pauseRule; !knownAction(c.action) {
				c.action = "*"
			}
			t := target{r.Subject, memory.Fold(pattern(r.Resource))}
			p.denies[t] = append(p.denies[t], c)
		case err == nil:
			t := target{r.Subject, r.Resource}
			p.allows[t] = append(p.allows[t], c)
		}
	}
	return p
}

// about returns the rules about a request's resources, and those about the tool
// that it goes through, whatever their conditions. spell, unless nil, gives a
// resource as the index has it.
func (x ruleIndex) about(actor Identity, r Request, spell func(string) string) (direct, through []*compiled) {
	if len(x) == 0 {
		return nil, nil
	}
	subjects := actor.subjects()
	find := func(actions []string, resources ...string) (found []*compiled) {
		for _, resource := range resources {
			if spell != nil {
				resource = spell(resource)
			}
			for _, pattern := range covering(resource) {
				for _, subject := range subjects {
					for _, c := range x[target{subject, pattern}] {
						if (c.action == "*" || slices.Contains(actions, c.action)) && !slices.Contains(found, c) {
							found = append(found, c)
						}
					}
				}
			}
		}
		slices.SortFunc(found, func(a, b *compiled) int { return strings.Compare(a.name, b.name) })
		return found
	}
	if r.Through != "" {
		through = find(append([]string{Execute}, r.Actions...), r.Through)
	}
	return find(r.Actions, r.Resources...), through
}

// Rules returns the policy, and a line for each rule that is not understood.
func (a *Auth) Rules() (rules []Rule, problems []string, err error) {
	p, err := a.policy.Get()
	if err != nil {
		return nil, nil, unavailable(err)
	}
	for _, x := range []ruleIndex{p.allows, p.denies} {
		for _, c := range slices.Concat(slices.Collect(maps.Values(x))...) {
			if _, err := c.fits(nil, false); err != nil {
				problems = append(problems, fmt.Sprintf("%s, rule %s: %v, so %s", policyFile, c.name, err, c.inDoubt()))
			}
		}
	}
	slices.Sort(problems)
	return slices.Clone(p.rules), slices.Concat(p.problems, problems), nil
}

func (c *compiled) inDoubt() string {
	if c.deny {
		return "it denies whatever it might cover"
	}
	return "it grants nothing"
}

// Grant adds rules for an actor.
func (a *Auth) Grant(actor, by string, rules ...Rule) error {
	return a.rewrite(by, func(all []Rule) []Rule {
		for _, r := range rules {
			r.ID, r.Subject, r.Created, r.CreatedBy = id.New(addedRule), actor, time.Now().UTC(), by
			all = append(all, r)
		}
		return all
	})
}

// Withdraw removes the rules that match.
func (a *Auth) Withdraw(by string, match func(Rule) bool) error {
	return a.rewrite(by, func(all []Rule) []Rule { return slices.DeleteFunc(all, match) })
}

// Disown withdraws what was allowed for a source of tools, so that a later one
// of its name inherits nothing. Denies do no harm, and stay.
func (a *Auth) Disown(by, source string, origins ...string) error {
	err := a.Withdraw(by, func(r Rule) bool {
		return r.Effect == Allow && r.Resource == "external:"+source || r.allowsToolOf(source)
	})
	flows, unread := a.Flows()
	for _, f := range flows {
		if slices.Contains(origins, f.Source) || slices.Contains(origins, f.Destination) {
			err = errors.Join(err, a.RevokeFlow(f.ID, by))
		}
	}
	return errors.Join(err, unread)
}

func (a *Auth) rewrite(by string, change func([]Rule) []Rule) error {
	return a.policy.Update(func(p *policy) error {
		if err := a.writeSealed(policyFile, change(slices.Clone(p.rules))); err != nil {
			return err
		}
		return a.Audit.Append(Record{Event: "policy.changed", ActorID: by, Action: "configure", Resource: "system:policy", Result: Completed})
	})
}
