package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

// breakBubblewrap leaves a bwrap that fails, as in a container.
func (s *spawner) breakBubblewrap() {
	s.sh(s.bin, "rm -f bwrap")
	put(s.t, filepath.Join(s.bin, "bwrap"), "#!/bin/sh\nexit 1")
}

func TestLandlockConfinesAHarnessWithoutBubblewrap(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	if s.breakBubblewrap(); !strings.Contains(s.ok("doctor"), "Landlock confines programs") {
		t.Skip("this kernel's Landlock is too old")
	}
	s.write("agents/coder/work/note.md", "its own note")
	made := s.spawn("coder", "--runtime", "pi", "--platform", "process", "--repo", s.repo)
	seen := s.does(made.Name, "cat "+s.keyFile+"; SATCHEL_SERVER=unix:"+s.read("run/socket")+" satchel tool list; cd work; echo PRECIOUS > a.txt; git commit -q --allow-empty -m x && echo committed")
	contains(t, seen, "key: Permission denied", "connect: permission denied", "committed")
	contains(t, s.calls(made.Name, "memory_read", `{"path":"agents/coder/work/note.md"}`), "its own note")
	contains(t, everything(t, s.retire(made.Name).Saved...), "PRECIOUS")
}

func TestWithoutConfinementAHarnessNeedsAWaiver(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.breakBubblewrap()
	withoutLandlock(t)
	args := []string{"coder", "--runtime", "pi", "--platform", "process", "--repo", s.repo}
	s.start(append([]string{"spawn"}, args...)...).exits(2, "cannot be confined", "approve its own actions", "--unconfined")
	made := s.spawn(append(args, "--unconfined")...)
	equal(t, "the waiver in its record", made.Unconfined, true)
	contains(t, s.does(made.Name, "echo it $(echo runs)"), "it runs")
}

func TestCodexKeepsItsLoginAndNotTheOwnersInstructionsWhereTheyCannotBeHidden(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"Landlock", "process"}, {"Landlock", "tmux"}, {"unconfined", "process"}} {
		how, platform := c[0], c[1]
		t.Run(how+" "+platform, func(t *testing.T) {
			t.Parallel()
			program(t, "tmux")
			s, model := newSpawner(t, nil), modeltest.NewForHarness(readsBoth)
			t.Cleanup(model.Close)
			s.realHarness("codex", model)
			if s.breakBubblewrap(); how == "unconfined" {
				withoutLandlock(t)
			} else if !strings.Contains(s.ok("doctor"), "Landlock confines programs") {
				t.Skip("this kernel's Landlock is too old")
			}
			own := everything(t, filepath.Join(s.home, ".codex"))
			made := s.spawn("coder", "--runtime", "codex", "--platform", platform, "--unconfined", "--repo", s.repo, "--task", "Read the menu.", "--", "--sandbox", "danger-full-access")
			shows := func(phrase string) {
				eventually(t, "it shows "+phrase, func() bool { return strings.Contains(s.ok("attach", made.Name), phrase) })
			}
			shows("I got: ")
			eventually(t, "its transcript is captured", func() bool {
				<-s.start("harvest").ended // which fails, with no model for the harvester
				return strings.Contains(everything(t, s.memory), "## assistant\n\nI got: ")
			})
			if platform == "process" {
				s.settles(made.Name, "idle")
				s.ok("stop", made.Name)
				s.ok("start", made.Name)
				s.ok("send", made.Name, "Anything else?")
				shows("Only those 2.") // in the same session
			}
			requests := slices.DeleteFunc(model.Requests(), func(r modeltest.Request) bool { return len(r.Tools) == 0 })
			contains(t, requests[0].Body, "You write careful code.")
			for _, r := range requests {
				omits(t, r.Body, "for otters")
				equal(t, "its login", r.Header.Get("Authorization"), "Bearer own-login")
			}
			saved := s.retire(made.Name).Saved
			equal(t, "what is saved", len(saved), 1)
			contains(t, everything(t, saved...), "/sessions/", "I got: ")
			omits(t, saved[0], s.memory)
			if platform == "process" { // in a terminal it notes in config.toml what it has shown
				equal(t, "the owner's folder", everything(t, filepath.Join(s.home, ".codex")), own)
			}
		})
	}
}

func TestCodexKeepsTheOwnersFolderIfItsLoginOrHooksAreTiedToIt(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.breakBubblewrap()
	put(t, filepath.Join(s.home, ".codex", "AGENTS.md"), "Something for otters.")
	put(t, filepath.Join(s.bin, "codex"), "#!/bin/sh\necho \"in ${CODEX_HOME:-the usual place}\"")
	for config, want := range map[string]string{
		`cli_auth_credentials_store = "keyring"`:                            "in the usual place",
		"[hooks.state.'hooks.json:stop:0:0']\ntrusted_hash = 'sha256:00'":   "in the usual place",
		"cli_auth_credentials_store = 'file'\n# trusted_hash = 'sha256:00'": "/homes/",
	} {
		put(t, filepath.Join(s.home, ".codex", "config.toml"), config)
		made := s.spawn("coder", "--runtime", "codex", "--platform", "process", "--unconfined", "--task", "Say where.")
		contains(t, s.settles(made.Name, "idle"), want)
	}
}

func TestLandlockConfinesSatchelsOwnGitAndKeepsTheSharedConfiguration(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, modeltest.Steps(modeltest.Call{Name: "instance_run", Arguments: `{"command":"cd work; echo '# planted' >> $(git rev-parse --git-path config); git commit -q --allow-empty -m mine"}`}))
	if s.breakBubblewrap(); !strings.Contains(s.ok("doctor"), "Landlock confines programs") {
		t.Skip("this kernel's Landlock is too old")
	}
	s.sh(s.repo, `touch ~/.ignored; git config --global core.excludesFile $HOME/.ignored; git config -f ~/.more http.extraHeader secret; git config include.path ../.shared
		git config -f .shared alias.st status; git config -f .shared includeIf.gitdir:/.path "$HOME/.more"; git config -f ~/.more user.name 'At work'`)
	s.start("spawn", "coder", "--repo", s.repo, "--no-launch").exits(1, ".more", "copy what that file says")
	s.sh(s.repo, "git config -f ~/.more --remove-section http")
	parent := s.spawn("coder", "--repo", s.repo, "--no-launch")
	s.settles(s.spawn("coder", "--work", "attached", "--parent", parent.Name, "--task", "Commit.").Name, "idle")
	contains(t, s.sh(parent.Work, "git log -1"), "mine", "At work")
	omits(t, s.sh(s.repo, "cat .git/config"), "planted")
	gitGivesAFilterNothing(t, s)
}
