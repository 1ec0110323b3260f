package toolbox

import (
	"context"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/tool"
)

// request files an approved operation for staff to carry out.
func (b *Toolbox) request(name string) func(context.Context, tool.Call) (tool.Result, error) {
	return tool.Typed(func(ctx context.Context, call tool.Call, terms object) (tool.Result, error) {
		subject, err := json.Marshal(b.subject(name, terms), json.Deterministic(true))
		if err != nil {
			return tool.Result{}, tool.NotDone(err)
		}
		added, err := b.config.Store.AddRequest(ctx, store.Request{ID: call.RequestID, Tool: name, Account: call.ActorID, Terms: call.Args, Subject: string(subject)})
		if err != nil {
			return tool.Result{}, err
		}
		if !added {
			return tool.Result{}, refusal("This has been requested already, and staff have not finished with it yet.")
		}
		return tool.Of(map[string]string{"status": "Staff have the request, and will carry it out.", "reference": call.RequestID})
	})
}

// subject returns the terms that say what a request is about: those that its
// lookup took, or else all. So one order is not refunded twice for two reasons.
func (b *Toolbox) subject(name string, terms object) object {
	d := b.config.Definition
	if o, _ := d.Operation(name); o != nil && o.Lookup != "" {
		found := maps.Clone(terms)
		maps.DeleteFunc(found, func(term string, _ jsontext.Value) bool { return d.Tools[o.Lookup].Parameters[term] == nil })
		if len(found) > 0 {
			return found
		}
	}
	return terms
}
