package definition

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
)

// Parts is what the folder has besides the company block, in the form that any agent's definition has it.
type Parts struct {
	agent.Definition
	files store.Tree
}

// readParts reads plugin.json, mcp.json and skills/. As for a personal agent, what is broken is left out and named.
func (d *Definition) readParts() error {
	files, skipped := store.Tree{}, []string(nil)
	if _, err := d.Path("mcp.json"); err == nil {
		if err := d.readInto(files, "mcp.json"); err != nil {
			return err
		}
	}
	if dir, err := d.Path("skills"); err == nil && dir != d.Dir {
		// Apart from the rest, so that no link in it leads to a file of customers' data.
		var skills store.Tree
		if skills, skipped, err = store.Load(dir); err != nil {
			return err
		}
		files.Add("skills", skills)
	}
	if len(files) == 0 {
		return nil
	}
	files["plugin.json"] = agent.Manifest(agent.About{Name: "company"}, agent.Declaration{})
	if _, err := d.Path("plugin.json"); err == nil {
		if err := d.readInto(files, "plugin.json"); err != nil {
			return err
		}
	}
	d.Parts = Parts{Definition: agent.ReadTree(files), files: files}
	for _, why := range skipped {
		d.Parts.Broken = append(d.Parts.Broken, "skills/"+why)
	}
	// Those that it publishes are written for the other side.
	d.Parts.Skills = slices.DeleteFunc(d.Parts.Skills, func(k agent.Skill) bool {
		return slices.ContainsFunc(d.Skills, func(published string) bool { return strings.TrimSuffix(path.Clean(published), "/SKILL.md") == k.Dir })
	})
	d.withhold()
	return nil
}

func (d *Definition) readInto(files store.Tree, name string) error {
	data, err := d.Read(name, MaxText)
	files[name] = store.File{Data: data}
	return err
}

// withhold drops the files that a model may not read for every visitor: all but prose, since a script's
// data may be every customer's; hidden files; and whatever a tool shows only in part or only after a sign-in.
func (d *Definition) withhold() {
	stat := func(name string) os.FileInfo {
		at, _ := d.Path(name) // check reports one that is missing
		info, _ := os.Stat(at)
		return info
	}
	var guarded []os.FileInfo
	for _, t := range d.Tools {
		if t != nil && (t.Table != "" || t.Script != "" || t.Page != "" && !t.Public) {
			guarded = append(guarded, stat(t.Table+t.Script+t.Page))
		}
	}
	for name := range d.Parts.files {
		info, prose := stat(name), strings.EqualFold(path.Ext(name), ".md") || strings.EqualFold(path.Ext(name), ".txt")
		if !prose || !strings.HasPrefix(name, "skills/") || strings.Contains(name, "/.") || strings.Contains(name[strings.Index(name, "/")+1:], "/scripts/") ||
			slices.ContainsFunc(guarded, func(g os.FileInfo) bool { return os.SameFile(g, info) }) {
			delete(d.Parts.files, name)
		}
	}
}

// Files returns what the model may read of a skill, by path from its folder.
func (p Parts) Files(skill agent.Skill) store.Tree { return p.files.Sub(skill.Dir) }

// adoptServers makes a backend of each server in mcp.json that a tool names. An
// entry under backends that says only how to reach it, such as key_env, adds to that.
func (d *Definition) adoptServers() {
	for _, name := range Names(d.Tools) {
		t := d.Tools[name]
		if t == nil || t.Backend == "" {
			continue
		}
		b, p := d.Backends[t.Backend], d.Parts.Server(t.Backend)
		if p == nil || b != nil && (b.Server != nil || len(b.Command) > 0 || b.MCP+b.OpenAPI != "") {
			continue
		}
		if b == nil {
			b = &Backend{At: At{"tools", name, "backend"}}
		}
		if b.Server, b.MCP = p.Server, p.Server.URL; b.MCP == "" {
			b.Command = []string{p.Server.Command}
			b.Access = Access{Network: b.Network || p.Access.Network, Env: slices.Concat(b.Env, p.Access.Env), Seconds: max(b.Seconds, p.Access.Seconds)}
		}
		if d.Backends == nil {
			d.Backends = map[string]*Backend{}
		}
		d.Backends[t.Backend] = b
	}
}

// BackendAt returns the place that declares a backend, or that first names one of mcp.json.
func (d *Definition) BackendAt(name string) At {
	if b := d.Backends[name]; b != nil && b.At != nil {
		return b.At
	}
	return At{"backends", name}
}

// LeftOut says what of skills/ and mcp.json has no effect, and what to do about it.
func (d *Definition) LeftOut() (lines []string) {
	for _, line := range d.Parts.Broken {
		lines = append(lines, "left out: "+line)
	}
	for _, p := range d.Parts.Programs {
		used := false
		for _, t := range d.Tools {
			used = used || p.Server == nil && strings.HasPrefix(path.Clean(t.Script), p.ScriptDir()+"/") ||
				t.Backend != "" && p.Server != nil && d.Parts.Server(t.Backend) != nil && d.Parts.Server(t.Backend).Name == p.Name
		}
		if !used && p.Server != nil {
			lines = append(lines, fmt.Sprintf("no tool uses the server %s of mcp.json, and each needs to say who may call it; declare them under tools in %s, with backend: %[1]s and call: its name there", p.Name, File))
		} else if !used {
			lines = append(lines, fmt.Sprintf("no tool runs a script of %s, and each needs to say who may call it; declare them under tools in %s, with script:", p.ScriptDir(), File))
		}
	}
	return lines
}

// noBackend says why a name is none, which may be that mcp.json is broken.
func (d *Definition) noBackend(name string) error {
	broken := slices.DeleteFunc(slices.Clone(d.Parts.Broken), func(line string) bool { return strings.HasPrefix(line, "skills/") })
	return errors.New(strings.Join(append([]string{fmt.Sprintf("there is no backend %q; declare it under backends, or as a server in mcp.json", name)}, broken...), "; "))
}
