package usage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/problem"
)

type rig struct {
	*testing.T
	*Ledger
	notices []string
}

func newRig(t *testing.T, yaml string) *rig {
	m, err := memory.Create(t.TempDir(), func(m *memory.Memory) error { return m.WriteFile("preferences.yaml", []byte(yaml)) })
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t}
	r.Ledger = Open(m, preferences.Open(m), func(text string) error { r.notices = append(r.notices, text); return nil })
	return r
}

func (r *rig) restart() { r.Ledger = Open(r.memory, r.preferences, r.notify) }

func (r *rig) use(agent string, prices model.Prices, u model.Usage) {
	if err := r.Record(agent, "conv", &model.Model{Name: "cloud", Profile: model.Profile{Model: "big", Prices: prices}}, u); err != nil {
		r.Error(err)
	}
}

func (r *rig) is(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) stopped(agent string) bool {
	return problem.Is(r.Admit(agent, "conv", 1), problem.TokenLimit)
}

func tokens(in, out int) model.Usage {
	return model.Usage{Usage: event.Usage{Prompt: in, Completion: out}}
}

func TestTheDayEndsAtTheOwnersMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts at midnight UTC on 1 January 2000
		r := newRig(t, "time_zone: Asia/Tokyo")
		r.use("assistant", model.Prices{}, tokens(4_999_000, 999))
		r.is("just under", r.Admit("assistant", "conv", 50), nil)
		r.use("assistant", model.Prices{}, tokens(1, 0))
		r.use("other", model.Prices{}, tokens(1, 0))
		for range 2 {
			r.is("at the limit", []bool{r.stopped("assistant"), r.stopped("assistant"), r.stopped("other")}, "[true true false]")
			r.restart()
		}
		r.is("notices", len(r.notices), 1)
		time.Sleep(15*time.Hour - time.Second)
		r.is("a second before", r.stopped("assistant"), true)
		time.Sleep(time.Second)
		r.is("the next day", r.Admit("assistant", "conv", 1), nil)

		r.use("assistant", model.Prices{}, tokens(3, 4))
		rows, err := r.Report(2, "assistant")
		r.is("two days", []any{len(rows), rows[0].Day, rows[0].Calls, err}, "[2 2000-01-01 2 <nil>]")
		rows, _ = r.Report(1, "")
		r.is("today", []any{len(rows), rows[0].Day, rows[0].Usage.Usage}, "[1 2000-01-02 {3 4}]")
	})
}

func TestCostIsExactAndKeepsItsPrice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "models: {cloud: {model: big, prices: {input: 1, output: 1, currency: EUR}}}")
		u := tokens(1000, 10)
		u.Cached, u.CacheWritten = 700, 200
		var calls sync.WaitGroup
		for range 30 {
			calls.Go(func() { r.use("assistant", model.Prices{Input: "0.1", Output: "0.7", Cached: "0.01"}, u) })
		}
		calls.Wait()
		r.use("assistant", model.Prices{}, tokens(1, 2))
		rows, _ := r.Report(1, "")
		r.is("as priced then", []any{rows[0].Calls, rows[0].Cached, rows[0].Cost, rows[0].Currency}, "[30 21000 0.00132 USD]")
		r.is("as priced since", []any{rows[1].Cost, rows[1].Currency}, "[0.000003 EUR]")
	})
}

func TestDamageCostsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "time_zone: UTC\nlimits: {tokens_per_day: 100}")
		r.use("assistant", model.Prices{}, tokens(100, 0))
		file := filepath.Join(r.memory.Dir, directory, "2000-01", "2000-01-01.assistant.jsonl")
		data, _ := os.ReadFile(file)
		r.is("writing", os.WriteFile(file, append(data, "garbage\n{\"torn"...), 0o600), nil)
		r.restart()
		r.is("stopped", r.stopped("assistant"), true)
		rows, err := r.Report(1, "")
		r.is("report", []any{rows[0].Prompt, strings.Contains(err.Error(), "line 2, is damaged")}, "[100 true]")
	})
}
