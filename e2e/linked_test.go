package e2e

import (
	"os"
	"testing"
)

func TestNoAddedServerReadsWhatIsNeverDisclosedInALinkedFolder(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.needsConfinement()
	for _, name := range []string{"Notes/health.md", "Notes/open.md", "Diary/monday.md"} {
		o.write("../"+name, "its words")
	}
	equal(t, "writing it", os.WriteFile(o.beside("server"), []byte(shellServer), 0o700), nil)
	o.ok("tool", "add", "disk", "--", o.beside("server"))
	o.ok("memory", "link", "Notes")
	o.serve() // so the server keeps running between calls
	reads := func(name, want string) {
		t.Helper()
		o.start("tool", "call", "disk_cat", `{"path": "`+o.beside(name)+`"}`).exits(0, want)
	}
	reads("Notes/health.md", "its words")
	o.ok("memory", "level", "files/Notes/health.md", "never")
	reads("Notes/health.md", "refused")
	reads("Notes/open.md", "its words")

	o.ok("memory", "level", "files/diary", "never")
	reads("Diary/monday.md", "its words")
	o.ok("memory", "link", "Diary")
	reads("Diary/monday.md", "refused")
	o.ok("memory", "unlink", "Diary")
	reads("Diary/monday.md", "its words")

	o.ok("memory", "level", "files", "never")
	reads("Notes/open.md", "refused")
}
