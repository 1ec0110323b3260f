package install

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
)

// Inspection is all that can be known of an agent without running it.
type Inspection struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Version     string `json:"version"`
	// ID and Publisher are the package's own word.
	ID        string `json:"id,omitzero"`
	Publisher string `json:"publisher,omitzero"`
	Type      string `json:"type,omitzero"`

	Format    string       `json:"format"`
	Lane      string       `json:"lane"`
	Source    store.Source `json:"source,omitzero"`
	Signature *Signature   `json:"signature,omitzero"`
	// Digest names all that would be installed, Others included.
	Digest string `json:"digest"`

	Skills []string `json:"skills"`
	// Needs includes Permissions, which are those that it asks the owner to grant.
	Needs       []agent.Finding `json:"needs"`
	Permissions []agent.Finding `json:"permissions"`
	Programs    []agent.Program `json:"programs"`
	// Executables are the files that are code, whether or not anything here would run them.
	Executables []string  `json:"executables"`
	Commands    []Command `json:"commands"`
	// Destinations are the hosts that its servers, code and instructions name.
	Destinations []string `json:"destinations"`
	Capabilities []string `json:"capabilities"`
	Types        []string `json:"types"`
	Workflows    []string `json:"workflows"`
	Schedules    []string `json:"schedules"`
	// Work is the files that it would start its work with.
	Work        []string `json:"work"`
	Unsupported []string `json:"unsupported"`
	// Blocked names the required needs that are missing.
	Blocked []string `json:"blocked"`
	// Others are the package's other agents.
	Others []Inspection `json:"others,omitempty"`

	// These are set once it is installed.
	InstallationID string      `json:"installation_id,omitzero"`
	ActorID        string      `json:"actor_id,omitzero"`
	State          agent.State `json:"state,omitzero"`
}

// Signature is one that has been verified, and whose key it is as far as this Memory knows.
type Signature struct {
	agent.Signature
	Yours bool `json:"yours"`
	// Known names the installed agents that the same key signed.
	Known []string `json:"known,omitempty"`
}

// Inspect reads a package, or an installed agent by its name. It changes nothing.
func (p *Packages) Inspect(ctx context.Context, r Request) (Inspection, error) {
	if id.CheckName("an agent", r.Source) == nil {
		return p.inspectInstalled(r.Source)
	}
	source, bundles, err := p.fetch(ctx, r)
	if err != nil {
		return Inspection{}, err
	}
	return gather(p.inspectAll(source, bundles), bundles), nil
}

func (p *Packages) inspectInstalled(name string) (Inspection, error) {
	installed, err := p.Agents.May(name, agent.Share)
	if err != nil {
		return Inspection{}, err
	}
	b := format.Bundle{Name: name, Format: format.Native}
	var digest string
	if b.Files, b.Unsupported, digest, err = p.Agents.Files(name); err == nil {
		err = b.Finish()
	}
	if err != nil {
		return Inspection{}, invalid("%s: %w", agent.DefinitionDir(name), err)
	}
	var source store.Source
	lock, err := p.Agents.Lock(name)
	if lock != nil {
		source, b.Format, b.Signature = lock.Source, lock.Format, lock.Signature
	}
	in := p.inspect(name, source, b, nil)
	in.Lane, in.Digest, in.InstallationID, in.ActorID, in.State = installed.Lane, digest, installed.ID, installed.ActorID, installed.State
	return in, err
}

func (p *Packages) inspectAll(source store.Source, bundles []format.Bundle) (all []Inspection) {
	for _, b := range bundles {
		all = append(all, p.inspect("", source, b, bundles))
	}
	return all
}

// gather makes one inspection of those of a package's agents.
func gather(all []Inspection, bundles []format.Bundle) Inspection {
	first := all[0]
	if first.Others = all[1:]; len(all) > 1 || len(bundles[0].Work) > 0 {
		digests := store.Tree{}
		for i, b := range bundles {
			digests.SetText(b.Name, all[i].Digest+b.Work.Digest())
		}
		first.Digest = digests.Digest()
	}
	return first
}

// inspect describes one agent. installedAs is "" unless it is installed, and with are those that would come with it.
func (p *Packages) inspect(installedAs string, source store.Source, b format.Bundle, with []format.Bundle) Inspection {
	d := agent.ReadTree(b.Files)
	in := Inspection{
		Name: b.Name, Description: d.Description, Version: d.Version, ID: d.Declaration.ID, Publisher: d.Declaration.Publisher, Type: d.Declaration.Type,
		Format: b.Format, Lane: agent.ThirdParty, Source: source, Signature: p.whose(b.Signature), Digest: b.Files.Digest(),
		Programs: d.Programs, Work: b.Work.Names(), Unsupported: slices.Clone(b.Unsupported), Needs: p.Agents.Check(installedAs, d.Needs()),
	}
	for _, skill := range d.Skills {
		in.Skills = append(in.Skills, skill.Name)
	}
	for i, f := range in.Needs {
		switch {
		case f.Status == agent.Missing && slices.ContainsFunc(with, func(other format.Bundle) bool { return provides(other, f.Need) }):
			in.Needs[i].Status, in.Needs[i].Detail = agent.Met, "it comes in this package"
		case f.Kind == agent.NeedPermission:
			in.Permissions = append(in.Permissions, f)
		case f.Blocks():
			in.Blocked = append(in.Blocked, f.String())
		}
	}
	scripts := map[string]bool{}
	for _, program := range d.Programs {
		scripts[program.ScriptDir()] = program.Server == nil
	}
	for _, name := range b.Files.Names() {
		if format.Executable(name, b.Files[name]) || scripts[path.Dir(name)] {
			in.Executables = append(in.Executables, name)
		}
		if err := p.part(&in, b.Files, name); err != nil {
			in.Unsupported = append(in.Unsupported, plain.Brief(name+": "+err.Error(), 500))
		}
	}
	s := scan(b.Files, d, in.Executables)
	in.Commands, in.Destinations = s.commands, slices.Sorted(maps.Keys(s.hosts))
	return in
}

// part lists a file if it is a capability, a type, a workflow or a schedule, or returns what is wrong with it.
func (p *Packages) part(in *Inspection, t store.Tree, name string) error {
	dir, extension := path.Dir(name), path.Ext(name)
	if path.Dir(dir) == agent.CapabilitiesDir && path.Base(name) == agent.CapabilityFile {
		c, err := agent.ParseCapability(store.Tree{agent.CapabilityFile: t[name]})
		if err == nil {
			in.Capabilities = append(in.Capabilities, c.ID)
		}
		return err
	}
	list := map[string]*[]string{agent.TypesDir: &in.Types, "workflows": &in.Workflows, "schedules": &in.Schedules}[dir]
	if list == nil || extension != ".yaml" && extension != ".yml" {
		return nil
	}
	err := p.CheckFile(name, t[name].Data)
	if err == nil {
		*list = append(*list, strings.TrimSuffix(path.Base(name), extension))
	}
	return err
}

func provides(b format.Bundle, n agent.Need) bool {
	if n.Kind == agent.NeedPackage {
		d := agent.ReadTree(store.Tree{"plugin.json": b.Files["plugin.json"]})
		return (d.Name == n.Name || d.Declaration.ID == n.Name) && n.Accepts(d.Version)
	}
	return n.Kind == agent.NeedCapability && b.Files.Has(path.Join(agent.CapabilitiesDir, n.Name, agent.CapabilityFile))
}

func (p *Packages) whose(signed *agent.Signature) *Signature {
	if signed == nil {
		return nil
	}
	s := &Signature{Signature: *signed}
	if key, _ := p.Broker.SharingKey(false); key != nil { // without it, no signature is known to be the owner's
		own, _ := format.Thumbprint(key.Public())
		s.Yours = own == signed.Key
	}
	names, _ := p.Agents.Names()
	for _, name := range names {
		if lock, _ := p.Agents.Lock(name); lock != nil && lock.Signature != nil && lock.Signature.Key == signed.Key {
			s.Known = append(s.Known, name)
		}
	}
	return s
}
