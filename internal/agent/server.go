package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

// MCPSchema is PluginSchema for mcp.json.
const MCPSchema = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"

// The placeholders of mcp.json.
const (
	PluginRoot = "${PLUGIN_ROOT}"
	PluginData = "${PLUGIN_DATA}"
)

// Server is an entry of mcp.json. It has a Command or a URL.
type Server struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
}

func parseServers(text string) (map[string]jsontext.Value, error) {
	var f struct {
		Schema  string                    `json:"$schema"`
		Servers map[string]jsontext.Value `json:"mcpServers"`
	}
	switch err := Decode(text, &f, json.RejectUnknownMembers(true)); {
	case err != nil:
		return nil, err
	case f.Schema != MCPSchema:
		return nil, fmt.Errorf(`it needs "$schema": %q, the one version that satchel reads`, MCPSchema)
	case f.Servers == nil:
		return nil, errors.New("it has no mcpServers")
	}
	return f.Servers, nil
}

func parseServer(raw jsontext.Value) (*Server, error) {
	s := new(Server)
	if err := Decode(string(raw), s, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	switch s.Type {
	case "stdio":
		return s, s.checkLocal()
	case "streamable-http":
		return s, s.checkRemote()
	case "sse":
		return nil, errors.New("satchel does not speak the deprecated sse transport; use streamable-http")
	}
	return nil, errors.New(`it needs "type": "stdio" or "streamable-http"`)
}

// Place returns the placeholder of the directory that a stdio server runs in, and the path below that.
func (s *Server) Place() (base, below string) {
	for _, base := range []string{PluginRoot, PluginData} {
		if below, ok := strings.CutPrefix(s.Cwd+"/", base+"/"); ok {
			return base, "./" + below
		}
	}
	if s.Cwd == "" {
		return PluginRoot, "./"
	}
	return PluginRoot, s.Cwd
}

func pluginRelative(path string) bool { return strings.HasPrefix(path, "./") && filepath.IsLocal(path) }

func (s *Server) checkLocal() error {
	if s.URL != "" || s.Headers != nil {
		return errors.New("a stdio server has no url or headers")
	}
	if !pluginRelative(s.Command) && (s.Command == "" || strings.ContainsAny(s.Command, "/ \t")) {
		return errors.New("its command must be one program's name, or a path that starts with ./ and stays in the definition; arguments go in args")
	}
	if _, below := s.Place(); !pluginRelative(below) {
		return fmt.Errorf("its cwd must start with ./, %s or %s, and stay there", PluginRoot, PluginData)
	}
	for name := range s.Env {
		if name == "PLUGIN_ROOT" || name == "PLUGIN_DATA" || name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("its env cannot set %q", name)
		}
	}
	return nil
}

func (s *Server) checkRemote() error {
	if s.Command != "" || s.Args != nil || s.Env != nil || s.Cwd != "" {
		return errors.New("a remote server has no command, args, env or cwd")
	}
	u, err := url.Parse(s.URL)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Contains(s.URL, "#") {
		return errors.New("its url must be absolute, with no user name or fragment")
	}
	address, _ := netip.ParseAddr(u.Hostname())
	if loopback := u.Hostname() == "localhost" || address.IsLoopback(); u.Scheme != "https" && (u.Scheme != "http" || !loopback) {
		return errors.New("its url must be https, unless it is on loopback")
	}
	seen := map[string]bool{}
	for name, value := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || seen[strings.ToLower(name)] {
			return fmt.Errorf("its header %q is not valid, or is there twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}
