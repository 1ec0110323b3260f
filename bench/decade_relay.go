package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// relay stands between commands and a server, and measures each request as a route.
type relay struct {
	*httptest.Server
	// passing is held for reading by each request.
	passing sync.RWMutex
	mu      sync.Mutex
	costs   map[string]cost
}

func (t *trial) newRelay() *relay {
	r := &relay{costs: map[string]cost{}}
	target, _ := url.Parse(t.subject.url) // isolate made it
	proxy := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)}
	routes := http.NewServeMux()
	for _, route := range t.routes {
		routes.Handle(route, proxy)
	}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, route := routes.Handler(req)
		if route == "" || req.URL.Query().Get("after") != "" { // a long poll takes as long as nothing happens
			proxy.ServeHTTP(w, req)
			return
		}
		r.passing.RLock()
		defer r.passing.RUnlock()
		c := measure(t.pid, func() {
			defer func() { _ = recover() }() // the proxy panics when its client is killed, and that request counts too
			proxy.ServeHTTP(w, req)
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		r.costs[route] = c
	}))
	return r
}

// take returns the cost of each route that was used since it was last called.
func (r *relay) take() map[string]cost {
	r.passing.Lock()
	defer r.passing.Unlock()
	costs := r.costs
	r.costs = map[string]cost{}
	return costs
}

// serve starts a server. For the relay, it also pairs this machine with it, which makes its requests the owner's.
func (t *trial) serve() (func(), error) {
	stopServer, err := t.start()
	if err != nil {
		return nil, err
	}
	stop := func() {
		stopServer()
		t.pid = 0
	}
	if t.way != relayed {
		return stop, nil
	}
	t.rename()
	_, _, err = t.runCommand(&step{marks: map[string]string{"keep": `code "code": ?"(.+?)"`}}, words(t.expand("device add ${name} --json")))
	if err == nil {
		err = t.runRequest(&step{marks: map[string]string{"keep": `token "token":"(.+?)"`}}, t.subject.url, http.MethodPost, t.expand(`/devices/pairing {"code":"${code}"}`))
	}
	if err != nil {
		stop()
		return nil, err
	}
	device := t.values["name"]
	t.token, t.relay = strings.TrimSpace(t.values["token"]), t.newRelay()
	return func() {
		t.relay.Close()
		t.relay = nil
		_ = t.do("device revoke " + device + " --yes") // one that is left does no harm
		stop()
	}, nil
}
