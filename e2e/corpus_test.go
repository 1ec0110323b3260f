package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/install"
)

var corpora = flag.String("corpora", "", "a `folder` with checkouts of claude-plugins-official, plugins, agent-file and oats")

// TestPublicPackagesInstallWhole judges each package by its own files, and not by what the adapters say of them.
func TestPublicPackagesInstallWhole(t *testing.T) {
	if *corpora == "" {
		t.Skip("it needs -corpora")
	}
	for repository, patterns := range map[string][]string{
		"claude-plugins-official": {"plugins/*", "external_plugins/*"},
		"plugins":                 {"plugins/*"},
		"agent-file":              {"*/*.af", "agents/*/*/*.af"},
		"oats":                    {"agents/*/soul", "capabilities/*/agents/*", "capabilities/*"},
	} {
		t.Run(repository, func(t *testing.T) {
			var packages, whole, skills int
			for _, pattern := range patterns {
				for _, source := range must(filepath.Glob(filepath.Join(*corpora, repository, pattern))) {
					packages++
					if t.Run(strings.TrimPrefix(source, filepath.Join(*corpora, repository)+"/"), func(t *testing.T) { skills += installsWhole(t, source) }) {
						whole++
					}
				}
			}
			t.Logf("%d of %d install whole, with %d skills", whole, packages, skills)
			equal(t, "there are packages", packages > 0, true)
		})
	}
}

// filesBelow returns the files of a folder, or one file, by their paths from it.
func filesBelow(dir string) map[string]string {
	files := map[string]string{}
	must(0, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[must(filepath.Rel(dir, name))] = string(must(os.ReadFile(name)))
		}
		return err
	}))
	return files
}

// installsWhole installs a package in a new Memory, talks to its agents, loads each skill, and returns how many there were.
func installsWhole(t *testing.T, source string) (skills int) {
	o := newOwner(t, saysHello)
	in := result[install.Inspection](o, "agent", "install", source)
	var loaded, named string
	for _, each := range append(in.Others, in) {
		o.ok("ask", "--agent", each.Name, "Hello?")
		for _, skill := range each.Skills {
			loaded += result[struct {
				Result string `json:"result"`
			}](o, "tool", "call", "--agent", each.Name, "skill_load", fmt.Sprintf(`{"name": %q}`, skill)).Result
		}
		skills, named = skills+len(each.Skills), named+strings.Join(each.Unsupported, "\n")
	}
	var installed string
	kept := map[[sha256.Size]byte]bool{}
	for name, text := range filesBelow(filepath.Join(o.memory, "agents")) {
		if kept[sha256.Sum256([]byte(text))] = true; path.Ext(source) == ".af" || path.Base(name) == "mcp.json" {
			installed += text
		}
	}
	files := filesBelow(source)
	if path.Ext(source) == ".af" {
		files = agentFileParts(t, files["."], installed, named)
	}
	for name, text := range files {
		isSkill := path.Base(name) == "SKILL.md" && strings.HasPrefix(name, "skills/")
		_, body, _ := strings.Cut(strings.ReplaceAll(text, "\r\n", "\n"), "\n---")
		if body = strings.TrimSpace(body); isSkill && !strings.Contains(loaded, body[:min(len(body), 2000)]) {
			t.Errorf("the skill %s cannot be loaded", name)
		}
		switch {
		case kept[sha256.Sum256([]byte(text))] || strings.Contains(named, name):
		case name == ".mcp.json":
			servers := decode[map[string]jsontext.Value](t, text)
			if inner := servers["mcpServers"]; inner != nil {
				servers = decode[map[string]jsontext.Value](t, string(inner))
			}
			for server := range servers {
				contains(t, installed+named, server)
			}
		case name == "oats.json": // its paths to skills are rewritten
			contains(t, strings.Join(in.Capabilities, " "), decode[struct {
				ID string `json:"capability"`
			}](t, text).ID)
		default:
			t.Errorf("%s is lost in silence", name)
		}
	}
	return skills
}

// agentFileParts checks the instructions, blocks and tools of a Letta file's first agent, and returns its skills' files.
func agentFileParts(t *testing.T, text, installed, named string) map[string]string {
	if strings.HasPrefix(text, `"`) {
		text = decode[string](t, text)
	}
	type item struct {
		ID, Name, Value, System, Content string
		Files                            map[string]string
		BlockIDs, ToolIDs                []string
	}
	var f struct{ Agents, Blocks, Tools, Skills, Files []item }
	must(0, json.Unmarshal([]byte(text), &f, json.MatchCaseInsensitiveNames(true)))
	for _, part := range slices.Concat(f.Agents[:1], f.Files, slices.DeleteFunc(f.Blocks, func(b item) bool { return !slices.Contains(f.Agents[0].BlockIDs, b.ID) })) {
		equal(t, part.ID+" is installed", strings.Contains(installed, strings.TrimSpace(part.System+part.Value+part.Content)), true)
	}
	for _, part := range slices.Concat(f.Agents[1:], slices.DeleteFunc(f.Tools, func(tool item) bool { return !slices.Contains(f.Agents[0].ToolIDs, tool.ID) })) {
		contains(t, named, part.Name)
	}
	files := map[string]string{}
	for _, skill := range f.Skills {
		if len(skill.Files) == 0 {
			contains(t, named, "the skill "+skill.Name)
		}
		for name, text := range skill.Files {
			files["skills/"+skill.Name+"/"+name] = text
		}
	}
	return files
}
