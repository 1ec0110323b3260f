package memory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// draftName is the manifest until the folder is whole. It is written first and renamed
// last, which tells a folder that was never finished from a Memory that lost its manifest.
const draftName = manifestName + ".new"

// Create makes a Memory in dir, which must be vacant or Unfinished. fill writes its
// first contents. If that fails, dir is left vacant.
func Create(dir string, fill func(*Memory) error) (*Memory, error) {
	if err := MakeOutside(dir); err != nil {
		return nil, storageError("create", dir, err)
	}
	m, err := openRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := m.create(fill); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Unfinished reports whether dir holds what Create began, and nothing that anyone has added.
func Unfinished(dir string) bool {
	first := append(Authority(), draftName, ".gitignore", "preferences.yaml", "agents", "conversations", "files", "history", "run")
	entries, err := os.ReadDir(dir)
	drafted := false
	for _, d := range entries {
		if !incidental(d.Name()) && !slices.Contains(first, d.Name()) {
			return false
		}
		drafted = drafted || d.Name() == draftName
	}
	unused, _ := Vacant(filepath.Join(dir, "files")) // one that cannot be listed cannot be cleared either
	return err == nil && drafted && unused
}

func (m *Memory) create(fill func(*Memory) error) error {
	lock := m.folderLock()
	if locked, err := lock.TryLock(); err != nil {
		return storageError("lock", m.Dir, err)
	} else if !locked && m.Absent(manifestName) { // claim refuses a Memory that is in use
		return problem.New(problem.Conflict, "another command is making a Memory in %s; wait for it, or choose another folder with --memory", m.Dir)
	}
	defer func() { _ = lock.Unlock() }() // the process's end would do it too
	if err := m.claim(); err != nil {
		return err
	}
	m.ID = id.New("mem")
	if err := m.populate(fill); err != nil {
		return errors.Join(err, m.clear())
	}
	return nil
}

// claim leaves the folder vacant and private, or refuses it.
func (m *Memory) claim() error {
	switch vacant, err := Vacant(m.Dir); {
	case err != nil:
		return err
	case !m.Absent(manifestName):
		return problem.New(problem.Conflict, "%s is already a Memory; choose another folder with --memory", m.Dir)
	case !vacant && !Unfinished(m.Dir):
		return problem.New(problem.Conflict, "%s is not an empty folder; choose another with --memory", m.Dir)
	}
	return errors.Join(m.clear(), storageError("protect", m.Dir, os.Chmod(m.Dir, 0o700)))
}

// clear removes what populate wrote. The draft goes last, so that a crash here leaves the folder Unfinished.
func (m *Memory) clear() error {
	names, err := m.Names(".")
	if names = slices.DeleteFunc(names, incidental); len(names) == 0 {
		return err
	}
	for _, name := range names {
		if name != draftName {
			err = errors.Join(err, m.root.RemoveAll(name))
		}
	}
	if err == nil {
		err = syncDir(m.root, ".")
	}
	if err != nil {
		return storageError("empty", m.Dir, err)
	}
	return m.Remove(draftName)
}

func (m *Memory) populate(fill func(*Memory) error) error {
	if err := m.WriteJSON(draftName, manifest{Format: Format, ID: m.ID}); err != nil {
		return err
	}
	for _, dir := range []string{"run", "files", "conversations", "receipts", "history"} {
		if err := m.MakeDir(dir); err != nil {
			return err
		}
	}
	if err := m.WriteFile(".gitignore", []byte("/vault/\n/run/\n/cache/\n")); err != nil {
		return err
	}
	if err := fill(m); err != nil {
		return err
	}
	return m.Rename(draftName, manifestName)
}
