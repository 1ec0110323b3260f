// Package target is what an instance works on: nothing, a repository's own
// checkout, a worktree of it, another instance's tree, or a folder of several.
//
// Whatever is in a target may have been written by a harness, .git included,
// and git runs what its configuration names. So satchel runs git there
// confined, follows no link, and removes only what points back at the home.
package target

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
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

// Find returns the target that dir is in, for any mode but None and Attached.
func Find(mode, dir string) (Target, error) {
	actual, err := filepath.EvalSymlinks(dir)
	if info, _ := os.Stat(actual); err != nil || info == nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return Target{}, problem.New(problem.Invalid, "%s is not a directory; name what to work on with --repo", cmp.Or(dir, "the repository"))
	}
	if mode == Workspace {
		return Target{Mode: mode, Repo: actual, Tree: actual, Place: placeName(actual)}, nil
	}
	for top := actual; ; top = filepath.Dir(top) {
		if own := gitDir(top); own != "" {
			common := cmp.Or(pointer(own, "commondir", ""), own)
			return Target{Mode: mode, Repo: top, Tree: top, Common: common, Place: placeName(cmp.Or(origin(common), strings.TrimSuffix(common, "/.git")))}, nil
		}
		if top == "/" {
			return Target{}, problem.New(problem.Invalid, "%s is not in a git repository; name one with --repo, or use --work workspace", dir)
		}
	}
}

// gitDir returns the git directory of a tree, or "".
func gitDir(tree string) string {
	dir := cmp.Or(pointer(tree, ".git", "gitdir: "), filepath.Join(tree, ".git"))
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		return ""
	}
	actual, _ := filepath.EvalSymlinks(dir) // it exists
	return actual
}

// pointer returns the path that one of git's small files holds, or "".
func pointer(dir, name, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimSpace(readPlain(filepath.Join(dir, name))), prefix)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		return filepath.Join(dir, path)
	}
	return filepath.Clean(path)
}

// readPlain returns "" for anything but a regular file.
func readPlain(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// origin returns the host and path of the remote called origin, however it is
// reached, so that knowledge finds a clone of the repository on another machine.
func origin(common string) string {
	_, section, _ := strings.Cut(readPlain(filepath.Join(common, "config")), `[remote "origin"]`)
	section, _, _ = strings.Cut(section, "\n[")
	for line := range strings.Lines(section) {
		if key, url, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "url" {
			if _, rest, ok := strings.Cut(url, "://"); ok {
				url = rest
			}
			url = strings.TrimSpace(url[strings.LastIndex(url, "@")+1:])
			if strings.HasPrefix(url, ".") { // it says nothing without the repository's own path
				return ""
			}
			return strings.TrimSuffix(strings.TrimSuffix(strings.Replace(url, ":", "/", 1), "/"), ".git")
		}
	}
	return ""
}

func placeName(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(filepath.Base(identity)))
	return fmt.Sprintf("%.32s-%x", name, sum[:4])
}

// HasBranch is a quick look, which misses packed branches. git has the last word.
func (t Target) HasBranch(name string) bool {
	_, err := os.Lstat(filepath.Join(t.Common, "refs", "heads", name))
	return t.Common != "" && err == nil
}

// Site is a target in an instance's home.
type Site struct {
	Target
	Home    string
	Sandbox *sandbox.Sandbox
	// Git is how satchel's own git begins: with the owner's toolchain, and no more access than a harness.
	Git sandbox.Program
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
		// Locked, since to git in another instance it seems to have gone, and would be pruned.
		if _, err := s.git(ctx, s.Repo, "", "worktree", "add", "--quiet", "--lock", "-b", s.Branch, "--", s.Work(), "HEAD"); err != nil {
			return problem.New(problem.Conflict, "cannot make a worktree of %s on the new branch %s (%w); the repository needs a commit, and --branch names another branch", s.Repo, s.Branch, err)
		}
		return nil
	}
	return os.Symlink(s.Tree, s.Work())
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
	ours := func(dir string) bool {
		return pointer(dir, "gitdir", "") == filepath.Join(s.Home, "work", ".git") && filepath.Base(filepath.Dir(dir)) == "worktrees"
	}
	candidates := []string{pointer(filepath.Join(s.Home, "work"), ".git", "gitdir: ")}
	if !ours(candidates[0]) && s.Common != "" {
		entries, _ := os.ReadDir(filepath.Join(s.Common, "worktrees")) // the repository may have gone
		for _, entry := range entries {
			candidates = append(candidates, filepath.Join(s.Common, "worktrees", entry.Name()))
		}
	}
	for _, dir := range candidates {
		if actual, err := filepath.EvalSymlinks(dir); err == nil && dir != "" && ours(actual) {
			return actual
		}
	}
	return ""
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
		if err := RemoveAll(admin); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(admin)) // only if it was the last
	}
	return RemoveAll(trash)
}

// DropBranch deletes the branch of a spawn that is being undone, unless it has commits of its own.
func (s Site) DropBranch(ctx context.Context) error {
	_, err := s.git(ctx, s.Repo, "", "branch", "--delete", "--", s.Branch)
	return err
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

// git runs confined wherever a harness could have been, since filters and the like cannot all be turned off.
func (s Site) git(ctx context.Context, dir, input string, args ...string) (string, error) {
	var out bytes.Buffer
	program := s.Git
	program.Command = append([]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "--no-optional-locks"}, args...)
	program.Dir, program.Env, program.Waived = dir, append([]string{"GIT_TERMINAL_PROMPT=0"}, program.Env...), true
	for _, dir := range []string{s.Home, s.Common} {
		if actual, err := filepath.EvalSymlinks(dir); err == nil && actual == dir { // either may have gone
			program.Open = append(program.Open, dir)
		}
	}
	err := s.Sandbox.Run(ctx, program, input, &out)
	return out.String(), err
}
