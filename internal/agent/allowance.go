package agent

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/problem"
)

// Allowance is a program as it was when the owner let it run.
type Allowance struct {
	Program
	// Unconfined waives confinement, on a machine that has none.
	Unconfined bool `json:"unconfined,omitzero"`
	// AllowPrivate lets a remote server be at a private address, or on another port than 443.
	AllowPrivate bool `json:"allow_private,omitzero"`
}

// ProtectedDir returns where the owner's decisions about an agent are.
func ProtectedDir(name string) string { return "protected/agents/" + name }

func allowancesFile(name string) string { return ProtectedDir(name) + "/programs.json" }

// Same reports whether two programs have the same declaration, and for servers the same entry.
func (p Program) Same(other Program) bool {
	a, errA := json.Marshal(p, json.Deterministic(true))
	b, errB := json.Marshal(other, json.Deterministic(true))
	return errA == nil && errB == nil && string(a) == string(b)
}

// Allowances returns the programs that the owner has allowed an agent. Callers must not change them.
func (s *Agents) Allowances(name string) ([]Allowance, error) {
	all, err := s.installed(name).allowances.Get()
	if problem.Is(err, problem.NotFound) {
		return nil, nil
	}
	return all, err
}

// SetAllowance replaces the allowance of a program, or with nil removes it.
func (s *Agents) SetAllowance(name, program string, a *Allowance) error {
	s.allowing.Lock()
	defer s.allowing.Unlock()
	all, err := s.Allowances(name)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(slices.Clone(all), func(old Allowance) bool { return old.Name == program })
	if a != nil {
		all = append(all, *a)
	}
	return s.auth.WriteRecord(allowancesFile(name), all)
}

// Waiting returns the names of those of an agent's programs that the owner has not allowed as they now are.
func (s *Agents) Waiting(name string, programs []Program) (waiting []string) {
	if len(programs) == 0 {
		return nil
	}
	allowed, _ := s.Allowances(name) // if they cannot be read, nothing is allowed
	for _, p := range programs {
		if !slices.ContainsFunc(allowed, func(a Allowance) bool { return a.Name == p.Name && a.Same(p) }) {
			waiting = append(waiting, p.Name)
		}
	}
	return waiting
}
