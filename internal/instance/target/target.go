// Package target is what an instance works on: nothing, a repository's own
// checkout, a worktree of it, another instance's tree, or a folder of several.
//
// Whatever is in a target may have been written by a harness, .git included,
// and git runs what its configuration names. So satchel runs git there
// confined, follows no link, and removes only what points back at the home.
package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// The modes.
const (
	None      = "none"
	Checkout  = "checkout"
	Worktree  = "worktree"
	Attached  = "attached"
	Workspace = "workspace"
)

// setupLimit is how long a set-up script may take.
const setupLimit = 10 * time.Minute

// Target is one instance's.
type Target struct {
	Mode string `json:"work_mode"`
	// Repo is the repository's checkout, or the workspace.
	Repo string `json:"repo,omitzero"`
	// Tree is the directory that the home's work is, or leads to.
	Tree string `json:"tree,omitzero"`
	// Common is the repository's git directory, which its worktrees share.
	Common string `json:"git_dir,omitzero"`
	Branch string `json:"branch,omitzero"`
	// Place names the repository or workspace for the knowledge slot.
	Place string `json:"place,omitzero"`
}

// HasBranch is a quick look, which misses those in a reftable. git has the last word.
func (t Target) HasBranch(name string) bool {
	_, err := os.Lstat(filepath.Join(t.Common, "refs", "heads", name))
	return t.Common != "" && (err == nil || strings.Contains(readPlain(filepath.Join(t.Common, "packed-refs")), " refs/heads/"+name+"\n"))
}

// Moved returns the repository or folder that is no longer where it was at the spawn, or "".
func (t Target) Moved() string {
	dirs := []string{t.Tree, t.Common}
	if t.Mode == Worktree { // its tree is in the home
		dirs = dirs[1:]
	}
	for _, dir := range dirs {
		if actual, err := filepath.EvalSymlinks(dir); dir != "" && (err != nil || actual != dir) {
			return dir
		}
	}
	return ""
}

// Site is a target in an instance's home.
type Site struct {
	Target
	Home    string
	Sandbox *sandbox.Sandbox
	// Env is the variables of the owner's toolchain, and Hidden what a harness may not read.
	Env, Hidden []string
	// Worktrees is held while the repository's list of them is changed or read. git dies at an entry that is half there.
	Worktrees *sync.Mutex
}

// Work returns the home's way to the target, or "" if there is none.
func (s Site) Work() string {
	if s.Mode == None {
		return ""
	}
	return filepath.Join(s.Home, "work")
}

// Dirs returns the directories that work on the target writes to.
func (s Site) Dirs() []string {
	dirs := []string{s.Home}
	if s.Mode != None && s.Mode != Worktree {
		dirs = append(dirs, s.Tree)
	}
	if s.Common != "" {
		dirs = append(dirs, s.Common)
	}
	return dirs
}

// Prepare makes the home's work.
func (s Site) Prepare(ctx context.Context) error {
	switch s.Mode {
	case None:
		return nil
	case Worktree:
		return s.addWorktree(ctx)
	}
	return os.Symlink(s.Tree, s.Work())
}

func (s Site) addWorktree(ctx context.Context) error {
	if err := os.Mkdir(s.Work(), 0o700); err != nil {
		return err
	}
	s.Worktrees.Lock()
	defer s.Worktrees.Unlock()
	// Locked, since to git in another instance it seems to have gone, and would be pruned.
	err := s.change(ctx, gitDir(s.Repo), []string{s.Common, s.Work()}, "", "worktree", "add", "--quiet", "--lock", "--no-track", "-b", s.Branch, "--", s.Work(), "HEAD")
	if err == nil {
		return nil
	}
	var next string
	switch said := err.Error(); {
	case readPlain(filepath.Join(s.Common, "objects", "info", "alternates")) != "":
		next = "; it borrows objects from another repository, which satchel's git may not read; `git repack -a` there copies them"
	case strings.Contains(said, "unable to access"):
		next = "; satchel's git may read no file outside the repository that could hold a secret, so copy what that file says into .git/config, or install bubblewrap, under which git passes over it"
	case strings.Contains(said, s.Branch):
		next = "; name another branch with --branch"
	case strings.Contains(said, "HEAD"):
		next = "; the repository needs a commit"
	}
	return problem.New(problem.Conflict, "cannot make a worktree of %s on the new branch %s (%w)%s", s.Repo, s.Branch, err, next)
}

// SetUp runs the owner's script, as the program that p begins.
func SetUp(ctx context.Context, box *sandbox.Sandbox, script string, p sandbox.Program) error {
	ctx, cancel := context.WithTimeoutCause(ctx, setupLimit, fmt.Errorf("it took more than %s", setupLimit))
	defer cancel()
	p.Command = []string{script}
	if info, err := os.Stat(script); err == nil && info.Mode()&0o111 == 0 {
		p.Command = []string{"/bin/sh", script}
	}
	return box.Run(ctx, p, "", io.Discard)
}

// admin returns the directory in which git keeps this worktree's HEAD and index, or "".
func (s Site) admin() string {
	work := filepath.Join(s.Home, "work")
	// The tree's own word counts outside the repository only if that is unknown, as with a damaged record, or has moved.
	_, gone := os.Stat(s.Common)
	ours := func(dir string) string {
		actual, err := filepath.EvalSymlinks(dir)
		if err != nil || dir == "" || pointer(actual, "gitdir", "") != filepath.Join(work, ".git") {
			return ""
		}
		if common := repositoryOf(actual); common == "" || gone == nil && common != s.Common {
			return ""
		}
		return actual
	}
	if dir := ours(pointer(work, ".git", "gitdir: ")); dir != "" || gone != nil {
		return dir
	}
	entries, _ := os.ReadDir(filepath.Join(s.Common, "worktrees")) // without it, there are none
	for _, entry := range entries {
		if dir := ours(filepath.Join(s.Common, "worktrees", entry.Name())); dir != "" {
			return dir
		}
	}
	return ""
}

// CurrentBranch returns the branch that a worktree is on, which the instance may have changed or renamed, or else the one that it began on.
func (s Site) CurrentBranch() string {
	if admin := s.admin(); admin != "" {
		if name, ok := strings.CutPrefix(strings.TrimSpace(readPlain(filepath.Join(admin, "HEAD"))), "ref: refs/heads/"); ok && s.HasBranch(name) {
			return name
		}
	}
	return s.Branch
}

// anchor leads a worktree back to its own repository. No option of git's overrides that file for references.
func anchor(admin string) error {
	const up = "../..\n"
	if readPlain(filepath.Join(admin, "commondir")) == up {
		return nil
	}
	root, err := os.OpenRoot(admin)
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.RemoveAll("commondir"), root.WriteFile("commondir", []byte(up), 0o600))
}

// Remove deletes the home, and makes git forget its worktree. The branch stays.
// The home goes to trash first, so that what is half deleted is never taken for work.
func (s Site) Remove(trash string) error {
	admin := s.admin()
	if err := errors.Join(RemoveAll(trash), os.MkdirAll(filepath.Dir(trash), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(s.Home, trash); err != nil && !os.IsNotExist(err) {
		return err
	}
	if admin != "" {
		s.Worktrees.Lock()
		err := RemoveAll(admin)
		_ = os.Remove(filepath.Dir(admin)) // only if it was the last
		if s.Worktrees.Unlock(); err != nil {
			return err
		}
	}
	return RemoveAll(trash)
}

// DropBranch deletes the branch of a spawn that is being undone, unless it has commits of its own.
func (s Site) DropBranch(ctx context.Context) error {
	s.Worktrees.Lock()
	defer s.Worktrees.Unlock()
	return s.change(ctx, gitDir(s.Repo), []string{s.Common}, "", "branch", "--delete", "--", s.Branch)
}

// RemoveAll also removes read-only directories, which toolchains leave.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // the second try reports what is left
		}
		return nil
	})
	return os.RemoveAll(dir)
}
