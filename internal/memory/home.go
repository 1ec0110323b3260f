package memory

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/problem"
)

// Home is this machine's record of which copy of a Memory is the live one. It
// is outside the folder, so a copy of the folder is not live: two copies that
// both acted could do one thing twice.
type Home struct {
	memory *Memory
	state  string
}

// Home returns the record kept in the directory state.
func (m *Memory) Home(state string) Home { return Home{memory: m, state: state} }

func (h Home) name() string { return "homes/" + h.memory.ID }

// Check returns an error unless this copy is the live one, which alone may act outside.
func (h Home) Check() error {
	if dir, _ := os.ReadFile(filepath.Join(h.state, h.name())); string(dir) != h.memory.Dir+"\n" {
		return problem.New(problem.NotPermitted, "this Memory was copied or moved here, so its outside actions are paused; if no other copy is in use, run `satchel home claim`")
	}
	return nil
}

// Claim makes this copy the live one on this machine.
func (h Home) Claim() error {
	return WriteOutside(filepath.Join(h.state, h.name()), []byte(h.memory.Dir+"\n"))
}

// WriteOutside is WriteFile for the few files that belong outside any Memory.
func WriteOutside(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return storageError("write", file, err)
	}
	root, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return storageError("write", file, err)
	}
	return storageError("write", file, errors.Join(replace(root, filepath.Base(file), data, 0o600), root.Close()))
}
