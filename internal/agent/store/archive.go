package store

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Inside returns the clean form of an entry's name, and refuses one that leaves its archive.
func Inside(archive, name string) (string, error) {
	clean := path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if !filepath.IsLocal(clean) || strings.HasPrefix(clean[1:], ":/") {
		return "", invalid("%s has the entry %q, whose path leaves the archive", plain.Line(archive), plain.Start(name, 200))
	}
	return clean, nil
}

// unpacker writes an archive's entries into an empty folder.
type unpacker struct {
	ctx     context.Context
	archive string
	root    *os.Root
	budget  *budget
	// links are made last, so that nothing is written through one.
	links [][2]string
}

// unpack reports whether a file is an archive, by its first bytes, and if so unpacks it.
func unpack(ctx context.Context, f *os.File, size int64, dir string, b *budget) (bool, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	u := &unpacker{ctx: ctx, archive: plain.Line(filepath.Base(f.Name())), root: root, budget: b}
	stream := bufio.NewReader(f)
	switch start, _ := stream.Peek(512); { // a short file is no tar
	case bytes.HasPrefix(start, []byte("PK")):
		err = u.zip(f, size)
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		err = u.gzip(stream)
	case len(start) == 512 && bytes.HasPrefix(start[257:], []byte("ustar")):
		err = u.tar(stream)
	default:
		return false, nil
	}
	if err != nil {
		return true, err
	}
	return true, u.link()
}

func (u *unpacker) damaged(err error) error {
	return invalid("%s is cut short or damaged (%w); download it again", u.archive, err)
}

func (u *unpacker) zip(f *os.File, size int64) error {
	z, err := zip.NewReader(f, size)
	if err != nil {
		return u.damaged(err)
	}
	// The reader fails an entry that is longer than it says, so a bomb is refused before anything is written.
	ahead := *u.budget
	for _, entry := range z.File {
		if entry.Mode().IsDir() {
			continue
		}
		if err := ahead.spend(int64(entry.UncompressedSize64)); err != nil {
			return err
		}
	}
	for _, entry := range z.File {
		r, err := entry.Open()
		if err != nil {
			return u.damaged(err)
		}
		var target []byte
		if entry.Mode()&fs.ModeSymlink != 0 {
			target, _ = io.ReadAll(io.LimitReader(r, maxPath)) // one that is cut leads to nothing
		}
		err = u.add(entry.Name, entry.Mode(), int64(entry.UncompressedSize64), string(target), r)
		if r.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) gzip(from io.Reader) error {
	stream, err := gzip.NewReader(from)
	if err != nil {
		return u.damaged(err)
	}
	if err := u.tar(stream); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(stream, 1<<20)); err != nil { // the checksum follows the padding
		return u.damaged(err)
	}
	return nil
}

func (u *unpacker) tar(from io.Reader) error {
	// Headers can be a bomb too, so the whole stream has a limit: the files, and 4 KiB for each entry.
	entries := tar.NewReader(io.LimitReader(from, u.budget.mib<<20+2*MaxFiles<<12))
	for count := 0; ; count++ {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return u.damaged(err)
		case count > 2*MaxFiles:
			return problem.New(problem.TooLarge, "%s has more than %d files and folders, twice the limit of files in a package", u.archive, 2*MaxFiles)
		case h.Typeflag == tar.TypeLink:
			return invalid("%s has the entry %q, which is a hard link; pack it with a copy of the file", u.archive, plain.Start(h.Name, 200))
		case h.Typeflag != tar.TypeXGlobalHeader: // git archive starts with one
			err = u.add(h.Name, h.FileInfo().Mode(), h.Size, h.Linkname, entries)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) add(given string, mode fs.FileMode, size int64, target string, from io.Reader) error {
	name, err := Inside(u.archive, given)
	if err == nil {
		err = context.Cause(u.ctx)
	}
	if err != nil || mode.IsDir() || strings.HasSuffix(given, `\`) {
		return err
	}
	if err := u.budget.spend(size); err != nil || slices.ContainsFunc(strings.Split(name, "/"), litter) {
		return err
	}
	switch {
	case !usable(name):
		return invalid("%s has the entry %q, whose name "+unusable, u.archive, plain.Start(given, 200))
	case mode&fs.ModeSymlink != 0:
		u.links = append(u.links, [2]string{name, target})
		return u.contained(name, target)
	case !mode.IsRegular():
		return invalid("%s has the entry %q, which is not a file or a folder", u.archive, name)
	}
	if err := u.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return u.clash(name, err)
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|mode&0o100)
	if err != nil {
		return u.clash(name, err)
	}
	_, err = io.Copy(f, from)
	if _, writing := errors.AsType[*fs.PathError](err); err != nil && !writing {
		err = u.damaged(err)
	}
	return errors.Join(err, f.Close())
}

func (u *unpacker) clash(name string, err error) error {
	return invalid("%s has the entry %q twice, or it cannot be unpacked (%w)", u.archive, name, errors.Unwrap(err))
}

func (u *unpacker) contained(name, target string) error {
	if path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return u.escapes(name)
	}
	return nil
}

func (u *unpacker) escapes(name string) error {
	return invalid("%s has the entry %q, which is a link that leaves the archive", u.archive, name)
}

func (u *unpacker) link() error {
	for _, l := range u.links {
		if err := errors.Join(u.root.MkdirAll(path.Dir(l[0]), 0o700), u.root.Symlink(l[1], l[0])); err != nil {
			return u.clash(l[0], &fs.PathError{Err: fs.ErrExist})
		}
	}
	for _, l := range u.links { // one link can lead out by way of another
		if _, err := u.root.Stat(l[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return u.escapes(l[0])
		}
	}
	return nil
}
