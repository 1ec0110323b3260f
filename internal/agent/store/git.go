package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// fetchTime bounds a fetch from a server that stalls.
const fetchTime = 10 * time.Minute

// RunGit runs git with none of the owner's or the system's settings, so with no filter, hook or monitor of theirs.
func RunGit(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return runGit(ctx, dir, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}, args...)
}

func runGit(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false", "-c", "gc.auto=0"}, args...)...)
	// Started from a git hook, satchel would inherit the variables that point git at that repository.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_SS") && !strings.HasPrefix(v, "GIT_CONFIG_GLOBAL")
	})
	cmd.Dir, cmd.Env = dir, slices.Concat(inherited, env, []string{"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "LC_ALL=C"})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that ssh cannot prompt, and ends with git
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, problem.New(problem.NotConfigured, "this needs the program git; install it")
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = cmp.Or(context.Cause(ctx), error(problem.New(problem.NotFound, "%s (%w)", plain.Brief(string(bytes.TrimSpace(exit.Stderr)), 400), err)))
	}
	return out, err
}

// checkOut fills an empty folder with one commit's files, and sets the source's Commit.
func checkOut(ctx context.Context, s *Source, dir string, b budget, settings []string) (skipped []string, err error) {
	if _, err := RunGit(ctx, dir, "init", "--quiet", "--template="); err != nil {
		return nil, err
	}
	if s.Commit, err = fetch(ctx, *s, dir, b, settings); err != nil {
		return nil, problem.New(problem.From(err).Code, "cannot fetch %s: %w", plain.Line(s.String()), err)
	}
	listing, err := RunGit(ctx, dir, "ls-tree", "-r", "-l", "-z", s.Commit)
	if err != nil {
		return nil, err
	}
	// All of it is checked out if that is within the limits, since a package may refer to what is around it.
	whole, take, found := b, ".", false
	for entry := range strings.SplitSeq(strings.TrimSuffix(string(listing), "\x00"), "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) != 4 {
			continue
		}
		size, _ := strconv.ParseInt(fields[3], 10, 64) // a submodule has none
		if whole.spend(size) != nil {
			take = s.Subfolder
		}
		if s.Subfolder != "" && !strings.HasPrefix(name+"/", s.Subfolder+"/") {
			continue
		}
		if found = true; fields[1] == "commit" {
			skipped = append(skipped, plain.Line(name)+": it is a git submodule, which is not fetched")
		}
		if err := b.spend(size); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, problem.New(problem.NotFound, "%s has no files at commit %.12s", plain.Line(s.String()), s.Commit)
	}
	_, err = RunGit(ctx, dir, "checkout", "--quiet", s.Commit, "--", take)
	return skipped, err
}

// fetch keeps the owner's settings, which hold their credential helpers and proxies.
func fetch(ctx context.Context, s Source, dir string, b budget, settings []string) (commit string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTime, problem.New(problem.Cancelled, "it took more than %v", fetchTime))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go watch(ctx, dir, 4*b.mib, stop)
	get := func(args ...string) error {
		_, err := runGit(ctx, dir, nil, slices.Concat(settings, []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args)...)
		return err
	}
	name := "FETCH_HEAD"
	err = get("--depth=1", "--", s.Location, cmp.Or(s.Revision, "HEAD"))
	if err != nil && strings.Contains(err.Error(), "does not support shallow") { // a repository that is served as plain files
		err = get("--", s.Location, cmp.Or(s.Revision, "HEAD"))
	}
	if err != nil && s.Revision != "" && strings.Trim(s.Revision, "0123456789abcdef") == "" { // a short commit can only be looked for among them all
		name, err = s.Revision, get("--", s.Location, "refs/heads/*:refs/remotes/source/*", "refs/tags/*:refs/tags/*")
	}
	if err != nil {
		return "", err
	}
	out, err := RunGit(ctx, dir, "rev-parse", "--verify", name+"^{commit}")
	return string(bytes.TrimSpace(out)), err
}

// watch stops a fetch that outgrows its limit, since git has none of its own.
func watch(ctx context.Context, dir string, mib int64, stop context.CancelCauseFunc) {
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		var size int64
		_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error { // files come and go meanwhile
			if err == nil {
				if info, err := d.Info(); err == nil {
					size += info.Size()
				}
			}
			return nil
		})
		if size > mib<<20 {
			stop(problem.New(problem.TooLarge, "the download is over %d MiB, four times the limit for a package; --max-mib raises it", mib))
		}
	}
}
