package platform

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/problem"
)

// maxRequest is the Gateway's own limit.
const maxRequest = 1 << 20

// forward passes on the routes of tools, and no others, with the instance's token in place of any.
func forward(token string, holder http.RoundTripper) http.Handler {
	refuse := func(w http.ResponseWriter, status int, p *problem.Error) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.MarshalWrite(w, p) // the client has gone
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "satchel"
			r.Out.Header.Set("Authorization", "Bearer "+token)
		},
		Transport:     holder,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // this terminal is the harness's
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, http.StatusServiceUnavailable, problem.New(problem.Internal, "satchel cannot be reached: %w", err))
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch first, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(r.URL.Path), "/"), "/"); first {
		case "mcp", "tools", "calls", "health":
			// Held whole, so that it can go to the next holder if the last has gone.
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
			if err != nil {
				refuse(w, http.StatusRequestEntityTooLarge, problem.New(problem.TooLarge, "the request was cut short, or is over the limit of %d MiB", maxRequest>>20))
				return
			}
			r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			r.Body, _ = r.GetBody()
			proxy.ServeHTTP(w, r)
		default:
			refuse(w, http.StatusForbidden, problem.New(problem.NotPermitted, "an instance can only list and call tools; the rest is for its owner"))
		}
	})
}
