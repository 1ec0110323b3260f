//go:build unix

package company_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/pap/company"
)

// cpu returns the process's CPU time for f, which a busy machine distorts less than the clock's.
func cpu(f func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began := used()
	f()
	return used() - began
}

// batch is how much work is done between two measures of the bare operation.
const batch = 250

// compare does each batch of work in turn with as many bare operations, so that both meet the same machine.
func compare(b *testing.B, bare func(), work func(from, to int)) {
	var spent, base time.Duration
	runtime.GC()
	b.ResetTimer()
	for from := 0; from < b.N; from += batch {
		to := min(from+batch, b.N)
		spent += cpu(func() { work(from, to) })
		base += cpu(func() {
			for range to - from {
				bare()
			}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spent.Seconds()*1e6/float64(b.N), "cpu-us/op")
	b.ReportMetric(base.Seconds()*1e6/float64(b.N), "bare-us/op")
	b.ReportMetric(spent.Seconds()/base.Seconds(), "x-bare")
}

func bareVerification() func() {
	key, sum := newKey(), sha256.Sum256(nil)
	signature := must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
	return func() {
		if !ecdsa.VerifyASN1(&key.PublicKey, sum[:], signature) {
			panic("refused")
		}
	}
}

func unlimited(c *company.Config) {
	c.Limits = company.Limits{UserRequests: 1 << 30, AgentRequests: 1 << 30, SignedOutBytes: 1 << 30}
}

// signedAhead signs n requests under one delegation, as an agent does.
func signedAhead(n int, next func() *call) []*http.Request {
	var requests []*http.Request
	for delegation := next().delegation.String(); len(requests) < n; {
		c := next()
		c.delegation, c.session.header["poppy_dlg"] = nil, delegation
		requests = append(requests, c.with("Poppy-Extensions", allExtensions).signed())
	}
	return requests
}

// BenchmarkVerifySession is all that Protect does for a signed-out request, the rate limit and the replay check included.
func BenchmarkVerifySession(b *testing.B) {
	a, passed := newRig(b, unlimited).newAgent(), 0
	protected, w := a.server.Protect(func(http.ResponseWriter, *http.Request, company.Caller) { passed++ }), httptest.NewRecorder()
	requests := signedAhead(b.N+1, func() *call { return a.get("/open/") })
	protected.ServeHTTP(w, requests[b.N]) // which fetches the agent's keys
	compare(b, bareVerification(), func(from, to int) {
		for _, r := range requests[from:to] {
			protected.ServeHTTP(w, r)
		}
	})
	equal(b, "requests verified", passed, b.N+1)
}

// BenchmarkRead is the server's whole cost of a signed-in read over HTTPS. The client is another process.
func BenchmarkRead(b *testing.B) {
	for _, name := range []string{"Bearer/HTTP1", "Bearer/HTTP2", "DPoP/HTTP1", "DPoP/HTTP2"} {
		b.Run(name, func(b *testing.B) {
			a := newRig(b, unlimited).newAgent()
			if strings.HasPrefix(name, "Bearer") {
				a.dpop = nil
			}
			a = a.signIn("a", "read")
			client := a.newLoad(load{HTTP2: strings.HasSuffix(name, "2")}, signedAhead(b.N+batch, func() *call { return a.get("/read") }))
			client.send(batch) // which connects
			compare(b, bareVerification(), func(from, to int) { client.send(to - from) })
		})
	}
}

// memory is what the process holds from the system, once its garbage is given back.
func memory() float64 {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Sys - stats.HeapReleased)
}

// BenchmarkIdleStreams holds b.N streams, each of its own user and conversation, and on a TLS connection of its own.
func BenchmarkIdleStreams(b *testing.B) {
	for _, name := range []string{"HTTP1", "HTTP2", "Hijacked"} {
		b.Run(name, func(b *testing.B) {
			a := newRig(b, unlimited, talking(nil), func(c *company.Config) { c.HijackStreams = name == "Hijacked" }).newAgent()
			var talks []talk
			for i := range b.N {
				talks = append(talks, a.as(fmt.Sprint(i)).start("hello"))
			}
			i := -1
			client := a.newLoad(load{HTTP2: name == "HTTP2", Streams: true}, signedAhead(b.N, func() *call {
				i++
				return talks[i%b.N].get(talks[i%b.N].path("events")).with("Accept", "text/event-stream")
			}))
			before := memory()
			client.send(b.N)
			equal(b, "streams held", a.server.Streams(), b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((memory()-before)/1024/float64(b.N), "KiB/stream")
		})
	}
}
