package install

import (
	"github.com/satchel/satchel/internal/agent"
)

// Review is how an agent's definition differs from its release.
type Review struct {
	Name  string      `json:"name"`
	State agent.State `json:"state"`
	// Inspection is of the definition as it is now. Its digest names what the owner would accept.
	Inspection Inspection `json:"inspection"`
	// Files has every edit, whether or not it was accepted before. Of an agent that was never reviewed, it has its instructions too.
	Files []FileChange `json:"files"`
}

// Review shows what the owner has yet to accept.
func (p *Packages) Review(name string) (Review, error) {
	installed, err := p.Agents.May(name, agent.Review)
	if err != nil {
		return Review{}, err
	}
	lock, err := p.Agents.Lock(name)
	if lock == nil && err == nil {
		err = conflict("%s was made here, so your edits to it need no review", name)
	}
	if err != nil {
		return Review{}, err
	}
	r := Review{Name: name, State: installed.State}
	base, err := p.kept(name, lock.Digest)
	if err != nil {
		return r, err
	}
	if r.Inspection, err = p.inspectInstalled(name); err != nil {
		return r, err
	}
	now, _, digest, err := p.Agents.Files(name)
	if err == nil && digest != r.Inspection.Digest {
		err = conflict("%s is being edited; try again", agent.DefinitionDir(name))
	}
	if lock.Reviewed == "" {
		delete(base, "AGENTS.md")
	}
	r.Files = compare(base, now)
	return r, err
}

// Accept lets an agent run with the definition that has a digest.
func (p *Packages) Accept(name, digest, by string) (Review, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	r, err := p.Review(name)
	if err != nil || r.State != agent.Unreviewed {
		return r, err
	}
	if r.Inspection.Digest != digest {
		return r, conflict("%s has changed since it was shown; review it again", name)
	}
	held, err := p.Agents.Lock(name)
	if err != nil {
		return r, err
	}
	lock := *held
	lock.Reviewed = digest
	if err := p.Auth.WriteRecord(agent.LockFile(name), lock); err != nil {
		return r, err
	}
	p.Changed(name) // a server that still runs has the files that were there before
	if err := p.Agents.Record(name, agent.Review, by); err != nil {
		return r, err
	}
	installed, err := p.Agents.Find(name)
	r.State, r.Inspection.State = installed.State, installed.State
	return r, err
}
