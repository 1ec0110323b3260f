package memory

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/problem"
)

const maxPath = 1024

// Path is a place that agents may be given: files/, agents/NAME/work/,
// agents/NAME/definition/, slots/, or something below one of them.
type Path struct {
	area string // one of those directories
	rest string // below the area; "." for the area itself
	// forOwner lets it reach what is never disclosed.
	forOwner bool
}

// ParsePath checks a path from the Memory's root. The result has one spelling
// for each place, so that a permission on it means what it says.
func ParsePath(name string) (Path, error) {
	if len(name) > maxPath || strings.ContainsFunc(name, unicode.IsControl) {
		return Path{}, problem.New(problem.Invalid, "a path has at most %d bytes and no control characters", maxPath)
	}
	parts := strings.Split(path.Clean(strings.TrimLeft(name, "/")), "/")
	var depth int
	switch {
	case parts[0] == "files", parts[0] == "slots":
		depth = 1
	case parts[0] == "agents" && len(parts) >= 3 && (parts[2] == "work" || parts[2] == "definition"):
		depth = 3
	}
	if depth == 0 || strings.HasPrefix(parts[len(parts)-1], tempPrefix) {
		return Path{}, problem.New(problem.NotPermitted, "%q is out of reach: paths start with files/, agents/NAME/work/ or agents/NAME/definition/", name)
	}
	return Path{area: path.Join(parts[:depth]...), rest: path.Clean(path.Join(parts[depth:]...))}, nil
}

// Find is ParsePath for a name that somebody typed, and returns it as the disk spells it.
// Files that come from a Mac often have the accents of their names decomposed, and nobody types them so.
func (m *Memory) Find(name string) (Path, error) {
	typed, err := ParsePath(name)
	if err != nil || norm.NFD.IsNormalString(typed.rest) {
		return typed, err
	}
	found := Path{area: typed.area}
	for part := range strings.SplitSeq(typed.rest, "/") {
		decomposed := Path{area: found.area, rest: path.Join(found.rest, norm.NFD.String(part))}
		if found.rest = path.Join(found.rest, part); !m.Has(found) && m.Has(decomposed) {
			found = decomposed
		}
	}
	return found, nil
}

func (p Path) String() string { return path.Join(p.area, p.rest) }

// Owners reports whether the path is among the owner's own files.
func (p Path) Owners() bool { return p.area == "files" }

// ProfilePath returns where the owner's profile is.
func ProfilePath() Path { return Path{area: "files", rest: "profile.md"} }

// Profile reports whether the path is the owner's profile.
func (p Path) Profile() bool { return p.Owners() && Fold(p.rest) == ProfilePath().rest }

// ownOrigin is the origin of what the owner wrote there.
func (p Path) ownOrigin() string {
	if p.Profile() {
		return ProfileOrigin
	}
	return OwnerOrigin
}

// Definition reports whether the path is in an agent's definition.
func (p Path) Definition() bool { return path.Base(p.area) == "definition" }

// enter opens the path's area as a root of its own, so that not even a link
// made while we work can lead to protected/ or vault/. Links inside the area
// are refused too: through one, a file would escape the rules on its real path.
// It returns the path's name in that root.
func (m *Memory) enter(p Path) (root *os.Root, rest string, err error) {
	if err := m.reachable(p); err != nil {
		return nil, "", err
	}
	l, rest, err := m.linkOf(p)
	if l != nil {
		root, err = m.enterLink(*l, rest)
	}
	if l != nil || err != nil {
		return root, rest, err
	}
	for name := p.String(); name != "."; name = path.Dir(name) {
		if info, err := os.Lstat(m.Dir + "/" + name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, "", problem.New(problem.NotPermitted, "%s is a symbolic link, and links are not followed", name)
		}
	}
	root, err = m.root.OpenRoot(p.area)
	return root, p.rest, storageError("open", p.String(), err)
}

// Has reports whether anything is at a path.
func (m *Memory) Has(p Path) bool {
	_, err := os.Lstat(m.Locate(p))
	return p.rest == "." || err == nil
}

// IsDir reports whether a path is a directory.
func (m *Memory) IsDir(p Path) bool {
	info, err := os.Lstat(m.Locate(p))
	return p.rest == "." || err == nil && info.IsDir()
}

// Entry is one item of a listing.
type Entry struct {
	// Path ends with a slash for a directory.
	Path string `json:"path"`
	Size int64  `json:"size,omitzero"`
}

// List returns up to limit entries below a directory that keep accepts, and
// whether there were more.
func (m *Memory) List(p Path, recursive bool, limit int, keep func(name string) bool) (entries []Entry, more bool, err error) {
	if err := m.reachable(p); err != nil {
		return nil, false, err
	}
	start := p
	if info, err := os.Lstat(m.Locate(p)); err == nil && info.Mode().IsRegular() && p.rest != "." {
		start.rest = path.Dir(p.rest) // a file lists itself
	}
	withheld, _ := m.Withheld() // with an error, everything is
	var walk func(dir Path) error
	walk = func(dir Path) error {
		children, err := m.ReadDir(dir)
		for _, d := range children {
			child := Path{area: dir.area, rest: path.Join(dir.rest, d.Name())}
			if start != p && child.rest != p.rest || withheld(child.String()) {
				continue
			}
			if entry := (Entry{Path: child.String()}); keep(entry.Path) {
				if more = len(entries) == limit; more {
					return nil
				}
				if d.IsDir() {
					entry.Path += "/"
				} else if info, err := d.Info(); err == nil {
					entry.Size = info.Size()
				}
				entries = append(entries, entry)
			}
			if d.IsDir() && recursive {
				// A linked folder that is out of reach says why when it is asked for, and hides nothing else.
				err := walk(child)
				if l, _, _ := m.linkOf(child); more || err != nil && l == nil {
					return err
				}
			}
		}
		return err
	}
	err = walk(start)
	return entries, more, err
}
