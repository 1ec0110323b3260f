package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/importer"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// importHealth imports a chat whose first answer was regenerated, and returns the IDs of it and its branch.
func (o *owner) importHealth() (parent, branch string) {
	o.t.Helper()
	o.download(exportFiles{"x/conversations.json": "[" + healthChat() + "]"})
	o.ok("import", "chatgpt", "x")
	_, ids := o.chats("")
	return ids["Health"], ids["Health (branch)"]
}

func healthChat(more ...string) string {
	return gptChat("Health", "a", append(more, gptNode("q", "root", "user", "My biopsy came back", ""),
		gptNode("a", "q", "assistant", "Rest.", ""), gptNode("b", "q", "assistant", "Call a doctor.", ""))...)
}

func TestNoLaterExportBringsBackAPurgedConversationOrBranch(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	parent, branch := o.importHealth()
	o.ok("memory", "purge", branch)
	later := healthChat(gptNode("a2", "a", "user", "Thanks", ""), gptNode("b2", "b", "user", "Which?", ""), gptNode("b3", "b", "user", "When?", ""))
	o.download(exportFiles{"x/conversations.json": "[" + later + "]"})
	o.start("import", "chatgpt", "x").exits(0, "Health (branch)", "you purged it")
	o.hasChats("", "Health = u:My biopsy came back | a:Rest. | u:Thanks")

	o.ok("memory", "purge", parent)
	redated := strings.Replace(healthChat(gptNode("a3", "a", "user", "More", "")), "1700000000.5", "1700000007", 1)
	o.download(exportFiles{"x/conversations.json": "[" + redated + "]"})
	o.start("import", "chatgpt", "x").exits(0, "Added nothing", "Health", "you purged it")
	must(0, os.RemoveAll(o.beside("x")))
	equal(t, "a trace is left", strings.Contains(o.everything(), "biopsy"), false)
}

func TestAnImportAfterAnOlderBackupLeavesOutWhatWasPurged(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("backup", "b.tgz")
	o.download(exportFiles{"x/file_0a-scan.png": "biopsy", "x/conversations.json": "[" + healthChat(
		gptNode("m", "a", "assistant", "Had a biopsy.", `,"recipient":"bio"`),
		gptNode("u", "m", "user", "See", `,"metadata":{"attachments":[{"id":"file_0a","name":"scan.png"}]}`)) + "]"})
	added := result[importer.Report](o, "import", "chatgpt", "x").Added
	equal(t, "notes and attachments", [2]int{added.Notes, added.Attachments}, [2]int{1, 1})
	_, ids := o.chats("")
	for _, item := range []string{ids["Health"], "files/imports/chatgpt/memories", "files/imports/chatgpt/attachments"} {
		o.ok("memory", "purge", item)
	}
	o.ok("restore", "--replace", "b.tgz")
	o.start("import", "chatgpt", "x").exits(0, "Added nothing", "Health", "memories/", "attachments/", "you purged it")
	must(0, os.RemoveAll(o.beside("x")))
	equal(t, "a trace is left", strings.Contains(o.everything(), "biopsy"), false)
}

func TestABranchGivesNothingOfAParentThatIsNeverDisclosed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	parent, branch := o.importHealth()
	o.serve() // which keeps the branch in memory between turns
	sent := func() bool {
		o.ok("ask", "--conversation", branch, "Go on")
		contains(t, newestRequest(o.model).Body, "Call a doctor.")
		return strings.Contains(newestRequest(o.model).Body, "biopsy")
	}
	saying := func() int {
		return len(result[[]conversation.Summary](o, "conversations", "list", "--search", "my biopsy"))
	}
	equal(t, "sent at first", sent(), true)
	equal(t, "those that say it at first", saying(), 2)
	contains(t, pathsOfHits(o.search("biopsy")), parent)
	o.ok("memory", "level", parent, "never")
	equal(t, "sent once it is never disclosed", sent(), false)
	equal(t, "shown", strings.Contains(o.ok("conversations", "show", branch), "biopsy"), false)
	equal(t, "found", pathsOfHits(o.search("biopsy")), "")
	equal(t, "those that say it", saying(), 0)
	equal(t, "listed under its title", strings.Contains(o.ok("conversations", "list"), "Health"), false)
	o.ok("memory", "level", parent, "private")
	equal(t, "sent once it is private again", sent(), true)
}

func TestABranchRepeatsNoneOfItsParentsHits(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	parent, branch := o.importHealth()
	equal(t, "before the fork", pathsOfHits(o.search("biopsy")), "conversations/"+parent+".jsonl")
	equal(t, "after it", pathsOfHits(o.search("doctor")), "conversations/"+branch+".jsonl")
}

func TestALongResultStaysWithItsConversation(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "memory_search", Arguments: `{"query":"stork","limit":100}`}))
	o.write("files/diary.md", strings.Repeat(strings.Repeat("A stork sat on the vase. ", 22)+"\n\n", 100))
	own := result[answer](o, "ask", "look").ConversationID
	saved := regexp.MustCompile(`memory_read on (\S+) with offset`).FindStringSubmatch(newestRequest(o.model).Last().Text())[1]
	told := func(conversationID string, call modeltest.Call) string {
		o.model.Play(modeltest.Steps(call))
		o.ok("ask", "--conversation", conversationID, "go on")
		return newestRequest(o.model).Last().Text()
	}
	contains(t, told(own, reading(saved)), "on the vase")
	contains(t, told(own, modeltest.Call{Name: "memory_delete", Arguments: `{"path":"` + saved + `"}`}), "no tool can change")

	o.ok("memory", "level", "files/diary.md", "never")
	contains(t, told("", reading(saved)), "only its own conversation")
	o.start("tool", "call", "memory_read", `{"path":"`+saved+`"}`).exits(1, "only its own conversation")
	equal(t, "it is listed", strings.Contains(o.ok("tool", "call", "memory_list", `{"path":"agents/assistant/work","recursive":true}`), "result_"), false)
	equal(t, "found", strings.Contains(pathsOfHits(o.search("stork")), "results/"), false)

	purged := result[memory.Purged](o, "memory", "purge", "files/diary.md")
	equal(t, "what quotes it", fmt.Sprint(purged.Conversations, purged.Results), fmt.Sprintf("[%s] [%s]", own, saved))
	equal(t, "results left", len(result[memory.Purged](o, "memory", "purge", own).Results), 0)
	equal(t, "a trace is left", strings.Contains(o.everything(), "on the vase"), false)
}

func TestAnImportedConversationIsFoundByItsTitle(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	parent, _ := o.importHealth()
	hits := o.search("health")
	equal(t, "found", pathsOfHits(hits), "conversations/"+parent+".jsonl")
	contains(t, hits[0].Snippet, "biopsy")
	o.ok("memory", "level", parent, "never")
	equal(t, "found once it is never disclosed", pathsOfHits(o.search("health")), "")
}
