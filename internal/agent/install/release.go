package install

import (
	"errors"
	"maps"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

func releaseFile(name, digest string) string {
	return agent.ReleasesDir(name) + "/" + strings.TrimPrefix(digest, "sha256:") + ".zip"
}

// keep stores a release as it came.
func (p *Packages) keep(name string, t store.Tree) error {
	data, err := t.Zip()
	if err != nil {
		return err
	}
	return p.Memory.WriteFile(releaseFile(name, t.Digest()), data)
}

// kept returns a stored release, if it is still what the lock says.
func (p *Packages) kept(name, digest string) (store.Tree, error) {
	data, err := p.Memory.ReadFile(releaseFile(name, digest))
	var t store.Tree
	if err == nil {
		t, err = store.Unzip(data)
	}
	if err != nil || t.Digest() != digest {
		return nil, problem.New(problem.Damaged, "%s is missing or damaged; restore it from a backup, or remove %s and install it again", releaseFile(name, digest), name)
	}
	return t, nil
}

// prune removes the releases that a lock does not name.
func (p *Packages) prune(name string, lock *agent.Lock) error {
	files, err := p.Memory.Names(agent.ReleasesDir(name))
	for _, file := range files {
		if file = agent.ReleasesDir(name) + "/" + file; file != releaseFile(name, lock.Digest) && (lock.Previous == nil || file != releaseFile(name, lock.Previous.Digest)) {
			err = errors.Join(err, p.Memory.Remove(file))
		}
	}
	return err
}

// withoutPurged takes out of a release what the owner has purged from the agent's definition, and reports whether there was any.
func withoutPurged(purges memory.Purges, name string, t store.Tree) bool {
	before := len(t)
	maps.DeleteFunc(t, func(file string, _ store.File) bool { return purges.Has(agent.DefinitionDir(name) + "/" + file) })
	return len(t) < before
}

// Forget takes what has been purged out of the copies that are kept of an agent's definition. item is the purged path.
func (p *Packages) Forget(item string) error {
	at, err := memory.ParsePath(item)
	if err != nil || !at.Definition() {
		return nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	name, file, _ := strings.Cut(strings.TrimPrefix(at.String(), "agents/"), "/definition")
	removed, err := p.Memory.Names(removedDir(name))
	for _, dir := range removed {
		err = errors.Join(err, p.discard(removedDir(name)+"/"+dir+file))
	}
	held, lockErr := p.Agents.Lock(name)
	purges, purgesErr := p.Memory.Purges()
	if err = errors.Join(err, lockErr, purgesErr); err != nil || held == nil {
		return err
	}
	lock := *held
	releases := []*agent.Release{&lock.Release}
	if lock.Previous != nil {
		lock.Previous = new(*lock.Previous)
		releases = append(releases, lock.Previous)
	}
	for _, r := range releases {
		t, err := p.kept(name, r.Digest)
		if err == nil && withoutPurged(purges, name, t) {
			r.Digest, err = t.Digest(), p.keep(name, t)
		}
		if err != nil {
			return err
		}
	}
	if err := p.Auth.WriteRecord(agent.LockFile(name), lock); err != nil {
		return err
	}
	return p.prune(name, &lock)
}
