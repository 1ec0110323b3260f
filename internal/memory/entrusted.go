package memory

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// entrustedFile maps each path that a program could write to the origins of what it might have put there.
const entrustedFile = "history/entrusted.json"

// Entrust records, before a program gets to write at some paths, what it may
// hold. A program writes round history, so without this, outside text that it
// saved would read back as the owner's own.
func (m *Memory) Entrust(paths []string, origins Origins) error {
	if len(paths) == 0 {
		return nil
	}
	m.documents.Lock()
	defer m.documents.Unlock()
	all := map[string]Origins{}
	if err := m.ReadJSON(entrustedFile, &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	changed := all == nil
	if changed {
		all = map[string]Origins{}
	}
	for _, path := range paths {
		if next := all[path].With(origins...); !slices.Equal(next, all[path]) {
			all[path], changed = next, true
		}
	}
	if !changed {
		return nil
	}
	return m.WriteJSON(entrustedFile, all)
}

// unrecorded returns the origins of bytes that satchel did not write: the
// owner did, or a program that was entrusted with that path.
func (m *Memory) unrecorded(p Path) Origins { return m.entrusted(p).With(p.ownOrigin()) }

// entrusted returns the origins of whatever programs may have put at a path.
func (m *Memory) entrusted(p Path) (origins Origins) {
	if m.Absent(entrustedFile) {
		return nil
	}
	var all map[string]Origins
	if err := m.ReadJSON(entrustedFile, &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return origins.With(UnknownOrigin)
	}
	for path, more := range all {
		if strings.HasPrefix(Fold(p.String())+"/", Fold(path)+"/") {
			origins = origins.With(more...)
		}
	}
	return origins
}
