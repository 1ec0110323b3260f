package target

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/sandbox"
)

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
	if how, _ := s.Sandbox.Mechanism(true); how == "Landlock" && s.Common != "" {
		p.Declared.Read = append(p.Declared.Read, s.included(filepath.Join(s.Common, "config"), nil)...)
	}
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
		for section, line := range configLines(file) {
			if bearsOnWork(section) {
				kept.WriteString(line)
			}
		}
	}
	return kept.String() + "[core]\nexcludesFile = /dev/null\n" // the owner's cannot be read either
}

func bearsOnWork(section string) bool {
	return slices.Contains(strings.Fields("core filter index feature checkout init merge rebase safe user author committer"), section)
}

// configLines yields each line of a configuration file with the name of its section, which is "" before the first.
func configLines(file string) iter.Seq2[string, string] {
	return func(yield func(section, line string) bool) {
		section := ""
		for line := range strings.Lines(strings.TrimPrefix(readPlain(file), "\ufeff") + "\n") {
			if header, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
				section = strings.ToLower(header[:max(0, strings.IndexAny(header, `]. "`))])
			}
			if !yield(section, line) {
				return
			}
		}
	}
}

func includes(section string) bool { return section == "include" || section == "includeif" }

// included adds to found the files that a configuration includes, as far as git may read them. Git passes over
// one that bubblewrap hides, and stops at one that Landlock refuses. An instance may have named
// any file there, so it must be in the repository's checkout, or hold nothing that ownSettings would leave out.
func (s Site) included(file string, found []string) []string {
	for section, line := range configLines(file) {
		key, value, _ := strings.Cut(line[strings.Index(line, "]")+1:], "=")
		if !includes(section) || !strings.EqualFold(strings.TrimSpace(key), "path") {
			continue
		}
		named := from(filepath.Dir(file), strings.Trim(strings.TrimSpace(value), `"`))
		actual, _ := filepath.EvalSymlinks(named) // git passes over one that is absent, as it is in the program's own ~
		if info, err := os.Lstat(actual); err == nil && info.Mode().IsRegular() && !slices.Contains(found, actual) && (strings.HasPrefix(actual, s.Repo+"/") || harmless(actual)) {
			found = s.included(actual, append(found, actual))
		}
	}
	return found
}

func harmless(file string) bool {
	for section, line := range configLines(file) {
		if line = strings.TrimSpace(line); !bearsOnWork(section) && !includes(section) && line != "" && line[0] != '#' && line[0] != ';' {
			return false
		}
	}
	return true
}
