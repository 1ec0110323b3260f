package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/source/program"
	"github.com/satchel/satchel/internal/tool"
)

// backend is one of the company's own systems.
type backend struct {
	// find returns the tool that a definition's call: names.
	find func(call string) (*tool.Tool, error)
	// server is nil for an API.
	server *mcp.Server
}

func (b *Toolbox) openBackend(ctx context.Context, name string) error {
	d, at := b.config.Definition, b.config.Definition.BackendAt(name)
	declared := d.Backends[name]
	if declared.OpenAPI != "" {
		return b.openAPI(at, name, declared)
	}
	config, err := b.serverConfig(at, name, declared)
	if err != nil {
		return err
	}
	server := mcp.New(config)
	b.backends[name] = &backend{server: server, find: func(call string) (*tool.Tool, error) {
		if t := server.Tool(call); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("the server %s lists no tool named %q", name, call)
	}}
	if err := server.Learn(ctx); err != nil {
		return d.Errorf(at, "%v", err)
	}
	return nil
}

func (b *Toolbox) serverConfig(at definition.At, name string, declared *definition.Backend) (c mcp.Config, err error) {
	c = mcp.Config{
		Name: name, URL: declared.MCP, TrustHints: true, Timeout: timeout(declared.Access), Log: b.config.Log,
		Advice: "start satchel publish again", Notify: func(string) error { return nil }, // package mcp logs it
	}
	if c.URL != "" {
		transport, err := b.config.Broker.Transport(broker.Service{URL: c.URL, Variable: declared.KeyEnv, Header: "Authorization", Prefix: "Bearer "})
		if err != nil {
			return c, b.config.Definition.Errorf(at.In("key_env"), "%v", err)
		}
		c.Transport = func() (http.RoundTripper, error) {
			if declared.Server == nil {
				return transport, nil
			}
			return program.WithHeaders{Base: transport, Headers: declared.Server.Headers}, nil
		}
		return c, nil
	}
	if declared.Server != nil {
		confined, err := b.launch(at, declared)
		c.Start = func() (*sandbox.Process, error) { return b.sandbox.Start(confined) }
		return c, err
	}
	command := declared.Command
	if strings.HasPrefix(command[0], "./") {
		if command, err = b.commandFor(at.In("command"), command[0]); err != nil {
			return c, err
		}
		command = append(command, declared.Command[1:]...)
	}
	confined, err := b.confined(at, command, declared.Access)
	c.Start = func() (*sandbox.Process, error) { return b.sandbox.Start(confined) }
	return c, err
}

// launch returns a stdio server of mcp.json, confined as any other, but with a folder to write in.
func (b *Toolbox) launch(at definition.At, declared *definition.Backend) (sandbox.Program, error) {
	d := b.config.Definition
	confined, err := b.confined(at, nil, declared.Access)
	if err != nil {
		return confined, err
	}
	data, err := os.MkdirTemp("", "satchel-server-")
	if err != nil {
		return confined, err
	}
	b.scratch = append(b.scratch, data)
	if data, err = filepath.EvalSymlinks(data); err != nil {
		return confined, err
	}
	if base, below := declared.Server.Place(); base == agent.PluginData {
		_ = os.MkdirAll(filepath.Join(data, below), 0o700) // Launch reports one that is missing
	}
	p, err := program.Launch(declared.Server, d.Dir, data)
	if err != nil {
		return confined, d.Errorf(at, "its server in mcp.json cannot start: %v", err)
	}
	confined.Command, confined.Dir, confined.Declared.Write = p.Command, p.Dir, []string{data}
	confined.Env = slices.Concat(p.Env, confined.Env, []string{"PLUGIN_ROOT=" + d.Dir, "PLUGIN_DATA=" + data})
	return confined, nil
}

func (b *Toolbox) openAPI(at definition.At, name string, declared *definition.Backend) error {
	d := b.config.Definition
	data, err := d.Read(declared.OpenAPI, openapi.MaxDescription)
	var api *openapi.API
	if err == nil {
		api, err = openapi.Parse(data, nil)
	}
	if err != nil {
		return d.Errorf(at.In("openapi"), "%s cannot be used: %v", declared.OpenAPI, err)
	}
	if declared.KeyEnv != "" && api.Key.In != "header" {
		return d.Errorf(at.In("key_env"), "%s takes its key in the %s, and satchel sends a backend's only in a header", declared.OpenAPI, api.Key.In)
	}
	transport, err := b.config.Broker.Transport(broker.Service{URL: declared.URL, Variable: declared.KeyEnv, Header: api.Key.Name, Prefix: api.Key.Prefix})
	if err != nil {
		return d.Errorf(at.In("key_env"), "%v", err)
	}
	b.backends[name] = &backend{find: func(call string) (*tool.Tool, error) {
		tools, leftOut, err := api.Tools(openapi.Config{Name: name, Transport: transport, BaseURL: declared.URL, Allow: []string{call}})
		if err == nil && len(tools) != 1 {
			err = fmt.Errorf("%q must name one operation, and names %d. %s", call, len(tools), strings.Join(leftOut, "; "))
		}
		if err != nil {
			return nil, err
		}
		return tools[0], nil
	}}
	return nil
}

func (b *Toolbox) backendTool(at definition.At, t *tool.Tool, declared *definition.Tool) error {
	d := b.config.Definition
	behind, err := b.backends[declared.Backend].find(declared.Call)
	if err != nil {
		return d.Errorf(at.In("call"), "%v", err)
	}
	layout, err := b.layOut(at, t.Name, declared, behind)
	if err != nil {
		return err
	}
	t.Effect, t.Deduplicates = cmp.Or(t.Effect, behind.Effect), behind.Deduplicates
	t.Run = tool.Typed(func(ctx context.Context, call tool.Call, args object) (result tool.Result, err error) {
		if call.Args, err = json.Marshal(layout.arguments(args, call.ActorID), json.Deterministic(true)); err == nil {
			err = behind.Check(call.Args)
		}
		if err != nil {
			return result, tool.NotDone(err)
		}
		result, err = behind.Run(ctx, call)
		return result, b.forCustomer(err)
	})
	return nil
}

// forCustomer passes on what a backend says of the request itself. Any other
// failure, such as that of the company's key, is none of the customer's business.
func (b *Toolbox) forCustomer(err error) error {
	about := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusGone, http.StatusUnprocessableEntity}
	var said string
	if e, ok := errors.AsType[*mcp.Reported](err); ok {
		said = e.Text
	} else if e, ok := errors.AsType[*openapi.Refusal](err); ok && tool.IsNotDone(err) && slices.Contains(about, e.Status) {
		said = cmp.Or(string(e.Body), http.StatusText(e.Status))
	} else {
		return err
	}
	return refusal(plain.Brief(b.config.Broker.Redact(said), maxRefusal))
}
