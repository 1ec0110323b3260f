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
	"os"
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
	// SkillTools are the model's alone, and SkillsText is what it is told of its skills.
	SkillTools []*tool.Tool
	SkillsText string

	config   Config
	sandbox  *sandbox.Sandbox
	backends map[string]*backend
	// running bounds the scripts that run at once.
	running chan struct{}
	// scratch holds the PLUGIN_DATA of servers, which lasts as long as the process.
	scratch []string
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
	b.addSkills()
	return b, nil
}

// Close stops the MCP servers.
func (b *Toolbox) Close() {
	for _, backend := range b.backends {
		if backend.server != nil {
			backend.server.Close()
		}
	}
	for _, dir := range b.scratch {
		_ = os.RemoveAll(dir) // the system clears what stays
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

func refusal(text string) error { return tool.NotDone(action.Refusal(text)) }

// object is a call's arguments, or an operation's terms. Its values stay as they were written, so no amount is rounded.
type object = map[string]jsontext.Value
