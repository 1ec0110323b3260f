package memory

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/satchel/satchel/internal/problem"
)

// tempPrefix starts the name of a file that is still being written. One that
// a crash left behind is never listed.
const tempPrefix = ".satchel-tmp-"

// ReadFile returns a file's bytes. An absent file gives fs.ErrNotExist.
func (m *Memory) ReadFile(name string) ([]byte, error) {
	if data, _, ok := m.readDirectly(name); ok {
		return data, nil
	}
	data, err := m.root.ReadFile(name)
	return data, storageError("read", name, err)
}

// open opens a file or directory for reading. One that a root opens also stats each entry that it lists.
func (m *Memory) open(name string) (*os.File, error) {
	if fd, ok := m.openDirectly(name, 0); ok {
		return os.NewFile(uintptr(fd), m.Dir+"/"+name), nil
	}
	return m.root.Open(name)
}

// ReadJSON decodes a file into v. Damage is reported with its line.
func (m *Memory) ReadJSON(name string, v any) error {
	data, err := m.ReadFile(name)
	if err != nil {
		return err
	}
	return DecodeJSON(name, data, v)
}

// DecodeJSON decodes the contents of the file called name into v.
func DecodeJSON(name string, data []byte, v any, options ...json.Options) error {
	data = Text(data)
	err := json.Unmarshal(data, v, options...)
	if err == nil {
		return nil
	}
	var offset int64
	what := "is not valid JSON"
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, what = e.ByteOffset, what+slip(data[min(int(e.ByteOffset), len(data)):])
	} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, what = e.ByteOffset, "holds a value of the wrong kind"
		if e.GoType == reflect.TypeFor[time.Time]() {
			what = "holds a time that is not written like 2027-03-01T09:00:00+01:00"
		} else if errors.Is(e.Err, json.ErrUnknownName) {
			what = "has a member that is not known"
		}
	}
	line := 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n"))
	return problem.New(problem.Damaged, "%s, line %d, %s; correct it or restore it from a backup", name, line, what)
}

// slip names the usual mistakes of a hand edit, by what follows the place of an error. It quotes nothing, since that may be a secret.
func slip(rest []byte) string {
	switch rest = bytes.TrimSpace(rest); {
	case len(rest) == 0:
		return ": it ends too soon"
	case rest[0] == ',':
		return ": it has a comma that no value follows"
	case rest[0] == '/' || rest[0] == '#':
		return ", which has no comments"
	case rest[0] == '`':
		return ": it has the ``` of a Markdown code block"
	}
	return ""
}

// WriteFile replaces a file atomically and durably, making its directory if needed.
func (m *Memory) WriteFile(name string, data []byte) error {
	defer m.changing(name)()
	return storageError("write", name, replace(m.root, name, data, 0o600))
}

// WriteJSON is WriteFile for a value, indented for people to read.
func (m *Memory) WriteJSON(name string, v any) error {
	data, err := json.Marshal(v, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return m.WriteFile(name, append(data, '\n'))
}

// Rename moves a file durably, making the new directory if needed.
func (m *Memory) Rename(from, to string) error {
	defer m.changing(from, to)()
	err := makeDir(m.root, path.Dir(to))
	if err == nil {
		err = m.root.Rename(from, to)
	}
	if err == nil {
		err = errors.Join(syncDir(m.root, path.Dir(to)), syncDir(m.root, path.Dir(from)))
	}
	return storageError("move", from, err)
}

// Remove deletes a file durably. An absent file is not an error.
func (m *Memory) Remove(name string) error {
	defer m.changing(name)()
	return storageError("remove", name, remove(m.root, name))
}

// MakeDir makes a directory and its parents durably.
func (m *Memory) MakeDir(name string) error {
	return storageError("create", name, makeDir(m.root, name))
}

// Stat describes a file.
func (m *Memory) Stat(name string) (fs.FileInfo, error) {
	info, err := m.root.Stat(name)
	return info, storageError("read", name, err)
}

// Absent reports that there is no such file. For one that is usually not there, this is
// one system call, where opening it through the root takes two for each directory.
func (m *Memory) Absent(name string) bool {
	return unix.Faccessat(int(m.top.Fd()), name, unix.F_OK, 0) == unix.ENOENT
}

// Litter reports whether macOS made a file: it leaves one in each folder that it shows,
// and one beside each file that it packs, or copies to a disk such as a USB stick.
func Litter(name string) bool {
	base := path.Base(name)
	return base == ".DS_Store" || strings.HasPrefix(base, "._")
}

// Names lists a directory in order. An absent directory is empty: git and
// some archivers drop empty ones.
func (m *Memory) Names(dir string) ([]string, error) {
	f, err := m.root.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, storageError("list", dir, err)
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, tempPrefix) || Litter(name) })
	slices.Sort(names)
	return names, storageError("list", dir, err)
}

func replace(root *os.Root, name string, data []byte, perm fs.FileMode) error {
	dir := path.Dir(name)
	if err := makeDir(root, dir); err != nil {
		return err
	}
	temp := path.Join(dir, tempPrefix+rand.Text())
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
		return err
	}
	return syncDir(root, dir)
}

func remove(root *os.Root, name string) error {
	err := root.Remove(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncDir(root, path.Dir(name))
}

// makeDir is MkdirAll that also syncs each parent it adds an entry to.
func makeDir(root *os.Root, dir string) error {
	if _, err := root.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == "." {
		return err
	}
	if err := makeDir(root, path.Dir(dir)); err != nil {
		return err
	}
	if err := root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(root, path.Dir(dir))
}

func syncDir(root *os.Root, dir string) error {
	f, err := root.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// storageError words a file system error for the owner. It keeps only the
// system's reason, since the rest holds paths of this machine.
func storageError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return problem.New(problem.Storage, "cannot %s %s: the disk is full (%w); free some space and try again", verb, name, err)
	case errors.Is(err, fs.ErrNotExist):
		return problem.New(problem.NotFound, "cannot %s %s: %w", verb, name, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return problem.New(problem.Storage, "cannot %s %s: %w; check who owns it and its permissions", verb, name, err)
	}
	return problem.New(problem.Storage, "cannot %s %s: %w", verb, name, err)
}
