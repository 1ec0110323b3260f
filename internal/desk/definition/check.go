package definition

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/pap"
)

const maxMistakes = 20

// checker gathers mistakes, so that one run shows them all.
type checker struct {
	*Definition
	mistakes []error
}

// need records a mistake unless ok, and returns ok.
func (c *checker) need(ok bool, at At, format string, args ...any) bool {
	if !ok && len(c.mistakes) < maxMistakes {
		c.mistakes = append(c.mistakes, c.Errorf(at, format, args...))
	}
	return ok
}

// Names returns a map's keys in order.
func Names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func (c *checker) check() {
	c.Name = plain.Line(c.Name)
	c.need(c.Name != "" && utf8.RuneCountInString(c.Name) <= 100, At{"name"}, "the company needs a name, of up to 100 characters")
	c.need(len(c.Interfaces) > 0, At{"interfaces"}, "interfaces needs at least one of agent, openapi, mcp and web")
	for i, name := range c.Interfaces {
		c.need(name == Agent || name == OpenAPI || name == MCP || name == Web, At{"interfaces", i}, "%q is not an interface; they are agent, openapi, mcp and web", name)
	}
	c.checkFilled(nil, "signed_out", "registered_agents")
	c.need(c.SignedOut || len(c.Scopes) > 0, At{"signed_out"}, "nobody could ask: with signed_out: false, declare a scope for customers to sign in with")
	for i, clientID := range c.RegisteredAgents {
		_, err := pap.ParseClientID(clientID)
		c.need(err == nil, At{"registered_agents", i}, "%q is not a client ID, which is an HTTPS URL such as https://atlas.example/agent.json", clientID)
	}
	c.need(c.Limits.RetentionDays <= 10000, At{"limits", "retention_days"}, "retention_days is at most 10000")
	c.need(max(c.Limits.SignedOutMiB, c.Limits.CustomerMiB) <= 1<<20, At{"limits"}, "a limit in MiB is at most %d", 1<<20)
	c.need(len(c.Tools) > 0 || c.Offers(Agent), At{"interfaces"}, "there is nothing to serve: declare tools, or offer the agent")
	c.checkScopes()
	c.checkExcluded()
	c.checkModel()
	c.checkOpenID()
	for _, name := range Names(c.Backends) {
		c.checkBackend(c.BackendAt(name), name, c.Backends[name])
	}
	for _, name := range Names(c.Tools) {
		c.checkTool(At{"tools", name}, name, c.Tools[name])
	}
	for i, operation := range c.Operations {
		c.checkOperation(At{"operations", i}, i, operation)
	}
}

// checkFilled keeps a field that is there and empty from coming to mean the most open setting.
func (c *checker) checkFilled(at At, fields ...string) {
	for _, field := range fields {
		c.need(!c.blank(at.In(field)), at.In(field), "%s has no value; give it one, or take the line out", field)
	}
}

func (c *checker) checkScopes() {
	for _, name := range Names(c.Scopes) {
		scope, at := c.Scopes[name], At{"scopes", name}
		c.need(name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }), at, "%q cannot name a scope; use ASCII without spaces or quotes, such as orders:read", name)
		c.need(!strings.HasPrefix(name, "poppy:"), at, "scopes that start with poppy: are the protocol's; choose another name")
		if c.need(scope != nil && strings.TrimSpace(scope.Description) != "", at, "the scope %s needs a description, which the customer reads before granting it", name) {
			c.need(slices.Contains([]string{"", pap.ChangesNone, pap.ChangesReversible, pap.ChangesIrreversible}, scope.Changes), at.In("changes"), "changes is none, reversible or irreversible")
		}
	}
}

func (c *checker) checkExcluded() {
	for i, task := range c.ExcludedTasks {
		at := At{"excluded_tasks", i}
		c.need(strings.TrimSpace(task.Task) != "", at, "an excluded task needs task:, which says what the company does not do here")
		_, err := pap.ParsePage(task.URL)
		c.need(task.URL == "" || err == nil, at.In("url"), "url must be the HTTPS address of a page")
	}
}

func (c *checker) checkModel() {
	m, at := c.Model, At{"model"}
	if m == nil {
		return
	}
	c.need(slices.Contains(provider.APIs(), m.API), at.In("api"), "the model's api is one of %s", strings.Join(provider.APIs(), ", "))
	c.need(m.Model != "", at.In("model"), "the model needs model:, its ID at the provider")
	if c.need(m.Context > 0, at.In("context"), "the model needs context:, its size in tokens") {
		c.need(m.MaxOutput < m.Context, at.In("max_output"), "max_output must be less than context")
	}
	c.checkAddress(at.In("url"), m.URL)
	c.checkVariable(at.In("key_env"), m.KeyEnv)
}

func (c *checker) checkOpenID() {
	o, at := c.OpenID, At{"openid"}
	if o == nil {
		return
	}
	_, err := pap.ParseURL(o.Issuer)
	c.need(err == nil, at.In("issuer"), "openid needs issuer:, the provider's HTTPS URL")
	c.need(o.ClientID != "", at.In("client_id"), "openid needs client_id:, which the provider gave you")
	c.need(len(c.Scopes) > 0, at, "nobody signs in at a company with no scopes; declare one")
	c.checkVariable(at.In("secret_env"), o.SecretEnv)
}

// checkAddress is for a server that gets customers' data, and perhaps a key.
func (c *checker) checkAddress(at At, address string) {
	u, err := url.Parse(address)
	if c.need(err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http") && u.User == nil && !strings.ContainsAny(address, "?#"), at,
		"%s must be an address that starts with https://, with no password or query", at[len(at)-1]) {
		c.need(u.Scheme == "https" || provider.Nearby(u.Hostname()), at, "customers' data would cross the internet unencrypted to %s; use https://", u.Host)
	}
}

// checkVariable does not quote the name, which may be the key itself.
func (c *checker) checkVariable(at At, name string) {
	c.need(strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && !strings.HasPrefix(name, "SATCHEL_"), at,
		"this takes the name of an environment variable in capitals, such as SHOP_KEY, and none of satchel's own; never put a key itself here")
}
