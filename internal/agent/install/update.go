package install

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/problem"
)

// Upgrade asks for another release of an installed agent.
type Upgrade struct {
	// Source is by default the one in its lock.
	Source string `json:"source,omitzero"`
	MaxMiB int64  `json:"max_mib,omitzero"`
	// Rollback returns to the release before the last change.
	Rollback bool `json:"rollback,omitzero"`
	DryRun   bool `json:"dry_run,omitzero"`
	// Accept is the owner's decision on Change.More.
	Accept bool `json:"accept,omitzero"`
	// Conflicts is Mine, Theirs, or "" to refuse.
	Conflicts string `json:"conflicts,omitzero"`
	// Digest, unless "", is that of the Change that the owner saw.
	Digest string `json:"digest,omitzero"`
}

// Change is what an update does, or would do.
type Change struct {
	Name string        `json:"name"`
	From agent.Release `json:"from"`
	To   agent.Release `json:"to"`
	// Files is the difference between the two releases.
	Files []FileChange `json:"files"`
	// More is what needs a new decision.
	More []string `json:"more"`
	// Kept names the files in which the owner's edits stay, and Conflicts those in which they meet the author's.
	Kept      []string `json:"kept"`
	Conflicts []string `json:"conflicts"`
	// Aside is where the owner's side of the conflicts went, if the author's was chosen.
	Aside string       `json:"aside,omitzero"`
	Moves []agent.Move `json:"moves"`
	// Warnings are the commands that deserve a second look, and are new.
	Warnings    []Command       `json:"warnings"`
	Needs       []agent.Finding `json:"needs"`
	Unsupported []string        `json:"unsupported"`
	Digest      string          `json:"digest"`
	Applied     bool            `json:"applied"`
	State       agent.State     `json:"state"`
}

// Update brings an agent to another release, or says what that would do.
func (p *Packages) Update(ctx context.Context, name string, u Upgrade, by string) (Change, error) {
	if u.Conflicts != "" && u.Conflicts != Mine && u.Conflicts != Theirs {
		return Change{}, invalid("--conflicts is mine or theirs")
	}
	if _, err := p.Agents.May(name, agent.Update); err != nil {
		return Change{}, err
	}
	lock, finished, err := p.settled(name, by)
	switch {
	case err != nil:
		return Change{}, err
	case lock == nil:
		return Change{}, conflict("%s was made here, so it has no source to update from; edit %s", name, agent.DefinitionDir(name))
	case finished && !u.Rollback:
		now, err := p.Agents.Find(name)
		return Change{Name: name, From: *lock.Previous, To: lock.Release, Applied: true, State: now.State}, err
	}
	next, b, err := p.target(ctx, name, lock, u)
	if err != nil {
		return Change{}, err
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	return p.change(ctx, name, next, b, u, by)
}

// settled returns an agent's lock, once any update that was cut short is finished.
func (p *Packages) settled(name, by string) (lock *agent.Lock, finished bool, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if lock, err = p.Agents.Lock(name); lock == nil || lock.Pending == nil {
		return lock, false, err
	}
	return lock.Pending.Next, true, p.finish(name, lock.Pending, by)
}

// target returns the release that is asked for.
func (p *Packages) target(ctx context.Context, name string, lock *agent.Lock, u Upgrade) (agent.Release, format.Bundle, error) {
	b := format.Bundle{Name: name}
	switch {
	case u.Rollback && lock.Previous == nil:
		return agent.Release{}, b, conflict("%s has not been updated, so there is nothing to roll back to", name)
	case u.Rollback:
		var err error
		b.Files, err = p.kept(name, lock.Previous.Digest)
		return *lock.Previous, b, err
	case u.Source == "" && lock.Source.Kind == store.Import:
		return agent.Release{}, b, conflict("%s came from an export; run `satchel import %s` on a newer one", name, lock.Source.Location)
	}
	source, bundles, err := p.fetch(ctx, Request{Source: cmp.Or(u.Source, lock.Source.String()), MaxMiB: u.MaxMiB})
	if err != nil {
		return agent.Release{}, b, err
	}
	for _, b := range bundles {
		if lock.Only == "" || b.Name == lock.Only || len(bundles) == 1 {
			return release(source, b), b, nil
		}
	}
	return agent.Release{}, b, problem.New(problem.NotFound, "the package no longer has the agent %s", lock.Only)
}

// change is Update once the release is in hand.
func (p *Packages) change(ctx context.Context, name string, next agent.Release, b format.Bundle, u Upgrade, by string) (Change, error) {
	installed, err := p.Agents.May(name, agent.Update)
	lock, lockErr := p.Agents.Lock(name)
	purges, purgesErr := p.Memory.Purges()
	if err := cmp.Or(err, lockErr, purgesErr); err != nil {
		return Change{}, err
	}
	if lock == nil || lock.Pending != nil {
		return Change{}, conflict("%s has just changed; run `satchel agent update %[1]s` again", name)
	}
	if withoutPurged(purges, name, b.Files) {
		next.Digest, b.Unsupported = b.Files.Digest(), append(b.Unsupported, "what you have purged from its definition: it stays out")
	}
	base, err := p.kept(name, lock.Digest)
	mine, skipped, digest, mineErr := p.Agents.Files(name)
	if err := cmp.Or(err, mineErr); err != nil {
		return Change{}, err
	}
	seen := store.Tree{"mine": {Data: []byte(digest)}, "next": {Data: []byte(next.Digest)}}
	c := Change{Name: name, From: lock.Release, To: next, Files: compare(base, b.Files), Digest: seen.Digest(), State: installed.State}
	if len(c.Files) == 0 {
		if same := *lock; !u.DryRun && u.Source != "" { // the owner wants it to follow another source
			same.Source = next.Source
			err = p.Auth.WriteRecord(agent.LockFile(name), same)
		}
		return c, err
	}
	m := p.merge(ctx, base, mine, b.Files, u.Conflicts)
	c.Kept, c.Conflicts = m.kept, m.conflicts
	after, steps := &agent.Lock{Release: next, Only: lock.Only, Previous: &lock.Release}, lock.Undo
	if !u.Rollback {
		steps = newSteps(agent.ReadTree(base).Declaration.Migrations, agent.ReadTree(b.Files).Declaration.Migrations)
	}
	c.Moves, after.Undo, err = p.planMoves(name, steps)
	if err := cmp.Or(err, p.assess(&c, base, b, m.files, u.Rollback)); err != nil {
		return c, err
	}
	switch {
	case u.DryRun:
		return c, nil
	case u.Digest != "" && u.Digest != c.Digest:
		return c, conflict("the package or the definition has changed since the update was shown; run it again")
	case len(skipped) > 0:
		return c, conflict("an update would lose this in %s; move it out first: %s", agent.DefinitionDir(name), strings.Join(skipped, "; "))
	case len(c.Conflicts) > 0 && u.Conflicts == "":
		return c, conflict("you and its author have both changed %s, so nothing was changed; choose with --conflicts mine or --conflicts theirs", strings.Join(c.Conflicts, ", "))
	case len(c.More) > 0 && !u.Accept:
		return c, problem.New(problem.NotPermitted, "this version needs a new decision, so nothing was changed; --accept takes it, and grants nothing: %s", strings.Join(c.More, "; "))
	}
	if err := agent.Blocked(name, c.Needs); err != nil {
		return c, err
	}
	// The owner has seen the new release, but no edit that they had not reviewed before, and no import.
	if merged := m.files.Digest(); lock.Reviewed != "" && (digest == lock.Reviewed || merged == next.Digest) && (next.Source.Kind != store.Import || u.Rollback) {
		after.Reviewed = merged
	}
	if u.Conflicts == Theirs {
		if c.Aside, err = p.setAside(name, mine, m.conflicts); err != nil {
			return c, err
		}
	}
	act := map[bool]agent.Act{false: agent.Update, true: agent.RollBack}[u.Rollback]
	if err := p.apply(name, *lock, &agent.Pending{Act: act, Next: after, Moves: c.Moves}, b.Files, m.files, by); err != nil {
		return c, err
	}
	installed, err = p.Agents.Find(name)
	c.Applied, c.State = true, installed.State
	return c, err
}

// assess adds to a change what follows from it. files is the definition as it would then be.
func (p *Packages) assess(c *Change, base store.Tree, b format.Bundle, files store.Tree, rollback bool) error {
	if err := cmp.Or(agent.ReadTree(files).Invalid, files.Check()); err != nil {
		return conflict("with your edits, the new version of %s would be broken (%w); undo them, and update again", c.Name, err)
	}
	before := p.inspect(c.Name, c.From.Source, format.Bundle{Files: base}, nil)
	after := p.inspect(c.Name, c.To.Source, b, []format.Bundle{b})
	c.Needs, c.Unsupported = after.Needs, after.Unsupported
	if len(b.Work) > 0 {
		c.Unsupported = append(c.Unsupported, "the work that comes with it: an update leaves the agent's own work as it is")
	}
	had := map[string]bool{}
	for _, command := range before.Commands {
		had[command.Text+command.Decoded] = true
	}
	for _, command := range after.Commands {
		if command.Warning != "" && !had[command.Text+command.Decoded] {
			c.Warnings = append(c.Warnings, command)
		}
	}
	if !rollback { // the owner has had that release, and decided on it
		if c.More = more(base, b.Files, c.From, c.To); len(c.Warnings) > 0 {
			c.More = append(c.More, "it has new commands that deserve a second look, in "+c.Warnings[0].File)
		}
	}
	return nil
}

// setAside keeps the owner's side of files that are about to be replaced.
func (p *Packages) setAside(name string, mine store.Tree, files []string) (string, error) {
	aside := store.Tree{}
	for _, file := range files {
		if mine.Has(file) {
			aside[file] = mine[file]
		}
	}
	if len(aside) == 0 {
		return "", nil
	}
	dir := removedDir(name) + "/" + time.Now().UTC().Format(stampLayout)
	return dir, p.place(aside, dir)
}

// nextDir holds a definition that is about to take the place of the present one.
func nextDir(name string) string { return "agents/" + name + "/next" }

// apply puts all that an update needs on the disk, and only then records that it has begun. From there it can always be finished.
func (p *Packages) apply(name string, lock agent.Lock, pending *agent.Pending, release, files store.Tree, by string) error {
	if err := errors.Join(p.keep(name, release), p.discard(nextDir(name))); err != nil {
		return err
	}
	if err := p.place(files, nextDir(name)); err != nil {
		return err
	}
	lock.Pending = pending
	if err := p.Auth.WriteRecord(agent.LockFile(name), lock); err != nil {
		return err
	}
	return p.finish(name, pending, by)
}

// finish can be repeated from any point.
func (p *Packages) finish(name string, pending *agent.Pending, by string) error {
	p.Changed(name) // its servers must not write while its work moves
	for _, move := range pending.Moves {
		if err := p.move(name, move, by); err != nil {
			return err
		}
	}
	if dir := agent.DefinitionDir(name); p.exists(nextDir(name)) {
		var err error
		if p.exists(dir + "/.git") { // the owner keeps it under version control
			err = p.Memory.Rename(dir+"/.git", nextDir(name)+"/.git")
		}
		if err == nil {
			err = p.discard(dir)
		}
		if err == nil {
			err = p.Memory.Rename(nextDir(name), dir)
		}
		if err != nil {
			return err
		}
	}
	if err := p.Auth.WriteRecord(agent.LockFile(name), pending.Next); err != nil {
		return err
	}
	return errors.Join(p.Agents.Record(name, pending.Act, by), p.prune(name, pending.Next), p.noteNeeds(name))
}
