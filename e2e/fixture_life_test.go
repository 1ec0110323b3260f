package e2e

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/workflow"
	"github.com/satchel/satchel/pap/shop"
)

// life is an owner who uses everything once, and notes how to read what that stored.
// A read must give the same in any later year, so none lists what expires or looks back from today.
type life struct {
	*owner
	*fixture
	server *server
	reads  []fixtureRead
}

// readsBy notes commands, and paths of the Gateway.
func (l *life) readsBy(reads ...string) {
	for _, r := range reads {
		if strings.HasPrefix(r, "/") {
			l.reads = append(l.reads, fixtureRead{Path: r})
		} else {
			l.reads = append(l.reads, fixtureRead{Command: strings.Fields(r)})
		}
	}
}

// live leaves backup.tgz, in protected mode, and move.tgz in the owner's home.
func (f *fixture) live(o *owner) []fixtureRead {
	l := &life{owner: o, fixture: f}
	o.ok("init")
	o.model = o.addProfile("old", "openai", func(r modeltest.Request) modeltest.Reply {
		if said, _ := r.Turn(); strings.Contains(said, "[Harvest of") {
			return harvesting(r)
		}
		return obliging(r)
	})
	o.ok("key", "rotate", "--yes")
	s := o.newShop() // the server must trust its certificates from the start
	l.server = o.serve()
	f.OwnerToken = l.server.token
	l.keepsDocuments()
	l.installsAgents()
	l.dealsWithCompanies(s)
	l.connects()
	l.letsOthersIn()
	l.spawns()
	l.leavesWork()

	o.startWith(f.Passphrase+"\n", "protected-mode", "on").exits(0)
	o.ok("backup", "backup.tgz")
	off := o.inTerminal("protected-mode off")
	off.typeAt("Passphrase:", f.Passphrase)
	off.ends("status 0")
	l.addsAPasskey() // only now, since setting a passphrase removes them
	l.server.signal(syscall.SIGTERM)
	l.server.exits(0)
	o.ok("move", "move.tgz")
	equal(o.t, "the task still waits", o.holds("tasks/open/"+f.Task+".jsonl"), true)

	l.readsBy("model list", "conversations list", "receipts list", "grants", "client list", "audit list --limit 10000", "usage --days 36500", "task list")
	for pattern, read := range map[string]string{
		"conversations/*.jsonl": "conversations show ", "receipts/*/*.jsonl": "receipts show ", "tasks/*/task_*.jsonl": "task show ", "protected/approvals/*/*.json": "/approvals/",
	} {
		for _, name := range must(filepath.Glob(filepath.Join(o.memory, pattern))) {
			l.readsBy(read + strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
		}
	}
	return append(l.reads, fixtureRead{Command: []string{"inbox"}, Member: "notices"})
}

func (l *life) keepsDocuments() {
	l.write("files/notes/boat.md", "The Puffin is blue.\n")
	l.Conversation = result[answer](l.owner, "ask", `do memory_write {"path":"files/notes.md","content":"Oars.\n"}`).ConversationID
	l.ok("tool", "call", "memory_append", `{"path":"files/notes.md","content":"Rope.\n"}`)
	l.ok("tool", "call", "memory_edit", `{"path":"files/notes.md","old_content":"Rope","new_content":"Chain"}`)
	l.ok("tool", "call", "memory_delete", `{"path":"files/notes/boat.md"}`)
	l.ok("memory", "restore", "files/notes/boat.md")
	part := l.server.answers(http.StatusOK, http.MethodPost, "/attachments?name=list.txt", "A list.", "Content-Type", "text/plain")
	l.server.answers(http.StatusOK, http.MethodPost, "/conversations/messages", `{"content":[`+part+`]}`)
	l.download(exportFiles{"shared/plan.md": "A plan.", "memory/files/diary.md": "Private.", "memory/files/gone.md": "Soon purged."})
	l.ok("memory", "link", "shared")
	l.ok("memory", "level", "files/diary.md", "never", "--yes")
	l.ok("memory", "purge", "files/gone.md", "--yes")
	l.importHealth()
	l.readsBy("memory history files/notes.md", "memory history files/notes/boat.md", "memory links", "memory level files/diary.md")
}

func (l *life) installsAgents() {
	l.download(tides("1.0.0", `{"needs": [`+readsNotes+`]}`))
	l.ok("agent", "install", "tides", "--grant", "--yes")
	l.download(tides("1.1.0", `{"needs": [`+readsNotes+`]}`))
	l.ok("agent", "update", "tides", "--yes")
	l.callAs("tides", "memory_write", `{"path":"agents/tides/work/seen.md","content":"High at noon."}`).exits(0)
	l.ok("agent", "share", "tides", "copy.zip", "--yes")
	l.ok("agent", "new", "brief", "--instructions", "Be brief.")
	l.ok("agent", "remove", "brief", "--yes")

	l.write(ownDefinition+"bin/server", strings.Replace(shellServer, "while", `echo started > "$PLUGIN_DATA/state"`+"\nwhile", 1))
	l.write(ownDefinition+"about", "Prints a file.")
	l.writeServers(`{"reader": {"type": "stdio", "command": "./bin/server"}}`)
	l.declare(`{"servers": {"reader": {"write": ["work"]}}}`)
	l.ok("agent", "allow", "assistant", "reader", "--yes")
	l.ok("tool", "call", "assistant_reader_cat", `{"path":"about"}`)
	l.readsBy("agent list", "agent history tides", "agent show assistant")
}

func (l *life) dealsWithCompanies(s *testShop) {
	l.ok("company", "add", "shop", s.site.Domain, "--allow-private")
	s.login(l.owner, "shop", shop.DemoCustomer)
	l.ok("spending", "price", exchangeTool, "terms.price_difference")
	exchange := l.start("tool", "call", exchangeTool, exchangeArgs)
	l.Approval = l.approves(exchange).RequestID
	exchange.exits(0)
	l.addKiosk(s)
	l.permitKiosk("kiosk_buy", "3")
	l.buy("tea").exits(0)
	closed := result[company.Conversation](l.owner, "company", "conversation", "start", "kiosk", "Hi").ID
	l.ok("company", "conversation", "close", closed)
	open := result[company.Conversation](l.owner, "company", "conversation", "start", "shop", "Hello").ID
	l.PublicKeys = l.read("../published/jwks.json")
	l.readsBy("company list", "company standing list", "company conversation show "+closed, "company conversation show "+open, "spending prices")
}

func (l *life) connects() {
	guardedMail(l.owner)
	browse(l.start("tool", "login", "mail")).exits(0)
	l.addBank(func(order string) int {
		return cmp.Or(map[string]int{`{"amount":"lost"}`: http.StatusBadGateway, `{"amount":"refused"}`: http.StatusConflict}[order], http.StatusOK)
	})
	l.denies(l.order("denied"))
	l.ok("grant", "assistant", "external:bank", "--level", "full", "--per-day", "50")
	l.ok("flows", "allow", "assistant", "owner:files", "api:bank")
	l.order("paid").exits(0)
	l.order("refused").exits(1)
	l.order("lost").exits(1)
	l.Receipt = result[[]action.Receipt](l.owner, "receipts", "list")[0].ID
	l.ok("web", "on", "fetch", "--allow-private", "wiki.example")
	l.readsBy("tool status", "flows list", "web status")
}

func (l *life) letsOthersIn() {
	bob := result[gateway.Client](l.owner, "peer", "admit", "bob").Token
	l.server.as(bob).answers(http.StatusOK, http.MethodPost, "/a2a/assistant", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":`+peerMessage("Hello")+`}`, "A2A-Version", "1.0")
	l.startWith(bob+"\n", "peer", "add", "travel", l.server.url, "--key-stdin").exits(0)
	l.server.answers(http.StatusOK, http.MethodPost, "/ag-ui", `{"threadId":"one","messages":[{"id":"1","role":"user","content":"Hi"}]}`)
	pairing := strings.Fields(l.ok("device", "add", "laptop"))
	newHome(l.t).ok("device", "pair", "--server", l.server.url, pairing[len(pairing)-1])
	l.ok("mcp", "setup", "cursor")
	l.ok("grant", "cursor", "memory:/files/*", "--level", "read")
	h := l.harness("--client", "cursor")
	contains(l.t, h.call("memory_read", `{"path":"files/notes.md"}`), "Oars")
	_ = h.Close() // only its record matters
	phone := l.pairTelegram()
	phone.sends(theOwner, "Hi")
	phone.gets("Hello there")
	l.readsBy("peer list", "device list", "channel list")
}

func (l *life) addsAPasskey() {
	app := l.openApp()
	app.visit("settings")
	app.press("Add a passkey")
	eventually(l.t, "the passkey is kept", func() bool { return len(result[gateway.Browsers](l.owner, "browser", "list").Passkeys) == 1 })
	l.Passkey = result[gateway.Browsers](l.owner, "browser", "list").Passkeys[0].ID
}

func (l *life) spawns() {
	l.ok("agent", "new", "coder", "--instructions", "You write careful code.")
	l.write("agents/coder/definition/capabilities/acme.badge/oats.json", `{"capability":"acme.badge","version":"1.0.0","description":"A badge.","hooks":{"spawn":"hook.sh"}}`)
	l.write("agents/coder/definition/capabilities/acme.badge/hook.sh", "true\n")
	l.ok("capability", "trust", "acme.badge", "--yes")
	l.ok("team", "set", "crew", "travel")
	l.ok("type", "set", "teammate", "--slots", "knowledge,tasks,messaging,capture", "--read", "agent", "--write", "agent", "--reach", "team", "--team", "crew")
	l.ok("type", "assign", "coder", "teammate")
	l.ok("slot", "use", "capture", "notes")
	l.callAs("coder", "slot_task_add", `{"title":"Oil the hinges"}`).exits(0)
	l.callAs("coder", "slot_message_send", `{"to":"coder","text":"Mind the gate."}`).exits(0)
	s := &spawner{owner: l.owner}
	first := s.spawn("coder", "--no-launch")
	must(0, os.WriteFile(filepath.Join(first.Home, "notes", "gate.md"), []byte("We chose brass."), 0o600))
	l.ok("harvest", first.Name)
	s.retire(first.Name)
	l.readsBy("type list", "team list", "capability list", "slot list", "tool call --agent coder slot_task_list {}")
}

func (l *life) leavesWork() {
	hook := l.addWebhook("billing")
	l.workflow("file", `steps: {note: {call: memory_append, with: {path: files/bills.md, content: billed}}}`)
	l.ok("schedule", "add", "bills", "--event", "webhook:billing", "--run", "file")
	hook.post(l.server, http.StatusOK, "1", "{}")
	l.comesTo("bills", "started done")
	l.ok("schedule", "add", "drop", "--event", "folder:files/notes", "--remind", "A new note.")
	l.ok("schedule", "add", "yearly", "--cron", "0 9 1 6 *", "--tz", "Europe/Berlin", "--remind", "Paint the boat.")
	l.workflow("asks", "steps: {sure: {question: Go on}}")
	l.waiting(result[workflow.Task](l.owner, "run", "asks", "--detach").ID)
	call := l.order("waits") // it asks, since an outcome is unknown
	l.pending()
	call.kill()
	l.workflow("nap", `steps:
  before: {value: kept from before the wait}
  nap: {needs: before, wait: 1m}
  after: {needs: nap, call: memory_write, with: {path: files/woken.md, content: "${{ steps.before.output }}"}}`)
	l.Task = result[workflow.Task](l.owner, "run", "nap", "--detach").ID
	l.waiting(l.Task)
	l.readsBy("webhook list", "schedule list", "schedule history bills")
}
