package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/workflow"
)

// seeThrough does in this process what an owner would: it starts the workflow
// "errand" unless there is a task, and says yes to each question. It has
// happened say what became of each unknown outcome. It returns the task once that has ended.
func seeThrough(options system.Options, happened func(*action.Receipt) bool) (task workflow.Task) {
	connection := must(system.Connect(context.Background(), options, system.Briefly))
	defer func() { must(0, connection.Close(context.Background(), func() {})) }()
	send := func(method, path, body string, answer any) {
		resp := must(connection.RoundTrip(must(http.NewRequestWithContext(context.Background(), method, system.Base+path, strings.NewReader(body)))))
		text := must(io.ReadAll(resp.Body))
		if resp.Body.Close(); resp.StatusCode >= 300 || answer != nil && json.Unmarshal(text, answer) != nil {
			panic(fmt.Sprintf("%s %s: %s", method, path, text))
		}
	}
	var tasks gateway.List[workflow.Task]
	if send("GET", "/tasks", "", &tasks); len(tasks.Items) == 0 {
		send("POST", "/tasks", `{"workflow":"errand"}`, &task)
	} else {
		task.ID = tasks.Items[0].ID
		// It would follow the task through its questions, so it is left once it has woken it.
		ctx, hangUp := context.WithCancel(context.Background())
		defer hangUp()
		stream := must(connection.RoundTrip(must(http.NewRequestWithContext(ctx, "POST", system.Base+"/tasks/"+task.ID+"/resumption", nil)))).Body
		defer stream.Close()
		go func() { _, _ = io.Copy(io.Discard, stream) }()
	}
	answered := map[string]bool{}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		_, closed := os.Stat(filepath.Join(options.Dir, "tasks", "open", task.ID+".jsonl"))
		taskID := task.ID
		task = workflow.Task{}
		if send("GET", "/tasks/"+taskID, "", &task); closed != nil {
			break
		}
		for _, w := range task.Waiting {
			if task.Status != workflow.Waiting || answered[w.ID] {
				continue
			}
			switch answered[w.ID] = true; w.For {
			case workflow.ForApproval:
				var q struct {
					Status string `json:"status"`
				}
				if send("GET", "/approvals/"+w.ID, "", &q); q.Status == "pending" {
					send("POST", "/approvals/"+w.ID+"/decision", `{"decision":"approved"}`, nil)
				}
			case workflow.ForQuestion:
				var waiting gateway.Inbox
				if send("GET", "/inbox", "", &waiting); len(waiting.Questions) > 0 {
					send("POST", "/inbox/questions/"+w.ID+"/answer", `{"action":"accept"}`, nil)
				}
			case workflow.ForReceipt:
				var r action.Receipt
				send("GET", "/receipts/"+w.ID, "", &r)
				send("POST", "/receipts/"+w.ID+"/resolution", fmt.Sprintf(`{"done":%t}`, happened(&r)), nil)
			}
		}
	}
	return task
}

const crashedWorkflow = `steps:
  balance: {call: bank_get_balance}
  all:
    each: "['one', 'two'].filter(name, steps.balance.output.balance > 0)"
    at_once: %d
    steps:
      pay: {call: bank_post_orders, with: {json: {amount: "${{ item }}"}}}
  sure: {question: "Go on?", needs: all}
  note: {call: memory_append, needs: sure, with: {path: files/paid.md, content: noted}}
  asks: {call: shop_post_orders, needs: note, with: {json: {amount: approved}}}
  agent: {ask: Pay., needs: asks}
  done: {finish: paid}`

func TestAWorkflowCrashedAtEveryWriteAndCallDoesEachThingOnce(t *testing.T) {
	t.Parallel()
	crashEverywhere(t, 1)
	if *fullSize {
		crashEverywhere(t, 2)
	}
}

func crashEverywhere(t *testing.T, atOnce int) {
	// Each call is two moments at which to die: before the other side acts, and after.
	var victim atomic.Pointer[process]
	var moments atomic.Int64
	dies := func() bool {
		if moments.Add(-1) != 0 {
			return false
		}
		for victim.Load() == nil {
			time.Sleep(time.Millisecond)
		}
		victim.Load().kill()
		return true
	}
	var mu sync.Mutex
	paid := map[string]int{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if !dies() {
			if r.Method == http.MethodPost {
				paid[string(order)]++
			}
			dies()
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"balance": 100}`)
		}
	}))
	defer site.Close()
	o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
		if dies(); !slices.ContainsFunc(r.Messages, func(m modeltest.Message) bool { return m.Role == "tool" && !strings.Contains(m.Text(), "failed") }) {
			return modeltest.Use("bank_post_orders", `{"json":{"amount":"agent"}}`)
		}
		return modeltest.Say("Paid.")
	})
	o.write("../bank.json", bankDescription)
	for _, name := range []string{"bank", "shop"} {
		o.ok("tool", "add", name, "--openapi", "bank.json", "--url", site.URL)
	}
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("errand", fmt.Sprintf(crashedWorkflow, atOnce))
	pristine := filepath.Join(t.TempDir(), "home")
	must(exec.Command("cp", "-a", o.home, pristine).Output())
	noted := func() int {
		text, _ := os.ReadFile(filepath.Join(o.memory, "files", "paid.md"))
		return strings.Count(string(text), "noted")
	}

	// play returns false once there is no such write or moment.
	var crashes, unknowns int
	play := func(write, moment int) bool {
		must(0, os.RemoveAll(o.home))
		must(exec.Command("cp", "-a", pristine, o.home).Output())
		mu.Lock()
		clear(paid)
		mu.Unlock()
		victim.Store(nil)
		moments.Store(int64(moment))
		p := o.startRigged("owner", strconv.Itoa(write))
		victim.Store(p)
		<-p.ended
		crashed, where := p.cmd.ProcessState.ExitCode() == -1, fmt.Sprintf("after a crash at write %d or moment %d", write, moment)
		if moments.Store(0); !crashed {
			p.exits(0, workflow.Done)
		}
		intents, _ := filepath.Glob(filepath.Join(o.memory, "receipts", "open", "*.jsonl"))
		intents = slices.DeleteFunc(intents, func(name string) bool { return strings.Contains(string(must(os.ReadFile(name))), `"outcome"`) })
		logs, _ := filepath.Glob(filepath.Join(o.memory, "tasks", "open", "*.jsonl"))
		if len(logs) > 0 { // a change inside the Memory has its intent in the task's log
			if log := string(must(os.ReadFile(logs[0]))); strings.Contains(log, `"note","status":"calling"`) && !strings.Contains(log, `"note","status":"done"`) {
				intents = append(intents, "note")
			}
		}
		waited := 0
		task := seeThrough(optionsAt(o.home), func(r *action.Receipt) bool {
			mu.Lock()
			defer mu.Unlock()
			waited++
			order := strings.TrimSuffix(strings.TrimPrefix(string(r.Arguments), `{"json":`), "}")
			return paid[order] > 0 || r.Tool == "memory_append" && noted() > 0
		})
		equal(t, "unknown outcomes, against intents with no outcome, "+where, waited, len(intents))
		equal(t, "the task "+where, task.Status+" "+task.Error+string(task.Result), `done "paid"`)
		mu.Lock()
		defer mu.Unlock()
		equal(t, "payments "+where, fmt.Sprint(paid), `map[{"amount":"agent"}:1 {"amount":"approved"}:1 {"amount":"one"}:1 {"amount":"two"}:1]`)
		equal(t, "notes "+where, noted(), 1)
		left, _ := filepath.Glob(filepath.Join(o.memory, "protected", "approvals", "open", "*.json"))
		equal(t, "approvals left open "+where, len(left), 0)
		if crashed {
			crashes, unknowns = crashes+1, unknowns+waited
		}
		return crashed
	}
	stride := map[bool]int{true: 1, false: 7}[*fullSize]
	for write := 1; play(write, 0); write += stride {
	}
	writes := crashes
	for moment := 1; play(0, moment); moment++ {
	}
	t.Logf("crashed at %d writes and %d moments of calls; %d outcomes were unknown", writes, crashes-writes, unknowns)
	if writes*stride < 100 || crashes-writes < 12 || unknowns == 0 {
		t.Fatal("that is too few")
	}
}

func TestTwoServersKilledAtRandomAccountForEachOccurrenceOfAMonth(t *testing.T) {
	t.Parallel()
	for seed := range map[bool]uint64{true: 3, false: 1}[*fullSize] {
		competeForAMonth(t, rand.New(rand.NewPCG(seed, 9)))
	}
}

func competeForAMonth(t *testing.T, random *rand.Rand) {
	const start, end = "2026-10-10T00:00:00Z", "2026-11-10T00:00:00Z" // Berlin's clocks go back in it
	o, c := newOwner(t, nil), newClock(t, start)
	b := o.addBank(nil)
	o.ok("grant", "assistant", "external:bank", "--level", "full")
	o.workflow("pay", `steps: {pay: {call: bank_post_orders, with: {json: {amount: "${{ inputs.name }} ${{ trigger.time }}"}}}}`)
	servers := []*process{c.serve(o).process, o.startRigged("server", c.file)}
	crons := map[string]string{"all": "30 2 * * *", "once": "0 */4 * * *", "skip": "0 */2 * * *"}
	for rule, cron := range crons {
		o.ok("schedule", "add", rule, "--cron", cron, "--tz", "Europe/Berlin", "--missed", rule, "--run", "pay", "--input", `{"name":"`+rule+`"}`)
	}
	serving := func() int {
		at := -1
		eventually(t, "a server has taken over", func() bool {
			at = slices.IndexFunc(servers, func(p *process) bool { return strings.Contains(p.stdout.String(), "Serving at") })
			return at >= 0
		})
		return at
	}
	// settle does what the owner would about payments that a kill left unknown.
	settle := func() (open int) {
		tasks := result[[]workflow.Task](o, "task", "list", "--limit", "0")
		for _, task := range tasks {
			for _, w := range task.Waiting {
				if task.Status == workflow.Waiting && w.For == workflow.ForApproval {
					o.ok("approvals", "approve", w.ID)
				} else if task.Status == workflow.Waiting && w.For == workflow.ForReceipt {
					order := decode[map[string]map[string]string](t, string(result[action.Receipt](o, "receipts", "show", w.ID).Arguments))["json"]["amount"]
					o.ok("receipts", "resolve", w.ID, map[bool]string{true: "--done", false: "--not-done"}[strings.Contains(b.received(), order)])
				}
			}
		}
		return len(tasks)
	}
	kills, last := 0, must(time.Parse(time.RFC3339, end))
	for step := 1; c.now().Before(last); step++ {
		holder := serving()
		next := c.now().Add(time.Duration(1+random.IntN(24)) * time.Hour)
		c.set(time.Unix(min(next.Unix(), last.Unix()), 0).UTC().Format(time.RFC3339))
		if time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond); random.IntN(3) > 0 {
			victim := (holder + random.IntN(5)/4) % 2 // now and then the one that waits
			servers[victim].kill()
			servers[victim], kills = o.startRigged("server", c.file), kills+1
		}
		if step%5 == 0 {
			serving()
			settle()
		}
	}
	serving()
	eventually(t, "all is done", func() bool {
		owes := func(s schedule.Schedule) bool { return !s.Next.After(last) }
		return !slices.ContainsFunc(result[[]schedule.Schedule](o, "schedule", "list"), owes) && settle() == 0
	})

	counts := map[string]int{}
	for rule := range crons {
		due := slices.DeleteFunc(result[[]time.Time](o, "schedule", "next", rule, "--from", start, "-n", "400"), func(at time.Time) bool { return at.After(last) })
		lines := result[[]schedule.Line](o, "schedule", "history", rule, "--limit", "10000")
		for _, at := range due {
			covers := slices.DeleteFunc(slices.Clone(lines), func(l schedule.Line) bool {
				return !l.Due.Equal(at) && (l.Count == 0 || at.Before(l.From) || at.After(l.Due))
			})
			equal(t, fmt.Sprint("lines that account for ", rule, " at ", at), len(covers), 1)
			want := map[bool]int{true: 1}[covers[0].Outcome == schedule.Started]
			equal(t, fmt.Sprint("payments of ", rule, " at ", at, ", which was ", covers[0].Outcome), strings.Count(b.received(), rule+" "+at.Format(time.RFC3339)), want)
			counts[rule+" "+covers[0].Outcome]++
		}
	}
	t.Logf("%d kills: %v", kills, counts)
	equal(t, "runs of the schedule that misses none", counts["all started"], 31)
	equal(t, "occurrences in all", sum(slices.Collect(maps.Values(counts))), 31+186+371)
	equal(t, "payments in all", strings.Count(b.received(), "amount"), counts["all started"]+counts["once started"]+counts["skip started"])
	o.ok("audit", "verify")
	for _, p := range servers {
		p.kill()
	}
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
