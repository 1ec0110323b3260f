package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/problem"
)

// concurrentSyncs is how many files wait for the disk at once. They share its flushes.
const concurrentSyncs = 64

type unpacker struct {
	root *os.Root
	dirs map[string]bool
	// links are made last, so that nothing is written through one, however the disk folds names.
	links   map[string]string
	syncing errgroup.Group
}

// Unpack is Verify that also writes the Memory into an empty directory, durably.
// After an error, what is there must be thrown away.
func Unpack(ctx context.Context, from io.Reader, dir string, progress Progress) (Summary, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Summary{}, unpackError(err)
	}
	defer root.Close()
	u := &unpacker{root: root, dirs: map[string]bool{".": true}, links: map[string]string{}}
	u.syncing.SetLimit(concurrentSyncs)
	summary, err := read(ctx, from, progress, u)
	if err == nil {
		err = unpackError(u.finish())
	}
	return summary, errors.Join(err, unpackError(u.syncing.Wait()))
}

func unpackError(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return problem.New(problem.Storage, "cannot unpack the archive: %w; two of its names are the same on this disk, which may ignore case", err)
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot unpack the archive: %w", err)
	}
	return nil
}

func (u *unpacker) makeDir(dir string) error {
	if u.dirs[dir] {
		return nil
	}
	for above := dir; !u.dirs[above]; above = path.Dir(above) {
		u.dirs[above] = true
	}
	return unpackError(u.root.MkdirAll(dir, 0o700))
}

func (u *unpacker) add(name string, h *tar.Header, fill func(io.Writer) error) error {
	if h.Typeflag == tar.TypeDir {
		return u.makeDir(name)
	}
	if err := u.makeDir(path.Dir(name)); err != nil {
		return err
	}
	if h.Typeflag == tar.TypeSymlink {
		u.links[name] = h.Linkname
		return nil
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode)&0o755|0o400)
	if err != nil {
		return unpackError(err)
	}
	if err := fill(f); err != nil {
		f.Close()
		return err
	}
	u.syncing.Go(func() error { return errors.Join(u.root.Chtimes(name, h.ModTime, h.ModTime), f.Sync(), f.Close()) })
	return nil
}

func (u *unpacker) finish() error {
	for _, name := range slices.Sorted(maps.Keys(u.links)) {
		if err := u.root.Symlink(u.links[name], name); err != nil {
			return err
		}
	}
	for dir := range u.dirs {
		u.syncing.Go(func() error {
			f, err := u.root.Open(dir)
			if err != nil {
				return err
			}
			defer f.Close()
			return f.Sync()
		})
	}
	return nil
}
