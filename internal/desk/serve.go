package desk

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

// stopWithin is how long a shutdown waits for turns and operations.
const stopWithin = 90 * time.Second

// Serving is a company that has begun to serve.
type Serving struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
	// URL is where it listens.
	URL string `json:"url"`
	// Database is the path of an SQLite file, or "".
	Database string   `json:"database,omitzero"`
	Warnings []string `json:"warnings"`
}

// Serve publishes a company until ctx ends, and then finishes what it has begun.
func Serve(ctx context.Context, o Options, l Listen) (err error) {
	origin, address, err := l.check()
	if err != nil {
		return err
	}
	d, err := load(o)
	if err != nil {
		return err
	}
	d.origin = "https://" + pap.Domain(origin)
	if d.store, err = openStore(ctx, d.Definition, o); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.store.Close()) }()
	release, err := holdAlone(d.store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	tlsConfig, err := d.tlsConfig(l, origin.Hostname())
	if err != nil {
		return err
	}
	if err := d.openTools(ctx); err != nil {
		return err
	}
	defer d.toolbox.Close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return problem.New(problem.NotConfigured, "cannot listen: %w; stop what is there, or choose another address with --listen", err)
	}
	mux, err := d.mount(l.proxied())
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	mux.Handle("GET /metrics", d.serveMetrics(l.MetricsToken, l.proxied()))
	mux.Handle("GET /ready", d.serveReadiness(ctx))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })

	at := "http://" + listener.Addr().String()
	if tlsConfig != nil {
		listener, at = tls.NewListener(listener, tlsConfig), "https://"+listener.Addr().String()
	}
	d.log.Info("server.ready", "url", at)
	l.Ready(Serving{Name: d.Name, Origin: d.origin, URL: at, Database: d.store.File(), Warnings: append(d.warnings(), d.staffWarnings(ctx)...)})
	return d.serve(ctx, listener, mux, l.Drain)
}

func (d *desk) serve(ctx context.Context, listener net.Listener, mux *http.ServeMux, drain time.Duration) (err error) {
	server := &http.Server{
		Handler: d.metrics.measure(mux), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(serverErrors{d.log.Handler()}, slog.LevelError),
	}
	// An idle stream takes half as much memory again over HTTP/2, and each agent has few requests under way.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	life, end := context.WithCancel(ctx)
	var work sync.WaitGroup
	work.Go(func() { d.forgetOld(life) })
	work.Go(func() {
		defer end()
		if e := server.Serve(listener); !errors.Is(e, http.ErrServerClosed) {
			err = e
		}
	})
	<-life.Done()
	d.log.Info("server.stopping")
	time.Sleep(drain)
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
	defer cancel()
	late := errors.Join(d.company.Shutdown(stopping), server.Shutdown(stopping))
	if late != nil {
		late = errors.Join(fmt.Errorf("some work had not ended after %v; an operation among it goes to staff as unknown: %w", stopWithin, late), server.Close())
	}
	work.Wait()
	return errors.Join(err, late)
}

// serverErrors makes one event of net/http's free text, and drops the handshakes that scanners never finish.
type serverErrors struct{ slog.Handler }

func (h serverErrors) Handle(_ context.Context, r slog.Record) error {
	if !strings.Contains(r.Message, "TLS handshake error") {
		log := slog.New(h.Handler)
		log.Error("http.failed", "error", r.Message)
	}
	return nil
}

// serveReadiness tells a balancer whether to send requests here.
func (d *desk) serveReadiness(life context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case life.Err() != nil:
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case d.store.Ping(ctx) != nil:
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ready")
		}
	}
}

// forgetOld applies retention. Package company sweeps its own records too, but only while requests come.
func (d *desk) forgetOld(ctx context.Context) {
	for {
		if err := errors.Join(d.store.Forget(ctx, time.Now().Add(-d.retention())), d.store.Sweep(ctx, time.Now().Add(-time.Hour))); err != nil {
			d.log.Error("retention.failed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}

func (d *desk) staffWarnings(ctx context.Context) []string {
	if staff, err := d.store.People(ctx, store.Staff, "", 1); err != nil || len(staff) > 0 {
		return nil
	}
	return []string{fmt.Sprintf("nobody can open the inbox at %s/staff yet; run `satchel desk staff add %s NAME`, with the same --database if you gave one", d.origin, d.options.Dir)}
}
