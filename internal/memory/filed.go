package memory

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
)

// IDs returns the IDs with a prefix that name files with an ending in a directory, oldest first.
func (m *Memory) IDs(dir, prefix, ending string) (ids []string, err error) {
	names, err := m.Names(dir)
	for _, name := range names {
		if stem, ok := strings.CutSuffix(name, ending); ok && id.Valid(prefix, stem) {
			ids = append(ids, stem)
		}
	}
	return ids, err
}

// Filed yields the IDs in a directory's YYYY-MM folders, newest first, and an error for each that
// cannot be listed. It lists a month only when it gets there, so a page costs the same in any year.
func (m *Memory) Filed(dir, prefix, ending string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		months, err := m.Names(dir)
		if err != nil && !yield("", err) {
			return
		}
		for _, month := range slices.Backward(months) {
			if _, notMonth := time.Parse("2006-01", month); notMonth != nil {
				continue
			}
			ids, err := m.IDs(dir+"/"+month, prefix, ending)
			if err != nil && !yield("", err) {
				return
			}
			for _, each := range slices.Backward(ids) {
				if !yield(each, nil) {
					return
				}
			}
		}
	}
}
