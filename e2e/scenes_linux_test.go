package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/workflow"
	"github.com/satchel/satchel/pap/shop"
)

// scene is something that an owner does while the disk fails. Its play notes what
// they are told between begin and end, and afterwards holds satchel to it.
type scene struct {
	name        string
	canBeServed bool
	setUp       func(o *owner) (play func(*outage))
	// faults are the delicate points, which every run tries: a kind, a call and the start of a path.
	faults []string
}

func scenes() []scene {
	return []scene{
		{"turn", true, turnScene, []string{"brief write memory/protected/audit"}},
		{"approval", true, approvalScene, []string{"full write memory/receipts/.", "brief sync memory/protected/approvals/open", "brief write memory/run/socket", "full rename memory/receipts/2"}},
		{"operation", true, operationScene, nil},
		{"task", true, taskScene, []string{"full mkdir memory/tasks/2", "brief write memory/receipts/open/"}},
		{"refresh", true, refreshScene, []string{"tight write memory/protected/audit"}},
		{"company-refresh", true, companyRefreshScene, []string{"full sync memory/vault/secrets/."}},
		{"install", true, installScene, []string{"cut sync memory/protected/installations/", "full mkdir memory/run/packages/"}},
		{"purge", false, purgeScene, []string{"torn remove memory/files/"}},
		{"move", false, moveScene, []string{"torn rename new/memory/vault"}},
		{"replace", false, replaceScene, nil},
		{"init", false, initScene, []string{"full mkdir memory/run", "cut sync memory/vault/.", "torn rename memory/satchel.json", "full rename memory/satchel.json"}},
		{"rotation", false, rotationScene, nil},
	}
}

// want fails unless something holds, and shows what the owner saw.
func (o *outage) want(holds bool, what string, args ...any) {
	o.t.Helper()
	if !holds {
		o.t.Fatalf("%s\n%v", fmt.Sprintf(what, args...), o.running)
	}
}

// receiptOf returns the outcome of the one receipt whose arguments have a word, or "".
func (o *owner) receiptOf(word string) (outcome string) {
	o.t.Helper()
	for _, r := range result[[]action.Receipt](o, "receipts", "list") {
		if strings.Contains(string(r.Arguments), word) {
			equal(o.t, "the outcome of another receipt for "+word, outcome, "")
			outcome = r.Outcome
		}
	}
	return outcome
}

// word is new for each play, so that the other side need not forget the earlier ones.
func (o *outage) word() string { return fmt.Sprint(o.kind, o.at, "z") }

func turnScene(o *owner) func(*outage) {
	b, conversationID := o.withAPast()
	return func(o *outage) {
		word := o.word()
		o.begin()
		ask := o.launch(o.owner, "ask", "--conversation", conversationID, "do "+word)
		answered := o.succeeds(ask)
		fresh := o.launch(o.owner, "--json", "ask", "hello")
		greeted := o.succeeds(fresh)
		o.end()

		o.start("ask", "--conversation", conversationID, "again").exits(0, "You said: again")
		said, outcome, paid := transcript(o.owner, conversationID), o.receiptOf(word), strings.Count(b.received(), word)
		contains(o.t, said, "do first|", "Did first.", "|again|You said: again")
		o.want(paid == 0 || paid == 1 && (outcome == action.Done || outcome == action.Unknown), "paid %d times, and the receipt is %q", paid, outcome)
		o.want(paid == 1 || outcome != action.Done, "the receipt says done")
		notes := o.read("files/notes.md")
		o.want(notes == "first\n"+word+"\n" || notes == "first\n" && paid == 0, "the notes are %q", notes)
		if answered && ask.told("Stopped") {
			contains(o.t, ask.stdout.String(), "no space left on device")
		} else if answered {
			contains(o.t, said, "do "+word+"|", "Did "+word+".")
			o.want(outcome == action.Done || !o.cutsPower(), "the receipt is %q", outcome)
			o.want(strings.Count(o.ok("audit", "list", "--resource", "tool:bank_post_orders", "--result", "completed"), "bank_post_orders") == 2, "the audit log lacks the payment")
		}
		if greeted {
			equal(o.t, "the new conversation", transcript(o.owner, decode[answer](o.t, fresh.stdout.String()).ConversationID), "hello|You said: hello")
		}
		if notes != "first\n" {
			o.ok("memory", "restore", "files/notes.md")
			equal(o.t, "the earlier version", o.read("files/notes.md"), "first\n")
		}
		o.isWell()
	}
}

func approvalScene(o *owner) func(*outage) {
	o.ok("init")
	b := o.addBank(nil)
	return func(o *outage) {
		order := orderOf(o.word())
		o.asksAndIsApproved(order.Name, order.Arguments, b.received, false)
	}
}

func operationScene(o *owner) func(*outage) {
	o.ok("init")
	k := o.addKiosk(o.newShop())
	return func(o *outage) { o.asksAndIsApproved("kiosk_buy", `{"item":"`+o.word()+`"}`, k.sales, true) }
}

// asksAndIsApproved plays a call that needs approval. If the other side deduplicates, no outcome may stay unknown.
func (o *outage) asksAndIsApproved(tool, arguments string, effects func() string, deduplicates bool) {
	o.begin()
	call := o.launch(o.owner, "--json", "tool", "call", tool, arguments)
	eventually(o.t, "it asks or ends", func() bool { return call.hasEnded() || call.told("Waiting for `satchel approvals") })
	approvalID := regexp.MustCompile(`approve (apr_\w+)`).FindStringSubmatch(call.stderr.String())
	approved := approvalID != nil && o.try("approvals", "approve", approvalID[1])
	if approved {
		o.succeeds(call)
	}
	o.end()

	if approvalID != nil && !approved { // the question was shown, so it is still there unless its call has failed
		again := o.start("approvals", "approve", approvalID[1])
		eventually(o.t, "it has ended", again.hasEnded)
		if !again.cmd.ProcessState.Success() {
			call.exits(1, "no space left on device")
		}
	}
	done := o.succeeds(call)
	o.ok("tool", "call", "memory_list", `{"path":"files"}`) // a command that acts finishes what was left
	// An error that does not say otherwise tells the owner to try again.
	failed := !done && !o.cutsPower() && !call.told("not repeat it")
	if approvalID != nil && !failed {
		o.ok("approvals", "approve", approvalID[1])
	}
	outcome, times := o.receiptOf(o.word()), strings.Count(effects(), o.word())
	// A running server sends nothing again until the tool is next used.
	mustBeKnown := done && o.cutsPower() || deduplicates && (o.cutsPower() || !o.served)
	switch {
	case approvalID == nil || failed:
		o.want(times == 0 && outcome != action.Done, "it was not approved or was said to have failed, but was done %d times, and its receipt is %q", times, outcome)
	case outcome == action.Unknown && !mustBeKnown:
		o.want(times <= 1, "it was done %d times", times)
	default:
		o.want(times == 1 && outcome == action.Done, "it was approved, was done %d times, and its receipt is %q", times, outcome)
	}
	o.isWell()
}

func taskScene(o *owner) func(*outage) {
	b, _ := o.withAPast()
	o.workflow("pay", `steps: {all: {each: [one, two], steps: {pay: {call: bank_post_orders, with: {json: {amount: "${{ inputs.word }}${{ item }}"}}}}}}`)
	return func(o *outage) {
		o.begin()
		run := o.launch(o.owner, "run", "pay", "--input", `{"word":"`+o.word()+`"}`)
		// If the first payment's outcome cannot be written, its receipt stays unknown, and the second must ask.
		asks := func() bool { return run.told("satchel approvals approve") }
		eventually(o.t, "it ends or asks", func() bool { return run.hasEnded() || asks() })
		o.want(!asks() || o.kind == brieflyFull && run.told("rcp_"), "it asks, and names no receipt")
		done := !asks() && o.succeeds(run)
		run.kill()
		o.end()

		tasks := result[[]workflow.Task](o.owner, "task", "list")
		promised := done || o.cutsPower() && run.told("task_")
		o.want(len(tasks) == 1 || len(tasks) == 0 && !promised, "there are %d tasks", len(tasks))
		for _, task := range tasks {
			o.want(!done || task.Status == workflow.Done, "the task was done, and is %s", task.Status)
			eventually(o.t, "the task has ended", func() bool {
				o.settleDoubts(b)
				resume := o.start("task", "resume", task.ID)
				eventually(o.t, "it ends or waits", func() bool { return resume.hasEnded() || len(o.task(task.ID).Waiting) > 0 })
				resume.kill()
				task = o.task(task.ID)
				return task.Status != workflow.Running && task.Status != workflow.Waiting
			})
			if task.Status != workflow.Done { // a step that met the full disk has failed, as any step may
				o.want(!o.cutsPower() && strings.Contains(task.Error, "no space left on device"), "the task has ended so: %+v", task)
			}
			for _, item := range []string{o.word() + "one", o.word() + "two"} {
				paid := strings.Count(b.received(), item)
				o.want(paid == 1 || paid == 0 && task.Status != workflow.Done, "%s was paid %d times", item, paid)
			}
		}
		o.want(len(tasks) == 1 || !strings.Contains(b.received(), o.word()), "there is a payment, and no task")
		o.isWell()
	}
}

func refreshScene(o *owner) func(*outage) {
	o.ok("init")
	mail, s, rejected := guardedMail(o)
	browse(o.start("tool", "login", "mail")).exits(0)
	rejected.Store("Bearer access-token-1")
	return func(o *outage) {
		var used, spentInOutage atomic.Bool
		s.with(func() {
			s.issued, s.issuing = 1, func() { spentInOutage.CompareAndSwap(false, o.isFull()) }
		})
		gate := *mail.gate.Load()
		defer mail.intercept(gate)
		mail.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			used.CompareAndSwap(false, r.Header.Get("Authorization") == "Bearer access-token-2")
			return gate(w, r)
		})
		o.begin()
		o.try("tool", "call", "mail_search")
		o.end()

		// A process that ends between the issuer's answer and the vault's sync takes the only token with it.
		var issued int
		s.with(func() { issued = s.issued })
		mayBeLost := issued == 2 && !used.Load() && !spentInOutage.Load() && (o.cutsPower() || !o.served && o.kind != brieflyFull)
		again := o.start("tool", "call", "mail_search")
		if eventually(o.t, "it has ended", again.hasEnded); mayBeLost && again.told("satchel tool login mail") {
			o.t.Log("the sign-in was lost")
			browse(o.start("tool", "login", "mail")).exits(0)
		} else {
			again.exits(0, "1 mail found")
		}
		for _, p := range o.running {
			p.kill()
		}
		o.start("tool", "call", "mail_search").exits(0, "1 mail found")
		o.isWell()
	}
}

func companyRefreshScene(o *owner) func(*outage) {
	o.ok("init")
	s := o.addShop()
	return func(o *outage) {
		s.login(o.owner, "shop", shop.DemoCustomer)
		// The shop takes a spent refresh token until its successor has been used, so there are two refreshes.
		var refusals atomic.Int32
		s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/oauth/token" && o.isFull() {
				o.t.Error("a refresh token was spent while the disk was full")
			}
			if r.URL.Path != "/orders" || refusals.Add(-1) < 0 {
				return false
			}
			w.Header().Set("WWW-Authenticate", `DPoP error="invalid_token"`)
			w.WriteHeader(http.StatusUnauthorized)
			return true
		})
		before := strings.Count(s.heard(), "grant_type=refresh_token")
		o.begin()
		for range 2 {
			refusals.Store(1)
			o.try("tool", "call", "shop_get_orders")
		}
		o.want(o.hasStruck() || strings.Count(s.heard(), "grant_type=refresh_token") == before+2, "there were not two refreshes")
		o.end()

		refusals.Store(1)
		o.start("tool", "call", "shop_get_orders").exits(0, "ord_1001")
		o.isWell()
	}
}

func installScene(o *owner) func(*outage) {
	o.ok("init")
	o.write("files/notes/boat.md", "The Puffin")
	o.download(tides("1.0.0", `{"needs": [`+readsNotes+`]}`))
	return func(o *outage) {
		o.begin()
		installed := o.try("agent", "install", "tides", "--yes")
		granted := installed && o.try("agent", "grant", "tides", "--yes")
		o.end()

		if !installed && !strings.Contains(o.ok("agent", "list"), "tides") {
			o.ok("agent", "install", "tides", "--yes")
		}
		if !granted {
			o.ok("agent", "grant", "tides", "--yes")
		}
		o.want(maps.Equal(filesBelow(o.beside("tides")), filesBelow(o.memory+"/agents/tides/definition")), "the definition is not the package")
		o.callAs("tides", "memory_read", `{"path": "files/notes/boat.md"}`).exits(0, "Puffin")
		o.download(tides("1.1.0", `{"needs": [`+readsNotes+`]}`)) // an update reads the lock and the release that were kept
		o.start("agent", "update", "tides", "--yes").exits(0, "1.1.0")
		o.isWell()
	}
}

func moveScene(o *owner) func(*outage) {
	b, conversationID := o.withAPast()
	must(0, os.Mkdir(o.beside("new"), 0o700))
	return func(o *outage) {
		// The new machine's home is inside the old one's, so that one disk holds both.
		n := o.during(o.t)
		n.home, n.memory = o.beside("new"), o.beside("new/memory")
		n.env = append(n.env, "HOME="+n.home, "SATCHEL_MEMORY="+n.memory)
		archive := o.beside("m.tgz")
		o.begin()
		moved := o.try("move", archive)
		restored := moved && o.succeeds(o.launch(n, "restore", archive))
		o.end()

		if _, absent := os.Stat(archive); absent != nil {
			o.want(!moved, "the archive is lost")
			o.ok("home", "claim")
			o.ok("move", archive)
		}
		o.start("ask", "hello").exits(1, "has moved away")
		if !restored && !result[system.Restored](n, "restore", archive, "--replace").Live {
			o.want(moved, "the move did not come to life")
			n.ok("home", "claim") // the first try brought it to life, and a move comes to life once
		}
		n.start("ask", "--conversation", conversationID, "do "+o.word()).exits(0, "Did "+o.word())
		contains(o.t, transcript(n, conversationID), "do first|", "Did first.")
		equal(o.t, "the notes", n.read("files/notes.md"), "first\n"+o.word()+"\n")
		equal(o.t, "the first payment", fmt.Sprint(n.receiptOf("first"), strings.Count(b.received(), "first")), "done1")
		n.isWell()
	}
}

func replaceScene(o *owner) func(*outage) {
	_, conversationID := o.withAPast()
	o.ok("backup", "b.tgz")
	o.ok("ask", "do later")
	return func(o *outage) {
		o.begin()
		restored := o.try("restore", "b.tgz", "--replace")
		o.end()

		if !restored {
			o.ok("restore", "b.tgz", "--replace")
		}
		equal(o.t, "the notes, and the later payment", o.read("files/notes.md")+o.receiptOf("later"), "first\ndone")
		contains(o.t, transcript(o.owner, conversationID), "Did first.")
		o.ok("home", "claim")
		o.isWell()
	}
}

func initScene(*owner) func(*outage) {
	return func(o *outage) {
		o.env = append(o.env, "SATCHEL_KEY_FILE=") // the default one needs directories of its own
		o.begin()
		made := o.try("init")
		o.end()

		if !made && !o.holds("satchel.json") {
			o.ok("init")
		} else if !made {
			o.ok("home", "claim")
		}
		o.isSound()
		contains(o.t, o.ok("doctor"), "this is the live copy")
	}
}

func rotationScene(o *owner) func(*outage) {
	o.ok("init")
	o.addModel(echo)
	return func(o *outage) {
		o.begin()
		rotated := o.try("key", "rotate", "--yes")
		o.end()

		o.usesItsModelKey()
		if !rotated {
			o.ok("key", "rotate", "--yes")
			o.usesItsModelKey()
		}
		o.isWell()
	}
}

func purgeScene(o *owner) func(*outage) {
	o.ok("init")
	o.write("files/kept.md", "quokka")
	o.write("files/draft.md", "narwhal")
	return func(o *outage) {
		equal(o.t, "found", pathsOfHits(o.search("narwhal")), "files/draft.md")
		equal(o.t, "renaming", os.Rename(o.beside("memory/files/draft.md"), o.beside("memory/files/diary.md")), nil)
		o.begin()
		purged := o.try("memory", "purge", "files/diary.md", "--yes")
		o.end()

		if _, gone := os.Stat(o.beside("memory/files/diary.md")); gone == nil && !purged {
			o.ok("memory", "purge", "files/diary.md", "--yes")
		}
		o.want(!strings.Contains(o.everything(), "arwhal"), "a trace is left")
		equal(o.t, "the rest", pathsOfHits(o.search("quokka narwhal")), "files/kept.md")
		o.isWell()
	}
}
