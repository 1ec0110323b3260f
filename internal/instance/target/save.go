package target

import (
	"cmp"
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

// ErrGit means that a worktree's files are saved, and that git could not save the rest.
var ErrGit = errors.New("git cannot say what is staged, stashed or on no branch, so its own records of the worktree are saved as they are")

// Rescue says where to put what removing a worktree would lose.
type Rescue struct {
	// Safe takes work, and Ignored the files that git ignores, which may be large or secret.
	Safe, Ignored *Safe
	// Refs is the prefix of the references that keep stray commits in the repository.
	Refs string
	// Disposable are paths and patterns of ignored files that can be made again.
	Disposable []string
	// Since is when the instance was spawned, CheckedOut when its worktree was made, and
	// SetUp, unless zero, when its set-up script ended. What that made, it can make again.
	Since, CheckedOut, SetUp time.Time
}

// Save rescues a worktree. Of any other target the home holds only a link.
func (s Site) Save(ctx context.Context, r Rescue) error {
	work := filepath.Join(s.Home, "work")
	admin := s.admin()
	if admin != "" {
		if err := anchor(admin); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(work); err != nil || !info.IsDir() {
		if admin == "" {
			return nil
		}
		return s.saveHistory(ctx, admin, false, r) // the tree has gone, and its HEAD may be all that holds them
	}
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	safe := r.Safe
	copyTo := func(name string, info fs.FileInfo) error { return safe.Copy("work", root, name, info) }
	var changes changes
	if admin != "" {
		changes, err = s.changes(ctx, admin, r)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if admin == "" || err != nil { // git cannot say what is new, or what it ignores, so any of it may be
		safe, changes.files, changes.staged = r.Ignored, []string{"."}, true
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
	if err := r.Safe.Write("deleted.txt", strings.Join(changes.deleted, "")); err != nil || admin == "" {
		return err
	}
	return s.saveHistory(ctx, admin, changes.staged, r)
}

// saveHistory saves what git holds for the worktree: a half-done operation, the
// repositories of submodules, the index, and stray commits.
func (s Site) saveHistory(ctx context.Context, admin string, staged bool, r Rescue) (err error) {
	texts := map[string]string{}
	if staged {
		texts["staged.patch"], err = s.look(ctx, admin, "", "diff", "--cached", "--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/")
	}
	failed := errors.Join(err, s.strayTexts(ctx, admin, r, texts))
	state := strings.Fields("CHERRY_PICK_HEAD REVERT_HEAD MERGE_HEAD MERGE_MSG SQUASH_MSG BISECT_LOG sequencer rebase-merge rebase-apply modules")
	if failed != nil {
		state, failed = []string{"."}, fmt.Errorf("%w (%w)", ErrGit, failed)
	}
	root, err := os.OpenRoot(admin)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range state {
		err = errors.Join(err, Walk(root, name, nil, func(name string, info fs.FileInfo) error { return r.Safe.Copy("git", root, name, info) }))
	}
	for name, text := range texts {
		err = errors.Join(err, r.Safe.Write(name, text))
	}
	return cmp.Or(err, context.Cause(ctx), failed)
}

type changes struct {
	files, ignored, deleted []string
	staged                  bool
}

func (s Site) changes(ctx context.Context, admin string, r Rescue) (c changes, err error) {
	var status, index string
	var filtered bool
	var both errgroup.Group
	both.Go(func() (err error) {
		var bare Site
		if bare, filtered, err = s.withoutFilters(ctx, admin); err != nil {
			return err
		}
		status, err = bare.look(ctx, admin, "", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
		return err
	})
	both.Go(func() (err error) {
		index, err = s.look(ctx, admin, "", "ls-files", "-z", "-v", "--stage")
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
		case code == " M" && filtered && r.asCheckedOut(filepath.Join(s.Home, "work", name)):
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

// asCheckedOut is for a file that a filter wrote, such as Git LFS's. Without the filter, git may take it for changed.
func (r Rescue) asCheckedOut(path string) bool {
	changed, err := ChangeTime(path)
	return err == nil && changed.After(r.Since) && changed.Before(r.CheckedOut)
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
