// Package spending keeps money within the owner's limits. An amount is
// reserved before a call is sent, and settled or released once its outcome is
// known. While that is unknown it stays reserved, and counts as spent.
package spending

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/problem"
)

// The states of a Charge.
const (
	Reserved = "reserved"
	Settled  = "settled"
	Released = "released"
)

// Charge is money that one call costs. The ledger of its month has a line
// with all of it each time that it changes, and the last one counts.
type Charge struct {
	ReceiptID string `json:"receipt_id"`
	State     string `json:"state"`
	// Day is the owner's date when it was reserved.
	Day    string       `json:"day"`
	Amount money.Amount `json:"amount"`
	// Refunded is how much of it has come back.
	Refunded decimal.Decimal `json:"refunded,omitzero"`
	// Actors is the one that made the call, and those that handed it the work.
	Actors []string `json:"actors"`
	// Resources names the tool and its service.
	Resources []string `json:"resources"`
}

// Month returns the ledger that it is in, as YYYY-MM.
func (c Charge) Month() string { return c.Day[:min(len(c.Day), len("2006-01"))] }

// counted is what it takes from a limit. A negative amount is the other side's
// word that money comes back, and frees nothing: only the owner's refund does.
func (c Charge) counted() decimal.Decimal {
	if c.State == Released || c.Amount.Value.IsNegative() {
		return decimal.Zero
	}
	return c.Amount.Value.Sub(c.Refunded)
}

// Spending is the prices and the ledger of one Memory.
type Spending struct {
	memory *memory.Memory
	now    func() time.Time
	// stateOf says what a reservation's receipt shows that it should be.
	stateOf func(receiptID string) string
	prices  *memory.Watched[map[string]Price]

	mu      sync.Mutex
	ledgers map[string][]Charge // by month, as they are read
}

// Open reads nothing yet. stateOf settles what an earlier process left reserved.
func Open(m *memory.Memory, now func() time.Time, stateOf func(receiptID string) string) *Spending {
	return &Spending{memory: m, now: now, stateOf: stateOf, prices: memory.WatchJSON[map[string]Price](m, pricesFile), ledgers: map[string][]Charge{}}
}

func ledgerFile(month string) string { return "protected/spending/" + month + ".jsonl" }

func (s *Spending) ledger(month string) ([]Charge, error) {
	if charges, ok := s.ledgers[month]; ok {
		return charges, nil
	}
	if _, err := time.Parse("2006-01", month); err != nil {
		return nil, problem.New(problem.Invalid, "%q is not a month such as 2027-01", month)
	}
	lines, damage, err := memory.ReadLog[Charge](s.memory, ledgerFile(month))
	if err != nil && !problem.Is(err, problem.NotFound) {
		return nil, err
	}
	if len(damage) > 0 { // the lost line may be money that was spent
		return nil, problem.New(problem.AuthUnavailable, "nothing is spent while %s; correct that line", damage[0])
	}
	var charges []Charge
	at := map[string]int{}
	for _, line := range lines {
		if i, seen := at[line.ReceiptID]; seen {
			charges[i] = line
		} else {
			at[line.ReceiptID], charges = len(charges), append(charges, line)
		}
	}
	for i, c := range charges {
		if c.State == Reserved { // not by this process, which would have read the ledger first
			charges[i].State = s.stateOf(c.ReceiptID)
		}
	}
	s.ledgers[month] = charges
	return charges, nil
}

// write records a charge whose ledger has been read.
func (s *Spending) write(c Charge) error {
	month := c.Month()
	if err := s.memory.Append(ledgerFile(month), c); err != nil {
		return err
	}
	s.ledgers[month] = append(slices.DeleteFunc(s.ledgers[month], func(o Charge) bool { return o.ReceiptID == c.ReceiptID }), c)
	return nil
}

// Check returns an error if an amount would pass one of the budgets in its currency.
func (s *Spending) Check(amount money.Amount, budgets []auth.Budget) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.check(Charge{Day: s.now().Format(time.DateOnly), Amount: amount}, budgets)
}

func (s *Spending) check(c Charge, budgets []auth.Budget) error {
	charges, err := s.ledger(c.Month())
	if err != nil {
		return err
	}
	for _, b := range budgets {
		if b.Most.Currency != c.Amount.Currency {
			continue
		}
		var spent decimal.Decimal
		for _, earlier := range charges {
			if b.Per != money.PerAction && (b.Per == money.PerMonth || earlier.Day == c.Day) && earlier.Amount.Currency == b.Most.Currency &&
				slices.Contains(earlier.Actors, b.ActorID) && slices.ContainsFunc(earlier.Resources, func(r string) bool { return auth.Covers(b.Resource, r) }) {
				spent = spent.Add(earlier.counted())
			}
		}
		if spent.Add(c.counted()).GreaterThan(b.Most.Value) {
			return problem.New(problem.NotPermitted, "%s would pass the limit of %s on %s, of which %s is used; the owner can raise it", c.Amount, b.Limit, b.Resource, spent)
		}
	}
	return nil
}

// Reserve sets money aside, unless that would pass a budget. It fills in the charge's state and day.
func (s *Spending) Reserve(c *Charge, budgets []auth.Budget) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.State, c.Day = Reserved, s.now().Format(time.DateOnly)
	if err := s.check(*c, budgets); err != nil {
		return err
	}
	return s.write(*c)
}

// Close records that a reservation is now settled or released.
func (s *Spending) Close(c Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.ledger(c.Month()); err != nil {
		return err
	}
	return s.write(c)
}

// Refund records that money has come back, and frees it in the day and month when it was spent.
// A nil amount is all that has not been refunded yet.
func (s *Spending) Refund(spent Charge, amount *money.Amount) (Charge, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	charges, err := s.ledger(spent.Month())
	if err != nil {
		return Charge{}, err
	}
	i := slices.IndexFunc(charges, func(c Charge) bool { return c.ReceiptID == spent.ReceiptID && c.State == Settled })
	if i < 0 {
		return Charge{}, problem.New(problem.Conflict, "receipt %s has no settled charge to refund", spent.ReceiptID)
	}
	c := charges[i]
	left := money.Amount{Value: c.counted(), Currency: c.Amount.Currency}
	if amount == nil {
		amount = &left
	}
	if amount.Currency != left.Currency || !amount.Value.IsPositive() || amount.Value.GreaterThan(left.Value) {
		return Charge{}, problem.New(problem.Conflict, "%s is left to refund on receipt %s, and a refund must be part of that", left, c.ReceiptID)
	}
	c.Refunded = c.Refunded.Add(amount.Value)
	return c, s.write(c)
}

// Charges returns what was reserved or spent in a month, oldest first; "" is this month.
func (s *Spending) Charges(month string) ([]Charge, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	charges, err := s.ledger(cmp.Or(month, s.now().Format("2006-01")))
	charges = slices.DeleteFunc(slices.Clone(charges), func(c Charge) bool { return c.State == Released })
	slices.SortFunc(charges, func(a, b Charge) int { return cmp.Compare(a.ReceiptID, b.ReceiptID) })
	return charges, err
}
