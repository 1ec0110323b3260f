package install

import (
	"errors"
	"maps"
	"slices"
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
		if file = agent.ReleasesDir(name) + "/" + file; !slices.ContainsFunc(releasesOf(lock), func(r *agent.Release) bool { return file == releaseFile(name, r.Digest) }) {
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

// releasesOf returns the releases that a lock names, those of an unfinished update included.
func releasesOf(lock *agent.Lock) []*agent.Release {
	releases := []*agent.Release{&lock.Release}
	if lock.Previous != nil {
		releases = append(releases, lock.Previous)
	}
	if lock.Pending != nil {
		releases = append(releases, releasesOf(lock.Pending.Next)...)
	}
	return releases
}

// Forget takes what has been purged out of the releases that are kept of an agent's definition. item is the purged path.
func (p *Packages) Forget(item string) error {
	at, err := memory.ParsePath(item)
	if err != nil || !at.Definition() {
		return nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	return p.forget(strings.Split(at.String(), "/")[1])
}

func (p *Packages) forget(name string) error {
	if !p.exists(agent.ReleasesDir(name)) {
		return nil
	}
	var lock agent.Lock
	purges, err := p.Memory.Purges()
	if err = errors.Join(err, p.Auth.ReadRecord(agent.LockFile(name), &lock)); err != nil {
		return err
	}
	for _, r := range releasesOf(&lock) {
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
