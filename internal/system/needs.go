package system

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/tool"
)

// probe checks a need by what is on record. It dials nothing, and starts nothing.
func (s *system) probe(agentName string, n agent.Need) (status, detail string) {
	switch n.Kind {
	case agent.NeedModel:
		return s.probeModel(n)
	case agent.NeedTool:
		return s.probeTool(n)
	case agent.NeedConnection:
		return s.probeConnection(n)
	}
	return s.probePermission(agentName, n)
}

func metIf(holds bool, format string, args ...any) (status, detail string) {
	if holds {
		return agent.Met, ""
	}
	return agent.Missing, fmt.Sprintf(format, args...)
}

// probeModel goes by the profile, which is the owner's word on what a model can do.
func (s *system) probeModel(n agent.Need) (status, detail string) {
	models, _ := s.Models.List() // a turn says what is wrong with them
	i := slices.IndexFunc(models, func(m provider.Entry) bool { return m.Active })
	if i < 0 {
		return agent.NotChecked, "no model is active"
	}
	switch m := models[i]; n.Name {
	case "tools": // a model that has no calls of its own writes them as text
		return agent.Met, ""
	case "images", "files":
		return metIf(!m.TextOnly, "the model %s takes text only", m.Name)
	case "context":
		return metIf(m.Context >= n.Tokens, "the model %s takes %d", m.Name, m.Context)
	case "reasoning":
		if m.Reasoning != "" && m.Reasoning != "none" {
			return agent.Met, ""
		}
	}
	return agent.NotChecked, "the model's profile does not say"
}

func (s *system) probeTool(n agent.Need) (status, detail string) {
	source, ok := s.Actions.SourceOf(n.Name)
	if ok && slices.Contains(s.Companies.Names(), source.ID) {
		return agent.NotChecked, source.ID + " is added, and only it can say which tools it has"
	}
	var tools []*tool.Tool
	if ok {
		tools, _ = source.Tools(context.Background()) // one that cannot be listed cannot be called
	}
	how := "`satchel tool add` adds a server or an API"
	if strings.HasPrefix(n.Name, "web_") {
		how = "`satchel web --help` says how to turn it on"
	}
	return metIf(slices.ContainsFunc(tools, func(t *tool.Tool) bool { return t.Name == n.Name }), "there is no such tool; %s", how)
}

func (s *system) probeConnection(n agent.Need) (status, detail string) {
	lacking := func(have []string) []string {
		return slices.DeleteFunc(slices.Clone(n.Scopes), func(scope string) bool { return slices.Contains(have, scope) })
	}
	leadsTo := func(address string) bool {
		return n.URL == "" || strings.TrimSuffix(strings.TrimPrefix(n.URL, "https://"), "/") == strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
	}
	for _, c := range s.Companies.List() {
		switch {
		case c.Name != n.Name:
		case !leadsTo(c.Domain):
			return agent.Missing, fmt.Sprintf("your %s is %s, and it means %s", c.Name, c.Domain, n.URL)
		default:
			return metIf(len(lacking(c.Scopes)) == 0, "run `satchel company login %s --scope %s`", c.Name, strings.Join(n.Scopes, " --scope "))
		}
	}
	for _, c := range s.Connections.List(context.Background()) {
		switch {
		case c.Name != n.Name:
		case !leadsTo(c.URL):
			return agent.Missing, fmt.Sprintf("your %s is not at %s", c.Name, n.URL)
		case c.Credential.Needed:
			return agent.Missing, "run `satchel tool login " + c.Name + "`"
		case len(n.Scopes) > 0 && len(c.Credential.Scopes) == 0:
			return agent.NotChecked, "it is added, and its credential does not say what its scopes are"
		default:
			return metIf(len(lacking(c.Credential.Scopes)) == 0, "its sign-in lacks %s; run `satchel tool login %s`", strings.Join(lacking(c.Credential.Scopes), ", "), c.Name)
		}
	}
	if n.URL != "" {
		return agent.Missing, fmt.Sprintf("add %s under that name, with `satchel tool add` or `satchel company add`", n.URL)
	}
	return agent.Missing, "add it under that name, with `satchel tool add` or `satchel company add`"
}

func (s *system) probePermission(agentName string, n agent.Need) (status, detail string) {
	actor, err := s.Agents.Actor(agentName)
	if err != nil {
		return agent.Missing, "an agent comes with no grant"
	}
	if s.Auth.Active(actor.ID) != nil {
		return agent.NotChecked, "it is paused"
	}
	resource, action := strings.Replace(n.Name, "*", "…", 1), "send" // a file that no rule names
	if n.Level == auth.Read {
		action = "read"
	} else if strings.HasPrefix(resource, "memory:") {
		action = "write"
	}
	d, err := s.Auth.Check(auth.Request{ActorID: actor.ID, Resources: []string{resource}, Actions: []string{action}})
	if err != nil {
		return agent.NotChecked, err.Error()
	}
	return metIf(d.Allowed && !d.Proposed && (!d.RequiresApproval || n.Level != auth.Full), "`satchel agent grant %s` grants it", agentName)
}
