// Package web gives agents two tools: one that fetches a page as readable text,
// and one that searches through SearXNG. Both are off until the owner turns
// them on.
package web

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	name         = "web"
	settingsFile = "protected/web.json"
)

// Config is what Web works with.
type Config struct {
	Memory  *memory.Memory
	Broker  *broker.Broker
	Auth    *auth.Auth
	Actions *action.Actions
	Log     *slog.Logger
}

// Settings is what the owner has turned on. A tool that is off is nil.
type Settings struct {
	Fetch  *Fetch  `json:"fetch,omitzero"`
	Search *Search `json:"search,omitzero"`
}

// Fetch is the settings of the page fetcher.
type Fetch struct {
	// AllowPrivate lists each HOST or HOST:PORT that the address guard is lifted for.
	AllowPrivate []string `json:"allow_private"`
}

// Search is the search provider that the owner accepted.
type Search struct {
	// URL is the address of a SearXNG instance.
	URL string `json:"url"`
}

// Web is the web tools of one Memory.
type Web struct {
	Config
	given given

	mu       sync.Mutex
	settings Settings
	damage   error
}

// Open registers the tools that are on, and dials nothing.
func Open(config Config) *Web {
	w := &Web{Config: config, given: given{memory: config.Memory, log: config.Log}}
	if err := w.Auth.ReadRecord(settingsFile, &w.settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.settings, w.damage = Settings{}, problem.New(problem.Damaged, "%w; `satchel web off` removes it", err)
	}
	if w.registered() {
		w.register()
	}
	return w
}

// registered reports whether the source's name is taken by these tools, and not free for a server of the owner's.
func (w *Web) registered() bool { return w.settings != Settings{} || w.damage != nil }

func (w *Web) register() {
	var tools []*tool.Tool
	var about []string
	if s := w.settings.Search; s != nil {
		tools, about = append(tools, w.searchTool(*s)), append(about, "search")
	}
	if f := w.settings.Fetch; f != nil {
		tools, about = append(tools, newFetcher(*f, w.Broker, &w.given).tool()), append(about, "read")
	}
	damage := w.damage
	w.Actions.Set(tool.Source{
		ID: name, Kind: name, About: strings.Join(about, " and ") + " web pages.",
		Tools: func(context.Context) ([]*tool.Tool, error) { return tools, damage },
	})
}

// Settings returns what is on.
func (w *Web) Settings() (Settings, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.settings, w.damage
}

// SetFetch turns the fetcher on, in place of its earlier settings.
func (w *Web) SetFetch(f Fetch, by string) (Settings, error) {
	hosts := make([]string, len(f.AllowPrivate))
	for i, host := range f.AllowPrivate {
		u, err := parseURL(host)
		if err != nil || u.Path != "/" || u.RawQuery != "" || strings.Contains(host, "*") {
			return Settings{}, problem.New(problem.Invalid, "%q is not one host; write it as nas.lan or 192.168.1.5:8080", host)
		}
		hosts[i] = u.Host
	}
	slices.Sort(hosts)
	return w.change(by, func(s *Settings) { s.Fetch = &Fetch{AllowPrivate: slices.Compact(hosts)} })
}

// SetSearch turns search on, once the provider has answered a query.
func (w *Web) SetSearch(ctx context.Context, s Search, by string) (Settings, error) {
	u, err := parseURL(s.URL)
	if err != nil {
		return Settings{}, problem.New(problem.Invalid, "%w; give the instance's address, such as http://localhost:8888", err)
	}
	// People paste the address of a page of results.
	u.Path, u.RawPath, u.RawQuery = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/search"), "", ""
	s.URL = u.String()
	if _, err := w.provider(s).query(ctx, searchArguments{Query: "weather"}); err != nil {
		return Settings{}, problem.New(problem.Tool, "search was not turned on: %w", err)
	}
	return w.change(by, func(settings *Settings) { settings.Search = &s })
}

// TurnOff turns "fetch" or "search" off, or with "" both.
func (w *Web) TurnOff(which, by string) (Settings, error) {
	if which != "" && which != "fetch" && which != "search" {
		return Settings{}, problem.New(problem.Invalid, "there is no web tool %q; there are fetch and search", which)
	}
	return w.change(by, func(s *Settings) {
		if which != "search" {
			s.Fetch = nil
		}
		if which != "fetch" {
			s.Search = nil
		}
	})
}

func (w *Web) change(by string, edit func(*Settings)) (Settings, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.settings
	edit(&next)
	var err error
	switch {
	case next != Settings{}:
		if err = w.admit(by); err == nil {
			err = w.Auth.WriteRecord(settingsFile, next)
		}
	case w.registered():
		if err = w.Auth.Disown(by, name); err == nil { // its flows name hosts, which no later source inherits
			err = w.Auth.RemoveRecord(settingsFile)
		}
	default:
		return next, nil
	}
	if err != nil {
		return Settings{}, err
	}
	if w.settings, w.damage = next, nil; w.registered() {
		w.register()
	} else {
		w.Actions.Remove(name)
	}
	return next, nil
}

// admit takes the source's name and lets the default agent read, when the
// first tool is turned on. Later changes leave the owner's grants as they are.
func (w *Web) admit(by string) error {
	if w.registered() {
		return w.damage
	}
	if err := w.Actions.CanAdd(name); err != nil {
		return problem.New(problem.Conflict, "something that you added already has tools named web_…; add it again under another name first")
	}
	assistant, err := w.Auth.Named(agent.Default)
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.Auth.Grant(assistant.ID, by, auth.Allowing("external:"+name, string(tool.Read))...)
}
