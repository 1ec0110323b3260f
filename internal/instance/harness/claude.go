package harness

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// claude is Claude Code.
type claude struct{}

func (claude) Files(b Bundle) (files, links map[string]string) {
	return map[string]string{".claude/mcp.json": mcpServer{Command: b.Satchel}.file()},
		map[string]string{"CLAUDE.md": Instructions, ".claude/skills": "../" + Skills}
}

func (claude) Command(b Bundle, resume bool) []string {
	// satchel's tools need no question of the harness's, since Auth decides.
	command := slices.Concat([]string{"claude", "--mcp-config=.claude/mcp.json", "--strict-mcp-config", "--allowedTools=mcp__satchel", "--setting-sources=project,local", "--settings=" + b.Settings},
		option("--model", b.Model), option("--add-dir", b.Tree))
	if resume {
		command = append(command, "--resume="+b.Session)
	} else {
		command = append(command, "--session-id="+b.Session)
	}
	if !b.Interactive {
		return slices.Concat(command, []string{"--print", "--permission-mode=acceptEdits"}, b.Args)
	}
	if command = append(command, b.Args...); b.HasTask && !resume {
		command = append(command, "--", "@"+Task)
	}
	return command
}

// Settings stands in for the user's as a source, which would bring the owner's skills, commands and instructions
// too, and let them win over the home's. The file itself is still needed: it may hold the login, and what the owner denies.
func (c claude) Settings(getenv func(string) string, read func(string) ([]byte, error)) ([]byte, error) {
	var settings struct {
		Plugins   jsontext.Value `json:"enabledPlugins,omitzero"`
		NoBundled bool           `json:"disableBundledSkills"`
		Excluded  []string       `json:"claudeMdExcludes"`
		Rest      jsontext.Value `json:",embed"`
	}
	file := filepath.Join(c.dir(getenv), "settings.json")
	text, err := read(file)
	if text = bytes.TrimSpace(memory.Text(text)); err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &settings, jsontext.AllowDuplicateNames(true))
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "Claude Code's settings in %s cannot be read (%w); correct that file", file, err)
	}
	// It looks for instructions in each folder above the home, and the owner's is one.
	for _, name := range []string{"CLAUDE.md", "CLAUDE.local.md", ".claude/**"} {
		settings.Excluded = append(settings.Excluded, filepath.Join(getenv("HOME"), name))
	}
	settings.Plugins, settings.NoBundled = nil, true
	return json.Marshal(settings, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (claude) dir(getenv func(string) string) string {
	return cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(getenv("HOME"), ".claude"))
}

func (claude) Unwanted(func(string) string) []string { return nil }

func (claude) ListsSkills() bool { return true }

func (claude) Model(preferences string) string { return preferred(preferences, "anthropic") }

// Takes leaves out what the owner's own Claude Code gives a shell in which it runs spawn. That has a token for messages to its session, which is not confined.
func (claude) Takes(name string) bool {
	return hasPrefix(name, "ANTHROPIC_", "CLAUDE_", "DISABLE_", "MCP_") && !hasPrefix(name, "CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_CHILD_")
}

func (c claude) Transcripts(_ Bundle, getenv func(string) string) (dir, pattern string) {
	return c.dir(getenv), "projects/*/*.jsonl"
}
