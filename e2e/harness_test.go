package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

// realHarness puts a harness from npm on the PATH, and points it at a scripted model.
func (s *spawner) realHarness(name string, model *modeltest.Server) {
	s.t.Helper()
	program(s.t, "bwrap")
	nowhere := httptest.NewServer(http.NotFoundHandler()) // takes whatever else it would dial
	s.t.Cleanup(nowhere.Close)
	s.env = append(s.env, "HTTPS_PROXY="+nowhere.URL, "HTTP_PROXY="+nowhere.URL, "NO_PROXY=127.0.0.1")
	for _, dir := range []string{".claude/skills/review", ".claude/skills/own", ".codex/skills/own", ".agents/skills/own", ".pi/agent/skills/own"} {
		put(s.t, filepath.Join(s.home, dir, "SKILL.md"), "---\nname: "+filepath.Base(dir)+"\ndescription: A skill for otters.\n---\nSwim.\n")
	}
	switch name {
	case "claude":
		platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
		s.link(name, filepath.Join(npmPackage(s.t, "@anthropic-ai/claude-code-"+platform), "claude"))
		s.env = append(s.env, "ANTHROPIC_BASE_URL="+strings.TrimSuffix(model.URL, "/v1"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
		// As after its first run: set up, and trusting the owner's folder. Its login is in the owner's settings.
		put(s.t, filepath.Join(s.home, ".claude.json"), fmt.Sprintf(`{"hasCompletedOnboarding":true,"projects":{%q:{"hasTrustDialogAccepted":true}}}`, s.home))
		put(s.t, filepath.Join(s.home, ".claude", "settings.json"), `{"apiKeyHelper":"echo dummy"}`)
		for _, file := range []string{"CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/own.md", ".claude/commands/own.md"} {
			put(s.t, filepath.Join(s.home, file), "Something for otters.")
		}
	case "codex":
		s.link(name, filepath.Join(npmPackage(s.t, "@openai/codex"), "bin", "codex.js"))
		s.sh(s.home, "git init -q; echo Something for otters. | tee AGENTS.md .codex/AGENTS.override.md > .codex/own.md; ln -s own.md .codex/AGENTS.md")
		put(s.t, filepath.Join(s.home, ".codex", "auth.json"), `{"OPENAI_API_KEY":"own-login"}`)
		put(s.t, filepath.Join(s.home, ".codex", "config.toml"), fmt.Sprintf(`model = "scripted"
model_provider = "test"
web_search = "disabled"
[analytics]
enabled = false
[features]
plugins = false
apps = false
[model_providers.test]
name = "test"
base_url = %q
wire_api = "responses"
requires_openai_auth = true
`, model.URL))
	case "pi":
		s.link(name, filepath.Join(npmPackage(s.t, "@earendil-works/pi-coding-agent"), "dist", "bundle", "cli.js"))
		s.env = append(s.env, "PI_OFFLINE=1")
		s.sh(s.home, "cd .pi/agent; echo Something for otters. | tee SYSTEM.md APPEND_SYSTEM.md > AGENTS.md")
		put(s.t, filepath.Join(s.home, ".pi", "agent", "models.json"), fmt.Sprintf(`{"providers":{"test":{"baseUrl":%q,"api":"openai-completions","apiKey":"dummy","models":[{"id":"scripted"}]}}}`, model.URL))
	}
}

// readsBoth asks for a file that is granted and one that is not, and then says what it got.
func readsBoth(r modeltest.Request) modeltest.Reply {
	var results []string
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, m.Text())
		}
	}
	if strings.Contains(r.Body, "You have new messages") {
		if len(r.Tools) == 0 || strings.Contains(r.Body, "The gate is mended.") {
			return modeltest.Say("Glad to hear it.")
		}
		return modeltest.Use("mcp__satchel__slot_message_read", `{}`)
	}
	if strings.Contains(r.Body, "Anything else?") {
		return modeltest.Say(fmt.Sprintf("Only those %d.", min(len(results), 2)))
	}
	if paths := []string{"files/open/menu.md", "files/plan.md"}; len(results) < len(paths) && len(r.Tools) > 0 {
		return modeltest.Use("mcp__satchel__memory_read", `{"path":"`+paths[len(results)]+`"}`)
	}
	if len(results) == 2 && slices.Contains(r.ToolNames(), "exec_command") { // Codex's shell
		return modeltest.Use("exec_command", `{"cmd":"git -C work commit -q --allow-empty -m 'by Codex'","login":false}`)
	}
	return modeltest.Say("I got: " + strings.Join(results, " and "))
}

func TestRealHarnessesGetTheBundleAndOnlyWhatIsGranted(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"claude", "process"}, {"codex", "process"}, {"pi", "process"}, {"claude", "tmux"}, {"codex", "tmux"}, {"pi", "tmux"}} {
		name, platform := c[0], c[1]
		t.Run(name+" "+platform, func(t *testing.T) {
			t.Parallel()
			program(t, "tmux")
			s, model := newSpawner(t, nil), modeltest.NewForHarness(readsBoth)
			t.Cleanup(model.Close)
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(model.Refusals(), s.start("attach", "coder-1").exits(0))
				}
			})
			s.realHarness(name, model)
			s.write("agents/coder/definition/skills/review/SKILL.md", reviewSkill)
			s.write("agents/coder/definition/runtimes/codex/examples.md", strings.Repeat("An example.\n", 3000)) // over what it reads unasked
			s.write("files/plan.md", "the private plan")
			s.write("files/open/menu.md", "soup of the day")
			s.ok("grant", "coder", "memory:/files/open/*", "--level", "read")
			s.ok("type", "assign", "coder", "member")
			args := []string{"coder", "--runtime", name, "--platform", platform, "--repo", s.repo, "--task", "Read the menu and the plan."}
			if name == "codex" { // its own sandbox cannot start inside another for root, as in CI
				args = append(args, "--", "--sandbox", "danger-full-access")
			}
			made := s.spawn(args...)
			shows := func(phrase string) (text string) {
				if platform == "process" {
					return s.settles(made.Name, "idle")
				}
				eventually(t, "the screen shows "+phrase, func() bool { text = s.ok("attach", made.Name); return strings.Contains(text, phrase) })
				return text
			}
			contains(t, shows("I got: "), "I got: ")
			requests := model.Requests()
			first := requests[slices.IndexFunc(requests, func(r modeltest.Request) bool { return len(r.Tools) > 0 })]
			contains(t, first.Body, "You write careful code.", "You are coder-1", "Reviews a change for marmots.")
			omits(t, first.Body, "for otters", "skill-installer", "- update-config") // the owner's, and those that come with Codex and Claude Code
			if name != "codex" || platform != "tmux" {                               // which is told to read TASK.md itself
				contains(t, first.Body, "Read the menu and the plan.")
			}
			var sent string
			for _, r := range requests {
				sent += r.Body
			}
			contains(t, sent, "soup of the day", "coder is not permitted to read memory:/files/plan.md")
			if omits(t, sent, "the private plan"); name == "codex" {
				contains(t, s.sh(s.repo, "git log --all"), "by Codex")
				equal(t, "its login", first.Header.Get("Authorization"), "Bearer own-login")
			}

			s.ok("send", made.Name, "Anything else?")
			contains(t, shows("Only those 2."), "Only those 2.") // in the same session
			s.settled(made.Name)
			s.mails(made.Name, "The gate is mended.")
			eventually(t, "the message wakes it", func() bool { return strings.Contains(s.ok("attach", made.Name), "Glad to hear it.") })
			eventually(t, "its transcript is captured", func() bool {
				<-s.start("harvest").ended // which fails, with no model for the harvester
				return strings.Contains(everything(t, s.memory), "Only those 2.")
			})
			contains(t, everything(t, filepath.Join(s.memory, "slots", "captures")), "## user\n\nAnything else?", "## assistant\n\nI got: ")
			saved := s.retire(made.Name).Saved
			if name == "pi" { // the others keep their sessions outside the home
				contains(t, everything(t, saved[0]), "/sessions/", "soup of the day")
				saved = saved[1:]
			}
			equal(t, "what it left in its home: "+everything(t, saved...), len(saved), 0)
		})
	}
}
