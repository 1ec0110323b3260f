// Package memory is the owner's folder: its lock, atomic files, synced logs,
// and documents with their history. docs/memory-format.md specifies what it
// writes.
//
// There are two ways in. satchel's own packages keep their records with
// WriteFile and Log, anywhere in the folder. Agents go through Document, which
// reaches only files/ and agents/, and leaves a version behind at each change.
//
// Opening reads one small file, whatever the size of the folder. Only the
// process that holds the lock may write.
package memory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// Format is the version of the folder's layout that this build writes.
const Format = 1

const manifestName = "satchel.json"

// IndexDir is where the search index is.
const IndexDir = "cache/search"

type manifest struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

// Memory is an open folder.
type Memory struct {
	// ID stays the same in every copy of the folder.
	ID string
	// Dir is the folder's absolute path, with links resolved.
	Dir string
	// BeforeChange, unless nil, hears of each change to a file just before it is made.
	BeforeChange func(name string)
	// Unindex, unless nil, takes items out of the search index, and calls then before anything is indexed again.
	// Without it, a purge deletes the index.
	Unindex func(items []string, then func() error) error

	root *os.Root
	// top is the same folder, for the system calls that a root does not offer.
	top *os.File
	// documents orders changes to documents, so that a version check and the
	// write that depends on it are one step.
	documents sync.Mutex
	// sequence orders changes to the count of outside actions.
	sequence sync.Mutex

	snapshots snapshots
	levels    levels
	seals     Seals

	links *Watched[[]Link]
	// concealed is what no linked folder may reach.
	concealed []string
}

// Open opens the Memory in dir, without locking it.
func Open(dir string) (*Memory, error) {
	if _, err := os.Stat(filepath.Join(dir, manifestName)); errors.Is(err, fs.ErrNotExist) {
		if HalfInstalled(dir) {
			return nil, problem.New(problem.NotConfigured, "a restore into %s has not finished; if it was cut short, run it again", dir)
		}
		return nil, problem.New(problem.NotConfigured, "there is no Memory at %s; run `satchel init`, or name yours with --memory", dir)
	}
	m, err := openRoot(dir)
	if err != nil {
		return nil, err
	}
	var man manifest
	switch err = m.ReadJSON(manifestName, &man); {
	case err != nil:
	case man.Format > Format:
		err = problem.New(problem.NotConfigured, "this Memory has format %d, and this satchel reads up to format %d; upgrade satchel", man.Format, Format)
	case man.Format < 1 || !id.Valid("mem", man.ID):
		err = problem.New(problem.Damaged, "%s lacks a valid format or id; restore it from a backup", manifestName)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.ID = man.ID
	return m, nil
}

func openRoot(dir string) (*Memory, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return nil, storageError("open", dir, err)
	}
	root, err := os.OpenRoot(abs)
	if err != nil {
		return nil, storageError("open", dir, err)
	}
	top, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(storageError("open", dir, err), root.Close())
	}
	m := &Memory{Dir: abs, root: root, top: top}
	m.seals = Seals{Read: m.ReadJSON, Write: m.WriteJSON, Levelled: func() bool { return false }}
	m.links = Watch(m, linksFile, func([]byte) (links []Link, err error) {
		err = m.seals.Read(linksFile, &links)
		return links, err
	})
	return m, nil
}

// Close releases the folder's handles.
func (m *Memory) Close() error { return errors.Join(m.top.Close(), m.root.Close()) }
