package gateway

import (
	"math"

	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/slot"
)

func (g *Gateway) instanceRoutes() []route {
	return []route{
		{"GET /instances", "instances", attend, func(*request) (any, error) { return partial(g.Instances.List()) }},
		{"POST /instances", "instances", configure, g.spawn},
		{"GET /instances/{name}", "instances", attend, func(r *request) (any, error) { return g.Instances.Status(r.PathValue("name")) }},
		{"DELETE /instances/{name}", "instances", attend, g.retire},
		{"POST /instances/{name}/start", "instances", configure, g.startInstance},
		{"POST /instances/{name}/stop", "instances", attend, func(r *request) (any, error) { return g.Instances.Stop(r.Context(), r.PathValue("name")) }},
		{"POST /instances/{name}/messages", "instances", attend, g.sendToInstance},
		{"GET /instances/{name}/output", "instances", attend, g.instanceOutput},
		{"POST /harvests", "instances", attend, g.harvest},

		{"GET /types", "types", attend, func(*request) (any, error) { return partial(g.Instances.Types.List()) }},
		{"PUT /types/{name}", "types", configure, g.setType},
		{"PUT /agents/{name}/type", "types", configure, g.assignType},
		{"GET /teams", "types", attend, func(*request) (any, error) { return whole(g.Instances.Types.Teams()) }},
		{"PUT /teams/{name}", "types", configure, g.setTeam},
		{"DELETE /teams/{name}", "types", attend, func(r *request) (any, error) { return nil, g.Instances.Types.RemoveTeam(r.PathValue("name")) }},
		{"GET /capabilities", "capabilities", attend, func(*request) (any, error) { return partial(g.Instances.Capabilities.List()) }},
		{"PUT /capabilities/{id}/trust", "capabilities", configure, g.trustCapability},
		{"DELETE /capabilities/{id}/trust", "capabilities", attend, g.distrustCapability},
		{"GET /slots", "slots", attend, func(*request) (any, error) { return whole(g.Instances.Slots.Choices()) }},
		{"PUT /slots/{name}", "slots", configure, g.fillSlot},
	}
}

func whole[T any](items []T, err error) (any, error) { return List[T]{Items: items}, err }

func (g *Gateway) spawn(r *request) (any, error) {
	var body instance.Request
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Instances.Spawn(r.Context(), body, r.actor.ID)
}

func (g *Gateway) retire(r *request) (any, error) {
	return g.Instances.Retire(r.Context(), r.PathValue("name"), r.URL.Query().Get("force") == "true")
}

func (g *Gateway) startInstance(r *request) (any, error) {
	var body instance.Environment
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Instances.Start(r.Context(), r.PathValue("name"), body)
}

// InstanceMessage is the body of a message to an instance.
type InstanceMessage struct {
	Text string `json:"text"`
}

func (g *Gateway) sendToInstance(r *request) (any, error) {
	var body InstanceMessage
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, g.Instances.Send(r.Context(), r.PathValue("name"), body.Text)
}

func (g *Gateway) instanceOutput(r *request) (any, error) {
	from, err := r.number("from", 0, 0, math.MaxInt)
	if err != nil {
		return nil, err
	}
	return g.Instances.Output(r.Context(), r.PathValue("name"), int64(from))
}

// Harvest is the body that asks for one. With no instance, it is of them all.
type Harvest struct {
	Instance string `json:"instance,omitzero"`
}

func (g *Gateway) harvest(r *request) (any, error) {
	var body Harvest
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	all, warnings, err := g.Instances.Harvest(r.Context(), body.Instance)
	return List[instance.Harvested]{Items: all, Warnings: warnings}, err
}

func (g *Gateway) setType(r *request) (any, error) {
	var body agenttype.Type
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	body.Name = r.PathValue("name")
	return g.Instances.Types.Set(body, r.actor.ID)
}

func (g *Gateway) assignType(r *request) (any, error) {
	var body agenttype.Choice
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Instances.Types.Assign(r.PathValue("name"), body, r.actor.ID)
}

func (g *Gateway) setTeam(r *request) (any, error) {
	var body agenttype.Peers
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	body.Name = r.PathValue("name")
	return body, g.Instances.Types.SetTeam(body)
}

// Trust is the body that trusts a capability, as it was when it had that digest.
type Trust struct {
	Digest string `json:"digest"`
}

func (g *Gateway) trustCapability(r *request) (any, error) {
	var body Trust
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, g.Instances.Capabilities.Trust(r.PathValue("id"), body.Digest, r.actor.ID)
}

func (g *Gateway) distrustCapability(r *request) (any, error) {
	return nil, g.Instances.Capabilities.Distrust(r.PathValue("id"), r.actor.ID)
}

func (g *Gateway) fillSlot(r *request) (any, error) {
	var body slot.Choice
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	body.Slot = r.PathValue("name")
	return body, g.Instances.Slots.Use(body)
}
