package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/problem"
)

// Nothing in an archive reaches outside the folder that it is unpacked in, and what is read can be stored.
func FuzzArchives(f *testing.F) {
	f.Add("a/b", "..", "a/b/c", true)
	f.Add("a", ".", "a/../../x", false)
	f.Add(`c:\a`, "", "A/.git/b", true)
	f.Fuzz(func(t *testing.T, first, target, second string, zip bool) {
		if all := first + target + second; len(all) > 2000 || strings.Contains(all, "\x00") || strings.HasSuffix(first, "/") || strings.HasSuffix(second, "/") {
			return
		}
		pack, around := map[bool]func(...entry) []byte{true: zipped, false: tarred}[zip], t.TempDir()
		name, scratch := filepath.Join(around, "package.zip"), filepath.Join(around, "in")
		must(0, errors.Join(os.Mkdir(scratch, 0o700), os.WriteFile(name, pack(entry{name: first, target: target}, entry{name: second, text: "text"}), 0o600)))
		s, err := Open(t.Context(), must(Parse(name)), Options{Scratch: scratch})
		var tree Tree
		if err == nil {
			tree, err = s.Load(s.Dir)
		}
		if err != nil && problem.From(err).Code == problem.Internal || len(must(os.ReadDir(around))) != 2 {
			t.Fatalf("it left %v: %v", must(os.ReadDir(around)), err)
		}
		for name, file := range tree {
			if !usable(name) || len(file.Data) > len("text") {
				t.Fatalf("it read %q: %q", name, file.Data)
			}
		}
	})
}

// A git source is written in the lock as it is read, and no part of it can pass for an option.
func FuzzGitSources(f *testing.F) {
	for _, seed := range []string{"https://a.example/b.git@v1/x#c/d", "git@a.example:b/c@main", "git:a.example/b", "https://github.com/a/b/tree/main/c", "git+ssh://u@a.example/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if location, _, _ := strings.Cut(text, "#"); !IsURL(location) {
			return
		}
		s, err := Parse(text)
		if err == nil && (strings.HasPrefix(s.Location, "-") || strings.HasPrefix(s.Revision, "-") || s.Subfolder != "" && !filepath.IsLocal(s.Subfolder)) {
			t.Fatalf("it is read as %#v", s)
		}
	})
}
