package memory

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Item is a file, directory or link of a snapshot.
type Item struct {
	Name string
	// Info has the size that a file had. A log may have grown since.
	Info fs.FileInfo
	// File is open if it is a regular file.
	File *os.File
	// Link is the target of a symbolic link.
	Link string
}

// snapshots lets the folder be read as it was at one instant, while work goes
// on. satchel only replaces files or appends to them, so a file that is opened
// and measured before its first change keeps what it held.
type snapshots struct {
	// changing is held for reading by each change, so that none straddles the instant.
	changing sync.RWMutex
	running  []*snapshot
}

type snapshot struct {
	mu sync.Mutex
	// reached is the name that was read last, in its parts, since the walk is in the order of those.
	reached []string
	// kept holds what has changed before it was read.
	kept map[string]opened
}

type opened struct {
	Item
	err error
}

// changing comes before any change to the named files. Call done after it.
func (m *Memory) changing(names ...string) (done func()) {
	if m.BeforeChange != nil {
		m.BeforeChange(names[0])
	}
	m.snapshots.changing.RLock()
	for _, s := range m.snapshots.running {
		s.mu.Lock()
		for _, name := range names {
			if _, kept := s.kept[name]; !kept && slices.Compare(strings.Split(name, "/"), s.reached) > 0 && lasting(name) {
				s.kept[name] = m.openItem(name)
			}
		}
		s.mu.Unlock()
	}
	return m.snapshots.changing.RUnlock
}

// lasting reports whether a name is part of the Memory, and not of this machine's use of it.
func lasting(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top != "run" && top != "cache" && !strings.HasPrefix(path.Base(name), tempPrefix)
}

func (m *Memory) openItem(name string) (o opened) {
	o.Name = name
	switch o.Info, o.err = m.root.Lstat(name); {
	case o.err != nil:
	case o.Info.Mode().IsRegular():
		if o.File, o.err = m.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); o.err == nil {
			o.Info, o.err = o.File.Stat()
		}
	case o.Info.Mode()&fs.ModeSymlink != 0:
		o.Link, o.err = m.root.Readlink(name)
	}
	return o
}

// Snapshot shows all but run/ and cache/, as a power cut at the time of the call
// would have left it. It holds no writer up. Only the holder of the lock can
// make one, and what the owner edits meanwhile is shown as it is found.
func (m *Memory) Snapshot(show func(Item) error) error {
	s := &snapshot{kept: map[string]opened{}}
	m.snapshots.changing.Lock()
	m.snapshots.running = append(m.snapshots.running, s)
	m.snapshots.changing.Unlock()

	visit := func(name string) error {
		s.mu.Lock()
		o, kept := s.kept[name]
		if !kept {
			o = m.openItem(name)
		}
		delete(s.kept, name)
		s.reached = strings.Split(name, "/")
		s.mu.Unlock()
		defer o.File.Close()
		if errors.Is(o.err, fs.ErrNotExist) {
			return nil
		}
		if o.err != nil {
			return storageError("read", name, o.err)
		}
		return show(o.Item)
	}
	err := m.walk(".", func(name string, _ fs.DirEntry) (bool, error) {
		if !lasting(name) {
			return false, nil
		}
		return true, visit(name)
	})

	m.snapshots.changing.Lock()
	m.snapshots.running = slices.DeleteFunc(m.snapshots.running, func(other *snapshot) bool { return other == s })
	m.snapshots.changing.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.kept)) { // removed or renamed before the walk came to them
		if err == nil {
			err = visit(name)
		} else {
			s.kept[name].File.Close()
		}
	}
	return err
}

// walk visits what is below dir, in order, and enters a directory if visit says
// so. Unlike fs.WalkDir, it takes names that are not UTF-8, and a directory that has gone.
func (m *Memory) walk(dir string, visit func(name string, d fs.DirEntry) (enter bool, err error)) error {
	f, err := m.open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return storageError("list", dir, err)
	}
	entries, err := f.ReadDir(-1)
	if f.Close(); err != nil {
		return storageError("list", dir, err)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, d := range entries {
		name := path.Join(dir, d.Name())
		enter, err := visit(name, d)
		if err == nil && enter && d.IsDir() {
			err = m.walk(name, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
