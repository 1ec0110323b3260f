package format

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
)

// Executable reports whether a file is code, or could be run as it is.
func Executable(name string, f store.File) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".sh", ".bash", ".zsh", ".py", ".pyc", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1", ".bat", ".cmd", ".exe", ".wasm", ".jar", ".so", ".dylib":
		return true
	}
	for _, magic := range []string{"#!", "\ufeff#!", "\x7fELF", "\xcf\xfa\xed\xfe"} {
		if bytes.HasPrefix(f.Data, []byte(magic)) {
			return true
		}
	}
	return f.Executable && path.Ext(name) == ""
}

// otherProducts says, of a path at the top of a package, why what is there has no effect.
func otherProducts(top string) string {
	switch top {
	case "hooks", "hooks.json":
		return "satchel runs no hooks of other products"
	case "commands":
		return "satchel has no slash commands"
	case "agents":
		return "satchel does not read other products' subagents and agent settings"
	case ".lsp.json":
		return "satchel starts no language servers"
	case "output-styles", "themes":
		return "satchel has no output styles or themes"
	case "monitors":
		return "satchel runs no monitors"
	case "settings.json", ".claude", ".codex":
		return "these are another product's settings"
	case ".mcp.json", ".app.json":
		return "in an Agent Plugins package, servers are read only from mcp.json"
	}
	return ""
}

// inert names what a definition holds that would do something elsewhere, and does nothing here.
func (b *Bundle) inert(d agent.Definition) {
	skills, scripts := map[string]bool{}, map[string]bool{}
	for _, skill := range d.Skills {
		skills[skill.Dir] = true
	}
	for _, p := range d.Programs {
		if p.Server == nil {
			scripts[p.ScriptDir()] = true
		}
	}
	serves := slices.ContainsFunc(d.Programs, func(p agent.Program) bool { return p.Server != nil && p.Server.URL == "" })
	groups, reasons := map[string][]string{}, []string{}
	add := func(name, reason string) {
		if groups[reason] == nil {
			reasons = append(reasons, reason)
		}
		groups[reason] = append(groups[reason], name)
	}
	for _, name := range b.Files.Names() {
		top, _, _ := strings.Cut(name, "/")
		switch reason := otherProducts(top); {
		case within(name, scripts) || top == agent.CapabilitiesDir || skills[path.Dir(name)] && path.Base(name) == "SKILL.md":
		case path.Base(name) == "SKILL.md" && top != "skills":
			add(name, "it is not where the package keeps its skills")
		case reason != "" && !within(name, skills):
			add(name, reason)
		case top == "workflows" && path.Ext(name) != ".yaml" && path.Ext(name) != ".yml":
			add(name, "satchel's workflows are YAML files")
		case Executable(name, b.Files[name]) && (!serves || within(name, skills)):
			add(name, "an agent can run only what is in a scripts/ folder")
		case strings.HasSuffix(name, "/agents/openai.yaml"):
			add(name, "these are a skill's settings in Codex")
		}
	}
	for _, reason := range reasons {
		b.leavef("%s: kept, and not used, since %s", some(groups[reason]), reason)
	}
	b.frontMatter(d.Skills)
}

// within reports whether a path is below one of some folders.
func within(name string, dirs map[string]bool) bool {
	for name != "." && !dirs[name] {
		name = path.Dir(name)
	}
	return name != "."
}

// frontMatter names the entries that change how another product runs a skill. The rest only describe it.
func (b *Bundle) frontMatter(skills []agent.Skill) {
	fronts := map[string]string{} // by folder, to which any number of names may lead
	for _, skill := range skills {
		if _, read := fronts[skill.Dir]; !read {
			fronts[skill.Dir], _, _ = agent.SplitSkill(b.Files.Text(skill.Dir + "/SKILL.md")) // it was read before
		}
	}
	for _, key := range []string{"allowed-tools", "tools", "disallowedTools", "disable-model-invocation", "model", "context", "agent", "hooks"} {
		var having []string
		for _, skill := range skills {
			if value := agent.Field(fronts[skill.Dir], key); value != "" && value != "false" && value != "inherit" {
				having = append(having, skill.Name)
			}
		}
		if having != nil {
			b.leavef("%s in the front matter of %s: it has no effect; the agent may load any of its skills, under its own grants and model", key, some(having))
		}
	}
}
