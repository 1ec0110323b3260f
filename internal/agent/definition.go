package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
)

// Definition is what comes with an agent. What is broken is left out and named, and costs nothing else.
type Definition struct {
	// Name, Version and Description are those of plugin.json.
	Name, Version, Description string
	Declaration                Declaration
	Skills                     []Skill
	Programs                   []Program
	// Broken says what was left out and why, and Ignored what merely has no effect.
	Broken, Ignored []string
	// Invalid says why plugin.json cannot be used. The definition then has nothing else.
	Invalid error
}

// TopScripts stands in a declaration for the scripts/ at the top of a definition, which all its skills may use.
const TopScripts = "."

// Program is the scripts of one skill, those at the top, or one MCP server.
type Program struct {
	// Name is the server's, or the skill's with "-scripts", in the characters that a tool's name can have.
	Name  string `json:"name"`
	Skill string `json:"skill,omitzero"`
	// Folder is the skill's in the definition, unless that is skills/SKILL.
	Folder string  `json:"folder,omitzero"`
	Server *Server `json:"server,omitzero"`
	Access Access  `json:"access"`
}

// ScriptDir returns where in the definition a program's scripts are.
func (p Program) ScriptDir() string { return path.Join(cmp.Or(p.Folder, "skills/"+p.Skill), "scripts") }

// Server returns the program of a server that mcp.json names so, or nil.
func (d Definition) Server(name string) *Program {
	if i := slices.IndexFunc(d.Programs, func(p Program) bool { return p.Server != nil && p.Name == programName(name) }); i >= 0 {
		return &d.Programs[i]
	}
	return nil
}

// Needs returns all that it needs: what it declares, and the extensions that it requires.
func (d Definition) Needs() []Need {
	needs := slices.Clone(d.Declaration.Needs)
	for _, name := range d.Declaration.RequiredExtensions {
		needs = append(needs, Need{Kind: NeedExtension, Name: name})
	}
	return needs
}

// MachineNeeds returns what one of its programs cannot run without.
func (d Definition) MachineNeeds(p Program) []Need {
	return slices.DeleteFunc(d.Needs(), func(n Need) bool {
		if n.For != "" {
			return !n.Machine() || n.For != p.Skill && programName(n.For) != p.Name
		}
		return !n.Machine() || n.Optional
	})
}

// ReadTree reads a definition that is not installed. Its skills' folders are paths in the tree.
func ReadTree(t store.Tree) (d Definition) {
	m, err := parseManifest(t.Text("plugin.json"))
	if !t.Has("plugin.json") {
		err = errors.New("there is no such file")
	}
	if err != nil {
		d.invalid(err)
		return d
	}
	var servers map[string]jsontext.Value
	if t.Has("mcp.json") {
		if servers, err = parseServers(t.Text("mcp.json")); err != nil {
			d.broken("mcp.json", err)
		}
	}
	folders, scripted := map[string]bool{}, map[string]bool{}
	for name := range t {
		if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "skills" && maybeSkill(parts[1]) {
			folders[parts[1]] = true
		}
		for end := len(name); end >= 0; {
			end = strings.LastIndex(name[:end], "/scripts/")
			scripted[name[:max(end, 0)]] = true
		}
	}
	read := map[string]func() (Skill, error){} // any number of names may lead to one folder
	d.assemble(m, slices.Sorted(maps.Keys(folders)), servers, everySkill, func(dir string) (Skill, bool, error) {
		if read[dir] == nil {
			read[dir] = sync.OnceValues(func() (Skill, error) { return skillIn(t, dir) })
		}
		skill, err := read[dir]()
		return skill, scripted[dir], err
	})
	return d
}

func skillIn(t store.Tree, dir string) (Skill, error) {
	if !t.Has(dir + "/SKILL.md") {
		return Skill{}, fs.ErrNotExist
	}
	if _, err := memory.Decode("it", t[dir+"/SKILL.md"].Data); err != nil {
		return Skill{}, err
	}
	skill, err := ParseSkill(t.Text(dir + "/SKILL.md"))
	skill.Dir = dir
	return skill, err
}

func maybeSkill(folder string) bool { return !strings.HasPrefix(folder, ".") && folder != "__MACOSX" }

func (d *Definition) broken(name string, err error) {
	d.Broken = append(d.Broken, plain.Brief(fmt.Sprintf("%s: %v", name, err), 500))
}

func (d *Definition) invalid(err error) {
	d.Invalid = err
	d.broken("plugin.json", fmt.Errorf("%w; until it is valid, the agent has no skills or servers", err))
}

// assemble adds the skills and programs. folders are those in skills/, and read
// returns the skill in a folder of the definition, and whether it has scripts.
func (d *Definition) assemble(m *manifest, folders []string, servers map[string]jsontext.Value, keep func(skill string) bool, read func(dir string) (Skill, bool, error)) {
	d.Name, d.Version, d.Description, d.Declaration = m.Name, m.Version, m.Description, m.declaration
	taken := map[string]bool{}
	add := func(p Program, declared jsontext.Value) {
		var err error
		if p.Access, err = parseAccess(declared); err != nil {
			d.broken("plugin.json, the declaration for "+p.Name, err)
		} else if taken[strings.ToLower(p.Name)] {
			d.broken(p.Name, errors.New("two programs would have this name; rename one"))
		} else {
			d.Programs, taken[strings.ToLower(p.Name)] = append(d.Programs, p), true
		}
	}
	elsewhere := m.declaration.Skills
	resources := slices.Sorted(slices.Values(m.declaration.Resources))
	names := slices.DeleteFunc(slices.Clone(folders), func(name string) bool {
		_, isResource := slices.BinarySearch(resources, "skills/"+name)
		return elsewhere[name] != "" || isResource
	})
	names = append(names, slices.Sorted(maps.Keys(elsewhere))...)
	for _, name := range names {
		if !keep(name) {
			continue
		}
		dir := cmp.Or(elsewhere[name], "skills/"+name)
		skill, scripts, err := read(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("there is no file of exactly that name")
		}
		if err != nil {
			d.broken(dir+"/SKILL.md", err)
			continue
		}
		if rest, ok := strings.CutPrefix(dir, CapabilitiesDir+"/"); ok {
			skill.Capability, _, _ = strings.Cut(rest, "/")
		}
		skill.Name = name
		if d.Skills = append(d.Skills, skill); scripts {
			add(Program{Name: programName(name) + "-scripts", Skill: name, Folder: elsewhere[name]}, m.declaration.Scripts[name])
		}
	}
	if declared, ok := m.declaration.Scripts[TopScripts]; ok {
		add(Program{Name: "package-scripts", Folder: TopScripts}, declared)
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if server, err := parseServer(servers[name]); err != nil {
			d.broken("mcp.json, the server "+name, err)
		} else {
			add(Program{Name: programName(name), Server: server}, m.declaration.Servers[name])
		}
	}
	d.Ignored = m.unused(append(names, TopScripts), slices.Collect(maps.Keys(servers)))
}

// unused says what in the manifest has no effect.
func (m *manifest) unused(skills, servers []string) (lines []string) {
	for _, line := range m.ignored {
		lines = append(lines, "plugin.json: "+line)
	}
	check := func(declared map[string]jsontext.Value, kind string, names []string) {
		names = slices.Sorted(slices.Values(names))
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			if _, found := slices.BinarySearch(names, name); !found {
				lines = append(lines, fmt.Sprintf("plugin.json declares access for the %s %q, and there is none of that name", kind, name))
			}
		}
	}
	check(m.declaration.Scripts, "skill", skills)
	check(m.declaration.Servers, "server", servers)
	return lines
}

// programName has no underscore, so that no tool of one program can have the name of another's.
func programName(name string) string {
	if name == "" {
		return "-"
	}
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '-'
	}, name)
}
