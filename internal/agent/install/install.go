// Package install brings agents into a Memory and sends copies out.
package install

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// New makes an agent that can reach nothing but its own work.
func New(m *memory.Memory, agents *agent.Agents, name, instructions string) (agent.Installation, error) {
	if err := id.CheckName("an agent", name); err != nil {
		return agent.Installation{}, err
	}
	if _, err := m.Stat("agents/" + name); err == nil {
		return agent.Installation{}, problem.New(problem.Conflict, "agents/%s holds an earlier agent's files; choose another name, or move that directory away", name)
	}
	err := errors.Join(m.MakeDir("agents/"+name), agent.Starter(name, instructions).Write(filepath.Join(m.Dir, agent.DefinitionDir(name))))
	var made agent.Installation
	if err == nil {
		made, err = agents.Admit(name, agent.OwnerMade, agent.Transition{State: agent.Active})
	}
	if err != nil {
		os.RemoveAll(filepath.Join(m.Dir, "agents", name))
	}
	return made, err
}
