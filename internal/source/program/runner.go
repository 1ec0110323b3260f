package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
)

// runner is one allowed program.
type runner struct {
	agent.Allowance
	config    *Config
	agentName string
	origin    string
	// server is nil for scripts, and script for a server.
	server *mcp.Server
	script *tool.Tool

	mu sync.Mutex
	// guarded is what guard made of bare.
	bare, guarded []*tool.Tool
}

func (s *Programs) newRunner(agentName string, a agent.Allowance) *runner {
	r := &runner{Allowance: a, config: &s.Config, agentName: agentName}
	if a.Server == nil {
		r.origin, r.script = scriptOrigin(agentName, a.Name), r.scriptTool()
	} else {
		r.origin = serverOrigin(agentName, a.Name)
		r.server = mcp.New(r.serverConfig())
	}
	return r
}

func (r *runner) close() {
	if r.server != nil {
		r.server.Close()
	}
}

// reachesOut reports whether a program could send anything off this machine.
func reachesOut(a agent.Allowance) bool {
	return a.Access.Network || a.Unconfined || a.Server != nil && a.Server.URL != ""
}

func (r *runner) timeout() time.Duration {
	return cmp.Or(time.Duration(r.Access.Seconds)*time.Second, time.Minute)
}

func (r *runner) tools(ctx context.Context) (_ []*tool.Tool, err error) {
	bare := []*tool.Tool{r.script}
	if r.server != nil {
		if bare, err = r.server.Tools(ctx); err != nil {
			return nil, fmt.Errorf("%s cannot be used, since %w; %s", r.Name, err, advice(r.agentName, r.Name))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(bare, r.bare) {
		r.bare, r.guarded = bare, nil
		for _, t := range bare {
			r.guarded = append(r.guarded, r.guard(t))
		}
	}
	return r.guarded, nil
}

// guard gives a tool the effect and origins that the program's access implies, and holds each call to the agent's grants.
func (r *runner) guard(bare *tool.Tool) *tool.Tool {
	t := &tool.Tool{
		Name: bare.Name, Description: bare.Description, Parameters: bare.Parameters,
		Effect: tool.Send, Origin: r.origin, Service: service(r.agentName, r.Name),
	}
	if !reachesOut(r.Allowance) {
		t.Effect, t.Harmless = tool.Write, func(tool.Call) bool { return true }
	}
	// As its Destination, the check comes before any question to the owner, and again after.
	t.Destination = r.destination
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		if err := r.entrust(call.Origins); err != nil {
			return tool.Result{}, tool.NotDone(err)
		}
		result, err := bare.Run(ctx, call)
		if r.readsMemory() {
			result.Origins = result.Origins.With(memory.OwnerOrigin)
		}
		for _, name := range r.Access.Env { // a server may have run for longer than the broker remembers
			r.config.Broker.Variable(name)
		}
		return result, err
	}
	return t
}

func (r *runner) readsMemory() bool {
	return len(r.Access.Read)+len(r.Access.Write) > 0 || r.Unconfined
}

// entrust makes what the program writes carry its origins, and those of the work that calls it.
func (r *runner) entrust(origins memory.Origins) error {
	return r.config.Memory.Entrust(r.places(r.Access.Write), origins.With(r.origin))
}

// places returns declared paths as paths from the Memory's root.
func (r *runner) places(declared []string) (places []string) {
	for _, name := range declared {
		if below, ok := strings.CutPrefix(name, "work"); ok {
			name = agent.WorkDir(r.agentName) + below
		}
		places = append(places, name)
	}
	return places
}

func (r *runner) abs(name string) string { return filepath.Join(r.config.Memory.Dir, name) }

func (r *runner) root() string { return r.abs(agent.DefinitionDir(r.agentName)) }

// dataDir is the program's alone, so that one with the network cannot pass on what one without it has read.
func (r *runner) dataDir() string { return "agents/" + r.agentName + "/data/" + r.Name }

// start starts a command with the program's access.
func (r *runner) start(command []string, dir string, env []string) (*sandbox.Process, error) {
	if err := r.config.Agents.Runnable(r.agentName); err != nil {
		return nil, err
	}
	if err := errors.Join(r.checkGrants(), r.checkMachine(), r.entrust(nil)); err != nil {
		return nil, err
	}
	declared := &sandbox.Declared{Read: []string{r.root()}, Network: r.Access.Network}
	// Long results are their own conversation's alone. The folder must exist to be hidden.
	results := agent.WorkDir(r.agentName) + "/results"
	if declared.Hidden = []string{r.abs(results)}; slices.Contains(slices.Concat(r.Access.Read, r.Access.Write), "work") {
		if err := r.config.Memory.MakeDir(results); err != nil {
			return nil, err
		}
	}
	for _, name := range r.places(r.Access.Read) {
		declared.Read = append(declared.Read, r.abs(name))
	}
	for _, name := range append(r.places(r.Access.Write), r.dataDir()) {
		if err := r.config.Memory.MakeDir(name); err != nil {
			return nil, err
		}
		declared.Write = append(declared.Write, r.abs(name))
	}
	for _, name := range r.Access.Env {
		value, ok := r.config.Broker.Variable(name)
		if !ok {
			return nil, problem.New(problem.NotConfigured, "%s needs the variable %s, which is not set; set it where satchel is started", r.Name, name)
		}
		env = append(env, name+"="+value)
	}
	env = append(env, "PLUGIN_ROOT="+r.root(), "PLUGIN_DATA="+r.abs(r.dataDir()), "MEMORY_ROOT="+r.config.Memory.Dir)
	process, err := r.config.Sandbox.Start(sandbox.Program{Command: command, Dir: dir, Env: env, Declared: declared, Waived: r.Unconfined})
	return process, r.withWaiver(err)
}

func (r *runner) withWaiver(err error) error {
	if errors.Is(err, sandbox.ErrUnavailable) {
		return fmt.Errorf("%w, or if you trust it with your key, run `satchel agent allow %s %s --unconfined`", err, r.agentName, r.Name)
	}
	return err
}

// contained returns a path below base, unless a link leads it out.
func contained(base, name string) (string, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(base, name))
	if err != nil {
		return "", problem.New(problem.NotFound, "there is no %s in %s", name, base)
	}
	if below, err := filepath.Rel(base, path); err != nil || !filepath.IsLocal(below) {
		return "", problem.New(problem.NotPermitted, "%s leads out of %s", name, base)
	}
	return path, nil
}
