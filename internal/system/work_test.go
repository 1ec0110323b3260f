package system

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/schedule"
	"github.com/satchel/satchel/internal/workflow"
)

func benchOptions(b *testing.B) Options {
	dir := b.TempDir()
	o := Options{Dir: filepath.Join(dir, "memory"), KeyFile: filepath.Join(dir, "key"), StateDir: dir, Log: slog.New(slog.DiscardHandler)}
	_, err := Init(o)
	fatalIf(b, err)
	return o
}

func fatalIf(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func holding(b *testing.B, o Options) (h *holder, release func()) {
	c, err := Connect(b.Context(), o, Briefly)
	fatalIf(b, err)
	return c.holder, func() { fatalIf(b, c.Close(context.Background(), func() {})) }
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a wrong argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkSteps times whole tasks, from compiling the workflow to the notice of the result, with every sync.
func BenchmarkSteps(b *testing.B) {
	loop := func(n int, steps string) string {
		return fmt.Sprintf("steps:\n  all:\n    each: lists.range(%d)\n    steps:\n%s", n, steps)
	}
	const compute = `      twice: {value: {n: "${{ item * 2 }}", name: "item ${{ index }}"}}
      big: {if: steps.twice.output.n > 10, value: "${{ steps.twice.output.name }}"}`
	chain := []string{"steps:", "  s0: {value: 0}"}
	for i := 1; i < 1000; i++ {
		chain = append(chain, fmt.Sprintf(`  s%d: {value: "${{ steps.s%d.output + 1 }}"}`, i, i-1))
	}
	for _, c := range []struct {
		name, text string
		steps      int
	}{
		{"loop-10000", loop(5000, compute), 10_001},
		{"loop-100000", loop(50_000, compute), 100_001},
		{"chain-1000", strings.Join(chain, "\n"), 1000},
		{"reads-2000", loop(2000, `      read: {call: memory_read, with: {path: files/a.md}}`), 2001},
	} {
		b.Run(c.name, func(b *testing.B) {
			h, release := holding(b, benchOptions(b))
			defer release()
			fatalIf(b, h.memory.WriteFile("files/a.md", []byte("a")))
			var taskID string
			before := cpuTime()
			for b.Loop() {
				// A comment makes it a new text, which must be compiled anew.
				err := h.memory.WriteFile(agent.DefinitionDir(agent.Default)+"/workflows/w.yaml", []byte(c.text+"\n# "+taskID))
				fatalIf(b, err)
				taskID, err = h.Tasks.Begin(b.Context(), "w", nil, "")
				fatalIf(b, err)
				h.Tasks.Wake(taskID)
			}
			b.ReportMetric(float64(b.N*c.steps)/b.Elapsed().Seconds(), "steps/s")
			b.ReportMetric(float64(b.N*c.steps)/(cpuTime()-before).Seconds(), "steps/cpu-s")
			if t, err := h.Tasks.Get(taskID); err != nil || t.Status != workflow.Done || len(t.Steps) != c.steps {
				b.Fatalf("the task is %s (%s) after %d steps: %v", t.Status, t.Error, len(t.Steps), err)
			}
		})
	}
}

// BenchmarkIdleSchedules measures the CPU that a server's schedules take while none is due.
// It idles for 65 s, so that the clock is read once.
func BenchmarkIdleSchedules(b *testing.B) {
	const count, idle = 10_000, 65 * time.Second
	o := benchOptions(b)
	h, release := holding(b, o)
	for i := range count {
		spec := schedule.Spec{Cron: fmt.Sprintf("%d %d 1 %d *", i%60, i%24, 1+time.Now().Month()%12), Zone: "Europe/Berlin", Remind: "Hello."}
		if i%2 == 1 {
			spec.Cron, spec.RRule = "", fmt.Sprintf("FREQ=YEARLY;BYMONTH=%d;BYMONTHDAY=2;BYHOUR=%d", 1+time.Now().Month()%12, i%24)
		}
		_, err := h.Schedules.Add(b.Context(), agent.Default, fmt.Sprint("s", i), spec, nil, "")
		fatalIf(b, err)
	}
	release()
	h, release = holding(b, o)
	defer release()
	defer h.Schedules.Stop()
	before := cpuTime()
	h.Tasks.Serve()
	h.Schedules.Serve()
	loading := cpuTime() - before
	debug.FreeOSMemory() // or the runtime would give back what loading took while it idles
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	before = cpuTime()
	for b.Loop() {
		time.Sleep(idle)
	}
	b.ReportMetric(float64((cpuTime()-before).Microseconds())/b.Elapsed().Minutes(), "idle-cpu-µs/min")
	b.ReportMetric(float64(loading.Milliseconds()), "load-cpu-ms")
	b.ReportMetric(float64(heap.HeapAlloc>>20), "heap-MiB")
}
