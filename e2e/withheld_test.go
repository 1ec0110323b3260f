package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNoProgramReadsWhatIsNeverDisclosed(t *testing.T) {
	t.Parallel()
	o := newScripter(t, `{}`)
	o.write("files/health/result.md", "it came back")
	o.write(ownDefinition+"bin/server", shellServer)
	o.writeServers(`{"reader": {"type": "stdio", "command": "./bin/server"}}`)
	o.declare(`{"scripts": {"shell": {"read": ["files"]}}, "servers": {"reader": {"read": ["files"]}}}`)
	o.ok("agent", "allow", "assistant")
	put(t, o.beside("server"), shellServer)
	o.ok("tool", "add", "disk", "--", o.beside("server"))
	o.serve() // so the servers keep running between calls
	reads := func(name, want string) {
		t.Helper()
		args := `{"path": "` + filepath.Join(o.memory, name) + `"}`
		o.start("tool", "call", "assistant_reader_cat", args).exits(0, want)
		o.start("tool", "call", "disk_cat", args).exits(0, "refused") // a server that the owner added sees none of the Memory
		o.shell("cat "+name+" || echo refused").exits(0, want)
	}
	reads("files/health/result.md", "it came back")
	o.ok("memory", "level", "files/health", "never")
	reads("files/health/result.md", "refused")
	reads("files/notes.md", "a note")
}

func TestNoScriptReadsSavedResultsOrAWithheldItemUnderAnotherCase(t *testing.T) {
	t.Parallel()
	o := newScripter(t, `{}`)
	const saved = "agents/assistant/work/results/result_1.txt"
	o.write(saved, "from another conversation")
	o.write("agents/assistant/work/plan.md", "a plan")
	o.write("files/health/result.md", "it came back")
	o.declare(`{"scripts": {"shell": {"read": ["files", "work"]}}}`)
	o.ok("agent", "allow", "assistant")
	o.ok("memory", "level", "files/health", "never")
	equal(t, "renaming", os.Rename(filepath.Join(o.memory, "files/health"), filepath.Join(o.memory, "files/Health")), nil)
	o.shell("cat agents/assistant/work/plan.md").exits(0, "a plan")
	o.shell("cat "+saved+" || echo refused").exits(0, "refused")
	o.shell("cat files/Health/result.md || echo refused").exits(0, "refused")
}
