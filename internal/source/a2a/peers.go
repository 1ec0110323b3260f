// Package a2a makes outside agents into tools, over the Agent2Agent protocol,
// and holds the wire format that the Gateway also serves agents with.
//
// Each peer has a sealed record in protected/peers/, made from its card when the
// owner added it. The card is not read again, so a peer cannot later change
// what the model is told of it, or where its key goes.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
	"github.com/satchel/satchel/pap"
)

const dir = "protected/peers"

func recordFile(name string) string { return dir + "/" + name + ".json" }
func secretOf(name string) string   { return "peer-" + name }

// Origin is that of all that a peer says, whichever side called.
func Origin(name string) string { return "a2a:" + name }

// Config is what Peers works with.
type Config struct {
	Memory  *memory.Memory
	Home    memory.Home
	Broker  *broker.Broker
	Auth    *auth.Auth
	Inbox   *inbox.Inbox
	Actions *action.Actions
	// Reach refuses a peer that an agent's type puts out of its reach.
	Reach func(agentName, peerName string) error
}

// Peers is the outside agents that the owner has added.
type Peers struct {
	Config

	mu     sync.Mutex
	byName map[string]Peer
}

// Settings is what the owner says of a peer.
type Settings struct {
	Name string `json:"name"`
	// URL is that of its card, or the one that its card is under.
	URL string `json:"url"`
	// Endpoint, unless "", is where to call it, whatever its card says.
	Endpoint     string `json:"endpoint,omitzero"`
	AllowPrivate bool   `json:"allow_private,omitzero"`
}

// Peer is a peer as protected/ holds it.
type Peer struct {
	Settings
	Tenant string `json:"tenant,omitzero"`
	// About is what its card said, in brief.
	About   string    `json:"about"`
	HasKey  bool      `json:"has_key"`
	AddedAt time.Time `json:"added_at"`
	// Problem says why its record cannot be used.
	Problem string `json:"problem,omitzero"`
}

// Open registers each peer's tools, and dials nothing.
func Open(config Config) (*Peers, error) {
	s := &Peers{Config: config, byName: map[string]Peer{}}
	files, err := s.Memory.Names(dir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok && id.CheckName("", name) == nil {
			var p Peer
			if damage := s.Auth.ReadRecord(recordFile(name), &p); damage != nil {
				p = Peer{Problem: damage.Error()}
			}
			p.Name = name
			s.register(p)
		}
	}
	return s, err
}

func (s *Peers) register(p Peer) {
	s.byName[p.Name] = p
	s.Actions.Set(s.source(p))
}

// List returns the peers by name.
func (s *Peers) List() []Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b Peer) int { return strings.Compare(a.Name, b.Name) })
}

// Add reads a peer's card, and adds its tools. The default agent may then ask the owner to use them.
func (s *Peers) Add(ctx context.Context, settings Settings, key, by string) (p Peer, err error) {
	p = Peer{Settings: settings, HasKey: key != "", AddedAt: time.Now().UTC()}
	at := cmp.Or(p.Endpoint, p.URL)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(id.CheckName("a peer", p.Name), connection.CheckURL(p.URL, p.AllowPrivate), connection.CheckURL(at, p.AllowPrivate), s.Actions.CanAdd(p.Name), s.Home.Check()); err != nil {
		return p, err
	}
	if p.HasKey {
		err = s.Broker.StoreKey(secretOf(p.Name), at, key)
	}
	if err == nil {
		err = s.readCard(ctx, &p)
	}
	if err == nil {
		err = s.save(p, by)
	}
	if err != nil {
		return p, errors.Join(err, s.Broker.Forget(secretOf(p.Name)))
	}
	s.register(p)
	return p, nil
}

func (s *Peers) save(p Peer, by string) error {
	assistant, err := s.Auth.Named(agent.Default)
	if err == nil {
		err = s.Auth.Grant(assistant.ID, by, auth.Allowing("external:"+p.Name, "read", auth.Propose)...)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.audit("connection.added", p.Name, by), s.Auth.WriteRecord(recordFile(p.Name), p))
}

func (s *Peers) audit(event, name, by string) error {
	return s.Auth.Audit.Append(auth.Record{Event: event, ActorID: by, Action: "configure", Resource: "external:" + name, Result: auth.Completed})
}

// transport reaches one URL's server, with the peer's key if that is the server that the key is for.
func (s *Peers) transport(p Peer, at string) (http.RoundTripper, error) {
	service := broker.Service{URL: at, Header: "Authorization", Prefix: "Bearer "}
	if p.HasKey && sameServer(at, cmp.Or(p.Endpoint, p.URL)) {
		service.Secret = secretOf(p.Name)
	}
	return s.Broker.Transport(service)
}

func sameServer(a, b string) bool {
	x, errA := url.Parse(a)
	y, errB := url.Parse(b)
	return errA == nil && errB == nil && x.Scheme == y.Scheme && strings.EqualFold(x.Host, y.Host)
}

func (s *Peers) readCard(ctx context.Context, p *Peer) error {
	if !strings.HasSuffix(p.URL, ".json") {
		p.URL = strings.TrimRight(p.URL, "/") + CardPath
	}
	transport, err := s.transport(*p, p.URL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	var card Card
	body, err := exchange(ctx, transport, http.MethodGet, p.URL, nil, pap.MaxDocument)
	if err == nil && json.Unmarshal(body, &card) != nil {
		err = errors.New("it is not an agent card")
	}
	if err != nil {
		return problem.New(problem.Tool, "cannot read the card at %s: %s", p.URL, s.Broker.Redact(err.Error()))
	}
	i := slices.IndexFunc(card.Interfaces, func(i Interface) bool {
		return i.Binding == Binding && (i.Version == "1" || strings.HasPrefix(i.Version, "1."))
	})
	if i < 0 {
		return problem.New(problem.Tool, "the card at %s offers no JSON-RPC interface of A2A %s, which is the one that satchel speaks", p.URL, Version)
	}
	offered := card.Interfaces[i]
	if p.Endpoint == "" && !sameServer(offered.URL, p.URL) {
		return problem.New(problem.Tool, "that card sends its callers to another server, %s; if you trust that one, name it with --endpoint", plain.Brief(offered.URL, 200))
	}
	about := plain.Brief(card.Name, 80) + ": " + plain.Brief(card.Description, 400)
	for _, skill := range card.Skills[:min(len(card.Skills), 8)] {
		about += " Skill " + plain.Brief(skill.Name+": "+skill.Description, 120)
	}
	p.Endpoint, p.Tenant, p.About = cmp.Or(p.Endpoint, offered.URL), offered.Tenant, s.Broker.Redact(about)
	return connection.CheckURL(p.Endpoint, p.AllowPrivate)
}

// Remove removes a peer, with its key and the grants on it.
func (s *Peers) Remove(name, by string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.byName[name]; !ok {
		return problem.New(problem.NotFound, "no peer has been added as %q; `satchel peer list` shows them", name)
	}
	err := s.Auth.Disown(by, name, Origin(name))
	if err == nil { // or approving one later would send it to whatever has this name by then
		err = s.Inbox.CancelUnattended(name+" was removed", func(a *inbox.Approval) bool { return a.Destination == Origin(name) })
	}
	if err == nil {
		err = errors.Join(s.audit("connection.removed", name, by), s.Auth.RemoveRecord(recordFile(name)), s.Broker.Forget(secretOf(name)))
	}
	if err == nil {
		delete(s.byName, name)
		s.Actions.Remove(name)
	}
	return err
}
