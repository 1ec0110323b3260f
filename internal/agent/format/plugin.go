package format

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
)

// Claude Code and Codex lay a plugin out alike.
const (
	claudeManifest    = ".claude-plugin/plugin.json"
	codexManifest     = ".codex-plugin/plugin.json"
	claudeMarketplace = ".claude-plugin/marketplace.json"
	codexMarketplace  = ".agents/plugins/marketplace.json"
)

// listed returns the plugins of a marketplace that are in its own repository, by their folders.
func (r *reader) listed(top, file string) (map[string][]members, error) {
	text, err := r.text(path.Join(top, file))
	var marketplace struct {
		Metadata struct {
			Root string `json:"pluginRoot"`
		} `json:"metadata"`
		Plugins []members `json:"plugins"`
	}
	if err == nil {
		err = agent.Decode(text, &marketplace)
	}
	local := map[string][]members{}
	for _, entry := range marketplace.Plugins {
		dir := take[string](entry, "source")
		if source := take[members](entry, "source"); take[string](source, "source") == "local" {
			dir = take[string](source, "path")
		}
		if dir != "" && !strings.HasPrefix(dir, "./") {
			dir = path.Join(marketplace.Metadata.Root, dir)
		}
		if dir != "" {
			local[path.Join(top, dir)] = append(local[path.Join(top, dir)], entry)
		}
	}
	return local, err
}

// listing returns what a marketplace around the package says of it, or nil. For some plugins that is all their manifest.
func (r *reader) listing() members {
	top, ok := r.above(r.Dir, claudeMarketplace)
	if !ok {
		return nil
	}
	local, _ := r.listed(top, claudeMarketplace) // one that is broken says nothing of it
	switch entries := local[r.Dir]; len(entries) {
	case 0:
		return nil
	case 1:
		return entries[0]
	}
	return members{} // several plugins are drawn from this one folder, and it comes whole
}

func (r *reader) marketplace() ([]Bundle, error) {
	file := claudeMarketplace
	if !r.has(file) {
		file = codexMarketplace
	}
	local, err := r.listed(r.Dir, file)
	if err != nil {
		return nil, invalid("%s has a broken %s: %w", plain.Line(r.Source.String()), file, err)
	}
	var dirs []string
	for _, dir := range slices.Sorted(maps.Keys(local)) {
		dirs = append(dirs, plain.Line(path.Join(r.Source.Subfolder, strings.TrimPrefix(dir, r.Dir+"/"))))
	}
	whole := r.Source
	whole.Subfolder = ""
	return nil, invalid("this is a marketplace; name one of its plugins, as %s#FOLDER: %s", plain.Line(whole.String()), cmp.Or(some(dirs), "but all of them are in other repositories, which "+file+" names"))
}

func (r *reader) plugin(format, file string, listing members) ([]Bundle, error) {
	d, err := r.draft(format, r.Dir)
	if err != nil {
		return nil, err
	}
	m := members{}
	maps.Copy(m, listing)
	if d.Files.Has(file) {
		var own members
		if err := agent.Decode(d.Files.Text(file), &own); err != nil {
			return nil, invalid("%s has a broken %s: %w", plain.Line(r.Source.String()), file, err)
		}
		if name := take[string](maps.Clone(own), "name"); name == "" {
			return nil, invalid("%s has a broken %s: it needs a name", plain.Line(r.Source.String()), file)
		}
		maps.Copy(m, own)
	}
	d.describe(m, r.name())
	d.components(m)
	if rest := m.rest("$schema", "strict", "category", "tags"); len(rest) > 0 {
		d.leavef("%s in its manifest: satchel has no such thing", some(rest))
	}
	return []Bundle{d.Done()}, nil
}

func (d *Draft) describe(m members, folder string) {
	d.About = agent.About{
		Name: cmp.Or(take[string](m, "name"), folder), Version: take[string](m, "version"), Description: take[string](m, "description"),
		Author: take[agent.Author](m, "author"), Homepage: take[string](m, "homepage"), Repository: take[string](m, "repository"),
		License: take[string](m, "license"), Keywords: take[[]string](m, "keywords"),
	}
	d.About.Author.Name = cmp.Or(d.About.Author.Name, take[string](m, "author"))
}

// paths takes a member that is one path or several, and adds those where the product looks by itself.
func (d *Draft) paths(m members, name string, usual ...string) []string {
	given := take[[]string](m, name)
	if one := take[string](m, name); one != "" {
		given = []string{one}
	}
	names, listed := d.Files.Names(), setOf(usual)
	for _, at := range given {
		clean := path.Clean(strings.TrimPrefix(at, "${CLAUDE_PLUGIN_ROOT}/"))
		first, _ := slices.BinarySearch(names, clean+"/")
		if clean != "." && !d.Files.Has(clean) && (first == len(names) || !strings.HasPrefix(names[first], clean+"/")) {
			d.leavef("%s, which its manifest lists under %s: it is not in the package", at, name)
		} else if !listed[clean] {
			usual, listed[clean] = append(usual, clean), true
		}
	}
	return usual
}

// components converts what a plugin's manifest and folders hold.
func (d *Draft) components(m members) {
	d.FindSkills(d.paths(m, "skills", "skills", ".agents/skills", ".claude/skills")...)
	if d.Files.Has("SKILL.md") { // the plugin is itself a skill
		files := store.Tree{"SKILL.md": d.Files["SKILL.md"]}
		delete(d.Files, "SKILL.md")
		for _, dir := range []string{"references", "assets"} {
			files.Add(dir, d.Files.Sub(dir))
		}
		d.addSkill(cmp.Or(title(files), d.About.Name), files)
	}
	d.prompts(d.paths(m, "commands", "commands", ".claude/commands"), "satchel has no slash commands, so it became the skill %s, which you ask for in words")
	d.prompts(d.paths(m, "agents", "agents", ".claude/agents"), "satchel has no subagents, so it became the skill %s, which the agent follows itself")

	if d.skills > 0 && len(d.Files.Sub("scripts")) > 0 {
		d.Declaration.Scripts = map[string]jsontext.Value{agent.TopScripts: jsontext.Value("{}")}
	}
	for _, file := range d.paths(m, "mcpServers", ".mcp.json") {
		d.serverFile(file)
	}
	d.addServers("its manifest", take[members](m, "mcpServers"))
	for _, file := range d.paths(m, "apps", ".app.json") {
		d.apps(file)
	}
	for _, file := range d.paths(m, "hooks") {
		d.leavef("the hooks in %s: satchel runs no hooks of other products", file)
	}
	for _, name := range slices.Sorted(maps.Keys(take[members](m, "lspServers"))) {
		d.leavef("the language server %s (lspServers): satchel starts none", name)
	}
	if shown := take[members](m, "interface"); shown != nil {
		d.About.Description = cmp.Or(d.About.Description, take[string](shown, "shortDescription"))
		d.leavef("interface in its manifest: satchel shows no icons, colours or starter prompts")
	}
}

func title(skill store.Tree) string {
	parsed, _ := agent.ParseSkill(skill.Text("SKILL.md")) // then it has none
	return parsed.Title
}

// prompts turns the Markdown files at some paths into skills.
func (d *Draft) prompts(roots []string, became string) {
	below := setOf(roots)
	for _, name := range d.Files.Names() {
		if path.Ext(name) == ".md" && !strings.HasPrefix(path.Base(name), "_") && path.Base(name) != "README.md" && within(name, below) {
			file := d.Files[name]
			delete(d.Files, name)
			d.leavef("%s: "+became, name, d.addSkill(strings.TrimSuffix(path.Base(name), ".md"), store.Tree{"SKILL.md": file}))
		}
	}
}

// apps turns ChatGPT's connectors into needs, since only OpenAI can reach them.
func (d *Draft) apps(file string) {
	var listed struct {
		Apps members `json:"apps"`
	}
	if !d.Files.Has(file) {
		return
	}
	if err := agent.Decode(d.Files.Text(file), &listed); err != nil {
		d.leavef("%s: %v", file, err)
	}
	delete(d.Files, file)
	for _, name := range slices.Sorted(maps.Keys(listed.Apps)) {
		connection := agent.Slug(name, maxName-4) + "-mcp"
		d.leavef("the app %s in %s: it is a connector that only OpenAI's products can reach; add that service's own MCP server with `satchel tool add %s`", name, file, connection)
		d.need(agent.Need{Kind: agent.NeedConnection, Name: connection, Why: "It stands in for the ChatGPT app " + name + "."})
	}
}
