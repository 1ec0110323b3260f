package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALinkedFolderIsReadAndSearchedWhereItIs(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("../My Notes/trips/rome.md", "\ufeffThe hotel is near the Pantheon.\r\n")
	o.write("../My Notes/.obsidian/token.json", "Pantheon")
	o.write("files/own.md", "mine")
	s := o.serve()
	equal(t, "before", pathsOfHits(o.search("pantheon")), "")
	o.start("memory", "link", "My Notes").exits(0, "files/My Notes/", "not change it")
	o.start("memory", "links").exits(0, "files/My Notes", "read-only")
	s.answers(http.StatusForbidden, http.MethodGet, "/links", "")

	const rome = `"path":"files/My Notes/trips/rome.md"`
	equal(t, "found", pathsOfHits(o.search("pantheon")), "files/My Notes/trips/rome.md")
	contains(t, o.ok("tool", "call", "memory_read", "{"+rome+"}"), "near the Pantheon")
	listing := o.ok("tool", "call", "memory_list", `{"path":"files","recursive":true}`)
	contains(t, listing, `"files/My Notes/"`, "trips/rome.md", "files/own.md")
	equal(t, "hidden files are listed", strings.Contains(listing, "obsidian"), false)
	o.write("../My Notes/trips/oslo.md", "fjord")
	equal(t, "an outside edit", pathsOfHits(o.search("fjord")), "files/My Notes/trips/oslo.md")

	o.start("tool", "call", "memory_append", "{"+rome+`,"content":"Booked.\n"}`).exits(1, "read-only")
	o.start("tool", "call", "memory_delete", "{"+rome+"}").exits(1, "read-only")
	o.start("tool", "call", "memory_write", `{"path":"files/My Notes/new.md","content":"x"}`).exits(1, "read-only")
	o.ok("memory", "link", "My Notes", "--write")
	o.ok("tool", "call", "memory_append", "{"+rome+`,"content":"Booked.\n"}`)
	equal(t, "the note", o.read("../My Notes/trips/rome.md"), "\ufeffThe hotel is near the Pantheon.\r\nBooked.\r\n")
	o.start("tool", "call", "memory_write", `{"path":"files/My Notes/.git/hooks/pre-commit","content":"x"}`).exits(1, "hidden")
	o.start("memory", "purge", "files/My Notes/trips/rome.md", "--yes").exits(1, "linked folder")
	o.ok("grant", "assistant", "memory:/files/My Notes/trips/*", "--level", "off")
	equal(t, "found against a rule", strings.Contains(o.ok("tool", "call", "memory_search", `{"query":"hotel"}`), "Pantheon"), false)

	notes, away := filepath.Join(o.home, "My Notes"), filepath.Join(o.home, "away")
	equal(t, "moving", os.Rename(notes, away), nil)
	o.start("memory", "search", "pantheon").exits(0, "Nothing matches", "files/My Notes is missing")
	contains(t, o.ok("tool", "call", "memory_list", `{"path":"files","recursive":true}`), "files/own.md")
	equal(t, "moving back", os.Rename(away, notes), nil)
	equal(t, "found again", pathsOfHits(o.search("fjord")), "files/My Notes/trips/oslo.md")

	o.ok("memory", "unlink", "files/My Notes/")
	equal(t, "its text is in cache/", strings.Contains(o.read("cache/search/index.db"), "fjord"), false)
	equal(t, "after", pathsOfHits(o.search("fjord")), "")
	equal(t, "the file", o.read("../My Notes/trips/oslo.md"), "fjord")
	o.start("memory", "unlink", "My Notes").exits(1, "not a linked folder")
}

func TestALinkNeverExposesTheMemoryOrTheKey(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	notes := filepath.Join(o.home, "notes")
	o.write("../notes/sub/a.md", "a note")
	o.write("../notes/copy/satchel.json", "{}")
	o.write("../notes/copy/protected/policy.json", "subject")
	o.write("../other/a.md", "a note")
	o.write("files/taken/a.md", "a note")
	for name, target := range map[string]string{"key.txt": o.keyFile, "inside": o.memory} {
		equal(t, "linking", os.Symlink(target, filepath.Join(notes, name)), nil)
	}
	for _, dir := range []string{o.home, o.memory, "memory/protected", "memory/files", ".config", ".config/satchel", "notes/inside/vault", "notes/copy"} {
		o.start("memory", "link", dir, "--name", "n").exits(1, "a Memory or the place of its key")
	}
	o.start("memory", "link", "nowhere").exits(2, "no folder")
	o.start("memory", "link", "notes/sub/a.md").exits(1, "not a folder")
	o.start("memory", "link", "notes", "--name", "taken").exits(1, "files/taken exists")
	for _, name := range []string{"../protected", "a/b", ".", "profile.md"} {
		o.start("memory", "link", "notes", "--name", name).exits(2, "cannot be the name")
	}

	o.ok("memory", "link", "notes")
	o.start("memory", "link", "notes/sub").exits(1, "only one path")
	read := func(name string) *process { return o.start("tool", "call", "memory_read", `{"path":"files/`+name+`"}`) }
	for _, name := range []string{"notes/key.txt", "notes/inside/protected/policy.json", "notes/copy/protected/policy.json"} {
		read(name).exits(1, "out of reach")
	}
	equal(t, "found", pathsOfHits(o.search("AGE SECRET subject")), "")

	// What is checked at linking is checked again at each use.
	o.ok("memory", "link", "other")
	os.RemoveAll(filepath.Join(o.home, "other"))
	equal(t, "swapping", os.Symlink(o.memory, filepath.Join(o.home, "other")), nil)
	read("other/protected/policy.json").exits(1, "has moved")
	equal(t, "moving the key", os.Rename(o.keyFile, filepath.Join(notes, "sub", "key")), nil)
	o.env = append(o.env, "SATCHEL_KEY_FILE="+filepath.Join(notes, "sub", "key"))
	read("notes/sub/key").exits(1, "place of its key")
	equal(t, "found", pathsOfHits(o.search("AGE SECRET subject")), "")
}
