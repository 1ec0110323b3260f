package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
)

// folder is an installed definition as it was last read. Reading it again costs two
// stats if it has no skills or servers, and otherwise two more for each skill.
type folder struct {
	memory *memory.Memory
	dir    string

	mu       sync.Mutex
	manifest file[*manifest]
	servers  file[map[string]jsontext.Value]
	listed   fs.FileInfo // of skills/
	names    []string
	skills   map[string]*file[Skill] // by folder
}

// read looks at the skills that keep accepts. Unless thorough, it passes over
// a manifest that has no skill or server to govern.
func (f *folder) read(thorough bool, keep func(skill string) bool) (d Definition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.list(); err != nil {
		d.broken("skills", err)
	}
	servers, err := f.servers.get(f.memory, f.dir+"/mcp.json", parseServers)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.broken("mcp.json", err)
	}
	if len(f.names)+len(servers) == 0 && !thorough {
		return d
	}
	m, err := f.manifest.get(f.memory, f.dir+"/plugin.json", parseManifest)
	if err != nil {
		d.invalid(err)
		return d
	}
	d.assemble(m, f.names, servers, keep, f.skill)
	return d
}

// list brings names up to date with skills/.
func (f *folder) list() error {
	dir := filepath.Join(f.memory.Dir, f.dir, "skills")
	info, err := os.Lstat(dir)
	if err == nil && unchanged(f.listed, info) {
		return nil
	}
	if f.listed, f.names = nil, nil; errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.IsDir() {
		return errors.New("it must be a folder, and not a link to one")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errors.Unwrap(err)
	}
	f.listed, f.skills = info, nil
	for _, entry := range entries {
		if !entry.Type().IsRegular() && maybeSkill(entry.Name()) {
			f.names = append(f.names, entry.Name())
		}
	}
	return nil
}

func (f *folder) skill(dir string) (_ Skill, scripts bool, err error) {
	if f.skills == nil {
		f.skills = map[string]*file[Skill]{}
	}
	if f.skills[dir] == nil {
		f.skills[dir] = new(file[Skill])
	}
	skill, err := f.skills[dir].get(f.memory, f.dir+"/"+dir+"/SKILL.md", ParseSkill)
	skill.Dir = f.dir + "/" + dir
	info, noScripts := os.Lstat(filepath.Join(f.memory.Dir, skill.Dir, "scripts"))
	return skill, noScripts == nil && info.IsDir(), err
}
