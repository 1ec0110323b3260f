package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/memory"
)

// file is a file of a definition, parsed again only when it has changed. Unlike
// memory.Watched it follows no link, since a definition may be anyone's.
type file[T any] struct {
	info  fs.FileInfo
	value T
	err   error
}

func (f *file[T]) get(m *memory.Memory, name string, parse func(text string) (T, error)) (T, error) {
	info, err := os.Lstat(filepath.Join(m.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		*f = file[T]{}
		return f.value, fs.ErrNotExist
	}
	if err == nil && unchanged(f.info, info) {
		return f.value, f.err
	}
	*f = file[T]{}
	d, err := readDocument(m, name)
	if err != nil {
		return f.value, err
	}
	f.info = info
	f.value, f.err = parse(d.Text)
	return f.value, f.err
}

func unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// readDocument returns a text file with \n for whatever ends its lines.
func readDocument(m *memory.Memory, name string) (memory.Document, error) {
	at, err := memory.ParsePath(name)
	if err != nil {
		return memory.Document{}, err
	}
	d, err := m.Read(at)
	d.Text = strings.ReplaceAll(strings.ReplaceAll(d.Text, "\r\n", "\n"), "\r", "\n")
	return d, err
}
