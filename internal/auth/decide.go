package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/plain"
)

// Why a request is refused or must wait.
const (
	NotPermitted     = "not_permitted"
	RequiresApproval = "requires_approval"
	IdentityInactive = "identity_inactive"
	LimitReached     = "limit_reached"
)

// Request asks whether an actor may do something.
type Request struct {
	ActorID string
	// Callers are the agents that handed the work on to it. It may do only what they all may.
	Callers []string
	// Resources and Actions are several names for one thing, such as a tool and
	// its service. A rule about any pair of them applies.
	Resources []string
	Actions   []string
	// Through names the tool that is used to reach the resources. Its rules can
	// deny, ask or limit, and cannot allow: leave to read with a tool is not
	// leave to read every file.
	Through string
	// Free says that no allow is needed, though a deny still applies.
	Free bool
	// Args is the call's arguments. With none, the question is whether some call could be allowed.
	Args          jsontext.Value
	CorrelationID string
}

// Decision is the answer.
type Decision struct {
	Allowed          bool   `json:"allowed"`
	RequiresApproval bool   `json:"requires_approval"`
	Reason           string `json:"reason,omitzero"`
	// PolicyIDs names the rules that decided.
	PolicyIDs []string `json:"policy_ids,omitempty"`
	// Faults names conditions that could not be evaluated.
	Faults []string `json:"faults,omitempty"`
	// Actor is the one that was asked about, or the caller that is refused.
	Actor Identity `json:"actor"`

	// Proposed says that it asks only because no rule about it exists, so a grant would end the asking.
	Proposed bool `json:"-"`
	// Budgets are the limits that money spent on it must keep to.
	Budgets  []Budget `json:"-"`
	counters []string // the counts that acting on it uses up
}

// Counted reports whether acting on it would use up a daily count.
func (d Decision) Counted() bool { return len(d.counters) > 0 }

// Budget is a limit on what one actor spends on a rule's resource.
type Budget struct {
	money.Limit
	ActorID, Resource string
}

// View is an actor, its callers and the rules as they are at one moment, for
// several decisions in a row. Do not keep it.
type View struct {
	auth   *Auth
	actors []Identity
	policy *policy
	now    func() time.Time
	err    error
}

// View reads what decisions about an actor need.
func (a *Auth) View(actorID string, callers ...string) *View {
	all, identitiesErr := a.identities.Get()
	p, policyErr := a.policy.Get()
	v := &View{auth: a, policy: p, now: sync.OnceValue(a.now), err: unavailable(errors.Join(identitiesErr, policyErr))}
	for _, wanted := range append([]string{actorID}, callers...) {
		actor := Identity{ID: wanted}
		if i := slices.IndexFunc(all, func(i Identity) bool { return i.ID == wanted }); i >= 0 {
			actor = all[i]
		}
		v.actors = append(v.actors, actor)
	}
	return v
}

// Actor returns the identity that the view is of.
func (v *View) Actor() Identity { return v.actors[0] }

// Check decides, and records nothing.
func (a *Auth) Check(r Request) (Decision, error) { return a.View(r.ActorID, r.Callers...).Check(r) }

// Check decides about the view's actors, and records nothing.
func (v *View) Check(r Request) (Decision, error) {
	if v.err != nil {
		return Decision{}, v.err
	}
	var err error
	used := func(counter string) uint {
		c, e := v.auth.counts.Get()
		if e != nil {
			err = e
		}
		return c.on(v.now()).Used[counter]
	}
	all := Decision{Allowed: true, Actor: v.actors[0], Proposed: len(v.actors) == 1}
	for _, actor := range v.actors {
		d := v.policy.decide(actor, r, v.now, used)
		if err != nil {
			return Decision{}, unavailable(err)
		}
		if !d.Allowed {
			return d, nil
		}
		if all.Proposed = all.Proposed && d.Proposed; d.RequiresApproval {
			all.RequiresApproval, all.Reason = true, RequiresApproval
		}
		all.PolicyIDs, all.Faults = append(all.PolicyIDs, d.PolicyIDs...), append(all.Faults, d.Faults...)
		all.Budgets, all.counters = append(all.Budgets, d.Budgets...), append(all.counters, d.counters...)
	}
	return all, nil
}

func (p *policy) decide(actor Identity, r Request, now func() time.Time, used func(counter string) uint) Decision {
	d := Decision{Reason: NotPermitted, Actor: actor}
	if actor.Status != Active {
		d.Reason = IdentityInactive
		return d
	}
	applying := func(rules []*compiled) []*compiled {
		return slices.DeleteFunc(slices.Clone(rules), func(c *compiled) bool { return !d.applies(c, r.Args, now) })
	}
	if denies := applying(slices.Concat(p.denies.about(actor, r, memory.Fold))); len(denies) > 0 {
		d.PolicyIDs = namesOf(denies)
		return d
	}

	allows, through := p.allows.about(actor, r, nil)
	if len(allows) == 0 && !r.Free {
		allows, _ = p.allows.about(actor, Request{Resources: r.Resources, Actions: []string{Propose}}, nil)
		d.Proposed = true
	}
	held, heldThrough := applying(allows), applying(through)
	if len(held) == 0 && !r.Free || len(heldThrough) == 0 && len(through) > 0 {
		d.PolicyIDs = namesOf(slices.Concat(allows, through)) // those whose conditions are not met
		return d
	}
	binding, ask := stillBinding(allows, held, r.Actions[0], now)
	held = slices.Concat(held, heldThrough, binding)
	for _, c := range held {
		if counter := c.counter(actor); c.MaxPerDay != nil && used(counter) >= *c.MaxPerDay {
			d.Reason, d.PolicyIDs = LimitReached, []string{c.name}
			return d
		} else if c.MaxPerDay != nil && !slices.Contains(d.counters, counter) {
			d.counters = append(d.counters, counter)
		}
		for _, limit := range c.Spend {
			d.Budgets = append(d.Budgets, Budget{Limit: limit, ActorID: actor.ID, Resource: c.resource})
		}
		ask = ask || c.RequiresApproval
	}
	d.Allowed, d.RequiresApproval, d.Proposed, d.Reason, d.PolicyIDs = true, ask || d.Proposed, d.Proposed && !ask, "", namesOf(held)
	return d
}

// stillBinding returns the allows whose conditions are not met, and that restrict
// a call which rules on other resources allow. Otherwise a grant's end would lift
// its limits, and a condition on one tool would mean nothing under its service's grant.
func stillBinding(allows, held []*compiled, action string, now func() time.Time) (binding []*compiled, ask bool) {
	if len(held) == 0 || len(held) == len(allows) {
		return nil, false
	}
	for _, c := range allows {
		if slices.ContainsFunc(held, func(h *compiled) bool { return h.resource == c.resource }) {
			continue
		}
		lapsed := !c.inTime(now)
		narrowest := !slices.ContainsFunc(held, func(h *compiled) bool { return !wider(h.resource, c.resource) })
		asks := narrowest && (!lapsed || action != "read")
		if ask = ask || asks; asks || lapsed && (c.MaxPerDay != nil || len(c.Spend) > 0) {
			binding = append(binding, c)
		}
	}
	return binding, ask
}

// wider compares the resources of two rules that are about one call.
func wider(a, b string) bool {
	return Covers(a, strings.TrimSuffix(b, "/*")) || strings.HasPrefix(a, "external:") && strings.HasPrefix(b, "tool:") && b != "tool:*"
}

// applies tests a rule's conditions. One that cannot be evaluated grants nothing, and denies.
func (d *Decision) applies(c *compiled, args jsontext.Value, now func() time.Time) bool {
	if !c.inTime(now) {
		return false
	}
	fits, err := c.fits(args, !c.deny)
	if err != nil {
		d.Faults = append(d.Faults, fmt.Sprintf("the condition of rule %s failed: %s", c.name, plain.Brief(err.Error(), 200)))
		return c.deny
	}
	return fits
}

func namesOf(rules []*compiled) []string {
	names := make([]string, len(rules))
	for i, c := range rules {
		names[i] = c.name
	}
	return slices.Compact(names)
}

// Authorize decides, and writes the decision to the audit log. If it cannot
// write, it allows nothing.
func (a *Auth) Authorize(r Request) (Decision, error) {
	d, err := a.Check(r)
	if err != nil {
		return d, err
	}
	record := Record{Event: "auth.authorized", ActorID: r.ActorID, Action: r.Actions[0], Resource: r.Through, Result: Denied, Reason: d.Reason, CorrelationID: r.CorrelationID}
	if len(r.Resources) > 0 {
		record.Resource = r.Resources[0]
	}
	if len(d.PolicyIDs) > 0 {
		record.Details.Rule = d.PolicyIDs[0]
	}
	if d.Allowed {
		record.Result = Allowed
	}
	if err := a.Audit.Write(record); err != nil {
		return Decision{}, err
	}
	return d, nil
}
