// Package alarm rings at times of the wall clock. A timer alone would not do:
// it stops while a laptop sleeps, and ignores a clock that is set.
package alarm

import (
	"cmp"
	"container/heap"
	"sync"
	"time"
)

// Clock is the wall clock. Its zero value is the machine's.
type Clock struct {
	// Read, unless nil, gives the time.
	Read func() time.Time
	// Patience is how long a timer is trusted before the clock is read again; 0 is a minute.
	Patience time.Duration
}

// Now returns the time in UTC.
func (c Clock) Now() time.Time {
	if c.Read != nil {
		return c.Read().UTC()
	}
	return time.Now().UTC()
}

// Alarms is a set of named alarms. However many are set, it has one timer, and with none it has none.
type Alarms struct {
	clock Clock
	ring  func(name string)

	mu               sync.Mutex
	queue            queue
	byName           map[string]*alarm
	timer            *time.Timer
	ringing, stopped bool
}

// New returns alarms that call ring, one at a time.
func New(clock Clock, ring func(name string)) *Alarms {
	return &Alarms{clock: clock, ring: ring, byName: map[string]*alarm{}}
}

// Set sets an alarm in place of any of its name. The zero time clears it.
func (a *Alarms) Set(name string, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old := a.byName[name]; old != nil {
		heap.Remove(&a.queue, old.index)
		delete(a.byName, name)
	}
	if !at.IsZero() {
		a.byName[name] = &alarm{name: name, at: at}
		heap.Push(&a.queue, a.byName[name])
	}
	a.wind()
}

// Any reports whether an alarm is set or ringing.
func (a *Alarms) Any() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.queue) > 0 || a.ringing
}

// Stop lets no further alarm ring.
func (a *Alarms) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.wind()
}

func (a *Alarms) wind() {
	if a.timer != nil {
		a.timer.Stop()
	}
	if len(a.queue) > 0 && !a.ringing && !a.stopped {
		a.timer = time.AfterFunc(min(a.queue[0].at.Sub(a.clock.Now()), cmp.Or(a.clock.Patience, time.Minute)), a.look)
	}
}

func (a *Alarms) look() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ringing {
		return
	}
	for a.ringing = true; len(a.queue) > 0 && !a.stopped && !a.queue[0].at.After(a.clock.Now()); {
		due := heap.Pop(&a.queue).(*alarm)
		delete(a.byName, due.name)
		a.mu.Unlock()
		a.ring(due.name)
		a.mu.Lock()
	}
	a.ringing = false
	a.wind()
}

type alarm struct {
	name  string
	at    time.Time
	index int
}

// queue is a heap, with the earliest alarm first.
type queue []*alarm

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].at.Before(q[j].at) }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	x.(*alarm).index = len(*q)
	*q = append(*q, x.(*alarm))
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
