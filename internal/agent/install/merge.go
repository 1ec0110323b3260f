package install

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/satchel/satchel/internal/agent/store"
)

// maxDiff is the largest file whose lines are compared.
const maxDiff = 1 << 20

// FileChange is how one file differs.
type FileChange struct {
	Path string `json:"path"`
	// Change is added, changed or removed.
	Change string `json:"change"`
	// Diff is a unified diff, unless the file is large or is not text.
	Diff string `json:"diff,omitzero"`
}

func isText(f store.File) bool {
	return len(f.Data) <= maxDiff && utf8.Valid(f.Data) && !bytes.Contains(f.Data, []byte{0})
}

func same(a, b store.Tree, name string) bool {
	return a.Has(name) == b.Has(name) && bytes.Equal(a[name].Data, b[name].Data)
}

func allNames(trees ...store.Tree) []string {
	all := store.Tree{}
	for _, t := range trees {
		maps.Copy(all, t)
	}
	return all.Names()
}

func compare(before, after store.Tree) (changes []FileChange) {
	for _, name := range allNames(before, after) {
		c := FileChange{Path: name, Change: "changed"}
		switch {
		case same(before, after, name):
			continue
		case !before.Has(name):
			c.Change = "added"
		case !after.Has(name):
			c.Change = "removed"
		}
		if isText(before[name]) && isText(after[name]) {
			_, hunks, _ := strings.Cut(string(diff.Diff("a", before[name].Data, "b", after[name].Data)), "+++ b\n")
			c.Diff = hunks
		}
		changes = append(changes, c)
	}
	return changes
}

// What to do with a file that the owner and the author have both changed, in the same lines.
const (
	Mine   = "mine"
	Theirs = "theirs"
)

// merged is a new release with the owner's edits.
type merged struct {
	files store.Tree
	// kept names the files whose edits are in files. Of those in conflicts, it has the side that was chosen.
	kept, conflicts []string
}

// merge applies to mine what has changed from base to theirs.
func (p *Packages) merge(ctx context.Context, base, mine, theirs store.Tree, choice string) merged {
	m := merged{files: store.Tree{}}
	for _, name := range allNames(base, mine, theirs) {
		from := theirs
		switch {
		case same(base, mine, name) || same(mine, theirs, name):
		case same(base, theirs, name):
			from, m.kept = mine, append(m.kept, name)
		default:
			if both, ok := p.mergeLines(ctx, name, base, mine, theirs); ok {
				from, m.kept = both, append(m.kept, name)
			} else if m.conflicts = append(m.conflicts, name); choice != Theirs {
				from = mine
			}
		}
		if from.Has(name) {
			m.files[name] = from[name]
		}
	}
	return m
}

// mergeLines joins edits to different lines of a text. Without git, any two edits to one file conflict.
func (p *Packages) mergeLines(ctx context.Context, name string, base, mine, theirs store.Tree) (store.Tree, bool) {
	sides := []store.Tree{mine, base, theirs}
	if slices.ContainsFunc(sides, func(t store.Tree) bool { return !t.Has(name) || !isText(t[name]) }) {
		return nil, false
	}
	dir, err := p.scratch()
	if err != nil {
		return nil, false
	}
	defer os.RemoveAll(dir)
	files := []string{"mine", "base", "theirs"}
	for i, t := range sides { // as text, since an editor that changes the line ends has not edited every line
		if os.WriteFile(filepath.Join(dir, files[i]), []byte(t.Text(name)), 0o600) != nil {
			return nil, false
		}
	}
	data, err := store.RunGit(ctx, dir, append([]string{"merge-file", "--stdout"}, files...)...)
	return store.Tree{name: {Data: data, Executable: theirs[name].Executable}}, err == nil
}
