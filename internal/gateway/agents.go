package gateway

import "github.com/satchel/satchel/internal/source/program"

func (g *Gateway) showAgent(r *request) (any, error) {
	return g.Programs.Show(r.Context(), r.PathValue("name"))
}

func (g *Gateway) allowProgram(r *request) (any, error) {
	var body program.Consent
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return g.Programs.Allow(r.Context(), r.PathValue("name"), r.PathValue("program"), body, r.actor.ID)
}

func (g *Gateway) forbidProgram(r *request) (any, error) {
	return nil, g.Programs.Forbid(r.PathValue("name"), r.PathValue("program"), r.actor.ID)
}
