package memory

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// A log reads the same in both directions, and whatever is in it, a record that is appended follows all that it had.
func FuzzLog(f *testing.F) {
	for _, seed := range []string{"", "1\n2\n", "\ufeff1\r\n\r\n{\n3", "1\n{\"torn", "\ufeff1", "\n1\n", strings.Repeat(" ", 3000) + "1\n"} {
		f.Add(seed)
	}
	m, err := Create(filepath.Join(f.TempDir(), "memory"), func(*Memory) error { return nil })
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = m.Close() })
	f.Fuzz(func(t *testing.T, text string) {
		byHand(t, m, "log", text)
		before, damage, err := ReadLog[any](m, "log")
		ok(t, err)
		var backward []any
		_, damaged, err := ReadBackward(m, "log", 0, func(record any) bool { backward = append(backward, record); return true })
		if slices.Reverse(backward); err != nil || !reflect.DeepEqual(backward, before) || damaged != len(damage) {
			t.Fatalf("forward %v with %v, backward %v with %d: %v", before, damage, backward, damaged, err)
		}
		l, err := m.OpenLog("log")
		ok(t, err)
		ok(t, errors.Join(l.Write("new"), l.file.Close())) // Close would sync, and make each run slow
		if after, _, err := ReadLog[any](m, "log"); err != nil || !reflect.DeepEqual(after, append(before, "new")) {
			t.Fatalf("it had %v, and now has %v: %v", before, after, err)
		}
	})
}

// A document that is read and written back keeps its bytes, and a path has one spelling, inside its area.
func FuzzTextAndPaths(f *testing.F) {
	for _, seed := range []string{"\ufeffa\r\nb\r\n", "a\r\nb\n", "a\r\r\n", "\xff\xfea\x00", "files/../vault/x", "//agents/a/work/./b/", "agents/../slots/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if text, saved, err := decode("a", []byte(given)); err == nil && utf8.ValidString(given) && string(saved.encode(text)) != given {
			t.Fatalf("%q is written back as %q", given, saved.encode(text))
		}
		p, err := ParsePath(given)
		if err != nil {
			return
		}
		top, _, _ := strings.Cut(p.String(), "/")
		if again, err := ParsePath(p.String()); err != nil || again != p || !filepath.IsLocal(p.String()) || !slices.Contains([]string{"files", "slots", "agents"}, top) {
			t.Fatalf("%q is read as %q, and that as %q: %v", given, p, again, err)
		}
	})
}
