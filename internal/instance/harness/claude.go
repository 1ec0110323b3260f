package harness

import (
	"cmp"
	"path/filepath"
	"slices"
)

// claude is Claude Code.
type claude struct{}

func (claude) Files(b Bundle) (files, links map[string]string) {
	return map[string]string{".claude/mcp.json": mcpServer{Command: b.Satchel}.file()},
		map[string]string{"CLAUDE.md": Instructions, ".claude/skills": "../" + Skills}
}

func (claude) Command(b Bundle, resume bool) []string {
	// satchel's tools need no question of the harness's, since Auth decides.
	command := slices.Concat([]string{"claude", "--mcp-config=.claude/mcp.json", "--strict-mcp-config", "--allowedTools=mcp__satchel"}, option("--model", b.Model), option("--add-dir", b.Tree))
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

func (claude) Model(preferences string) string { return preferred(preferences, "anthropic") }

func (claude) Takes(name string) bool {
	return hasPrefix(name, "ANTHROPIC_", "CLAUDE_", "DISABLE_", "MCP_")
}

func (claude) Transcripts(_ Bundle, getenv func(string) string) (dir, pattern string) {
	return cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(getenv("HOME"), ".claude")), "projects/*/*.jsonl"
}
