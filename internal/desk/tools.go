package desk

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// The codes of a tool's errors, which are the company's own.
const (
	codeRefused = "refused"
	codeFailed  = "tool_failed"
)

// served returns the names of the tools that customers are offered.
func (d *desk) served() []string {
	return slices.DeleteFunc(definition.Names(d.Tools), func(name string) bool { return !d.toolbox.Served(name) })
}

// scopesOf includes those of an operation's lookup, since its terms show what that found.
func (d *desk) scopesOf(name string) []string {
	scopes := []string{d.Tools[name].Scope}
	if o, _ := d.Operation(name); o != nil && o.Lookup != "" {
		scopes = append(scopes, d.Tools[o.Lookup].Scope)
	}
	if scopes = slices.DeleteFunc(scopes, func(scope string) bool { return scope == "" }); len(scopes) == 0 {
		return d.entryScopes()
	}
	return slices.Compact(scopes)
}

// tools returns them as package company serves them, to the agent and at every interface.
func (d *desk) tools() (all []company.Tool) {
	for _, name := range d.served() {
		t := d.toolbox.Tools[name]
		served := company.Tool{Name: name, Description: t.Description, Input: t.Parameters, Scopes: d.scopesOf(name)}
		if o, _ := d.Operation(name); o == nil {
			served.Read = func(ctx context.Context, caller company.Caller, args jsontext.Value) (any, error) {
				return d.read(ctx, caller, t, args)
			}
		} else {
			served.Lifetime, served.UserOnly = time.Duration(o.Minutes)*time.Minute, o.UserOnly
			served.Offer = func(ctx context.Context, caller company.Caller, args jsontext.Value) (any, string, error) {
				return d.offer(ctx, caller, o, args)
			}
			served.Perform = func(ctx context.Context, caller company.Caller, op company.Operation) (any, error) {
				return d.perform(ctx, caller, t, op)
			}
		}
		all = append(all, served)
	}
	return all
}

// inTurn is the key of the action.Request that a turn's calls start from.
type inTurn struct{}

// request is the one place where a call gets its customer.
func request(ctx context.Context, caller company.Caller, args jsontext.Value) action.Request {
	r, _ := ctx.Value(inTurn{}).(action.Request)
	r.ActorID, r.Args = caller.Account, args
	return r
}

func (d *desk) read(ctx context.Context, caller company.Caller, t *tool.Tool, args jsontext.Value) (jsontext.Value, error) {
	return d.answer(t, d.actions.Read(ctx, t, request(ctx, caller, args)), http.StatusBadGateway)
}

func (d *desk) offer(ctx context.Context, caller company.Caller, o *definition.Operation, args jsontext.Value) (jsontext.Value, string, error) {
	terms, summary, err := d.toolbox.Terms(o, args, func(lookup *tool.Tool, args jsontext.Value) (jsontext.Value, error) {
		return d.read(ctx, caller, lookup, args)
	})
	if why, ok := errors.AsType[action.Refusal](err); ok {
		err = refused(string(why))
	}
	return terms, summary, err
}

func (d *desk) perform(ctx context.Context, caller company.Caller, t *tool.Tool, op company.Operation) (jsontext.Value, error) {
	r := action.Request{ActorID: caller.Account, ConversationID: op.Conversation, CorrelationID: op.ID}
	// A status below 500 is what tells package company that nothing was done.
	return d.answer(t, d.actions.Perform(ctx, t, r, op.Operation, op.Approval), http.StatusFailedDependency)
}

func refused(why string) error {
	return &pap.Error{Status: http.StatusUnprocessableEntity, Code: codeRefused, Description: why}
}

// answer returns what a customer may learn of a result. The cause of a failure is for the log.
func (d *desk) answer(t *tool.Tool, result action.Result, failed int) (jsontext.Value, error) {
	d.metrics.add("satchel_tool_calls_total", 1, "tool", t.Name, "outcome", result.Outcome)
	switch text := tool.Text(result.Value); {
	case result.Outcome == action.Done:
		return result.Value, nil
	case result.Outcome == action.Unknown:
		return nil, errors.New(text)
	case result.Outcome == action.Denied, result.Code == problem.Invalid:
		return nil, refused(text)
	default:
		d.log.Error("tool.failed", "tool", t.Name, "receipt_id", result.ReceiptID, "error", text)
		return nil, &pap.Error{Status: failed, Code: codeFailed, Description: "One of the company's systems failed, and nothing was changed. Ask again later."}
	}
}
