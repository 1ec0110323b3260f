package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/workflow"
)

var faultSeed = flag.Uint64("seed", 1, "choose other points for outages and kills, and tear files elsewhere")

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// isWell wants nothing to be damaged.
func (o *owner) isWell() {
	o.t.Helper()
	o.ok("audit", "verify")
	o.ok("doctor")
}

// dutiful answers "do X" by noting X and paying it, and gives up at the first failure.
func dutiful(r modeltest.Request) modeltest.Reply {
	said, results := r.Turn()
	switch what, ordered := strings.CutPrefix(said, "do "); {
	case !ordered:
		return echo(r)
	case len(results) == 0:
		return modeltest.Use("memory_append", `{"path":"files/notes.md","content":"`+what+`\n"}`)
	case len(results) == 1 && strings.Contains(results[0], `"version"`):
		return modeltest.Reply{Calls: []modeltest.Call{orderOf(what)}}
	case len(results) == 2 && strings.Contains(results[1], "balance"):
		return modeltest.Say("Did " + what + ".")
	}
	return modeltest.Say("Stopped: " + r.Last().Text())
}

// withAPast makes a Memory with a conversation, in which "do first" has been done.
func (o *owner) withAPast() (b *bank, conversationID string) {
	o.ok("init")
	o.addModel(dutiful)
	b = o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.ok("flows", "allow", "assistant", "owner:files", "api:bank", "--effect", "send")
	first := result[answer](o, "ask", "do first")
	equal(o.t, "the first answer", first.Text, "Did first.")
	return b, first.ConversationID
}

// chore is one kind of work. kept checks what its success promised.
type chore struct {
	args func(word string) []string
	kept func(word, output string)
}

// Each round starts three commands, mostly beside a server, kills one process
// at a random moment, and the rest a little later. One Memory goes through them all.
func TestKillsUnderMixedWorkLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	o, random := newHome(t), rand.New(rand.NewPCG(*faultSeed, 12))
	b, conversationID := o.withAPast()
	o.workflow("pay", `steps: {pay: {call: bank_post_orders, with: {json: {amount: "${{ inputs.word }}"}}}}`)
	o.download(tides("1.0.0", `{}`))
	paid := func(word string) int { return strings.Count(b.received(), `"`+word+`"`) }
	noted := func(word string) int { return strings.Count(o.read("files/notes.md"), word+"\n") }
	chores := mixedChores(o, &conversationID, paid, noted)

	var words []string
	var promises []func()
	rounds, kills, kept, unknown := 0, 0, 0, 0
	span := 100 * time.Millisecond // it follows how long a round takes, however busy the machine is
	for size := map[bool]int{true: 1000, false: 5}[*fullSize]; rounds < size || len(promises) == 0; {
		var running []*process
		if random.IntN(3) > 0 {
			running = append(running, o.start("serve", "--listen", "127.0.0.1:0").says("Serving at "))
		}
		var after []func()
		for range 3 {
			word, c := fmt.Sprint("w", len(words), "z"), chores[random.IntN(len(chores))]
			p := o.start(append([]string{"--json"}, c.args(word)...)...)
			words, running = append(words, word), append(running, p)
			after = append(after, func() {
				if p.cmd.ProcessState.Success() {
					promises = append(promises, func() { c.kept(word, p.stdout.String()) })
				}
			})
		}
		time.Sleep(time.Duration(random.Int64N(int64(span))))
		if slices.ContainsFunc(running[len(running)-3:], func(p *process) bool { return !p.hasEnded() }) {
			rounds, span = rounds+1, min(span*11/10, 2*time.Second)
		} else {
			span = span * 4 / 5
		}
		running[0].kill()
		time.Sleep(time.Duration(random.Int64N(int64(span / 4))))
		for _, p := range running {
			if p.kill(); p.cmd.ProcessState.ExitCode() == -1 {
				kills++
			}
		}
		for _, note := range after {
			note()
		}
		if len(words)%15 == 0 { // so most rounds start on what the last ones left half done
			unknown += o.settleDoubts(b)
		}
		if len(words)%150 == 0 {
			conversationID = result[answer](o, "ask", "hello").ConversationID
			o.isWell()
		}
	}

	o.serve()
	eventually(t, "nothing is left to do", func() bool {
		unknown += o.settleDoubts(b)
		return len(result[[]workflow.Task](o, "task", "list", "--limit", "0")) == 0 && len(result[[]inbox.Approval](o, "approvals", "list")) == 0 && !strings.Contains(o.outcomes(), action.Unknown)
	})
	for _, keep := range promises {
		keep()
		kept++
	}
	receipts := map[string]int{}
	for _, r := range result[[]action.Receipt](o, "receipts", "list", "--limit", "10000") {
		if r.Outcome == action.Done && r.Tool == "bank_post_orders" {
			receipts[amountOf(t, r)]++
		}
	}
	for _, word := range words {
		if paid(word) > 1 || noted(word) > 1 || receipts[word] != paid(word) {
			t.Errorf("%s was paid %d times and noted %d times, and has %d receipts", word, paid(word), noted(word), receipts[word])
		}
	}
	o.isWell()
	t.Logf("%d rounds were cut short, by %d kills; %d of %d commands succeeded; %d payments, and %d unknown outcomes", rounds, kills, kept, len(words), len(receipts), unknown)
}

func mixedChores(o *owner, conversationID *string, paid, noted func(word string) int) []chore {
	t := o.t
	return []chore{
		{func(word string) []string { return []string{"ask", "--conversation", *conversationID, "do " + word} }, func(word, output string) {
			a := decode[answer](t, output)
			contains(t, transcript(o, a.ConversationID), "do "+word, a.Text)
			equal(t, "the answer, payments and notes", fmt.Sprint(a.Text, paid(word), noted(word)), "Did "+word+".1 1")
		}},
		{func(word string) []string { return []string{"ask", word} }, func(word, output string) {
			equal(t, "a new conversation", transcript(o, decode[answer](t, output).ConversationID), word+"|You said: "+word)
		}},
		{func(word string) []string {
			return []string{"tool", "call", "memory_append", `{"path":"files/notes.md","content":"` + word + `\n"}`}
		}, func(word, _ string) { equal(t, "notes of "+word, noted(word), 1) }},
		{func(word string) []string {
			return []string{"tool", "call", "bank_post_orders", orderOf(word).Arguments}
		},
			func(word, _ string) { equal(t, "payments of "+word, paid(word), 1) }},
		{func(word string) []string {
			return []string{"run", "pay", "--detach", "--input", `{"word":"` + word + `"}`}
		},
			func(word, _ string) { equal(t, "payments of the task "+word, paid(word), 1) }},
		{func(word string) []string { return []string{"agent", "install", "tides", "--name", word, "--yes"} },
			func(word, _ string) { contains(t, o.ok("agent", "show", word), "table") }},
		{func(word string) []string {
			return []string{"grant", "assistant", "memory:/files/" + word, "--level", "off"}
		},
			func(word, _ string) { contains(t, o.ok("grants", "assistant"), word) }},
	}
}

func amountOf(t *testing.T, r action.Receipt) string {
	return decode[map[string]map[string]string](t, string(r.Arguments))["json"]["amount"]
}

// settleDoubts does what an owner would after a crash: asks the bank about each
// unknown outcome, and approves what waits. It returns how many were unknown.
func (o *owner) settleDoubts(b *bank) (unknown int) {
	for _, r := range result[[]action.Receipt](o, "receipts", "list", "--limit", "1") { // with every unknown one
		if r.Outcome == action.Unknown {
			happened := strings.Contains(b.received(), `"`+amountOf(o.t, r)+`"`)
			resolve := o.start("receipts", "resolve", r.ID, map[bool]string{true: "--done", false: "--not-done"}[happened])
			if <-resolve.ended; !strings.Contains(resolve.stderr.String(), "is not unknown") { // it was being sent
				resolve.exits(0)
				unknown++
			}
		}
	}
	for _, q := range result[[]inbox.Approval](o, "approvals", "list") {
		o.ok("approvals", "approve", q.RequestID)
	}
	return unknown
}
