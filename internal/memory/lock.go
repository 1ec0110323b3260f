package memory

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	lockName   = "run/lock"
	socketName = "run/socket"
)

// Lock is the right to write to a Memory. The kernel releases it when the
// process dies, so a crash leaves nothing stale.
type Lock struct{ file *flock.Flock }

// TryLock takes the lock. It returns nil if another process has it.
func (m *Memory) TryLock() (*Lock, error) {
	if err := m.MakeDir("run"); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(m.Dir, lockName))
	locked, err := file.TryLock()
	if !locked {
		return nil, storageError("lock", lockName, err)
	}
	return &Lock{file}, nil
}

// Unlock gives the lock up.
func (l *Lock) Unlock() error { return l.file.Unlock() }

// Announce tells other processes where the holder of the lock listens.
//
// The note is a symbolic link, which is written in one step and takes no disk
// block. Its target has a prefix so that no copying tool follows it.
func (m *Memory) Announce(socket string) error {
	if err := m.root.Remove(socketName); err != nil && !os.IsNotExist(err) {
		return storageError("remove", socketName, err)
	}
	if socket == "" {
		return nil
	}
	return storageError("write", socketName, m.root.Symlink("unix:"+socket, socketName))
}

// Announced returns the socket last announced, or "". Its process may be gone.
func (m *Memory) Announced() string {
	target, _ := m.root.Readlink(socketName)
	return strings.TrimPrefix(target, "unix:")
}
