package toolbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/satchel/satchel/internal/desk/definition"
)

// file is a data file of the definition, read again when it has been replaced.
// While it cannot be read its tool fails, since old data could be wrong data.
type file[T any] struct {
	definition *definition.Definition
	name       string
	read       func() (T, error)

	mu    sync.Mutex
	info  os.FileInfo
	value T
	err   error
}

func (f *file[T]) get() (none T, err error) {
	info, err := os.Stat(filepath.Join(f.definition.Dir, f.name)) // it is read that refuses a link out of the folder
	if err != nil {
		_, why := f.definition.Path(f.name)
		return none, cmp.Or(why, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.info == nil || !os.SameFile(f.info, info) || f.info.Size() != info.Size() || !f.info.ModTime().Equal(info.ModTime()) || f.info.Mode() != info.Mode() {
		f.info = info
		f.value, f.err = f.read()
		if _, unread := errors.AsType[*os.PathError](f.err); unread { // a lack of descriptors, or a wrong owner, passes with no change to the file
			f.info = nil
		}
	}
	return f.value, f.err
}
