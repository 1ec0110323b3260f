package memory

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Watched is a file and its parsed form. Get notices when the owner has edited
// the file, at the cost of one stat.
type Watched[T any] struct {
	memory *Memory
	name   string
	path   string
	parse  func([]byte) (T, error)

	mu    sync.Mutex
	info  fs.FileInfo
	value T
}

// Watch returns a Watched that has read nothing yet.
func Watch[T any](m *Memory, name string, parse func([]byte) (T, error)) *Watched[T] {
	return &Watched[T]{memory: m, name: name, path: filepath.Join(m.Dir, name), parse: parse}
}

// Get returns the file as it is now. Callers share the value and must not change it.
func (w *Watched[T]) Get() (T, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.get()
}

func (w *Watched[T]) get() (value T, err error) {
	info, err := os.Stat(w.path)
	if err != nil {
		return value, storageError("read", w.name, err)
	}
	if w.info != nil && os.SameFile(info, w.info) && info.Size() == w.info.Size() && info.ModTime().Equal(w.info.ModTime()) {
		return w.value, nil
	}
	data, err := w.memory.ReadFile(w.name)
	if err != nil {
		return value, err
	}
	if value, err = w.parse(data); err == nil {
		w.info, w.value = info, value
	}
	return value, err
}

// Update calls write with the current value. write replaces the file; no Get
// or other Update runs meanwhile.
func (w *Watched[T]) Update(write func(T) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	value, err := w.get()
	if err != nil {
		return err
	}
	w.info = nil
	return write(value)
}

// Hold is Update for a file that may not parse.
func (w *Watched[T]) Hold(work func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.info = nil
	return work()
}

// WatchJSON is Watch for a JSON file.
func WatchJSON[T any](m *Memory, name string) *Watched[T] {
	return Watch(m, name, func(data []byte) (value T, err error) {
		err = DecodeJSON(name, data, &value)
		return value, err
	})
}
