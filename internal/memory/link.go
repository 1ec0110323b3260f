package memory

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

// linksFile is in protected/, since whoever writes it chooses what agents can read.
const linksFile = "protected/links.json"

// Link is a folder outside the Memory that appears as files/NAME.
type Link struct {
	Name string `json:"name"`
	// Dir is absolute, and has no symbolic link in it.
	Dir      string `json:"dir"`
	Writable bool   `json:"writable"`
}

// Path returns where the folder appears.
func (l Link) Path() string { return "files/" + l.Name }

// below returns the part of an item's path that is in the folder, however the link's name is spelled.
func (l Link) below(item string) (rest string, ok bool) {
	inFiles, ok := strings.CutPrefix(item, "files/")
	name, rest, _ := strings.Cut(inFiles, "/")
	return rest, ok && Fold(name) == Fold(l.Name)
}

// Conceal names what no linked folder may hold or be in, besides the Memory
// itself. Until it has been called, none can be reached.
func (m *Memory) Conceal(paths ...string) { m.concealed = append([]string{m.Dir}, paths...) }

// Links returns the linked folders.
func (m *Memory) Links() ([]Link, error) {
	if m.Absent(linksFile) {
		return nil, nil
	}
	links, err := m.links.Get()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return links, err
}

// AddLink links a folder, or changes whether one that is linked can be written.
func (m *Memory) AddLink(l Link) (Link, error) {
	dir, err := filepath.EvalSymlinks(l.Dir)
	if err != nil || !filepath.IsAbs(dir) {
		return l, problem.New(problem.Invalid, "there is no folder at %s; give the whole path of one that exists", l.Dir)
	}
	l.Dir = dir
	if err := m.CheckLink(l); err != nil {
		return l, err
	}
	return l, m.changeLinks(func(links []Link) ([]Link, error) {
		links = slices.DeleteFunc(links, func(other Link) bool { return other.Name == l.Name && other.Dir == l.Dir })
		for _, other := range links {
			if holds(other.Dir, l.Dir) || holds(l.Dir, other.Dir) { // a rule about one path would miss the other
				return nil, problem.New(problem.Conflict, "%s is linked as %s, and a file can have only one path; unlink that first", other.Dir, other.Path())
			}
		}
		if _, err := m.root.Lstat(l.Path()); err == nil || slices.ContainsFunc(links, func(other Link) bool { return Fold(other.Name) == Fold(l.Name) }) {
			return nil, problem.New(problem.Conflict, "%s exists; choose another name with --name", l.Path())
		}
		return append(links, l), nil
	})
}

// RemoveLink forgets a linked folder, given its name, its path in the Memory
// or its own. The folder is not touched.
func (m *Memory) RemoveLink(name string) (removed Link, err error) {
	name = path.Clean(name)
	err = m.changeLinks(func(links []Link) ([]Link, error) {
		i := slices.IndexFunc(links, func(l Link) bool { return name == l.Name || name == l.Path() || name == l.Dir })
		if i < 0 {
			return nil, problem.New(problem.NotFound, "%s is not a linked folder; `satchel memory links` lists them", name)
		}
		removed = links[i]
		return slices.Delete(links, i, i+1), nil
	})
	return removed, err
}

func (m *Memory) changeLinks(change func([]Link) ([]Link, error)) error {
	m.documents.Lock()
	defer m.documents.Unlock()
	links, err := m.Links()
	if err == nil {
		links, err = change(slices.Clone(links))
	}
	if err != nil {
		return err
	}
	return m.links.Hold(func() error { return m.seals.Write(linksFile, links) })
}

// CheckLink returns why a linked folder cannot be used. It runs at each use,
// since the folder, the Memory and the key can all be moved.
func (m *Memory) CheckLink(l Link) error {
	if at, err := ParsePath(l.Path()); err != nil || at.rest != l.Name || strings.Contains(l.Name, "/") || strings.HasPrefix(l.Name, ".") || at.Profile() {
		return problem.New(problem.Invalid, "%q cannot be the name of a linked folder; choose another with --name", l.Name)
	}
	actual, err := filepath.EvalSymlinks(l.Dir)
	if info, _ := os.Stat(actual); err != nil || info == nil || !info.IsDir() || actual != l.Dir || !filepath.IsAbs(actual) {
		return problem.New(problem.NotFound, "the folder for %s is missing, has moved or is not a folder; connect its disk, or link it where it is now", l.Path())
	}
	_, err = os.Lstat(filepath.Join(l.Dir, manifestName))
	if err == nil || m.concealed == nil || slices.ContainsFunc(m.concealed, func(secret string) bool { return holds(l.Dir, secret) || holds(secret, l.Dir) }) {
		return problem.New(problem.NotPermitted, "the folder for %s holds, or is part of, a Memory or the place of its key; link one that has only your notes", l.Path())
	}
	return nil
}

// holds reports whether name is dir or is below it. It compares files and not
// spellings, since a disk may ignore case or be mounted twice.
func holds(dir, name string) bool {
	wanted, err := os.Stat(dir)
	if err != nil {
		return false
	}
	name, _ = filepath.Abs(name) // if that fails, so does the rest
	if actual, err := filepath.EvalSymlinks(name); err == nil {
		name = actual
	}
	for ; ; name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, wanted) {
			return true
		}
		if name == filepath.Dir(name) {
			return false
		}
	}
}

// linkOf returns the linked folder that a path is in, or nil, and the path below it.
func (m *Memory) linkOf(p Path) (*Link, string, error) {
	if !p.Owners() {
		return nil, "", nil
	}
	links, err := m.Links()
	name, rest, _ := strings.Cut(p.rest, "/")
	if i := slices.IndexFunc(links, func(l Link) bool { return l.Name == name }); i >= 0 {
		return &links[i], path.Clean(rest), nil
	}
	return nil, "", err
}

// enterLink is enter for a linked folder. Hidden files are out of reach there:
// they are other programs' settings, hooks and secrets, and not notes.
func (m *Memory) enterLink(l Link, rest string) (*os.Root, error) {
	if err := m.CheckLink(l); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(l.Dir)
	if err != nil {
		return nil, storageError("open", l.Path(), err)
	}
	for name := rest; name != "."; name = path.Dir(name) {
		info, err := root.Lstat(name)
		_, notMemory := root.Lstat(path.Join(name, manifestName))
		if strings.HasPrefix(path.Base(name), ".") || notMemory == nil || err == nil && info.Mode()&fs.ModeSymlink != 0 {
			root.Close()
			return nil, problem.New(problem.NotPermitted, "%s/%s is out of reach: it is hidden, a symbolic link or a Memory", l.Path(), name)
		}
	}
	return root, nil
}

// writable refuses a change in a linked folder that is read-only.
func (m *Memory) writable(p Path) error {
	l, rest, err := m.linkOf(p)
	if l == nil {
		return err
	}
	if !l.Writable {
		return problem.New(problem.NotPermitted, "%s is a linked folder, and is read-only; write elsewhere in files/, or the owner can link it again with --write", l.Path())
	}
	root, err := m.enterLink(*l, rest) // so that history holds no change that cannot be made
	if err != nil {
		return err
	}
	return root.Close()
}

// Locate returns where a path is on this machine, to watch it. It checks
// nothing, so read through the Memory.
func (m *Memory) Locate(p Path) string {
	if l, rest, _ := m.linkOf(p); l != nil {
		return filepath.Join(l.Dir, rest)
	}
	return filepath.Join(m.Dir, p.String())
}

// linkEntry is a linked folder in the listing of files/.
type linkEntry string

func (e linkEntry) Name() string             { return string(e) }
func (linkEntry) IsDir() bool                { return true }
func (linkEntry) Type() fs.FileMode          { return fs.ModeDir }
func (linkEntry) Info() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

// ReadDir lists a directory in order, as agents see it.
func (m *Memory) ReadDir(p Path) ([]fs.DirEntry, error) {
	var entries []fs.DirEntry
	root, rest, err := m.enter(p)
	if err == nil {
		defer root.Close()
		entries, err = fs.ReadDir(root.FS(), rest)
		err = storageError("list", p.String(), err)
	} else if errors.Is(err, fs.ErrNotExist) && p.rest == "." {
		err = nil
	}
	hidden := tempPrefix
	if rest != p.rest {
		hidden = "."
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), hidden) })
	if err != nil || p.String() != "files" {
		return entries, err
	}
	links, err := m.Links()
	for _, l := range links {
		entries = append(slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == l.Name }), linkEntry(l.Name))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
