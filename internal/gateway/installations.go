package gateway

import (
	"net/http"
	"slices"

	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/problem"
)

func (g *Gateway) agentRoutes() []route {
	return []route{
		{"GET /agents", "agents", read, g.listAgents},
		{"POST /agents", "agents", configure, g.newAgent},
		{"GET /agents/{name}", "agents", read, g.showAgent},
		{"DELETE /agents/{name}", "agents", configure, g.revokeAgent},
		{"DELETE /agents/{name}/definition", "agents", configure, g.removeAgent},
		{"DELETE /agents/{name}/work", "agents", configure, g.deleteWork},
		{"GET /agents/{name}/installation", "agents", read, g.getInstallation},
		{"PUT /agents/{name}/programs/{program}/allowance", "agents", configure, g.allowProgram},
		{"DELETE /agents/{name}/programs/{program}/allowance", "agents", configure, g.forbidProgram},
		{"GET /agents/{name}/request", "agents", attend, g.getRequest},
		{"POST /agents/{name}/request/grant", "agents", configure, g.grantRequest},
		{"GET /agents/{name}/review", "agents", attend, g.getReview},
		{"POST /agents/{name}/review", "agents", configure, g.acceptReview},
		{"POST /agents/{name}/update", "agents", configure, g.updateAgent},
		{"POST /agents/{name}/share", "agents", configure, g.shareAgent},
		{"POST /inspections", "agents", attend, g.inspect},
		{"POST /installations", "agents", configure, g.install},
		{"GET /needs", "agents", attend, g.listNeeds},
	}
}

// NewAgent is the body that makes an agent.
type NewAgent struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions,omitzero"`
}

// Shown is the body that names what the owner saw: a review by its digest, or a request by its version.
type Shown struct {
	Digest  string `json:"digest,omitzero"`
	Version string `json:"version,omitzero"`
}

// withBody decodes a request's body for a call.
func withBody[B any](r *request, call func(B) (any, error)) (any, error) {
	var body B
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return call(body)
}

func (g *Gateway) listAgents(r *request) (any, error) {
	return partial(g.Agents.List(r.URL.Query().Get("all") == "true"))
}

func (g *Gateway) getInstallation(r *request) (any, error) { return g.Agents.Find(r.PathValue("name")) }

func (g *Gateway) listNeeds(*request) (any, error) { return partial(g.Packages.Standings()) }

func (g *Gateway) newAgent(r *request) (any, error) {
	return withBody(r, func(body NewAgent) (any, error) { return g.Packages.New(body.Name, body.Instructions, r.actor.ID) })
}

func (g *Gateway) inspect(r *request) (any, error) {
	return withBody(r, func(body install.Request) (any, error) { return g.Packages.Inspect(r.Context(), body) })
}

func (g *Gateway) install(r *request) (any, error) {
	return withBody(r, func(body install.Order) (any, error) { return g.Packages.Install(r.Context(), body, r.actor.ID) })
}

func (g *Gateway) getRequest(r *request) (any, error) {
	return g.Programs.Request(r.Context(), r.PathValue("name"))
}

func (g *Gateway) grantRequest(r *request) (any, error) {
	return withBody(r, func(body Shown) (any, error) {
		return g.Programs.Grant(r.Context(), r.PathValue("name"), body.Version, r.actor.ID)
	})
}

func (g *Gateway) getReview(r *request) (any, error) { return g.Packages.Review(r.PathValue("name")) }

func (g *Gateway) acceptReview(r *request) (any, error) {
	return withBody(r, func(body Shown) (any, error) { return g.Packages.Accept(r.PathValue("name"), body.Digest, r.actor.ID) })
}

func (g *Gateway) updateAgent(r *request) (any, error) {
	return withBody(r, func(body install.Upgrade) (any, error) {
		return g.Packages.Update(r.Context(), r.PathValue("name"), body, r.actor.ID)
	})
}

func (g *Gateway) shareAgent(r *request) (any, error) {
	return withBody(r, func(body install.Sharing) (any, error) {
		return g.Packages.Share(r.PathValue("name"), body, r.actor.ID)
	})
}

func (g *Gateway) revokeAgent(r *request) (any, error) {
	defer g.Instances.Guard()
	return nil, g.Packages.Revoke(r.PathValue("name"), r.actor.ID)
}

func (g *Gateway) removeAgent(r *request) (any, error) {
	defer g.Instances.Guard()
	return g.Packages.Remove(r.PathValue("name"), r.actor.ID)
}

func (g *Gateway) deleteWork(r *request) (any, error) {
	return g.Packages.DeleteWork(r.PathValue("name"), r.actor.ID)
}

// recheck looks at the agents' needs again after a request that may have changed what they have.
func (g *Gateway) recheck(r *request, rt route) {
	if r.Method == http.MethodGet || !slices.Contains([]string{"models", "connections", "companies", "web", "home", "agents"}, rt.resource) ||
		rt.pattern == "POST /inspections" || rt.pattern == "POST /home/departure" {
		return
	}
	if err := g.Packages.Recheck(); err != nil {
		g.Log.Warn("needs.unchecked", "code", problem.From(err).Code, "correlation_id", r.correlationID)
	}
}
