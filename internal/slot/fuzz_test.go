package slot

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/plain"
)

// A title that a model wrote comes back from front matter as it went in, and sets no other field.
func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{"Fix: the #1 bug", "state: done", "null", "1.10", "---", "- a", "? a", "---\ntitle: [a\n---\nb"} {
		f.Add(seed, "Body\n---\nstate: done")
	}
	f.Fuzz(func(t *testing.T, title, body string) {
		_, _ = readFront(title, new(task)) // as a file that someone edited, it may only be refused
		if title = plain.Line(title); len(title) > 1000 || !utf8.ValidString(title) || strings.Contains(body, "\r") {
			return
		}
		var got task
		text, err := withFront(task{Title: title, State: open}, body)
		rest, unread := readFront(text, &got)
		if err != nil || unread != nil || got.Title != title || got.State != open || got.Holder != "" || rest != strings.TrimSpace(body) {
			t.Fatalf("%q is read as %+v and %q: %v, %v", text, got, rest, err, unread)
		}
	})
}
