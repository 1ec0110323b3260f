package system

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/problem"
)

// Remote is the way to a Gateway for a command that has a token, and neither the Memory nor its key.
type Remote struct {
	// Name is the server's address in its one spelling.
	Name string
	// Token may be "", for a route that needs none.
	Token string

	url       *url.URL
	transport *http.Transport
}

// NewRemote dials nothing. server is a URL, or unix: and the path of a socket.
func NewRemote(server string) (*Remote, error) {
	if path, ok := strings.CutPrefix(server, "unix:"); ok {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, path) }
		return &Remote{Name: server, url: &url.URL{Scheme: "http", Host: "satchel"}, transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}, nil
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(strings.ToLower(strings.TrimRight(server, "/")))
	if err != nil || u.Hostname() == "" || u.Path != "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, problem.New(problem.Invalid, "--server needs a URL with no path, such as https://agent.example")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return nil, problem.New(problem.Invalid, "anyone on the way could read what is sent to %s; use https://, or a tunnel that ends at localhost", u)
	}
	roots, err := broker.SystemRoots()
	return &Remote{Name: u.String(), url: u, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     time.Minute,
	}}, err
}

// dialSocket waits out the moment between one server and the next.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// RoundTrip sends a request that starts with Base to the server.
func (r *Remote) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host, req.Host = r.url.Scheme, r.url.Host, ""
	if r.Token != "" {
		req.Header.Set("Authorization", "Bearer "+r.Token)
	}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, problem.New(problem.Internal, "no answer from %s (%w); check that `satchel serve` runs there", r.Name, err)
	}
	return resp, nil
}
