package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func reading(name string) modeltest.Call {
	return modeltest.Call{Name: "memory_read", Arguments: `{"path":"` + name + `"}`}
}

func TestF2HistoryNamesAuthorsAndOriginsAndUndoes(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(
		modeltest.Call{Name: "shop_get_orders", Arguments: `{}`},
		modeltest.Call{Name: "memory_append", Arguments: `{"path":"files/today.md","content":"from the shop\n"}`}))
	shop := o.signedInShop()
	o.write("files/today.md", "mine\r\n")
	o.start("tool", "call", "memory_write", `{"path":"files/today.md","content":"over it"}`).exits(1, "exists")
	o.ok("ask", "note my orders")
	contains(t, o.ok("memory", "history", "files/today.md"), "assistant", "company:"+shop.site.Domain, "(outside satchel)")
	o.ok("tool", "call", "memory_delete", `{"path":"files/today.md"}`)
	o.ok("memory", "restore", "files/today.md")
	equal(t, "after undoing a deletion", o.read("files/today.md"), "mine\r\nfrom the shop\r\n")
	versions := result[[]gateway.Version](o, "memory", "history", "files/today.md")
	equal(t, "who restored it", versions[0].Author, "owner")
	equal(t, "it is still outside content", versions[0].Origins.Outside(), true)
	o.ok("memory", "restore", "files/today.md", versions[3].Version)
	equal(t, "the first version", o.read("files/today.md"), "mine\r\n")
	o.start("memory", "restore", "files/today.md", "abc").exits(1, "has no version")
	o.start("memory", "history", "files/tomorrow.md").exits(1, "neither in the Memory")
}

func TestAPurgeLeavesNoTraceAndListsWhatQuotesIt(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(reading("files/safe.md")))
	o.ok("tool", "call", "memory_write", `{"path":"files/safe.md","content":"the combination is 31-07-88"}`)
	read := result[answer](o, "ask", "look").ConversationID
	o.ok("tool", "call", "memory_edit", `{"path":"files/safe.md","old_content":"31-07-88","new_content":"changed"}`)
	o.model.Play(echo)
	typed := result[answer](o, "ask", "I think the combination is 31-07-88, no?").ConversationID
	o.ok("ask", "unrelated")
	o.write("cache/index", "31-07-88")
	app := o.serve().as(o.ownerToken())

	purged := decode[memory.Purged](t, app.answers(200, "POST", "/purges", `{"path":"files/safe.md"}`))
	equal(t, "conversations that quote it", fmt.Sprint(purged.Conversations), fmt.Sprint([]string{read, typed}))
	o.start("memory", "restore", "files/safe.md").exits(1, "no earlier version")
	o.start("memory", "purge", read).exits(0, typed)
	o.ok("memory", "purge", "conversations/"+typed+".jsonl")
	o.start("ask", "--conversation", typed, "again").exits(1, "no conversation")
	equal(t, "a trace is left", strings.Contains(o.everything(), "31-07-88"), false)
	contains(t, o.ok("conversations", "list"), "unrelated")
	o.isSound()
	o.start("memory", "purge", "files/safe.md").exits(0, "Nothing named files/safe.md")
	for _, name := range []string{"protected/policy.json", "vault", "receipts", ".", "files/../..", "conversations"} {
		o.start("memory", "purge", name).exits(2, "out of reach")
	}
	o.start("memory", "purge", "").exits(2, "argument 1 is empty")
	contains(t, app.answers(400, "POST", "/purges", `{"path":""}`), "out of reach")
}

func TestNoToolOrModelGetsWhatIsNeverDisclosed(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.ok("tool", "call", "memory_write", `{"path":"files/Health/hiv.md","content":"the test came back"}`)
	version := result[[]gateway.Version](o, "memory", "history", "files/Health/hiv.md")[0].Version
	told := result[answer](o, "ask", "the test came back").ConversationID
	o.ok("grant", "assistant", "memory:/*", "--level", "full")
	app := o.serve()
	o.start("memory", "level", "files/health/", "never").exits(0, "never disclosed")
	o.start("memory", "level", "files/Health", "never").exits(0, told)

	for name, more := range map[string]string{"read": "", "history": "", "delete": "", "list": "", "append": `,"content":"x"`, "restore": `,"version":"` + version + `"`, "edit": `,"old_content":"test","new_content":"x"`} {
		o.start("tool", "call", "memory_"+name, `{"path":"/files/./Health/hiv.md"`+more+`}`).exits(1, "never disclosed")
	}
	o.start("tool", "call", "--agent", "owner", "memory_read", `{"path":"files/Health/hiv.md"}`).exits(1, "never disclosed")
	equal(t, "it is listed", strings.Contains(o.ok("tool", "call", "memory_list", `{"path":"files","recursive":true}`), "Health"), false)
	o.model.Play(modeltest.Steps(reading("files/Health/hiv.md")))
	o.start("ask", "read it").exits(0, "never disclosed")
	o.start("memory", "level", "files/Health/hiv.md", "shareable").exits(1, "all of files/Health")

	o.ok("memory", "level", told, "never")
	o.start("ask", "--conversation", told, "go on").exits(1, "never disclosed")
	app.answers(403, "GET", "/conversations/"+told, "")
	equal(t, "it is listed", strings.Contains(app.answers(200, "GET", "/conversations", ""), told), false)

	owner := app.as(o.ownerToken())
	contains(t, owner.answers(200, "GET", "/documents/history?path=files/Health/hiv.md", ""), version)
	owner.answers(200, "POST", "/documents/restoration", `{"path":"files/Health/hiv.md","version":"`+version+`"}`)
	owner.answers(200, "POST", "/levels", `{"path":"files/Health","level":"private"}`)
	o.ok("tool", "call", "memory_read", `{"path":"files/Health/hiv.md"}`)
	o.write("protected/levels.json", "[")
	o.start("tool", "call", "memory_read", `{"path":"files/Health/hiv.md"}`).exits(1, "protected/levels.json")
}

func TestWhatWorkWritesIsPrivateUntilTheOwnerSaysOtherwise(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(reading("files/diary.md"), modeltest.Call{Name: "memory_append", Arguments: `{"path":"files/blog/post.md","content":"from the diary"}`}))
	level := func(args ...string) memory.Level {
		return result[gateway.Level](o, append([]string{"memory", "level"}, args...)...).Level
	}
	o.write("files/diary.md", "dear diary")
	o.write("files/blog/post.md", "hello")
	equal(t, "a file", level("files/diary.md"), memory.Private)
	equal(t, "a definition", level("agents/assistant/definition/AGENTS.md"), memory.Shareable)
	equal(t, "a folder that was set", level("files/blog", "shareable"), memory.Shareable)
	equal(t, "a file in it", level("files/blog/post.md"), memory.Shareable)
	o.ok("ask", "blog it")
	equal(t, "after work wrote to it", level("files/blog/post.md"), memory.Private)
	equal(t, "after the owner's word", level("files/blog/post.md", "shareable"), memory.Shareable)
	o.ok("ask", "again")
	equal(t, "after more work", level("files/blog/post.md"), memory.Private)
	o.ok("memory", "adopt", "files/blog/post.md")
	equal(t, "after it was adopted", level("files/blog/post.md"), memory.Shareable)
	o.start("memory", "level", "files/a", "secret").exits(2, "shareable, private or never")
	o.start("memory", "level", "agents/assistant/definition/AGENTS.md", "never").exits(2, "definition")
}

func TestPurgingAConversationTakesItsLongResults(t *testing.T) {
	t.Parallel()
	o := newOwner(t, modeltest.Steps(modeltest.Call{Name: "mail_all", Arguments: `{}`}))
	mail := newMailServer(t)
	mail.offer(&mcp.Tool{Name: "all", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func() string { return strings.Repeat("mail ", 20_000) + "the last mail" })
	o.ok("tool", "add", "mail", "--url", mail.url)
	said := result[answer](o, "ask", "read my mail").ConversationID
	equal(t, "it is kept", strings.Contains(o.everything(), "the last mail"), true)
	o.ok("memory", "purge", said)
	equal(t, "it is kept", strings.Contains(o.everything(), "the last mail"), false)
}

func TestAProfileThatIsNeverDisclosedOpensNoConversation(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.write("files/profile.md", "allergic to walnuts")
	o.ok("ask", "hi")
	o.ok("memory", "level", "files/profile.md", "never")
	o.ok("ask", "hi")
	for i, r := range o.model.Requests() {
		equal(t, fmt.Sprint("it is in request ", i), strings.Contains(r.Body, "walnuts"), i == 0)
	}
}
