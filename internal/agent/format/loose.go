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

// loose reads what has no manifest: a skill, a folder of skills, instructions, or agent files.
func (r *reader) loose() ([]Bundle, error) {
	if r.has("SKILL.md", "skill.md") {
		return r.skill()
	}
	d, err := r.draft(Instructions, r.Dir)
	if err != nil {
		return nil, err
	}
	names := d.Files.Names()
	agentFiles := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return strings.Contains(name, "/") || path.Ext(name) != ".af" && (len(names) > 1 || path.Ext(name) != ".json" || r.Source.Kind != store.Archive)
	})
	if len(agentFiles) > 0 && !d.Files.Has("AGENTS.md") {
		return r.lettaFiles(d, agentFiles)
	}
	if d.About.Name = r.name(); len(names) == 1 && path.Ext(names[0]) == ".md" && names[0] == path.Base(cmp.Or(r.Source.Subfolder, r.Source.Location)) {
		d.lone(names[0])
	}
	if strings.TrimSpace(d.Files.Text("AGENTS.md")) == "" {
		d.Format = Claude // whose plugins need no manifest
	}
	d.components(members{})
	if d.Format == Claude && d.skills == 0 { // a folder that holds skills' folders
		d.Format = Skill
		if slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == "SKILL.md" && strings.Count(name, "/") == 1 }) {
			d.FindSkills(".")
		}
	}
	if d.Format == Skill && d.skills+len(d.servers) == 0 {
		return nil, invalid("%s holds no agent: it has no plugin.json, AGENTS.md, SKILL.md, skills/, .claude-plugin/, .codex-plugin/, soul.yaml or .af file at its top; name the folder that has one, as SOURCE#FOLDER",
			plain.Line(r.Source.String()))
	}
	return []Bundle{d.Done()}, nil
}

// lone makes instructions of one Markdown file, such as a subagent of Claude Code.
func (d *Draft) lone(file string) {
	text := d.Files.Text(file)
	d.Files, d.About.Name = store.Tree{"AGENTS.md": d.Files[file]}, strings.TrimSuffix(file, ".md")
	front, body, err := agent.SplitSkill(text)
	if err != nil {
		return
	}
	d.Files.SetText("AGENTS.md", body+"\n")
	d.About.Name, d.About.Description = cmp.Or(agent.Field(front, "name"), d.About.Name), agent.Field(front, "description")
	if rest := classicSoul(front).rest("name", "description"); len(rest) > 0 {
		d.leavef("%s in the front matter of %s: an agent here has its own grants, and your model", some(rest), file)
	}
}

func (r *reader) skill() ([]Bundle, error) {
	d := NewDraft(Skill)
	files, err := r.load(&d.Bundle, r.Dir)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(files.Text("SKILL.md")+files.Text("skill.md")) == "" {
		return nil, invalid("the SKILL.md of %s is empty", plain.Line(r.Source.String()))
	}
	name := r.name()
	if r.Source.Kind != store.Folder && r.Dir == "." { // the name of a download says little
		name = cmp.Or(title(files), name)
	}
	if name == "" || strings.HasPrefix(name, ".") || strings.ContainsAny(name, `/\ `) {
		name = agent.Slug(name, 64)
	}
	d.Files.Add("skills/"+name, files)
	d.dropCredentials()
	d.FindSkills("skills")
	parsed, _ := agent.ParseSkill(d.Files.Text("skills/" + name + "/SKILL.md")) // FindSkills has mended it
	d.About = agent.About{Name: cmp.Or(parsed.Title, name), Description: parsed.Description}
	return []Bundle{d.Done()}, nil
}
