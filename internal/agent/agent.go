// Package agent reads the definitions of installed agents. A definition is an
// Agent Plugins package in agents/NAME/definition/.
package agent

import (
	"crypto/sha256"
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
	// Instructions is its AGENTS.md, and then what it is told of its skills.
	Instructions string
	// Tools names the tools that those instructions speak of, to be sent with them.
	Tools []string
}

// WorkDir returns where an agent keeps what it learns and makes.
func WorkDir(name string) string { return "agents/" + name + "/work" }

// DefinitionDir returns where an agent's definition is.
func DefinitionDir(name string) string { return "agents/" + name + "/definition" }

// Agents is the agents of one Memory.
type Agents struct {
	// Probe checks a need of the model, a tool, a connection or a permission, which are in other packages' keeping.
	Probe func(agentName string, n Need) (status, detail string)

	memory *memory.Memory
	auth   *auth.Auth

	mu     sync.Mutex
	agents map[string]*installed
	// allowing is held while allowances are rewritten.
	allowing sync.Mutex
	// recording is held while a history is.
	recording sync.Mutex
}

// installed is an agent's files, as they were last read.
type installed struct {
	instructions *memory.Watched[string]
	allowances   *memory.Watched[[]Allowance]
	lock         *memory.Watched[*Lock]
	folder       *folder

	verifying sync.Mutex
	// digest is that of the definition when it had this stamp.
	stamp  [sha256.Size]byte
	digest string
}

// Open reads nothing yet.
func Open(m *memory.Memory, a *auth.Auth) *Agents {
	return &Agents{memory: m, auth: a, agents: map[string]*installed{}}
}

func (s *Agents) installed(name string) *installed {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents[name] == nil {
		s.agents[name] = &installed{
			instructions: memory.Watch(s.memory, DefinitionDir(name)+"/AGENTS.md", func(data []byte) (string, error) {
				return strings.TrimSpace(strings.ReplaceAll(string(memory.Text(data)), "\r\n", "\n")), nil
			}),
			allowances: auth.WatchRecord[[]Allowance](s.auth, allowancesFile(name)),
			lock:       auth.WatchRecord[*Lock](s.auth, LockFile(name)),
			folder:     &folder{memory: s.memory, dir: DefinitionDir(name)},
		}
	}
	return s.agents[name]
}

// Actor returns an agent's identity.
func (s *Agents) Actor(name string) (auth.Identity, error) {
	actor, err := s.auth.Named(name)
	if problem.Is(err, problem.NotFound) || err == nil && actor.Type != auth.Agent {
		return actor, problem.New(problem.NotFound, "there is no agent named %q; the default one is %q", name, Default)
	}
	return actor, err
}

// Get returns an agent as its files are now, unless it may not run or lacks what it requires.
func (s *Agents) Get(name string) (Agent, error) {
	actor, err := s.Actor(name)
	if err == nil {
		err = s.Runnable(name)
	}
	if err != nil {
		return Agent{}, err
	}
	files := s.installed(name)
	instructions, err := files.instructions.Get()
	if problem.Is(err, problem.NotFound) {
		err = problem.New(problem.NotConfigured, "the agent %q has no instructions; write them in %s/AGENTS.md", name, DefinitionDir(name))
	}
	d := files.folder.read(name != Default, everySkill)
	findings := s.Check(name, d.Needs())
	if err := Blocked(name, findings); err != nil {
		return Agent{}, err
	}
	skills, tools := Introduce(d.Skills)
	return Agent{Actor: actor, Instructions: instructions + skills + missing(name, len(d.Broken), s.Waiting(name, d.Programs)) + degraded(findings), Tools: tools}, err
}

func everySkill(string) bool { return true }

// Definition returns all that comes with an agent, as its files are now.
func (s *Agents) Definition(name string) (Definition, error) {
	if _, err := s.Actor(name); err != nil {
		return Definition{}, err
	}
	return s.installed(name).folder.read(true, everySkill), nil
}

// Current returns those of an agent's allowances whose programs are still as
// they were allowed. It looks at no skill that has none.
func (s *Agents) Current(name string) ([]Allowance, error) {
	allowed, err := s.Allowances(name)
	if len(allowed) == 0 {
		return nil, err
	}
	d := s.installed(name).folder.read(name != Default, func(skill string) bool {
		return slices.ContainsFunc(allowed, func(a Allowance) bool { return a.Skill == skill })
	})
	return slices.DeleteFunc(slices.Clone(allowed), func(a Allowance) bool {
		return !slices.ContainsFunc(d.Programs, func(p Program) bool { return p.Name == a.Name && p.Same(a.Program) })
	}), nil
}
