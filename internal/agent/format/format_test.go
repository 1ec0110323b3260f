package format

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) read(t *testing.T, at string) ([]Bundle, error) {
	tree, dir := store.Tree{}, filepath.Join(t.TempDir(), "tides")
	for name, text := range f {
		tree.SetText(name, text)
	}
	must(0, tree.Write(dir))
	return Read(must(store.Open(t.Context(), must(store.Parse(filepath.Join(dir, at))), store.Options{Scratch: t.TempDir()})))
}

const (
	tideSkill = "---\nname: Tide Tables\ndescription: Use when: asked for tides.\nlicense: MIT\nmetadata:\n  a: [b]\n---\nRead the table.\n"
	persona   = "You know the sea.\n"
	native    = `{"$schema": "` + agent.PluginSchema + `", "name": "tides"`
)

func quoted(text string) string { return string(must(json.Marshal(text))) }

func lettaFile() string {
	return `{"agents": [{"name": "Tides", "system": ` + quoted(persona) + `, "block_ids": ["b0", "b1"], "tool_ids": ["t0", "t1"], "secrets": {"SEA_KEY": "hunter2"},
		"messages": [{"role": "user"}], "tool_rules": [{}]}, {"name": "dreamer", "agent_type": "sleeptime_agent"}],
		"blocks": [{"id": "b0", "label": "persona", "value": "Salty."}, {"id": "b1", "label": "system//human", "value": "Sails."}, {"id": "b2", "label": "other", "value": "x"}],
		"tools": [{"id": "t0", "name": "sound", "tool_type": "custom", "source_code": "def sound(): pass"}, {"id": "t1", "name": "send_message", "tool_type": "letta_core"}],
		"skills": [{"name": "table", "files": {"SKILL.md": ` + quoted(tideSkill) + `}}, {"name": "far", "source_url": "a/b"}, {"name": "bad", "files": {"../x": ""}}]}`
}

// sample is one agent, which has a skill named table, in some format.
type sample struct {
	format string
	files  files
	at     string
	// instructed says that the format has a place for instructions.
	instructed bool
	// named is what must be under unsupported, and broken a change to its manifest that must be refused.
	named  []string
	broken files
}

func samples() map[string]sample {
	skill := files{"skills/table/SKILL.md": tideSkill}
	own := skill.with(files{"AGENTS.md": persona})
	return map[string]sample{
		"ours": {format: Native, files: own.with(files{"plugin.json": native + `, "colour": 1}`, "hooks/hooks.json": "{}"}), instructed: true,
			named: []string{"colour", "hooks/hooks.json"}, broken: files{"plugin.json": native}},
		"a skill": {format: Skill, files: files{"table/SKILL.md": tideSkill, "table/run.py": "", "table/.env": "A=b"}, at: "table",
			named: []string{"run.py", ".env"}, broken: files{"table/SKILL.md": ""}},
		"a folder of skills": {format: Skill, files: files{"table/SKILL.md": tideSkill}},
		"instructions":       {format: Instructions, files: own.with(files{"CLAUDE.md": "Other."}), instructed: true, named: []string{"CLAUDE.md"}},
		"Claude Code": {format: Claude, files: skill.with(files{claudeManifest: `{"name": "Tides", "author": "A", "outputStyles": "./s", "hooks": {"Stop": []}}`, "workflows/x.js": ""}),
			named: []string{"outputStyles", "hooks", "workflows/x.js"}, broken: files{claudeManifest: `{"name": 7}`}},
		"Claude Code, with its manifest in a marketplace": {format: Claude, at: "p", named: []string{"gopls"}, files: files{
			claudeMarketplace: `{"plugins": [{"name": "tides", "source": "./p", "lspServers": {"gopls": {}}}, {"source": {"source": "url"}}]}`, "p/skills/table/SKILL.md": tideSkill}},
		"Codex": {format: Codex, files: skill.with(files{codexManifest: `{"name": "tides", "skills": "./skills/", "apps": "./.app.json", "interface": {}}`, ".app.json": `{"apps": {"sea": {"id": "x"}}}`}),
			named: []string{"the app sea", "interface"}, broken: files{codexManifest: "{"}},
		"a classic soul": {format: OATSClassic, files: own.with(files{soulFile: "name: tides # ours\ndescription: Tides: high, low\nyolo: true\nrepo: .\n"}), instructed: true,
			named: []string{"yolo", "repo"}, broken: files{soulFile: "kind: local\n"}},
		"a workspace soul": {format: OATSWorkspace, files: own.with(files{soulFile: "schemaVersion: 2\nname: tides\ndescription: >\n  Tides\nbackground: true\n"}), instructed: true,
			named: []string{"background"}, broken: files{soulFile: "schemaVersion: 2\nname: &a tides\nb: *a\n"}},
		"Letta": {format: Letta, files: files{"t.af": lettaFile()}, at: "t.af", instructed: true, broken: files{"t.af": `{"agents": []}`},
			named: []string{"sound", "send_message", "SEA_KEY", "1 messages", "tool_rules", "dreamer", "the skill far", "the skill bad"}},
		"Letta, as a string": {format: Letta, files: files{"t.af": quoted(lettaFile()), "t.webp": ""}, instructed: true, named: []string{"t.webp"}, broken: files{"t.af": `"{"`}},
	}
}

// summary is what an agent amounts to.
func summary(b Bundle) string {
	d := agent.ReadTree(b.Files)
	return fmt.Sprint(b.Name, b.Format, d.Description, d.Declaration.Needs, d.Skills, d.Programs, b.Files.Text("AGENTS.md"), b.Files.Names(), b.Work.Digest(), b.Unsupported)
}

func TestEveryAdapter(t *testing.T) {
	t.Parallel()
	for name, s := range samples() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bundles := must(s.files.read(t, s.at))
			b, d := bundles[0], agent.ReadTree(bundles[0].Files)
			if len(bundles) != 1 || b.Format != s.format || len(d.Broken) > 0 || !strings.HasPrefix(b.Name, "tide") {
				t.Fatalf("%d agents, the first %s in the format %s, with faults %v", len(bundles), b.Name, b.Format, d.Broken)
			}
			if len(d.Skills) != 1 || d.Skills[0].Name != "table" || d.Skills[0].Description != "Use when: asked for tides." || b.Files.Text(d.Skills[0].Dir+"/SKILL.md") != tideSkill {
				t.Errorf("skills: %+v", d.Skills)
			}
			if text := b.Files.Text("AGENTS.md"); text == "" || s.instructed && !strings.HasPrefix(text, persona) {
				t.Errorf("instructions: %q", text)
			}
			if len(s.named) == 0 && len(b.Unsupported) > 0 {
				t.Errorf("unsupported: %q", b.Unsupported)
			}
			for _, what := range s.named {
				if !strings.Contains(strings.Join(b.Unsupported, "\n"), what) {
					t.Errorf("%s is not named in %q", what, b.Unsupported)
				}
			}
			if again := must(s.files.read(t, s.at))[0]; again.Files.Digest() != b.Files.Digest() {
				t.Error("a second reading gives other files")
			}

			windows := files{}
			for name, text := range s.files {
				windows[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			if got := summary(must(windows.read(t, s.at))[0]); got != summary(b) {
				t.Errorf("with a byte-order mark and CRLF:\n%s\nwant\n%s", got, summary(b))
			}

			carried := files{}
			for name, f := range b.Files {
				carried[name] = string(f.Data)
			}
			if again := must(carried.read(t, "."))[0]; again.Format != Native || again.Files.Digest() != b.Files.Digest() {
				t.Error("what it makes is not a package of ours that reads as itself")
			}

			for file := range s.broken {
				if _, err := s.files.with(s.broken).read(t, s.at); err == nil || !strings.Contains(err.Error(), filepath.Base(file)) {
					t.Errorf("a broken %s: %v", file, err)
				}
			}
		})
	}
}

func skillsOf(b Bundle) (names []string) {
	for _, skill := range agent.ReadTree(b.Files).Skills {
		names = append(names, skill.Name+"="+skill.Dir)
	}
	slices.Sort(names)
	return names
}

func equal(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}

func TestSkillsAreFoundWhereverAPluginKeepsThem(t *testing.T) {
	t.Parallel()
	b := must(files{
		claudeManifest:        `{"name": "p", "skills": ["./extra/one", "./absent"]}`,
		"skills/sdk/SKILL.md": tideSkill, "skills/sdk/ios/SKILL.md": tideSkill, "skills/shared/cite/SKILL.md": tideSkill, "skills/_common/notes.md": "",
		"skills/lower/skill.md": "# Lower\n\nNo front matter.", "extra/one/SKILL.md": "---\nname: one\n---\nNo description.", "fixtures/x/SKILL.md": tideSkill,
		"commands/sdk.md": "Do $ARGUMENTS.", "agents/critic.md": "---\ndescription: Criticises.\ntools: Read\n---\nBe harsh.", "scripts/shared.py": "",
	}.read(t, "."))[0]
	equal(t, "skills", skillsOf(b), "[cite=skills/shared/cite critic=skills/critic lower=skills/lower one=extra/one sdk-2=skills/sdk-2 sdk-ios=skills/sdk/ios sdk=skills/sdk]")
	d := agent.ReadTree(b.Files)
	equal(t, "faults, and programs", fmt.Sprint(d.Broken, len(d.Programs), " ", d.Programs[0].ScriptDir()), "[] 1 scripts")
	for _, what := range []string{"./absent", "fixtures/x/SKILL.md", "commands/sdk.md", "agents/critic.md", "tools in the front matter of critic"} {
		equal(t, what+" is named", strings.Contains(strings.Join(b.Unsupported, "\n"), what), "true")
	}
}

func TestAPluginsServersBecomeProgramsOrConnections(t *testing.T) {
	t.Parallel()
	b := must(files{claudeManifest: `{"name": "p", "mcpServers": {"inline": {"command": "${CLAUDE_PLUGIN_ROOT}/bin/s"}}}`, ".mcp.json": `{
		"local": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/s.js"], "cwd": ".", "env": {"KEY": "${KEY}", "MODE": "fast"}, "startup_timeout_sec": 5},
		"open": {"type": "http", "url": "https://open.example/mcp"}, "old": {"type": "sse", "url": "https://old.example"},
		"keyed": {"type": "http", "url": "https://keyed.example/mcp", "headers": {"Authorization": "Bearer hunter2"}},
		"filled": {"command": "docker", "args": ["-e", "T=${T}"]}}`}.read(t, "."))[0]
	d := agent.ReadTree(b.Files)
	var programs []string
	for _, p := range d.Programs {
		programs = append(programs, fmt.Sprint(p.Name, *p.Server, p.Access.Env))
	}
	equal(t, "programs", programs, "[inline{stdio ./bin/s [] map[]   map[]} [] local{stdio node [${PLUGIN_ROOT}/s.js] map[MODE:fast]   map[]} [KEY] open{streamable-http  [] map[]  https://open.example/mcp map[]} []]")
	equal(t, "needs", d.Needs(), "[connection keyed-mcp permission external:keyed-mcp ask program node]")
	for _, what := range []string{"server old", "server keyed", "server filled", "startup_timeout_sec"} {
		equal(t, what+" is named", strings.Contains(strings.Join(b.Unsupported, "\n"), what), "true")
	}
	for name := range b.Files {
		equal(t, "the key is in "+name, strings.Contains(b.Files.Text(name), "hunter2"), "false")
	}
}

func TestOneMarkdownFileIsAnAgentsInstructions(t *testing.T) {
	t.Parallel()
	b := must(files{"critic.md": "---\nname: harsh\ndescription: Criticises.\ntools: Read\n---\nBe harsh.", "beside.md": ""}.read(t, "critic.md"))[0]
	equal(t, "with front matter", fmt.Sprint(b.Name, b.Files.Names(), b.Files.Text("AGENTS.md"), len(b.Unsupported)), "harsh[AGENTS.md plugin.json]Be harsh.\n1")
	b = must(files{"critic.md": "Be harsh."}.read(t, "critic.md"))[0]
	equal(t, "without", b.Name+b.Files.Text("AGENTS.md"), "criticBe harsh.")
}

func TestLettaBlocksAreInstructionsOrWork(t *testing.T) {
	t.Parallel()
	first := `{"name": "Tides", "system": "S", "core_memory": [{"label": "persona", "value": "Salty."}, {"label": "system/human", "value": "Sails."}]}`
	for _, text := range []string{lettaFile(), first} {
		b := must(files{"t.af": text}.read(t, "t.af"))[0]
		equal(t, "work", fmt.Sprint(b.Work.Names(), b.Work.Text("memory/system-human.md")), "[memory/system-human.md]Sails.\n")
		instructions := b.Files.Text("AGENTS.md")
		equal(t, "the instructions have the persona, the index, and the other block", []bool{strings.Contains(instructions, "Salty."), strings.Contains(instructions, "memory/system-human.md"), strings.Contains(instructions, "Sails.")}, "[true true false]")
	}
}

func TestLettaBlocksWithLabelsInOtherScriptsStayApart(t *testing.T) {
	t.Parallel()
	b := must(files{"t.af": `{"name": "T", "core_memory": [{"label": "用户", "value": "A"}, {"label": "цели", "value": "B"}]}`}.read(t, "t.af"))[0]
	equal(t, "the blocks", b.Work.Text("memory/agent.md")+b.Work.Text("memory/agent-2.md"), "A\nB\n")
	_, index, _ := strings.Cut(b.Files.Text("AGENTS.md"), "\n- ")
	equal(t, "the index", index, "memory/agent.md: 用户.\n- memory/agent-2.md: цели.\n")
}

func TestASoulGetsTheCapabilitiesThatAreBoundToIt(t *testing.T) {
	t.Parallel()
	capability := func(id, more string) string { return `{"capability": "` + id + `", "version": "1.0.0"` + more + `}` }
	repository := files{
		configFile: `capabilities:
  layers: {tasks: none, knowledge: {capability: a.notes, from: installed, settings: {depth: 1}}}
  additive:
    a.review: {agent-types: {developers: {settings: {depth: 1}}}, souls: {dev: {settings: {depth: 2}}}}
    a.loud: {global: true, souls: {dev: false}}
    a.other: {agent-types: [writers]}
`,
		"agents/dev/soul/" + soulFile: "name: dev\ntype: developers\nruntime: claude\nwork: worktree\n", "agents/dev/soul/AGENTS.md": persona,
		"capabilities/review/oats.json": capability("a.review", `, "skills": ["../../skills/craft", "node_modules/x"], "hooks": {"spawn": {"command": "h.mjs", "required": true}, "launch": "h.mjs"}`),
		"capabilities/loud/oats.json":   capability("a.loud", ""), "skills/craft/SKILL.md": tideSkill,
		"souls/new/" + soulFile: "schemaVersion: 2\nname: new\nknowledge: none\nlaunch: {harness: pi}\ncapabilities:\n  a.loud: {from: here}\n  a.review: off\n", "souls/new/AGENTS.md": persona,
		"oats-package/" + packageFile:              `{"package": "a.kit", "capabilities": ["c"], "souls": ["s"], "dependencies": ["git:example.com/a/a-base@v1#oats-package"], "configTemplates": {"a": {}}}`,
		"oats-package/c/oats.json":                 capability("a.c", `, "skills": ["skills"]`),
		"oats-package/c/skills/table/SKILL.md":     tideSkill,
		"oats-package/s/" + soulFile:               "schemaVersion: 2\nname: s\n",
		"oats-package/s/AGENTS.md":                 persona,
		"oats-package/config-templates/a/oats.yml": "",
	}
	uses := func(b Bundle) string {
		d := agent.ReadTree(b.Files).Declaration
		return string(must(json.Marshal([]any{d.Type, d.Instance, d.Without, d.Capabilities})))
	}
	dev := must(repository.read(t, "agents/dev"))[0]
	equal(t, "dev", uses(dev), `["developers",{"runtime":"claude","work":"worktree"},["tasks"],[{"id":"a.notes","settings":{"depth":1}},{"id":"a.review","settings":{"depth":2}}]]`)
	equal(t, "its skills and needs", fmt.Sprint(skillsOf(dev), agent.ReadTree(dev.Files).Needs()), "[craft=capabilities/a.review/skills/craft] [slot knowledge capability a.notes program node]")
	equal(t, "the capability's skills", must(agent.ParseCapability(dev.Files.Sub("capabilities/a.review"))).Skills, "[skills/craft]")
	for _, what := range []string{"node_modules/x", "launch"} {
		equal(t, what+" is named", strings.Contains(strings.Join(dev.Unsupported, "\n"), what), "true")
	}
	equal(t, "new", uses(must(repository.read(t, "souls/new"))[0]), `["",{"runtime":"pi"},["knowledge"],[{"id":"a.loud"}]]`)

	kit := must(repository.read(t, "oats-package"))
	equal(t, "the package", fmt.Sprint(len(kit), kit[0].Name, kit[1].Name, skillsOf(kit[0]), agent.ReadTree(kit[0].Files).Needs()), "2a-kits[table=capabilities/a.c/skills/table] [package a-base]")
	equal(t, "what is left of it", len(kit[0].Unsupported), "2")
}
