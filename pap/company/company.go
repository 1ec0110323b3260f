// Package company is the Company's side of the Personal Agent Protocol, for a
// Go service to mount beside its own routes.
//
// A Server publishes the discovery documents, runs a small authorization server
// and holds conversations. The service supplies what is its own: who is at the
// browser, what its agent replies, and its Tools. Protect puts the protocol's
// checks in front of any other handler, and Operate makes that handler ask for
// approval and act at most once. Package shop is a whole example.
//
// All that matters is in a Store, and every change is a compare-and-swap, so any
// number of Servers can share one. Work that takes time, a reply or an
// operation, is claimed under a lease first. When a lease runs out the work is
// reported as interrupted, and never started again.
package company

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/pap"
)

// The paths that Mount takes, besides those under /.well-known.
const (
	// ConnectPath is the page where a customer types a Device Sign-In's code.
	ConnectPath = "/connect"
	// ConnectionsPath is the page where a customer disconnects an agent.
	ConnectionsPath = "/connections"
	// MCPPath is the MCP server.
	MCPPath = "/mcp"

	authorizePath     = "/oauth/authorize"
	pushPath          = "/oauth/par"
	devicePath        = "/oauth/device"
	tokenPath         = "/oauth/token"
	revocationPath    = "/oauth/revoke"
	callbackPath      = "/oauth/callback"
	conversationsPath = "/poppy/conversations"
	tasksPath         = "/poppy/tasks"
	skillsPath        = "/poppy/skills/"
	feedbackPath      = "/poppy/feedback"
	operationsPath    = "/poppy/operations"
	joinPath          = "/poppy/browser-session"
)

// Server is a company, or one replica of it.
type Server struct {
	config Config
	store  Store
	origin string
	// identifier is what Session JWTs are addressed to (3.2).
	identifier string
	scopes     map[string]Scope
	tools      map[string]*tool

	agents  *agents
	limiter limiter
	room    room
	hub     hub
	openID  *provider
	issuer  *issuer
	secret  atomic.Pointer[string]
	sweptAt atomic.Int64

	// stopping is closed by Shutdown, under mu, after which nothing joins work.
	mu       sync.Mutex
	stopping chan struct{}
	work     sync.WaitGroup
}

// New checks the configuration and returns a Server. It does not touch the Store or the network.
func New(config Config) (*Server, error) {
	u, err := pap.ParseURL(config.Origin)
	if err != nil || u.Path != "" || u.RawQuery != "" {
		return nil, fmt.Errorf("the origin %q must be an HTTPS URL with no path", config.Origin)
	}
	config.fillDefaults()
	s := &Server{
		config: config, store: config.Store, origin: "https://" + pap.Domain(u),
		scopes: map[string]Scope{}, tools: map[string]*tool{},
		agents:   newAgents(config.Network.Transport(), config.Now),
		stopping: make(chan struct{}),
	}
	s.identifier, s.agents.registered = s.origin, config.Agents
	for _, scope := range config.Scopes {
		s.scopes[scope.Name] = scope
	}
	if config.Issuer != nil {
		s.identifier, s.issuer = config.Issuer.URL, newIssuer(&config)
	}
	if config.OpenID != nil {
		s.openID = newProvider(config.OpenID.Issuer, &config)
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	return s, nil
}

// Mount adds the protocol's routes to the service's mux.
func (s *Server) Mount(mux *http.ServeMux) {
	s.mountDocuments(mux)
	if s.issues() {
		s.mountOAuth(mux)
	}
	if s.config.Agent != nil {
		s.mountConversations(mux)
	}
	if s.config.MCP != "" {
		// A pattern with no method would conflict with a service's own "GET /".
		server := s.mcp()
		mux.Handle("POST "+MCPPath, server)
		mux.Handle("GET "+MCPPath, server)
	}
	if s.coversTasks() {
		s.mountTasks(mux)
	}
	if s.config.joins() {
		s.mountJoin(mux)
	}
}

// issues reports whether the Server is its own issuer.
func (s *Server) issues() bool { return len(s.scopes) > 0 && s.issuer == nil }

// Shutdown ends streams and long polls, starts no more replies or operations,
// and waits for those under way. Call it before http.Server's Shutdown. Other
// replicas take up the requests that were accepted and not yet begun.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	if !s.stopped() {
		close(s.stopping)
	}
	s.mu.Unlock()
	s.hub.close()
	done := make(chan struct{})
	go func() { s.work.Wait(); close(done) }()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Server) stopped() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}

// begin reports whether work may start. If so, s.work.Done must follow it.
func (s *Server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped() {
		return false
	}
	s.work.Add(1)
	return true
}

// background runs work that outlives the request that caused it.
func (s *Server) background(f func(ctx context.Context)) {
	if s.begin() {
		go func() {
			defer s.work.Done()
			f(context.Background())
		}()
	}
}
