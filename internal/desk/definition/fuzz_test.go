package definition

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A company block is refused by its file's name, or has no tool that lacks both a scope and the mark of being public.
func FuzzCompanyBlocks(f *testing.F) {
	dir := f.TempDir()
	err := os.CopyFS(dir, os.DirFS("../../../examples/order-desk"))
	example, unread := os.ReadFile(filepath.Join(dir, File))
	if err != nil || unread != nil {
		f.Fatal(err, unread)
	}
	f.Add(string(example))
	f.Add("name: A\ninterfaces: [mcp]\nscopes: {a: ~}\nbackends: {b: {command: [x]}, c: ~}\ntools: {t: {backend: b, call: c, public: true, parameters: {p: ~}}, u: ~}\noperations: [~]\nmodel: {context: 1}\nopenid: {}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(dir, File), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		d, err := Load(dir)
		if err != nil {
			if !strings.Contains(err.Error(), File) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		for name, given := range d.Tools {
			if given == nil || given.Public == (d.Scopes[given.Scope] != nil) {
				t.Fatalf("the tool %s is %+v", name, given)
			}
		}
	})
}
