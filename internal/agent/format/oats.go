package format

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
)

const (
	soulFile    = "soul.yaml"
	packageFile = "oats-package.json"
)

func (r *reader) isOATS() bool {
	return r.has(soulFile, "soul/"+soulFile, agent.CapabilityFile, packageFile, "oats-package/"+packageFile) || len(r.souls()) > 0
}

// souls returns the folders of the souls in a repository of either generation.
func (r *reader) souls() []string {
	dirs := r.Folders(path.Join(r.Dir, "souls"))
	for _, dir := range r.Folders(path.Join(r.Dir, "agents")) {
		dirs = append(dirs, dir+"/soul")
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !r.Has(dir + "/" + soulFile) })
}

func (r *reader) broken(file string, err error) error {
	return invalid("%s has a broken %s: %w", plain.Line(r.Source.String()), plain.Line(strings.TrimPrefix(file, r.Dir+"/")), err)
}

// oats reads a soul, a capability, a package, or all the souls of a repository.
func (r *reader) oats() (bundles []Bundle, err error) {
	var kit *Draft
	souls := r.souls()
	switch {
	case r.has(soulFile):
		souls = []string{r.Dir}
	case r.has("soul/" + soulFile):
		souls = []string{path.Join(r.Dir, "soul")}
	case r.has(packageFile):
		kit, souls, err = r.oatsPackage(r.Dir)
	case r.has("oats-package/" + packageFile):
		var more []string
		kit, more, err = r.oatsPackage(path.Join(r.Dir, "oats-package"))
		souls = append(souls, more...)
	case r.has(agent.CapabilityFile):
		kit = NewDraft(OATSClassic)
		var c agent.Capability
		c, souls, err = r.capability(kit, r.Dir)
		kit.About = agent.About{Name: c.ID, Version: c.Version, Description: c.Description}
	}
	if err != nil {
		return nil, err
	}
	if kit != nil {
		bundles = append(bundles, kit.Done())
	}
	for _, dir := range souls {
		d, err := r.soul(dir)
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, d.Done())
	}
	if kit == nil && len(r.souls()) > 0 {
		bundles[0].leavef("the rest of the repository: only its souls come in, with the capabilities that they use")
	}
	return bundles, nil
}

// oatsPackage makes one definition of a package's capabilities, and returns the folders of its souls.
func (r *reader) oatsPackage(dir string) (d *Draft, souls []string, err error) {
	d = NewDraft(OATSClassic)
	files, err := r.load(&d.Bundle, dir)
	if err != nil {
		return nil, nil, err
	}
	var m members
	if err := agent.Decode(files.Text(packageFile), &m); err != nil {
		return nil, nil, r.broken(packageFile, err)
	}
	d.Declaration.ID = take[string](m, "package")
	if d.About = (agent.About{Name: d.Declaration.ID, Version: take[string](m, "version"), Description: take[string](m, "description")}); d.About.Name == "" {
		return nil, nil, r.broken(packageFile, invalid("it needs a package, which is its ID"))
	}
	for _, at := range take[[]string](m, "souls") {
		d.Format, souls = OATSWorkspace, append(souls, path.Join(dir, at))
		files.Cut(path.Clean(at))
	}
	for _, at := range take[[]string](m, "capabilities") {
		_, shipped, err := r.capability(d, path.Join(dir, at))
		if err != nil {
			return nil, nil, err
		}
		souls = append(souls, shipped...)
		files.Cut(path.Clean(at))
	}
	for _, source := range take[[]string](m, "dependencies") {
		d.dependency(source)
	}
	if rest := m.rest("$schema", "compatibility"); len(rest) > 0 {
		d.leavef("%s in %s: satchel has no such thing", some(rest), packageFile)
	}
	if delete(files, packageFile); len(files) > 0 {
		d.leavef("%s: left out, since they are in no capability or soul", some(files.Names()))
	}
	return d, souls, nil
}

// dependency adds a package that is named by a source, or by an ID in OATS's catalogue. OATS's
// repositories are named for their packages, with a hyphen for the period, as their definitions are here.
func (d *Draft) dependency(source string) {
	location, _, _ := strings.Cut(source, "#")
	name, _, _ := strings.Cut(path.Base(location), "@")
	n := agent.Need{Kind: agent.NeedPackage, Name: agent.Slug(strings.TrimSuffix(name, ".git"), 64), Why: "The package depends on it."}
	if store.IsURL(source) || strings.HasPrefix(source, ".") {
		n.Source = source
	}
	d.need(n)
}

// capability adds the capability in one of the store's folders, and returns the folders of the souls that it ships.
func (r *reader) capability(d *Draft, dir string) (c agent.Capability, souls []string, err error) {
	files, err := r.load(&d.Bundle, dir)
	if err == nil {
		c, err = agent.ParseCapability(files)
	}
	if err != nil {
		return c, nil, r.broken("capability in "+path.Base(dir), err)
	}
	for _, at := range c.Agents {
		souls = append(souls, path.Join(dir, at))
	}
	var skills []string
	for _, at := range c.Skills {
		switch at = path.Clean(at); {
		case len(files.Sub(at)) > 0:
			skills = append(skills, at)
		case r.Has(path.Join(dir, at, "SKILL.md")): // it is elsewhere in the repository
			outside, err := r.load(&d.Bundle, path.Join(dir, at))
			if err != nil {
				return c, nil, err
			}
			skills = append(skills, "skills/"+path.Base(at))
			files.Add(skills[len(skills)-1], outside)
		default:
			d.leavef("the skill %s of the capability %s: it is not in the package, and satchel runs no installer to get it", at, c.ID)
		}
	}
	if !slices.Equal(skills, c.Skills) {
		var m members
		_ = agent.Decode(files.Text(agent.CapabilityFile), &m) // it was read above
		m["skills"] = agent.JSONFile(skills).Data
		files[agent.CapabilityFile] = agent.JSONFile(m)
	}
	home := agent.CapabilitiesDir + "/" + c.ID
	d.Files.Add(home, files)
	d.dropCredentials()
	for _, at := range skills {
		d.FindSkills(path.Join(home, at))
	}
	d.capabilityNeeds(c)
	return c, souls, nil
}

func (d *Draft) capabilityNeeds(c agent.Capability) {
	of := " of the capability " + c.ID
	if len(c.Hooks)+len(c.Commands) > 0 {
		d.need(agent.Need{Kind: agent.NeedProgram, Name: "node", Why: "It runs the hooks and commands" + of + "."})
	}
	for _, required := range c.Requires {
		if required.Command != "" && !strings.ContainsAny(required.Command, "/ ") {
			d.need(agent.Need{Kind: agent.NeedProgram, Name: required.Command, Why: required.Why})
		} else {
			d.leavef("the requirement %s%s: satchel installs nothing into %s", cmp.Or(required.Package, required.Command), of, cmp.Or(required.Runtime, "a runtime"))
		}
	}
	var events []string
	for event := range c.Hooks {
		if !slices.Contains([]string{"scaffold", "spawn", "retire", "harvest"}, event) {
			events = append(events, event)
		}
	}
	if slices.Sort(events); len(events) > 0 {
		d.leavef("the hooks %s%s: satchel has no such events", some(events), of)
	}
	if rest := members(c.Unknown).rest("$schema"); len(rest) > 0 {
		d.leavef("%s in the manifest%s: satchel has no such thing", some(rest), of)
	}
}

// findCapability returns the folder of a capability that is kept near a soul.
func (r *reader) findCapability(from, id string) (string, bool) {
	for dir := from; ; dir = path.Dir(dir) {
		candidates := []string{dir}
		for _, holder := range []string{"capabilities", "oats-package/capabilities", ".agents/capabilities/owned", ".agents/capabilities/installed"} {
			candidates = append(candidates, r.Folders(path.Join(dir, holder))...)
		}
		if i := slices.IndexFunc(candidates, func(candidate string) bool { return r.capabilityIn(candidate) == id }); i >= 0 {
			return candidates[i], true
		}
		if dir == "." {
			return "", false
		}
	}
}

// capabilityIn returns the ID of the capability in a folder, or "".
func (r *reader) capabilityIn(dir string) string {
	if !r.Has(path.Join(dir, agent.CapabilityFile)) {
		return ""
	}
	files, _ := r.Load(path.Join(dir, agent.CapabilityFile)) // what cannot be read is not found, and that is reported
	c, _ := agent.ParseCapability(files)
	return c.ID
}

// use gives a soul a capability: its files if they are in the store, and otherwise a need.
func (r *reader) use(d *Draft, soul string, u agent.Use) error {
	d.Declaration.Capabilities = append(d.Declaration.Capabilities, u)
	dir, found := r.findCapability(soul, u.ID)
	if !found {
		d.need(agent.Need{Kind: agent.NeedCapability, Name: u.ID, Why: "The soul uses it, and it comes in another package."})
		return nil
	}
	_, _, err := r.capability(d, dir)
	return err
}
