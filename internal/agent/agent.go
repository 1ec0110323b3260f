// Package agent reads the definitions of installed agents. A definition is an
// Agent Plugins package in agents/NAME/definition/.
package agent

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Default is the agent that every Memory starts with.
const Default = "assistant"

var (
	//go:embed assistant/plugin.json
	defaultManifest []byte
	//go:embed assistant/instructions.md
	defaultInstructions []byte
)

// Agent is an installed agent.
type Agent struct {
	Actor auth.Identity
	// Instructions is its AGENTS.md.
	Instructions string
}

// WorkDir returns where an agent keeps what it learns and makes.
func WorkDir(name string) string { return "agents/" + name + "/work" }

// DefinitionDir returns where an agent's definition is.
func DefinitionDir(name string) string { return "agents/" + name + "/definition" }

// InstallDefault adds the default agent to a new Memory. Unlike any other
// agent, it starts with the owner's files as well as its own work.
func InstallDefault(m *memory.Memory, a *auth.Auth) error {
	owner, err := a.Named(auth.OwnerName)
	if err != nil {
		return err
	}
	for name, contents := range map[string][]byte{"plugin.json": defaultManifest, "AGENTS.md": defaultInstructions} {
		if err := m.WriteFile(DefinitionDir(Default)+"/"+name, contents); err != nil {
			return err
		}
	}
	if err := m.MakeDir(WorkDir(Default)); err != nil {
		return err
	}
	_, err = a.Add(auth.Agent, Default, owner.ID, slices.Concat(
		auth.Allowing("memory:/files/*", "read", "write", "delete"),
		auth.Allowing("memory:/"+WorkDir(Default)+"/*", "read", "write", "delete"),
		auth.Allowing("memory:/"+DefinitionDir(Default)+"/*", "read"),
	))
	return err
}

// Agents is the agents of one Memory.
type Agents struct {
	memory *memory.Memory
	auth   *auth.Auth

	mu           sync.Mutex
	instructions map[string]*memory.Watched[string]
}

// Open reads nothing yet.
func Open(m *memory.Memory, a *auth.Auth) *Agents {
	return &Agents{memory: m, auth: a, instructions: map[string]*memory.Watched[string]{}}
}

// Get returns an agent as its files are now.
func (s *Agents) Get(name string) (Agent, error) {
	actor, err := s.auth.Named(name)
	if problem.Is(err, problem.NotFound) || err == nil && actor.Type != auth.Agent {
		return Agent{}, problem.New(problem.NotFound, "there is no agent named %q; the default one is %q", name, Default)
	}
	if err != nil {
		return Agent{}, err
	}
	file := DefinitionDir(name) + "/AGENTS.md"
	s.mu.Lock()
	if s.instructions[name] == nil {
		s.instructions[name] = memory.Watch(s.memory, file, func(data []byte) (string, error) {
			return strings.TrimSpace(strings.ReplaceAll(string(memory.Text(data)), "\r\n", "\n")), nil
		})
	}
	watched := s.instructions[name]
	s.mu.Unlock()
	instructions, err := watched.Get()
	if problem.Is(err, problem.NotFound) {
		err = problem.New(problem.NotConfigured, "the agent %q has no instructions; write them in %s", name, file)
	}
	return Agent{Actor: actor, Instructions: instructions}, err
}
