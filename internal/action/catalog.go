package action

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// offerBudget is how many bytes of definitions go to the model unasked,
	// besides the core ones. Sources that do not fit are found by tool_search.
	offerBudget = 2800
	// maxNotes is how many sources the model is told about by name.
	maxNotes = 8
	maxFound = 6
)

// CanAdd refuses a source whose tools' names could collide with another's.
func (a *Actions) CanAdd(sourceID string) error {
	for _, s := range a.all() {
		if strings.HasPrefix(sourceID+"_", s.ID+"_") || strings.HasPrefix(s.ID+"_", sourceID+"_") {
			return problem.New(problem.Conflict, "the name %q collides with the tools of %q; choose another", sourceID, s.ID)
		}
	}
	return nil
}

// Set adds a source, in place of any with its ID.
func (a *Actions) Set(source tool.Source) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sources = append(a.without(source.ID), source)
	slices.SortFunc(a.sources, func(a, b tool.Source) int { return strings.Compare(a.ID, b.ID) })
}

// Remove takes a source away.
func (a *Actions) Remove(sourceID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sources = a.without(sourceID)
}

func (a *Actions) without(sourceID string) []tool.Source {
	return slices.DeleteFunc(slices.Clone(a.sources), func(s tool.Source) bool { return s.ID == sourceID })
}

func (a *Actions) all() []tool.Source {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sources
}

// SourceOf returns the source that a tool of this name would be in.
func (a *Actions) SourceOf(toolName string) (tool.Source, bool) {
	for _, s := range a.all() {
		if strings.HasPrefix(toolName, s.ID) && strings.HasPrefix(toolName[len(s.ID):], "_") {
			return s, true
		}
	}
	return tool.Source{}, false
}

func (a *Actions) find(ctx context.Context, name string) (*tool.Tool, error) {
	if source, ok := a.SourceOf(name); ok {
		tools, err := source.Tools(ctx)
		if err != nil {
			return nil, fmt.Errorf("the tools of %s are unavailable: %w", source.ID, err)
		}
		if i := slices.IndexFunc(tools, func(t *tool.Tool) bool { return t.Name == name }); i >= 0 {
			return tools[i], nil
		}
		if source.Absent != nil {
			if why := source.Absent(name); why != nil {
				return nil, why
			}
		}
	}
	return nil, fmt.Errorf("there is no tool named %q; tool_search or `satchel tool list` shows what there is", plain.Brief(name, tool.MaxName))
}

// permitted reports whether an actor could use a tool, with the owner's approval if need be.
func permitted(actor *auth.View, t *tool.Tool) bool {
	request, _ := permission(t, cmp.Or(t.Effect, tool.Send), nil) // only arguments can be wrong
	d, err := actor.Check(request)
	return err == nil && d.Allowed
}

// granted asks about a grant on a source as for a tool of it that no rule names.
func granted(actor *auth.View, source tool.Source) bool {
	return permitted(actor, &tool.Tool{Name: source.ID + "_", Effect: tool.Read, Origin: source.Kind, Service: source.ID})
}

// mayHearOf reports whether work may be told the name of a source whose tools cannot be listed.
// Which services the owner has is private to them and their agents.
func mayHearOf(actor *auth.View, callers []string, source tool.Source) bool {
	return len(callers) == 0 && actor.Actor().Type != auth.Client || granted(actor, source)
}

// Offer returns the tools to send to a model, and a line about each outside
// source. The order is stable, so that providers' caches hit.
//
// The named tools are always sent. found lists each finding of a tool, oldest
// first, and of those the newest that fit in room bytes are sent.
func (a *Actions) Offer(ctx context.Context, actorID string, callers, named, found []string, room int) (offered []*tool.Tool, notes []string) {
	actor, budget := a.config.Auth.View(actorID, callers...), offerBudget
	for _, source := range a.all() {
		if source.Large != nil && source.Large() && granted(actor, source) {
			notes = append(notes, source.ID+": "+source.About+" Find its tools with tool_search.")
			continue
		}
		tools, err := source.Tools(ctx)
		if err != nil {
			// The reason stays out: it may quote the other side, and this goes into the instructions.
			if mayHearOf(actor, callers, source) {
				notes = append(notes, source.ID+": unavailable right now; tell the owner so if it is needed.")
			}
			continue
		}
		var extra []*tool.Tool
		size := 0
		for _, t := range tools {
			switch {
			case size > budget || t.Hidden || !t.Core && source.About == "" || !permitted(actor, t):
			case t.Core:
				offered = append(offered, t)
			default:
				extra, size = append(extra, t), size+t.Size()
			}
		}
		switch {
		case size > budget:
			notes = append(notes, source.ID+": "+source.About+" Find its tools with tool_search.")
		case size > 0:
			offered, budget = append(offered, extra...), budget-size
			notes = append(notes, source.ID+": "+source.About)
		}
	}
	usable := func(name string) *tool.Tool {
		if t, err := a.find(ctx, name); err == nil && !slices.Contains(offered, t) && permitted(actor, t) {
			return t
		}
		return nil
	}
	for _, name := range named {
		if t := usable(name); t != nil {
			offered = append(offered, t)
		}
	}
	offered = append(offered, newest(found, room, usable)...)
	if more := len(notes) - maxNotes; more > 0 {
		notes = append(notes[:maxNotes], fmt.Sprintf("%d more; find their tools with tool_search.", more))
	}
	return offered, notes
}

// newest returns the tools last found that fit in room, in the order in which
// they were first found, so that finding one again changes no request.
func newest(found []string, room int, usable func(name string) *tool.Tool) (tools []*tool.Tool) {
	kept := map[string]*tool.Tool{}
	for _, name := range slices.Backward(found) {
		if _, seen := kept[name]; seen {
			continue
		}
		kept[name] = nil
		if t := usable(name); t != nil && t.Size() <= room {
			kept[name], room = t, room-t.Size()
		}
	}
	for _, name := range found {
		if t := kept[name]; t != nil {
			tools, kept[name] = append(tools, t), nil
		}
	}
	return tools
}

// Definition is a tool as the Gateway lists it.
type Definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	Source      struct {
		ID   string `json:"id"`
		Kind string `json:"kind"`
	} `json:"source"`
	Visibility struct {
		Mode          string `json:"mode"`
		Authorization string `json:"authorization"`
	} `json:"visibility"`
	ReadOnly   bool `json:"read_only"`
	Extensions struct {
		Effect tool.Effect `json:"effect"`
	} `json:"extensions"`
}

// ScreenOf returns a tool's screen, or nil.
func (a *Actions) ScreenOf(ctx context.Context, toolName string) *tool.Screen {
	if source, _ := a.SourceOf(toolName); source.Kind != "mcp" && source.Kind != "agent" { // others have none, and may dial to list their tools
		return nil
	}
	t, err := a.find(ctx, toolName)
	if err != nil {
		return nil
	}
	return t.Screen
}

// Services returns the sources that the owner has added, without contacting them.
func (a *Actions) Services() (ids []string) {
	for _, source := range a.all() {
		if source.About != "" && source.Kind != "agent" { // every agent has one of those, whether or not it has programs
			ids = append(ids, source.ID)
		}
	}
	return ids
}

// List returns every tool as an actor sees it, and why any source is missing.
func (a *Actions) List(ctx context.Context, actorID string) (definitions []Definition, missing []string) {
	actor := a.config.Auth.View(actorID)
	if err := a.config.Auth.Active(actorID); err != nil {
		missing = append(missing, err.Error())
	}
	for _, source := range a.all() {
		tools, err := source.Tools(ctx)
		if err != nil {
			missing = append(missing, fmt.Sprintf("the tools of %s are unavailable: %v", source.ID, err))
		}
		for _, t := range tools {
			d := Definition{Name: t.Name, Description: t.Description, Parameters: t.Parameters, ReadOnly: t.Effect == tool.Read}
			d.Source.ID, d.Source.Kind, d.Extensions.Effect = source.ID, source.Kind, cmp.Or(t.Effect, tool.Send)
			d.Visibility.Mode, d.Visibility.Authorization = "discoverable", "not_permitted"
			if t.Core {
				d.Visibility.Mode = "always_send"
			}
			if permitted(actor, t) {
				d.Visibility.Authorization = "permitted"
			}
			definitions = append(definitions, d)
		}
	}
	return definitions, missing
}
