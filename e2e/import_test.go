package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/importer"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// exportFiles is the contents of an export, by name.
type exportFiles map[string]string

func (files exportFiles) zipped() string {
	var data bytes.Buffer
	z := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(must(z.Create(name)).Write([]byte(files[name])))
	}
	must(0, z.Close())
	return data.String()
}

// download puts files in the owner's home.
func (o *owner) download(files exportFiles) {
	for name, contents := range files {
		o.write("../"+name, contents)
	}
}

// gptNode is one node of a ChatGPT conversation. more is its message's other members.
func gptNode(key, parent, role, text, more string) string {
	return fmt.Sprintf(`%q:{"parent":%q,"message":{"author":{"role":%q},"content":{"content_type":"text","parts":[%q]}%s}}`, key, parent, role, text, more)
}

func gptChat(key, current string, nodes ...string) string {
	return fmt.Sprintf(`{"id":%q,"title":%[1]q,"create_time":1700000000.5,"current_node":%q,"mapping":{"root":{"message":null,"parent":null},%s}}`, key, current, strings.Join(nodes, ","))
}

// chats returns each conversation as its title and its messages, in order. Every message must have the origin.
func (o *owner) chats(origin string) (all []string, ids map[string]string) {
	o.t.Helper()
	ids = map[string]string{}
	for _, summary := range result[[]conversation.Summary](o, "conversations", "list", "--limit", "100") {
		var texts []string
		for _, m := range result[conversation.Conversation](o, "conversations", "show", summary.ID).Messages {
			if texts = append(texts, m.Role[:1]+":"+m.Text()); origin != "" && !slices.Contains(m.Origins, origin) {
				o.t.Errorf("%q has the origins %v", m.Text(), m.Origins)
			}
		}
		all, ids[summary.Title] = append(all, summary.Title+" = "+strings.Join(texts, " | ")), summary.ID
	}
	slices.Sort(all)
	return all, ids
}

func (o *owner) hasChats(origin string, want ...string) map[string]string {
	o.t.Helper()
	got, ids := o.chats(origin)
	equal(o.t, "conversations", "\n"+strings.Join(got, "\n"), "\n"+strings.Join(want, "\n"))
	return ids
}

// importedFiles returns all that an import may write.
func (o *owner) importedFiles() exportFiles {
	files := exportFiles{}
	must(0, fs.WalkDir(os.DirFS(o.memory), ".", func(name string, d fs.DirEntry, err error) error {
		if top, _, _ := strings.Cut(name, "/"); err == nil && !d.IsDir() && slices.Contains([]string{"files", "conversations", "history", "imports", "agents"}, top) {
			files[name] = o.read(name)
		}
		return err
	}))
	return files
}

// only returns the text of the one file that matches a pattern.
func (o *owner) only(pattern string) string {
	o.t.Helper()
	names := must(filepath.Glob(filepath.Join(o.memory, pattern)))
	equal(o.t, "files like "+pattern, len(names), 1)
	return string(must(os.ReadFile(names[0])))
}

func TestF20ASplitBranchedExportWithoutMetadataAllComesIn(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.InOrder(modeltest.Say("Take the ferry."), modeltest.Say("Yes.")))
	inner := exportFiles{
		"conversations-000.json": "\ufeff[" + gptChat("Lisbon", "a2",
			`"ci":{"parent":"root","message":{"author":{"role":"user"},"content":{"content_type":"user_editable_context","user_profile":"I cycle.","user_instructions":"Be brief."}}}`,
			gptNode("q", "ci", "user", "Where to?", `,"create_time":1700000001`),
			gptNode("a1", "q", "assistant", "Sintra.", `,"create_time":1700000009,"metadata":null`),
			gptNode("q2", "a1", "user", "Why?", ""),
			gptNode("a2", "q", "assistant", "Cascais.", `,"create_time":1700000003`)) + `,{"id":"e","title":"Blank","mapping":{}},7]`,
		"conversations-001.json": `[{"title":null,"create_time":null,"mapping":{
			"1":{"message":{"author":{"role":"user"},"content":{"content_type":"multimodal_text","parts":[{"content_type":"image_asset_pointer","asset_pointer":"sediment://file_0a"},"Half \ud83d"]},
				"metadata":{"attachments":[{"id":"file_0a","name":"cat.png"},{"id":"file-gone","name":"lease.pdf"}]}}},
			"2":{"parent":"1","message":{"author":{"role":"assistant"},"metadata":{"attachments":"odd"},"content":{"content_type":"thoughts","thoughts":[{"summary":"Look","content":"A cat"}]}}},
			"3":{"parent":"2","message":{"author":{"role":"assistant"},"recipient":"bio","content":{"content_type":"text","parts":["Has a cat."]}}},
			"4":{"parent":"3","message":{"author":{"role":"tool","name":"python"},"content":{"content_type":"execution_output","text":"42"}}},
			"5":{"parent":"4","message":{"content":{"content_type":"hologram","beam":1}}}}}]`,
		"file_0a.dat": "\x89PNG\x00", "conversation_asset_file_names.json": `{"file_0a.dat":"photos/cat.png"}`, "user.json": "{}", "chat.html": "<p>",
	}
	o.download(exportFiles{"export.zip": exportFiles{"User Online Activity/Conversations__x-0001.zip": inner.zipped()}.zipped()})

	o.start("import", "chatgpt", "export.zip").exits(0, "Checking: 0%", "Importing: 0%", "Added 2 conversations, 1 branch, 9 messages, 2 notes, 1 attachment.",
		"record 2 Blank", "record 3", "lease.pdf", "user.json", "chat.html", "/mapping/2/message/metadata/attachments", "Skipped: 7.")
	all, ids := o.chats("import:chatgpt")
	equal(t, "conversations", len(all), 3)
	contains(t, strings.Join(all, "\n")+"\n", "Lisbon = u:Where to? | a:Cascais.\n", "Lisbon (branch) = u:Where to? | a:Sintra. | u:Why?\n",
		"u:[Attached: files/imports/chatgpt/attachments/file_0a-cat.png]\n\nHalf \ufffd\n\n[Attached, and not in the export: lease.pdf] | a:[Reasoning]\nLook\n\nA cat | "+
			"a:[Remembered]\nHas a cat. | a:[Result of python]\n42 | a:[hologram]\n"+`{"content_type":"hologram","beam":1}`)
	contains(t, o.ok("conversations", "list"), "2023-11-14 22:13")
	equal(t, "the attachment", o.read("files/imports/chatgpt/attachments/file_0a-cat.png"), "\x89PNG\x00")
	equal(t, "the memory", o.only("files/imports/chatgpt/memories/*"), "Has a cat.\n")
	contains(t, o.only("files/imports/chatgpt/custom-instructions/*"), "I cycle.", "Be brief.")
	for name := range o.importedFiles() {
		if strings.HasPrefix(name, "files/") {
			contains(t, o.ok("tool", "call", "memory_history", `{"path":"`+name+`"}`), "import:chatgpt")
		}
	}

	before := o.importedFiles()
	o.start("import", "chatgpt", "export.zip").exits(0, "Added nothing. Already here: 5.")
	equal(t, "a second import changes nothing", maps.Equal(before, o.importedFiles()), true)

	contains(t, o.ok("ask", "--conversation", ids["Lisbon (branch)"], "And then?"), "Take the ferry.")
	sent := o.model.Requests()[0].Body
	contains(t, sent, "Where to?", "Sintra.", "And then?")
	equal(t, "the other branch was sent", strings.Contains(sent, "Cascais."), false)
	for title, conversationID := range ids {
		if !strings.HasPrefix(title, "Lisbon") { // it has four replies in a row
			o.ok("ask", "--conversation", conversationID, "Go on")
		}
	}
	contains(t, o.model.Requests()[1].Body, "A cat", "Result of python", "hologram")
}

func TestALaterExportAddsOnlyWhatIsNewAndKeepsTheOwnersWork(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.InOrder(modeltest.Say("Mine too.")))
	first, more := gptNode("q", "root", "user", "One", "")+","+gptNode("a", "q", "assistant", "Two", ""), gptNode("q2", "a", "user", "Three", "")
	export := func(nodes ...string) importer.Added {
		o.download(exportFiles{"x/conversations.json": "[" + gptChat("Left", "", nodes...) + "," + gptChat("Used", "", nodes...) + "]"})
		return result[importer.Report](o, "import", "chatgpt", "x").Added
	}
	equal(t, "added", export(first), importer.Added{Conversations: 2, Messages: 4})
	_, ids := o.chats("")
	o.ok("ask", "--conversation", ids["Used"], "Mine")
	used := o.read("conversations/" + ids["Used"] + ".jsonl")

	equal(t, "added", export(first, more), importer.Added{Branches: 1, Messages: 2})
	equal(t, "added", export(first, more, gptNode("a2", "q2", "assistant", "Four", "")), importer.Added{Messages: 2})
	must(0, os.RemoveAll(filepath.Join(o.memory, "imports")))
	equal(t, "added by an older export, with no ledger", export(first, more), importer.Added{})
	o.hasChats("", "Left = u:One | a:Two | u:Three | a:Four", "Used (branch) = u:One | a:Two | u:Three | a:Four", "Used = u:One | a:Two | u:Mine | a:Mine too.")
	equal(t, "the continued conversation", o.read("conversations/"+ids["Used"]+".jsonl"), used)
}

func TestClaudesExportBringsProjectsAndMemories(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	export := func(memory string) {
		o.download(exportFiles{
			"x/conversations-000.zip": exportFiles{"conversations.json": `[{"uuid":"c","name":"Bread","created_at":"2025-03-01T10:00:00.5Z","chat_messages":[
				{"uuid":"1","parent_message_uuid":"00000000-0000-4000-8000-000000000000","sender":"human","text":"Fix it","content":[],
					"attachments":[{"file_name":"../r.pdf","extracted_content":"500 g"}],"files":[{"file_name":"../r.pdf"},{"file_name":"loaf.jpg"}]},
				{"uuid":"2","parent_message_uuid":"1","sender":"assistant","content":[{"type":"text","text":"More salt."}]},
				{"uuid":"3","parent_message_uuid":"1","sender":"assistant","text":"repeated","content":[{"type":"thinking","thinking":"Hm"},
					{"type":"tool_use","name":"artifacts","input":{"content":"a\nb"}},{"type":"tool_result","name":"artifacts","content":[{"type":"text","text":"OK"}]}]}]},
				{"uuid":"d","name":"Old","chat_messages":[{"sender":"human","text":"Hi"},{"sender":"assistant","text":"Hello"}]}]`}.zipped(),
			"x/projects-000.zip":    exportFiles{"projects/p.json": `{"uuid":"p1","name":"Bake/ry","prompt_template":"Use grams.","docs":[{"filename":"n.md","content":"Rye"},{"filename":"n.md","content":"Spelt"}]}`}.zipped(),
			"x/memories-000.zip":    exportFiles{"ac.json": `{"account_uuid":"ac","conversations_memory":"` + memory + `","project_memories":{"p1":"` + memory + `"},"memory_files":[{"path":"/../a/b.md","content":"B"}]}`}.zipped(),
			"x/design_chats/g.json": `{"uuid":"g","title":"Logo","messages":[{"uuid":"1","role":"user","content":{"content":"Draw it"}}]}`,
		})
	}
	export("Bakes.")
	o.start("import", "claude", "x").exits(0, "Added 3 conversations, 1 branch, 6 messages, 7 notes.", "loaf.jpg", "Skipped: 1.")
	all, _ := o.chats("import:claude")
	contains(t, strings.Join(all, "\n"), "Bread = u:Fix it\n\n[Attached: files/imports/claude/attachments/-r.pdf-", "a:More salt.", "Logo = u:Draw it", "Old = u:Hi | a:Hello",
		"loaf.jpg] | a:[Reasoning]\nHm\n\n[Call to artifacts]\ncontent: a\nb\n\n[Result of artifacts]\nOK\n")
	const project = "files/imports/claude/projects/Bake-ry-p1/"
	contains(t, o.read(project+"project.md"), "Use grams.")
	equal(t, "two documents of one name", o.read(project+"docs/n.md")+o.only(project+"docs/n-*.md"), "Rye\nSpelt\n")
	equal(t, "the attachment", o.only("files/imports/claude/attachments/*"), "500 g\n")

	o.write(project+"memory.md", "My own words.\n")
	must(0, os.Remove(filepath.Join(o.memory, project, "project.md")))
	export("Brews.")
	o.start("import", "claude", "x").exits(0, "Added 2 notes.", "You have changed "+project+"memory.md")
	equal(t, "the untouched note", o.read("files/imports/claude/memory-ac.md"), "Brews.\n")
	equal(t, "the changed note", o.read(project+"memory.md")+o.only(project+"memory-*.md"), "My own words.\nBrews.\n")
	equal(t, "the removed note", o.importedFiles()[project+"project.md"], "")
}

func TestABadExportIsRefusedByNameAndChangesNothing(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	good := "[" + gptChat("A", "", gptNode("q", "root", "user", "One", "")) + "]"
	whole := exportFiles{"conversations.json": good}.zipped()
	flipped := []byte(exportFiles{"conversations.json": good, "file-a-b.png": "0123456789"}.zipped())
	flipped[bytes.Index(flipped, []byte("file-a-b.png"))+len("file-a-b.png")+7] ^= 1
	o.download(exportFiles{
		"whole.zip": whole, "cut.zip": whole[:len(whole)-30], "flipped.zip": string(flipped),
		"inner.zip":                   exportFiles{"a.zip": whole, "b.zip": whole[:40]}.zipped(),
		"escape.zip":                  exportFiles{"conversations.json": good, `a\..\..\x`: ""}.zipped(),
		"other.zip":                   exportFiles{"photo.jpg": ""}.zipped(),
		"half/conversations-000.json": good, "half/conversations-001.json": good[:len(good)-1], "none/conversations.json": "",
		"claw/openclaw.json": `{token: "hunter2hunter2`,
	})
	before := o.importedFiles()
	for command, says := range map[string]string{
		"chatgpt cut.zip": "cut.zip is cut short", "chatgpt flipped.zip": "file-a-b.png is cut short or damaged", "chatgpt inner.zip": "b.zip is cut short",
		"chatgpt escape.zip": "whose path leaves the archive", "chatgpt other.zip": "other.zip is not an export from chatgpt",
		"chatgpt half": "conversations-001.json is cut short", "chatgpt none": "conversations.json is cut short", "chatgpt absent": "absent: no such file",
		"claude whole.zip": "use `satchel import chatgpt`", "openclaw whole.zip": "whole.zip is not from openclaw", "openclaw claw": "openclaw.json is not valid JSON5",
	} {
		o.start(append([]string{"import"}, strings.Fields(command)...)...).exits(2, says, "nothing was imported")
	}
	equal(t, "nothing changed", maps.Equal(before, o.importedFiles()), true)
}

func TestAKilledImportIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	var chats []string
	for i := range 300 {
		chats = append(chats, gptChat(fmt.Sprint(i), "a", gptNode("q", "root", "user", "Q", ""), gptNode("a", "q", "assistant", "A", ""), gptNode("b", "q", "assistant", "B", "")))
	}
	o.download(exportFiles{"conversations.json": `{"conversations": [` + strings.Join(chats, ",") + "]}"})
	logs := func() []string { return must(filepath.Glob(filepath.Join(o.memory, "conversations", "conv_*"))) }
	p := o.start("import", "chatgpt", "conversations.json")
	eventually(t, "it has begun", func() bool { return len(logs()) > 0 })
	p.kill()
	o.ok("import", "chatgpt", "conversations.json")
	lines := 0
	for _, name := range logs() {
		lines += bytes.Count(must(os.ReadFile(name)), []byte(`"role"`))
	}
	equal(t, "conversations", len(logs()), 600)
	equal(t, "messages", lines, 900)
}

func TestARunningServerImportsForTheOwnerAlone(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.InOrder(modeltest.Say("Yes.")))
	s := o.serve()
	s.answers(403, "POST", "/imports", `{"source":"chatgpt","path":"`+o.home+`"}`)
	o.download(exportFiles{"x.zip": exportFiles{"conversations.json": "[" + gptChat("A", "", gptNode("q", "root", "user", "One", "")) + "]"}.zipped()})
	o.start("import", "chatgpt", "x.zip").exits(0, "Added 1 conversation, 1 message.")
	ids := o.hasChats("import:chatgpt", "A = u:One")
	contains(t, s.answers(200, "GET", "/conversations/"+ids["A"], ""), `"title":"A"`)
}
