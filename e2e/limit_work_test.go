package e2e

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/workflow"
)

func TestLimitsOfAWorkflow(t *testing.T) {
	o, n := atLimit(t, "A workflow's file; its steps; workflows within workflows", nil)
	try := func(fits, over, phrase string) {
		t.Helper()
		o.workflow("w", over)
		o.refuses(phrase, "run", "w")
		o.workflow("w", fits)
		o.ok("run", "w")
	}
	const one = "steps: {a: {value: 1}}"
	try(sized(n[0]-1, one+" # *"), sized(n[0], one+" # *"), "limit of 256 KiB") // and a newline
	try("steps:\n"+numbered(n[1], "  s%d: {value: 1}\n", ""), "steps:\n"+numbered(n[1]+1, "  s%d: {value: 1}\n", ""), "at most 1000 steps")
	o.workflow("w1", one)
	for i := 1; i < n[2]; i++ {
		o.workflow(fmt.Sprint("w", i+1), fmt.Sprintf("steps: {a: {run: w%d}}", i))
	}
	try(fmt.Sprintf("steps: {a: {run: w%d}}", n[2]-1), fmt.Sprintf("steps: {a: {run: w%d}}", n[2]), "at most 8 deep")

	retries := limit(t, "`retry`; sending again after `--not-done` or `not_done`")
	var sent atomic.Int32
	o.addSender(func(w http.ResponseWriter, _ func(string)) {
		sent.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	})
	o.ok("grant", "assistant", "external:s", "--level", "full")
	const retry = "steps: {a: {call: memory_read, with: {path: files/none}, on_error: continue, retry: {times: %d, after: 1ns}}}"
	try(fmt.Sprintf(retry, retries[0]), fmt.Sprintf(retry, retries[0]+1), "from 1 to 10")
	o.workflow("w", `steps: {a: {call: s_send, check: {call: auth_whoami, done: "false", not_done: "true"}}}`)
	o.start("run", "w").exits(1, "sent 4 times")
	equal(t, "sends", int(sent.Load()), 1+retries[1])
}

func TestLimitOfASchemasReferences(t *testing.T) {
	o, n := atLimit(t, "Steps to follow the references in a tool's or a workflow's schema", nil)
	write := func(definitions string) {
		o.workflow("w", "inputs: {$ref: '#/$defs/d0', $defs: {"+definitions+"}}\nsteps: {a: {value: 1}}")
	}
	// Each of the uses leads to all 100 parts.
	repeated := func(uses int) string {
		return "d0: {allOf: [" + strings.Repeat("true, ", 100) + "]}, " + numbered(uses, "u%d: {$ref: '#/$defs/d0'}", ", ")
	}
	write(repeated(n[0] / 105))
	o.ok("run", "w")
	write(repeated(n[0] / 100))
	o.refuses("over 50000 steps", "run", "w")

	doubling := "d40: {required: [a]}"
	for i := range 40 {
		doubling += fmt.Sprintf(", d%d: {anyOf: [{$ref: '#/$defs/d%d'}, {$ref: '#/$defs/d%[2]d'}]}", i, i+1)
	}
	write(doubling)
	o.refuses("over 50000 steps", "run", "w")
}

// loops is a formula that gives lists of ten things, a number of levels deep.
func loops(levels int, inner string) string {
	return strings.Repeat("[0,1,2,3,4,5,6,7,8,9].map(i, ", levels) + inner + strings.Repeat(")", levels)
}

func TestLimitsOfATask(t *testing.T) {
	o, n := atLimit(t, "A task's steps; its log; one value", nil)
	run := func(text string) *process {
		o.workflow("w", text)
		return o.start("run", "w").ends()
	}
	levels := int(math.Log10(float64(limit(t, "A formula")[0])))
	run(`steps: {a: {finish: "${{ size(` + loops(levels-2, "i") + `) }}"}}`).exits(0)
	run(`steps: {a: {finish: "${{ size(`+loops(levels, "i")+`) }}"}}`).exits(1, "limit of 1 million")

	kibibyte := "steps:\n  k: {value: " + sized(1<<10, "*") + "}\n"
	run(kibibyte+`  a: {value: "${{ [`+loops(4, "[steps.k.output, steps.k.output]")+`] }}"}`).exits(1, "limit of 16 MiB")
	if endsQuickly(t) {
		return
	}
	run(`steps: {a: {value: "${{ [[1]]`+strings.Repeat(".map(x, [x, x, x, x])", 20)+` }}"}}`).exits(1, "limit of 16 MiB")
	o.capped(2048)
	mebibyte := kibibyte + `  m: {value: "` + strings.Repeat("${{ steps.k.output }}", 1<<10) + "\"}\n"
	value := func(size int) string { // as JSON, with its quotation marks
		return mebibyte + `  a: {value: "` + strings.Repeat("${{ steps.m.output }}", n[2]>>20-1) + strings.Repeat("${{ steps.k.output }}", 1<<10-1) + sized(size-n[2]+1<<10-2, "*") + `"}`
	}
	run(value(n[2])).exits(0)
	run(value(n[2]+1)).exits(1, "limit of 16 MiB")
	large := func(count int) string {
		return mebibyte + "  all: {each: [" + numbered(count, "%d", ",") + "], steps: {a: {value: '${{ steps.m.output }}'}, b: {needs: a, value: 1}}}"
	}
	run(large(n[1]>>20+1)).exits(1, "256 MiB")
	steps := func(count int) string {
		return "steps: {all: {each: [" + numbered(count/500, "%d", ",") + "], steps: {" + numbered(499, "s%d: {value: 1}", ", ") + "}}}"
	}
	run(steps(n[0] - 500)).exits(0)
	run(steps(n[0]+1000)).exits(1, "limit of 250000 steps")
}

func TestLimitsOfWorkAtOnce(t *testing.T) {
	o, n := atLimit(t, "`at_once`, and calls in flight in one task; tasks at work, not counting those that wait", nil)
	var flying atomic.Int32
	gate := make(chan struct{})
	site := newWebsite(t, func(_ http.ResponseWriter, r *http.Request) {
		flying.Add(1)
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	})
	o.write("../api.yaml", "openapi: 3.1.0\npaths: {/a: {get: {}}}")
	o.ok("tool", "add", "api", "--openapi", "api.yaml", "--url", site.url)
	holdsAt := func(most int) {
		t.Helper()
		eventually(t, "they are in flight", func() bool { return int(flying.Load()) >= most })
		o.ok("task", "list") // time for one more to show
		equal(t, "in flight", int(flying.Swap(0)), most)
		for range most + 1 {
			gate <- struct{}{}
		}
		flying.Store(0)
	}
	each := "steps: {all: {each: [" + numbered(n[0]+1, "%d", ",") + "], at_once: %d, steps: {one: {call: api_get_a}}}}"
	o.workflow("w", fmt.Sprintf(each, n[0]+1))
	o.refuses("from 1 to 64", "run", "w")
	o.serve()
	for _, text := range []string{fmt.Sprintf(each, n[0]), "steps: {" + numbered(n[0]+1, "s%d: {call: api_get_a}", ", ") + "}"} {
		o.workflow("w", text)
		taskID := result[workflow.Task](o, "run", "w", "--detach").ID
		holdsAt(n[0])
		equal(t, "the task", o.ended(taskID).Status, workflow.Done)
	}
	if endsQuickly(t) {
		return
	}
	o.workflow("w", "steps: {one: {call: api_get_a}}")
	for range n[1] + 1 {
		o.ok("run", "w", "--detach")
	}
	holdsAt(n[1])
}

func TestLimitsOfASchedule(t *testing.T) {
	o, n := atLimit(t, "An RRULE's `COUNT` or `INTERVAL`; files in a watched folder", nil)
	for _, part := range []string{"count", "interval"} {
		add := func(value int) []string {
			return []string{"schedule", "add", part, "--rrule", fmt.Sprint("FREQ=MINUTELY;", part, "=", value), "--tz", "UTC", "--remind", "Now."}
		}
		o.refuses("from 1 to 10000", add(n[0]+1)...)
		o.ok(add(n[0])...)
	}
	most := limit(t, "Missed times that `--missed all` makes up; times in one `schedule next`")
	equal(t, "times", len(result[[]time.Time](o, "schedule", "next", "interval", "-n", fmt.Sprint(most[1]))), most[1])
	o.refuses("from 1 to 10000", "schedule", "next", "interval", "-n", fmt.Sprint(most[1]+1))
	o.ok("schedule", "remove", "count")

	if endsQuickly(t) {
		return
	}
	o.ok("schedule", "add", "daily", "--cron", "0 0 * * *", "--tz", "UTC", "--missed", "all", "--remind", "Now.")
	o.ok("schedule", "remove", "interval")
	s := newClock(t, time.Now().AddDate(0, 0, most[0]+5).Format(time.RFC3339)).serve(o)
	eventually(t, "all have run", func() bool {
		return strings.Count(o.history("daily"), "done") >= most[0]/4 && len(must(os.ReadDir(o.memory+"/tasks/open"))) == 0
	})
	equal(t, "runs", len(must(filepath.Glob(o.memory+"/tasks/2*/*.jsonl"))), most[0])
	s.kill()

	watch := []string{"schedule", "add", "watch", "--event", "folder:files/in", "--remind", "New."}
	o.emptyFiles(0, n[1]+1, "files/in/%d")
	o.refuses("more than 100000 files", watch...)
	must(0, os.Remove(o.memory+"/files/in/0"))
	o.start(watch...).ends().exits(0)
}

func TestLimitOfPositionsInARule(t *testing.T) {
	o, n := atLimit(t, "Positions in an RRULE's `BYSETPOS`", nil)
	add := func(positions int) []string {
		rule := "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR,SA;BYSETPOS=1"
		for position := 2; position <= positions; position++ {
			rule += fmt.Sprint(",", position)
		}
		return []string{"schedule", "add", "days", "--rrule", rule, "--tz", "UTC", "--remind", "Now."}
	}
	o.refuses("25 positions, which is over the limit of 24", add(n[0]+1)...)
	o.ok(add(n[0])...)
}

func TestLimitOfAnApproval(t *testing.T) {
	o, n := atLimit(t, "An unanswered approval", nil) // TestAnUnansweredApprovalExpires has terms that expire sooner
	b := o.addBank(nil)
	o.workflow("w", "steps: {a: {call: bank_post_orders, with: {json: {}}}}")
	for i, start := range [][]string{{"tool", "call", "bank_post_orders", `{"json":{"a":1}}`}, {"run", "w"}} {
		p := o.start(start...)
		a := o.pending()
		p.kill()
		equal(t, "its life", a.ExpiresAt.Sub(a.CreatedAt), time.Duration(n[i])*time.Second)
		file := "protected/approvals/open/" + a.RequestID + ".json"
		o.write(file, regexp.MustCompile(`"expires_at": "[^"]+"`).ReplaceAllString(o.read(file), `"expires_at": "`+time.Now().Format(time.RFC3339)+`"`))
		o.start("approvals", "approve", a.RequestID).exits(1, "expired")
	}
	equal(t, "orders", b.received(), "")
}
