package gateway

import "github.com/satchel/satchel/internal/source/web"

func (g *Gateway) getWeb(*request) (any, error) { return g.Web.Settings() }

func (g *Gateway) setWebFetch(r *request) (any, error) {
	var body web.Fetch
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Web.SetFetch(body, r.actor.ID)
}

func (g *Gateway) setWebSearch(r *request) (any, error) {
	var body web.Search
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Web.SetSearch(r.Context(), body, r.actor.ID)
}

func (g *Gateway) turnWebOff(r *request) (any, error) {
	return g.Web.TurnOff(r.URL.Query().Get("tool"), r.actor.ID)
}
