package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/plain"
)

// Standing is how one agent's needs stand.
type Standing struct {
	Name  string          `json:"name"`
	Needs []agent.Finding `json:"needs"`
	// Blocked says that a required one is missing, so that the agent does not run.
	Blocked bool `json:"blocked"`
}

// Lacking returns the needs that are missing, but for permissions, which the owner withholds by choice.
func (s Standing) Lacking() []agent.Finding {
	return slices.DeleteFunc(slices.Clone(s.Needs), func(f agent.Finding) bool { return f.Status != agent.Missing || f.Kind == agent.NeedPermission })
}

// toldFile lists the missing needs that the owner has been told of. It gives no authority.
func toldFile(name string) string { return agent.ProtectedDir(name) + "/lacking.json" }

func (p *Packages) standing(name string) Standing {
	d, _ := p.Agents.Definition(name) // one that has gone has no needs
	s := Standing{Name: name, Needs: p.Agents.Check(name, d.Needs())}
	s.Blocked = slices.ContainsFunc(s.Needs, agent.Finding.Blocks)
	return s
}

// Standings checks the needs of every agent that has any.
func (p *Packages) Standings() (all []Standing, err error) {
	names, err := p.Agents.Names()
	for _, name := range names {
		if s := p.standing(name); len(s.Needs) > 0 {
			all = append(all, s)
		}
	}
	return all, err
}

// Recheck tells the owner, once, of each need that an agent has lost. Call it after a change of model, tool or machine.
func (p *Packages) Recheck() error {
	all, err := p.Standings()
	for _, s := range all {
		lost, noteErr := p.note(s)
		if err = errors.Join(err, noteErr); len(lost) == 0 {
			continue
		}
		effect := "works in a degraded mode"
		if s.Blocked {
			effect = "cannot run"
		}
		err = errors.Join(err, p.Notify(plain.Brief(fmt.Sprintf("%s %s, since it now lacks: %s", s.Name, effect, strings.Join(lost, "; ")), 1000)))
	}
	return err
}

// noteNeeds records what an agent lacks, when the owner has just been shown that.
func (p *Packages) noteNeeds(name string) error {
	_, err := p.note(p.standing(name))
	return err
}

// note records what an agent lacks, and returns what it did not lack before.
func (p *Packages) note(s Standing) (lost []string, err error) {
	p.checking.Lock()
	defer p.checking.Unlock()
	var told, lacking []string
	_ = p.Memory.ReadJSON(toldFile(s.Name), &told) // without it, the owner is told again
	for _, f := range s.Lacking() {
		if lacking = append(lacking, f.Need.String()); !slices.Contains(told, f.Need.String()) {
			lost = append(lost, f.String())
		}
	}
	if slices.Equal(told, lacking) {
		return nil, nil
	}
	return lost, p.Memory.WriteJSON(toldFile(s.Name), lacking)
}
