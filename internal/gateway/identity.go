package gateway

import (
	"net/http"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/pap"
)

func (g *Gateway) getIdentity(*request) (any, error) { return g.Companies.Published() }

func (g *Gateway) setIdentity(r *request) (any, error) {
	var body company.Identity
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.SetIdentity(body)
}

func (g *Gateway) identityDifferences(r *request) (any, error) {
	differences, err := g.Companies.Differences(r.Context())
	return List[pap.Difference]{Items: differences}, err
}

func (g *Gateway) rotateIdentity(r *request) (any, error) {
	return g.Companies.Rotate(r.Context(), r.actor.ID)
}

func (g *Gateway) inspectIdentity(r *request) (any, error) {
	var body Lookup
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Companies.InspectIdentity(r.Context(), body.Address, body.AllowPrivate)
}

func (g *Gateway) serveIdentity(r *request) (any, error) {
	return r.handOver(g.Companies.Served(), "this server publishes no identity; `satchel identity set URL --serve` makes it")
}

// signInCallback needs no token: the state is the secret, and works once.
func (g *Gateway) signInCallback(r *request) (any, error) {
	return r.handOver(g.Companies.Callback(r.URL.Query().Get("state")), "this sign-in has ended, or is not one that your agent started; start it again")
}

// handOver lets a handler answer, if there is one.
func (r *request) handOver(h http.Handler, otherwise string) (any, error) {
	if h == nil {
		return nil, problem.New(problem.NotFound, "%s", otherwise)
	}
	h.ServeHTTP(r.w, r.Request)
	r.answered = true
	return nil, nil
}
