package auth

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/satchel/satchel/internal/memory"
)

// levelsFile is the one record that takes authority away, so deleting it is an edit too.
const levelsFile = "protected/levels.json"

// recordPatterns match the files that other packages keep and that give
// authority: what may run, where it may reach, and which tools were accepted.
// They are sealed as auth's own are. One that is missing gives none.
func recordPatterns() []string {
	return []string{
		"protected/web.json", "protected/links.json", levelsFile,
		"protected/connections/*.json", "protected/connections/webhooks/*.json", "protected/companies/*.json", "protected/companies/*/standing.json",
		"protected/agents/*/programs.json", "protected/agents/*/tools/*.json", "protected/agents/*/lock.json", "protected/agents/*/type.json",
		"protected/teams.json", "protected/slots.json", "protected/trusted.json", "protected/schedules/*.json",
		"protected/peers/*.json", "protected/channels/*.json", "protected/devices.json", "protected/browsers.json",
	}
}

func isRecord(name string) bool {
	return fs.ValidPath(name) && slices.ContainsFunc(recordPatterns(), func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

func (a *Auth) recordFiles() (names []string) {
	for _, pattern := range recordPatterns() {
		found, _ := fs.Glob(os.DirFS(a.memory.Dir), pattern) // only a bad pattern fails
		names = append(names, slices.DeleteFunc(found, memory.Litter)...)
	}
	if !slices.Contains(names, levelsFile) && a.expected(levelsFile) {
		names = append(names, levelsFile)
	}
	return names
}

// expected reports whether a record's absence is an edit.
func (a *Auth) expected(name string) bool {
	if name != levelsFile {
		return false
	}
	_, err := a.memory.Stat(sealFile(name))
	return err == nil || a.noted(name).serial > 0
}

// Levelled reports whether levels have ever been set. Every read of a file asks,
// so the disk is looked at once: after that, only this process makes seals.
func (a *Auth) Levelled() bool {
	a.levelledOnce.Do(func() { a.levelled.CompareAndSwap(false, a.expected(levelsFile)) })
	return a.levelled.Load()
}

// ReadRecord decodes a sealed file, unless it was changed outside satchel.
func (a *Auth) ReadRecord(name string, value any) error {
	return a.holding(name, func() error {
		text, err := a.memory.ReadFile(name)
		if err == nil || errors.Is(err, fs.ErrNotExist) && a.expected(name) {
			text, err = a.checkSeal(name, text)
		}
		if err != nil {
			return err
		}
		return memory.DecodeJSON(name, text, value)
	})
}

// WatchRecord is ReadRecord for a file that is needed often.
func WatchRecord[T any](a *Auth, name string) *memory.Watched[T] {
	return memory.Watch(a.memory, name, func([]byte) (value T, err error) {
		err = a.ReadRecord(name, &value) // again, since a write may have been under way
		return value, err
	})
}

// WriteRecord replaces a sealed file.
func (a *Auth) WriteRecord(name string, value any) error {
	return a.holding(name, func() error { return a.writeSealed(name, value) })
}

// RemoveRecord removes a sealed file, so that a copy of it and its seal counts for nothing here.
func (a *Auth) RemoveRecord(name string) error {
	return a.holding(name, func() error {
		if s, ok := a.readSeal(name, stamp{}); ok {
			a.note(name, stamp{serial: max(s.serial, a.noted(name).serial) + 1, key: len(a.Audit.keys) - 1})
		}
		return errors.Join(a.memory.Remove(name), a.memory.Remove(sealFile(name)))
	})
}
