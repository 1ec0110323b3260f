// Package agenttype is the unit of policy: which capabilities and slots an
// agent's instances get, which knowledge they read and write, and whom they reach.
//
// A type is only a way to write rules. Assigning one puts its rules in
// policy.json, beside the owner's grants, and Auth decides as for any other.
package agenttype

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/slot"
)

// The ladder of reach. Each rung includes those before it.
const (
	Owner    = "owner"
	Team     = "team"
	Org      = "org"
	External = "external"
)

// The built-in types.
const (
	// Solo is that of an agent which is spawned without one. It opens no way to another agent.
	Solo      = "solo"
	Member    = "member"
	Harvester = "harvester"
)

// RunTool is how an instance on the built-in runtime works in its home.
const RunTool = "instance_run"

// Type is a policy.
type Type struct {
	Name         string   `json:"name"`
	Capabilities []string `json:"capabilities"`
	// Slots are those that it has.
	Slots []string `json:"slots"`
	// Read and Write are scopes of knowledge.
	Read  []string `json:"read"`
	Write []string `json:"write"`
	// Reach is "" to reach no other agent's mailbox, and to leave peers to the owner's grants alone.
	Reach string `json:"reach,omitzero"`
	Team  string `json:"team,omitzero"`
	Org   string `json:"org,omitzero"`
	// Deny names tools that it may not use, whatever is granted.
	Deny []string `json:"deny,omitempty"`
	// From is "built in", "owner", or the package that it came with.
	From string `json:"from,omitzero"`
}

func builtIn() []Type {
	own := []string{slot.RepositoryScope, slot.AgentScope}
	return []Type{
		{Name: Solo, From: "built in", Slots: []string{slot.Knowledge, slot.Messaging, slot.Capture}, Read: own},
		{Name: Member, From: "built in", Slots: slot.Names(), Read: slot.Scopes(), Reach: Owner},
		// Its own files and conversations would carry what it read of one repository to the next.
		{Name: Harvester, From: "built in", Slots: []string{slot.Knowledge}, Read: own, Write: own, Reach: Owner,
			Deny: []string{"memory_read", "memory_list", "memory_search", "memory_write", "memory_append", "memory_edit", "conversation_search"}},
	}
}

// Has reports whether the type has a slot.
func (t Type) Has(name string) bool { return slices.Contains(t.Slots, name) }

func (t Type) check() error {
	if err := id.CheckName("a type", t.Name); err != nil {
		return err
	}
	for _, c := range []struct {
		what          string
		given, values []string
	}{
		{"a slot", t.Slots, slot.Names()},
		{"a scope of knowledge", slices.Concat(t.Read, t.Write), slot.Scopes()},
		{"reach", strings.Fields(t.Reach), []string{Owner, Team, Org, External}},
	} {
		for _, value := range c.given {
			if !slices.Contains(c.values, value) {
				return problem.New(problem.Invalid, "in the type %s, %s is one of %s, not %q", t.Name, c.what, strings.Join(c.values, ", "), value)
			}
		}
	}
	if slices.ContainsFunc(t.Deny, func(name string) bool { return name == "" || strings.Contains(name, "*") }) {
		return problem.New(problem.Invalid, "the type %s denies tools by their whole names, without *", t.Name)
	}
	return nil
}

// Tools returns the slots' tools that the type has.
func (t Type) Tools() (names []string) {
	if t.Has(slot.Knowledge) && len(t.Read) > 0 {
		names = append(names, slot.SearchTool)
	}
	if t.Has(slot.Knowledge) && len(t.Write) > 0 {
		names = append(names, slot.WriteTool)
	}
	if t.Has(slot.Tasks) {
		names = append(names, slot.ListTool, slot.AddTool, slot.ChangeTool)
	}
	if t.Has(slot.Messaging) {
		names = append(names, slot.SendTool, slot.ReadTool)
	}
	return names
}

const externalReach = "system:reach/external"

func teamReach(name string) string { return "system:reach/teams/" + name }

// rules compiles the type.
func (t Type) rules() (rules []auth.Rule) {
	allow := func(resource, action string) { rules = append(rules, auth.Allowing(resource, action)...) }
	deny := func(resource string) {
		rules = append(rules, auth.Rule{Resource: resource, Action: "*", Effect: auth.Deny})
	}
	for _, name := range append(t.Tools(), RunTool) {
		allow("tool:"+name, auth.Execute)
	}
	for _, name := range t.Deny {
		deny("tool:" + name)
	}
	for _, scope := range t.Read {
		allow(slot.ScopeResource(scope), "read")
	}
	for _, scope := range t.Write {
		allow(slot.ScopeResource(scope), "write")
	}
	if t.Reach != "" && t.Has(slot.Messaging) {
		allow(slot.OwnerReach, "send")
	}
	if t.Team != "" && (t.Reach == Team || t.Reach == Org) {
		allow(teamReach(t.Team), "send")
	}
	if t.Reach == Org {
		allow(teamReach(t.Org), "send")
	}
	if t.Reach != "" && t.Reach != External {
		deny(externalReach)
	}
	return rules
}
