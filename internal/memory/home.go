package memory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/problem"
)

// sequenceName counts the outside actions that a folder knows of.
const sequenceName = "receipts/sequence.json"

// Home is this machine's record of which copy of a Memory is the live one. It
// is outside the folder, so neither a copy of the folder nor an older backup
// put in its place is live: either could do one thing a second time.
type Home struct {
	memory *Memory
	file   string
}

type homeRecord struct {
	Dir      string `json:"dir"`
	Sequence uint64 `json:"sequence"`
	// Moves is the highest count of moves of any copy that has been live here.
	Moves uint64 `json:"moves,omitzero"`
}

// Home returns the record kept in the directory state.
func (m *Memory) Home(state string) Home {
	return Home{memory: m, file: filepath.Join(state, "homes", m.ID)}
}

func (h Home) folder() homeRecord {
	r := homeRecord{Dir: h.memory.Dir}
	_ = h.memory.ReadJSON(sequenceName, &r.Sequence) // without it, the folder knows of none
	return r
}

func (h Home) record() (r homeRecord) {
	data, _ := os.ReadFile(h.file)
	if json.Unmarshal(data, &r) != nil { // without it, no copy is live
		return homeRecord{}
	}
	return r
}

func (h Home) write(r homeRecord) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return WriteOutside(h.file, append(data, '\n'))
}

// Check returns an error unless this copy is the live one, which alone may act outside.
func (h Home) Check() error {
	switch live := h.record(); {
	case live.Dir != h.memory.Dir:
		return problem.New(problem.NotPermitted, "this Memory was copied, restored or moved here, so its outside actions are paused; if no other copy is in use, run `satchel home claim`")
	case h.folder().Sequence < live.Sequence:
		return problem.New(problem.NotPermitted, "this Memory is older than the one that last acted from here, and lacks some receipts, so its outside actions are paused; to go on with it, run `satchel home claim`")
	}
	return nil
}

// Advance counts an outside action before it is sent. The folder's count goes
// first, so that a crash in between does not leave it behind.
func (h Home) Advance() error {
	h.memory.sequence.Lock()
	defer h.memory.sequence.Unlock()
	if err := h.Check(); err != nil {
		return err
	}
	if err := h.memory.WriteJSON(sequenceName, h.folder().Sequence+1); err != nil {
		return err
	}
	next := h.folder()
	next.Moves = h.record().Moves
	return h.write(next)
}

// Claim makes this copy the live one on this machine, even if it was retired.
func (h Home) Claim() error {
	next := h.folder()
	next.Moves = max(h.record().Moves, h.memory.moves())
	if err := h.memory.Remove(retiredName); err != nil {
		return err
	}
	return h.write(next)
}

// Pause makes sure that this copy is not the live one. Any other stays as it is.
func (h Home) Pause() error {
	live := h.record()
	if live.Dir != h.memory.Dir {
		return nil
	}
	live.Dir = ""
	return h.write(live)
}

// WriteOutside is WriteFile for the few files that belong outside any Memory.
func WriteOutside(file string, data []byte) error {
	if err := MakeOutside(filepath.Dir(file)); err != nil {
		return storageError("write", file, err)
	}
	root, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return storageError("write", file, err)
	}
	return storageError("write", file, errors.Join(replace(root, filepath.Base(file), data, 0o600), root.Close()))
}

// MakeOutside is os.MkdirAll for a private directory that must outlast a power cut.
func MakeOutside(dir string) error {
	dir = filepath.Clean(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := MakeOutside(filepath.Dir(dir)); err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return makeDir(parent, filepath.Base(dir))
}
