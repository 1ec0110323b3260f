package memory

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	lockName   = "run/lock"
	socketName = "run/socket"
)

// Lock is the right to write to a Memory. The kernel releases it when the
// process dies, so a crash leaves nothing stale.
type Lock struct{ file, folder *flock.Flock }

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
	// People delete a lock's file when they take it for stale. The folder stays,
	// but on a network disk its lock is not seen from another machine.
	folder := m.folderLock()
	if locked, err := folder.TryLock(); !locked {
		return nil, storageError("lock", m.Dir, errors.Join(err, file.Unlock()))
	}
	return &Lock{file, folder}, nil
}

func (m *Memory) folderLock() *flock.Flock { return flock.New(m.Dir, flock.SetFlag(os.O_RDONLY)) }

// Unlock gives the lock up.
func (l *Lock) Unlock() error { return errors.Join(l.folder.Unlock(), l.file.Unlock()) }

// Announce tells other processes where the holder of the lock listens; "" says
// that it does not. The note is not synced, since it dies with the process.
func (m *Memory) Announce(socket string) error {
	if socket != "" {
		return storageError("write", socketName, m.root.WriteFile(socketName, []byte(socket), 0o600))
	}
	if err := m.root.Remove(socketName); !os.IsNotExist(err) {
		return storageError("remove", socketName, err)
	}
	return nil
}

// Announced returns the socket last announced, or "". Its process may be gone.
func (m *Memory) Announced() string {
	socket, _ := m.root.ReadFile(socketName)
	return string(socket)
}
