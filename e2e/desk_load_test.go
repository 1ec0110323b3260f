package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/desk/store/postgrestest"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap/paptest"
)

var deskLoad = flag.Int("load", 40, "how many reads and streams one replica is given; it gets a tenth as many operations and turns")

// verification returns the CPU time of one bare ES256 verification.
func verification() time.Duration {
	key, digest := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), make([]byte, 32)
	signature := must(ecdsa.SignASN1(rand.Reader, key, digest))
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) // it fails only with wrong arguments
	for range *deskLoad {
		ecdsa.VerifyASN1(&key.PublicKey, digest, signature)
	}
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return time.Duration(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()) / time.Duration(*deskLoad)
}

// It holds the replica to serving everything, and only logs what that cost.
func TestWhatOneReplicaCarries(t *testing.T) {
	t.Parallel()
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		t.Run(database, func(t *testing.T) {
			d, domain := newDesk(t, modeltest.Steps(modeltest.Call{Name: "orders", Arguments: "{}"})), "127.0.0.1:"+unusedPort()
			if d.site = (&paptest.Site{Domain: domain, Origin: "https://" + domain}); database == "PostgreSQL" {
				d.env = append(d.env, "SATCHEL_DATABASE="+postgrestest.Start(t).Database())
			}
			d.declare("limits: {user_requests_per_minute: 10000000, agent_requests_per_minute: 10000000, customer_tokens_per_day: 100000000, customer_mib_per_day: 1000}")
			d.publish(append(d.tlsFiles(d.world), "--listen", domain)...)
			d.carry(*deskLoad)
		})
	}
}

func (d *testDesk) metric(name string) float64 {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)`).FindStringSubmatch(probe(d.world.Network.Transport(), d.site.Origin+"/metrics", ""))
	return must(strconv.ParseFloat(found[1], 64))
}

func (d *testDesk) carry(n int) {
	t, stranger, customer, bare := d.t, d.visitor(), d.customer(firstCustomer), verification()
	measure := func(what string, times, atOnce int, do func(i int)) {
		do(times) // so that keys are fetched and statements prepared
		used, started := d.metric("process_cpu_seconds_total"), time.Now()
		var workers sync.WaitGroup
		for worker := range atOnce {
			workers.Go(func() {
				for i := worker; i < times; i += atOnce {
					do(i)
				}
			})
		}
		workers.Wait()
		each := time.Duration((d.metric("process_cpu_seconds_total") - used) / float64(times) * 1e9)
		t.Logf("%s, %d at once: %v of the server's CPU, or %.1f ES256 verifications of %v; %.0f a second", what, atOnce, each, float64(each)/float64(bare), bare, float64(times)/time.Since(started).Seconds())
	}
	for _, atOnce := range []int{1, 4, 16} { // those at once share their statements
		measure("a signed-out read", n, atOnce, func(int) { stranger.gets(http.StatusOK, "policy", "", nil) })
		measure("a signed-in read", n, atOnce, func(int) { customer.gets(http.StatusOK, "orders", "", nil) })
	}
	returns, orders := d.customer(secondCustomer), string(must(os.ReadFile(filepath.Join(d.dir, "orders.csv"))))
	for i := range n/10 + 1 {
		orders += fmt.Sprintf("R%d,%s,Socks,9.00 EUR,delivered\n", i, secondCustomer)
	}
	d.save("orders.csv", orders)
	measure("an operation, proposed and performed", n/10, 4, func(i int) {
		returns.performs(http.StatusOK, "return_order", fmt.Sprintf(`{"order_id":"R%d","reason":"too small"}`, i))
	})
	measure("a conversation of one turn and one tool call", n/10, 4, func(int) {
		talk := customer.asks("Where is my order?")
		contains(t, talk.said, "1002")
		equal(t, "closing", talk.Close(t.Context(), ""), nil)
	})
	equal(t, "operations performed", int(d.metric(`satchel_tool_calls_total{tool="return_order",outcome="done"}`)), n/10+1)

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	memory := d.metric("satchel_memory_bytes")
	for open := 0; open < n; {
		v := d.visitor()
		place := v.asks("Hello?").Place()
		for service, last := must(v.Service(place.Endpoint)), min(open+50, n); open < last; open++ {
			req := must(http.NewRequestWithContext(ctx, http.MethodGet, place.Endpoint+"/"+place.ID+"/events?cursor="+place.Cursor, nil))
			req.Header.Set("Accept", "text/event-stream")
			equal(t, "a stream's status", must(service.RoundTrip(req)).StatusCode, http.StatusOK)
		}
	}
	equal(t, "streams held", int(d.metric("satchel_streams")), n)
	t.Logf("an idle stream: %.0f KiB of the server's memory, garbage included, above %.0f MiB", (d.metric("satchel_memory_bytes")-memory)/float64(n)/1024, memory/(1<<20))
	leave()
	eventually(t, "the streams of agents that left end", func() bool { return d.metric("satchel_streams") == 0 })
}
