package store

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/memory"
)

// File is one file of a package.
type File struct {
	Data       []byte
	Executable bool
}

// Tree is a package's files by their paths, with slashes. It has no links, and no folders but those that the paths imply.
type Tree map[string]File

// Names returns the paths in order.
func (t Tree) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Has reports whether there is a file at a path.
func (t Tree) Has(name string) bool {
	_, ok := t[name]
	return ok
}

// Text returns a file as an editor would show it, with \n ending its lines; "" if there is none.
func (t Tree) Text(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(memory.Text(t[name].Data)), "\r\n", "\n"), "\r", "\n")
}

// SetText adds or replaces a file.
func (t Tree) SetText(name, text string) { t[name] = File{Data: []byte(text)} }

// Sub returns the files below a folder, by their paths from it.
func (t Tree) Sub(dir string) Tree {
	if dir == "." {
		return maps.Clone(t)
	}
	sub := Tree{}
	for name, f := range t {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok {
			sub[rest] = f
		}
	}
	return sub
}

// Cut is Sub that also takes those files out of t.
func (t Tree) Cut(dir string) Tree {
	sub := t.Sub(dir)
	for name := range sub {
		delete(t, path.Join(dir, name))
	}
	return sub
}

// Add puts another tree's files in a folder.
func (t Tree) Add(dir string, other Tree) {
	for name, f := range other {
		t[path.Join(dir, name)] = f
	}
}

// Digest names the paths and contents: it is the SHA-256 of what sha256sum prints
// for the files in byte order. Modes are left out, since many archivers lose them.
func (t Tree) Digest() string {
	sum := sha256.New()
	for _, name := range t.Names() {
		fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256(t[name].Data), name)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// Check refuses a tree that some file system could not hold, or would hold as another.
func (t Tree) Check() error {
	seen := make(map[string]string, len(t))
	names := t.Names()
	for _, name := range names {
		if !usable(name) {
			return invalid("the path %q "+unusable+"; rename it", name)
		}
		if other, ok := seen[memory.Fold(name)]; ok {
			return invalid("%q and %q would be one file where case is ignored; rename one", other, name)
		}
		seen[memory.Fold(name)] = name
	}
	for _, name := range names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if other, ok := seen[memory.Fold(dir)]; ok {
				return invalid("%q is both a file and a folder; rename one", other)
			}
		}
	}
	return nil
}

func (f File) mode() fs.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}

// Zip returns the tree as an archive. The same tree always gives the same bytes.
func (t Tree) Zip() ([]byte, error) {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, name := range t.Names() {
		const firstDay = 1<<5 | 1                                                          // 1 January 1980, where a zip's dates begin
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: firstDay} //nolint:staticcheck // Modified would add a field with a time zone
		if slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".zip", ".gz", ".br", ".mp4", ".woff2"}, path.Ext(name)) {
			header.Method = zip.Store
		}
		header.SetMode(t[name].mode())
		w, err := z.CreateHeader(header)
		if err == nil {
			_, err = w.Write(t[name].Data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := z.Close()
	return out.Bytes(), err
}

// Unzip undoes Zip. It has no limits, so it is not for other people's archives.
func Unzip(data []byte) (Tree, error) {
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	t := Tree{}
	for _, f := range z.File {
		r, err := f.Open()
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(r)
		if r.Close(); err != nil {
			return nil, err
		}
		t[f.Name] = File{Data: data, Executable: f.Mode()&0o100 != 0}
	}
	return t, nil
}

// Write makes a new directory that holds the tree, durably, for its owner alone.
func (t Tree) Write(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{filepath.Clean(dir): true}
	var writes errgroup.Group
	writes.SetLimit(runtime.GOMAXPROCS(0))
	for name, file := range t {
		if !made[filepath.Join(dir, path.Dir(name))] {
			err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700))
		}
		for at := filepath.Join(dir, name); !made[at]; at = filepath.Dir(at) {
			made[at] = true
		}
		writes.Go(func() error { return root.WriteFile(name, file.Data, file.mode()&0o700) })
	}
	if err := cmp.Or(err, writes.Wait()); err != nil {
		return err
	}
	return Sync(maps.Keys(made))
}

// Sync makes files and directories durable. Syncs that wait together share the disk's flushes, which matters for a node_modules.
func Sync(paths iter.Seq[string]) error {
	var all errgroup.Group
	all.SetLimit(64)
	for path := range paths {
		all.Go(func() error {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close())
		})
	}
	return all.Wait()
}
