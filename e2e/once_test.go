package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
)

// terminal is a command in tmux.
type terminal struct{ o *owner }

func (o *owner) inTerminal(command string) terminal {
	t := terminal{o}
	t.tmux("new-session", "-d", "-x", "120", "-y", "200", binary+" "+command+"; echo status $?; cat")
	o.t.Cleanup(func() { t.tmux("kill-server") })
	return t
}

func (t terminal) tmux(args ...string) string {
	cmd := exec.Command(program(t.o.t, "tmux"), append([]string{"-S", "tmux", "-f", os.DevNull}, args...)...)
	cmd.Dir, cmd.Env = t.o.home, t.o.env
	out, _ := cmd.Output() // the waits notice a failure
	return string(out)
}

func (t terminal) screen() string { return strings.TrimSpace(t.tmux("capture-pane", "-p", "-S", "-")) }

func (t terminal) typeAt(prompt, text string) {
	t.o.t.Helper()
	eventually(t.o.t, "it asks "+prompt, func() bool { return strings.HasSuffix(t.screen(), prompt) })
	t.tmux("send-keys", text, "Enter")
}

func (t terminal) ends(phrases ...string) {
	t.o.t.Helper()
	eventually(t.o.t, "it ends", func() bool { return strings.Contains(t.screen(), "status ") })
	contains(t.o.t, t.screen(), phrases...)
}

func TestWhatWasTypedBeforeAQuestionDoesNotAnswerIt(t *testing.T) {
	t.Parallel()
	script, streaming, release := slowFirst(t)
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		reply := script(r)
		if _, results := r.Turn(); len(results) == 0 {
			reply.Calls = []modeltest.Call{orderOf("1")}
		}
		return reply
	})
	bank, term := o.addBank(nil), o.inTerminal("ask first")
	<-streaming
	eventually(t, "the answer starts", func() bool { return strings.HasSuffix(term.screen(), "You") })
	term.tmux("send-keys", "y", "Enter", "y")
	eventually(t, "both are typed", func() bool { return strings.HasSuffix(term.screen(), "y\ny") })
	release()
	term.typeAt("/N]", "")
	term.ends("denied")
	equal(t, "orders", bank.received(), "")
}

// approvedAndUnsent kills a server while one order is out, and another is approved and waits behind it.
func approvedAndUnsent(t *testing.T) (*owner, *bank) {
	t.Helper()
	before, _ := gate(t)
	o := newOwner(t, nil)
	bank, s := o.addBank(before), o.serve()
	o.order("slow")
	slow := o.pending()
	o.order("1")
	var waiting []inbox.Approval
	eventually(t, "both wait", func() bool {
		waiting = result[[]inbox.Approval](o, "approvals", "list")
		return len(waiting) == 2
	})
	o.ok("approvals", "approve", slow.RequestID)
	eventually(t, "the first is out", func() bool { return bank.received() != "" })
	o.ok("approvals", "approve", waiting[1].RequestID)
	s.kill()
	equal(t, "approved and unsent", len(result[gateway.Inbox](o, "inbox").Approved), 1)
	o.ok("receipts", "resolve", slow.ReceiptID, "--done")
	return o, bank
}

func TestACallRepeatedAfterACrashReplacesTheOneThatWasApproved(t *testing.T) {
	t.Parallel()
	o, bank := approvedAndUnsent(t)
	again := o.order("1")
	o.ok("approvals", "approve", o.pending().RequestID)
	again.exits(0)
	o.ok("tool", "call", "bank_get_balance")
	equal(t, "orders", bank.received(), `{"amount":"slow"} {"amount":"1"}`)
}

func TestAnApprovedCallIsSentAfterACrashAndItsRepeatAsks(t *testing.T) {
	t.Parallel()
	o, bank := approvedAndUnsent(t)
	o.start("tool", "call", "bank_get_balance").exits(0, "Notice: bank_post_orders was carried out")
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.order("1")
	contains(t, strings.Join(o.pending().Reasons, " "), "This same call was carried out")
	equal(t, "orders", bank.received(), `{"amount":"slow"} {"amount":"1"}`)
}

func TestACallThatWaitedIsCheckedAgain(t *testing.T) {
	t.Parallel()
	before, open := gate(t)
	o := newOwner(t, nil)
	bank := o.addBank(before)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	s := o.serve().as(o.ownerToken())
	first := o.order("slow")
	eventually(t, "the first is out", func() bool { return bank.received() != "" })
	second := s.request("POST", "/tools/bank_post_orders/calls", orderOf("2").Arguments)
	o.ok("grant", "assistant", "external:bank", "--level", "read")
	open()
	first.exits(0)
	contains(t, fmt.Sprintf("%+v", events(t, second.Body)), "Outcome:denied")
	equal(t, "orders", bank.received(), `{"amount":"slow"}`)
}

func TestInterruptAfterSendingStillTellsTheOutcome(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"ask", "go"}, {"--json", "tool", "call", "bank_post_orders", orderOf("slow").Arguments}} {
		before, open := gate(t)
		o := newOwner(t, modeltest.Steps(orderOf("slow")))
		bank := o.addBank(before)
		o.ok("grant", "assistant", "external:bank", "--level", "full")
		p := o.start(args...)
		eventually(t, "it is out", func() bool { return bank.received() != "" })
		p.signal(syscall.SIGINT)
		p.says("Stopping")
		open()
		<-p.ended
		contains(t, p.stderr.String(), "bank_post_orders was carried out (receipt rcp_")
	}
}

func TestAnOlderCopyPutInPlaceDoesNotUseAnApprovalAgain(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	bank, call := o.addBank(nil), o.order("1")
	approval := o.pending()
	call.kill()
	older := filepath.Join(o.home, "older")
	equal(t, "copying", os.CopyFS(older, os.DirFS(o.memory)), nil)
	contains(t, o.ok("--json", "approvals", "approve", approval.RequestID), `"outcome": "done"`)
	equal(t, "removing", os.RemoveAll(o.memory), nil)
	equal(t, "putting back", os.Rename(older, o.memory), nil)
	o.start("approvals", "approve", approval.RequestID).exits(1, "older than the one that last acted")
	o.ok("home", "claim")
	o.start("approvals", "approve", approval.RequestID).exits(1)
	equal(t, "orders", bank.received(), `{"amount":"1"}`)
}

func TestALateApprovalThatFailsSaysSo(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.addBank(func(string) int { return http.StatusConflict })
	call := o.order("1")
	approval := o.pending()
	call.kill()
	o.start("--json", "approvals", "approve", approval.RequestID).exits(1, `"outcome": "failed"`, "409")
}

func TestADamagedApprovalCannotBeApprovedAndCanBeDenied(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	bank, call := o.addBank(nil), o.order("1")
	id := o.pending().RequestID
	call.kill()
	o.write("protected/approvals/open/"+id+".json", "{\nbroken")
	o.start("approvals", "approve", id).exits(1, id+".json, line 2")
	o.ok("approvals", "deny", id)
	o.start("inbox").exits(0, "Nothing waits")
	equal(t, "orders", bank.received(), "")
}

func TestAQueuedMessageCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	script, streaming, release := slowFirst(t)
	o := newOwner(t, script)
	id, first := o.serve().send("", "first")
	<-streaming
	queued := o.start("ask", "--conversation", id, "never mind").says("Waiting for an earlier turn")
	queued.signal(syscall.SIGINT)
	queued.exits(1)
	release()
	replyOf(t, first)
	o.ok("ask", "--conversation", id, "third")
	equal(t, "the conversation", transcript(o, id), "first|You said: first|third|You said: third")
}

func TestTheInboxShowsAnOutcomeAsUnknownOnlyOnceItIs(t *testing.T) {
	t.Parallel()
	wait, open := gate(t)
	o := newOwner(t, nil)
	bank := o.addBank(func(order string) int {
		wait(order)
		return http.StatusBadGateway
	})
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	s := o.serve().as(o.ownerToken())
	order := o.order("slow")
	eventually(t, "it is out", func() bool { return bank.received() != "" })
	sending := result[gateway.Inbox](o, "inbox")
	equal(t, "unknown while it is sent", len(sending.Unknown), 0)
	contains(t, o.ok("doctor"), "nothing waits for you")

	open()
	order.ends()
	lost := result[gateway.Inbox](o, "inbox")
	equal(t, "unknown once its answer is lost", len(lost.Unknown), 1)
	omits(t, s.answers(200, "GET", "/inbox", ""), sending.Version)
	o.ok("receipts", "resolve", lost.Unknown[0].ID, "--done")
	omits(t, s.answers(200, "GET", "/inbox", ""), lost.Version, lost.Unknown[0].ID)
}
