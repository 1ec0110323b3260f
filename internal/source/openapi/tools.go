package openapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// callTimeout is how long one call may take.
const callTimeout = time.Minute

// LimitCall ends a call that takes too long, with a cause that says so.
func LimitCall(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("it took more than %v", callTimeout))
}

// Config says how a plain API, one that is not a company's, becomes tools.
type Config struct {
	// Name is the ID of the source, and Origin that of its tools.
	Name, Origin string
	// Transport adds the credential. It must pass each request's context on to
	// net/http, which is how a request that never left is told from a lost one.
	Transport http.RoundTripper
	// BaseURL, unless "", replaces the API's Server.
	BaseURL string
	// Allow, unless empty, names the only operations to offer. An entry is a
	// tool's name, an operationId or "METHOD /path", and * in it is any text.
	Allow []string
}

// Tools returns the API's tools, and why each allowed operation that has none
// was left out. Every call goes to the origin of BaseURL, or else of Server.
// An entry of Allow that names nothing is an error. Tools dials nothing.
func (a *API) Tools(c Config) (tools []*tool.Tool, leftOut []string, err error) {
	base := strings.TrimRight(cmp.Or(c.BaseURL, a.Server), "/")
	u, err := url.Parse(base)
	switch usable := err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && !strings.ContainsAny(base, "?#"); {
	case !usable && c.BaseURL == "":
		return nil, nil, problem.New(problem.Invalid, "the description does not give the full address of its server; give the API's base URL")
	case !usable:
		return nil, nil, problem.New(problem.Invalid, "a base URL is http:// or https://, a host and perhaps a path, with no password or query")
	}
	ops, leftOut, err := a.allowed(c.Name, c.Allow)
	if err != nil {
		return nil, nil, err
	}
	ops = slices.DeleteFunc(ops, func(op *Operation) bool {
		elsewhere := op.Server != a.Server && originOf(op.Server) != originOf(a.Server)
		if elsewhere {
			leftOut = append(leftOut, plain.Brief(op.String()+": it is on another server, "+op.Server, maxReport))
		}
		return elsewhere
	})
	tools, clashes := Define(c.Name, c.Origin, ops, func(t *tool.Tool, op *Operation) {
		t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			server := base
			if op.Server != a.Server {
				server = originOf(base) + strings.TrimPrefix(op.Server, originOf(op.Server))
			}
			return a.call(ctx, c.Transport, server, op, call)
		}
	})
	return tools, append(leftOut, clashes...), nil
}

// originOf returns what comes before the path of a server's URL, which is "" for a relative one.
func originOf(server string) string {
	scheme, rest, absolute := strings.Cut(server, "://")
	if !absolute {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + host
}

// allowed returns the operations that the entries name, and the reports of those that were skipped.
func (a *API) allowed(source string, entries []string) (ops []*Operation, skipped []string, err error) {
	if len(entries) == 0 {
		return slices.Clone(a.Operations), slices.Clone(a.Skipped), nil
	}
	chosen := map[*Operation]bool{}
	for _, entry := range entries {
		if method, path, ok := strings.Cut(strings.TrimSpace(entry), " "); ok {
			entry = strings.ToUpper(method) + " " + strings.TrimSpace(path)
		}
		fixed, found := strings.Split(entry, "*"), false
		for _, op := range a.Operations {
			if fits(fixed, op.String()) || op.ID != "" && fits(fixed, op.ID) || fits(fixed, op.Name(source)) {
				chosen[op], found = true, true
			}
		}
		why := "write one as a tool's name, an operationId or 'GET /path'"
		for _, report := range a.Skipped {
			if what, _, _ := strings.Cut(report, ": "); fits(fixed, what) {
				skipped, why = append(skipped, report), report
			}
		}
		if !found {
			return nil, nil, problem.New(problem.Invalid, "%q names no operation that can be a tool; %s", entry, why)
		}
	}
	slices.Sort(skipped)
	return slices.DeleteFunc(slices.Clone(a.Operations), func(op *Operation) bool { return !chosen[op] }), slices.Compact(skipped), nil
}

// Define makes a tool of each operation, and has complete give it a Run.
// Operations whose names would be the same all go without one, since a rule on
// that name could not tell them apart.
func Define(source, origin string, ops []*Operation, complete func(*tool.Tool, *Operation)) (tools []*tool.Tool, clashes []string) {
	all := make([]tool.Tool, len(ops))
	uses := make(map[string]int, len(ops))
	for i, op := range ops {
		all[i].Name = op.Name(source)
		uses[all[i].Name]++
	}
	for i, op := range ops {
		t := &all[i]
		if uses[t.Name] > 1 {
			clashes = append(clashes, plain.Brief(op.String()+": another operation would also be named "+t.Name, maxReport))
			continue
		}
		t.Description, t.Alias, t.Parameters, t.Effect = op.Description, op.ID, op.Schema, op.Effect()
		t.Origin, t.Service, t.Deduplicates = origin, source, op.Idempotent
		complete(t, op)
		tools = append(tools, t)
	}
	return tools, clashes
}

func (a *API) call(ctx context.Context, transport http.RoundTripper, server string, op *Operation, call tool.Call) (tool.Result, error) {
	ctx, cancel := LimitCall(ctx)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := a.Request(ctx, server, op, call.Args, call.RequestID)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	resp, err := transport.RoundTrip(req)
	switch {
	case err == nil:
		return Read(req.URL.Host, op, resp)
	case tool.IsNotDone(err):
		return tool.Result{}, fmt.Errorf("%s: %w", req.URL.Host, err)
	case !connected.Load():
		return tool.Result{}, tool.NotDone(fmt.Errorf("nothing was sent to %s: %w", req.URL.Host, err))
	}
	return tool.Result{}, fmt.Errorf("%s did not answer: %w", req.URL.Host, err)
}
