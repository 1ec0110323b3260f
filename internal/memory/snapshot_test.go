package memory

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestASnapshotShowsOneInstant(t *testing.T) {
	m := newMemory(t)
	for _, name := range []string{"files/a", "files/replaced", "files/removed", "y/x", "y-z", "z/open", "cache/index", "run/lock"} {
		ok(t, m.WriteFile(name, []byte("old")))
	}
	byHand(t, m, "files/doc", "old")
	log, err := m.OpenLog("z/log")
	ok(t, err)
	ok(t, log.Write(1))

	got := map[string]string{}
	ok(t, m.Snapshot(func(item Item) error {
		if item.Name == ".gitignore" { // the first
			ok(t, m.WriteFile("files/replaced", []byte("new")))
			ok(t, m.WriteFile("files/replaced", []byte("newer")))
			ok(t, m.WriteFile("files/added", []byte("new")))
			ok(t, m.Remove("files/removed"))
			ok(t, m.Rename("z/open", "files/closed"))
			ok(t, log.Write(2))
			ok(t, m.Append("z/other", 3))
			_, err := m.AppendText(at("files/doc"), "new", Author{})
			ok(t, err)
		} else if item.File != nil && item.Name != manifestName {
			text, err := io.ReadAll(io.LimitReader(item.File, item.Info.Size()))
			ok(t, err)
			got[item.Name] += string(text)
		}
		if item.Name == "y/x" { // the walk has passed two of these, and the last is still to come though it sorts first as text
			ok(t, errors.Join(m.WriteFile("files/a", nil), m.WriteFile("y/x", nil), m.WriteFile("y-z", nil)))
		}
		return nil
	}))
	ok(t, log.Close())
	if want := "map[files/a:old files/doc:old files/removed:old files/replaced:old y-z:old y/x:old z/log:1\n z/open:old]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
