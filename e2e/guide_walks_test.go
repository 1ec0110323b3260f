package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"filippo.io/age"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// walk gives a page what its reader is taken to have, does what its text says to do by hand, and looks at what its
// commands say. It names a command by a phrase; those between and after are run too.
type walk func(t *testing.T, open func(*owner) *reader)

func githubDescription(t *testing.T) string {
	return filepath.Join(npmPackage(t, "@octokit/openapi"), "generated", "api.github.com.json")
}

func (o *owner) addMail() { o.ok("tool", "add", "mail", "--url", newMailServer(o.t).url) }

func walks() map[string]walk {
	return map[string]walk{
		"README.md": func(t *testing.T, open func(*owner) *reader) {
			o := newHome(t)
			o.env = append(o.env, "SATCHEL_MEMORY=", "SATCHEL_KEY_FILE=")
			g := open(o)
			g.means("go run ./cmd/satchel", "satchel")
			g.typing("y\n", "demo").exits(0, "Exchanges in the shop's own records: 1")
			g.begins("satchel open").says(o.home + "/satchel-memory").says("Open this link")
		},
		"docs/a2a.md": func(t *testing.T, open func(*owner) *reader) {
			g, travel := open(newOwner(t, obliging)), newOwner(t, obliging)
			token := result[gateway.Client](travel, "peer", "admit", "customer").Token
			g.means("https://agents.example", travel.serve().url)
			g.typing(token, "peer add").exits(0, "Added travel")
			g.serves()
		},
		"docs/app.md": func(t *testing.T, open func(*owner) *reader) {
			open(newOwner(t, nil)).begins("satchel open").says("Open this link")
		},
		"docs/audit.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.start("tool", "call", "memory_read", `{"path":"agents/other/work/a.md"}`).exits(1)
			g.runs("audit list", "assistant", "denied")
		},
		"docs/chat.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, echo).withBackground())
			g.typing("first\n", "satchel chat").exits(0, "You said: first")
			g.typing("second\n", "--resume").exits(0, "You said: second")
			contains(t, g.lastRequest(), "You said: first")
			g.shell("", g.reach("completion")+" && complete -p satchel").exits(0, "__start_satchel")
		},
		"docs/companies.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, errandScript))
			shop := g.newShop()
			g.means("shop.example", shop.site.Domain+" --allow-private")
			login := g.begins("company login")
			shop.signIn(login, true)
			login.exits(0)
			ask := g.begins("satchel ask")
			g.approves(ask)
			ask.exits(0)
			equal(t, "exchanges", len(shop.Exchanges()), 1)
			g.runs("standing list", exchangeTool)
		},
		"docs/forgetting.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.write("files/diary/monday.md", "Rain.")
			g.write("files/health/knee.md", "Sore.")
			g.ok("tool", "call", "memory_write", `{"path":"files/plan.md","content":"Walk."}`)
			g.ok("tool", "call", "memory_delete", `{"path":"files/plan.md"}`)
			g.runs("memory history", "assistant")
			g.finishes()
			equal(t, "the plan", g.read("files/plan.md"), "Walk.")
			absent(t, filepath.Join(g.memory, "files/diary"))
		},
		"docs/gateway.md": func(t *testing.T, open func(*owner) *reader) {
			program(t, "curl")
			g := open(newOwner(t, echo))
			g.means("http://127.0.0.1:3000", g.serves())
			g.runs("curl", "event: text-delta", "event: done")
		},
		"docs/identity.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.means("https://agent.example", "https://agent.example") // it is a name, and is not dialled
			s := &server{process: &process{t: t}, url: g.serves()}
			contains(t, s.answers(200, "GET", "/agent.json", "", "Host", "agent.example"), "https://agent.example/jwks.json")
		},
		"docs/import.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.download(exportFiles{
				"Downloads/export.zip":                       exportFiles{"conversations.json": "[" + gptChat("Tides", "a", gptNode("a", "root", "user", "When?", "")) + "]"}.zipped(),
				"Downloads/claude-export/conversations.json": `[{"uuid":"d","name":"Old","chat_messages":[{"sender":"human","text":"Hi"}]}]`,
				".openclaw/workspace/SOUL.md":                "Talk like a pirate.",
				".openclaw/cron/jobs.json":                   `{"jobs":[{"name":"Dentist","schedule":{"kind":"at","at":"2099-03-01T09:00:00Z"},"payload":{"message":"Remind me"}}]}`,
			})
			g.runs("import chatgpt", "Added 1 conversation")
			g.runs("import claude", "Added 1 conversation")
			g.means("agent review openclaw", "agent review openclaw --accept") // for the y at a terminal
			g.means("NAME", "dentist")
			g.finishes()
			contains(t, g.scheduleStates(), "openclaw.dentist on")
		},
		"docs/instances.md": func(t *testing.T, open func(*owner) *reader) {
			program(t, "bwrap")
			program(t, "tmux")
			s := newSpawner(t, nil)
			s.newRepo("src/gate")
			g := open(s.owner)
			g.means("coder", "mender") // a spawner has a coder already
			g.runs("satchel spawn", "mender-1")
			g.runs("satchel retire", "mender-1")
		},
		"docs/keys.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			identity := must(age.GenerateX25519Identity()).String()
			g.download(exportFiles{"identity.txt": identity})
			g.runs("key rotate", "new recovery key")
			contains(t, g.keyText(), identity)
		},
		"docs/mcp.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.addMail()
			g.runs("mcp setup", "mcpServers")
		},
		"docs/memory-format.md": func(t *testing.T, open func(*owner) *reader) {
			program(t, "jq")
			program(t, "age")
			g := open(newOwner(t, echo))
			g.ok("ask", "hi")
			g.ok("identity", "set", "https://agent.example/agent.json")
			g.dir = g.memory
			g.means("KEY_FILE", g.keyFile)
			g.runs("jq ", "user: hi", "assistant: You said: hi")
			g.runs("age ", `"value"`)
		},
		"docs/models.md": func(t *testing.T, open func(*owner) *reader) {
			g, model := open(newOwner(t, nil)), modeltest.New(echo)
			t.Cleanup(model.Close)
			g.env = append(g.env, "ANTHROPIC_API_KEY="+modelKey)
			g.means("http://localhost:11434/v1", model.URL)
			g.means("https://api.anthropic.com/v1", model.URL)
			g.runs("model use")
			contains(t, g.ok("ask", "hi"), "You said: hi")
			g.runs("satchel usage", "claude")
		},
		"docs/moving.md": func(t *testing.T, open func(*owner) *reader) {
			for _, name := range []string{"jq", "age", "sha256sum"} {
				program(t, name)
			}
			g, there := open(newOwner(t, echo)), newHome(t)
			g.ok("ask", "hi")
			g.runs("satchel move")
			there.download(exportFiles{"satchel.tgz": g.read("../satchel.tgz"), "key": g.keyText()})
			g.means("KEY_FILE", there.keyFile)
			g.means("NAME.age", filepath.Base(must(filepath.Glob(g.memory + "/vault/secrets/model*"))[0]))
			g.movesTo(there)
			g.runs("jq -r", "You said: hi")
			g.runs("age ", modelKey)
		},
		"docs/packages.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, echo))
			must(0, os.CopyFS(filepath.Join(g.home, "examples"), os.DirFS("../examples")))
			g.download(exportFiles{"host/plugins/frontend-design/.claude-plugin/plugin.json": `{"name":"frontend-design"}`,
				"host/plugins/frontend-design/skills/layout/SKILL.md": "---\nname: layout\ndescription: Lays a page out.\n---\nUse a grid."})
			g.shell("", "git -C host init -q && git -C host add . && git -C host -c user.name=Owner -c user.email=owner@example.com commit -qm first").exits(0)
			g.means("https://github.com/anthropics/claude-plugins-official", "file://"+g.home+"/host")
			g.runs("agent inspect", "frontend-design", "layout")
			g.runs("agent share", "expenses.zip")
		},
		"docs/permissions.md": func(t *testing.T, open func(*owner) *reader) {
			g, bank := open(newOwner(t, nil)), newMailServer(t)
			bank.offer(&mcp.Tool{Name: "pay"}, func() string { return "paid" })
			g.ok("tool", "add", "bank", "--url", bank.url)
			g.addShop()
			g.addMail()
			g.runs("satchel why", "mail_send")
			g.runs("satchel grants", "50 USD/day")
			g.runs("price bank_pay")
			g.means("RECEIPT", decode[event.Outcome](t, g.approved("--json", "bank_pay", `{"cents":3000}`).exits(0).stdout.String()).ReceiptID)
			g.runs("spending list", "30", "EUR")
		},
		"docs/remote.md": func(t *testing.T, open func(*owner) *reader) {
			m := newOwner(t, nil).under("systemd")
			g, laptop := open(m.owner), newHome(t)
			g.means("https://agent.example", "https://agent.example") // it is a name, and is not dialled
			url := m.obeys(g.begins("service install"))
			g.means("CODE", regexp.MustCompile(`\w{4}(-\w{4}){3}`).FindString(g.runs("device add", "--server https://agent.example")))
			g.means("https://agent.example", url)
			g.movesTo(laptop)
			g.finishes()
			g.shell("", "satchel device list").exits(0, "laptop")
		},
		"docs/schedules.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, echo))
			g.addBank(nil)
			g.serve()
			g.pairTelegram()
			g.write("agents/assistant/definition/workflows/file-invoice.yaml", "steps:\n  done: {finish: Filed.}\n")
			g.write("agents/assistant/definition/workflows/pay.yaml", "steps:\n  pay: {call: bank_post_orders, with: {json: {amount: 900 EUR}}}\n")
			g.ok("spending", "price", "bank_post_orders", "args.json.amount")
			g.ok("schedule", "add", "rent", "--at", "in 30d", "--run", "pay")
			rehearsal := g.begins("schedule rehearse")
			g.approves(rehearsal)
			rehearsal.exits(0)
			contains(t, g.ok("schedule", "show", "rent"), "900 EUR/month")
		},
		"docs/search.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, echo))
			g.write("files/house.md", "The spare key is under the pot.")
			g.write("files/tax-2026.md", "Paid.")
			g.download(exportFiles{"Notes/a.md": "A note."})
			g.ok("ask", "When is the dentist?")
			g.means("http://localhost:11434/v1", g.model.URL)
			g.runs("spare key", "under the pot")
			g.runs("dentist", "conversations/")
			g.runs("tax 2026", "files/tax-2026.md")
		},
		"docs/security.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, modeltest.Steps(modeltest.Call{Name: "mail_search", Arguments: `{}`},
				modeltest.Call{Name: "memory_read", Arguments: `{"path":"files/a.md"}`}, modeltest.Call{Name: "mail_search", Arguments: `{"text":"mine"}`})))
			g.write("files/a.md", "mine")
			g.addMail()
			ask := g.start("ask", "Look it up.")
			g.means("ID", g.pending().RequestID)
			g.runs("approvals approve")
			ask.exits(0)
			g.means("ID", regexp.MustCompile(`(?m)^[a-z]+_\w+`).FindString(g.runs("flows list", "person:ana@example.org")))
		},
		"docs/slots.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.ok("agent", "new", "coder")
			g.means("api.github.com.json", githubDescription(t)+" --allow-private --url "+newGitHub(t))
			g.typing("gh-token-4412", "tool add").exits(0)
		},
		"docs/telegram.md": func(t *testing.T, open func(*owner) *reader) {
			g, p := open(newOwner(t, echo)), &phone{startScript(t, "telegram-test-api", "telegram.mjs", botToken)}
			g.means("add telegram", "add telegram --key-stdin --url "+p.url())
			adding := g.typing(botToken, "channel add").says("Waiting for it")
			p.sends(theOwner, "/start "+regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(adding.stderr.String())[1])
			adding.exits(0, "Paired")
			g.serves()
			p.sends(theOwner, "hi")
			p.gets("You said: hi")
		},
		"docs/tools.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			calendar, _, _ := guardedMail(g.owner)
			g.download(exportFiles{"Documents/lease.md": "Signed."})
			g.env = append(g.env, "GITHUB_TOKEN=gh-token-4412")
			g.means("npx -y @modelcontextprotocol/server-filesystem", "node "+referenceServer(t, "server-filesystem"))
			g.means("https://calendar.example/mcp", calendar.url)
			g.means("api.github.com.json", githubDescription(t)+" --allow-private --url "+newGitHub(t))
			browse(g.begins("tool login")).exits(0, "calendar_search")
			g.runs("tool call", "lease.md")

			g.write("agents/assistant/definition/workflows/greet.yaml", "steps:\n  who: {question: Who is it, form: {type: object, properties: {name: {type: string}}}}\n")
			for range 2 {
				g.ok("run", "greet", "--detach")
				g.means("ID", result[gateway.Inbox](g.owner, "inbox").Questions[0].ID)
				g.runs("inbox answer")
			}
		},
		"docs/types.md": func(t *testing.T, open func(*owner) *reader) {
			g := open(newOwner(t, nil))
			g.ok("agent", "new", "coder")
			g.finishes()
			contains(t, g.ok("type", "list"), "reviewer")
		},
		"docs/web.md": func(t *testing.T, open func(*owner) *reader) {
			g, search := open(newOwner(t, nil)), newSearXNG(t, "https://tides.example/")
			g.means("http://localhost:8888", search.url)
			g.runs("web status", search.host)
		},
	}
}
