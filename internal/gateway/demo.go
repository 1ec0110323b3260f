package gateway

import "github.com/satchel/satchel/internal/problem"

func (g *Gateway) demoRoutes() []route {
	inDemo := func(handle func(*request) (any, error)) func(*request) (any, error) {
		return func(r *request) (any, error) {
			if g.Demo == nil {
				return nil, problem.New(problem.NotFound, "this is not the demo; `satchel demo --web` starts that")
			}
			return handle(r)
		}
	}
	return []route{
		{"GET /demo", "demo", attend, inDemo(func(r *request) (any, error) { return g.Demo.View(r.Context()) })},
		{"POST /demo/sign-in", "demo", attend, inDemo(g.demoSignIn)},
	}
}

func (g *Gateway) demoSignIn(r *request) (any, error) {
	var body struct {
		Link  string `json:"link"`
		Allow bool   `json:"allow"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, g.Demo.SignIn(r.Context(), body.Link, body.Allow)
}
