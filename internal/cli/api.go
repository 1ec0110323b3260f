package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/gateway/client"
	"github.com/satchel/satchel/internal/problem"
)

// api calls the Gateway for one command.
type api struct {
	ctx       context.Context
	transport http.RoundTripper
	// passphrase asks the owner for that of protected mode; it gives "" if they cannot be asked.
	passphrase func(context.Context) string
}

// with returns the same api under another context.
func (g api) with(ctx context.Context) api {
	g.ctx = ctx
	return g
}

// askingOnce returns the same api for several requests, which share one asking of the passphrase.
func (g api) askingOnce() api {
	ask, ctx := g.passphrase, g.ctx
	once := sync.OnceValue(func() string { return ask(ctx) })
	g.passphrase = func(context.Context) string { return once() }
	return g
}

// path joins a route's segments, each of which stays one segment whatever it holds.
func path(segments ...string) string {
	var b strings.Builder
	for _, s := range segments {
		if s == "" {
			s = " " // an empty segment would name another route
		}
		b.WriteString("/" + strings.ReplaceAll(url.PathEscape(s), ".", "%2E"))
	}
	return b.String()
}

// send returns a successful response, or the Gateway's error.
func (g api) send(method, path string, body any) (*http.Response, error) {
	resp, err := g.sendOnce(method, path, body, "")
	if problem.Is(err, problem.PresenceRequired) {
		if passphrase := g.passphrase(g.ctx); passphrase != "" {
			return g.sendOnce(method, path, body, passphrase)
		}
	}
	return resp, err
}

func (g api) sendOnce(method, path string, body any, passphrase string) (*http.Response, error) {
	header := http.Header{}
	if passphrase != "" {
		header.Set(gateway.HeaderPassphrase, base64.StdEncoding.EncodeToString([]byte(passphrase)))
	}
	resp, err := client.Send(g.ctx, g.transport, method, path, body, header)
	if err != nil {
		return nil, g.lost(err)
	}
	return resp, nil
}

func (g api) lost(err error) error {
	if cause := context.Cause(g.ctx); cause != nil {
		return problem.New(problem.Cancelled, "%w", cause)
	}
	if _, explained := errors.AsType[*problem.Error](err); explained {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it went away")
	}
	return problem.New(problem.Internal, "lost the satchel process that holds this Memory (%w); `satchel inbox` shows anything that it left waiting", err)
}

// call sends a request, and decodes the answer into a T.
func call[T any](g api, method, path string, body any) (answer T, err error) {
	resp, err := g.send(method, path, body)
	if err != nil {
		return answer, err
	}
	if answer, err = client.Decode[T](resp); err != nil {
		return answer, g.lost(err)
	}
	return answer, nil
}

func get[T any](g api, path string) (T, error) { return call[T](g, http.MethodGet, path, nil) }

// do sends a request whose answer is not needed.
func (g api) do(method, path string, body any) error {
	_, err := call[jsontext.Value](g, method, path, body)
	return err
}
