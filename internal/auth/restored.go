package auth

import (
	"errors"
	"io/fs"
	"os"
)

// ForgetEarlierCopy drops this machine's notes of the audit log and the seals
// of an earlier copy in the same folder. The owner has put another in its place,
// which those notes would take for a forgery. Call it before any other method.
func (a *Auth) ForgetEarlierCopy() (err error) {
	notes := []string{a.Audit.head.path}
	for _, name := range append(sealedFiles(), a.recordFiles()...) {
		notes = append(notes, a.noteFile(name))
	}
	for _, note := range notes {
		if failed := os.Remove(note); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
