package connection

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// loadedAPI is what an API's description comes to.
type loadedAPI struct {
	tools   []*tool.Tool
	leftOut []string
	key     openapi.Key
	err     error
}

// readAPI reads a description and keeps it. It is never fetched again, so the
// tools stay those that the owner was shown.
func (s *Connections) readAPI(ctx context.Context, record Record) (*connection, error) {
	data, at, err := s.readDescription(ctx, record)
	if err != nil && !isURL(record.OpenAPI) {
		return nil, invalid("cannot read the description at %s: %w", record.OpenAPI, err)
	}
	var api *openapi.API
	if err == nil {
		api, err = openapi.Parse(data, at)
	}
	if err != nil {
		return nil, problem.New(problem.Tool, "cannot use the description at %s: %w", record.OpenAPI, err)
	}
	if record.URL == "" {
		if err := record.takeServer(api.Server); err != nil {
			return nil, err
		}
	}
	c := s.newConnection(record)
	if c.api = c.cacheAPI(api); c.api.err != nil {
		return nil, c.api.err
	}
	if len(c.api.tools) == 0 {
		return nil, problem.New(problem.Tool, "no operation in %s can be a tool: %q", record.OpenAPI, c.api.leftOut[:min(5, len(c.api.leftOut))])
	}
	return c, s.Memory.WriteFile(descriptionFile(c.Name), data)
}

// takeServer makes the server that a description names the base URL.
func (r *Record) takeServer(server string) error {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" {
		return invalid("the description does not give the full address of its server; give the API's base URL with --url")
	}
	from, _ := url.Parse(r.OpenAPI)
	r.URL, r.Supplied = server, from == nil || from.Scheme != u.Scheme || from.Host != u.Host
	// The guard checks the real address at each call. This only says early what it would refuse.
	fit := u.Scheme == "https" && (u.Port() == "" || u.Port() == "443") && !isPrivate(server)
	if r.AllowPrivate {
		fit = u.Scheme == "https" || isPrivate(server)
	}
	if r.Supplied && !fit {
		return invalid("the description names the server %s, which is not HTTPS at a public address; if you mean it, give it with --url", plain.Brief(server, 200))
	}
	return nil
}

func (s *Connections) readDescription(ctx context.Context, record Record) ([]byte, *url.URL, error) {
	if !isURL(record.OpenAPI) {
		data, err := readFile(record.OpenAPI)
		return data, nil, err
	}
	direct, err1 := s.Broker.Guarded(true)
	guarded, err2 := s.Broker.Guarded(record.AllowPrivate)
	req, err3 := http.NewRequestWithContext(ctx, http.MethodGet, record.OpenAPI, nil)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, nil, err
	}
	req.Header.Set("User-Agent", "satchel")
	resp, err := (&http.Client{Transport: redirecting{named: req.URL, direct: direct, guarded: guarded}, Timeout: 2 * time.Minute}).Do(req)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	data, err := pap.ReadBody(resp, openapi.MaxDescription)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered HTTP %d; if it needs a sign-in, save it to a file and give that", resp.StatusCode)
	}
	return data, resp.Request.URL, err
}

// redirecting puts every host but the one that the owner named behind the address guard.
type redirecting struct {
	named           *url.URL
	direct, guarded http.RoundTripper
}

func (t redirecting) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case req.URL.Scheme != "https" && t.named.Scheme == "https":
		return nil, errors.New("it redirects to an address that is not HTTPS")
	case req.URL.Host == t.named.Host:
		return t.direct.RoundTrip(req)
	}
	return t.guarded.RoundTrip(req)
}

func readFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe must not hold us
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	data, err := io.ReadAll(io.LimitReader(f, openapi.MaxDescription+1))
	if len(data) > openapi.MaxDescription {
		err = fmt.Errorf("it is over the limit of %d MiB", openapi.MaxDescription>>20)
	}
	return data, err
}

// loadAPI returns the tools from cache/, or failing that from the description that was kept.
func (c *connection) loadAPI() (*loadedAPI, error) {
	c.state.Lock()
	defer c.state.Unlock()
	if c.api == nil {
		c.api = c.restoreAPI()
	}
	return c.api, c.api.err
}

func (c *connection) restoreAPI() *loadedAPI {
	if data, err := c.Memory.ReadFile(cacheFile(c.Name)); err == nil {
		if api, err := openapi.Load(data); err == nil {
			return c.define(api, nil)
		}
	}
	data, err := c.Memory.ReadFile(descriptionFile(c.Name))
	if err != nil {
		return &loadedAPI{err: err}
	}
	at, _ := url.Parse(c.OpenAPI) // a path has no host, and Parse then ignores it
	api, err := openapi.Parse(data, at)
	if err != nil {
		return &loadedAPI{err: problem.New(problem.Damaged, "%s cannot be read (%w); remove the API and add it again", descriptionFile(c.Name), err)}
	}
	return c.cacheAPI(api)
}

// cacheAPI makes the tools of a whole description, and caches only what they need.
func (c *connection) cacheAPI(api *openapi.API) *loadedAPI {
	loaded := c.define(api, c.Allow)
	if loaded.err != nil {
		return loaded
	}
	kept, chosen := *api, map[string]bool{}
	for _, t := range loaded.tools {
		chosen[t.Name] = true
	}
	kept.Operations = slices.DeleteFunc(slices.Clone(api.Operations), func(op *openapi.Operation) bool { return !chosen[op.Name(c.Name)] })
	if kept.Skipped = loaded.leftOut; len(kept.Operations) != len(loaded.tools) {
		return loaded // one that is not allowed has the name of one that is, and only the description tells them apart
	}
	data, err := kept.MarshalText()
	if err == nil {
		err = c.Memory.WriteFile(cacheFile(c.Name), data)
	}
	if err != nil {
		c.Log.Warn("cache.failed", "error", err)
	}
	return loaded
}

func (c *connection) define(api *openapi.API, allow []string) *loadedAPI {
	loaded := &loadedAPI{key: api.Key}
	loaded.tools, loaded.leftOut, loaded.err = api.Tools(openapi.Config{Name: c.Name, Origin: c.origin(), Transport: c, BaseURL: c.URL, Allow: allow})
	for _, t := range loaded.tools {
		t.Own = c.Own
	}
	return loaded
}
