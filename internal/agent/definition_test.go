package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/satchel/satchel/internal/memory"
)

const (
	validManifest = `{"$schema": "` + PluginSchema + `", "name": "a"`
	validSkill    = "---\nname: tea\ndescription: Makes tea.\n---\n# Tea\nBoil.\n"
)

func folderOf(t testing.TB, files map[string]string) *folder {
	t.Helper()
	m, err := memory.Create(t.TempDir(), func(*memory.Memory) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	f := &folder{memory: m, dir: DefinitionDir("a")}
	if _, ok := files["plugin.json"]; !ok {
		files["plugin.json"] = validManifest + "}"
	}
	for name, text := range files {
		if err := m.WriteFile(filepath.Join(f.dir, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func TestASkillAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(validSkill)
	files := map[string]string{}
	for name, text := range map[string]string{
		"clean": validSkill, "mark": "\ufeff" + validSkill, "utf16": wide, "blank-start": "\n \n" + validSkill,
		"crlf": strings.ReplaceAll(validSkill, "\n", "\r\n"), "cr": strings.ReplaceAll(validSkill, "\n", "\r"),
		"mixed": strings.Replace(validSkill, "\n", "\r\n", 2), "spaced-fence": strings.ReplaceAll(validSkill, "---", "--- "),
		"indented": "---\n  name: tea\n  description: Makes tea.\n---\n# Tea\nBoil.",
		"extra":    "---\nhint: [a] [b]\nmetadata:\n  description: no\nDescription:\tMakes tea.\n# a comment\n---\n# Tea\nBoil.",
	} {
		files["skills/"+name+"/SKILL.md"] = text
	}
	f := folderOf(t, files)
	d := f.read(true, everySkill)
	if len(d.Skills) != 10 {
		t.Error(d.Broken)
	}
	for _, skill := range d.Skills {
		if body, err := skill.Read(f.memory, ""); skill.Description != "Makes tea." || body.Text != "# Tea\nBoil." {
			t.Errorf("%s: %q, %q, %v", skill.Name, skill.Description, body.Text, err)
		}
	}
}

func TestDescriptions(t *testing.T) {
	for typed, want := range map[string]string{
		"Use when: asked about issue #12": "Use when: asked about issue #12",
		`"Say \"hi\":\u00e9" # why`:       `Say "hi":é`,
		"'It''s'":                         "It's",
		`"Tea" and coffee`:                `"Tea" and coffee`,
		">-\n  One\n  two: three\n\n  4":  "One two: three 4",
		"|\n    One\n      - two":         "One - two",
		"\n  One\n  two":                  "One two",
		"\n  \"One\n  two\"":              "One two",
		"[beta] *new* \x1b[2J":            "[beta] *new* \ufffd[2J",
	} {
		if skill, err := ParseSkill("---\ndescription: " + typed + "\nname: x\n---"); skill.Description != want {
			t.Errorf("%q gave %q, %v", typed, skill.Description, err)
		}
	}
}

func TestWhatIsBrokenIsNamedAndCostsOnlyItself(t *testing.T) {
	server := func(entry string) string {
		return `{"$schema": "` + MCPSchema + `", "mcpServers": {"s": ` + entry + `}}`
	}
	for _, c := range []struct{ file, text, why string }{
		{"skills/b/SKILL.md", "---\nname: b\n---", "no description"},
		{"skills/b/SKILL.md", "---\ndescription: b\n", "no line of ---"},
		{"skills/b/SKILL.md", "---\ndescription: caf\xe9\n---", "save it as UTF-8"},
		{"skills/b/README.md", validSkill, "no file of exactly that name"},
		{"mcp.json", "{\n\"mcpServers\": {},\n}", "is not valid JSON"},
		{"mcp.json", `{"mcpServers": {}}`, `needs "$schema"`},
		{"mcp.json", strings.Repeat("[", 200), "nested"},
		{"mcp.json", server(`{"command": "x"}`), `needs "type"`},
		{"mcp.json", server(`{"type": "stdio", "command": "node x.js"}`), "arguments go in args"},
		{"mcp.json", server(`{"type": "stdio", "command": "./../x"}`), "stays in the definition"},
		{"mcp.json", server(`{"type": "stdio", "command": "x", "args": "y"}`), `"/args" is of the wrong type`},
		{"mcp.json", server(`{"type": "stdio", "command": "x", "cwd": "data"}`), "cwd"},
		{"mcp.json", server(`{"type": "stdio", "command": "x", "cwd": "${PLUGIN_DATA}/.."}`), "cwd"},
		{"mcp.json", server(`{"type": "stdio", "command": "x", "env": {"PLUGIN_ROOT": "/"}}`), "cannot set"},
		{"mcp.json", server(`{"type": "stdio", "command": "x", "url": "https://a.example"}`), "no url"},
		{"mcp.json", server(`{"type": "streamable-http", "url": "http://a.example"}`), "must be https"},
		{"mcp.json", server(`{"type": "streamable-http", "url": "https://u@a.example"}`), "no user name"},
		{"mcp.json", server(`{"type": "streamable-http", "url": "https://a.example", "headers": {"a": "", "A": ""}}`), "twice"},
	} {
		d := folderOf(t, map[string]string{"skills/tea/SKILL.md": validSkill, c.file: c.text}).read(true, everySkill)
		if len(d.Skills) != 1 || len(d.Programs) != 0 || len(d.Broken) != 1 || !strings.Contains(d.Broken[0], c.why) {
			t.Errorf("%s gave %+v", c.text, d)
		}
	}
}

func TestSection5_2OnlyUnknownFieldsLeaveAManifestValid(t *testing.T) {
	for text, valid := range map[string]bool{
		validManifest + `, "skills": 1}`: true, validManifest + `, "extensions": []}`: true,
		validManifest + `, "extensions": {"com.example": 1, "` + Namespace + `": {"scripts": {"typo": {}}}}}`: true,
		validManifest + `, "version": 1}`: false, validManifest + `, "author": {"phone": ""}}`: false,
		`{"name": "a"}`: false, strings.Replace(validManifest, `"a"`, `"A"`, 1) + "}": false,
	} {
		d := folderOf(t, map[string]string{"skills/tea/SKILL.md": validSkill, "plugin.json": text}).read(true, everySkill)
		if (len(d.Skills) == 1) != valid || len(d.Broken)+len(d.Ignored) != 1 {
			t.Errorf("%s gave %+v", text, d)
		}
	}
}

func TestSection4_1ALinkedSkillIsNotRead(t *testing.T) {
	f := folderOf(t, map[string]string{"skills/.keep": "", "../work/tea/SKILL.md": validSkill})
	if err := os.Symlink("../../work/tea", filepath.Join(f.memory.Dir, f.dir, "skills/tea")); err != nil {
		t.Fatal(err)
	}
	if d := f.read(true, everySkill); len(d.Skills) != 0 || len(d.Broken) != 1 || !strings.Contains(d.Broken[0], "symbolic link") {
		t.Errorf("got %+v", d)
	}
}
