package harness

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/tool"
)

// codex is OpenAI's Codex. It finds AGENTS.md by itself.
type codex struct{}

func (codex) Files(Bundle) (files, links map[string]string) { return nil, nil }

func (codex) Command(b Bundle, resume bool) []string {
	// A JSON string is a TOML string too.
	server := fmt.Sprintf(`mcp_servers.satchel={command=%s,args=["mcp"],env_vars=["SATCHEL_SERVER"],required=true,default_tools_approval_mode="approve"}`, tool.Quote(b.Satchel))
	options := slices.Concat([]string{"--config=" + server, "--config=check_for_update_on_startup=false", "--config=skills.include_instructions=false", "--config=features.plugins=false"},
		// It would read the AGENTS.md of a repository around the home too, and cut them all at 32 KiB.
		[]string{"--config=project_root_markers=[]", "--config=project_doc_max_bytes=16777216"},
		option("--model", b.Model), option("--add-dir", b.Tree), option("--add-dir", b.GitDir))
	if !b.Interactive {
		command := slices.Concat([]string{"codex", "exec", "--skip-git-repo-check", `--config=sandbox_mode="workspace-write"`, `--config=approval_policy="never"`}, options, b.Args)
		if resume {
			command = append(command, "resume", "--last")
		}
		return append(command, "-")
	}
	// Its shared daemon would run the session outside this instance's confinement.
	command := slices.Concat([]string{"codex", "--no-daemon", fmt.Sprintf(`--config=projects={%s={trust_level="trusted"}}`, tool.Quote(b.Home))}, options, b.Args)
	switch {
	case resume:
		return append(command, "resume", "--last")
	case b.HasTask:
		return append(command, "--", "Read "+Task+", and do what it says.")
	}
	return command
}

func (codex) Settings(func(string) string, func(string) ([]byte, error)) ([]byte, error) {
	return nil, nil
}

func (c codex) Unwanted(getenv func(string) string) []string {
	return []string{filepath.Join(c.dir(getenv), Instructions), filepath.Join(c.dir(getenv), "AGENTS.override.md")}
}

func (codex) dir(getenv func(string) string) string {
	return cmp.Or(getenv("CODEX_HOME"), filepath.Join(getenv("HOME"), ".codex"))
}

// ListsSkills is false since its own list cannot be kept to one folder, and so is turned off.
func (codex) ListsSkills() bool { return false }

func (codex) Model(preferences string) string {
	return preferred(preferences, "openai", "openai-codex")
}

func (codex) Takes(name string) bool { return hasPrefix(name, "OPENAI_", "CODEX_") }

func (c codex) Transcripts(_ Bundle, getenv func(string) string) (dir, pattern string) {
	return c.dir(getenv), "sessions/*/*/*/rollout-*.jsonl"
}
