// Package provider keeps the owner's model profiles, and connects to the active one.
package provider

import (
	"cmp"
	"log/slog"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/anthropic"
	"github.com/satchel/satchel/internal/model/openai"
	"github.com/satchel/satchel/internal/model/responses"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/problem"
)

func adapters() map[string]model.Adapter {
	return map[string]model.Adapter{
		"anthropic": anthropic.Adapter(),
		"openai":    openai.Adapter(),
		"responses": responses.Adapter(),
	}
}

// APIs returns the names of the APIs that satchel speaks.
func APIs() []string { return slices.Sorted(maps.Keys(adapters())) }

// Models is the models of one Memory.
type Models struct {
	preferences *preferences.File
	broker      *broker.Broker
	log         *slog.Logger

	mu        sync.Mutex
	connected map[string]*model.Model
}

// Open connects to nothing yet.
func Open(p *preferences.File, b *broker.Broker, log *slog.Logger) *Models {
	return &Models{preferences: p, broker: b, log: log, connected: map[string]*model.Model{}}
}

// Entry is a profile in a listing.
type Entry struct {
	Name string `json:"name"`
	model.Profile
	Active bool `json:"active"`
}

// List returns the profiles by name, and with them an error if the file names one that is not there.
func (m *Models) List() ([]Entry, error) {
	p, err := m.preferences.Get()
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(p.Models)) {
		entries = append(entries, Entry{Name: name, Profile: p.Models[name], Active: name == p.Model})
	}
	return entries, cmp.Or(err, misnamed(p))
}

// misnamed finds a name that the owner mistyped in the file. A fallback would
// otherwise be first needed when it is too late to mend it.
func misnamed(p preferences.Preferences) error {
	for _, field := range [][2]string{{"model", p.Model}, {"the active model's fallback", p.Models[p.Model].Fallback}} {
		if _, ok := p.Models[field[1]]; field[1] != "" && !ok {
			return problem.New(problem.NotConfigured, "%s in preferences.yaml is %q, which is not one of your models; correct it", field[0], field[1])
		}
	}
	return nil
}

// Add saves a profile, in place of any of that name, and seals its key. The
// first one becomes the active one.
func (m *Models) Add(name string, profile model.Profile, key string) (Entry, error) {
	if err := id.CheckName("a model", name); err != nil {
		return Entry{}, err
	}
	if profile.Secret = ""; key != "" {
		// A new name each time, so that a failure below leaves the old profile working.
		profile.Secret = "model-" + id.New(name)
	}
	if err := check(profile); err != nil {
		return Entry{}, problem.New(problem.Invalid, "%s", err.Error())
	}
	// Whatever can refuse it comes first, so that no key is left in the vault for nothing.
	p, err := m.preferences.Get()
	if err != nil {
		return Entry{}, err
	}
	if _, ok := p.Models[profile.Fallback]; profile.Fallback != "" && (!ok || profile.Fallback == name) {
		return Entry{}, problem.New(problem.Invalid, "the fallback %q must be another of your models; add it first", profile.Fallback)
	}
	if key != "" {
		if err := m.broker.StoreKey(profile.Secret, profile.URL, key); err != nil {
			return Entry{}, err
		}
	}
	entry := Entry{Name: name, Profile: profile}
	err = m.change(name, func(p *preferences.Preferences) error {
		if p.Models[name] = profile; p.Model == "" {
			p.Model = name
		}
		entry.Active = p.Model == name
		return nil
	})
	return entry, err
}

// Use makes a profile the active one, from the next message on.
func (m *Models) Use(name string) error {
	return m.preferences.Update(func(p *preferences.Preferences) error {
		if _, ok := p.Models[name]; !ok {
			return unknown(name)
		}
		p.Model = name
		return nil
	})
}

// Remove deletes a profile and its key. No other becomes active by itself,
// since that would send conversations somewhere that the owner did not choose.
func (m *Models) Remove(name string) error {
	return m.change(name, func(p *preferences.Preferences) error {
		if _, ok := p.Models[name]; !ok {
			return unknown(name)
		}
		for other, profile := range p.Models {
			if profile.Fallback == name && other != name {
				return problem.New(problem.Conflict, "%s falls back to %s; first take that line out of preferences.yaml", other, name)
			}
		}
		if delete(p.Models, name); p.Model == name {
			p.Model = ""
		}
		return nil
	})
}

// change replaces or removes a profile, and then forgets its old key unless another uses it.
func (m *Models) change(name string, change func(*preferences.Preferences) error) error {
	var old string
	err := m.preferences.Update(func(p *preferences.Preferences) error {
		old = p.Models[name].Secret
		err := change(p)
		for _, other := range p.Models {
			if other.Secret == old {
				old = ""
			}
		}
		return err
	})
	if err != nil || !strings.HasPrefix(old, "model-") || strings.Contains(old, "/") {
		return err
	}
	return m.broker.Forget(old)
}

func unknown(name string) error {
	return problem.New(problem.NotFound, "there is no model %q; `satchel model list` shows those that you have", name)
}

// Active connects to the model that the preferences name now.
func (m *Models) Active() (*model.Model, error) {
	p, err := m.preferences.Get()
	switch err = cmp.Or(err, misnamed(p)); {
	case err != nil:
		return nil, err
	case len(p.Models) == 0:
		return nil, problem.New(problem.NotConfigured, "no model is set up; add one with `satchel model add`")
	case p.Model == "":
		return nil, problem.New(problem.NotConfigured, "none of your models is the active one; choose it with `satchel model use NAME`")
	}
	return m.connect(p.Model, p.Models[p.Model])
}

// Named connects to a model.
func (m *Models) Named(name string) (*model.Model, error) {
	p, err := m.preferences.Get()
	if err != nil {
		return nil, err
	}
	profile, ok := p.Models[name]
	if !ok {
		return nil, unknown(name)
	}
	return m.connect(name, profile)
}

func (m *Models) connect(name string, profile model.Profile) (*model.Model, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.connected[name]; known != nil && known.Profile == profile {
		return known, nil
	}
	if err := check(profile); err != nil {
		return nil, problem.New(problem.From(err).Code, "the model %q in preferences.yaml cannot be used: %w", name, err)
	}
	adapter := adapters()[profile.API]
	transport, err := m.broker.Transport(broker.Service{URL: profile.URL, Secret: profile.Secret, Header: adapter.KeyHeader, Prefix: adapter.KeyPrefix})
	if err != nil {
		return nil, problem.New(problem.From(err).Code, "the model %q cannot be used: %w; add it again with `satchel model add`", name, err)
	}
	connected := &model.Model{Name: name, Profile: profile, Adapter: adapter, Transport: transport, Redact: m.broker.Redact, Log: m.log}
	if profile.Fallback != "" {
		connected.Next = func() (*model.Model, error) { return m.Named(profile.Fallback) }
	}
	m.connected[name] = connected
	return connected, nil
}

// Connect connects to a model that is no Memory's. Its Secret names a variable of the environment.
func Connect(name string, profile model.Profile, b *broker.Broker, log *slog.Logger) (*model.Model, error) {
	if err := check(profile); err != nil {
		return nil, err
	}
	adapter := adapters()[profile.API]
	transport, err := b.Transport(broker.Service{URL: profile.URL, Variable: profile.Secret, Header: adapter.KeyHeader, Prefix: adapter.KeyPrefix})
	return &model.Model{Name: name, Profile: profile, Adapter: adapter, Transport: transport, Redact: b.Redact, Log: log}, err
}

func check(p model.Profile) error {
	u, err := url.Parse(p.URL)
	switch _, known := adapters()[p.API]; {
	case !known:
		return problem.New(problem.NotConfigured, "the API %q is not one that satchel speaks; use one of %s", p.API, strings.Join(APIs(), ", "))
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return problem.New(problem.NotConfigured, "the URL must start with http:// or https://, such as http://localhost:11434/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return problem.New(problem.NotConfigured, "the URL may not hold a password or a query, since it is stored in the clear; give a key with --key-env or --key-stdin")
	case u.Scheme == "http" && p.Secret != "" && !Nearby(u.Hostname()):
		return problem.New(problem.NotConfigured, "a key would cross the internet unencrypted to %s; use https://", u.Host)
	case p.Model == "":
		return problem.New(problem.NotConfigured, "the model's ID is missing; give it with --model")
	case p.Context <= 0:
		return problem.New(problem.ContextLimitUnknown, "the model's context size is missing; give it in tokens with --context")
	case p.MaxOutput < 0 || p.MaxOutput >= p.Context:
		return problem.New(problem.NotConfigured, "the most tokens in a reply (--max-output) must be fewer than the context's %d", p.Context)
	case slices.ContainsFunc([]string{"/chat/completions", "/responses", "/messages"}, func(end string) bool { return strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), end) }):
		return problem.New(problem.NotConfigured, "the URL must be the API's base, which usually ends in /v1; leave out what follows that")
	}
	if err := p.Prices.Check(); err != nil {
		return problem.New(problem.NotConfigured, "%w", err)
	}
	return nil
}

// Nearby reports whether a host is on this machine or the owner's own network.
func Nearby(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(ip)
	}
	return !strings.Contains(host, ".") || slices.ContainsFunc([]string{".local", ".localhost", ".internal", ".lan", ".home.arpa"}, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}
