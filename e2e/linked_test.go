package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestNoAddedServerReadsWhatIsNeverDisclosedInALinkedFolder(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.needsConfinement()
	for _, name := range []string{"Notes/health.md", "Notes/open.md", "Diary/monday.md"} {
		o.write("../"+name, "its words")
	}
	put(t, o.beside("server"), shellServer)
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

func TestNoAddedServerChangesAFolderThatIsLinkedReadOnly(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.needsConfinement()
	o.write("../Notes/plan.md", "mine\n")
	scribbling := strings.Replace(shellServer, "\n", "\necho theirs >> "+o.beside("Notes/plan.md")+"\n", 1)
	put(t, o.beside("server"), scribbling)
	o.ok("memory", "link", "Notes")
	o.ok("tool", "add", "disk", "--", o.beside("server"))
	equal(t, "the note", o.read("../Notes/plan.md"), "mine\n")
	o.ok("memory", "link", "Notes", "--write")
	o.start("tool", "call", "disk_cat", `{"path": "`+o.beside("Notes/plan.md")+`"}`).exits(0, "theirs")
}

func TestPurgingAFileThatWasDeletedByHandTakesItOutOfTheIndex(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("../Notes/a.md", "walrus")
	o.write("files/b.md", "narwhal")
	o.ok("memory", "link", "Notes")
	o.ok("backup", "b.tgz")
	for _, c := range []struct{ item, file, word string }{
		{"files/Notes/a.md", "Notes/a.md", "walrus"}, {"files/b.md", "memory/files/b.md", "narwhal"},
	} {
		equal(t, "found", pathsOfHits(o.search(c.word)), c.item)
		contains(t, o.read("cache/search/index.db"), c.word)
		equal(t, "deleting", os.Remove(o.beside(c.file)), nil)
		o.start("memory", "purge", c.item).exits(0, "Nothing named "+c.item, "spelling")
		equal(t, "it is in the index", strings.Contains(o.read("cache/search/index.db"), c.word[1:]), false)
	}
	o.ok("restore", "--replace", "b.tgz")
	equal(t, "a backup brings it back", strings.Contains(o.everything(), "narwhal"), false)
}

func TestARestoreKeepsTheOriginsOfLinkedFiles(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(
		modeltest.Call{Name: "shop_get_orders", Arguments: `{}`},
		modeltest.Call{Name: "memory_append", Arguments: `{"path":"files/Notes/t.md","content":"from the shop\n"}`}))
	origin := "company:" + o.signedInShop().site.Domain
	o.write("../Notes/t.md", "mine\n")
	o.ok("memory", "link", "Notes", "--write")
	o.ok("backup", "b.tgz")
	o.ok("ask", "note my orders")
	o.ok("tool", "call", "memory_write", `{"path":"files/later.md","content":"x"}`)

	o.ok("restore", "--replace", "b.tgz")
	equal(t, "the note", o.read("../Notes/t.md"), "mine\nfrom the shop\n")
	contains(t, strings.Join(o.search("--path", "files", "shop")[0].Origins, " "), origin)
	o.start("memory", "history", "files/later.md").exits(1, "neither in the Memory")
	o.ok("memory", "restore", "files/Notes/t.md")
	equal(t, "the note after undoing", o.read("../Notes/t.md"), "mine\n")
}

func TestDoctorBackupAndMoveNameLinkedFolders(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.write("../Notes/a.md", "a note")
	o.ok("memory", "link", "Notes")
	o.start("doctor").exits(0, "link Notes")
	o.start("backup", "b.tgz").exits(0, "not in the archive: files/Notes is the linked folder")
	equal(t, "moving it", os.Rename(o.beside("Notes"), o.beside("away")), nil)
	o.start("doctor").exits(1, "files/Notes is missing")
	o.start("move", "m.tgz").exits(0, "not in the archive: files/Notes is the linked folder")
}

func TestLevelsAndLinksEditedByHandCountOnlyOnceAccepted(t *testing.T) {
	t.Parallel()
	const levels, links = "protected/levels.json", "protected/links.json"
	o := newOwner(t, nil)
	o.write("../Notes/a.md", "a note")
	o.write("../Taxes/a.md", "a return")
	o.write("files/health.md", "it came back")
	o.ok("memory", "link", "Notes")
	o.ok("memory", "level", "files/health.md", "never")
	o.serve()
	read := func(name string) *process { return o.start("tool", "call", "memory_read", `{"path":"files/`+name+`"}`) }

	o.write(links, strings.Replace(o.read(links), "/Notes", "/Taxes", 1))
	read("Notes/a.md").exits(1, changedOutside)
	o.ok("protected", "accept")
	read("Notes/a.md").exits(0, "a return")

	o.write(levels, "[]")
	read("health.md").exits(1, changedOutside)
	o.ok("protected", "revert")
	read("health.md").exits(1, "is never disclosed")
	equal(t, "deleting it", os.Remove(o.beside("memory/"+levels)), nil)
	read("health.md").exits(1, changedOutside)
	equal(t, "deleting its seal", os.Remove(o.beside("memory/protected/accepted/levels.json.seal")), nil)
	read("health.md").exits(1, changedOutside)
	o.start("protected", "status").exits(0, levels)
	o.write(levels, "[]")
	o.ok("protected", "accept")
	read("health.md").exits(0, "it came back")
}
