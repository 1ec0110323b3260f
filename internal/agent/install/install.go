package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

func conflict(format string, args ...any) error {
	return problem.New(problem.Conflict, format, args...)
}

// Order is a Request to install.
type Order struct {
	Request
	// Name is for the package's first agent. The others' names then start with it.
	Name string `json:"name,omitzero"`
	// Digest, unless "", is that of the Inspection that the owner saw.
	Digest string `json:"digest,omitzero"`
	// KeepWork gives the agent the work of another that had its name.
	KeepWork bool `json:"keep_work,omitzero"`
}

// Install gives each agent of a package a new installation and actor, and nothing else.
func (p *Packages) Install(ctx context.Context, o Order, by string) (Inspection, error) {
	source, bundles, err := p.fetch(ctx, o.Request)
	if err != nil {
		return Inspection{}, err
	}
	all := p.inspectAll(source, bundles)
	if o.Digest != "" && o.Digest != gather(all, bundles).Digest {
		return Inspection{}, conflict("the package has changed since it was shown; inspect it again")
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	taken := map[string]bool{}
	for i := range all {
		if i == 0 {
			all[i].Name = cmp.Or(o.Name, all[i].Name)
		} else if o.Name != "" {
			all[i].Name = agent.Slug(o.Name+"-"+all[i].Name, 32)
		}
		if taken[all[i].Name] {
			return Inspection{}, conflict("two of its agents would be named %s; give a shorter --name", all[i].Name)
		}
		taken[all[i].Name] = true
		if err := cmp.Or(agent.Blocked(all[i].Name, all[i].Needs), p.vacant(all[i].Name, origin(source), o.KeepWork)); err != nil {
			return Inspection{}, err
		}
	}
	for i, b := range bundles {
		lock := &agent.Lock{Release: release(source, b), Only: o.Only}
		if lock.Reviewed = lock.Digest; len(bundles) > 1 {
			lock.Only = b.Name
		}
		made, err := p.add(all[i].Name, b, lock, by)
		if err != nil && i > 0 {
			err = fmt.Errorf("%w; the agents before %s are installed, and --only installs one more", err, b.Name)
		}
		if err != nil {
			return Inspection{}, err
		}
		all[i].InstallationID, all[i].ActorID, all[i].State = made.ID, made.ActorID, agent.Active
	}
	return gather(all, bundles), nil
}

// New makes an agent that is the owner's own.
func (p *Packages) New(name, instructions, by string) (agent.Installation, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if err := p.vacant(name, "", false); err != nil {
		return agent.Installation{}, err
	}
	return p.add(name, format.Bundle{Files: agent.Starter(name, instructions)}, nil, by)
}

func release(source store.Source, b format.Bundle) agent.Release {
	return agent.Release{Source: source, Format: b.Format, Version: agent.ReadTree(b.Files).Version, Digest: b.Files.Digest(), Signature: b.Signature}
}

// origin is a source without its revision: what stays the same from one release to the next.
func origin(s store.Source) string {
	s.Revision = ""
	return s.String()
}

// vacant returns why an agent from a source cannot have a name. One that the owner makes has the source "".
func (p *Packages) vacant(name, source string, keepWork bool) error {
	if err := id.CheckName("an agent", name); err != nil {
		return err
	}
	_, absent := p.Auth.Named(name)
	switch collision := p.CanAdd(name); {
	case absent == nil && source == "":
		return conflict("the name %q is taken; choose another", name)
	case absent == nil:
		return conflict("the name %q is taken; choose another with --name, or if this is a new version of that agent, run `satchel agent update %[1]s SOURCE`", name)
	case collision != nil && source == "":
		return collision
	case collision != nil:
		return fmt.Errorf("%w, with --name", collision)
	}
	earlier, err := p.Agents.Find(name)
	lock, _ := p.Agents.Lock(name) // an install that was cut short left one
	switch {
	case err != nil && !problem.Is(err, problem.NotFound):
		return err
	case earlier.State == agent.Revoked:
		return conflict("agents/%s holds an earlier agent's files; choose another name, or run `satchel agent remove %[1]s`", name)
	case lock != nil && origin(lock.Source) == source:
	case p.exists(agent.DefinitionDir(name)):
		return conflict("agents/%s holds an earlier agent's files; choose another name, or move that directory away", name)
	case keepWork || len(earlier.History) > 0 && earlier.History[0].Source == source:
	case p.holdsFiles(agent.WorkDir(name)) || slices.ContainsFunc(p.besideWork(name), p.holdsFiles):
		return conflict("agents/%s holds the work of an earlier agent from elsewhere, which this one could read; choose another name, run `satchel agent delete-work %[1]s`, or install with --keep-work", name)
	case earlier.ActorID != "" && p.Talked(name):
		return conflict("you have conversations with an earlier %s from elsewhere, which this one could search; choose another name, purge them, or install with --keep-work", name)
	}
	return nil
}

func dataDir(name string) string { return "agents/" + name + "/data" }

// besideWork returns the other folders that hold what an agent has learned and made.
func (p *Packages) besideWork(name string) []string {
	return append(p.SlotFolders(name), dataDir(name))
}

func (p *Packages) holdsFiles(dir string) bool {
	files, _ := p.filesIn(dir) // one that is absent holds none
	return len(files) > 0
}

// filesIn returns the paths, from a folder of the Memory, of all in it that is no folder.
func (p *Packages) filesIn(dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(p.abs(dir)), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// add installs one agent under a vacant name. The actor comes last: until then, nothing can run it.
func (p *Packages) add(name string, b format.Bundle, lock *agent.Lock, by string) (made agent.Installation, err error) {
	fresh := !p.exists("agents/" + name)
	if _, err := p.clear(name); err != nil {
		return made, err
	}
	defer func() {
		if _, absent := p.Auth.Named(name); err != nil && absent != nil {
			if _, clearErr := p.clear(name); clearErr == nil && fresh {
				_ = p.discard("agents/" + name) // the first error is the one to report
			}
		}
	}()
	lane, first := agent.OwnerMade, agent.Transition{State: agent.Active, Version: agent.ReadTree(b.Files).Version}
	if lock != nil {
		if lane, first.Source = agent.ThirdParty, origin(lock.Source); lock.Reviewed == "" {
			first.State = agent.Unreviewed
		}
		if err := errors.Join(p.Auth.WriteRecord(agent.LockFile(name), lock), p.keep(name, b.Files)); err != nil {
			return made, err
		}
	}
	if err := p.place(b.Files, agent.DefinitionDir(name)); err != nil {
		return made, err
	}
	if err := p.seed(name, b.Work, by); err != nil {
		return made, err
	}
	if made, err = p.Agents.Admit(name, lane, first); err != nil {
		return made, err
	}
	p.Changed(name)
	return made, p.noteNeeds(name)
}

// seed writes the work that came with an agent, but over none that it has. It is outside text, and is marked so.
func (p *Packages) seed(name string, work store.Tree, by string) error {
	for _, file := range work.Names() {
		at, err := memory.ParsePath(agent.WorkDir(name) + "/" + file)
		if err == nil && !p.exists(at.String()) {
			err = p.Memory.Receive(at, bytes.NewReader(work[file].Data), memory.Author{Actor: by, Origins: memory.Origins{"import:" + name}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Import installs a finished bundle that another product's export holds, or brings it up to date. Either way it does not run
// until the owner has reviewed it, and their edits win. It returns whether anything changed.
func (p *Packages) Import(ctx context.Context, b format.Bundle, product, by string) (changed bool, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	next := release(store.Source{Kind: store.Import, Location: product}, b)
	lock, _ := p.Agents.Lock(b.Name) // then the name is not vacant
	if _, absent := p.Agents.Actor(b.Name); absent != nil || lock == nil || lock.Source != next.Source {
		if err := p.vacant(b.Name, product, false); err != nil {
			return false, conflict("the name %s is in use; `satchel agent remove %[1]s` and `satchel agent delete-work %[1]s` free it, once its conversations are purged", b.Name)
		}
		_, err := p.add(b.Name, b, &agent.Lock{Release: next}, by)
		return err == nil, err
	}
	change, err := p.change(ctx, b.Name, next, b, Upgrade{Conflicts: Mine, Accept: true}, by)
	if len(change.Conflicts) > 0 {
		err = errors.Join(err, conflict("you have edited %s, so your text stays", strings.Join(change.Conflicts, ", ")))
	}
	return change.Applied, err
}
