// Package storetest is the suite that every company.Store must pass.
package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/pap/company"
)

// Run runs the suite. open returns two handles on one new, empty store, as two
// replicas would have; a store that is for one process returns the same twice.
func Run(t *testing.T, open func(t *testing.T) (a, b company.Store)) {
	for name, test := range map[string]func(suite){
		"RecordsComeBackAsWritten": suite.records,
		"WritesNeedTheVersion":     suite.versions,
		"ACommitIsAllOrNothing":    suite.atomicity,
		"OneClaimWins":             suite.claims,
		"ALogHasNoGaps":            suite.log,
		"Listings":                 suite.listings,
		"OneCallerSeesItFirst":     suite.seen,
		"SweepTakesOnlyTheExpired": suite.sweep,
		"ListenersAreWoken":        suite.notices,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := open(t)
			test(suite{T: t, a: a, b: b})
		})
	}
}

type suite struct {
	*testing.T
	a, b company.Store
}

// at is far enough ahead that no store's own housekeeping gets there first.
func at(seconds int64) time.Time { return time.Unix(4_000_000_000+seconds, 0) }

func write(key string, previous, version int64) company.Write {
	return company.Write{Previous: previous, Record: company.Record{Kind: "thing", Key: key, Version: version, Value: []byte("{}")}}
}

func (s suite) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// commit reports whether the writes were made.
func (s suite) commit(store company.Store, writes ...company.Write) bool {
	s.Helper()
	err := store.Commit(s.Context(), writes...)
	if !errors.Is(err, company.ErrConflict) {
		s.equal("Commit's error", err, nil)
	}
	return err == nil
}

func (s suite) get(kind, key string) company.Record {
	s.Helper()
	r, err := s.b.Get(s.Context(), kind, key)
	s.equal("Get's error", err, nil)
	return r
}

func (s suite) list(q company.Query) []company.Record {
	s.Helper()
	found, err := s.b.List(s.Context(), q)
	s.equal("List's error", err, nil)
	return found
}

func (s suite) saw(store company.Store, digest byte, expires time.Time) bool {
	s.Helper()
	seen, err := store.Seen(s.Context(), expires, [16]byte{15: digest})
	s.equal("Seen's error", err, nil)
	return len(seen) == 1 && seen[0]
}

// race calls f at once through both handles, and counts the calls that return true.
func (s suite) race(calls int, f func(store company.Store, i int64) bool) int {
	var won atomic.Int64
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() {
			if f([]company.Store{s.a, s.b}[i%2], int64(i)) {
				won.Add(1)
			}
		})
	}
	all.Wait()
	return int(won.Load())
}

func (s suite) records() {
	s.equal("the version of a missing record", s.get("thing", "k").Version, int64(0))
	for _, want := range []company.Record{
		{Kind: "thing", Key: "k", Version: 1<<63 - 1, Index: "i", Order: 1 << 62, Expires: at(0), Value: []byte(`{"b": 1.0,  "a":"é\u0000"}`)},
		{Kind: "other", Key: "k", Version: 1, Value: []byte(`"` + strings.Repeat("x", 1<<20) + `"`)},
		{Kind: "thing", Key: "K", Version: 2, Index: "%", Value: []byte(`null`)},
		{Kind: "thing", Key: strings.Repeat("'", 256), Version: 3, Index: strings.Repeat(`\`, 256), Value: []byte(`1`)},
	} {
		s.equal("written", s.commit(s.a, company.Write{Record: want}), true)
		for _, got := range append(s.list(company.Query{Kind: want.Kind, Index: want.Index, Limit: 1}), s.get(want.Kind, want.Key)) {
			s.equal("the same expiry", got.Expires.Equal(want.Expires), true)
			got.Expires = want.Expires
			s.equal("the same record", reflect.DeepEqual(got, want), true)
		}
	}
}

func (s suite) versions() {
	for _, step := range []struct {
		what              string
		previous, version int64
		made              bool
		then              int64
	}{
		{"changing a missing record", 5, 6, false, 0},
		{"removing a missing record", 5, 0, false, 0},
		{"creating", 0, 7, true, 7},
		{"creating again", 0, 8, false, 7},
		{"changing", 7, 3, true, 3},
		{"changing an old version", 7, 9, false, 3},
		{"removing an old version", 7, 0, false, 3},
		{"removing", 3, 0, true, 0},
		{"creating once removed", 0, 4, true, 4},
	} {
		s.equal(step.what, s.commit(s.a, write("k", step.previous, step.version)), step.made)
		s.equal("the version after "+step.what, s.get("thing", "k").Version, step.then)
	}
}

func (s suite) atomicity() {
	s.commit(s.a, write("b", 0, 1), write("c", 0, 1), write("d", 0, 1))
	versions := func() (all []int64) {
		for _, key := range []string{"a", "b", "c", "d"} {
			all = append(all, s.get("thing", key).Version)
		}
		return all
	}
	s.equal("a commit whose last write is stale", s.commit(s.a, write("a", 0, 2), write("b", 1, 2), write("c", 1, 0), write("d", 9, 2)), false)
	s.equal("the versions after it", versions(), []int64{0, 1, 1, 1})
	s.equal("a good commit", s.commit(s.a, write("a", 0, 2), write("b", 1, 2), write("c", 1, 0), write("d", 1, 2)), true)
	s.equal("the versions after it", versions(), []int64{2, 2, 0, 2})
}

func (s suite) claims() {
	s.equal("creations", s.race(16, func(store company.Store, i int64) bool { return s.commit(store, write("k", 0, 100+i)) }), 1)
	version := s.get("thing", "k").Version
	s.equal("changes", s.race(16, func(store company.Store, i int64) bool { return s.commit(store, write("k", version, 200+i)) }), 1)
}

// log appends as the Server does: an event, with the record that counts the events.
func (s suite) log() {
	const writers, each = 4, 8
	s.race(writers, func(store company.Store, _ int64) bool {
		for added := 0; added < each && !s.Failed(); {
			count := s.get("thing", "head").Version
			event := write(fmt.Sprint("e", count+1), 0, 1)
			event.Kind, event.Index, event.Order = "event", "head", count+1
			s.equal("the log has all that is counted", len(s.list(company.Query{Kind: "event", Index: "head", Limit: 100})) >= int(count), true)
			if s.commit(store, event, write("head", count, count+1)) {
				added++
			}
		}
		return true
	})
	events := s.list(company.Query{Kind: "event", Index: "head", Limit: 100})
	s.equal("events", len(events), writers*each)
	for i, event := range events {
		s.equal("the order", event.Order, int64(i+1))
	}
}

func (s suite) listings() {
	put := func(kind, key, index string, order, previous int64) {
		w := write(key, previous, previous+1)
		w.Kind, w.Index, w.Order = kind, index, order
		s.equal("written", s.commit(s.a, w), true)
	}
	put("thing", "z", "x", 2, 0)
	put("thing", "a", "x", 10, 0)
	put("thing", "B", "x", 10, 0) // before "a" by its bytes, and after it in most collations
	put("thing", "m", "y", 5, 0)
	put("thing", "n", "", 6, 0)
	put("other", "o", "x", 1, 0)
	keys := func(q company.Query) (all string) {
		if q.Kind = "thing"; q.Limit == 0 {
			q.Limit = 10
		}
		for _, r := range s.list(q) {
			all += r.Key
		}
		return all
	}
	s.equal("any index", keys(company.Query{}), "zmnBa")
	s.equal("one index", keys(company.Query{Index: "x"}), "zBa")
	s.equal("an empty index", keys(company.Query{Index: "w"}), "")
	s.equal("descending", keys(company.Query{Descending: true, Limit: 3}), "aBn")
	s.equal("after a tie", keys(company.Query{Index: "x", After: &company.Position{Order: 10, Key: "B"}}), "a")
	s.equal("after no record", keys(company.Query{After: &company.Position{Order: 5}, Limit: 2}), "mn")
	s.equal("descending, after a tie", keys(company.Query{Descending: true, After: &company.Position{Order: 10, Key: "a"}}), "Bnmz")
	put("thing", "a", "y", 1, 1)
	s.equal("the index that a record left", keys(company.Query{Index: "x"}), "zB")
	s.equal("the index that it joined", keys(company.Query{Index: "y"}), "am")
}

func (s suite) seen() {
	for digest := range byte(3) {
		s.equal("first sightings", s.race(16, func(store company.Store, _ int64) bool { return !s.saw(store, digest, at(0)) }), 1)
	}
	// Each of two values has its own answer, in whatever order rivals give them.
	var firsts [2]atomic.Int32
	failures := s.race(32, func(store company.Store, i int64) bool {
		seen, err := store.Seen(s.Context(), at(0), [16]byte{byte(10 + i%2)}, [16]byte{byte(11 - i%2)})
		for j := 0; err == nil && j < 2; j++ {
			if !seen[j] {
				firsts[(int(i)+j)%2].Add(1)
			}
		}
		return err != nil
	})
	s.equal("calls that failed", failures, 0)
	s.equal("first sightings of two", [2]int32{firsts[0].Load(), firsts[1].Load()}, [2]int32{1, 1})
	seen, err := s.b.Seen(s.Context(), at(0), [16]byte{12}, [16]byte{10})
	s.equal("a new value beside an old one", fmt.Sprint(seen, err), "[false true] <nil>")
}

func (s suite) sweep() {
	old, due, extended := write("old", 0, 1), write("due", 0, 1), write("extended", 0, 1)
	old.Expires, due.Expires, extended.Expires = at(9), at(10), at(9)
	s.commit(s.a, due, extended, write("kept", 0, 1), old)
	extended.Previous, extended.Version, extended.Expires = 1, 2, at(99)
	s.commit(s.a, extended)
	s.saw(s.a, 1, at(9))
	s.saw(s.a, 2, at(10))

	s.equal("Sweep's error", s.a.Sweep(s.Context(), at(10)), nil)
	s.equal("the expired record", s.get("thing", "old").Version, int64(0))
	s.equal("records left", len(s.list(company.Query{Kind: "thing", Limit: 10})), 3)
	s.equal("the expired value", s.saw(s.b, 1, at(20)), false)
	s.equal("the value that is not yet expired", s.saw(s.b, 2, at(20)), true)
}

func (s suite) notices() {
	listen := func(store company.Store) (chan string, func()) {
		heard := make(chan string, 16)
		return heard, store.Listen(func(message string) {
			if message != "" {
				heard <- message
			}
		})
	}
	own, stopOwn := listen(s.a)
	defer stopOwn()
	other, stopOther := listen(s.b)
	defer stopOther()
	stopped, stop := listen(s.b)
	stop()
	for _, message := range []string{`it's "é"\`, strings.Repeat("x", 4000)} {
		s.equal("Notify's error", s.a.Notify(s.Context(), message), nil)
		for _, heard := range []chan string{own, other} {
			select {
			case got := <-heard:
				s.equal("the message", got, message)
			case <-time.After(time.Minute):
				s.Fatal("a listener heard nothing")
			}
		}
	}
	s.equal("messages after stop", len(stopped), 0)
}
