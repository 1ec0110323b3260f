package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Rescue says where to put what removing a worktree would lose.
type Rescue struct {
	// Safe takes work, and Ignored the files that git ignores, which may be large or secret.
	Safe, Ignored *Safe
	// Refs is the prefix of the references that keep stray commits in the repository.
	Refs string
	// Disposable are paths and patterns of ignored files that can be made again.
	Disposable []string
	// Since is when the instance was spawned, and SetUp, unless zero, when its
	// set-up script ended. What that made, it can make again.
	Since, SetUp time.Time
}

// Save rescues a worktree. Of any other target the home holds only a link.
func (s Site) Save(ctx context.Context, r Rescue) error {
	work := filepath.Join(s.Home, "work")
	admin := s.admin()
	if info, err := os.Lstat(work); err != nil || !info.IsDir() {
		if admin == "" {
			return nil
		}
		return s.saveCommits(ctx, admin, r) // the tree has gone, and its HEAD may be all that holds them
	}
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	copyTo := func(name string, info fs.FileInfo) error { return r.Safe.Copy("work", root, name, info) }
	var changes changes
	if admin != "" {
		changes, err = s.changes(ctx, admin)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case admin == "":
		return Walk(root, ".", nil, copyTo) // git cannot say what is new, so all of it may be
	case err != nil:
		changes.files = []string{"."}
	}
	for _, name := range changes.files {
		if err := Walk(root, name, nil, copyTo); err != nil {
			return err
		}
	}
	for _, name := range changes.ignored {
		if err := r.saveIgnored(root, work, name); err != nil {
			return err
		}
	}
	if err := r.Safe.Write("deleted.txt", strings.Join(changes.deleted, "")); err != nil {
		return err
	}
	if changes.staged {
		patch, err := s.gitIn(ctx, admin, "", "diff-index", "--cached", "--patch", "--binary", "HEAD")
		if err = errors.Join(err, r.Safe.Write("staged.patch", patch)); err != nil {
			return err
		}
	}
	return errors.Join(saveState(admin, r.Safe), s.saveCommits(ctx, admin, r))
}

// gitIn names both directories, since the worktree's own files could name others.
func (s Site) gitIn(ctx context.Context, admin, input string, args ...string) (string, error) {
	dir := filepath.Join(s.Home, "work")
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		dir = admin
	}
	return s.git(ctx, dir, input, append([]string{"--git-dir", admin, "--work-tree", dir}, args...)...)
}

type changes struct {
	files, ignored, deleted []string
	staged                  bool
}

func (s Site) changes(ctx context.Context, admin string) (c changes, err error) {
	var status, index string
	var both errgroup.Group
	both.Go(func() (err error) {
		status, err = s.gitIn(ctx, admin, "", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
		return err
	})
	both.Go(func() (err error) {
		index, err = s.gitIn(ctx, admin, "", "ls-files", "-z", "-v", "--stage")
		return err
	})
	if err := both.Wait(); err != nil {
		return c, err
	}
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) < 4 {
			continue
		}
		switch code, name := entry[:2], strings.TrimSuffix(entry[3:], "/"); {
		case code == "!!":
			c.ignored = append(c.ignored, name)
		default:
			c.files, c.staged = append(c.files, name), c.staged || code[0] != ' ' && code[0] != '?'
			if strings.Contains(code, "D") {
				c.deleted = append(c.deleted, name+"\n")
			}
		}
	}
	// status does not look at submodules, or at files marked assume-unchanged or skip-worktree.
	for entry := range strings.SplitSeq(index, "\x00") {
		if about, name, ok := strings.Cut(entry, "\t"); ok && (!strings.HasPrefix(about, "H ") || strings.HasPrefix(about, "H 160000")) {
			c.files = append(c.files, name)
		}
	}
	slices.Sort(c.files)
	c.files = slices.Compact(c.files)
	return c, nil
}

func (r Rescue) saveIgnored(root *os.Root, work, name string) error {
	wanted := func(name string) bool {
		return !slices.ContainsFunc(r.Disposable, func(pattern string) bool {
			matches, _ := path.Match(path.Clean(pattern), name) // a bad pattern disposes of nothing
			return matches
		})
	}
	return Walk(root, name, wanted, func(name string, info fs.FileInfo) error {
		if changed, err := ChangeTime(filepath.Join(work, name)); err == nil && changed.Before(r.SetUp) {
			return nil
		}
		return r.Ignored.Copy("ignored", root, name, info)
	})
}

// ChangeTime returns when a file last changed in any way. No program can set it.
func ChangeTime(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}

// saveState keeps what git holds of a half-done operation, and the repositories of submodules.
func saveState(admin string, safe *Safe) error {
	root, err := os.OpenRoot(admin)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range strings.Fields("CHERRY_PICK_HEAD REVERT_HEAD MERGE_HEAD MERGE_MSG SQUASH_MSG BISECT_LOG sequencer rebase-merge rebase-apply modules") {
		err = errors.Join(err, Walk(root, name, nil, func(name string, info fs.FileInfo) error { return safe.Copy("git", root, name, info) }))
	}
	return err
}

func isObject(s string) bool {
	return len(s) >= 40 && strings.Trim(s, "0123456789abcdef") == "" && strings.Trim(s, "0") != ""
}

// mayHaveStrays is false if HEAD is on a branch, has never left it, and there is no stash. Most retires end here.
func mayHaveStrays(admin string) bool {
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	return exists(filepath.Join(admin, "..", "..", "logs", "refs", "stash")) || exists(filepath.Join(admin, "reftable")) ||
		!strings.HasPrefix(readPlain(filepath.Join(admin, "HEAD")), "ref: refs/heads/") ||
		slices.ContainsFunc([]string{"\tcheckout: ", "\treset: moving to ", "\trebase", "\tcherry-pick"}, func(move string) bool {
			return strings.Contains(strings.ReplaceAll(readPlain(filepath.Join(admin, "logs", "HEAD")), "\treset: moving to HEAD\n", ""), move)
		}) || exists(filepath.Join(admin, "MERGE_AUTOSTASH"))
}

// strays returns the commits that only this worktree, or the stash, holds on to.
func (s Site) strays(ctx context.Context, admin string, since time.Time) (commits, stashes []string, err error) {
	log, _ := s.gitIn(ctx, admin, "", "rev-list", "--walk-reflogs", "HEAD") // an orphan branch has none
	head, _ := s.gitIn(ctx, admin, "", "rev-parse", "--quiet", "--verify", "HEAD")
	held := strings.Fields(head + log + readPlain(filepath.Join(admin, "ORIG_HEAD")))
	if held = slices.DeleteFunc(held, func(id string) bool { return !isObject(id) }); len(held) > 0 {
		out, err := s.gitIn(ctx, admin, strings.Join(held, "\n")+"\n", "rev-list", "--parents", "--ignore-missing", "--stdin", "--not", "--branches", "--tags", "--remotes")
		if err != nil {
			return nil, nil, err
		}
		parents := map[string]bool{}
		for line := range strings.Lines(out) {
			ids := strings.Fields(line)
			commits = append(commits, ids[0])
			for _, parent := range ids[1:] {
				parents[parent] = true
			}
		}
		commits = slices.DeleteFunc(commits, func(id string) bool { return parents[id] })
	}
	// Worktrees share one stash. Those made here are on a commit that this HEAD has been at.
	list, err := s.gitIn(ctx, admin, "", "stash", "list", "--no-show-signature", "--format=%H %ct %P")
	for line := range strings.Lines(list) {
		var stash, base string
		var made int64
		if _, err := fmt.Sscan(line, &stash, &made, &base); err == nil && made >= since.Unix() && slices.Contains(held, base) {
			stashes = append(stashes, stash)
		}
	}
	for _, name := range []string{"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"} {
		if stash := strings.TrimSpace(readPlain(filepath.Join(admin, name))); isObject(stash) {
			stashes = append(stashes, stash)
		}
	}
	return commits, stashes, err
}

// saveCommits keeps stray commits three ways: by reference in the repository, as a bundle, and as patches to read.
func (s Site) saveCommits(ctx context.Context, admin string, r Rescue) error {
	if !mayHaveStrays(admin) {
		return nil
	}
	commits, stashes, err := s.strays(ctx, admin, r.Since)
	if err != nil || len(commits)+len(stashes) == 0 {
		return err
	}
	var updates strings.Builder
	var refs []string
	for kind, ids := range map[string][]string{"commit": commits, "stash": stashes} {
		for _, id := range slices.Compact(ids) {
			refs = append(refs, r.Refs+kind+"-"+id[:12])
			fmt.Fprintf(&updates, "update %s %s\n", refs[len(refs)-1], id)
		}
	}
	elsewhere := []string{"--not", "--branches", "--tags", "--remotes"}
	keep := func(name string, args ...string) error {
		out, err := s.gitIn(ctx, admin, "", args...)
		if err == nil && strings.HasSuffix(name, ".bundle") {
			_, err = s.gitIn(ctx, admin, out, "bundle", "verify", "--quiet", "/dev/stdin")
		}
		if err != nil {
			return err
		}
		return r.Safe.Write(name, out)
	}
	if _, err := s.gitIn(ctx, admin, updates.String(), "update-ref", "--stdin"); err != nil {
		return err
	}
	err = keep("commits.bundle", slices.Concat([]string{"bundle", "create", "--quiet", "-"}, refs, elsewhere)...)
	show := []string{"log", "--patch", "--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "-m", "--root"}
	if len(commits) > 0 {
		err = errors.Join(err, keep("commits.patch", slices.Concat(show, commits, elsewhere)...))
	}
	if len(stashes) > 0 {
		err = errors.Join(err, keep("stashes.patch", slices.Concat(show, stashes, elsewhere)...))
	}
	return err
}
