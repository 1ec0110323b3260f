package memory

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

// Receive creates a file of any size and kind. History gets its origins and no
// version, so its bytes are stored a second time only if an agent changes it.
func (m *Memory) Receive(p Path, from io.Reader, by Author) error {
	temp := "run/" + tempPrefix + rand.Text() // what a kill leaves is then in no backup
	f, err := m.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return storageError("write", p.String(), err)
	}
	defer func() { _ = m.root.Remove(temp) }() // it is gone if all went well
	if _, err = io.Copy(f, from); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return storageError("write", p.String(), err)
	}

	m.documents.Lock()
	defer m.documents.Unlock()
	if err := m.MakeDir(p.area); err != nil {
		return err
	}
	root, rest, err := m.enter(p)
	if err != nil {
		return err
	}
	defer root.Close()
	if rest != p.rest {
		return problem.New(problem.Conflict, "%s is in a linked folder; link that under another name", p)
	}
	if _, err := root.Lstat(p.rest); !errors.Is(err, fs.ErrNotExist) {
		return problem.New(problem.Conflict, "%s exists, or its folder is a file", p)
	}
	record := Version{Path: p.String(), Change: Written, At: time.Now().UTC(), Actor: by.Actor, Origins: by.Origins}
	if err := errors.Join(m.Append(historyDir(p)+"log.jsonl", record), m.recordDirectories(p, Written, by)); err != nil {
		return err
	}
	return m.Rename(temp, p.String())
}
