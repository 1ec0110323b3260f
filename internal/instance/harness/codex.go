package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

func (c codex) Transcripts(b Bundle, getenv func(string) string) (dir, pattern string) {
	const rollouts = "/*/*/*/rollout-*.jsonl"
	if dir = c.dir(getenv); dir == filepath.Join(b.Home, CodexFolder) {
		return b.Home, CodexSessions + rollouts
	}
	return dir, "sessions" + rollouts
}

// CodexFolder is where in the home Codex may have a folder in place of the owner's, and CodexSessions where it then keeps its transcript.
const (
	CodexFolder   = ".codex"
	CodexSessions = CodexFolder + "/sessions"
)

// tiedToPath matches a login in the keychain, and a trusted hook. Codex files both under its folder's path.
var tiedToPath = regexp.MustCompile(`(?m)^\s*cli_auth_credentials_store\s*=\s*["'](keyring|auto)|^[^#\n]*\btrusted_hash\b`)

// CodexLinks returns the links that give CodexFolder the owner's login and settings. Codex writes through them, so a
// login that it renews is the owner's too. Its databases and sessions are left out, since it would mend them to fit
// the new folder. whole is false if the owner has settings that no other folder can have.
func CodexLinks(getenv func(string) string, read func(string) ([]byte, error)) (links map[string]string, whole bool, err error) {
	dir, links := codex{}.dir(getenv), map[string]string{}
	entries, _ := os.ReadDir(dir) // without it, there is nothing to share
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		shared := slices.Contains([]string{".json", ".toml", ".env", ".md", ".txt"}, filepath.Ext(name)) || slices.Contains([]string{"auth.lock", "agents", "prompts", "rules", "themes"}, name)
		if shared && !slices.Contains(codex{}.Unwanted(getenv), path) {
			links[CodexFolder+"/"+name] = path
		}
	}
	config, err := read(filepath.Join(dir, "config.toml"))
	return links, !tiedToPath.Match(config), err
}
