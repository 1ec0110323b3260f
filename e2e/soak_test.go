package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/gateway"
)

// What a server may hold after the load, beyond what it held before. Pools of connections
// account for the first two, and the conversations that it keeps in memory for some of the third.
// None grows with the length of the run, so the full size finds a leak of 450 bytes a round.
const (
	spareGoroutines = 10
	spareFiles      = 6
	spareHeap       = 512 << 10
	// sparePrivate, in KiB, is for what is outside Go's heap, such as SQLite's.
	sparePrivate = 32 << 10
)

// soak is a server under mixed load.
type soak struct {
	*owner
	// api is the owner's, on a paired device.
	api  *server
	mail *mailServer
	hook webhook
	// serial gives each load a number that no other has had.
	serial atomic.Int64
}

func TestASoakOfMixedLoadLeaksNothing(t *testing.T) {
	t.Parallel()
	// Each load runs once a round, so one that leaks a goroutine or a file passes what is spare.
	warming, rounds, least := 4, 14, time.Duration(0)
	if *fullSize {
		warming, least = 40, 10*time.Minute
	}
	s := newSoak(t)
	s.load(warming, 0)
	before := s.atRest(func(census) bool { return true })
	started := time.Now()
	rounds = s.load(rounds, least)
	lasted := time.Since(started)
	whole := func(c census) bool {
		return c.Goroutines <= before.Goroutines+spareGoroutines && c.Files <= before.Files+spareFiles &&
			c.Heap <= before.Heap+spareHeap && c.Private <= before.Private+sparePrivate
	}
	after := s.atRest(whole)
	if t.Logf("%d rounds in %v\nbefore: %v\nafter:  %v", rounds, lasted.Round(time.Second), before, after); !whole(after) {
		t.Errorf("the server holds more than before:\n%s", after.Where)
	}
	s.ok("audit", "verify")
}

func newSoak(t *testing.T) *soak {
	o := newOwner(t, soakScript)
	s := &soak{owner: o, mail: newMailServer(t), hook: o.addWebhook("billing")}
	o.write("files/note.md", "The spare key is with the neighbour.")
	o.workflow("look", "steps:\n  read: {call: memory_read, with: {path: files/note.md}}\n  pause: {wait: 0.01s}\n  sum: {ask: Sum it up., needs: read}")
	put(t, o.beside("server"), shellServer)
	o.addKiosk(o.newShop())
	o.ok("tool", "add", "mail", "--url", s.mail.url)
	o.ok("grant", "assistant", "tool:kiosk_converse", "--level", "full")
	o.ok("schedule", "add", "bills", "--event", "webhook:billing", "--remind", "A bill.")
	o.ok("schedule", "add", "often", "--cron", "* * * * * *", "--tz", "UTC", "--run", "look")
	o.ok("client", "add", "app")
	o.ok("grant", "app", "memory:/files/*", "--level", "read")

	rigged := &owner{t: t, home: o.home, program: must(os.Executable()), env: append(slices.Clone(o.env), riggedAs+"="+counted)}
	p := rigged.start("serve", "--listen", "127.0.0.1:0").says("Serving at ")
	s.api = &server{process: p, url: regexp.MustCompile(`http://\S+`).FindString(p.stdout.String()), transport: &http.Transport{}}
	code := result[gateway.Device](o, "device", "add", "laptop").Code
	s.api.token = decode[gateway.Device](t, s.api.answers(200, "POST", "/devices/pairing", `{"code":"`+code+`"}`)).Token
	return s
}

// load runs each kind of load beside the others, for some rounds and at least some time, which it
// fills with two rounds a second. It returns how many rounds the slowest had.
func (s *soak) load(rounds int, least time.Duration) int {
	s.api.answers(200, "POST", "/schedules/often/activation", "")
	loads := []func(int){s.turns, s.droppedStream, s.approvals, s.mcpSessions, s.stdioServer, s.search, s.work, s.errand, s.inboxStream}
	done, started := make([]int, len(loads)), time.Now()
	var running sync.WaitGroup
	for i, load := range loads {
		running.Go(func() {
			for ; (done[i] < rounds || time.Since(started) < least) && !s.t.Failed(); done[i]++ {
				time.Sleep(time.Until(started.Add(min(time.Duration(done[i])*time.Second/2, least))))
				load(int(s.serial.Add(1)))
			}
		})
	}
	if running.Wait(); s.t.Failed() {
		s.t.FailNow()
	}
	s.api.answers(200, "POST", "/schedules/often/suspension", "")
	return slices.Min(done)
}

// atRest returns a census once the server has settled, or has had time enough to.
func (s *soak) atRest(settled func(census) bool) census {
	eventually(s.t, "every task has ended", func() bool { return len(must(os.ReadDir(filepath.Join(s.memory, "tasks", "open")))) == 0 })
	// The index and the list of conversations rightly hold a few hundred bytes for each conversation
	// and file, so both censuses are taken with none.
	for _, pattern := range []string{"conversations/*", "files/round*", "cache/search"} {
		for _, name := range must(filepath.Glob(filepath.Join(s.memory, pattern))) {
			os.RemoveAll(name)
		}
	}
	s.api.answers(200, "GET", "/search?query=key", "")
	contains(s.t, s.api.answers(200, "GET", "/conversations", ""), `"total":0,`)
	s.api.transport.(*http.Transport).CloseIdleConnections()
	last := s.censusOf(s.api)
	for deadline := time.Now().Add(patience / 3); ; time.Sleep(50 * time.Millisecond) {
		now := s.censusOf(s.api)
		if now.Goroutines == last.Goroutines && settled(now) || time.Now().After(deadline) {
			return now
		}
		last = now
	}
}
