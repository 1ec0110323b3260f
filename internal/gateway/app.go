package gateway

import (
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/provider"
)

// appRoutes are what a graphical client needs besides the rest of the API.
func (g *Gateway) appRoutes() []route {
	return []route{
		{"GET /conversations/{id}/messages", "conversations", read, g.conversationTail},
		{"POST /attachments", "conversations", "write", g.attach},
		{"GET /model-presets", "models", read, func(*request) (any, error) { return List[provider.Preset]{Items: provider.Presets()}, nil }},
		{"GET /grants", "auth", read, g.grantGrid},
		{"GET /tools/{name}/screen", "connections", attend, g.screen},
		{"POST /markdown", "", read, layOut},
	}
}

func (g *Gateway) conversationTail(r *request) (any, error) {
	limit, err1 := r.number("limit", 40, 1, 500)
	before, err2 := r.number("before", 0, 0, math.MaxInt)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return g.Conversations.Tail(r.PathValue("id"), limit, int64(before))
}

func (g *Gateway) attach(r *request) (any, error) {
	most, err := g.MaxAttachment()
	if err != nil {
		return nil, err
	}
	tooLarge := problem.New(problem.TooLarge, "the file is over the limit of %d MiB; limits.attachment_mib in preferences.yaml raises it", most>>20)
	if r.ContentLength > most {
		return nil, tooLarge
	}
	_ = http.NewResponseController(r.w).SetReadDeadline(time.Now().Add(10 * time.Minute)) // a call within the process has none
	data, err := io.ReadAll(io.LimitReader(r.Body, most+1))
	switch {
	case err != nil:
		return nil, problem.New(problem.Invalid, "the file did not arrive whole: %w", err)
	case int64(len(data)) > most:
		return nil, tooLarge
	}
	return g.Conversations.Attach(r.URL.Query().Get("name"), r.Header.Get("Content-Type"), data, r.actor.ID)
}

// Grid is the level of each agent and client on the owner's files and on each service.
type Grid struct {
	// Paused is the off switch.
	Paused    bool      `json:"paused"`
	Resources []string  `json:"resources"`
	Rows      []GridRow `json:"rows"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// GridRow is one actor's levels, in the order of the grid's resources.
type GridRow struct {
	Actor  string       `json:"actor"`
	Agent  bool         `json:"agent"`
	Paused bool         `json:"paused"`
	Levels []auth.Level `json:"levels"`
	// Others are its rules on anything else, such as one tool or one folder.
	Others []auth.Rule `json:"others"`
}

func (g *Gateway) grantGrid(*request) (any, error) {
	rules, problems, err1 := g.Auth.Rules()
	identities, err2 := g.Auth.Identities()
	grid := Grid{Paused: auth.Paused(rules), Resources: []string{"memory:/files/*"}, Warnings: problems}
	for _, service := range g.Actions.Services() {
		grid.Resources = append(grid.Resources, "external:"+service)
	}
	for _, r := range rules {
		if strings.HasPrefix(r.Resource, "external:") && !slices.Contains(grid.Resources, r.Resource) {
			grid.Resources = append(grid.Resources, r.Resource)
		}
	}
	for _, actor := range identities {
		if actor.Type == auth.Owner || actor.Status == auth.Revoked {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(rules), func(r auth.Rule) bool { return r.Subject != actor.ID })
		row := GridRow{Actor: actor.Name, Agent: actor.Type == auth.Agent, Paused: actor.Status == auth.Suspended}
		for _, resource := range grid.Resources {
			row.Levels = append(row.Levels, auth.LevelIn(own, actor, resource))
		}
		row.Others = slices.DeleteFunc(own, func(r auth.Rule) bool { return slices.Contains(grid.Resources, r.Resource) })
		grid.Rows = append(grid.Rows, row)
	}
	return grid, errors.Join(err1, err2)
}

func (g *Gateway) screen(r *request) (any, error) {
	if screen := g.Actions.ScreenOf(r.Context(), r.PathValue("name")); screen != nil {
		return screen, nil
	}
	return nil, nil
}

// layOut checks for the owner itself, since a permission's check would put a line in the audit log for each piece of a reply.
func layOut(r *request) (any, error) {
	if r.actor.Type != auth.Owner {
		return nil, problem.New(problem.NotPermitted, "this route serves the owner's web app alone")
	}
	var body List[string]
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return List[string]{Items: web.Markdown(body.Items)}, nil
}
