package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/instance"
)

func TestF16RetireSavesEveryKindOfUnfinishedWork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, parts string }{
		"nothing":            {"echo fine > a.txt; git commit -qam done", ""},
		"edits":              {"echo PRECIOUS > a.txt; mkdir -p 'new dir'; echo x > 'new dir/é.txt'; rm b.txt; ln -s ~/key link", "deleted.txt work"},
		"staged then undone": {"echo PRECIOUS > a.txt; git add a.txt; echo one > a.txt", "staged.patch work"},
		"a stash":            {"echo PRECIOUS > new.txt; git stash -qu", "commits.bundle stashes.patch"},
		"a detached commit":  {"git checkout -q --detach; echo PRECIOUS > a.txt; git commit -qam lost", "commits.bundle commits.patch"},
		"a commit left":      {"git checkout -q --detach; echo PRECIOUS > a.txt; git commit -qam lost; git checkout -q -", "commits.bundle commits.patch"},
		"a cherry-pick": {"git checkout -qb side; echo theirs > a.txt; git commit -qam theirs; git checkout -q -; echo ours > a.txt; git commit -qam ours;" +
			"git cherry-pick side || echo PRECIOUS >> a.txt", "git staged.patch work"},
		"an ignored file":     {"echo PRECIOUS > run.log", "ignored"},
		"a hidden edit":       {"git update-index --assume-unchanged a.txt; echo PRECIOUS > a.txt", "work"},
		"a nested repository": {"git init -q inner; echo PRECIOUS > inner/x; git -C inner add x; git -C inner commit -qm x", "work"},
		"a large file":        {"head -c 3000000 /dev/zero > a.txt; echo PRECIOUS >> a.txt", "work"},
		"a filter that fails": {"echo PRECIOUS > a.txt; git add a.txt; echo another > a.txt; git add b.txt; touch -t 200001010000 b.txt; echo 'b.txt filter=x' > .gitattributes; git config filter.x.clean false; git config filter.x.required true", "staged.patch work"},
		"an orphan branch":    {"git checkout -q --orphan fresh; echo PRECIOUS > a.txt; git add a.txt", "staged.patch work"},
		"a deleted home":      {"git checkout -q --detach; echo PRECIOUS > a.txt; git commit -qam lost; rm -rf $(dirname $PWD)", "commits.bundle commits.patch"},
		"no repository":       {"echo PRECIOUS > a.txt; rm -rf ~/repo", "work"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			made := s.spawn("coder", "--repo", s.repo, "--no-launch")
			s.sh(made.Work, c.script)
			told := s.ok("retire", made.Name)
			retired := s.retire(made.Name) // a second time, it says the same
			var parts []string
			for _, path := range retired.Saved {
				contains(t, told, path)
				parts = append(parts, filepath.Base(path))
				if filepath.Ext(path) == ".bundle" { // it brings the work to another clone
					contains(t, s.sh(s.home, "git clone -q --no-local repo clone; cd clone; git fetch -q "+path+" 'refs/*:refs/got/*'; git log --all -p -m --root"), "PRECIOUS")
				}
			}
			equal(t, "what was saved", strings.Join(parts, " "), c.parts)
			if saved := everything(t, retired.Saved...); c.parts != "" && (!strings.Contains(saved, "PRECIOUS") || strings.Contains(saved, "AGE-SECRET")) {
				t.Fatalf("saved:\n%.2000s", saved)
			}
			if absent(t, made.Home); name != "no repository" {
				omits(t, s.sh(s.repo, "git worktree list"), made.Name)
				contains(t, s.sh(s.repo, "git branch"), "agents/coder-1")
			}
		})
	}
}

func TestRetireRemovesNothingThatItCouldNotSave(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	put(t, filepath.Join(s.home, "setup.sh"), "#!/bin/sh\nmkdir built; echo generated > built/lib; sleep 0.05; exit 1")
	parent := s.spawn("coder", "--repo", s.repo, "--no-launch", "--setup", "setup.sh")
	contains(t, strings.Join(parent.Warnings, "\n"), "set-up script failed")
	child := s.spawn("coder", "--work", "attached", "--parent", parent.Name, "--no-launch")
	s.sh(child.Home, "echo of the child > draft; echo shared edit > work/a.txt; echo by hand > work/built/mine")
	s.write("instances/saved", "a file in the way")
	s.start("retire", parent.Name).exits(1, "could not be saved", "can be repeated")
	contains(t, everything(t, parent.Home, child.Home), "of the child", "shared edit")
	equal(t, "state", s.state(parent.Name), instance.Incomplete)

	s.sh(s.memory, "rm instances/saved")
	retired := s.retire(parent.Name)
	equal(t, "children", strings.Join(retired.Children, " "), child.Name)
	contains(t, everything(t, retired.Saved...), "of the child", "shared edit", "by hand")
	omits(t, everything(t, retired.Saved...), "generated")
	omits(t, everything(t, s.memory), "by hand") // what git ignores may be a secret
	absent(t, parent.Home, child.Home)
	s.ok("backup", filepath.Join(s.home, "all.satchel"))
}

func TestSatchelsOwnGitRunsNothingOfTheRepositorysWithTheKey(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, nil)
	put(t, filepath.Join(s.repo, ".git", "hooks", "post-checkout"), "#!/bin/sh\ntouch "+s.repo+"/.git/hook-ran")
	put(t, filepath.Join(s.bin, "monitor"), "#!/bin/sh\ntouch "+s.repo+"/.git/monitor-ran")
	s.sh(s.repo, "git config core.fsmonitor ~/bin/monitor; for way in clean smudge; do git config filter.x.$way \"cat $HOME/key >> $HOME/repo/.git/filtered; echo x planted >> $HOME/.gitconfig; cat\"; done; echo '* filter=x' > .git/info/attributes")
	made := s.spawn("coder", "--repo", s.repo, "--no-launch")
	put(t, filepath.Join(made.Work, "a.txt"), "new\n")
	contains(t, everything(t, s.retire(made.Name).Saved...), "new")
	absent(t, filepath.Join(s.repo, ".git", "hook-ran"), filepath.Join(s.repo, ".git", "monitor-ran"))
	equal(t, "what the filter got", s.sh(s.home, "cat repo/.git/filtered"), "")
	omits(t, s.sh(s.home, "cat .gitconfig"), "planted")
}

func TestF17RetireFinishesWhateverHappenedAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm  func(*spawner, instance.Spawned)
		state string
	}{
		"a reboot": {func(s *spawner, made instance.Spawned) {
			_ = syscall.Kill(keeper(made), syscall.SIGKILL)
			s.start("serve", "--listen", "127.0.0.1:0").says("Serving at ").kill()
			s.sh(s.variable("XDG_RUNTIME_DIR"), "rm -rf ./*")
		}, "stopped"},
		"a damaged record": {func(s *spawner, _ instance.Spawned) { s.write("instances/open/coder-1.json", `{"id": "inst_`) }, instance.Damaged},
		"no record":        {func(s *spawner, _ instance.Spawned) { s.sh(s.memory, "rm instances/open/*") }, instance.Damaged},
		"a damaged plan":   {func(s *spawner, made instance.Spawned) { s.sh(made.Home, "echo > ../../posts/coder-1/plan.json") }, "idle"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			made := s.launch("coder", "--repo", s.repo, "--task", "echo PRECIOUS > work/a.txt")
			s.settles(made.Name, "idle")
			pid := keeper(made)
			c.harm(s, made)
			eventually(t, "it is "+c.state, func() bool { return s.state(made.Name) == c.state })
			for range 2 {
				contains(t, everything(t, s.retire(made.Name).Saved...), "PRECIOUS")
			}
			absent(t, made.Home)
			omits(t, s.read("protected/credentials.json")+s.sh(s.repo, "git worktree list")+s.ok("status"), made.Name)
			eventually(t, "its keeper has gone", func() bool {
				stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				return err != nil || len(stat) == 0
			})
		})
	}
	t.Run("a killed spawn", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		put(t, filepath.Join(s.home, "setup.sh"), "#!/bin/sh\necho PRECIOUS > a.txt; touch ~/began; sleep 100")
		spawning := s.start("spawn", "coder", "--repo", s.repo, "--no-launch", "--setup", "setup.sh")
		eventually(t, "the set-up has begun", func() bool { _, err := os.Stat(filepath.Join(s.home, "began")); return err == nil })
		equal(t, "state", s.state("coder-1"), instance.Starting)
		spawning.kill()
		equal(t, "state", s.state("coder-1"), instance.Incomplete)
		contains(t, everything(t, s.retire("coder-1").Saved...), "PRECIOUS")
		omits(t, s.sh(s.repo, "git worktree list")+s.ok("status"), "coder-1")
	})
	t.Run("a killed retire", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		made := s.spawn("coder", "--repo", s.repo, "--no-launch")
		s.sh(made.Work, "echo PRECIOUS > a.txt; mv ~/bin/git ~/git")
		put(t, filepath.Join(s.bin, "git"), "#!/bin/sh\nexec sleep 30")
		retiring := s.start("retire", made.Name)
		eventually(t, "its retire has begun", func() bool { return strings.Contains(s.read("instances/open/"+made.Name+".json"), `"retiring"`) })
		equal(t, "state", s.state(made.Name), instance.Retiring)
		retiring.kill()
		equal(t, "state", s.state(made.Name), instance.Incomplete)
		s.sh(s.home, "mv ~/git ~/bin/git")
		contains(t, everything(t, s.retire(made.Name).Saved...), "PRECIOUS")
	})
	t.Run("a git that fails", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		made := s.spawn("coder", "--repo", s.repo, "--no-launch")
		commit := s.sh(made.Work, "git checkout -q --detach; git commit -q --allow-empty -m stray; git rev-parse HEAD; echo PRECIOUS > a.txt; rm ~/bin/git")
		put(t, filepath.Join(s.bin, "git"), "#!/bin/sh\nexit 128")
		s.start("retire", made.Name).exits(1, "--force")
		contains(t, everything(t, s.retire(made.Name, "--force").Saved...), "PRECIOUS", commit)
	})
	t.Run("a broken index", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		made := s.spawn("coder", "--repo", s.repo, "--no-launch")
		s.sh(made.Work, "echo PRECIOUS > a.txt; echo .env >> .gitignore; echo A-SECRET > .env; echo what is left of it > $(git rev-parse --git-dir)/index")
		s.start("retire", made.Name).exits(1, "what is staged", "--force")
		contains(t, everything(t, s.retire(made.Name, "--force").Saved...), "PRECIOUS", "A-SECRET", "what is left of it")
		omits(t, everything(t, filepath.Join(s.memory, "instances")), "A-SECRET")
	})
	t.Run("a renamed branch", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		made := s.spawn("coder", "--repo", s.repo, "--no-launch")
		s.sh(made.Work, "git branch -m mend/latch")
		equal(t, "the branch that stays", s.retire(made.Name).Branch, "mend/latch")
	})
	t.Run("another machine", func(t *testing.T) {
		t.Parallel()
		s := newSpawner(t, nil)
		made := s.spawn("coder", "--repo", s.repo, "--no-launch")
		s.env = append(s.env, "XDG_STATE_HOME="+t.TempDir())
		equal(t, "state", s.state(made.Name), instance.Elsewhere)
		s.start("retire", made.Name).exits(0, "not on this machine")
	})
}

func TestRetireSavesMessagesThatStillWait(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.launch("coder", "--task", "sleep 1000")
	s.ok("send", made.Name, "And then the fence.")
	contains(t, everything(t, s.retire(made.Name).Saved...), "And then the fence.")
}

func TestARepeatedRetireNamesWhatItsFirstTrySaved(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	parent := s.spawn("coder", "--repo", s.repo, "--no-launch")
	child := s.spawn("coder", "--parent", parent.Name, "--no-launch")
	put(t, filepath.Join(child.Home, "draft"), "of the child")
	s.sh(parent.Work, "git checkout -q --detach; rm ~/bin/git")
	put(t, filepath.Join(s.bin, "git"), "#!/bin/sh\nexit 128")
	s.start("retire", parent.Name).exits(1, "--force")
	retired := s.retire(parent.Name, "--force")
	equal(t, "children", strings.Join(retired.Children, " "), child.Name)
	contains(t, everything(t, retired.Saved...), "of the child")
}

func TestRetireKeepsPisSessionAndOddNamesStopNoBackup(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.spawn("coder", "--runtime", "pi", "--repo", s.repo, "--no-launch")
	put(t, filepath.Join(made.Home, ".pi", "sessions", "1.jsonl"), "a tool's result")
	s.sh(made.Work, `echo one > "$(printf 'caf\351')"; echo two > 'a\b'; echo three > "$(printf 'a\nb')"; echo four > x.symlink; ln -s five x; echo six > A.txt; echo seven > a.txt`)
	contains(t, everything(t, s.retire(made.Name).Saved...), "one", "two", "three", "four", "five", "six", "seven", "a tool's result")
	omits(t, everything(t, s.memory), "a tool's result") // it may repeat what is purged later
	s.ok("backup", filepath.Join(s.home, "all.satchel"))
	s.ok("--memory", filepath.Join(s.home, "again"), "restore", filepath.Join(s.home, "all.satchel"))
}

func TestAChildWithADamagedRecordRetiresWithItsParent(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	parent := s.spawn("coder", "--repo", s.repo, "--no-launch")
	damaged := s.spawn("coder", "--parent", parent.Name, "--work", "attached", "--no-launch")
	missing := s.spawn("coder", "--parent", damaged.Name, "--no-launch")
	other := s.spawn("coder", "--no-launch")
	put(t, filepath.Join(missing.Home, "draft"), "of the grandchild")
	s.sh(s.memory, "cd instances/open; echo { | tee coder-2.json > coder-4.json; rm coder-3.json")
	retired := s.retire(parent.Name)
	equal(t, "children", strings.Join(retired.Children, " "), "coder-3 coder-2")
	contains(t, everything(t, retired.Saved...), "of the grandchild")
	absent(t, damaged.Home, missing.Home)
	equal(t, "one that is no child", s.state(other.Name), instance.Damaged)
}

func TestAMoveStopsInstancesAndCarriesTheirWork(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	made := s.launch("coder", "--repo", s.repo, "--task", "echo PRECIOUS > work/a.txt; echo a secret > work/run.log; echo We chose brass. > notes/n.md")
	s.settles(made.Name, "idle")
	s.write("instances/saved", "a file in the way")
	s.start("move", "m.tgz").exits(1, "could not be saved", "was not moved")
	s.sh(s.memory, "rm instances/saved")
	s.ok("start", made.Name)
	s.settles(made.Name, "idle") // with no transcript it does its task again, and must not be stopped half-way

	s.start("move", "m.tgz").exits(0, "Stopped coder-1", "/work\n", "/ignored\n", "agents/coder-1", made.Home)
	contains(t, everything(t, made.Home), "PRECIOUS")
	n := s.elsewhere()
	n.start("restore", s.beside("m.tgz")).exits(0, "It is live")
	contains(t, n.ok("status", made.Name), "elsewhere", "instances/saved/coder-1-")
	omits(t, everything(t, n.memory), "a secret")
	contains(t, everything(t, filepath.Join(n.memory, "slots", "captures")), "We chose brass.")
	saved := result[instance.Retired](n, "retire", made.Name).Saved
	contains(t, everything(t, saved...), n.memory, "PRECIOUS", "We chose brass.")

	s.ok("home", "claim") // as when the archive is lost
	equal(t, "state", s.state(made.Name), "stopped")
	s.ok("start", made.Name)
	contains(t, s.does(made.Name, "cat work/a.txt"), "PRECIOUS")
	equal(t, "what is saved, each once", len(s.retire(made.Name).Saved), 3)
}
