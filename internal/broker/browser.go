package broker

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

// callback is where the owner's browser comes back to after a sign-in (RFC 8252).
type callback struct {
	uri     string
	answers chan url.Values
	server  *http.Server
}

// listenForBrowser takes only an answer that repeats state, so another program
// on this machine can neither answer nor spoil the sign-in.
func listenForBrowser(redirectURI, state string) (*callback, error) {
	u, err := url.Parse(cmp.Or(redirectURI, "http://127.0.0.1/callback"))
	if err != nil || u.Scheme != "http" || u.Hostname() != "127.0.0.1" && u.Hostname() != "localhost" {
		return nil, problem.New(problem.Invalid, "the redirect URI must be on this machine, such as http://127.0.0.1:8123/callback")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(u.Port(), "0"))
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.Host = u.Hostname() + ":" + port
	c := &callback{uri: u.String(), answers: make(chan url.Values, 1)}
	c.server = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that satchel is waiting for.", http.StatusBadRequest)
			return
		}
		select {
		case c.answers <- r.URL.Query():
		default: // the page was loaded twice
		}
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintln(w, "satchel has the answer. You can close this page, and go back to the terminal.")
	})}
	go func() { _ = c.server.Serve(listener) }() // it returns at close
	return c, nil
}

// close lets the page finish loading.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		_ = c.server.Close() // browsers open connections that they never use
	}
}
