package store

import (
	"context"
	"time"
)

// Counter is a limit on what is used in one period.
type Counter struct {
	Name string
	// Ends is when the period does.
	Ends time.Time
	Most int
}

// CounterNow returns the counter of the current period. Periods of a day start at midnight UTC.
func CounterNow(name string, period time.Duration, most int) Counter {
	return Counter{Name: name, Ends: time.Now().Truncate(period).Add(period), Most: most}
}

const addToCounter = `INSERT INTO counters (name, expires_at, amount) VALUES ($1, $2, $3)
	ON CONFLICT (name, expires_at) DO UPDATE SET amount = counters.amount + $3`

// Reserve adds an amount to each of the counters, unless that would take one past its limit.
func (s *Store) Reserve(ctx context.Context, amount int, counters ...Counter) (fits bool, err error) {
	for i, c := range counters {
		var added int64
		if amount <= c.Most {
			added, err = s.exec(ctx, s.quick, addToCounter+" WHERE counters.amount + $3 <= $4", c.Name, millis(c.Ends), amount, c.Most)
		}
		if err != nil {
			return false, err
		}
		if added == 0 {
			return false, s.Adjust(ctx, -amount, counters[:i]...)
		}
	}
	return true, nil
}

// Adjust corrects what was reserved, whatever the limits.
func (s *Store) Adjust(ctx context.Context, amount int, counters ...Counter) error {
	for _, c := range counters {
		if _, err := s.exec(ctx, s.quick, addToCounter, c.Name, millis(c.Ends), amount); err != nil {
			return err
		}
	}
	return nil
}
