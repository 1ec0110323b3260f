package program

import (
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/source/mcp"
)

func catalogFile(agentName, program string) string {
	return agent.ProtectedDir(agentName) + "/tools/" + program + ".json"
}

func (r *runner) serverConfig() mcp.Config {
	c := mcp.Config{
		Name: service(r.agentName, r.Name), Origin: r.origin, Timeout: r.timeout(),
		Auth: r.config.Auth, File: catalogFile(r.agentName, r.Name),
		Advice: advice(r.agentName, r.Name), Notify: r.config.Inbox.Notify, Log: r.config.Log,
	}
	if c.URL = r.Server.URL; c.URL == "" {
		c.Start = r.startServer
		return c
	}
	c.Transport = func() (http.RoundTripper, error) {
		base, err := r.config.Broker.Guarded(r.AllowPrivate) // the definition chose the address, not the owner
		return WithHeaders{base, r.Server.Headers}, err
	}
	return c
}

func (r *runner) startServer() (*sandbox.Process, error) {
	if err := r.config.Memory.MakeDir(r.dataDir()); err != nil {
		return nil, err
	}
	if base, below := r.Server.Place(); base == agent.PluginData {
		_ = r.config.Memory.MakeDir(r.dataDir() + "/" + below) // Launch reports one that is missing
	}
	p, err := Launch(r.Server, r.root(), r.abs(r.dataDir()))
	if err != nil {
		return nil, err
	}
	return r.start(p.Command, p.Dir, p.Env)
}

// Launch returns the command, directory and variables of a stdio server, given its definition's folder and its own.
func Launch(s *agent.Server, root, data string) (p sandbox.Program, err error) {
	expand := strings.NewReplacer(agent.PluginRoot, root, agent.PluginData, data).Replace
	if p.Command = []string{s.Command}; strings.HasPrefix(s.Command, "./") {
		path, err := contained(root, s.Command)
		if err != nil {
			return p, err
		}
		if p.Command, err = CommandFor(path); err != nil {
			return p, err
		}
	}
	for _, arg := range s.Args {
		p.Command = append(p.Command, expand(arg))
	}
	for name, value := range s.Env {
		p.Env = append(p.Env, name+"="+expand(value))
	}
	base, below := s.Place()
	p.Dir, err = contained(expand(base), expand(below))
	return p, err
}

// WithHeaders adds a server's fixed headers, but for those that the protocol has set.
// Package mcp follows no redirect, so they reach no other origin.
type WithHeaders struct {
	Base    http.RoundTripper
	Headers map[string]string
}

// RoundTrip is that of http.RoundTripper.
func (t WithHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range t.Headers {
		if req.Header.Get(name) == "" {
			req.Header.Set(name, value)
		}
	}
	return t.Base.RoundTrip(req)
}
