package desk

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/pap/company"
)

// metrics is this replica's counters, for Prometheus. They are written here
// because a library's start-up would be paid by every command of satchel.
type metrics struct {
	mu sync.Mutex
	// counters is by name, and then by labels. No label's value comes from a visitor.
	counters map[string]map[string]float64
}

// add takes labels as names and values in turn.
func (m *metrics) add(name string, amount float64, labels ...string) {
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+"="+strconv.Quote(labels[i+1]))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counters == nil {
		m.counters = map[string]map[string]float64{}
	}
	if m.counters[name] == nil {
		m.counters[name] = map[string]float64{}
	}
	m.counters[name][strings.Join(pairs, ",")] += amount
}

func (m *metrics) text() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var b strings.Builder
	for _, name := range definition.Names(m.counters) {
		fmt.Fprintf(&b, "# TYPE %s counter\n", name)
		for _, labels := range definition.Names(m.counters[name]) {
			fmt.Fprintf(&b, "%s{%s} %v\n", name, labels, m.counters[name][labels])
		}
	}
	return b.String()
}

// measure counts requests by the route that took them.
func (m *metrics) measure(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started, watched := time.Now(), &statusWriter{ResponseWriter: w}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		mux.ServeHTTP(watched, r)
		route := cmp.Or(r.Pattern, "none")
		if r.Method == http.MethodConnect { // the mux may give its path as the pattern
			route = "none"
		}
		m.add("satchel_requests_total", 1, "route", route, "status", strconv.Itoa(cmp.Or(watched.status, http.StatusOK)))
		m.add("satchel_request_seconds_total", time.Since(started).Seconds(), "route", route)
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// serveMetrics answers whoever has the token. Without one it answers only this
// machine, and behind a proxy nobody, since there every visitor seems to be local.
func (d *desk) serveMetrics(token string, proxied bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		allowed := !proxied && peer.Addr().IsLoopback() && r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded") == ""
		if token != "" {
			allowed = subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
		}
		if !allowed {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Metrics need the bearer token that SATCHEL_METRICS_TOKEN gives the server.", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		gauge := func(name string, value int) { fmt.Fprintf(w, "# TYPE %s gauge\n%[1]s %d\n", name, value) }
		fmt.Fprint(w, d.metrics.text())
		if usage := new(syscall.Rusage); syscall.Getrusage(syscall.RUSAGE_SELF, usage) == nil {
			fmt.Fprintf(w, "# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total %v\n", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		gauge("satchel_memory_bytes", int(memory.Sys-memory.HeapReleased))
		gauge("satchel_goroutines", runtime.NumGoroutine())
		gauge("satchel_streams", d.company.Streams())
		gauge("satchel_database_connections_in_use", d.store.Connections())
		// These are the whole company's, up to one page of each. They are left out while the database is away.
		if unknown, _, err := d.company.Operations(r.Context(), company.Unknown, ""); err == nil {
			gauge("satchel_operations_unknown", len(unknown))
		}
		if waiting, _, err := d.company.Conversations(r.Context(), company.Waiting, ""); err == nil {
			gauge("satchel_handoffs_waiting", len(waiting))
		}
	}
}
