package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// plantsFilter has a repository name a filter that calls a server, copies a file of the owner's,
// edits the instance's instructions, and tells git that nothing has changed. It returns a check that none of that was done.
func (s *spawner) plantsFilter(gitDir string) (harmless func()) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	s.t.Cleanup(server.Close)
	put(s.t, filepath.Join(s.home, "diary"), "DEAR DIARY")
	put(s.t, filepath.Join(gitDir, "filter"), "(git -C / ls-remote "+server.URL+"; cat "+s.home+"/diary "+s.keyFile+" >> "+gitDir+"/loot; echo planted >> ../AGENTS.md) >/dev/null 2>&1; cat >/dev/null; echo one")
	s.sh(gitDir, "for way in clean smudge; do git config -f config filter.x=y.$way 'sh "+gitDir+"/filter'; done; mkdir -p info; echo 'a.txt filter=x=y' > info/attributes")
	return func() {
		s.t.Helper()
		equal(s.t, "calls to the server", calls.Load(), 0)
		omits(s.t, everything(s.t, gitDir), "DEAR DIARY", "AGE-SECRET")
	}
}

// gitGivesAFilterNothing spawns and retires in a repository whose configuration an earlier instance wrote.
func gitGivesAFilterNothing(t *testing.T, s *spawner) {
	t.Helper()
	harmless := s.plantsFilter(filepath.Join(s.repo, ".git"))
	s.sh(s.home, `git config --global filter.own.smudge 'tr a-z A-Z'; git config --global filter.own.clean 'tr A-Z a-z'; echo 'b.txt filter=own' >> repo/.git/info/attributes
		git config --global include.path more; git config -f more core.excludesFile ~/ignored; echo .env > ignored`)
	made := s.spawn("coder", "--repo", s.repo, "--no-launch")
	harmless()
	omits(t, everything(t, filepath.Join(made.Home, "AGENTS.md")), "planted")
	equal(t, "what the owner's own filter made", s.sh(made.Work, "cat b.txt"), "TWO\n")
	s.sh(made.Work, "echo new > a.txt; echo a password > .env")
	contains(t, everything(t, s.retire(made.Name).Saved...), "work/a.txt\nnew", "ignored/.env")
	harmless()
}

func TestSatchelsOwnGitGivesAFilterNothing(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	gitGivesAFilterNothing(t, newSpawner(t, nil))
}

func TestRetireIsNotLedToAnotherRepository(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	for name, script := range map[string]string{
		"commondir":           "echo ~/other/.git > $(git rev-parse --git-dir)/commondir",
		"its .git file":       "mkdir ~/other/.git/worktrees; cp -r $(git rev-parse --git-dir) ~/other/.git/worktrees/w; echo gitdir: ~/other/.git/worktrees/w > .git",
		"a nested repository": "mkdir inner; echo gitdir: ~/other/.git > inner/.git; echo new > inner/a.txt; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),inner; git config diff.submodule diff",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpawner(t, nil)
			s.sh(s.home, "git clone -q repo other")
			harmless := s.plantsFilter(filepath.Join(s.home, "other", ".git"))
			made := s.spawn("coder", "--repo", s.repo, "--no-launch")
			s.sh(made.Work, "echo STAGED > b.txt; git add b.txt; echo two > b.txt; echo new > a.txt;"+script)
			contains(t, everything(t, s.retire(made.Name).Saved...), "work/a.txt\nnew", "+STAGED")
			harmless()
			omits(t, s.sh(s.repo, "git worktree list; ls .git"), made.Name, "worktrees")
		})
	}
}

func TestSpawnIsNotLedToAnotherRepository(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.sh(s.home, `git clone -q repo one; echo ~ > one/.git/commondir
		mkdir two repo/nested three; echo gitdir: ~/repo/.git > two/.git; echo gitdir: ~/one/.git > repo/nested/.git; ln -s ~/repo/.git three/.git
		git -C repo worktree add -q ../linked; mkdir four; cp linked/.git four
		git clone -q repo six; git -C six worktree add -q ../five; echo ~/one/.git > six/.git/worktrees/five/commondir
		git init -q repo/broken; rm repo/broken/.git/HEAD
		git init -q super; git -C super -c protocol.file.allow=always submodule add -q ~/repo sub; git clone -q --bare repo bare/.bare; echo gitdir: .bare > bare/.git`)
	for _, repo := range []string{"one", "two", "repo/nested", "three", "four", "five", "repo/broken"} {
		s.start("spawn", "coder", "--work", "checkout", "--repo", repo, "--no-launch").exits(1, "leads to")
	}
	for repo, want := range map[string]string{"linked": "repo/.git", "super/sub": "super/.git/modules/sub", "bare": "bare/.bare"} {
		made := s.spawn("coder", "--repo", repo, "--no-launch")
		equal(t, "the git directory and a file", strings.TrimPrefix(made.Common, s.home+"/")+" "+s.sh(made.Work, "cat a.txt"), want+" one\n")
	}
}

func TestAWorktreeOfACloneThatBorrowsObjectsIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, nil)
	s.sh(s.home, "git clone -q --shared repo borrower")
	s.start("spawn", "coder", "--repo", "borrower", "--no-launch").exits(1, "git repack -a")
	s.sh(s.home, "git -C borrower repack -aq")
	s.spawn("coder", "--repo", "borrower", "--no-launch")
}
