package desk

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// Report is what a definition would publish.
type Report struct {
	Name       string                   `json:"name"`
	Interfaces []string                 `json:"interfaces"`
	Tools      []ToolReport             `json:"tools"`
	Scopes     map[string]pap.ScopeHint `json:"scopes"`
	Warnings   []string                 `json:"warnings"`
}

// ToolReport is a tool that customers are offered.
type ToolReport struct {
	Name      string   `json:"name"`
	Operation bool     `json:"operation"`
	Scopes    []string `json:"scopes"`
}

// Check finds every mistake that Serve would find in a definition, and opens no database.
func Check(ctx context.Context, o Options) (r Report, err error) {
	d, err := load(o)
	if err == nil {
		_, err = d.openID()
	}
	if err == nil {
		err = d.openTools(ctx)
	}
	if err != nil {
		return r, err
	}
	defer d.toolbox.Close()
	r = Report{Name: d.Name, Interfaces: d.Interfaces, Scopes: map[string]pap.ScopeHint{}, Warnings: d.warnings()}
	for _, name := range d.served() {
		r.Tools = append(r.Tools, ToolReport{Name: name, Operation: d.toolbox.Tools[name].Effect != tool.Read, Scopes: d.scopesOf(name)})
	}
	for name := range d.Scopes {
		r.Scopes[name] = d.toolbox.Hint(name)
	}
	return r, nil
}

func (d *desk) warnings() (warnings []string) {
	if d.model == nil && d.Offers(definition.Agent) {
		warnings = append(warnings, "the agent cannot answer yet, since "+definition.File+" has no model; tools and handoffs work without one")
	}
	warnings = append(warnings, d.LeftOut()...)
	for _, name := range definition.Names(d.Tools) {
		if !d.toolbox.Served(name) {
			warnings = append(warnings, fmt.Sprintf("%s does more than read and is no operation, so it is refused; list it under operations, or give it effect: read", name))
		}
	}
	return warnings
}

// Preview is what a customer would get from a tool: its result, or for an operation the terms.
type Preview struct {
	Result  jsontext.Value `json:"result,omitzero"`
	Summary string         `json:"summary,omitzero"`
	Terms   jsontext.Value `json:"terms,omitzero"`
}

// Try calls a tool as a customer would. An operation goes only as far as its terms.
func Try(ctx context.Context, o Options, name, account string, args jsontext.Value) (p Preview, err error) {
	d, err := load(o)
	if err != nil {
		return p, err
	}
	if d.store, err = openStore(ctx, d.Definition, o); err != nil {
		return p, err
	}
	defer func() { err = errors.Join(err, d.store.Close()) }()
	if err := d.openTools(ctx); err != nil {
		return p, err
	}
	defer d.toolbox.Close()
	t := d.toolbox.Tools[name]
	if t == nil {
		return p, problem.New(problem.NotFound, "there is no tool %q; `satchel desk check %s` lists them", name, o.Dir)
	}
	if account == "" && len(d.scopesOf(name)) > 0 {
		return p, problem.New(problem.Invalid, "%s is for signed-in customers; say which with --as", name)
	}
	if err := t.Check(args); err != nil {
		return p, problem.New(problem.Invalid, "%w", err)
	}
	actions := action.NewPublished(d.store, d.broker.Redact, d.log)
	read := func(t *tool.Tool, args jsontext.Value) (jsontext.Value, error) {
		result := actions.Read(ctx, t, action.Request{ActorID: account, Args: args, CorrelationID: "desk try"})
		if result.Outcome != action.Done {
			return nil, problem.New(problem.Tool, "%s", tool.Text(result.Value))
		}
		return result.Value, nil
	}
	if operation, _ := d.Operation(name); operation != nil {
		p.Terms, p.Summary, err = d.toolbox.Terms(operation, args, read)
	} else {
		p.Result, err = read(t, args)
	}
	return p, err
}
