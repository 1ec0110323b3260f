package agent

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

// The folders of a definition that hold what its instances, and other agents', may use.
const (
	CapabilitiesDir = "capabilities"
	TypesDir        = "types"
)

// Capability returns the folder of a capability, from the Memory's root: the
// agent's own, or else that of the one other definition that has it.
func (s *Agents) Capability(agentName, capability string) (string, error) {
	file, err := s.part(agentName, "capability", capability, CapabilitiesDir+"/"+capability+"/"+CapabilityFile)
	return strings.TrimSuffix(file, "/"+CapabilityFile), err
}

// Type is Capability for the file of a type.
func (s *Agents) Type(agentName, typeName string) (string, error) {
	return s.part(agentName, "type", typeName, TypesDir+"/"+typeName+".yaml")
}

func (s *Agents) part(agentName, kind, name, file string) (string, error) {
	if !below(name) || strings.Contains(name, "/") {
		return "", problem.New(problem.Invalid, "%q cannot name a %s", name, kind)
	}
	holders, err := s.Names()
	holders = slices.DeleteFunc(holders, func(holder string) bool {
		_, err := s.memory.Stat(DefinitionDir(holder) + "/" + file)
		return err != nil
	})
	if slices.Contains(holders, agentName) {
		holders = []string{agentName}
	}
	switch {
	case err != nil:
		return "", err
	case len(holders) == 0:
		return "", problem.New(problem.NotFound, "no installed package has the %s %s", kind, name)
	}
	// Agents that came in one package each carry a copy. Only copies that differ are in doubt.
	first := s.partText(holders[0], file)
	if slices.ContainsFunc(holders[1:], func(holder string) bool { return s.partText(holder, file) != first }) {
		return "", problem.New(problem.Conflict, "%s each have another %s named %s; copy the one that you mean into %s", strings.Join(holders, " and "), kind, name, DefinitionDir(agentName))
	}
	return DefinitionDir(holders[0]) + "/" + file, s.Runnable(holders[0])
}

func (s *Agents) partText(holder, file string) string {
	data, _ := s.memory.ReadFile(DefinitionDir(holder) + "/" + file) // whoever uses it reports that
	return string(data)
}
