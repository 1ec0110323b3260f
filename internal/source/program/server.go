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
		return withHeaders{base, r.Server.Headers}, err
	}
	return c
}

func (r *runner) startServer() (_ *sandbox.Process, err error) {
	if err := r.config.Memory.MakeDir(r.dataDir()); err != nil {
		return nil, err
	}
	expand := strings.NewReplacer(agent.PluginRoot, r.root(), agent.PluginData, r.abs(r.dataDir())).Replace
	command := []string{r.Server.Command}
	if strings.HasPrefix(command[0], "./") {
		path, err := contained(r.root(), command[0])
		if err != nil {
			return nil, err
		}
		if command, err = CommandFor(path); err != nil {
			return nil, err
		}
	}
	for _, arg := range r.Server.Args {
		command = append(command, expand(arg))
	}
	var env []string
	for name, value := range r.Server.Env {
		env = append(env, name+"="+expand(value))
	}
	base, below := r.Server.Place()
	if base == agent.PluginData {
		_ = r.config.Memory.MakeDir(r.dataDir() + "/" + below) // contained reports one that is missing
	}
	dir, err := contained(expand(base), expand(below))
	if err != nil {
		return nil, err
	}
	return r.start(command, dir, env)
}

// withHeaders adds a server's fixed headers, but for those that the protocol has set.
// Package mcp follows no redirect, so they reach no other origin.
type withHeaders struct {
	base    http.RoundTripper
	headers map[string]string
}

func (t withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range t.headers {
		if req.Header.Get(name) == "" {
			req.Header.Set(name, value)
		}
	}
	return t.base.RoundTrip(req)
}
