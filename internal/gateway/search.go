package gateway

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/search"
)

// maxUnread is how many files that could not be searched are named.
const maxUnread = 5

// search is open to every identity, and gives each what it may read unasked.
func (g *Gateway) search(r *request) (any, error) {
	query := r.URL.Query()
	limit, err := r.number("limit", 10, 1, search.MaxLimit)
	if err != nil {
		return nil, err
	}
	kind := query.Get("type")
	if kind != "" && kind != "content" && kind != "filename" {
		return nil, problem.New(problem.Invalid, "type must be content or filename")
	}
	view := g.Auth.View(r.actor.ID)
	results, err := g.Search.Search(r.Context(), search.Query{
		Text: query.Get("query"), Under: query.Get("path"), Names: kind == "filename", Limit: limit,
		MayRead: func(path, _ string) bool {
			if r.actor.Type == auth.Owner {
				return true
			}
			resource := "memory:/" + path
			if strings.HasPrefix(path, "conversations/") {
				resource = "system:conversations"
			}
			d, err := view.Check(auth.Request{Resources: []string{resource}, Actions: []string{read}, Through: "tool:memory_search"})
			return err == nil && d.Allowed && !d.RequiresApproval
		},
	})
	list := List[search.Hit]{Items: results.Hits, Warnings: results.Unread}
	if more := len(list.Warnings) - maxUnread; more > 0 {
		list.Warnings = append(list.Warnings[:maxUnread], fmt.Sprintf("%d more could not be searched", more))
	}
	if results.Unembedded != nil {
		list.Warnings = append(list.Warnings, "these results go by words alone, without embedding_model: "+results.Unembedded.Error())
	}
	return list, err
}

func (g *Gateway) listLinks(*request) (any, error) {
	links, err := g.Memory.Links()
	list := List[memory.Link]{Items: links}
	for _, l := range links {
		list.Warnings = append(list.Warnings, warnings(g.Memory.CheckLink(l))...)
	}
	return list, err
}

func (g *Gateway) addLink(r *request) (any, error) {
	var body memory.Link
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	link, err := g.Memory.AddLink(body)
	if err == nil { // levels now apply to the folder, and a running program keeps the view that it started with
		g.Connections.Reconfine()
		g.Programs.Reconfine()
		g.Search.Outdated()
	}
	return link, err
}

// removeLink also takes the folder's text out of the index.
func (g *Gateway) removeLink(r *request) (any, error) {
	removed, err := g.Memory.RemoveLink(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	g.Connections.Reconfine()
	g.Programs.Reconfine()
	return removed, g.Search.Forget([]string{removed.Path()}, nil)
}
