package target

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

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
			common, err := commonDir(top, own)
			if err != nil {
				return Target{}, err
			}
			return Target{Mode: mode, Repo: top, Tree: top, Common: common, Place: placeName(cmp.Or(origin(common), strings.TrimSuffix(common, "/.git")))}, nil
		}
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil { // to go on would give an instance the repository around this one
			return Target{}, problem.New(problem.NotPermitted, "%s/.git leads to no repository; mend or remove it, or use --work workspace", top)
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

// commonDir returns the git directory that a tree shares with its repository's others. An instance is given it
// to write, and an earlier one may have written the files that lead there. So outside the tree, it must lead back.
func commonDir(tree, own string) (string, error) {
	same := func(a, b string) bool {
		actual, err := filepath.EvalSymlinks(a)
		return err == nil && actual == b
	}
	if shared := pointer(own, "commondir", ""); shared != "" {
		if common := repositoryOf(own); !same(shared, common) {
			return "", problem.New(problem.NotPermitted, "%s/commondir leads to %s, where git would not have it lead; if you did not write that file, an instance may have, so look at it and remove it", own, shared)
		} else if same(filepath.Dir(pointer(own, "gitdir", "")), tree) {
			return common, nil
		}
	} else if named := cmp.Or(setting(own, "config.worktree", "core", "worktree"), setting(own, "config", "core", "worktree")); strings.HasPrefix(own, tree+"/") || named != "" && same(from(own, named), tree) {
		return own, nil
	}
	return "", problem.New(problem.NotPermitted, "%s/.git leads to %s, which does not name that tree as its own, so an instance may have changed it; if it is right, "+
		"run `git worktree repair` there for a worktree, or else `git config core.worktree %[1]s`", tree, own)
}

// repositoryOf returns the git directory that has admin among its worktrees, or "".
func repositoryOf(admin string) string {
	common := filepath.Dir(filepath.Dir(admin))
	if _, err := os.Stat(filepath.Join(common, "objects")); err != nil || filepath.Base(filepath.Dir(admin)) != "worktrees" || readPlain(filepath.Join(common, "HEAD")) == "" {
		return ""
	}
	return common
}

// pointer returns the path that one of git's small files holds, or "".
func pointer(dir, name, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimSpace(readPlain(filepath.Join(dir, name))), prefix)
	if !ok || path == "" {
		return ""
	}
	return from(dir, path)
}

func from(dir, path string) string {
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

// setting returns a value of a configuration file, as git itself writes one, or "".
func setting(dir, file, section, key string) string {
	_, text, _ := strings.Cut(readPlain(filepath.Join(dir, file)), "["+section+"]")
	text, _, _ = strings.Cut(text, "\n[")
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == key {
			return strings.Trim(strings.TrimSpace(value), `"`)
		}
	}
	return ""
}

// origin returns the host and path of the remote called origin, however it is
// reached, so that knowledge finds a clone of the repository on another machine.
func origin(common string) string {
	url := setting(common, "config", `remote "origin"`, "url")
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	if url = url[strings.LastIndex(url, "@")+1:]; strings.HasPrefix(url, ".") { // it says nothing without the repository's own path
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.Replace(url, ":", "/", 1), "/"), ".git")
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
