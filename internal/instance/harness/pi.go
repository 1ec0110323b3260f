package harness

import (
	"slices"
	"strings"
)

// Sessions is where in the home Pi keeps its transcript.
const Sessions = ".pi/sessions"

// pi is the Pi coding agent.
type pi struct{}

func (pi) Files(b Bundle) (files, links map[string]string) {
	// The owner's connections may have hundreds of tools, which Pi then finds by search.
	server := mcpServer{Command: b.Satchel, Exposure: "deferred", ToolExposure: map[string]string{"memory_*": "direct", "slot_*": "direct"}}
	return map[string]string{".pi/mcp.json": server.file()}, nil
}

// Command is the same to resume, since Pi opens the session if it exists.
func (pi) Command(b Bundle, resume bool) []string {
	command := []string{
		"pi", "--approve", "--no-context-files", "--append-system-prompt", Instructions, "--no-skills", "--skill", Skills,
		"--no-prompt-templates", "--session-dir", Sessions, "--session-id", b.Session, "--name", b.Instance,
		"--system-prompt", "", // its own, in place of the owner's SYSTEM.md
	}
	if b.Model != "" {
		command = append(command, "--model", b.Model)
	}
	if !b.Interactive {
		return slices.Concat(command, b.Args, []string{"--print"})
	}
	if command = append(command, b.Args...); b.HasTask && !resume {
		command = append(command, "--", "@"+Task)
	}
	return command
}

func (pi) Settings(func(string) string, func(string) ([]byte, error)) ([]byte, error) {
	return nil, nil
}

func (pi) Unwanted(func(string) string) []string { return nil }

func (pi) ListsSkills() bool { return true }

func (pi) Model(preferences string) string {
	first, _, _ := strings.Cut(preferences, ",")
	return strings.TrimLeft(strings.TrimSpace(first), "-")
}

// Takes covers the commonest of the providers that Pi knows. --env names any other.
func (pi) Takes(name string) bool {
	return hasPrefix(name, "PI_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "OPENROUTER_")
}

func (pi) Transcripts(b Bundle, _ func(string) string) (dir, pattern string) {
	return b.Home, Sessions + "/*.jsonl"
}
