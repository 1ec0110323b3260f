package gateway

import (
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// NewAgent is the body that makes an agent.
type NewAgent struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions,omitzero"`
}

func (g *Gateway) listAgents(*request) (any, error) { return partial(g.Agents.List(false)) }

func (g *Gateway) newAgent(r *request) (any, error) {
	var body NewAgent
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	programs := g.Programs.Source(body.Name)
	if err := g.Actions.CanAdd(programs.ID); err != nil {
		return nil, err
	}
	installation, err := install.New(g.Memory, g.Agents, body.Name, body.Instructions)
	if err == nil {
		g.Actions.Set(programs)
	}
	return installation, err
}

func (g *Gateway) revokeAgent(r *request) (any, error) {
	actor, err := g.Agents.Actor(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	if actor.Name == agent.Default {
		return nil, problem.New(problem.Conflict, "the default agent cannot be revoked; `satchel pause %s` stops it", actor.Name)
	}
	g.Actions.Remove(g.Programs.Source(actor.Name).ID)
	return nil, g.Auth.SetStatus(actor.ID, auth.Revoked, r.actor.ID)
}
