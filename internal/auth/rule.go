package auth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The effects of a rule.
const (
	Allow = "allow"
	Deny  = "deny"
)

// Actions that are not a tool's effect.
const (
	// Execute matches any use of a tool or service, whatever its effect.
	Execute = "execute"
	// Propose lets an actor ask the owner for what no other rule decides. It
	// is weaker than an allow with requires_approval, which asks even where
	// another rule allows.
	Propose = "propose"
)

// Rule is one rule of policy.json.
type Rule struct {
	ID         string         `json:"id,omitzero"`
	Subject    string         `json:"subject"`
	Resource   string         `json:"resource"`
	Action     string         `json:"action"`
	Effect     string         `json:"effect"`
	Conditions jsontext.Value `json:"conditions,omitzero"`
	Created    time.Time      `json:"created,omitzero"`
	CreatedBy  string         `json:"created_by,omitzero"`
	// Unknown keeps members that this version does not know, for when the file is rewritten.
	Unknown map[string]jsontext.Value `json:",embed"`
}

func (r Rule) allowsToolOf(source string) bool {
	return r.Effect == Allow && strings.HasPrefix(r.Resource+"_", "tool:"+source+"_")
}

// Allowing returns a rule for each action on a resource, for Add or Grant.
func Allowing(resource string, actions ...string) []Rule {
	var rules []Rule
	for _, action := range actions {
		rules = append(rules, Rule{Resource: resource, Action: action, Effect: Allow})
	}
	return rules
}

// compiled is a rule that is ready to match.
type compiled struct {
	// name is its ID, or else what it says.
	name             string
	resource, action string
	deny             bool
	conditions
}

// counter names an actor's uses of the rule. The rules of one grant share it.
func (c *compiled) counter(actor Identity) string {
	name := c.name
	if strings.HasPrefix(name, "grant_") {
		name, _, _ = strings.Cut(name, ".")
	}
	return name + " by " + actor.ID
}

// Name returns the rule's ID, or what it says if it has none.
func (r Rule) Name() string {
	if r.ID != "" {
		return r.ID
	}
	return strings.Join([]string{r.Effect, r.Subject, r.Action, r.Resource}, " ")
}

// compile returns what it cannot understand as an error. The rule that comes
// with an error has no conditions, which is right for a deny: in doubt, it applies.
func compile(r Rule) (c *compiled, err error) {
	c = &compiled{name: r.Name(), resource: r.Resource, action: r.Action, deny: r.Effect != Allow}
	if err = r.check(); err == nil {
		c.conditions, err = parseConditions(r.Conditions, c.deny)
	}
	return c, err
}

func (r Rule) check() error {
	family, _, _ := strings.Cut(r.Resource, ":")
	switch {
	case len(r.Unknown) > 0:
		return fmt.Errorf("it has unknown members: %s", strings.Join(slices.Sorted(maps.Keys(r.Unknown)), ", "))
	case r.Effect != Allow && r.Effect != Deny:
		return fmt.Errorf("its effect %q is neither allow nor deny", r.Effect)
	case r.Subject == "":
		return errors.New("it has no subject")
	case !slices.Contains([]string{"*", "memory", "tool", "system", "external"}, family) || pattern(r.Resource) != r.Resource:
		return fmt.Errorf("its resource %q is not memory:/PATH, tool:NAME, external:SERVICE or system:NAME; * may stand alone, or at the end after a slash or colon", r.Resource)
	case !knownAction(r.Action):
		return fmt.Errorf("its action %q is not known", r.Action)
	}
	return nil
}

func knownAction(action string) bool {
	return slices.Contains([]string{"*", "read", "write", "delete", "send", "spend", Execute, Propose, "delegate", "approve", "configure"}, action)
}

// pattern returns a valid resource as it is, and for one with a misplaced
// wildcard, the narrowest valid one that covers whatever was meant.
func pattern(resource string) string {
	before, _, wild := strings.Cut(resource, "*")
	if !wild {
		return resource
	}
	return before[:strings.LastIndexAny(before, "/:")+1] + "*"
}

// covering returns every pattern that covers a resource. A pattern that ends
// in /* also covers the path before it.
func covering(resource string) []string {
	patterns := append(make([]string, 0, 8), "*", resource, resource+"/*")
	for i := range len(resource) {
		if resource[i] == '/' || resource[i] == ':' {
			patterns = append(patterns, resource[:i+1]+"*")
		}
	}
	return patterns
}
