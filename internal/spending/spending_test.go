package spending

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
)

func newMemory(t *testing.T) *memory.Memory {
	t.Helper()
	m, err := memory.Create(filepath.Join(t.TempDir(), "memory"), Create)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func budgets(t *testing.T, limits ...string) (all []auth.Budget) {
	t.Helper()
	for _, text := range limits {
		b := auth.Budget{ActorID: "a", Resource: "external:shop"}
		if err := b.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		all = append(all, b)
	}
	return all
}

func charge(receiptID string, cents int64) *Charge {
	return &Charge{ReceiptID: receiptID, Amount: money.Amount{Value: decimal.New(cents, -2), Currency: "USD"}, Actors: []string{"a"}, Resources: []string{"tool:shop_buy", "external:shop"}}
}

// The test keeps its own account of what may really have left. Each round is a
// process, whose calls run at once and may each be cut short at any point.
func TestReservedPlusSettledNeverPassesALimit(t *testing.T) {
	m, random := newMemory(t), rand.New(rand.NewPCG(7, 7))
	limits := budgets(t, "9 USD/action", "30 USD/day", "100 USD/month")
	now := time.Date(2027, 1, 27, 12, 0, 0, 0, time.UTC)
	var mu sync.Mutex
	receipts, gone, refusals := map[string]string{}, map[string]int64{}, 0
	for round := range 40 {
		s := Open(m, func() time.Time { return now }, func(receiptID string) string { return cmp.Or(receipts[receiptID], Released) })
		if _, err := s.Charges(""); err != nil {
			t.Fatal(err)
		}
		var calls sync.WaitGroup
		for i := range 8 {
			cents, crashAt, outcome := 1+random.Int64N(1000), random.IntN(4), []string{Settled, Released, Reserved}[random.IntN(3)]
			calls.Go(func() {
				c := charge(fmt.Sprint(round, "-", i), cents)
				err := s.Reserve(c, limits)
				mu.Lock()
				if problem.Is(err, problem.NotPermitted) {
					refusals++
				} else if err == nil && crashAt > 0 { // else it died before the intent was written
					if receipts[c.ReceiptID] = outcome; outcome != Released {
						gone[c.Day], gone[c.Month()], gone["largest"] = gone[c.Day]+cents, gone[c.Month()]+cents, max(gone["largest"], cents)
					}
				}
				mu.Unlock()
				if c.State = outcome; err == nil && crashAt > 1 && outcome != Reserved {
					err = s.Close(*c)
				}
				if err != nil && !problem.Is(err, problem.NotPermitted) {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		now = now.Add(6 * time.Hour)
	}
	for period, cents := range gone {
		if most := map[int]int64{len("2027-01-02"): 3000, len("2027-01"): 10000}[len(period)]; cents > most || period == "largest" && cents > 900 {
			t.Errorf("%d cents left in %s", cents, period)
		}
	}
	if refusals == 0 || gone["2027-01"] < 9000 || gone["2027-02"] < 9000 {
		t.Errorf("the limits were not reached: %d refusals, %v", refusals, gone)
	}
}

func TestADamagedLedgerSpendsNothing(t *testing.T) {
	m := newMemory(t)
	if err := m.WriteFile(ledgerFile(time.Now().Format("2006-01")), []byte("{broken\n")); err != nil {
		t.Fatal(err)
	}
	if err := Open(m, time.Now, nil).Reserve(charge("r", 1), budgets(t, "5 USD/day")); err == nil || !strings.Contains(err.Error(), "line 1") {
		t.Fatal(err)
	}
}

func TestAmounts(t *testing.T) {
	args := []byte(`{"text":"12.50 usd","bare":"7.10","cents":1999,"a":0.1,"b":0.2,"grouped":"1,000","huge":"1e999999999","object":{"amount":3,"currency":"eur"}}`)
	for expression, want := range map[string]string{
		"args.text": "12.50 USD", "args.bare": "7.10 GBP", "args.cents / 100.0": "19.99 GBP", "args.a + args.b": "0.3 GBP", "5": "5 GBP",
		"args.object": "3 EUR", "terms.price": "70.00 USD", `{"amount": args.bare, "currency": "CHF"}`: "7.10 CHF",
		"args.grouped": "", "args.huge": "", "args.absent": "", "true": "", "1.0 / 0.0": "", "args": "",
	} {
		amount, err := (&Price{Amount: expression, Currency: "GBP"}).Of(args, []byte(`{"price":{"amount":"70.00","currency":"USD"}}`))
		if (err == nil) != (want != "") || err == nil && amount.String() != want {
			t.Errorf("%s: %v, %v; want %q", expression, amount, err, want)
		}
	}
}
