package format

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/leak"
	"github.com/satchel/satchel/internal/plain"
)

// Draft is a definition that is being made of another format.
type Draft struct {
	Bundle
	About       agent.About
	Declaration agent.Declaration

	servers map[string]agent.Server
	// taken is the names of skills and of the folders in skills/, in lower case.
	taken namer
	// skills counts the skills.
	skills int
	// needed is the kind and name of each need.
	needed map[[2]string]bool
}

// NewDraft starts a definition with no files.
func NewDraft(format string) *Draft {
	return &Draft{
		Bundle:      Bundle{Format: format, Files: store.Tree{}, Work: store.Tree{}},
		Declaration: agent.Declaration{Skills: map[string]string{}, Servers: map[string]jsontext.Value{}},
		servers:     map[string]agent.Server{}, taken: namer{}, needed: map[[2]string]bool{},
	}
}

// draft starts a definition with the files of one of the store's folders.
func (r *reader) draft(format, dir string) (_ *Draft, err error) {
	d := NewDraft(format)
	if d.Files, err = r.load(&d.Bundle, dir); err != nil {
		return nil, err
	}
	d.dropCredentials()
	for _, ours := range []string{"plugin.json", "mcp.json", SignatureFile} {
		if d.Files.Has(ours) {
			d.Files[ours+".original"] = d.Files[ours]
			delete(d.Files, ours)
			d.leavef("%s: it is not an Agent Plugins package's, and is kept as %[1]s.original", ours)
		}
	}
	if !d.Files.Has("AGENTS.md") && d.Files.Has("CLAUDE.md") {
		d.Files["AGENTS.md"] = d.Files["CLAUDE.md"]
	}
	if d.Files.Text("CLAUDE.md") == d.Files.Text("AGENTS.md") { // most often a link to it
		delete(d.Files, "CLAUDE.md")
	} else if d.Files.Has("CLAUDE.md") {
		d.leavef("CLAUDE.md: kept, and not used, since the instructions are AGENTS.md")
	}
	return d, nil
}

// dropCredentials leaves out what its author did not mean to publish, since an agent can read all of its definition.
func (b *Bundle) dropCredentials() {
	for _, name := range b.Files.Names() {
		if leak.CredentialFile(name) {
			delete(b.Files, name)
			b.leavef("%s: left out, since a file of that name holds credentials", name)
		}
	}
}

// need adds an optional need. No other format says what an agent cannot do without, so none blocks.
func (d *Draft) need(n agent.Need) {
	n.Optional, n.Degraded = true, cmp.Or(n.Degraded, "Say that it is missing, and do what can be done without it.")
	if key := [2]string{n.Kind, n.Name}; n.Name != "" && !d.needed[key] {
		d.Declaration.Needs, d.needed[key] = append(d.Declaration.Needs, n), true
	}
}

// AddServer adds an MCP server, with the access that it declares if it runs on this machine.
func (d *Draft) AddServer(name string, s agent.Server, access agent.Access) {
	if d.servers[name] = s; s.Command == "" {
		return
	}
	d.Declaration.Servers[name] = agent.JSONFile(access).Data
	if !strings.ContainsAny(s.Command, "/ ") {
		d.need(agent.Need{Kind: agent.NeedProgram, Name: s.Command, For: name, Why: "It starts the server " + name + "."})
	}
}

// FindSkills makes a skill of each folder, at any depth in the given ones, that has a SKILL.md. None is moved, so their paths to each other hold.
func (d *Draft) FindSkills(roots ...string) {
	var dirs []string
	below := setOf(roots)
	for _, name := range d.Files.Names() {
		if parts := strings.SplitN(strings.ToLower(name), "/", 3); len(parts) > 1 && parts[0] == "skills" {
			d.taken[parts[1]] = max(d.taken[parts[1]], 1)
		}
		dir := path.Dir(name)
		if !strings.EqualFold(path.Base(name), "SKILL.md") || dir == "." || strings.Contains(name, "/node_modules/") ||
			!below["."] && !within(dir, below) {
			continue
		}
		if file := d.Files[name]; !d.Files.Has(dir + "/SKILL.md") {
			delete(d.Files, name)
			d.Files[dir+"/SKILL.md"] = file
		}
		dirs = append(dirs, dir)
	}
	known := map[string]bool{}
	for _, dir := range d.Declaration.Skills {
		known[dir] = true
	}
	for _, dir := range dirs {
		name := path.Base(dir)
		if d.skills++; !standard(dir) && !known[dir] {
			known[dir] = true
			if parent := path.Base(path.Dir(dir)); d.taken[strings.ToLower(name)] > 0 || d.Files.Has(path.Dir(dir)+"/SKILL.md") {
				name = parent + "-" + name
			}
			name = d.taken.unique(name, 64)
			d.Declaration.Skills[name] = dir
		}
		if text := described(name, d.Files.Text(dir+"/SKILL.md")); text != d.Files.Text(dir+"/SKILL.md") {
			d.Files.SetText(dir+"/SKILL.md", text)
			d.leavef("%s/SKILL.md: it had no description, so its first words are used as one", dir)
		}
	}
}

func standard(dir string) bool {
	return path.Dir(dir) == "skills" && !strings.HasPrefix(path.Base(dir), ".")
}

// described returns a skill's text with a description, as Claude Code makes one: the start of its first paragraph.
func described(name, text string) string {
	if _, err := agent.ParseSkill(text); err == nil {
		return text
	}
	front, body, err := agent.SplitSkill(text)
	if err != nil {
		front, body = "", strings.TrimSpace(text)
	}
	description := name
	for paragraph := range strings.SplitSeq(body, "\n\n") {
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" && (!strings.HasPrefix(paragraph, "#") || strings.Contains(paragraph, "\n")) {
			description = plain.Brief(strings.TrimLeft(paragraph, "# "), 300)
			break
		}
	}
	quoted, _ := json.Marshal(description, jsontext.AllowInvalidUTF8(true)) // a string always encodes, and is YAML too
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(front)), func(line string) bool { return strings.HasPrefix(line, "description:") })
	if agent.Field(front, "name") == "" {
		lines = append(lines, "name: "+name+"\n")
	}
	return fmt.Sprintf("---\ndescription: %s\n%s---\n%s\n", quoted, strings.Join(lines, ""), body)
}

// addSkill makes a skill of some files, and returns its name.
func (d *Draft) addSkill(name string, files store.Tree) string {
	name, d.skills = d.taken.unique(name, 64), d.skills+1
	if text := described(name, files.Text("SKILL.md")); text != files.Text("SKILL.md") {
		files.SetText("SKILL.md", text)
	}
	d.Files.Add("skills/"+name, files)
	return name
}

// Done writes the manifests.
func (d *Draft) Done() Bundle {
	for _, name := range d.Files.Names() {
		if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "skills" && !d.Files.Has("skills/"+parts[1]+"/SKILL.md") {
			d.Declaration.Resources = append(d.Declaration.Resources, "skills/"+parts[1])
		}
	}
	d.Declaration.Resources = slices.Compact(d.Declaration.Resources)
	if len(d.servers) > 0 {
		d.Files["mcp.json"] = agent.JSONFile(map[string]any{"$schema": agent.MCPSchema, "mcpServers": d.servers})
	}
	d.Declaration.Publisher = cmp.Or(d.Declaration.Publisher, d.About.Author.Name)
	d.Files["plugin.json"] = agent.Manifest(d.About, d.Declaration)
	return d.Bundle
}

// members is a JSON object of another product, from which an adapter takes what it understands.
type members map[string]jsontext.Value

// take decodes a member and removes it. One of another type stays, to be reported with the rest.
func take[T any](m members, name string) (value T) {
	var decoded T
	if raw, ok := m[name]; ok && json.Unmarshal(raw, &decoded, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil {
		delete(m, name)
		return decoded
	}
	return value
}

// rest names the members that say anything, and were not taken.
func (m members) rest(ignored ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name string) bool {
		return slices.Contains(ignored, name) || len(m[name]) < 64 && slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, strings.Join(strings.Fields(string(m[name])), ""))
	})
}
