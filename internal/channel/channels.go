package channel

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
)

// pairingTime is how long a pairing code is good for.
const pairingTime = 10 * time.Minute

func recordFile(name string) string { return "protected/channels/" + name + ".json" }
func stateFile(name string) string  { return "protected/channels/state/" + name + ".json" }
func secretOf(name string) string   { return "channel-" + name }

// Config is what Channels works with.
type Config struct {
	Memory *memory.Memory
	Home   memory.Home
	Broker *broker.Broker
	Auth   *auth.Auth
	Log    *slog.Logger
	// Services are the messengers, by the name of their channel.
	Services map[string]Service
	// Rules are those that a channel's identity starts with.
	Rules func() []auth.Rule
	// Changed is the inbox's.
	Changed func() <-chan struct{}
	// Card returns all that the owner must see of an approval.
	Card func(*inbox.Approval) []Field
}

// Channels is the channels of one Memory.
type Channels struct {
	Config

	mu sync.Mutex
	// start runs a session. It is nil unless this process is a server.
	start    func(record) *session
	sessions map[string]*session
}

// record is a channel as protected/ holds it.
type record struct {
	Name    string    `json:"name"`
	URL     string    `json:"url"`
	Bot     string    `json:"bot"`
	ActorID string    `json:"actor_id"`
	AddedAt time.Time `json:"added_at"`
	// It has either the hash of a pairing code, or its owner.
	Code      []byte `json:"code_sha256,omitempty"`
	Chat      string `json:"chat,omitzero"`
	Owner     string `json:"owner,omitzero"`
	OwnerName string `json:"owner_name,omitzero"`
}

// Status is a channel as the owner sees it.
type Status struct {
	Name string `json:"name"`
	Bot  string `json:"bot"`
	// State is pairing, paired, expired (the code went unused) or damaged.
	State string `json:"state"`
	// Owner is the name that the paired account gives itself.
	Owner string `json:"owner,omitzero"`
	// Listening says that a server is receiving its messages.
	Listening bool   `json:"listening"`
	Problem   string `json:"problem,omitzero"`
	// Code and Invitation are there only in the answer that made it.
	Code       string `json:"code,omitzero"`
	Invitation string `json:"invitation,omitzero"`
}

// The states of a channel.
const (
	Pairing = "pairing"
	Paired  = "paired"
	Expired = "expired"
	Damaged = "damaged"
)

func (r record) state() string {
	switch {
	case r.Owner != "":
		return Paired
	case time.Since(r.AddedAt) < pairingTime:
		return Pairing
	}
	return Expired
}

func hashOf(code string) []byte {
	sum := sha256.Sum256([]byte(strings.ToUpper(code)))
	return sum[:]
}

func (c *Channels) names() []string { return slices.Sorted(maps.Keys(c.Services)) }

func (c *Channels) read(name string) (r record, err error) {
	if _, known := c.Services[name]; !known {
		return r, problem.New(problem.Invalid, "there is no channel %q; the channels are: %s", name, strings.Join(c.names(), ", "))
	}
	if err = c.Auth.ReadRecord(recordFile(name), &r); errors.Is(err, fs.ErrNotExist) {
		err = problem.New(problem.NotFound, "%s has not been set up; run `satchel channel add %[1]s`", name)
	}
	r.Name = name
	return r, err
}

func (c *Channels) connect(r record) (Link, error) {
	service := c.Services[r.Name]
	transport, err := c.Broker.Transport(broker.Service{URL: r.URL, Secret: secretOf(r.Name), Header: service.Header, Prefix: service.Prefix})
	return service.Connect(transport, r.URL), err
}

// usable refuses while the Memory is paused or not live, or the channel's client is paused or revoked.
func (c *Channels) usable(r record) error {
	d, err := c.Auth.Check(auth.Request{ActorID: r.ActorID, Resources: []string{"tool:channel"}, Actions: []string{"send"}, Free: true})
	if err == nil && !d.Allowed {
		err = cmp.Or(c.Auth.Active(r.ActorID), error(problem.New(problem.NotPermitted, "everything is paused; `satchel resume` ends that")))
	}
	return cmp.Or(c.Home.Check(), err)
}

// Run receives on every channel until ctx ends. gateway gives the way to the Gateway as an actor.
func (c *Channels) Run(ctx context.Context, gateway func(actorID string) http.RoundTripper) {
	c.mu.Lock()
	c.sessions = map[string]*session{}
	c.start = func(r record) *session { return c.startSession(ctx, r, gateway(r.ActorID)) }
	for name := range c.Services {
		if r, err := c.read(name); err == nil { // List says why not
			c.sessions[name] = c.start(r)
		}
	}
	c.mu.Unlock()
	<-ctx.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.sessions {
		c.stop(name)
	}
	c.start = nil
}

func (c *Channels) stop(name string) {
	if s := c.sessions[name]; s != nil {
		s.cancel()
		s.running.Wait()
		delete(c.sessions, name)
	}
}

// Add checks a bot's token and stores it, and makes a code for the owner to send to the bot.
// url is "" for the messenger's own.
func (c *Channels) Add(ctx context.Context, name, url, token, by string) (status Status, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, err := c.read(name)
	switch {
	case err == nil && earlier.state() == Paired:
		return status, problem.New(problem.Conflict, "%s is paired already; `satchel channel remove %[1]s` removes it", name)
	case err == nil:
		err = c.erase(earlier, by)
	case problem.Is(err, problem.NotFound):
		err = nil
	}
	code := rand.Text()[:12] // 60 bits, which nobody can guess through a messenger in ten minutes
	r := record{Name: name, URL: strings.TrimRight(cmp.Or(url, c.Services[name].URL), "/"), Code: hashOf(code), AddedAt: time.Now().UTC()}
	if err := cmp.Or(err, connection.CheckURL(r.URL, false), c.Home.Check()); err != nil {
		return status, err
	}
	if token == "" {
		return status, problem.New(problem.Invalid, "the bot's token is missing; give it with --key-stdin or --key-env")
	}
	how, err := c.enroll(ctx, &r, token, code, by)
	if err != nil {
		return status, errors.Join(err, c.erase(r, by))
	}
	if c.start != nil {
		c.sessions[name] = c.start(r)
	}
	return Status{Name: name, Bot: r.Bot, State: Pairing, Listening: c.start != nil, Code: code, Invitation: how}, nil
}

func (c *Channels) enroll(ctx context.Context, r *record, token, code, by string) (how string, err error) {
	if err := c.Broker.StoreKey(secretOf(r.Name), r.URL, token); err != nil {
		return "", err
	}
	link, err := c.connect(*r)
	if err != nil {
		return "", err
	}
	if r.Bot, how, err = link.Invite(ctx, code); err != nil {
		return "", c.explain(err)
	}
	actor, err := c.Auth.Add(auth.Client, r.Name, by, c.Rules())
	if r.ActorID = actor.ID; problem.Is(err, problem.Conflict) {
		return "", problem.New(problem.Conflict, "a client or agent is named %s, which is the name that this channel needs; revoke it first", r.Name)
	}
	if err != nil {
		return "", err
	}
	return how, c.Auth.WriteRecord(recordFile(r.Name), r)
}

// explain takes any secret out of an error from the messenger.
func (c *Channels) explain(err error) error {
	return problem.New(problem.Tool, "%s", c.Broker.Redact(err.Error()))
}

// Remove stops a channel, revokes its client and forgets its token.
func (c *Channels) Remove(name, by string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.read(name)
	if problem.Is(err, problem.NotFound) || problem.Is(err, problem.Invalid) {
		return err
	}
	if actor, _ := c.Auth.Named(name); err != nil && actor.Type == auth.Client { // a damaged record goes too
		r.ActorID = actor.ID
	}
	return c.erase(r, by)
}

func (c *Channels) erase(r record, by string) (err error) {
	c.stop(r.Name)
	if r.ActorID != "" {
		if err = c.Auth.SetStatus(r.ActorID, auth.Revoked, by); problem.Is(err, problem.NotFound) {
			err = nil // the owner has revoked it already
		}
	}
	return errors.Join(err, c.Auth.RemoveRecord(recordFile(r.Name)), c.Memory.Remove(stateFile(r.Name)), c.Broker.Forget(secretOf(r.Name)))
}

// List returns the channels that have been added. It dials nothing.
func (c *Channels) List() (all []Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.names() {
		r, err := c.read(name)
		if problem.Is(err, problem.NotFound) {
			continue
		}
		status, s := Status{Name: name, Bot: r.Bot, State: Damaged}, c.sessions[name]
		if err == nil {
			status.State, status.Owner, err = r.state(), r.OwnerName, c.usable(r)
		}
		if err == nil && s != nil {
			err = s.lastFailure()
		}
		if status.Listening = err == nil && s != nil && status.State != Expired; err != nil {
			status.Problem = err.Error()
		}
		all = append(all, status)
	}
	return all
}

func (c *Channels) paired(name string) (record, error) {
	r, err := c.read(name)
	if err == nil && r.state() != Paired {
		err = problem.New(problem.NotConfigured, "%s is not paired with you yet; run `satchel channel add %[1]s`", name)
	}
	return r, err
}

// Check refuses a name that is not that of a paired channel.
func (c *Channels) Check(name string) error {
	_, err := c.paired(name)
	return err
}

// Deliver sends text to the owner, and can reach nobody else. It works in any process.
func (c *Channels) Deliver(ctx context.Context, name, text string) error {
	r, err := c.paired(name)
	if err == nil {
		err = c.usable(r)
	}
	if err != nil {
		return err
	}
	link, err := c.connect(r)
	if err == nil {
		if err = sendText(ctx, link, r.Chat, text); err != nil {
			err = c.explain(err)
		}
	}
	return err
}
