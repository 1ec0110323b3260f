package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	// patience is the longest Retry-After that a request waits out. Past it, the
	// request fails unsent.
	patience = 10 * time.Second
	// longestHold keeps a mistake, such as a Unix time for seconds, from ending all dealings, sign-out too.
	longestHold = 24 * time.Hour
	// clockTolerance is half of what companies allow, so the warning comes before the refusals.
	clockTolerance = 30 * time.Second
)

// Refusals of our own. Nothing was sent.
var (
	ErrHeld                 = errors.New("asked us to wait")
	ErrTooManyConversations = errors.New("too many conversations are open at this company; close one first")
)

// Manners is what all the requests to one company have in common, whichever
// account makes them. The zero value is ready to use.
type Manners struct {
	// InFlight is how many requests may await an answer; more wait their turn.
	// Reads of conversations, which wait on purpose, do not count, nor do
	// requests for tokens, which the others need. 0 means 8.
	InFlight int
	// Conversations is how many may be open. 0 means 16.
	Conversations int
	// OnClock is told how far the company's clock is ahead of ours, each time
	// that comes to be over 30 s either way. It may be nil.
	OnClock func(offset time.Duration)
	// OnHold is told when a Retry-After begins to hold requests. It may be nil.
	OnHold func(until time.Time)

	mu        sync.Mutex
	slots     chan struct{}
	notBefore time.Time
	clockOff  bool
	open      map[string]bool
}

// HeldUntil returns when the company's last Retry-After ends or ended.
func (m *Manners) HeldUntil() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.notBefore
}

// Hold holds requests until then, as for a Retry-After that an earlier process
// was given. It reports whether that is longer than they were held.
func (m *Manners) Hold(until time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	longer := until.After(m.notBefore)
	if longer {
		m.notBefore = until
	}
	return longer
}

// do runs a request once the company may be asked, and learns from the answer.
func (m *Manners) do(ctx context.Context, host string, counted bool, request func() (*http.Response, error)) (*http.Response, error) {
	if counted {
		m.mu.Lock()
		if m.slots == nil {
			m.slots = make(chan struct{}, cmp.Or(max(m.InFlight, 0), 8))
		}
		m.mu.Unlock()
		if err := take(ctx, m.slots); err != nil {
			return nil, err
		}
		defer func() { <-m.slots }()
	}
	// Another answer may lengthen the wait meanwhile.
	for began := time.Now(); time.Until(m.HeldUntil()) > 0; {
		until := m.HeldUntil()
		if until.Sub(began) > patience {
			return nil, fmt.Errorf("%s %w; try again in %s", host, ErrHeld, time.Until(until).Round(time.Second))
		}
		if err := sleep(ctx, time.Until(until)); err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	sent := time.Now()
	resp, err := request()
	if err == nil {
		m.learnHold(resp)
		m.learnClock(resp.Header, sent)
	}
	return resp, err
}

func (m *Manners) learnHold(resp *http.Response) {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return
	}
	wait := min(pap.RetryAfter(resp.Header), longestHold)
	if until := time.Now().Add(wait); wait > 0 && m.Hold(until) && m.OnHold != nil {
		m.OnHold(until)
	}
}

func (m *Manners) learnClock(h http.Header, sent time.Time) {
	date, err := http.ParseTime(h.Get("Date"))
	if err != nil || h.Get("Age") != "" || m.OnClock == nil { // a cache repeats an old date
		return
	}
	// The answer may have been dated at any time since the request left.
	off := time.Until(date) > clockTolerance || sent.Sub(date) > clockTolerance+time.Second
	m.mu.Lock()
	newly := off && !m.clockOff
	m.clockOff = off
	m.mu.Unlock()
	if newly {
		m.OnClock(time.Until(date).Round(time.Second))
	}
}

// Transport puts requests that no Client makes, such as for an OpenAPI
// description, under the same manners.
func (m *Manners) Transport(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		return m.do(req.Context(), req.URL.Host, true, func() (*http.Response, error) { return next.RoundTrip(req) })
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// reserve counts a conversation that is about to be started, until release.
func (m *Manners) reserve() (release func(), err error) {
	key := pap.NewID()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.open) >= cmp.Or(max(m.Conversations, 0), 16) {
		return nil, ErrTooManyConversations
	}
	m.count(key, true)
	return func() { m.setOpen(key, false) }, nil
}

func (m *Manners) setOpen(conversation string, open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(conversation, open)
}

func (m *Manners) count(conversation string, open bool) {
	if m.open == nil {
		m.open = map[string]bool{}
	}
	if m.open[conversation] = true; !open {
		delete(m.open, conversation)
	}
}
