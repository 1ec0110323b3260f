package connection

import (
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// The kinds of connection. Each is also the start of its tools' origin.
const (
	kindMCP = "mcp"
	kindAPI = "api"
)

const (
	dir        = "protected/connections"
	maxTimeout = 3600
)

func recordFile(name string) string      { return dir + "/" + name + ".json" }
func catalogFile(name string) string     { return dir + "/" + name + ".tools.json" }
func descriptionFile(name string) string { return dir + "/" + name + ".openapi" }
func cacheFile(name string) string       { return "cache/apis/" + name }

// Settings is what the owner says of a connection.
type Settings struct {
	Name string `json:"name"`
	// URL is that of a Streamable HTTP server, or an API's base URL.
	URL string `json:"url,omitzero"`
	// Command, Dir and Env start a stdio server. Env is NAME=VALUE, and holds no secret.
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir,omitzero"`
	Env     []string `json:"env,omitempty"`
	// OpenAPI is where an API's description was read from: a URL or an absolute path.
	OpenAPI string `json:"openapi,omitzero"`
	// Allow, unless empty, names an API's only operations.
	Allow        []string `json:"allow,omitempty"`
	Own          bool     `json:"own"`
	AllowPrivate bool     `json:"allow_private"`
	// Unconfined lets a stdio server run where it cannot be confined.
	Unconfined     bool `json:"unconfined,omitzero"`
	TimeoutSeconds int  `json:"timeout_seconds,omitzero"`
}

// Record is a connection as protected/ holds it.
type Record struct {
	Settings
	Kind string `json:"kind"`
	// Supplied says that URL came from a description, and not from the owner.
	Supplied bool `json:"url_supplied,omitzero"`
	// SecretEnv names a stdio server's variables that are in the vault.
	SecretEnv []string  `json:"secret_env,omitempty"`
	AddedAt   time.Time `json:"added_at"`
}

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

func newRecord(s Settings) (Record, error) {
	r := Record{Settings: s, Kind: kindMCP, AddedAt: time.Now().UTC()}
	if s.OpenAPI != "" {
		r.Kind = kindAPI
	}
	local := len(s.Command) > 0
	switch err := id.CheckName("a server or API", s.Name); {
	case err != nil:
		return r, err
	case local == (s.URL != "" || s.OpenAPI != ""):
		return r, invalid("give one of --url URL, --openapi FILE_OR_URL, or a command after --")
	case !local && (s.Dir != "" || len(s.Env) > 0 || s.Unconfined):
		return r, invalid("--dir, --env and --unconfined are for a server that satchel starts")
	case r.Kind != kindAPI && len(s.Allow) > 0:
		return r, invalid("--allow is for --openapi; to turn a server's tool off, use `satchel grant`")
	case r.Kind == kindAPI && s.TimeoutSeconds != 0:
		return r, invalid("--timeout is for an MCP server")
	case s.TimeoutSeconds < 0 || s.TimeoutSeconds > maxTimeout:
		return r, invalid("--timeout is from 1s to 1h")
	case s.Dir != "" && !filepath.IsAbs(s.Dir):
		return r, invalid("the directory must be an absolute path")
	}
	for _, setting := range s.Env {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || !isVariable(name) {
			return r, invalid("--env takes NAME=VALUE; to pass on a secret from your environment, use --secret-env NAME")
		}
		if looksSecret(name) || holdsSecret(value) {
			return r, invalid("%s looks like a secret, which --env would store in the clear; export it, and use --secret-env %[1]s", name)
		}
	}
	// An owner who names a private address means it, and what is there may name others like it.
	named := slices.DeleteFunc([]string{s.URL, s.OpenAPI}, func(at string) bool { return at == "" || at == s.OpenAPI && !isURL(at) })
	r.AllowPrivate = r.AllowPrivate || slices.ContainsFunc(named, isPrivate)
	for _, at := range named {
		if err := CheckURL(at, s.AllowPrivate); err != nil {
			return r, err
		}
	}
	return r, nil
}

func isURL(at string) bool { return strings.Contains(at, "://") }

// CheckURL does not repeat a URL that it refuses, since it may hold a secret.
func CheckURL(at string, allowPrivate bool) error {
	u, err := url.Parse(at)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return invalid("a URL starts with https:// and a host, as in https://mcp.example.com/mcp")
	}
	if u.User != nil {
		return invalid("the URL holds a password, which would be stored in the clear; leave it out, and use --key-env or --key-stdin")
	}
	for name := range u.Query() {
		if looksSecret(name) {
			return invalid("the URL holds a key, which would be stored in the clear; leave it out, and use --key-query %s with --key-env or --key-stdin", name)
		}
	}
	if u.Scheme == "http" && !allowPrivate && !isPrivate(at) {
		return invalid("anyone on the way could read what is sent to http://%s; use https://, or --allow-private if it is on a network of your own", u.Host)
	}
	return nil
}

// isPrivate looks up no name, since the name's owner chooses the answer.
func isPrivate(at string) bool {
	u, err := url.Parse(at)
	if err != nil {
		return false
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return ip.IsLoopback() || ip.IsPrivate()
	}
	return strings.EqualFold(u.Hostname(), "localhost")
}

func isVariable(name string) bool {
	return name != "" && !strings.ContainsFunc(strings.ToUpper(name), func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9') })
}
