package gateway

import (
	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/internal/tool"
)

func (g *Gateway) listConnections(r *request) (any, error) {
	return List[connection.Status]{Items: g.Connections.List(r.Context())}, nil
}

// NewConnection is the body that adds an MCP server or an API.
type NewConnection struct {
	connection.Settings
	Secrets connection.Secrets `json:"secrets,omitzero"`
}

func (g *Gateway) addConnection(r *request) (any, error) {
	var body NewConnection
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Connections.Add(r.Context(), body.Settings, body.Secrets, r.actor.ID)
}

func (g *Gateway) checkConnection(r *request) (any, error) {
	return g.Connections.Check(r.Context(), r.PathValue("name"))
}

func (g *Gateway) removeConnection(r *request) (any, error) {
	warning, err := g.Connections.Remove(r.Context(), r.PathValue("name"), r.actor.ID)
	return Removal{Warning: warning}, err
}

// Login is the body that signs in at a connection: with secrets, or else by OAuth.
type Login struct {
	Secrets connection.Secrets `json:"secrets,omitzero"`
	OAuth   broker.SignIn      `json:"oauth,omitzero"`
}

func (g *Gateway) loginConnection(r *request) (any, error) {
	var body Login
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	r.stream()
	status, err := g.Connections.Login(r.Context(), r.PathValue("name"), body.Secrets, body.OAuth, r.actor.ID, func(d event.Display) { r.emit(d) })
	if err != nil {
		return nil, err
	}
	result, err := tool.Of(status)
	return event.Outcome{Outcome: action.Done, Result: result.Value}, err
}

func (g *Gateway) logoutConnection(r *request) (any, error) {
	warning, err := g.Connections.Logout(r.Context(), r.PathValue("name"), r.actor.ID)
	return Removal{Warning: warning}, err
}

func (g *Gateway) reviewConnection(r *request) (any, error) {
	return g.Connections.Review(r.Context(), r.PathValue("name"))
}

// Acceptance is the body that accepts held tools.
type Acceptance struct {
	// Version is that of the review that the owner was shown.
	Version string `json:"version"`
	// Tools, unless empty, names the only ones to accept.
	Tools []string `json:"tools,omitempty"`
}

func (g *Gateway) acceptTools(r *request) (any, error) {
	var body Acceptance
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Connections.Accept(r.Context(), r.PathValue("name"), body.Version, body.Tools, r.actor.ID)
}

func (g *Gateway) answerQuestion(r *request) (any, error) {
	var body event.Answer
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	taskID := g.Inbox.TaskOf(r.PathValue("id"))
	err := g.Inbox.Answer(r.PathValue("id"), body)
	if err == nil && taskID != "" {
		g.Tasks.Wake(taskID)
	}
	return nil, err
}
