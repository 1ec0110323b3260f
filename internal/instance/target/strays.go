package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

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
	log, _ := s.look(ctx, admin, "", "rev-list", "--walk-reflogs", "HEAD") // an orphan branch has none
	head, _ := s.look(ctx, admin, "", "rev-parse", "--quiet", "--verify", "HEAD")
	held := strings.Fields(head + log + readPlain(filepath.Join(admin, "ORIG_HEAD")))
	if held = slices.DeleteFunc(held, func(id string) bool { return !isObject(id) }); len(held) > 0 {
		out, err := s.look(ctx, admin, strings.Join(held, "\n")+"\n", "rev-list", "--parents", "--ignore-missing", "--stdin", "--not", "--branches", "--tags", "--remotes")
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
	list, err := s.look(ctx, admin, "", "stash", "list", "--no-show-signature", "--format=%H %ct %P")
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

// strayTexts keeps stray commits three ways: by reference in the repository, as a bundle, and as patches to read.
func (s Site) strayTexts(ctx context.Context, admin string, r Rescue, texts map[string]string) error {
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
		out, err := s.look(ctx, admin, "", args...)
		if err == nil && strings.HasSuffix(name, ".bundle") {
			_, err = s.look(ctx, admin, out, "bundle", "verify", "--quiet", "/dev/stdin")
		}
		if err == nil {
			texts[name] = out
		}
		return err
	}
	if err := s.change(ctx, admin, []string{repositoryOf(admin)}, updates.String(), "update-ref", "--stdin"); err != nil {
		return err
	}
	err = keep("commits.bundle", slices.Concat([]string{"bundle", "create", "--quiet", "-"}, refs, elsewhere)...)
	show := []string{"log", "--patch", "--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--no-show-signature", "-m", "--root"}
	if len(commits) > 0 {
		err = errors.Join(err, keep("commits.patch", slices.Concat(show, commits, elsewhere)...))
	}
	if len(stashes) > 0 {
		err = errors.Join(err, keep("stashes.patch", slices.Concat(show, stashes, elsewhere)...))
	}
	return err
}
