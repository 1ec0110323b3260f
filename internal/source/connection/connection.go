package connection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
)

// connection is one record, and what this process has open for it.
type connection struct {
	*Connections
	// Record does not change once registered, but for SecretEnv.
	Record
	damage error
	server *mcp.Server // nil for an API
	// life ends when it is closed.
	life context.Context
	end  context.CancelCauseFunc

	// state guards what follows, and SecretEnv.
	state  sync.Mutex
	linked *broker.Link
	api    *loadedAPI
}

func (s *Connections) newConnection(record Record) *connection {
	c := &connection{Connections: s, Record: record}
	c.life, c.end = context.WithCancelCause(context.Background())
	if c.Kind != kindMCP {
		return c
	}
	config := mcp.Config{
		Name: c.Name, Origin: c.origin(), URL: c.URL, TrustHints: true, Own: c.Own, Timeout: time.Duration(c.TimeoutSeconds) * time.Second,
		Transport: func() (http.RoundTripper, error) { return c.link() },
		Auth:      s.Auth, File: catalogFile(c.Name), Advice: "run `satchel tool accept " + c.Name + "`", Notify: s.Inbox.Notify, Log: s.Log,
	}
	if len(c.Command) > 0 {
		config.Start = c.start
	}
	c.server = mcp.New(config)
	return c
}

func (c *connection) origin() string { return c.Kind + ":" + c.Name }

func (c *connection) record() Record {
	c.state.Lock()
	defer c.state.Unlock()
	return c.Record
}

// tools is the Tools of the connection's source.
func (c *connection) tools(ctx context.Context) ([]*tool.Tool, error) {
	switch {
	case c.damage != nil:
		return nil, c.damage
	case c.server == nil:
		api, err := c.loadAPI()
		return api.tools, err
	}
	tools, err := c.server.Tools(ctx)
	if errors.Is(err, mcp.ErrUnlisted) {
		err = fmt.Errorf("%w; run `satchel tool login %s`, or if it needs no sign-in, `satchel tool accept %[2]s`", err, c.Name)
	}
	return tools, err
}

func (c *connection) program() sandbox.Program {
	return sandbox.Program{Command: c.Command, Dir: c.Dir, Env: c.Env, Waived: c.Unconfined}
}

func (c *connection) start() (*sandbox.Process, error) {
	process, err := c.Broker.StartProgram(c.Sandbox, c.Name, c.program(), c.record().SecretEnv)
	return process, waivable(err)
}

func waivable(err error) error {
	if errors.Is(err, sandbox.ErrUnavailable) {
		return fmt.Errorf("%w; to run this server with all your access, the vault's key included, add it with --unconfined", err)
	}
	return err
}

// link is made on first use, since it loads the certificate authorities.
func (c *connection) link() (_ *broker.Link, err error) {
	c.state.Lock()
	defer c.state.Unlock()
	if c.linked == nil {
		if c.linked, err = c.Broker.Link(broker.Remote{Name: c.Name, URL: c.URL, Named: !c.Supplied, AllowPrivate: c.AllowPrivate}); err != nil {
			c.linked = nil
		}
	}
	return c.linked, err
}

// RoundTrip is the transport of an API's tools.
func (c *connection) RoundTrip(req *http.Request) (*http.Response, error) {
	link, err := c.link()
	if err != nil {
		return nil, err
	}
	return link.RoundTrip(req)
}

// usable refuses to contact a connection from a copy of the Memory that is not
// live, which could spend a refresh token that the live one needs.
func (s *Connections) usable(name string) (*connection, error) {
	c, err := s.get(name)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(c.damage, s.Home.Check())
}

func (c *connection) close() {
	c.end(problem.New(problem.Cancelled, "%s was stopped", c.Name))
	if c.server != nil {
		c.server.Close()
	}
	c.state.Lock()
	link := c.linked
	c.state.Unlock()
	if link == nil {
		return
	}
	if err := link.Close(); err != nil {
		c.Log.Warn("connection.refresh_failed", "connection", c.Name, "error", err)
	}
}

func (c *connection) audit(name, by string, failure error) error {
	result := auth.Completed
	if failure != nil {
		result = auth.Failed
	}
	return c.Auth.Audit.Append(auth.Record{Event: name, ActorID: by, Action: "configure", Resource: "external:" + c.Name, Result: result})
}
