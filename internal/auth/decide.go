package auth

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/memory"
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
	// Resources and Actions are several names for one thing, such as a tool and
	// its service. A rule about any pair of them applies.
	Resources []string
	Actions   []string
	// Through names the tool that is used to reach the resources. Its rules can
	// deny, ask or count, and cannot allow: leave to read with a tool is not
	// leave to read every file.
	Through string
	// Free says that no allow is needed, though a deny still applies.
	Free          bool
	CorrelationID string
}

// Decision is the answer.
type Decision struct {
	Allowed          bool     `json:"allowed"`
	RequiresApproval bool     `json:"requires_approval"`
	Reason           string   `json:"reason,omitzero"`
	PolicyIDs        []string `json:"policy_ids,omitempty"`
	Actor            Identity `json:"actor"`

	counters []string // the counts that acting on it uses up
}

// Counted reports whether acting on it would use up a daily count.
func (d Decision) Counted() bool { return len(d.counters) > 0 }

// counts is how often each limited rule has been used by each actor on one day.
type counts struct {
	Day  string          `json:"day"`
	Used map[string]uint `json:"used"`
}

func (c counts) on(day time.Time) counts {
	if today := day.Format(time.DateOnly); c.Day != today {
		return counts{Day: today}
	}
	return c
}

// View is an actor and the rules as they are at one moment, for several
// decisions in a row. Do not keep it.
type View struct {
	auth   *Auth
	actor  Identity
	policy *policy
	now    func() time.Time
	err    error
}

// View reads what decisions about an actor need.
func (a *Auth) View(actorID string) *View {
	v := &View{auth: a, now: sync.OnceValue(a.now)}
	if v.actor, _, v.err = a.find(func(i Identity) bool { return i.ID == actorID }); v.err == nil {
		var err error
		v.policy, err = a.policy.Get()
		v.err = unavailable(err)
	}
	return v
}

// Check decides, and records nothing.
func (a *Auth) Check(r Request) (Decision, error) { return a.View(r.ActorID).Check(r) }

// Check decides about the view's actor, and records nothing.
func (v *View) Check(r Request) (Decision, error) {
	if v.err != nil || v.actor.Status != Active {
		return Decision{Reason: IdentityInactive, Actor: v.actor}, v.err
	}
	var err error
	d := v.policy.decide(v.actor, r, v.now, func(counter string) uint {
		c, e := v.auth.counts.Get()
		if e != nil {
			err = e
		}
		return c.on(v.now()).Used[counter]
	})
	if err != nil {
		return Decision{}, unavailable(err)
	}
	return d, nil
}

func (p *policy) decide(actor Identity, r Request, now func() time.Time, used func(counter string) uint) Decision {
	d := Decision{Reason: NotPermitted, Actor: actor}
	var through, folded []string
	if r.Through != "" {
		through = []string{r.Through}
	}
	throughActions := append([]string{Execute}, r.Actions...)
	if len(p.denies) > 0 {
		for _, resource := range r.Resources {
			folded = append(folded, memory.Fold(resource))
		}
		denies := matching(p.denies, actor, folded, r.Actions, now)
		if r.Through != "" {
			denies = append(denies, matching(p.denies, actor, []string{memory.Fold(r.Through)}, throughActions, now)...)
		}
		for _, c := range denies {
			d.PolicyIDs = append(d.PolicyIDs, c.name)
		}
		if len(denies) > 0 {
			return d
		}
	}

	allows := matching(p.allows, actor, r.Resources, r.Actions, now)
	ask := false
	if len(allows) == 0 && !r.Free {
		allows, ask = matching(p.allows, actor, r.Resources, []string{Propose}, now), true
		if len(allows) == 0 {
			return d
		}
	}
	// Each group must have a rule with uses left, if it has any rule.
	for _, group := range [][]*compiled{allows, matching(p.allows, actor, through, throughActions, now)} {
		open := len(group) == 0
		for _, c := range group {
			counter := c.name + " by " + actor.ID
			if c.maxPerDay != nil && used(counter) >= *c.maxPerDay {
				continue
			}
			if c.maxPerDay != nil && !slices.Contains(d.counters, counter) {
				d.counters = append(d.counters, counter)
			}
			open, ask, d.PolicyIDs = true, ask || c.ask, append(d.PolicyIDs, c.name)
		}
		if !open {
			return Decision{Reason: LimitReached, Actor: actor}
		}
	}
	d.Allowed, d.RequiresApproval, d.Reason, d.PolicyIDs = true, ask, "", slices.Compact(d.PolicyIDs)
	if ask {
		d.Reason = RequiresApproval
	}
	return d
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
	if d.Allowed {
		record.Result = Allowed
	}
	if err := a.Audit.Write(record); err != nil {
		return Decision{}, err
	}
	return d, nil
}

// Reserve uses up the daily counts of a request that is about to be carried
// out. It decides again, since another call may have taken the last one.
func (a *Auth) Reserve(r Request, earlier Decision) (Decision, error) {
	if len(earlier.counters) == 0 {
		return earlier, nil
	}
	a.reserving.Lock()
	defer a.reserving.Unlock()
	d, err := a.Check(r)
	if err != nil || !d.Allowed {
		return d, err
	}
	return d, a.count(d, func(n uint) uint { return n + 1 })
}

// Release gives back what Reserve took, for a call that did nothing.
func (a *Auth) Release(reserved Decision) error {
	return a.count(reserved, func(n uint) uint { return max(n, 1) - 1 })
}

func (a *Auth) count(d Decision, step func(uint) uint) error {
	if len(d.counters) == 0 {
		return nil
	}
	return a.counts.Update(func(c counts) error {
		c = c.on(a.now())
		next := counts{Day: c.Day, Used: map[string]uint{}}
		maps.Copy(next.Used, c.Used)
		for _, counter := range d.counters {
			next.Used[counter] = step(next.Used[counter])
		}
		return a.memory.WriteJSON(countsFile, next)
	})
}
