// Package program turns the scripts and MCP servers that come with an agent
// into tools.
//
// A definition may be anyone's, so what it declares is only a request. A
// program runs once the owner has allowed it as it now is, confined to what it
// declared, and only while the agent's own grants cover that. One that cannot
// reach the network changes nothing outside, so its calls do not ask; any
// other's are sends, whatever it says of itself.
package program

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// Config is what Programs works with.
type Config struct {
	Memory  *memory.Memory
	Home    memory.Home
	Agents  *agent.Agents
	Auth    *auth.Auth
	Inbox   *inbox.Inbox
	Broker  *broker.Broker
	Sandbox *sandbox.Sandbox
	Log     *slog.Logger
}

// Programs is the programs of one Memory's agents.
type Programs struct {
	Config

	mu      sync.Mutex
	runners map[string]map[string]*runner // by agent, and then by program
	// deciding is held while the owner allows or forbids.
	deciding sync.Mutex
}

// Open reads and starts nothing.
func Open(config Config) *Programs {
	return &Programs{Config: config, runners: map[string]map[string]*runner{}}
}

// Source returns the tools of an agent's programs. Listing them starts nothing.
func (s *Programs) Source(agentName string) tool.Source {
	return tool.Source{
		ID: agentName, Kind: "agent", About: "the scripts and servers that come with this agent.",
		Absent: func(toolName string) error { return s.absent(agentName, toolName) },
		Tools: func(ctx context.Context) (tools []*tool.Tool, err error) {
			runners, err := s.current(agentName)
			for _, name := range slices.Sorted(maps.Keys(runners)) {
				own, _ := runners[name].tools(ctx) // Show and absent say why one has none; the others still work
				tools = append(tools, own...)
			}
			return tools, err
		},
	}
}

// absent says why an agent has no tool of this name, or returns nil if none of its programs would have it.
func (s *Programs) absent(agentName, toolName string) error {
	d, err := s.Agents.Definition(agentName)
	if err != nil {
		return err
	}
	runners, err := s.current(agentName)
	if err != nil {
		return err
	}
	for _, p := range d.Programs {
		if !owns(service(agentName, p.Name), toolName) {
			continue
		}
		r := runners[p.Name]
		if r == nil {
			return problem.New(problem.NotPermitted, "%s is new or has changed, and cannot run until the owner has looked at it: %s", p.Name, advice(agentName, p.Name))
		}
		if _, err := r.tools(context.Background()); err != nil || r.server == nil {
			return err
		}
		return r.server.Absent(toolName)
	}
	if len(d.Broken) > 0 {
		return fmt.Errorf("there is no such tool, perhaps because of this in %s: %s", agent.DefinitionDir(agentName), d.Broken[0])
	}
	return nil
}

// service starts the names of a program's tools. A grant on external:SERVICE covers them.
func service(agentName, program string) string { return tool.Name(agentName, program) }

func owns(service, toolName string) bool { return strings.HasPrefix(toolName+"_", service+"_") }

func scriptOrigin(agentName, program string) string {
	return "script:" + agentName + "/" + strings.TrimSuffix(program, "-scripts")
}

func serverOrigin(agentName, program string) string { return "mcp:" + agentName + "/" + program }

func advice(agentName, program string) string {
	return fmt.Sprintf("run `satchel agent allow %s %s`", agentName, program)
}

// current returns the runners of an agent's allowed programs, and stops those that are no longer allowed.
func (s *Programs) current(agentName string) (map[string]*runner, error) {
	s.mu.Lock()
	allowed, err := s.Agents.Current(agentName)
	before, now := s.runners[agentName], map[string]*runner{}
	for _, a := range allowed {
		r := before[a.Name]
		if r == nil || !r.Same(a.Program) || r.Unconfined != a.Unconfined || r.AllowPrivate != a.AllowPrivate {
			r = s.newRunner(agentName, a)
		}
		now[a.Name] = r
	}
	s.runners[agentName] = now
	s.mu.Unlock()
	for name, r := range before {
		if now[name] != r {
			r.close()
		}
	}
	return now, err
}

// Close stops every server.
func (s *Programs) Close() {
	var closing sync.WaitGroup
	s.mu.Lock()
	for _, runners := range s.runners {
		for _, r := range runners {
			closing.Go(r.close)
		}
	}
	s.mu.Unlock()
	closing.Wait()
}
