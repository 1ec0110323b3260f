// Package toolbox makes the tools that a company's definition declares.
//
// Whatever is behind a tool, its callers can give only the parameters that the
// definition lists. The customer's account is never one of them: it is the
// ActorID of the call, which comes from the verified token.
package toolbox

import (
	"context"
	"errors"
	"log/slog"
	"runtime"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// maxArgument is the most characters in one string that a caller gives.
const maxArgument = 2000

// Config is what tools are made from.
type Config struct {
	Definition *definition.Definition
	Broker     *broker.Broker
	// Store takes requests to staff. It may be nil if no tool will be run.
	Store *store.Store
	// Unconfined lets programs run on a machine that cannot confine them.
	Unconfined bool
	Log        *slog.Logger
}

// Toolbox is a definition's tools.
type Toolbox struct {
	// Tools is by name.
	Tools map[string]*tool.Tool

	config   Config
	sandbox  *sandbox.Sandbox
	backends map[string]*backend
	// running bounds the scripts that run at once.
	running chan struct{}
}

// Open reads each file and asks each MCP server for its tools, so that a mistake shows at the start.
func Open(ctx context.Context, config Config) (*Toolbox, error) {
	b := &Toolbox{
		Tools: map[string]*tool.Tool{}, config: config, sandbox: sandbox.New(nil, "", ""),
		backends: map[string]*backend{}, running: make(chan struct{}, 4*runtime.GOMAXPROCS(0)),
	}
	var mistakes []error
	for _, name := range definition.Names(config.Definition.Backends) {
		mistakes = append(mistakes, b.openBackend(ctx, name))
	}
	if errors.Join(mistakes...) == nil {
		for _, name := range definition.Names(config.Definition.Tools) {
			mistakes = append(mistakes, b.add(name))
		}
		mistakes = append(mistakes, b.checkEffects()...)
	}
	if err := errors.Join(mistakes...); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close stops the MCP servers.
func (b *Toolbox) Close() {
	for _, backend := range b.backends {
		if backend.server != nil {
			backend.server.Close()
		}
	}
}

func (b *Toolbox) add(name string) (err error) {
	declared, at := b.config.Definition.Tools[name], definition.At{"tools", name}
	t := &tool.Tool{Name: name, Description: declared.Description, Effect: tool.Effect(declared.Effect)}
	switch {
	case declared.Page != "":
		err = b.page(at, t, declared)
	case declared.Table != "":
		err = b.table(at, t, declared)
	case declared.Script != "":
		err = b.script(at, t, declared)
	case declared.Backend != "":
		err = b.backendTool(at, t, declared)
	default:
		t.Effect, t.Run = tool.Send, b.request(name)
	}
	if err == nil {
		t.Parameters, err = json.Marshal(schemaOf(declared), json.Deterministic(true))
		b.Tools[name] = t
	}
	return err
}

// request files an approved operation for staff to carry out.
func (b *Toolbox) request(name string) func(context.Context, tool.Call) (tool.Result, error) {
	return func(ctx context.Context, call tool.Call) (tool.Result, error) {
		added, err := b.config.Store.AddRequest(ctx, store.Request{ID: call.RequestID, Tool: name, Account: call.ActorID, Terms: call.Args})
		if err != nil {
			return tool.Result{}, err
		}
		if !added {
			return tool.Result{}, refusal("This has been requested already, and staff have not finished with it yet.")
		}
		return tool.Of(map[string]string{"status": "Staff have the request, and will carry it out.", "reference": call.RequestID})
	}
}

func refusal(text string) error { return tool.NotDone(action.Refusal(text)) }

// Schema is the JSON Schema of a tool's arguments, or of one of them.
type Schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitzero"`
	Enum        []string          `json:"enum,omitempty"`
	MinLength   int               `json:"minLength,omitzero"`
	MaxLength   int               `json:"maxLength,omitzero"`
	Minimum     *int              `json:"minimum,omitzero"`
	Maximum     int               `json:"maximum,omitzero"`
	Properties  map[string]Schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitzero"`
}

// SchemaOf returns the schema of a tool's arguments.
func (b *Toolbox) SchemaOf(name string) Schema { return schemaOf(b.config.Definition.Tools[name]) }

func schemaOf(t *definition.Tool) Schema {
	s := Schema{Type: "object", Properties: map[string]Schema{}, Additional: new(false)}
	for _, name := range definition.Names(t.Parameters) {
		p := t.Parameters[name]
		property := Schema{Type: p.Type, Description: p.Description, Enum: p.Choices}
		required := !p.Optional && t.Table == ""
		if p.Type == "" || p.Type == "string" {
			if property.Type, property.MaxLength = "string", maxArgument; required {
				property.MinLength = 1
			}
		}
		if s.Properties[name] = property; required {
			s.Required = append(s.Required, name)
		}
	}
	if t.Page != "" || t.Table != "" {
		s.Properties[definition.Paging] = Schema{Type: "integer", Minimum: new(0), Maximum: maxTable, Description: "To read on: next_offset of the answer before"}
	}
	return s
}

// object is a call's arguments, or an operation's terms. Its values stay as they were written, so no amount is rounded.
type object = map[string]jsontext.Value
