package e2e

import (
	"path/filepath"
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
