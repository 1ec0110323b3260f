package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/memory"
)

// head is this machine's note of the newest record that is on the disk. A chain
// alone cannot show that its end was cut off.
//
// It is written in place after the log's own sync, and never synced. So a crash
// or a full disk can leave it behind the log, which proves less, but never ahead.
type head struct {
	path string // "" if none is kept
	file *os.File
	link
	// since is how long the log was when this machine first saw it.
	since int64
}

// headOf keeps one head for each copy of a Memory, since copies grow apart.
func headOf(m *memory.Memory, stateDir string) head {
	place := sha256.Sum256([]byte(m.Dir))
	return head{path: filepath.Join(stateDir, "audit", fmt.Sprintf("%s-%x", m.ID, place[:8]))}
}

// read returns the zero link if there is no head, as on a new machine.
func (h *head) read() link {
	var l link
	var since int64
	text, _ := os.ReadFile(h.path)
	if _, err := fmt.Sscanf(string(text), "%d %s %d\n", &l.seq, &l.mac, &since); err == nil && len(l.mac) == macLength && l.seq >= h.seq {
		h.link, h.since = l, since
	}
	return h.link
}

// advance fails in silence, since the record is safe. Verify tells of a head that is behind.
func (h *head) advance(l link) {
	if h.path == "" || l.seq <= h.seq {
		return
	}
	h.link = l
	if h.file == nil {
		open := func() (*os.File, error) { return os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE, 0o600) }
		file, err := open()
		if errors.Is(err, fs.ErrNotExist) && memory.MakeOutside(filepath.Dir(h.path)) == nil {
			file, err = open()
		}
		if err != nil {
			return
		}
		h.file = file
	}
	_, _ = h.file.WriteAt(fmt.Appendf(nil, "%19d %s %19d\n", l.seq, l.mac, h.since), 0)
}

func (h *head) close() {
	if h.file != nil {
		h.file.Close()
		h.file = nil
	}
}
