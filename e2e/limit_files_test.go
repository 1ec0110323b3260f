package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/importer"
)

func bracketed(depth int) string {
	return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth)
}

func TestLimitOfAPathInAnArchive(t *testing.T) {
	o, n := atLimit(t, "A path in a backup or a move", nil)
	dir := "files/" + strings.Repeat(sized(200, "*/"), n[0]/200)
	root := must(os.OpenRoot(o.memory)) // no path that long opens at once
	defer root.Close()
	must(0, root.MkdirAll(dir, 0o700))
	for _, size := range []int{n[0], n[0] + 1} {
		must(0, root.WriteFile(sized(size, dir+"*"), []byte("deep"), 0o600))
	}
	o.start("backup", "b.tgz").exits(0, "limit of 4096 bytes")
	o.ok("--memory", "copy", "restore", "b.tgz")
	restored := must(os.OpenRoot(o.beside("copy")))
	defer restored.Close()
	equal(t, "the longest path", string(must(restored.ReadFile(sized(n[0], dir+"*")))), "deep")
}

func TestLimitOfNesting(t *testing.T) {
	o, n := atLimit(t, "JSON or YAML nesting", nil)
	b := o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	write := func(depth int) (arguments string) {
		o.workflow("deep", "steps: {a: {finish: "+bracketed(depth-3)+"}}")
		o.write("../api.yaml", "openapi: 3.1.0\npaths: {/a: {get: {}}}\nx: "+bracketed(depth-1))
		o.write("../api.json", `{"openapi":"3.1.0","paths":{"/a":{"get":{}}},"x":`+bracketed(depth-1)+"}")
		o.write("../soul/AGENTS.md", "Hello.")
		o.write("../soul/soul.yaml", "schemaVersion: 2\nname: a\nx:\n  "+strings.Repeat("- ", depth-1)+"1")
		o.download(exportFiles{"claw/openclaw.json": `{x:` + bracketed(depth-1) + "}", "claw/workspace/SOUL.md": "Hello."})
		return `{"json":{"a":` + bracketed(depth-2) + "}}"
	}
	commands := func(arguments string) [][]string {
		return [][]string{
			{"tool", "call", "bank_post_orders", arguments}, {"run", "deep"}, {"agent", "inspect", "soul"}, {"import", "openclaw", "claw"},
			{"tool", "add", "y", "--openapi", "api.yaml", "--url", "https://api.example"}, {"tool", "add", "j", "--openapi", "api.json", "--url", "https://api.example"},
		}
	}
	for _, depth := range []int{n[0] + 1, 9000} {
		for _, command := range commands(write(depth)) {
			o.refuses("128", command...)
		}
	}
	for _, command := range commands(write(n[0])) {
		o.ok(command...)
	}
	equal(t, "what was sent", b.received(), `{"a":`+bracketed(n[0]-2)+"}")
	contains(t, o.ok("--json", "receipts", "list"), "bank_post_orders")
	o.download(exportFiles{"claw/openclaw.json": bracketed(8 << 20)[:15<<20]})
	o.refuses("128", "import", "openclaw", "claw")
}

func TestLimitsOfYAMLFiles(t *testing.T) {
	o, n := atLimit(t, "`preferences.yaml`, a type or a company block; its values; what its aliases stand for", nil)
	values := func(count int) string { return "limits:\n  agents:\n" + numbered(count-2, "    a%d: {}\n", "") }
	aliases := func(count int) string {
		return "model: &a " + sized(n[2]/4-1, "*") + "\nmodels:\n" + numbered(count, "  m%d: {model: *a}\n", "")
	}
	for _, text := range []string{sized(n[0], "# *"), values(n[1]), aliases(4)} {
		o.write("preferences.yaml", text)
		o.ok("usage")
	}
	bomb := "x0: &a0 [a, a, a]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	o.download(exportFiles{"package/plugin.json": pluginManifest("a", "1.0.0", "{}"), "package/AGENTS.md": "Hello."})
	for text, phrase := range map[string]string{
		sized(n[0]+1, "# *"): "limit of 1 MiB", values(n[1] + 1): "limit of 10000 values",
		aliases(5): "aliases stand for more", bomb + "deny: *a40": "aliases stand for more", "deny: " + bracketed(20_000): "limit of 128",
	} {
		o.write("preferences.yaml", text)
		o.refuses(phrase, "model", "list")
		o.write("preferences.yaml", "")
		o.download(exportFiles{"package/types/a.yaml": text, "package/company.yaml": text})
		contains(t, strings.Join(strings.Fields(o.ok("--json", "agent", "inspect", "package")), " "), phrase)
		o.refuses(phrase, "desk", "check", "package")
	}
}

func TestLimitsOfAnExport(t *testing.T) {
	o, n := atLimit(t, "An export to import, unpacked; files in it; one conversation in it", nil)
	chat := func(key, text string) string { return gptChat(key, "a", gptNode("a", "root", "user", text, "")) }
	small := "[" + chat("small", "Hello.") + "]"
	o.download(exportFiles{"export/conversations.json": small})
	o.sparse("../export/video", n[0]-len(small)+1)
	o.refuses("256 GiB unpacked", "import", "chatgpt", "export")
	o.sparse("../export/video", n[0]-len(small))
	equal(t, "imported", result[importer.Report](o, "import", "chatgpt", "export").Added.Conversations, 1)

	if endsQuickly(t) {
		return
	}
	o.download(exportFiles{"twins.json": `[{"uuid":"c","chat_messages":[{"uuid":"a","text":"Hi."}` + strings.Repeat(`,{"uuid":"a"}`, 100_000) + "]}]"})
	o.ok("import", "claude", "twins.json") // messages with one ID cost no more than others
	o.capped(4096)
	for _, count := range []int{n[1] + 1, n[1]} {
		var packed bytes.Buffer
		z := zip.NewWriter(&packed)
		must(io.WriteString(must(z.Create("conversations.json")), small))
		for i := range count - 1 {
			must(z.CreateRaw(&zip.FileHeader{Name: strconv.Itoa(i)}))
		}
		must(0, z.Close())
		if o.write("../many.zip", packed.String()); count > n[1] {
			o.refuses("limit of 500000 files", "import", "chatgpt", "many.zip")
		}
	}
	o.start("import", "chatgpt", "many.zip").ends().exits(0)
	o.write("../long.json", "["+sized(n[2]+16<<10, chat("long", "*"))+"]") // it is read in blocks
	o.refuses("limit of 256 MiB", "import", "chatgpt", "long.json")
	o.write("../long.json", "["+sized(n[2], chat("long", "*"))+"]")
	o.start("--json", "import", "chatgpt", "long.json").ends().exits(0, `"messages": 1`)
}

func TestLimitsOfAPackage(t *testing.T) {
	o, n := atLimit(t, "An agent's package, unpacked; files in it; a path in it; a `soul.yaml`", nil)
	const instructions = "Hello."
	o.write("../big/AGENTS.md", instructions)
	for _, size := range past(n[0]) {
		o.sparse("../big/data", size-len(instructions))
		o.refuses("more than 256 MiB, the limit for a package; --max-mib", "agent", "install", "big", "--yes")
	}
	o.sparse("../big/data", 1<<20-len(instructions))
	o.ok("agent", "inspect", "big", "--max-mib", "1")

	deep := func(size int) string { return sized(size, strings.Repeat(sized(200, "*/"), 4)+"*") }
	soul := func(size int) string { return sized(size, "schemaVersion: 2\nname: a\n# *") }
	o.download(exportFiles{
		"fits.zip": exportFiles{"AGENTS.md": instructions, deep(n[2]): "", "soul.yaml": soul(n[3])}.zipped(),
		"path.zip": exportFiles{"AGENTS.md": instructions, deep(n[2] + 1): ""}.zipped(), "soul.zip": exportFiles{"AGENTS.md": instructions, "soul.yaml": soul(n[3] + 1)}.zipped(),
	})
	o.refuses("900 bytes", "agent", "install", "path.zip", "--yes")
	o.refuses("64 KiB", "agent", "install", "soul.zip", "--yes")
	o.ok("agent", "install", "fits.zip", "--yes")

	if endsQuickly(t) {
		return
	}
	o.write("../many/plugin.json", pluginManifest("many", "1.0.0", "{}"))
	o.write("../many/AGENTS.md", instructions)
	o.emptyFiles(2, n[1]+1, "../many/data/%d")
	o.refuses("more than 20000 files", "agent", "install", "many", "--yes")
	must(0, os.Remove(o.beside("many/data/2")))
	o.start("agent", "install", "many", "--yes").ends().exits(0)
	o.capped(2048)
	o.sparse("../big/data", n[0]-len(instructions))
	o.start("agent", "install", "big", "--yes").ends().exits(0)
	o.sparse("../big/data", n[0]+1<<20)
	o.start("agent", "install", "big", "--yes", "--name", "bigger", "--max-mib", "258").ends().exits(0)
}

func TestLimitsOfADocument(t *testing.T) {
	o, n := atLimit(t, "One document that agents read or change; its path", nil)
	path := func(size int) string {
		return `{"path":"` + sized(size, "files/"+strings.Repeat(sized(200, "*/"), 5)+"*") + `","content":"a"}`
	}
	o.refuses("at most 1024 bytes", "tool", "call", "memory_write", path(n[1]+1))
	if runtime.GOOS == "linux" { // macOS has that limit on the whole path
		o.ok("tool", "call", "memory_write", path(n[1]))
	}
	for _, size := range []int{n[0] + 1, 1000 * n[0]} {
		o.sparse("files/huge", size)
		o.refuses("limit of 16 MiB", "tool", "call", "memory_read", `{"path":"files/huge"}`)
	}
	o.write("files/big", sized(n[0]-1, "*"))
	o.refuses("limit of 16 MiB", "tool", "call", "memory_append", `{"path":"files/big","content":"yz"}`)
	o.ok("tool", "call", "memory_append", `{"path":"files/big","content":"z"}`)
	contains(t, o.ok("tool", "call", "memory_read", fmt.Sprintf(`{"path":"files/big","offset":%d}`, n[0]-2)), `"xz"`)
}

func TestLimitsOfAListingAndASearch(t *testing.T) {
	o, n := atLimit(t, "A Memory search's query; its results", nil)
	listed := limit(t, "Entries in one `memory_list`")[0]
	for _, more := range []int{0, 1} {
		o.emptyFiles(more*listed, listed+more, "files/many/tide-%d.md")
		got := o.ok("tool", "call", "memory_list", `{"path":"files/many"}`)
		equal(t, "entries", strings.Count(got, "files/many/"), listed)
		equal(t, "it says that there are more", strings.Count(got, `"more": true`), more)
	}
	o.write("files/a.md", "high tide")
	equal(t, "hits for the longest query", len(o.search("high "+numbered(n[0], "w%d", " ")[:n[0]-len("high ")])), 1)
	equal(t, "the most hits", len(o.search("tide", "--type", "filename", "--limit", fmt.Sprint(n[1]))), n[1])
	o.refuses("limit of 2000 bytes", "memory", "search", sized(n[0]+1, "*"))
	o.refuses("from 1 to 100", "memory", "search", "tide", "--limit", fmt.Sprint(n[1]+1))
	o.refuses("from 1 to 100", "tool", "call", "memory_search", fmt.Sprintf(`{"query":"tide","limit":%d}`, n[1]+1))
}

// branchingPDF has a tree of pages in which each node names the next twice, down to a leaf.
func branchingPDF(depth int, leaf string) string {
	var nodes []string
	for i := range depth {
		nodes = append(nodes, fmt.Sprintf("<< /Type /Pages /Kids [%d 0 R %[1]d 0 R] >>", i+3))
	}
	return pdfOf(append(nodes, leaf)...)
}

func TestLimitsOfAPDF(t *testing.T) {
	o, n := atLimit(t, "Reading one PDF for the index: memory; CPU time", nil)
	o.capped(2048) // the reader has it too
	o.write("files/a.pdf", onePagePDF("high tide"))
	o.write("files/b.pdf", branchingPDF(60, "<< /Type /Page >>"))
	o.write("files/c.pdf", onePagePDF("low"+strings.Repeat(") Tj ( tide", 350_000))) // nearly the most that a page may hold
	o.start("memory", "search", "tide").exits(0, "files/a.pdf · page 1", "files/c.pdf · page 1",
		fmt.Sprintf("Warning: files/b.pdf cannot be read as a PDF: it needs more than the limit of %d MiB of memory", n[0]>>20))

	if endsQuickly(t) {
		return
	}
	o.write("files/d.pdf", branchingPDF(60, "<< >>"))
	o.start("memory", "search", "tide").ends().exits(0, "files/a.pdf · page 1",
		fmt.Sprintf("Warning: files/d.pdf cannot be read as a PDF: it needs more than the limit of %d seconds of CPU", n[1]))
}

func TestLimitOfAName(t *testing.T) {
	o, n := atLimit(t, "The name of a company, model or client", nil)
	for _, command := range [][]string{
		{"company", "add", o.newShop().site.Domain, "--allow-private"}, {"client", "add"},
		{"model", "add", "--api", "openai", "--url", "https://model.example", "--model", "m", "--context", "9000"},
	} {
		o.refuses("up to 32", slices.Insert(slices.Clone(command), 2, sized(n[0]+1, "*"))...)
		o.ok(slices.Insert(command, 2, sized(n[0], command[0]+"*"))...)
	}
}

func TestLimitsOfASkill(t *testing.T) {
	o, n := atLimit(t, "A skill's front matter; its files named by `skill_load`", nil)
	load := []string{"tool", "call", "skill_load", `{"name":"tides"}`}
	write := func(size int) {
		o.write(ownDefinition+"skills/tides/SKILL.md", "---\n"+sized(size, "description: Tides\nnote: *\n")+"---\nHigh at noon.")
	}
	for _, size := range past(n[0]) {
		write(size)
		o.refuses("within 16 KiB", load...)
	}
	write(n[0])
	for _, more := range []int{0, 1} {
		o.emptyFiles(more*n[1], n[1]+more, ownDefinition+"skills/tides/%d.txt")
		got := o.ok(load...)
		contains(t, got, "High at noon.")
		equal(t, "files named", strings.Count(got, ".txt"), n[1])
		equal(t, "it says that there are more", strings.Count(got, "and more"), more)
	}
}

func TestLimitsOfTheSlots(t *testing.T) {
	o, n := atLimit(t, "A message between agents, or a shared task's text; its title", nil)
	o.ok("type", "assign", "assistant", "member")
	send := func(size int) []string {
		return []string{"tool", "call", "slot_message_send", `{"to":"assistant","text":"` + strings.Repeat("é", size) + `"}`}
	}
	add := func(title, text int) []string {
		return []string{"tool", "call", "slot_task_add", `{"title":"` + sized(title, "*") + `","text":"` + sized(text, "*") + `"}`}
	}
	o.refuses("20000", send(n[0]+1)...)
	o.refuses("20000", add(1, n[0]+1)...)
	o.refuses("200", add(n[1]+1, 1)...)
	o.ok(send(n[0])...)
	o.ok(add(n[1], n[0])...)

	files := limit(t, "Task files; an agent's unread messages")[0]
	if endsQuickly(t) {
		return
	}
	o.emptyFiles(2, files, "slots/mail/assistant/new/%d.md")
	o.ok(send(1)...)
	o.refuses("full, with 5000", send(1)...)
	o.ok("tool", "call", "slot_message_read", "{}")
	o.emptyFiles(2, files, "slots/tasks/%d.md")
	o.ok(add(1, 1)...)
	o.refuses("limit of 5000 files", add(1, 1)...)
	contains(t, o.ok("tool", "call", "slot_task_list", "{}"), `"more": true`)
}

func TestLimitsOfAnInstance(t *testing.T) {
	t.Parallel()
	s, n := newSpawner(t, saysHello), limit(t, "An instance's task, or a message to it")
	s.capped(768)
	s.ok("type", "assign", "coder", "member")
	s.refuses("limit of 100 KiB", "spawn", "coder", "--task", sized(n[0]+1, "*"))
	made := s.spawn("coder", "--task", sized(n[0], "*z"))
	s.settles(made.Name, "idle")
	s.refuses("limit of 100 KiB", "send", made.Name, sized(n[0]+1, "*"))
	s.ok("send", made.Name, sized(n[0], "*y"))
	eventually(t, "the model has the message", func() bool { return strings.Contains(s.lastRequest(), "xy") })
	s.settles(made.Name, "idle")

	n = limit(t, "Of one note, what is captured; one capture")
	if endsQuickly(t) {
		return
	}
	put(t, filepath.Join(made.Home, "notes", "whole.md"), sized(n[0], "*W"))
	put(t, filepath.Join(made.Home, "notes", "cut.md"), sized(n[0]+1, "*LQ"))
	s.start("harvest", made.Name).ends().exits(0)
	var captured string
	for _, name := range must(filepath.Glob(s.memory + "/slots/captures/*/*.md")) {
		piece := string(must(os.ReadFile(name)))
		equal(t, "a capture is too long", len(piece) > n[1], false)
		captured += piece
	}
	contains(t, captured, "xW", "xL\n", "cut here, at the limit of 1 MiB")
	equal(t, "notes that are cut", strings.Count(captured, "cut here"), 1)
}
