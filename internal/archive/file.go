package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// File is an archive on its way to the disk. It has its name only once it is whole.
type File struct {
	name string
	temp *os.File
}

// Create starts the file of an archive of m. It refuses a place inside m, and
// will replace only an earlier archive of the same Memory.
func Create(name string, m *memory.Memory) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "cannot write %s: %w", name, err)
	}
	if inside, err := filepath.Rel(m.Dir, dir); err == nil && filepath.IsLocal(inside) {
		return nil, problem.New(problem.Invalid, "%s is inside the Memory, and would be lost with it; choose a place outside", name)
	}
	if info, err := os.Lstat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && headerOf(name).MemoryID != m.ID) {
		return nil, problem.New(problem.Conflict, "%s exists, and is not an archive of this Memory; choose another name", name)
	}
	f := &File{name: name}
	f.temp, err = os.CreateTemp(dir, ".satchel-tmp-")
	if err != nil {
		return nil, f.failed(err)
	}
	return f, nil
}

// headerOf returns the zero Header for a file that is not an archive.
func headerOf(name string) (h Header) {
	f, err := os.Open(name)
	if err != nil {
		return h
	}
	defer f.Close()
	unpacked, err := gzip.NewReader(f)
	if err != nil {
		return h
	}
	entries := tar.NewReader(unpacked)
	if first, err := entries.Next(); err == nil && first.Name == headerName {
		_ = json.UnmarshalRead(io.LimitReader(entries, maxOwn), &h)
	}
	return h
}

func (f *File) failed(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok { // its path is the temporary one
		err = e.Err
	}
	if err != nil {
		return problem.New(problem.Storage, "cannot write %s: %w", f.name, err)
	}
	return nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.temp.Write(p)
	return n, f.failed(err)
}

// Fill writes a stream from Write to the disk, and verifies it on the way.
func (f *File) Fill(ctx context.Context, from io.Reader, progress Progress) (Summary, error) {
	summary, err := Verify(ctx, io.TeeReader(from, f), progress)
	if err == nil {
		err = f.failed(f.temp.Sync())
	}
	return summary, err
}

// Publish gives a filled file its name. After an error it does not have it.
func (f *File) Publish() error {
	err := f.temp.Close()
	if err == nil {
		err = os.Rename(f.temp.Name(), f.name)
	}
	if err != nil {
		return f.failed(err)
	}
	if dir, err := os.Open(filepath.Dir(f.name)); err == nil {
		_ = dir.Sync() // some shared and removable disks cannot
		dir.Close()
	}
	return nil
}

// Discard removes a file unless it was published.
func (f *File) Discard() {
	f.temp.Close()
	_ = os.Remove(f.temp.Name()) // it has gone if it was
}
