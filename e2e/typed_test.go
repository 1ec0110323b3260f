package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestInitAsksAgainForAModelThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	o, server := newHome(t), modeltest.New(obliging)
	t.Cleanup(server.Close)
	s := o.terminal("init")
	answer := func(prompt, line string) { s.asks(prompt).presses("-l", line).presses("Enter") }
	answer("choose later:", "1")
	answer("11434/v1]", "127.0.0.1/v1")
	answer("ID there:", "scripted")
	answer("[4096]", "100,000")
	s.shows("the URL must start with http://")
	answer("[127.0.0.1/v1]", server.URL)
	s.asks("[scripted]").presses("Enter")
	answer("[4096]", "100,000")
	s.shows("exit status 0")
	contains(t, o.ok("ask", "hi"), "Hello there")
}

func TestANameWithDecomposedAccentsIsFoundAsItIsTyped(t *testing.T) {
	t.Parallel()
	const typed, stored = "files/Caf\u00e9/men\u00fc.md", "files/Cafe\u0301/menu\u0308.md"
	o := newOwner(t, nil)
	o.write(stored, "soup")
	o.ok("agent", "new", "cook")
	call := func(tool, arguments string) *process {
		return o.start("tool", "call", "--agent", "cook", tool, `{"path":"`+typed+`"`+arguments+`}`)
	}
	call("memory_read", "").exits(1, "not permitted")
	equal(t, "what is said of the grant", o.start("grant", "cook", "memory:/"+filepath.Dir(typed), "--level", "full").exits(0).stderr.String(), "")
	call("memory_read", "").exits(0, "soup")
	call("memory_edit", `,"old_content":"soup","new_content":"stew"`).exits(0)
	equal(t, "the one file", o.read(stored), "stew")
	equal(t, "files in its folder", len(must(os.ReadDir(filepath.Join(o.memory, filepath.Dir(stored))))), 1)
	contains(t, o.ok("memory", "history", typed), "cook")
	contains(t, o.ok("memory", "search", "--path", filepath.Dir(typed), "stew"), "stew")
	o.ok("grant", "cook", "memory:/"+typed, "--level", "off")
	call("memory_read", "").exits(1, "not permitted")
}

func TestAMisspeltInputDoesNotLeaveTheDefaultInForce(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	const limit = "inputs: {type: object, %sproperties: {most: {type: number, default: 500}}}\nsteps: {all: {value: '${{ inputs }}'}}"
	const named = `there is no input named "mots"; the inputs are most`
	o.workflow("pay", fmt.Sprintf(limit, ""))
	o.start("run", "pay", "--input", `{"mots": 3}`).exits(2, named)
	o.start("schedule", "add", "rent", "--cron", "@daily", "--run", "pay", "--input", `{"mots": 3}`).exits(2, named)
	o.workflow("outer", "steps:\n  inner: {run: pay, with: {mots: 3}}")
	o.start("run", "outer").exits(2, "outer.yaml, line 2", named)
	contains(t, o.ok("workflow", "list"), named)
	contains(t, o.ok("task", "list", "--json"), "[]")

	// Data that a formula hands on may have more in it, and so may an input whose schema says so.
	o.workflow("outer", `steps: {inner: {run: pay, with: "${{ {'most': 3, 'payee': 4} }}"}}`)
	contains(t, o.ok("run", "outer"), "payee")
	o.workflow("pay", fmt.Sprintf(limit, "additionalProperties: true, "))
	contains(t, o.ok("run", "pay", "--input", `{"note": 3}`), "note")
}

func TestAnUnsetVariableDoesNotWidenACommand(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.ok("grant", "assistant", "memory:/files/private/*", "--level", "off")
	o.ok("pause")
	before := o.read("protected/policy.json")
	o.start("revoke", "assistant", "").exits(2, "argument 2 is empty", "satchel revoke ACTOR [RESOURCE]")
	for _, command := range []string{"resume", "move", "memory link"} {
		o.start(append(strings.Fields(command), "")...).exits(2, "argument 1 is empty")
	}
	for _, flag := range []string{"--when", "--until", "--between", "--memory", "--key-file", "--server"} {
		o.start("grant", "assistant", "tool:memory_delete", "--level", "full", flag, "").exits(2, flag+" is empty")
	}
	o.start("tool", "call", "--agent", "", "auth_whoami").exits(2, "--agent is empty")
	o.start("mcp", "--client", "").exits(2, "--client is empty")
	equal(t, "the rules", o.read("protected/policy.json"), before)
}

func TestResumeSaysWhatIsStillPaused(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.ok("agent", "new", "scout")
	o.ok("pause")
	o.start("resume", "assistant").exits(0, "every agent and tool is still paused, until `satchel resume`")
	o.start("agent", "resume", "scout").exits(0, "every agent and tool is still paused")
	o.ok("pause", "scout")
	equal(t, "what is said while one is paused", o.start("resume").exits(0, "scout is still paused, until `satchel resume scout`").stdout.String(), "The pause of everything is lifted.\n")
	equal(t, "warnings once none is", o.start("resume", "scout").exits(0).stderr.String(), "")
	o.ok("ask", "--agent", "scout", "hi")
}

func TestAdviceOnATakenNameFitsTheCommand(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("agent", "new", "scout")
	for _, name := range []string{"scout", "owner", "memory"} {
		omits(t, o.start("agent", "new", name).exits(1, "choose another").stderr.String(), "--name", "update")
	}
}

func TestAScheduleThatNoServerRanDoesNotDenyThatItWasDue(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("schedule", "add", "tea", "--cron", "* * * * * *", "--remind", "Tea.")
	o.start("schedule", "history", "tea").exits(0, "It has not been due while a server ran.")
}

func TestAQuestionBeforeALossNamesWhatWouldBeLost(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.write("files/a.md", "a note")
	before := o.read("protected/policy.json")
	for _, command := range []string{"memory purge files/", "revoke assistant"} {
		s := o.terminal(strings.Fields(command)...)
		s.asks("[y/N]").shows("satchel "+command+"\n").presses("n", "Enter").shows("nothing was changed")
	}
	equal(t, "the note", o.read("files/a.md"), "a note")
	equal(t, "the rules", o.read("protected/policy.json"), before)
	o.terminal("revoke", "assistant", "tool:agent_ask").shows("exit status 0")
	o.terminal("revoke", "assistant").asks("[y/N]").presses("y", "Enter").shows("on everything")
}

func TestRestoreWarnsOfALossOnlyWithReplace(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("backup", "b.tgz")
	o.terminal("restore", "b.tgz", "--memory", "fresh").shows("Restored the backup")
	o.terminal("restore", "b.tgz", "--replace").asks("Replace them? [y/N]").presses("n", "Enter").shows("nothing was changed")
}

func TestAnUnsetVariableChoosesNoOtherKeyOrDatabase(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.start("key", "rotate", "--to", "").exits(2, "--to is empty")
	o.start("key", "rotate", "--protect", "").exits(2, "--protect is empty")
	o.start("model", "add", "test", "--url", o.model.URL, "--model", "scripted", "--context", "9000", "--key-env", "").exits(2, "--key-env is empty")

	d := newDesk(t, nil)
	d.launch("--database", "").exits(2, "--database is empty")
	keywords := d.start("desk", "staff", "add", d.dir, "sam", "--database", "host=localhost dbname=shop password=hunter2").exits(2, "as a URL")
	omits(t, keywords.stderr.String(), "hunter2")
	d.start("desk", "staff", "add", d.dir, "sam").exits(0, filepath.Join("satchel-companies", "order-desk.db"))
}

func TestModelAddSaysWhatItReplaced(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	add := func(name string) *process {
		return o.start("model", "add", name, "--url", o.model.URL, "--model", "scripted", "--context", "9000")
	}
	add("test").exits(0, "Replaced test", "the key that it had is forgotten")
	omits(t, add("test").exits(0, "Replaced test").stderr.String(), "forgotten")
	add("other").exits(0, "Added other")
	o.start("usage", "--agent", "asistant").exits(0, `No agent named "asistant" used`)
}

func TestAPointBetweenThousandsDoesNotPassASpendingLimit(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	bank := o.addBank(nil)
	o.ok("spending", "price", "bank_post_orders", "args.json.amount", "--currency", "EUR")
	o.start("grant", "assistant", "external:bank", "--level", "full", "--spend", "1.000 EUR/day").exits(2, "could mean 1 or 1000")
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--spend", "200 EUR/day")
	for _, amount := range []string{"1.290 EUR", "1.290"} {
		order := o.order(amount).says("could mean 1.29 or 1290")
		o.ok("approvals", "deny", o.pending().RequestID)
		order.exits(1)
	}
	equal(t, "orders", bank.received(), "")
	o.order("1.29 EUR").exits(0)
	o.order("0.125 EUR").exits(0)
	o.ok("grant", "assistant", "external:bank", "--level", "full", "--spend", "20.000 KWD/day")
	o.order("1.290 KWD").exits(0)
}

func TestAskAddsStandardInputOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	o := newOwner(t, echo)
	o.startWith("the diff\n", "ask", "Review", "this", "-").exits(0, "You said: Review this\n\nthe diff")
	o.startWith("the diff\n", "ask", "-").exits(0, "You said: the diff")
	omits(t, o.startWith("the next line of a script\n", "ask", "what is 3", "-", "2").exits(0, "You said: what is 3 - 2").stdout.String(), "script")
	o.startWith("", "ask", "Review this", "-").exits(2, "nothing was asked")
}
