package gateway

import (
	"github.com/satchel/satchel/internal/model"
)

// NewModel is the body that adds a model.
type NewModel struct {
	model.Profile
	// Key goes into the vault, and no route returns it.
	Key string `json:"key,omitzero"`
}

func (g *Gateway) listModels(*request) (any, error) {
	models, err := g.Models.List()
	if models == nil && err != nil {
		return nil, err
	}
	return partial(models, err)
}

func (g *Gateway) addModel(r *request) (any, error) {
	var body NewModel
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Models.Add(r.PathValue("name"), body.Profile, body.Key)
}

func (g *Gateway) listUsage(r *request) (any, error) {
	days, err := r.number("days", 30, 1, 36500)
	if err != nil {
		return nil, err
	}
	return partial(g.Usage.Report(days, r.URL.Query().Get("agent")))
}

func (g *Gateway) useModel(r *request) (any, error) { return nil, g.Models.Use(r.PathValue("name")) }

func (g *Gateway) removeModel(r *request) (any, error) {
	return nil, g.Models.Remove(r.PathValue("name"))
}
