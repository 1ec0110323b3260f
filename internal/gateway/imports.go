package gateway

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/importer"
	"github.com/satchel/satchel/internal/problem"
)

// runImport reads an export from this machine's disk. It stops if the client goes.
func (g *Gateway) runImport(r *request) (any, error) {
	var body importer.Request
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !g.importing.TryLock() {
		return nil, problem.New(problem.Conflict, "another import is under way in this Memory; let it finish")
	}
	defer g.importing.Unlock()
	defer g.Search.Outdated()
	conversations, err := g.Conversations.StartImport(r.actor.ID)
	if err != nil {
		return nil, err
	}
	report, err := importer.Run(r.Context(), importer.Config{Memory: g.Memory, ActorID: r.actor.ID, Save: conversations.Save, Emit: r.emit, Install: g.Packages.Import}, body)
	if err != nil {
		return nil, err
	}
	result, err := json.Marshal(report, jsontext.AllowInvalidUTF8(true))
	return event.Outcome{Outcome: string(action.Done), Result: result}, err
}
