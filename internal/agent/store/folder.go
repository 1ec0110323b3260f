package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// The limits on a package, unpacked.
const (
	DefaultMiB = 256
	MaxFiles   = 20_000
	maxPath    = 900 // with agents/NAME/definition/ before it, still a path that agents may be given
)

// budget is what a package may still hold.
type budget struct {
	of    string
	mib   int64
	bytes int64
	files int
}

func (b *budget) spend(size int64) error {
	if b.files++; b.files > MaxFiles {
		return problem.New(problem.TooLarge, "%s has more than %d files, the limit for a package", plain.Line(b.of), MaxFiles)
	}
	if size < 0 || size > b.mib<<20-b.bytes {
		return problem.New(problem.TooLarge, "%s unpacks to more than %d MiB, the limit for a package; --max-mib raises it", plain.Line(b.of), b.mib)
	}
	b.bytes += size
	return nil
}

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

// unusable follows the name of a file that usable refuses.
const unusable = "cannot be stored: it is over 900 bytes, or has a backslash or what is not text"

func usable(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxPath && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == '\\' })
}

// litter reports whether a name is one that git, macOS or satchel puts among other people's files.
func litter(base string) bool {
	return base == ".git" || base == "__MACOSX" || memory.Litter(base) || strings.HasPrefix(base, ".satchel-tmp-")
}

// Load reads a folder that is the owner's, whatever its size. A link that stays inside it is read as
// what it leads to; skipped names the other links, and whatever else is no file.
func Load(dir string) (t Tree, skipped []string, err error) {
	return load(dir, &budget{of: dir, mib: 1 << 30, files: -1 << 30})
}

func load(dir string, b *budget) (Tree, []string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, unreadable(dir, err)
	}
	defer root.Close()
	l := loader{root: root, budget: b, sizes: map[string]int64{}}
	if err := l.walk(".", false); err != nil {
		return nil, nil, err
	}
	t := make(Tree, len(l.sizes))
	for name, size := range l.sizes { // only now, so that a folder over the limit is refused before any of it is read
		if t[name], err = readFile(root, name, size); err != nil {
			return nil, nil, unreadable(filepath.Join(dir, name), err)
		}
	}
	return t, l.skipped, nil
}

type loader struct {
	root    *os.Root
	budget  *budget
	sizes   map[string]int64
	skipped []string
}

func (l *loader) walk(dir string, linked bool) error {
	entries, err := fs.ReadDir(l.root.FS(), dir)
	if err != nil {
		return unreadable(filepath.Join(l.root.Name(), dir), err)
	}
	for _, entry := range entries {
		if litter(entry.Name()) {
			continue
		}
		name, link := path.Join(dir, entry.Name()), entry.Type()&fs.ModeSymlink != 0
		skip := func(why string) { l.skipped = append(l.skipped, plain.Line(name)+": "+why) }
		switch info, statErr := l.root.Stat(name); {
		case !usable(name):
			skip("its name " + unusable)
		case statErr != nil && link:
			skip("it is a link that leads out of the package, or to nothing")
		case statErr != nil:
			err = unreadable(filepath.Join(l.root.Name(), name), statErr)
		case info.IsDir() && link && (linked || l.holds(info, dir)):
			skip("it is a link to a folder that may lead round in a circle")
		case info.IsDir():
			err = l.walk(name, linked || link)
		case info.Mode().IsRegular():
			l.sizes[name], err = info.Size(), l.budget.spend(info.Size())
		default:
			skip("it is not a file or a folder")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether a folder is dir, or above it.
func (l *loader) holds(folder fs.FileInfo, dir string) bool {
	info, err := l.root.Stat(dir)
	return err == nil && os.SameFile(folder, info) || dir != "." && l.holds(folder, path.Dir(dir))
}

func readFile(root *os.Root, name string, size int64) (File, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return File{}, err
	}
	if info.Size() != size {
		return File{}, errors.New("it changed while it was read")
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	return File{Data: data, Executable: info.Mode()&0o100 != 0}, err
}

func unreadable(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return invalid("cannot read %s: %w", plain.Line(name), err)
}

// Stamp returns a value that changes whenever anything in a folder does. It reads no
// file, and goes by the time of the last change, which unlike the modification time cannot be set back.
func Stamp(dir string) (stamp [sha256.Size]byte, err error) {
	sum := sha256.New()
	err = filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		var s unix.Stat_t
		if err == nil && d.IsDir() && litter(d.Name()) {
			return fs.SkipDir
		}
		if err == nil {
			err = unix.Lstat(name, &s)
		}
		fmt.Fprintln(sum, name, s.Ino, s.Size, s.Ctim.Nano())
		return err
	})
	return [sha256.Size]byte(sum.Sum(nil)), err
}
