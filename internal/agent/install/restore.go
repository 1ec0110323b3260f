package install

import (
	"errors"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/memory"
)

// Locks are those of a backup, by agent. Their seals are not checked, so they let nothing run.
type Locks map[string]*agent.Lock

// LocksOf reads a backup's locks, before it is put over a Memory whose own protected/ stays.
func LocksOf(backup *memory.Memory) Locks {
	locks := Locks{}
	names, _ := backup.Names("agents") // then no agent comes back either
	for _, name := range names {
		if lock := new(agent.Lock); backup.ReadJSON(agent.LockFile(name), lock) == nil && (lock.Pending == nil || lock.Pending.Next != nil) {
			locks[name] = lock
		}
	}
	return locks
}

// Restored squares the agents' files, which a restore has taken back, with the owner's decisions, which hold.
func (p *Packages) Restored(earlier Locks) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	names, err := p.Memory.Names("agents")
	for _, name := range names {
		if installed, _ := p.Agents.Find(name); installed.State == agent.Removed { // a folder that is nobody's has no state
			_, clearErr := p.clear(name)
			err = errors.Join(err, clearErr)
		} else {
			err = errors.Join(err, p.relock(name, earlier[name]), p.forget(name))
		}
	}
	return err
}

// relock makes an agent's lock name the releases that came back. What the owner last reviewed is still all that may run.
func (p *Packages) relock(name string, lock *agent.Lock) error {
	if lock == nil {
		return nil
	}
	lock.Reviewed = ""
	if now, _ := p.Agents.Lock(name); now != nil { // one that cannot be read has accepted nothing
		lock.Reviewed = now.Reviewed
	}
	if lock.Pending != nil {
		lock.Pending.Next.Reviewed, lock.Pending.Next.Pending = lock.Reviewed, nil
	}
	return p.Auth.WriteRecord(agent.LockFile(name), lock)
}
