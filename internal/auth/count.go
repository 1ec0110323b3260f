package auth

import (
	"maps"
	"time"
)

// counts is how often each limited rule has been used by each actor on one day.
type counts struct {
	Day  string          `json:"day"`
	Used map[string]uint `json:"used"`
}

func (c counts) on(day time.Time) counts {
	if today := day.Format(time.DateOnly); c.Day != today {
		return counts{Day: today}
	}
	return c
}

// Reserve uses up the daily counts of a request that is about to be carried
// out. It decides again, since another call may have taken the last one.
func (a *Auth) Reserve(r Request, earlier Decision) (Decision, error) {
	if len(earlier.counters) == 0 {
		return earlier, nil
	}
	a.reserving.Lock()
	defer a.reserving.Unlock()
	d, err := a.Check(r)
	if err != nil || !d.Allowed {
		return d, err
	}
	return d, a.count(d, func(n uint) uint { return n + 1 })
}

// Release gives back what Reserve took, for a call that did nothing.
func (a *Auth) Release(reserved Decision) error {
	return a.count(reserved, func(n uint) uint { return max(n, 1) - 1 })
}

func (a *Auth) count(d Decision, step func(uint) uint) error {
	if len(d.counters) == 0 {
		return nil
	}
	return a.counts.Update(func(c counts) error {
		c = c.on(a.now())
		next := counts{Day: c.Day, Used: map[string]uint{}}
		maps.Copy(next.Used, c.Used)
		for _, counter := range d.counters {
			next.Used[counter] = step(next.Used[counter])
		}
		return a.memory.WriteJSON(countsFile, next)
	})
}
