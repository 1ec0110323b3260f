package search

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestAChangedFolderIsAllThatAServerLooksThrough(t *testing.T) {
	r := newRig(t, true)
	for i := range 100 {
		r.write(fmt.Sprintf("files/old/%d.md", i), "heron")
	}
	r.finds("stork")
	looked := 0
	r.config.Withheld = func() (func(string) bool, error) { return func(string) bool { looked++; return false }, nil }
	r.write("files/new/deep/a.md", "stork")
	r.finds("stork", "files/new/deep/a.md")
	r.check(os.Rename(r.at("files/new"), r.at("files/moved")))
	r.finds("stork", "files/moved/deep/a.md")
	r.check(os.RemoveAll(r.at("files/moved")))
	if r.finds("stork"); looked == 0 || looked > 10 {
		t.Errorf("it looked at %d files", looked)
	}
}

func TestAServerFollowsFoldersHoweverTheyChange(t *testing.T) {
	r, random := newRig(t, true), rand.New(rand.NewPCG(1, 1))
	place := func() string {
		name := "files"
		for range 1 + random.IntN(3) {
			name += fmt.Sprint("/", random.IntN(3))
		}
		return r.at(name)
	}
	r.write("protected/0", "heron")
	for step := range 400 {
		switch name := place(); random.IntN(8) { // many of these fail, and change nothing
		case 0:
			os.RemoveAll(name)
		case 1, 2:
			_ = os.Rename(name, place())
		case 3:
			_ = os.Rename(name, filepath.Join(r.dir, fmt.Sprint("out", step)))
			_ = os.Symlink(r.at("protected"), name)
		default:
			if actual, err := filepath.EvalSymlinks(filepath.Dir(name)); err != nil || actual != r.at("protected") {
				_ = os.MkdirAll(filepath.Dir(name), 0o700)
				_ = os.WriteFile(name, fmt.Append(nil, "heron ", step), 0o600)
			}
		}
		if random.IntN(8) > 0 {
			continue
		}
		followed := r.hits("heron")
		count := len(r.store.byPath)
		known := r.known
		r.known, r.follow = nil, false // as a single command looks
		if all := r.hits("heron"); !reflect.DeepEqual(followed, all) || count != len(r.store.byPath) {
			t.Fatalf("at step %d a server finds %v of %d, and a look at every file %v of %d", step, followed, count, all, len(r.store.byPath))
		}
		r.known, r.follow = known, true
	}
}
