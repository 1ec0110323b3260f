package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/problem"
)

// actingAs returns whose permissions a request about tools uses. The owner may
// act as any agent, and a client only as itself.
func (g *Gateway) actingAs(r *request) (auth.Identity, error) {
	name := r.URL.Query().Get("agent")
	if r.actor.Type == auth.Owner {
		return g.Auth.Named(cmp.Or(name, agent.Default))
	}
	if name != "" && name != r.actor.Name {
		return auth.Identity{}, problem.New(problem.NotPermitted, "a client acts only as itself")
	}
	return r.actor, nil
}

func (g *Gateway) listTools(r *request) (any, error) {
	actor, err := g.actingAs(r)
	if err != nil {
		return nil, err
	}
	tools, missing := g.Actions.List(r.Context(), actor.ID)
	if r.actor.Type != auth.Owner { // which companies the owner uses is private
		tools, missing = slices.DeleteFunc(tools, func(d action.Definition) bool { return d.Visibility.Authorization != "permitted" }), nil
	}
	return List[action.Definition]{Items: tools, Warnings: missing}, nil
}

func (g *Gateway) callTool(r *request) (any, error) {
	actor, err := g.actingAs(r)
	if err != nil {
		return nil, err
	}
	if actor.Type == auth.Owner { // who needs no grant and no approval
		if err := g.present(r); err != nil {
			return nil, err
		}
	}
	var args jsontext.Value
	if err := r.decode(&args); err != nil {
		return nil, err
	}
	if args.Kind() != '{' || args.Format() != nil {
		return nil, problem.New(problem.Invalid, "a tool's arguments are a JSON object, such as {\"path\": \"files/notes.md\"}")
	}
	emit := r.emit
	if r.actor.Type != auth.Owner {
		emit = func(e event.Event) {
			switch e.(type) {
			case event.Display, event.Question: // it is in the owner's inbox
			default:
				r.emit(e)
			}
		}
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	g.calls.Store(r.correlationID, runningCall{callerID: r.actor.ID, cancel: cancel})
	defer g.calls.Delete(r.correlationID)
	r.stream()
	do := g.Actions.Do
	if r.actor.Type != auth.Owner || actor.Instance != "" { // a model may be behind it
		do = func(ctx context.Context, call action.Request) (action.Result, error) {
			return g.perform(ctx, actor, call)
		}
	}
	result, err := do(ctx, action.Request{ActorID: actor.ID, Tool: r.PathValue("name"), Args: args, CorrelationID: r.correlationID, Emit: emit})
	if err == nil {
		err = unrecorded(r.PathValue("name"), result, g.Auth.Audit.Sync())
	}
	return event.Outcome{Outcome: result.Outcome, Result: result.Value, ReceiptID: result.ReceiptID}, err
}

type runningCall struct {
	callerID string
	cancel   context.CancelCauseFunc
}

// cancelCall stops a call that has not been sent. Its stream still ends with its outcome.
func (g *Gateway) cancelCall(r *request) (any, error) {
	found, _ := g.calls.Load(r.PathValue("correlation_id"))
	call, ok := found.(runningCall)
	if !ok || call.callerID != r.actor.ID {
		return nil, problem.New(problem.NotFound, "no such call of yours is running")
	}
	call.cancel(action.ErrWithdrawn)
	return nil, nil
}

func (g *Gateway) listReceipts(r *request) (any, error) {
	limit, err := r.number("limit", 100, 1, 100_000)
	if err != nil {
		return nil, err
	}
	receipts, err := g.Actions.Receipts.List(limit)
	return List[*action.Receipt]{Items: receipts}, err
}

func (g *Gateway) getReceipt(r *request) (any, error) {
	return g.Actions.Receipts.Get(r.PathValue("id"))
}

// Resolution is the body that settles an unknown receipt.
type Resolution struct {
	Done *bool `json:"done"`
}

func (g *Gateway) resolveReceipt(r *request) (any, error) {
	var body Resolution
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Done == nil {
		return nil, problem.New(problem.Invalid, "done must be true or false")
	}
	return g.Actions.Resolve(r.Context(), r.PathValue("id"), *body.Done, r.actor.ID)
}
