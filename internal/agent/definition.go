package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
)

// Definition is what comes with an agent. What is broken is left out and named, and costs nothing else.
type Definition struct {
	Skills   []Skill
	Programs []Program
	// Broken says what was left out and why, and Ignored what merely has no effect.
	Broken, Ignored []string
}

// Program is the scripts of one skill, or one MCP server.
type Program struct {
	// Name is the server's, or the skill's with "-scripts", in the characters that a tool's name can have.
	Name   string  `json:"name"`
	Skill  string  `json:"skill,omitzero"`
	Server *Server `json:"server,omitzero"`
	Access Access  `json:"access"`
}

// folder is a definition as it was last read. Reading it again costs two
// stats if it has no skills or servers, and otherwise two more for each skill.
type folder struct {
	memory *memory.Memory
	dir    string

	mu       sync.Mutex
	manifest file[*manifest]
	servers  file[map[string]jsontext.Value]
	listed   fs.FileInfo // of skills/
	names    []string
	skills   map[string]*file[Skill]
}

// read looks at the skills that keep accepts. Unless thorough, it passes over
// a manifest that has nothing to govern.
func (f *folder) read(thorough bool, keep func(skill string) bool) (d Definition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	broken := func(name string, err error) {
		d.Broken = append(d.Broken, plain.Brief(fmt.Sprintf("%s: %v", name, err), 500))
	}
	if err := f.list(); err != nil {
		broken("skills", err)
	}
	servers, err := f.servers.get(f.memory, f.dir+"/mcp.json", parseServers)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		broken("mcp.json", err)
	}
	if len(f.names)+len(servers) == 0 && !thorough {
		return d
	}
	m, err := f.manifest.get(f.memory, f.dir+"/plugin.json", parseManifest)
	if err != nil {
		broken("plugin.json", fmt.Errorf("%w; until it is valid, the agent has no skills or servers", err))
		return d
	}
	add := func(p Program, declared jsontext.Value) {
		if p.Access, err = parseAccess(declared); err != nil {
			broken("plugin.json, the declaration for "+p.Name, err)
		} else if slices.ContainsFunc(d.Programs, func(other Program) bool { return strings.EqualFold(other.Name, p.Name) }) {
			broken(p.Name, errors.New("two programs would have this name; rename one"))
		} else {
			d.Programs = append(d.Programs, p)
		}
	}
	for _, name := range f.names {
		if !keep(name) {
			continue
		}
		skill, err := f.skill(name)
		if err != nil {
			broken("skills/"+name+"/SKILL.md", err)
			continue
		}
		d.Skills = append(d.Skills, skill)
		if info, err := os.Lstat(filepath.Join(f.memory.Dir, skill.Dir, "scripts")); err == nil && info.IsDir() {
			add(Program{Name: programName(name) + "-scripts", Skill: name}, m.declaration.Scripts[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if server, err := parseServer(servers[name]); err != nil {
			broken("mcp.json, the server "+name, err)
		} else {
			add(Program{Name: programName(name), Server: server}, m.declaration.Servers[name])
		}
	}
	if thorough {
		d.Ignored = m.unused(f.names, slices.Collect(maps.Keys(servers)))
	}
	return d
}

// unused says what in the manifest has no effect.
func (m *manifest) unused(skills, servers []string) (lines []string) {
	for _, line := range m.ignored {
		lines = append(lines, "plugin.json: "+line)
	}
	check := func(declared map[string]jsontext.Value, kind string, names []string) {
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			if !slices.Contains(names, name) {
				lines = append(lines, fmt.Sprintf("plugin.json declares access for the %s %q, and there is none of that name", kind, name))
			}
		}
	}
	check(m.declaration.Scripts, "skill", skills)
	check(m.declaration.Servers, "server", servers)
	return lines
}

// list brings names up to date with skills/.
func (f *folder) list() error {
	dir := filepath.Join(f.memory.Dir, f.dir, "skills")
	info, err := os.Lstat(dir)
	if err == nil && unchanged(f.listed, info) {
		return nil
	}
	before := f.skills
	if f.listed, f.names, f.skills = nil, nil, nil; errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.IsDir() {
		return errors.New("it must be a folder, and not a link to one")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errors.Unwrap(err)
	}
	f.listed, f.skills = info, map[string]*file[Skill]{}
	for _, entry := range entries {
		if name := entry.Name(); !entry.Type().IsRegular() && !strings.HasPrefix(name, ".") && name != "__MACOSX" {
			f.names = append(f.names, name)
			if f.skills[name] = before[name]; before[name] == nil {
				f.skills[name] = new(file[Skill])
			}
		}
	}
	return nil
}

func (f *folder) skill(name string) (Skill, error) {
	dir := f.dir + "/skills/" + name
	skill, err := f.skills[name].get(f.memory, dir+"/SKILL.md", parseSkill)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no file of exactly that name")
	}
	skill.Name, skill.Dir = name, dir
	return skill, err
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
