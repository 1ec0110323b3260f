package target

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/sandbox"
)

// git may run whatever an instance has put in the repository, since not all that a configuration
// can name can be turned off. So it never has the network, and never both the owner's files and a place
// to write: it either looks or changes. Both directories are named, since the tree's own files could name others.
func (s Site) git(ctx context.Context, p sandbox.Program, gitDir, input string, args []string) (string, error) {
	var out bytes.Buffer
	p.Command = append([]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "--no-optional-locks", "--git-dir", gitDir, "--work-tree", p.Dir}, args...)
	p.Waived = true // where nothing confines it, only an instance that could read the key has been here
	err := s.Sandbox.Run(ctx, p, input, &out)
	return out.String(), err
}

// look runs git on the worktree. It can read what a harness can, for the owner's settings may be anywhere, and change nothing.
func (s Site) look(ctx context.Context, admin, input string, args ...string) (string, error) {
	dir := filepath.Join(s.Home, "work")
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		dir = admin
	}
	return s.git(ctx, sandbox.Program{Dir: dir, Env: s.Env, Declared: &sandbox.Declared{Read: []string{"/"}}, ReadOnly: []string{dir}, Hidden: s.Hidden}, admin, input, args)
}

// change runs git with those directories to write, and nothing else to read but the system's programs.
func (s Site) change(ctx context.Context, gitDir string, open []string, input string, args ...string) error {
	p := sandbox.Program{Dir: gitDir, Open: open, Declared: &sandbox.Declared{}, Env: []string{"GIT_LFS_SKIP_DOWNLOAD_ERRORS=1"}}
	remove, err := s.Configure(&p)
	if err != nil {
		return err
	}
	defer remove()
	_, err = s.git(ctx, p, gitDir, input, args)
	return err
}

// Configure lets git work in a program whose access is declared, with a copy of the owner's settings that lasts until remove.
func (s Site) Configure(p *sandbox.Program) (remove func(), err error) {
	f, err := os.CreateTemp("", "satchel-git-")
	if err != nil {
		return nil, err
	}
	_, err = f.WriteString(ownSettings(s.Env))
	path, unresolved := filepath.EvalSymlinks(f.Name())
	if err = errors.Join(err, unresolved, f.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(f.Name()))
	}
	p.Declared.Read, p.Declared.Programs = append(p.Declared.Read, path), append(p.Declared.Programs, "git-lfs")
	p.Env = append(p.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+path)
	return func() { _ = os.Remove(path) }, nil // it is among the temporary files
}

// ownSettings returns the sections of the owner's git configuration that bear on files and commits.
// The others may hold tokens, or include a file that cannot be read, which under Landlock stops git.
func ownSettings(env []string) string {
	home := sandbox.Getenv(env, "HOME")
	files := []string{"/etc/gitconfig", cmp.Or(sandbox.Getenv(env, "XDG_CONFIG_HOME"), home+"/.config") + "/git/config", home + "/.gitconfig"}
	if named := sandbox.Getenv(env, "GIT_CONFIG_GLOBAL"); named != "" {
		files = append(files[:1], named)
	}
	var kept strings.Builder
	fmt.Fprintf(&kept, "[checkout]\nworkers = %d\n", min(4, runtime.GOMAXPROCS(0))) // first, so that the owner's choice wins
	for _, file := range files {
		file, _ = filepath.EvalSymlinks(file) // one that is absent is empty
		wanted := false
		for line := range strings.Lines(strings.TrimPrefix(readPlain(file), "\ufeff") + "\n") {
			if header, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
				section := strings.ToLower(header[:max(0, strings.IndexAny(header, `]. "`))])
				wanted = slices.Contains(strings.Fields("core filter index feature checkout init merge rebase safe user author committer"), section)
			}
			if wanted {
				kept.WriteString(line)
			}
		}
	}
	return kept.String() + "[core]\nexcludesFile = /dev/null\n" // the owner's cannot be read either
}

// withoutFilters returns a site whose git runs no filter, since one could pass an edit off as no change. It reports whether there are any.
func (s Site) withoutFilters(ctx context.Context, admin string) (_ Site, found bool, err error) {
	names, err := s.look(ctx, admin, "", "config", "-z", "--name-only", "--list")
	s.Env = slices.Clone(s.Env)
	n := 0
	for name := range strings.SplitSeq(names, "\x00") {
		if strings.HasPrefix(name, "filter.") { // -c would cut a name at its first =
			s.Env = append(s.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", n))
			n++
		}
	}
	s.Env = append(s.Env, fmt.Sprint("GIT_CONFIG_COUNT=", n))
	return s, n > 0, err
}
