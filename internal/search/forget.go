package search

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Forget removes files, conversations' logs or whole directories from the index,
// and leaves none of their text there, not even that of earlier versions or of
// copies that have since been changed, renamed or deleted. If it cannot do that
// and keep the rest, it deletes the index.
//
// No search begins until then, unless nil, has returned. The next one indexes
// the items again if they are still there and not withheld.
func (x *Index) Forget(items []string, then func() error) error {
	x.interrupt()
	defer x.leave()
	defer x.Outdated()
	dir := storeDir(x.config.Memory)
	if !sealed(dir) || x.forget(items) != nil {
		_ = x.release() // it is no longer the index
		if err := discard(dir); err != nil {
			return problem.New(problem.Storage, "cannot delete the search index (%w); check that you can write in cache/", err)
		}
	}
	if then == nil {
		return nil
	}
	return then()
}

func (x *Index) forget(items []string) error {
	withheld, err := x.config.Withheld()
	if err != nil {
		return err
	}
	var folded []string
	for _, item := range items {
		folded = append(folded, memory.Fold(clean(item)))
	}
	gone := func(name string) bool {
		return withheld(name) || slices.ContainsFunc(folded, func(item string) bool { return within(memory.Fold(name), item) })
	}
	return x.use(func() error {
		x.known.close()
		defer func() { x.known = nil }() // the next search finds the files that this passes over
		u := updater{Index: x, ctx: context.Background(), isWithheld: gone, forgetting: true}
		if err := u.run(); err != nil {
			return err
		}
		return x.store.scrub(gone)
	})
}

// scrub drops sources, and then copies what is left to a new file. Deleted
// words stay in FTS5's segments until those are merged, and deleted rows in the
// unused parts of pages.
func (s *store) scrub(gone func(path string) bool) error {
	err := s.drop(s.byID, func(src *source) bool { return gone(src.path) })
	if err == nil {
		err = errors.Join(s.exec("INSERT INTO words (words) VALUES ('optimize')"), s.finish()) // only the copy need reach the disk
	}
	if err != nil {
		return err
	}
	// Such as a copy that a crash cut short, or that a program which syncs folders made.
	strays, err := os.ReadDir(s.dir)
	for _, stray := range strays {
		if name := filepath.Join(s.dir, stray.Name()); name != indexFile(s.dir) && name != sealFile(s.dir) {
			err = errors.Join(err, os.RemoveAll(name))
		}
	}
	copied := indexFile(s.dir) + ".new"
	if err = errors.Join(err, os.WriteFile(copied, nil, 0o600)); err == nil {
		_, err = s.db.Exec("VACUUM INTO ?", copied)
	}
	if err == nil { // without the last, a power cut could bring the old file back
		err = errors.Join(s.db.Close(), os.Rename(copied, indexFile(s.dir)), flush(s.dir))
	}
	if err != nil {
		return failed(err)
	}
	return errors.Join(s.connect(), s.seal())
}
