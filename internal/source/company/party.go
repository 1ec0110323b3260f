package company

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// party is a company as the protocol counts them: all the domains that have one
// identifier. They share the owner's User ID and accounts, and one Retry-After.
type party struct {
	manners   *client.Manners
	transport func() (*http.Transport, error)

	mu    sync.Mutex
	seats map[seat]*kept
	// signingIn counts the sign-ins under way for each label.
	signingIn map[string]int
	// skew is how far the company's clock was last found to be ahead of ours; 0 if it is near.
	skew time.Duration
}

// seat is one account at one domain. The label "" is never signed in.
type seat struct{ clientID, domain, label string }

// kept is what a seat keeps between calls.
type kept struct {
	client *client.Client
	// key and operator are what the client signs with. The party's mu guards them.
	key      *pap.Key
	operator bool

	mu       sync.Mutex
	services map[[2]string]*client.Service
	servers  map[string]*mcp.Server
}

func (c *company) sameParty(other *company) bool { return other.identifier == c.identifier }

// domains returns the connections to this company, itself among them.
func (c *company) domains() []*company {
	return slices.DeleteFunc(c.all(), func(other *company) bool { return !c.sameParty(other) })
}

// heldFile carries a Retry-After to the next process.
func (c *company) heldFile() string { return "cache/held/" + digest(c.identifier) }

func (c *company) party() *party {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.parties[c.identifier]; p != nil {
		return p
	}
	p := &party{seats: map[seat]*kept{}, signingIn: map[string]int{}}
	p.transport = sync.OnceValues(func() (*http.Transport, error) { return c.Broker.Guarded(c.record().AllowPrivate) })
	p.manners = &client.Manners{
		Conversations: math.MaxInt, // maxOpen counts those of earlier processes too
		OnHold: func(until time.Time) {
			c.Log.Warn("company.held", "company", c.name, "until", until, "error", c.Memory.WriteJSON(c.heldFile(), until))
		},
		OnClock: func(offset time.Duration) {
			p.mu.Lock()
			p.skew = offset
			p.mu.Unlock()
			c.Log.Warn("company.clock_differs", "company", c.name, "seconds", int(offset.Seconds()))
			c.notifyOnce("This machine's clock differs from that of "+c.domain, clockAdvice(offset))
		},
	}
	var until time.Time
	if c.Memory.ReadJSON(c.heldFile(), &until) == nil {
		p.manners.Hold(until)
	}
	c.parties[c.identifier] = p
	return p
}

func clockAdvice(offset time.Duration) string {
	return fmt.Sprintf(" by %s. Companies refuse requests that are a minute off, so set the clock, or turn on network time.", offset.Abs().Round(time.Second))
}

// drop forgets some seats, and ends their sessions with MCP servers.
func (p *party) drop(match func(seat) bool) {
	var dropped []*kept
	p.mu.Lock()
	maps.DeleteFunc(p.seats, func(at seat, k *kept) bool {
		if match(at) {
			dropped = append(dropped, k)
		}
		return match(at)
	})
	p.mu.Unlock()
	for _, k := range dropped {
		k.hangUp()
	}
}

// restart makes a label's MCP servers start anew, since they may remember who was signed in.
func (p *party) restart(label string) {
	p.mu.Lock()
	seats := maps.Clone(p.seats)
	p.mu.Unlock()
	for at, k := range seats {
		if at.label == label {
			k.hangUp()
		}
	}
}

func (k *kept) hangUp() {
	k.mu.Lock()
	servers := k.servers
	k.servers = map[string]*mcp.Server{}
	k.mu.Unlock()
	for _, server := range servers {
		server.Close()
	}
}
