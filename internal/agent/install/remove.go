package install

import (
	"errors"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
)

// stampLayout names a folder in removedDir.
const stampLayout = "2006-01-02T150405.000"

// removedDir holds what the owner wrote in definitions that were removed or replaced. No agent can reach it.
func removedDir(name string) string { return "agents/" + name + "/removed" }

// Revoke ends an agent's identity for good. All its files stay.
func (p *Packages) Revoke(name, by string) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	defer p.Changed(name)
	return p.Agents.SetStatus(name, agent.Revoke, by)
}

// Removal says what became of an agent's definition.
type Removal struct {
	Name string `json:"name"`
	// Kept is where it is now, if it could not be had again from its source.
	Kept string `json:"kept,omitzero"`
}

// Remove takes an agent's definition away, and so its identity. Its work stays.
func (p *Packages) Remove(name, by string) (r Removal, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	i, err := p.Agents.May(name, agent.Remove)
	if err == nil && i.State != agent.Revoked {
		err = p.Auth.SetStatus(i.ActorID, auth.Revoked, by)
	}
	if err != nil {
		return r, err
	}
	p.Changed(name)
	if r.Kept, err = p.clear(name); err != nil {
		return r, err
	}
	r.Name = name
	return r, p.Agents.Record(name, agent.Remove, by)
}

// clear leaves nothing of an agent but its work. Above all, the next one of that name inherits none of the owner's decisions.
func (p *Packages) clear(name string) (kept string, err error) {
	if p.exists(agent.DefinitionDir(name)) {
		lock, _ := p.Agents.Lock(name) // in doubt, the definition is kept
		if _, _, digest, _ := p.Agents.Files(name); lock == nil || digest != lock.Digest || p.exists(agent.DefinitionDir(name)+"/.git") {
			kept = removedDir(name) + "/" + time.Now().UTC().Format(stampLayout)
			if err := p.Memory.Rename(agent.DefinitionDir(name), kept); err != nil {
				return "", err
			}
		}
	}
	if err := errors.Join(p.discard(agent.DefinitionDir(name)), p.discard(agent.ReleasesDir(name)), p.discard(nextDir(name))); err != nil {
		return kept, err
	}
	records, _ := p.filesIn(agent.ProtectedDir(name)) // there may be none
	for _, file := range records {
		if strings.HasSuffix(file, ".json") {
			err = errors.Join(err, p.Auth.RemoveRecord(agent.ProtectedDir(name)+"/"+file))
		}
	}
	return kept, err
}

// DeleteWork deletes for good what an agent has learned and made.
func (p *Packages) DeleteWork(name, by string) (purged memory.Purged, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	i, err := p.Agents.May(name, agent.DeleteWork)
	if err != nil {
		return purged, err
	}
	p.Changed(name) // so that no server of its own still writes
	// A program may have made its data unreadable. The purge below is then for older backups.
	if err := p.discard(dataDir(name)); err != nil {
		return purged, err
	}
	if purged, err = p.Memory.Purge(agent.WorkDir(name), p.besideWork(name)...); err != nil {
		return purged, err
	}
	if i.Status != auth.Revoked {
		err = p.Memory.MakeDir(agent.WorkDir(name))
	}
	return purged, errors.Join(err, p.Agents.Record(name, agent.DeleteWork, by))
}
