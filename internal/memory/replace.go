package memory

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

const stagePrefix = tempPrefix + "restore-"

// Stage makes a directory inside dir for a Memory that is to take its place.
// Being inside, it is on the same disk; and nothing lists it or backs it up.
func Stage(dir string) (string, error) {
	stage, err := os.MkdirTemp(dir, stagePrefix)
	return stage, storageError("write to", dir, err)
}

// DropStages removes every such directory, and so what a restore that was killed left behind.
func DropStages(dir string) {
	entries, _ := os.ReadDir(dir) // they cost only space
	for _, d := range entries {
		if strings.HasPrefix(d.Name(), stagePrefix) {
			os.RemoveAll(filepath.Join(dir, d.Name()))
		}
	}
}

// Vacant reports whether dir is absent, or holds nothing that is anyone's.
func Vacant(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return !slices.ContainsFunc(entries, func(d fs.DirEntry) bool { return !incidental(d.Name()) }), storageError("list", dir, err)
}

// HalfInstalled reports whether a crash stopped Install in dir: the manifest that it moves last is still staged.
func HalfInstalled(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, manifestName))
	staged, _ := fs.Glob(os.DirFS(dir), stagePrefix+"*/"+manifestName) // the pattern is sound
	return errors.Is(err, fs.ErrNotExist) && len(staged) > 0
}

func incidental(name string) bool {
	return name == ".DS_Store" || name == "lost+found" || strings.HasPrefix(name, tempPrefix)
}

// Follows reports whether a copy, archived at a time, is a later state than the
// one at this home. In doubt it is not: this one's revocations then hold.
func (h Home) Follows(other *Memory, archived time.Time) bool {
	m := h.memory
	switch theirs, ours := other.moves(), m.moves(); {
	case h.Retired() != nil: // nothing has happened here since, whatever the clocks say
		return theirs >= ours
	case theirs < ours, theirs == ours && h.Check() == nil:
		return false
	}
	if theirs, ours := (Home{memory: other}).folder().Sequence, h.folder().Sequence; theirs < ours {
		return false
	}
	days, _ := m.Names("protected/audit") // with none, the other cannot know less
	if len(days) == 0 {
		return true
	}
	var last struct {
		At time.Time `json:"occurred_at"`
	}
	return m.LastRecord("protected/audit/"+days[len(days)-1], &last) == nil && archived.After(last.At)
}

// Inherit makes a staged copy obey the purges that were made in m, and gives it
// m's history of linked folders. If the copy's own records are to count, it also
// gets m's receipts and charges that it lacks.
func Inherit(staged, m *Memory, records bool) error {
	if err := staged.repeatPurges(m); err != nil {
		return err
	}
	if err := staged.takeLinkedHistory(m); err != nil || !records {
		return err
	}
	has := map[string]bool{} // by ID, since a receipt moves when it is closed
	err := staged.walk("receipts", func(_ string, d fs.DirEntry) (bool, error) {
		has[d.Name()] = true
		return true, nil
	})
	if err != nil {
		return err
	}
	for _, dir := range []string{"receipts", "protected/spending"} {
		err = errors.Join(err, m.walk(dir, func(name string, d fs.DirEntry) (bool, error) {
			if path.Ext(name) != ".jsonl" || has[d.Name()] {
				return true, nil
			}
			return false, staged.takeLines(m, name)
		}))
	}
	return err
}

// takeLinkedHistory adds from's history of the files in linked folders. A restore
// does not take those files back, and only history says where their text came from.
func (m *Memory) takeLinkedHistory(from *Memory) error {
	links, err := from.Links()
	archived, _ := m.Links() // a list that cannot be read links nothing
	if links = slices.Concat(links, archived); err != nil || len(links) == 0 {
		return err
	}
	linked := func(v Version) bool {
		return slices.ContainsFunc(links, func(l Link) bool { _, ok := l.below(v.Path); return ok })
	}
	var purged traces // m may be the later copy
	digests, err := from.lackedPurges(m)
	if len(digests) > 0 {
		purged, err = from.trace(digests...)
	}
	if err != nil {
		return err
	}
	return from.walk("history", func(name string, d fs.DirEntry) (bool, error) {
		switch depth := strings.Count(name, "/"); {
		case depth < 2:
			return true, nil
		case d.IsDir():
			versions, _, err := ReadLog[Version](from, name+"/log.jsonl")
			if errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			return slices.ContainsFunc(versions, linked) && !slices.ContainsFunc(purged.histories, func(h traced) bool { return h.dir == name }), err
		case depth == 2 || incidental(d.Name()):
			return false, nil
		case d.Name() == "log.jsonl":
			return false, m.takeLines(from, name)
		}
		if _, err := m.root.Lstat(name); err == nil { // a version is named by its content
			return false, nil
		}
		data, err := from.ReadFile(name)
		if err != nil {
			return false, err
		}
		return false, m.WriteFile(name, data)
	})
}

// takeLines adds to a log the lines of from's that it lacks.
func (m *Memory) takeLines(from *Memory, name string) error {
	theirs, err := from.ReadFile(name)
	if err != nil {
		return err
	}
	ours, err := m.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var merged []byte
	has := map[string]bool{}
	for _, text := range [][]byte{ours, theirs} {
		for line := range bytes.Lines(text) {
			if line = bytes.TrimSpace(line); !has[string(line)] {
				has[string(line)], merged = true, append(append(merged, line...), '\n')
			}
		}
	}
	return m.WriteFile(name, merged)
}

// Authority names the directories that say what may be done, and what has been.
func Authority() []string { return []string{"protected", "receipts", "tasks", "vault"} }

// Install moves a staged Memory into dir, and what was there into aside. The
// names in keep stay as they are. If a step fails, those before it are undone.
func Install(stage, dir, aside string, keep ...string) (err error) {
	type rename struct{ from, to string }
	var plan []rename
	add := func(from, to string) error {
		entries, err := os.ReadDir(from)
		for _, d := range entries {
			if name := d.Name(); name != "run" && !incidental(name) && !slices.Contains(keep, name) {
				plan = append(plan, rename{filepath.Join(from, name), filepath.Join(to, name)})
			}
		}
		return storageError("list", from, err)
	}
	if err := errors.Join(add(dir, aside), add(stage, dir)); err != nil {
		return err
	}
	// The manifest leaves first and comes last, so a folder that has one is not a mixture.
	rank := map[string]int{filepath.Join(dir, manifestName): -1, filepath.Join(stage, manifestName): 1}
	slices.SortStableFunc(plan, func(a, b rename) int { return rank[a.from] - rank[b.from] })
	root, err := os.OpenRoot(dir)
	if err != nil {
		return storageError("open", dir, err)
	}
	defer root.Close()
	for i, r := range plan {
		if i == 0 || rank[r.from] != rank[plan[i-1].from] { // a disk keeps renames in order only across a sync
			err = syncDir(root, ".")
		}
		if err == nil {
			err = os.Rename(r.from, r.to)
		}
		if err == nil {
			continue
		}
		err = storageError("move", r.from, err)
		for _, done := range slices.Backward(plan[:i]) {
			if undo := os.Rename(done.to, done.from); undo != nil {
				return problem.New(problem.Damaged, "%w, and the folder could not be put back; what it held is in %s", err, aside)
			}
		}
		return err
	}
	return storageError("write", dir, errors.Join(remove(root, retiredName), root.Chmod(".", 0o700), syncDir(root, ".")))
}
