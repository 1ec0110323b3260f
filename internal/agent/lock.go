package agent

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/problem"
)

// Lock is the record of an agent that came from elsewhere. It is sealed, since it says what may run.
type Lock struct {
	Release
	// Only names the agent among those of its package.
	Only string `json:"only,omitzero"`
	// Reviewed is the digest of the definition as the owner last accepted it, edits included; "" if they never have.
	Reviewed string `json:"reviewed,omitzero"`
	// Previous is what a rollback returns to, and Undo how it moves the agent's work.
	Previous *Release `json:"previous,omitzero"`
	Undo     []Move   `json:"undo,omitempty"`
	// Pending is an update that has begun and not finished.
	Pending *Pending `json:"pending,omitzero"`
}

// Release is one version of a package, as it came.
type Release struct {
	Source  store.Source `json:"source"`
	Format  string       `json:"format"`
	Version string       `json:"version,omitzero"`
	// Digest is that of the definition that was made of it.
	Digest    string     `json:"digest"`
	Signature *Signature `json:"signature,omitzero"`
}

// Signature is what the sharer of a package signed, once it has been verified.
type Signature struct {
	// Key is the thumbprint of the sharer's public key (RFC 7638).
	Key      string    `json:"key"`
	SharedAt time.Time `json:"shared_at"`
	// From is where the sharer had it from, the nearest first. It is their word.
	From []Provenance `json:"from,omitempty"`
}

// Provenance is one earlier stop of a package.
type Provenance struct {
	Source store.Source `json:"source"`
	Format string       `json:"format"`
	Digest string       `json:"digest"`
	// Key is that of whoever had signed it.
	Key string `json:"key,omitzero"`
	// Edited says that it was changed before it was passed on.
	Edited bool `json:"edited,omitzero"`
}

// Pending is all that is needed to finish an update after a crash.
type Pending struct {
	Act  Act   `json:"act"`
	Next *Lock `json:"next"`
	// Moves are those of single files.
	Moves []Move `json:"moves,omitempty"`
}

// LockFile returns where an agent's lock is.
func LockFile(name string) string { return ProtectedDir(name) + "/lock.json" }

// ReleasesDir returns where an agent's releases are kept as they came, for updates to compare with.
func ReleasesDir(name string) string { return "agents/" + name + "/releases" }

// Lock returns an agent's lock, or nil for one that was made here. Callers must not change it.
func (s *Agents) Lock(name string) (*Lock, error) {
	if name == Default {
		return nil, nil
	}
	lock, err := s.installed(name).lock.Get()
	if !problem.Is(err, problem.NotFound) {
		return lock, err
	}
	if _, err := s.memory.Stat(ReleasesDir(name)); err == nil { // or deleting the lock would free the agent from it
		return nil, problem.New(problem.Damaged, "%s is missing; restore it from a backup, or remove %s and install it again", LockFile(name), name)
	}
	return nil, nil
}

// Files returns an agent's definition as it is now, and its digest. What is
// no file is left out and named, and counts in the digest.
func (s *Agents) Files(name string) (t store.Tree, skipped []string, digest string, err error) {
	if t, skipped, err = store.Load(filepath.Join(s.memory.Dir, DefinitionDir(name))); err != nil {
		return nil, nil, "", err
	}
	counted := t
	if len(skipped) > 0 {
		counted = t.Sub(".")
		counted.SetText("", strings.Join(skipped, "\n"))
	}
	return t, skipped, counted.Digest(), nil
}

// Runnable returns why nothing of an agent's definition may run now, or nil.
func (s *Agents) Runnable(name string) error {
	switch state, err := s.held(name); {
	case err != nil:
		return err
	case state == Updating:
		return problem.New(problem.Conflict, "%s is being updated; if that was cut short, `satchel agent update %[1]s` finishes it", name)
	case state == Unreviewed:
		return problem.New(problem.NotPermitted, "%s has files that the owner has not reviewed, so it does not run; `satchel agent review %[1]s` shows them", name)
	}
	return nil
}

// held returns the state in which its lock holds an agent, or "". It reads the definition again only after a change.
func (s *Agents) held(name string) (State, error) {
	lock, err := s.Lock(name)
	if lock == nil {
		return "", err
	}
	if lock.Pending != nil {
		return Updating, nil
	}
	i := s.installed(name)
	i.verifying.Lock()
	defer i.verifying.Unlock()
	if stamp, err := store.Stamp(filepath.Join(s.memory.Dir, DefinitionDir(name))); err != nil || stamp != i.stamp {
		_, _, digest, err := s.Files(name)
		if err != nil {
			return "", err
		}
		i.stamp, i.digest = stamp, digest
	}
	if i.digest != lock.Reviewed {
		return Unreviewed, nil
	}
	return "", nil
}
