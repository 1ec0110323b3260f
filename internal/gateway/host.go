package gateway

import (
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

// Address is the names that a Gateway on the network answers to.
type Address struct {
	// Listener is where it listens, as HOST:PORT.
	Listener string
	// Origin is its address behind a proxy, or nil.
	Origin *url.URL
	// Certificate is its own, or nil. Each name in it is one of the Gateway's.
	Certificate *x509.Certificate
}

// Guard refuses a request whose Host or Origin is not the Gateway's own. A web
// page can point a name of its own at this machine, or post to it from afar.
func (a Address) Guard(next http.Handler) http.Handler {
	scheme := "http"
	if a.Certificate != nil {
		scheme = "https"
	}
	listenHost, listenPort, _ := net.SplitHostPort(a.Listener)
	own := func(u *url.URL) bool {
		host := strings.ToLower(u.Hostname())
		if a.Origin != nil && u.Scheme == a.Origin.Scheme && host == strings.ToLower(a.Origin.Hostname()) && portOf(u) == portOf(a.Origin) {
			return true
		}
		return u.Scheme == scheme && portOf(u) == listenPort &&
			(host == listenHost || host == "localhost" || host == "127.0.0.1" || host == "::1" || a.Certificate != nil && a.Certificate.VerifyHostname(host) == nil)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !own(&url.URL{Scheme: scheme, Host: r.Host}) && (a.Origin == nil || !own(&url.URL{Scheme: a.Origin.Scheme, Host: r.Host})) {
			writeError(w, problem.New(problem.NotPermitted, "this server does not answer to that Host; behind a proxy, start it with --origin"))
			return
		}
		if header := r.Header.Get("Origin"); header != "" {
			if origin, err := url.Parse(header); err != nil || !own(origin) {
				writeError(w, problem.New(problem.NotPermitted, "requests from another site's pages are refused"))
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}
