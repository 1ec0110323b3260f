package gateway

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Flow is an allowed flow, with its agent's name.
type Flow struct {
	auth.AllowedFlow
	Agent string `json:"agent"`
}

func (g *Gateway) listFlows(*request) (any, error) {
	flows, err := g.Auth.Flows()
	var list List[Flow]
	for _, f := range flows {
		if actor := g.Auth.View(f.ActorID).Actor(); actor.Status != auth.Revoked {
			list.Items = append(list.Items, Flow{AllowedFlow: f, Agent: actor.Name})
		}
	}
	return list, err
}

// NewFlow is the body that allows a flow for good.
type NewFlow struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Effect      string `json:"effect"`
}

func (g *Gateway) allowFlow(r *request) (any, error) {
	var body NewFlow
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !strings.Contains(body.Source, ":") || !strings.Contains(body.Destination, ":") || !slices.Contains([]string{"read", "send", "spend"}, body.Effect) {
		return nil, problem.New(problem.Invalid, "a flow needs two origins, such as owner:files and mcp:mail, and an effect of read, send or spend")
	}
	actor, err := g.Auth.Named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return nil, g.Auth.AllowFlows([]auth.Flow{{ActorID: actor.ID, Source: body.Source, Destination: body.Destination, Effect: body.Effect}}, "", r.actor.ID)
}

func (g *Gateway) revokeFlow(r *request) (any, error) {
	return nil, g.Auth.RevokeFlow(r.PathValue("id"), r.actor.ID)
}

// Remembering is the body that stops an approval's reasons from asking again.
type Remembering struct {
	Scope string `json:"scope"`
}

func (g *Gateway) remember(r *request) (any, error) {
	var body Remembering
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, g.Actions.Remember(r.PathValue("request_id"), body.Scope, r.actor.ID)
}

// Document is a file, for the owner to review.
type Document struct {
	Path    string         `json:"path"`
	Version string         `json:"version"`
	Origins memory.Origins `json:"origins,omitempty"`
	Content string         `json:"content,omitzero"`
}

func (g *Gateway) getDocument(r *request) (any, error) {
	at, err := g.ownPath(r.URL.Query().Get("path"))
	if err != nil {
		return nil, err
	}
	d, err := g.Memory.Read(at)
	return Document{Path: at.String(), Version: d.Version, Origins: d.Origins, Content: d.Text}, err
}

func (g *Gateway) adopt(r *request) (any, error) {
	var body Document
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	at, err := g.Memory.Find(body.Path)
	if err != nil {
		return nil, err
	}
	return nil, g.Memory.Adopt(at, body.Version, r.actor.ID)
}
