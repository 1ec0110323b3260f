package company

import (
	"sync"
	"time"
)

// recordOverhead is about what a record takes in a database besides its value.
const recordOverhead = 512

// room counts the bytes that agents' requests have stored today. What they
// store is kept for months, so the rate limit alone would let one fill a disk in minutes.
type room struct {
	mu   sync.Mutex
	day  int64
	used map[share]int
}

// share is an account's, a domain's signed-out users', or with neither, that of all who are signed out.
type share struct{ account, domain string }

// takeRoom counts the new records of a transaction against its payer. Changes
// to those that exist are free, so an approval or an outcome is never refused.
func (t *transaction) takeRoom() error {
	var size int
	for _, w := range t.writes {
		if w.Previous == 0 {
			size += len(w.Value) + recordOverhead
		}
	}
	if t.payer == nil || size == 0 {
		return nil
	}
	type limit struct {
		share
		most int
		who  string
	}
	configured := t.s.config.Limits
	limits := []limit{{share{account: t.payer.Account}, configured.AccountBytes, "one account"}}
	if t.payer.Account == "" { // domains can be had in numbers, and one must not shut the others out
		limits = []limit{
			{share{domain: t.s.agents.domain(t.payer.ClientID)}, configured.SignedOutBytes / 2, "the signed-out users of one agent"},
			{share{}, configured.SignedOutBytes, "all who are signed out"},
		}
	}
	const day = int64(24 * time.Hour / time.Second)
	r, now := &t.s.room, t.now.Unix()
	r.mu.Lock()
	defer r.mu.Unlock()
	if now/day > r.day || r.used == nil {
		r.day, r.used = now/day, map[share]int{}
	}
	for _, l := range limits {
		if r.used[l.share]+size > l.most {
			return advice{error: tooMany("%s may store %d KiB a day", l.who, l.most>>10), retryAfter: int(day - now%day)}
		}
	}
	for _, l := range limits {
		r.used[l.share] += size
	}
	return nil
}
