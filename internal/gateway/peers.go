package gateway

import (
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/source/a2a"
)

func (g *Gateway) peerRoutes() []route {
	return []route{
		{"GET /peers", "connections", attend, g.listPeers},
		{"POST /peers", "connections", configure, g.addPeer},
		{"DELETE /peers/{name}", "connections", configure, g.removePeer},

		{"GET " + a2a.CardPath, "", read, g.agentCard},
		{"GET /a2a/{agent}" + a2a.CardPath, "", read, g.agentCard},
		{"POST /a2a/{agent}", "", auth.Execute, g.serveA2A},
	}
}

func (g *Gateway) listPeers(*request) (any, error) { return List[a2a.Peer]{Items: g.Peers.List()}, nil }

// NewPeer is the body that adds an outside agent.
type NewPeer struct {
	a2a.Settings
	// Key is sent to it as a bearer token.
	Key string `json:"key,omitzero"`
}

func (g *Gateway) addPeer(r *request) (any, error) {
	var body NewPeer
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Peers.Add(r.Context(), body.Settings, body.Key, r.actor.ID)
}

func (g *Gateway) removePeer(r *request) (any, error) {
	return nil, g.Peers.Remove(r.PathValue("name"), r.actor.ID)
}
