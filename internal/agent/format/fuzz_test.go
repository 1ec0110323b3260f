package format

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Whatever one file of a package holds, the package is refused in words, or becomes definitions
// that are valid and can be stored. It covers plugin.json, mcp.json, SKILL.md and every other product's manifest.
func FuzzPackages(f *testing.F) {
	type place struct{ dir, at, file, text string }
	var places []place
	all := samples()
	all["servers"] = sample{files: files{
		"plugin.json": native + `, "extensions": {"` + agent.Namespace + `": {"agents": ["b"], "servers": {"s": {"read": ["files/a"], "timeout_seconds": 5}}, "needs": [{"kind": "program", "name": "jq"}]}}}`,
		"mcp.json":    `{"$schema": "` + agent.MCPSchema + `", "mcpServers": {"s": {"type": "stdio", "command": "./s", "cwd": "${PLUGIN_DATA}/a"}, "r": {"type": "streamable-http", "url": "https://a.example"}}}`,
		"AGENTS.md":   persona, "b/plugin.json": native + "}",
	}}
	all["their servers"] = sample{files: files{claudeManifest: `{"name": "a", "commands": "./c.md"}`, "c.md": "Do it.", ".mcp.json": `{"s": {"command": "/bin/s", "args": ["a"], "env": {"A": "${A:-b}"}}, "r": {"url": "https://a.example"}}`}}
	all["capabilities"] = sample{files: files{
		"soul/" + soulFile: "name: a\ntype: t\n", "soul/AGENTS.md": persona, configFile: "capabilities:\n  additive:\n    a.b: {global: true, settings: {c: 1}}\n  layers: {tasks: none}\n",
		"capabilities/b/oats.json": `{"capability": "a.b", "skills": ["s"], "hooks": {"spawn": "s.sh"}, "requires": [{"command": "jq"}]}`,
	}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		dir := filepath.Join(f.TempDir(), "tides")
		for _, file := range slices.Sorted(maps.Keys(all[name].files)) {
			p := place{dir, all[name].at, filepath.Join(dir, file), all[name].files[file]}
			must(0, errors.Join(os.MkdirAll(filepath.Dir(p.file), 0o700), os.WriteFile(p.file, []byte(p.text), 0o600)))
			if p.text != "" && p.text != persona {
				f.Add(uint8(len(places)), p.text)
				places = append(places, p)
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		p := places[int(which)%len(places)]
		must(0, os.WriteFile(p.file, []byte(text), 0o600))
		defer func() { must(0, os.WriteFile(p.file, []byte(p.text), 0o600)) }()
		s, err := store.Open(t.Context(), must(store.Parse(filepath.Join(p.dir, p.at))), store.Options{Scratch: t.TempDir()})
		var bundles []Bundle
		if err == nil {
			bundles, err = Read(s)
		}
		if err != nil && problem.From(err).Code == problem.Internal || err == nil && len(bundles) == 0 {
			t.Fatalf("the refusal is %v", err)
		}
		for _, b := range bundles {
			if err := errors.Join(agent.ReadTree(b.Files).Invalid, b.Files.Check(), b.Work.Check(), id.CheckName("an agent", b.Name)); err != nil {
				t.Fatalf("%s: %v", b.Name, err)
			}
		}
	})
}

// Any text can be made a skill, and a description that is quoted is read as it was written.
func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{tideSkill, "---\n  name: a\n  description: >\n    Use when: b #1\n...\nBody", "# Title\n\n\"Quoted\" \\ words", "---\nDescription:\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 2000 {
			return
		}
		if _, err := agent.ParseSkill(described("a", text)); err != nil {
			t.Fatalf("%q: %v", described("a", text), err)
		}
		if want := plain.Line(text); agent.Field("description: "+quoted(want)+"\nname: a\n", "description") != want {
			t.Fatalf("%s is read as %q", quoted(want), agent.Field("description: "+quoted(want), "description"))
		}
	})
}
