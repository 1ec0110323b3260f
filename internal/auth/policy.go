package auth

import (
	"fmt"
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
	allows map[target][]*compiled
	// denies is keyed by folded resource, so that on a file system that ignores
	// case, another spelling of a path does not get past one.
	denies   map[target][]*compiled
	problems []string
}

type target struct{ subject, resource string }

func parsePolicy(data []byte) (*policy, error) {
	var rules []Rule
	if err := memory.DecodeJSON(policyFile, data, &rules); err != nil {
		return nil, err
	}
	return index(rules), nil
}

func index(rules []Rule) *policy {
	p := &policy{rules: rules, allows: map[target][]*compiled{}, denies: map[target][]*compiled{}}
	for i, r := range rules {
		c, err := compile(r)
		if err != nil {
			consequence := "it grants nothing"
			if c.deny {
				consequence = "it denies whatever it might cover"
			}
			p.problems = append(p.problems, fmt.Sprintf("%s, rule %d: %v, so %s", policyFile, i+1, err, consequence))
		}
		switch {
		case c.deny:
			if !knownAction(c.action) {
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

// matching returns the rules in an index that are about this actor and one of
// these resources and actions, and whose time window holds.
func matching(rules map[target][]*compiled, actor Identity, resources, actions []string, now func() time.Time) []*compiled {
	if len(rules) == 0 {
		return nil
	}
	var found []*compiled
	subjects := [...]string{actor.ID, "type:" + actor.Type, "*"}
	for _, resource := range resources {
		for _, pattern := range covering(resource) {
			for _, subject := range subjects {
				for _, c := range rules[target{subject, pattern}] {
					if (c.action == "*" || slices.Contains(actions, c.action)) && (c.window == nil || c.window.holds(now())) && !slices.Contains(found, c) {
						found = append(found, c)
					}
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b *compiled) int { return strings.Compare(a.name, b.name) })
	return found
}

// Rules returns the policy, and a line for each rule that is not understood.
func (a *Auth) Rules() (rules []Rule, problems []string, err error) {
	p, err := a.policy.Get()
	if err != nil {
		return nil, nil, unavailable(err)
	}
	return slices.Clone(p.rules), p.problems, nil
}

// Grant adds rules for an actor.
func (a *Auth) Grant(actor, by string, rules ...Rule) error {
	return a.rewrite(by, func(all []Rule) []Rule {
		for _, r := range rules {
			r.ID, r.Subject, r.Created, r.CreatedBy = id.New("rule"), actor, time.Now().UTC(), by
			all = append(all, r)
		}
		return all
	})
}

// Withdraw removes the rules that match.
func (a *Auth) Withdraw(by string, match func(Rule) bool) error {
	return a.rewrite(by, func(all []Rule) []Rule { return slices.DeleteFunc(all, match) })
}

func (a *Auth) rewrite(by string, change func([]Rule) []Rule) error {
	return a.policy.Update(func(p *policy) error {
		if err := a.writeSealed(policyFile, change(slices.Clone(p.rules))); err != nil {
			return err
		}
		return a.Audit.Append(Record{Event: "policy.changed", ActorID: by, Action: "configure", Resource: "system:policy", Result: Completed})
	})
}
