// Package harness knows the outside runtimes: how each is given a bundle, how
// it is started and resumed, and where it keeps its transcript.
//
// A bundle is the same files for all of them, in an instance's home. No command
// line holds the task: a harness reads it from TASK.md, or from its input.
package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The files of a home that every runtime has.
const (
	Instructions = "AGENTS.md"
	Task         = "TASK.md"
	Skills       = ".agents/skills"
)

// Bundle is what a harness is started with, besides the files in its home.
type Bundle struct {
	Instance, Home string
	// Session is a UUID for the harness to file its transcript under.
	Session string
	Model   string
	// Tree is its work target if that is outside the home, and GitDir its repository's.
	Tree, GitDir string
	// Satchel is the command, which is the MCP server too.
	Satchel string
	// Settings is a file outside the home, which has what Harness.Settings returned.
	Settings string
	// Args are the owner's own, for the harness.
	Args []string
	// Interactive is for a terminal. Otherwise the harness answers what its input holds, and ends.
	Interactive bool
	HasTask     bool
}

// Harness is one outside runtime.
type Harness interface {
	// Files returns the files and the links that it needs in the home.
	Files(b Bundle) (files, links map[string]string)
	// Command returns its command line: for a new session, or to go on with the last.
	Command(b Bundle, resume bool) []string
	// Settings returns what it is to have of the owner's own settings, or nil if it finds them by itself.
	Settings(getenv func(string) string, read func(path string) ([]byte, error)) ([]byte, error)
	// Unwanted returns the files of the owner's instructions that no option keeps it from reading.
	Unwanted(getenv func(string) string) []string
	// ListsSkills reports whether it tells its model of the home's skills. Otherwise the instructions must.
	ListsSkills() bool
	// Model picks, from preferences such as "anthropic/opus:high, openai/gpt", the first that it can use.
	Model(preferences string) string
	// Takes reports whether a variable is part of its own login or settings.
	Takes(name string) bool
	// Transcripts returns a directory, and a pattern for the files in it that may be this session's.
	Transcripts(b Bundle, getenv func(string) string) (dir, pattern string)
}

// Named returns the harness of a runtime, or nil.
func Named(runtime string) Harness {
	switch runtime {
	case "claude":
		return claude{}
	case "codex":
		return codex{}
	case "pi":
		return pi{}
	}
	return nil
}

// Environment picks what a harness keeps of the owner's variables: its login,
// git's identity, the toolchain, and those named. A secret can be called anything,
// so the rest stay out. h may be nil.
func Environment(h Harness, environ, named []string) []string {
	const kept = `HOME PATH USER LOGNAME SHELL LANG TZ EDITOR VISUAL COLORTERM SSH_AUTH_SOCK GNUPGHOME EMAIL
		HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
		XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME ZDOTDIR GIT_CONFIG_GLOBAL GIT_SSH_COMMAND
		GOPATH GOROOT GOFLAGS GOPROXY GOPRIVATE GOTOOLCHAIN GOCACHE GOMODCACHE CARGO_HOME RUSTUP_HOME JAVA_HOME ANDROID_HOME
		NVM_DIR PNPM_HOME PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX GEM_HOME SDKROOT PKG_CONFIG_PATH`
	names := append(strings.Fields(kept), named...)
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		wanted := slices.Contains(names, name) || hasPrefix(name, "LC_", "GIT_AUTHOR_", "GIT_COMMITTER_") || h != nil && h.Takes(name)
		return !wanted || strings.HasPrefix(name, "SATCHEL_")
	})
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// preferred returns the first model of one of the providers, or of none, without its level of thinking.
func preferred(preferences string, providers ...string) string {
	for preference := range strings.SplitSeq(preferences, ",") {
		preference, _, _ = strings.Cut(strings.TrimSpace(preference), ":")
		provider, model, named := strings.Cut(preference, "/")
		if !named {
			return preference
		}
		if slices.Contains(providers, provider) {
			return model
		}
	}
	return ""
}

// option returns a flag with its value in one word, so that no value can be a flag.
func option(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag + "=" + value}
}

// mcpServer is an entry of mcpServers, as Claude Code and Pi read it.
type mcpServer struct {
	Command      string            `json:"command"`
	Args         []string          `json:"args"`
	Exposure     string            `json:"exposure,omitzero"`
	ToolExposure map[string]string `json:"toolExposure,omitempty"`
}

func (s mcpServer) file() string {
	s.Args = []string{"mcp"}
	text, _ := json.Marshal(map[string]map[string]mcpServer{"mcpServers": {"satchel": s}}, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)) // they are strings
	return fmt.Sprintf("%s\n", text)
}
