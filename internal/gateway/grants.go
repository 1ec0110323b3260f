package gateway

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// Rule is a rule of the policy, with its subject's name.
type Rule struct {
	auth.Rule
	Actor string `json:"actor"`
}

func (g *Gateway) named(rules []auth.Rule) []Rule {
	identities, _ := g.Auth.Identities() // without them, a rule shows its subject
	named := make([]Rule, len(rules))
	for i, r := range rules {
		named[i] = Rule{Rule: r, Actor: r.Subject}
		if j := slices.IndexFunc(identities, func(i auth.Identity) bool { return i.ID == r.Subject }); j >= 0 {
			named[i].Actor = identities[j].Name
		}
	}
	return named
}

func (g *Gateway) listRules(r *request) (any, error) {
	rules, problems, err := g.Auth.Rules()
	if name := r.URL.Query().Get("actor"); name != "" && err == nil {
		var actor auth.Identity
		actor, err = g.Auth.Named(name)
		rules = slices.DeleteFunc(rules, func(r auth.Rule) bool { return !actor.Is(r.Subject) })
	}
	return List[Rule]{Items: g.named(rules), Warnings: problems}, err
}

func (g *Gateway) grant(r *request) (any, error) {
	var body auth.Level
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	actor, err := g.Auth.Named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	var notes []string
	if body.Resource, notes, err = g.resource(r, body.Resource, body.Level); err != nil {
		return nil, err
	}
	rules, err := g.Auth.SetLevel(actor, r.actor.ID, body)
	if err != nil {
		return nil, err
	}
	wider, err := g.Auth.Overriding(actor, body, g.serviceOf(body.Resource))
	for _, rule := range wider {
		notes = append(notes, fmt.Sprintf("the rule %s on %s still applies, and the stricter rule wins", rule.Name(), rule.Resource))
	}
	return List[Rule]{Items: g.named(rules), Warnings: notes}, err
}

// serviceOf returns the resource that a tool is also reached through, or "".
func (g *Gateway) serviceOf(resource string) string {
	if name, isTool := strings.CutPrefix(resource, "tool:"); isTool {
		if source, ok := g.Actions.SourceOf(name); ok {
			return "external:" + source.ID
		}
	}
	return ""
}

// resource spells a resource as calls will. A rule on a misspelt one would
// do nothing, while the owner believed that it did.
func (g *Gateway) resource(r *request, text, level string) (resource string, notes []string, err error) {
	switch family, name, _ := strings.Cut(text, ":"); {
	case name == "*" || name == "/*" || name == "/agents/*":
	case family == "memory":
		name, below := strings.CutSuffix(name, "/*")
		at, err := g.Memory.Find(name)
		if err != nil {
			return "", nil, problem.New(problem.Invalid, "%s", err.Error())
		}
		// A directory alone would cover its listing and none of its files. What is not there yet may become
		// one. With /* it is covered either way, so that is left off only where it could not let more through.
		absent := !g.Memory.Has(at)
		mayBeDir := absent && (path.Ext(name) == "" || level != auth.Full)
		if text = "memory:/" + at.String(); below || strings.HasSuffix(name, "/") || g.Memory.IsDir(at) || mayBeDir {
			text += "/*"
		}
		if absent {
			notes = append(notes, fmt.Sprintf("nothing is at %s yet; check its spelling", at))
		}
	case strings.HasPrefix(text, workflow.WebhookResource):
	case family == "external":
		if _, ok := g.Actions.SourceOf(name + "_"); !ok {
			notes = append(notes, fmt.Sprintf("nothing is named %q yet, so this has no effect for now", name))
		}
	case family == "tool":
		if _, err := g.Actions.Explain(r.Context(), r.actor.ID, name, nil); problem.Is(err, problem.NotFound) {
			notes = append(notes, fmt.Sprintf("there is no tool %q at present, so this has no effect for now", name))
		}
	}
	return text, notes, nil
}

func (g *Gateway) revoke(r *request) (any, error) {
	actor, err := g.Auth.Named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	resource := r.URL.Query().Get("resource")
	if spelt, _, err := g.resource(r, resource, auth.Full); err == nil {
		resource = spelt
	}
	return nil, g.Auth.RemoveLevel(actor, r.actor.ID, resource)
}

// Pause is the body that sets the off switch.
type Pause struct {
	Paused bool `json:"paused"`
	// Actor is "" for everyone.
	Actor string `json:"actor,omitzero"`
}

func (g *Gateway) pause(r *request) (any, error) {
	var body Pause
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !body.Paused { // stopping must be quick, and needs no passphrase
		if err := g.present(r); err != nil {
			return nil, err
		}
	}
	defer g.wakeWork()
	defer g.Instances.Guard()
	if body.Actor == "" {
		return nil, g.Auth.Pause(body.Paused, r.actor.ID)
	}
	actor, err := g.Auth.Named(body.Actor)
	if err != nil {
		return nil, err
	}
	if actor.Type == auth.Agent {
		return nil, g.Agents.SetStatus(actor.Name, map[bool]agent.Act{true: agent.Pause, false: agent.Resume}[body.Paused], r.actor.ID)
	}
	return nil, g.Auth.SetStatus(actor.ID, map[bool]string{true: auth.Suspended, false: auth.Active}[body.Paused], r.actor.ID)
}

// Explanation says how a call would be decided, and by which rules.
type Explanation struct {
	// Decision is "allow", "ask" or "deny".
	Decision  string   `json:"decision"`
	Reason    string   `json:"reason,omitzero"`
	Action    string   `json:"action"`
	Resources []string `json:"resources"`
	Rules     []Rule   `json:"rules"`
	Faults    []string `json:"faults,omitempty"`
	Spending  []string `json:"spending,omitempty"`
}

func (g *Gateway) explain(r *request) (any, error) {
	actor, err := g.Auth.Named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	var args jsontext.Value
	if text := r.URL.Query().Get("arguments"); text != "" {
		args = jsontext.Value(text)
	}
	d, err := g.Actions.Explain(r.Context(), actor.ID, r.PathValue("tool"), args)
	if err != nil {
		return nil, err
	}
	rules, _, err := g.Auth.Rules()
	out := Explanation{Decision: "deny", Reason: d.Reason, Action: d.Request.Actions[0], Resources: d.Request.Resources, Faults: d.Faults, Spending: d.Spending}
	if d.RequiresApproval {
		out.Decision = "ask"
	} else if d.Allowed {
		out.Decision = "allow"
	}
	out.Rules = g.named(slices.DeleteFunc(rules, func(r auth.Rule) bool { return !slices.Contains(d.PolicyIDs, r.Name()) }))
	return out, err
}

// Protection is the body that turns protected mode on, or with no passphrase off.
type Protection struct {
	Passphrase string `json:"passphrase,omitzero"`
}

func (g *Gateway) protect(r *request) (any, error) {
	var body Protection
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if err := g.Auth.Protect(body.Passphrase); err != nil || body.Passphrase == "" {
		return nil, err
	}
	return nil, g.Browsers.Distrust()
}
