package target

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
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
