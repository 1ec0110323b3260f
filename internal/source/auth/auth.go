// Package auth is the tools that tell an actor who it is and what it may do.
// None of them changes anything.
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

// maxRecords keeps one export well below the limit on a result.
const maxRecords = 10000

// maxSearched bounds one call by an actor that has few of the records.
const maxSearched = 2 * maxRecords

// Source returns the auth tools.
func Source(a *auth.Auth, actions *action.Actions) tool.Source {
	define := func(name, description, schema string, run func(context.Context, tool.Call) (tool.Result, error)) *tool.Tool {
		return &tool.Tool{Name: name, Description: description, Parameters: jsontext.Value(schema), Effect: tool.Read, Needs: tool.NeedsNothing, Run: run}
	}
	return tool.Builtin("auth",
		define("auth_whoami", "Show the identity that you act as.", `{"type":"object","properties":{}}`,
			func(_ context.Context, call tool.Call) (tool.Result, error) {
				me, err := a.Named(call.ActorName)
				if err != nil {
					return tool.Result{}, err
				}
				return tool.Of(me)
			}),
		define("auth_check", "Check whether your permissions allow an action, such as read or write, on a resource, such as memory:/files/notes.md.",
			`{"type":"object","properties":{"resource":{"type":"string"},"action":{"type":"string"}},"required":["resource","action"]}`,
			tool.Typed(func(ctx context.Context, call tool.Call, args struct {
				Resource string `json:"resource"`
				Action   string `json:"action"`
			}) (tool.Result, error) {
				decision, err := a.Check(auth.Request{ActorID: call.ActorID, Callers: call.Callers, Resources: []string{args.Resource}, Actions: []string{args.Action}})
				if name, isTool := strings.CutPrefix(args.Resource, "tool:"); isTool && len(call.Callers) == 0 {
					// A tool is also reached through its service, or through the paths that it is given.
					if asCalled, unknown := actions.Explain(ctx, call.ActorID, name, nil); unknown == nil {
						decision = asCalled.Decision
					}
				}
				if err != nil {
					return tool.Result{}, err
				}
				return tool.Of(decision)
			})),
		define("auth_export", "Export identities, permissions and the audit log, without credentials. Pass next to go on with a long log.",
			`{"type":"object","properties":{"next":{"type":"string"}}}`,
			tool.Typed(func(_ context.Context, call tool.Call, args struct {
				Next string `json:"next"`
			}) (tool.Result, error) {
				return export(a, call, args.Next)
			})),
	)
}

type exported struct {
	// Scope is "all", or "self" for an actor that may not read system:auth.
	Scope      string          `json:"scope"`
	Identities []auth.Identity `json:"identities"`
	Policies   []auth.Rule     `json:"policies"`
	Settings   struct {
		ApprovalLifetime int `json:"approval_lifetime_seconds"`
	} `json:"settings"`
	Audit  []auth.Record   `json:"audit"`
	Damage []memory.Damage `json:"damage,omitempty"`
	Next   string          `json:"next,omitzero"`
}

func export(a *auth.Auth, call tool.Call, next string) (result tool.Result, err error) {
	out := exported{Scope: "all"}
	out.Settings.ApprovalLifetime = int(inbox.Lifetime.Seconds())
	if out.Identities, err = a.Identities(); err != nil {
		return result, err
	}
	if out.Policies, _, err = a.Rules(); err != nil {
		return result, err
	}
	only := ""
	if !call.Allowed("system:auth", "read") {
		if len(call.Callers) > 0 {
			return result, errors.New("work that was handed on may not read this agent's rules and log")
		}
		out.Scope, only = "self", call.ActorID
		out.Identities = slices.DeleteFunc(out.Identities, func(i auth.Identity) bool { return i.ID != only })
		subjects := []string{only, "*", "type:" + out.Identities[0].Type}
		out.Policies = slices.DeleteFunc(out.Policies, func(r auth.Rule) bool { return !slices.Contains(subjects, r.Subject) })
	}
	if err := out.readAudit(a.Audit, only, next); err != nil {
		return result, err
	}
	result, err = tool.Of(out)
	// It names the owner's files and companies, and each path that any work asked for, whatever that had read.
	result.Origins = memory.Origins{"audit:log", memory.OwnerOrigin}
	return result, err
}

// readAudit reads on from a position, which is a day and a record's number in it.
func (out *exported) readAudit(audit *auth.Audit, only, from string) error {
	days, err := audit.Days()
	searched := 0
	for _, day := range days {
		if day < from[:min(len(from), len(day))] {
			continue
		}
		records, damage, err := audit.Read(day)
		if err != nil {
			return err
		}
		out.Damage = append(out.Damage, damage...)
		for i, r := range records {
			position := fmt.Sprintf("%s/%09d", day, i)
			if position < from {
				continue
			}
			if len(out.Audit) == maxRecords || searched == maxSearched {
				out.Next = position
				return nil
			}
			if searched++; r.ActorID == cmp.Or(only, r.ActorID) {
				out.Audit = append(out.Audit, r)
			}
		}
	}
	return err
}
