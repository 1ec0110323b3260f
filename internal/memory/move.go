package memory

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/satchel/satchel/internal/problem"
)

const (
	// movesName counts the moves that led to a folder. A machine lets each count arrive once.
	movesName = "protected/moves.json"
	// retiredName marks the folder that a Memory moved away from. No archive holds it.
	retiredName = "run/retired"
)

func (m *Memory) moves() (n uint64) {
	_ = m.ReadJSON(movesName, &n) // without it, the Memory has never moved
	return n
}

// Depart counts a move of the live copy, before its archive is written.
func (h Home) Depart() error {
	if err := h.Check(); err != nil {
		return err
	}
	return h.memory.WriteJSON(movesName, max(h.record().Moves, h.memory.moves())+1)
}

// Retire ends the use of this copy, until it is claimed again.
func (h Home) Retire() error {
	if err := h.Pause(); err != nil {
		return err
	}
	return h.memory.WriteJSON(retiredName, time.Now().UTC())
}

// Retired returns an error if the Memory has moved away from this folder.
func (h Home) Retired() error {
	if _, err := h.memory.root.Lstat(retiredName); err != nil {
		return nil
	}
	return problem.New(problem.NotPermitted, "this Memory has moved away, and this folder is retired; use it where you restored it, or if the move's archive was never restored, run `satchel home claim`")
}

// Arrive makes a copy that came in a move's archive the live one. It does not,
// and returns false, if this machine has seen that move or anything later.
func (h Home) Arrive() (live bool, err error) {
	if err := MakeOutside(filepath.Dir(h.file)); err != nil {
		return false, storageError("write", h.file, err)
	}
	lock := flock.New(h.file + ".lock") // two restores of one archive hold different folders
	if err := lock.Lock(); err != nil {
		return false, storageError("lock", h.file, err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if seen := h.record(); h.memory.moves() <= seen.Moves || h.folder().Sequence < seen.Sequence {
		return false, nil
	}
	return true, h.Claim()
}

// Vacate makes sure that a copy of m which is put in dir will not be live
// merely because an earlier copy there was. dir is as Memory.Dir would have it.
func (m *Memory) Vacate(state, dir string) error {
	return (&Memory{ID: m.ID, Dir: dir}).Home(state).Pause()
}
