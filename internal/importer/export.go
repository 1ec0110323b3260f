package importer

import (
	"archive/tar"
	"archive/zip"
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
	"time"

	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const (
	maxEntries = 500_000
	maxBytes   = 256 << 30
	maxDepth   = 3 // of zips in zips
)

// entry is one file of an export.
type entry struct {
	// name is its path in the export. A zip inside is a folder of that name.
	name     string
	size     int64
	modified time.Time
	open     func() (io.ReadCloser, error)
	// disk is its path on this machine, unless it is in an archive.
	disk string

	// wanted says that it will be brought in, and checked that it has been read.
	wanted, checked bool
}

// export is the files of a folder, an archive or a single file.
type export struct {
	ctx context.Context
	// scratch is where archives are unpacked. The system's own place may be in memory.
	scratch string
	// nested opens the zips inside.
	nested bool

	entries []*entry
	links   []string
	bytes   int64
	files   []*os.File
}

func unreadable(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return problem.New(problem.Invalid, "cannot read %s: %w", plain.Line(name), e.Err)
	}
	return problem.New(problem.Invalid, "%s is cut short or damaged (%w); download or export it again", plain.Line(name), err)
}

func (x *export) open(at string) error {
	if !filepath.IsAbs(at) {
		return problem.New(problem.Invalid, "the path %q is not absolute", plain.Line(at))
	}
	info, err := os.Stat(at)
	switch name := filepath.Base(at); {
	case err != nil:
		return unreadable(at, err)
	case info.IsDir():
		err = x.addFolder(at)
	case !info.Mode().IsRegular():
		err = problem.New(problem.Invalid, "%s is not a file or a folder", plain.Line(at))
	case hasExtension(name, ".json"):
		err = x.add(onDisk(name, at, info), 0)
	case hasExtension(name, ".gz", ".tgz"):
		err = x.addTar(onDisk(name, at, info))
	default:
		err = x.addZip(onDisk(name, at, info), "", 1)
	}
	slices.SortStableFunc(x.entries, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	return err
}

func (x *export) close() {
	for _, f := range x.files {
		f.Close()
	}
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

func onDisk(name, disk string, info fs.FileInfo) *entry {
	return &entry{name: name, disk: disk, size: info.Size(), modified: info.ModTime(), open: func() (io.ReadCloser, error) { return os.Open(disk) }}
}

func (x *export) add(e *entry, depth int) error {
	base := path.Base(e.name)
	x.bytes += min(e.size, maxBytes+1)
	switch {
	case x.ctx.Err() != nil:
		return context.Cause(x.ctx)
	case len(x.entries) >= maxEntries || x.bytes > maxBytes || e.size < 0:
		return problem.New(problem.TooLarge, "the export is over the limit of %d files or %d GiB unpacked", maxEntries, maxBytes>>30)
	case memory.Litter(base):
		return nil
	case x.nested && hasExtension(base, ".zip") && !uploaded(e.name) && depth < maxDepth:
		return x.addZip(e, e.name+"/", depth+1)
	}
	x.entries = append(x.entries, e)
	return nil
}

func (x *export) addFolder(dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // a program that still runs there has just removed it
		case err != nil:
			return unreadable(filepath.Join(dir, name), err)
		case info.Mode().IsRegular():
			return x.add(onDisk(name, filepath.Join(dir, name), info), 0)
		case !d.IsDir():
			x.links = append(x.links, name)
		}
		return nil
	})
}

// seekable returns an entry as a file, which stays open until the export is closed.
func (x *export) seekable(e *entry) (*os.File, error) {
	r, err := e.open()
	if err != nil {
		return nil, unreadable(e.name, err)
	}
	if f, ok := r.(*os.File); ok {
		x.files = append(x.files, f)
		return f, nil
	}
	defer r.Close()
	f, err := x.spool()
	if err == nil {
		err = x.copy(f, r, e.name)
	}
	return f, err
}

// spool returns a file with no name, so that not even a kill leaves it behind.
func (x *export) spool() (*os.File, error) {
	f, err := os.CreateTemp(x.scratch, ".satchel-tmp-")
	if err != nil {
		return nil, problem.New(problem.Storage, "cannot unpack the export: %w", err)
	}
	x.files = append(x.files, f)
	return f, os.Remove(f.Name())
}

func (x *export) copy(to *os.File, from io.Reader, name string) error {
	_, err := io.Copy(to, readFunc(func(p []byte) (int, error) {
		if x.ctx.Err() != nil {
			return 0, context.Cause(x.ctx)
		}
		n, err := from.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = unreadable(name, err)
		}
		return n, err
	}))
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = problem.New(problem.Storage, "cannot unpack %s: %w", plain.Line(name), e.Err)
	}
	return err
}

func (x *export) addZip(archive *entry, prefix string, depth int) error {
	f, err := x.seekable(archive)
	if err != nil {
		return err
	}
	z, err := zip.NewReader(f, archive.size)
	if err != nil {
		return unreadable(archive.name, err)
	}
	for _, file := range z.File {
		name, err := store.Inside(archive.name, file.Name)
		switch {
		case err != nil:
		case file.Mode().IsRegular():
			err = x.add(&entry{name: prefix + name, size: int64(file.UncompressedSize64), modified: file.Modified, open: file.Open}, depth)
		case !file.Mode().IsDir():
			x.links = append(x.links, prefix+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addTar reads what `openclaw backup` writes.
func (x *export) addTar(archive *entry) error {
	f, err := x.seekable(archive)
	if err != nil {
		return err
	}
	unpacked, err := x.spool()
	if err != nil {
		return err
	}
	stream, err := gzip.NewReader(f)
	if err != nil {
		return unreadable(archive.name, err)
	}
	for files, end := tar.NewReader(stream), int64(0); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			err = x.copy(unpacked, io.LimitReader(stream, 1<<20), archive.name) // the checksum follows the padding
			return err
		}
		if err != nil {
			return unreadable(archive.name, err)
		}
		name, err := store.Inside(archive.name, header.Name)
		switch start := end; {
		case err != nil:
		case header.Typeflag == tar.TypeReg:
			end += header.Size
			open := func() (io.ReadCloser, error) {
				return io.NopCloser(io.NewSectionReader(unpacked, start, header.Size)), nil
			}
			if err = x.add(&entry{name: name, size: header.Size, modified: header.ModTime, open: open}, maxDepth); err == nil {
				err = x.copy(unpacked, files, archive.name)
			}
		case header.Typeflag != tar.TypeDir:
			x.links = append(x.links, name)
		}
		if err != nil {
			return err
		}
	}
}
