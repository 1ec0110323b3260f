package target

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/satchel/satchel/internal/agent/store"
)

// Walk visits the files and links at or below name, and follows no link. Unlike
// fs.WalkDir, it takes names that are not UTF-8. enter may be nil.
func Walk(root *os.Root, name string, enter func(name string) bool, visit func(name string, info fs.FileInfo) error) error {
	if enter != nil && !enter(name) {
		return nil
	}
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular(), info.Mode()&fs.ModeSymlink != 0:
		return visit(name, info)
	case !info.IsDir(): // a socket or a pipe holds nothing
		return nil
	}
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	dir.Close()
	for _, child := range names {
		if err == nil {
			err = Walk(root, filepath.Join(name, child), enter, visit)
		}
	}
	return err
}

// Digest names what a file holds, or where a link leads.
func Digest(root *os.Root, name string, info fs.FileInfo) (string, error) {
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := root.Readlink(name)
		return "-> " + link, err
	}
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// Safe is a directory that takes what would be lost. Each file is read back and
// compared, and counts as saved after Sync. It is made when first needed.
type Safe struct {
	Dir string
	// Paths is each entry of Dir that holds something.
	Paths []string

	// unsynced has the files, and the directories above them.
	unsynced map[string]bool
}

// Copy saves a file of root as part/name. A link becomes a text file, NAME.symlink,
// since it could lead anywhere and a backup takes none that leaves the Memory.
func (s *Safe) Copy(part string, root *os.Root, name string, info fs.FileInfo) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := root.Readlink(name)
		if err != nil {
			return err
		}
		for taken := true; taken; { // by a file of that very name
			name += ".symlink"
			_, err := root.Lstat(name)
			taken = err == nil
		}
		return s.put(part, name, bytes.NewReader([]byte(link+"\n")), 0o600)
	}
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return s.put(part, name, f, info.Mode().Perm()&0o700|0o600)
}

// Write saves text, unless it is empty.
func (s *Safe) Write(part, text string) error {
	if text == "" {
		return nil
	}
	return s.put(part, "", bytes.NewReader([]byte(text)), 0o600)
}

func (s *Safe) put(part, name string, from io.Reader, perm fs.FileMode) error {
	path := filepath.Join(s.Dir, part, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	defer f.Close()
	original, copied := sha256.New(), sha256.New()
	size, err := io.Copy(f, io.TeeReader(from, original))
	if err == nil {
		_, err = io.Copy(copied, io.NewSectionReader(f, 0, size+1))
	}
	if err == nil && !bytes.Equal(original.Sum(nil), copied.Sum(nil)) {
		err = fmt.Errorf("the copy %s differs from its original", path)
	}
	if err != nil {
		return err
	}
	if s.unsynced == nil {
		s.unsynced = map[string]bool{filepath.Dir(filepath.Dir(s.Dir)): true}
	}
	for ; !s.unsynced[path]; path = filepath.Dir(path) {
		s.unsynced[path] = true
	}
	s.Paths = append(s.Paths, filepath.Join(s.Dir, part))
	return nil
}

// Sync makes what was saved durable.
func (s *Safe) Sync() error { return store.Sync(maps.Keys(s.unsynced)) }

// Same reports whether two saved parts have one name, and hold the same.
func Same(a, b string) bool {
	if filepath.Base(a) != filepath.Base(b) {
		return false
	}
	first, errA := digests(a)
	second, errB := digests(b)
	return errA == nil && errB == nil && maps.Equal(first, second)
}

func digests(path string) (map[string]string, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	all := map[string]string{}
	return all, Walk(root, filepath.Base(path), nil, func(name string, info fs.FileInfo) (err error) {
		all[name], err = Digest(root, name, info)
		return err
	})
}
