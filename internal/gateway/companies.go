package gateway

import (
	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/tool"
)

func (g *Gateway) getIdentity(*request) (any, error) { return g.Companies.Published() }

func (g *Gateway) setIdentity(r *request) (any, error) {
	var body company.Identity
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.SetIdentity(body)
}

// NewCompany is the body that adds a company.
type NewCompany struct {
	Name         string `json:"name"`
	Domain       string `json:"domain"`
	AllowPrivate bool   `json:"allow_private,omitzero"`
}

func (g *Gateway) listCompanies(*request) (any, error) {
	return List[company.Status]{Items: g.Companies.List()}, nil
}

func (g *Gateway) addCompany(r *request) (any, error) {
	var body NewCompany
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.Add(r.Context(), body.Name, body.Domain, body.AllowPrivate, r.actor.ID)
}

func (g *Gateway) companyStatus(r *request) (any, error) {
	return g.Companies.Status(r.Context(), r.PathValue("name"))
}

// Removal is the answer when a company is removed.
type Removal struct {
	Warning string `json:"warning,omitzero"`
}

func (g *Gateway) removeCompany(r *request) (any, error) {
	warning, err := g.Companies.Remove(r.Context(), r.PathValue("name"), r.actor.ID)
	return Removal{Warning: warning}, err
}

// Scopes is what a sign-in asks for, and then what was granted.
type Scopes struct {
	Scopes []string `json:"scopes"`
}

func (g *Gateway) signIn(r *request) (any, error) {
	var body Scopes
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	granted, err := g.Companies.SignIn(r.Context(), r.PathValue("name"), body.Scopes, r.actor.ID, func(d event.Display) { r.emit(d) })
	if err != nil {
		return nil, err
	}
	result, err := tool.Of(Scopes{Scopes: granted})
	return event.Outcome{Outcome: action.Done, Result: result.Value}, err
}

func (g *Gateway) signOut(r *request) (any, error) {
	return nil, g.Companies.SignOut(r.Context(), r.PathValue("name"), r.actor.ID)
}
