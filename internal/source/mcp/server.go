// Package mcp turns a Model Context Protocol server into tools.
//
// An agent is only ever offered definitions that were accepted, and those are
// kept in the Memory, so listing tools starts and dials nothing. The server is
// started by the first call. What it then lists is compared with what was
// accepted, and a tool that is new or different is held until Accept.
//
// A server is another party's program. Whatever it does costs the call that
// was waiting on it, and the next call starts it afresh.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// DefaultTimeout is how long a server may take to start, and to answer.
const DefaultTimeout = time.Minute

// ErrUnlisted means that no list of the server's tools has been accepted yet.
var ErrUnlisted = errors.New("its tools have not been listed yet")

// Config says how to reach a server, and how far to trust it.
type Config struct {
	// Name is the ID of its source, and Origin is that of its tools.
	Name, Origin string
	// Start starts a stdio server, each time that one is needed.
	Start func() (*sandbox.Process, error)
	// URL and Transport reach a Streamable HTTP server, if Start is nil.
	URL       string
	Transport func() (http.RoundTripper, error)
	// TrustHints lets readOnlyHint make a tool a read. Set it only if the owner
	// added the server and is shown its tools.
	TrustHints bool
	Own        bool
	// Timeout is DefaultTimeout if zero.
	Timeout time.Duration

	// File is the record in protected/ where Auth keeps the accepted tools.
	// With no Auth, they last as long as the process.
	Auth *auth.Auth
	File string
	// Follow accepts each list as it comes, and holds nothing. It is for a
	// company, whose other interfaces change as freely.
	Follow bool
	// Advice is how the owner accepts held tools, such as "run `satchel tool accept mail`".
	Advice string
	// Notify tells the owner that tools are held.
	Notify func(text string) error
	Log    *slog.Logger
}

// Server is one MCP server, running or not. Its Tools is that of a tool.Source.
type Server struct {
	config Config

	// mu is never held while waiting for the server, so a slow one holds no turn up.
	mu      sync.Mutex
	catalog *catalog // nil until it is read
	tools   []*tool.Tool
	current *session
	open    []*session // current, and retired ones that calls are still on
	closed  bool

	// starting is held while a session is made or its list is checked.
	starting chan struct{}
}

// New reads and starts nothing.
func New(config Config) *Server {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	return &Server{config: config, starting: make(chan struct{}, 1)}
}

// Stop ends the server's session or process. The next call starts another.
func (s *Server) Stop() {
	s.mu.Lock()
	open := s.open
	s.current, s.open = nil, nil
	s.mu.Unlock()
	for _, session := range open {
		session.close()
	}
}

// Close is Stop for good.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Stop()
}

// acquire returns a live session whose list was compared with the accepted one
// at most maxAge ago. The caller must release it.
func (s *Server) acquire(ctx context.Context, maxAge time.Duration) (*session, error) {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	s.mu.Lock()
	n := s.current
	if n != nil {
		n.users++
	}
	s.mu.Unlock()
	if n != nil {
		err := context.Cause(n.life)
		if err == nil {
			err = s.check(ctx, n, maxAge)
		}
		if err == nil {
			return n, nil
		}
		// It has crashed, or forgotten the session. Nothing was asked of it yet, so start again.
		s.release(n, true)
	}
	n, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.check(ctx, n, 0); err != nil {
		s.release(n, true)
		return nil, err
	}
	return n, nil
}

func (s *Server) start(ctx context.Context) (*session, error) {
	n, err := connect(ctx, &s.config)
	if err != nil {
		s.config.Log.Warn("mcp.failed", "server", s.config.Name)
		return nil, fmt.Errorf("the server %s is unavailable: %w", s.config.Name, err)
	}
	s.mu.Lock()
	closed := s.closed
	if !closed {
		n.users, s.current, s.open = 1, n, append(s.open, n)
	}
	s.mu.Unlock()
	if closed {
		n.close()
		return nil, fmt.Errorf("the server %s has been stopped", s.config.Name)
	}
	s.config.Log.Info("mcp.started", "server", s.config.Name, "protocol", n.InitializeResult().ProtocolVersion)
	return n, nil
}

// release ends a use of a session. One that is retired takes no more calls,
// but those already on it may finish: one call's failure is not theirs.
func (s *Server) release(n *session, retire bool) {
	s.mu.Lock()
	if retire && s.current == n {
		s.current = nil
	}
	n.users--
	unused := n.users == 0 && s.current != n
	if unused {
		s.open = slices.DeleteFunc(s.open, func(other *session) bool { return other == n })
	}
	s.mu.Unlock()
	if unused {
		n.close()
	}
}

// check lists the server's tools, unless that was done lately and it has announced no change.
func (s *Server) check(ctx context.Context, n *session, maxAge time.Duration) error {
	if !n.changed.Swap(false) && time.Since(n.listedAt) < maxAge {
		return nil
	}
	offer, err := n.list(ctx)
	if err != nil {
		return fmt.Errorf("the server %s did not list its tools: %w", s.config.Name, err)
	}
	n.listedAt = time.Now()
	return s.compare(offer)
}
