package company

import (
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/satchel/satchel/pap"
)

const (
	// agentLifetime is how long keys are kept, and then what they verified. A
	// key that an agent has withdrawn works for at most twice that.
	agentLifetime = 5 * time.Minute
	// agentRetry bounds how often a failure or an unknown key makes us fetch again.
	agentRetry = 2 * time.Second
)

// agents caches what agents publish, and the delegations verified with it.
type agents struct {
	// registered are the only client_ids that are accepted, unless there are none.
	registered  []string
	transport   http.RoundTripper
	now         func() time.Time
	fetches     singleflight.Group
	published   *lru.Cache[string, *agent]
	delegations *lru.Cache[[sha256.Size]byte, verified]
}

type agent struct {
	domain    string
	metadata  pap.ClientMetadata
	keys      *pap.KeySet
	err       error
	fetchedAt time.Time
	triedAt   time.Time
}

type verified struct {
	delegation *pap.Delegation
	at         time.Time
}

func newAgents(transport http.RoundTripper, now func() time.Time) *agents {
	published, _ := lru.New[string, *agent](1024) // fails only for a size below one
	delegations, _ := lru.New[[sha256.Size]byte, verified](16384)
	return &agents{transport: transport, now: now, published: published, delegations: delegations}
}

func (a *agents) accepts(clientID string) bool {
	return len(a.registered) == 0 || slices.Contains(a.registered, clientID)
}

// get returns what an agent published at most maxAge ago.
func (a *agents) get(clientID string, maxAge time.Duration) *agent {
	if !a.accepts(clientID) {
		return &agent{err: errors.New("this company takes only the agents that it has registered")}
	}
	known, ok := a.published.Get(clientID)
	younger := func(age time.Duration) bool { return ok && known.err == nil && a.now().Sub(known.fetchedAt) < age }
	if younger(maxAge) || ok && a.now().Sub(known.triedAt) < agentRetry && (known.err != nil || younger(agentLifetime)) {
		return known
	}
	fetched, _, _ := a.fetches.Do(clientID, func() (any, error) {
		// Several requests may be waiting, so it outlives any one of them.
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		metadata, keys, err := pap.FetchIdentity(ctx, a.transport, clientID)
		if _, dialing := errors.AsType[*net.OpError](err); dialing { // its addresses would tell outsiders about our network
			err = errors.New("the agent's identity cannot be reached at a public address on port 443")
		}
		found := &agent{domain: registeredDomain(clientID), keys: keys, err: err, fetchedAt: a.now()}
		if err == nil {
			found.metadata = *metadata
		} else if younger(agentLifetime) { // anyone can cause a fetch, and its failure must not lock the agent out
			*found = *known
		}
		found.triedAt = a.now()
		a.published.Add(clientID, found)
		return found, nil
	})
	return fetched.(*agent)
}

// domain is registeredDomain, without its cost on every request.
func (a *agents) domain(clientID string) string {
	if known, ok := a.published.Peek(clientID); ok {
		return known.domain
	}
	return registeredDomain(clientID)
}

// findKeys is a pap.KeyFinder.
func (a *agents) findKeys(clientID, keyID string) ([]crypto.PublicKey, error) {
	var keys []crypto.PublicKey
	for _, maxAge := range []time.Duration{agentLifetime, agentRetry} { // the agent may have added the key since
		known := a.get(clientID, maxAge)
		if known.err != nil {
			return nil, known.err
		}
		for _, key := range known.keys.Find(keyID) {
			keys = append(keys, key.Key)
		}
		if len(keys) > 0 {
			break
		}
	}
	return keys[:min(len(keys), 8)], nil // each costs a verification
}

func (a *agents) delegation(token string) (*pap.Delegation, error) {
	now, key := a.now(), sha256.Sum256([]byte(token)) // so that its length costs no memory
	if known, ok := a.delegations.Get(key); ok && now.Sub(known.at) < agentLifetime {
		return known.delegation, nil
	}
	d, err := pap.VerifyDelegation(token, a.findKeys, now)
	if err == nil {
		a.delegations.Add(key, verified{delegation: d, at: now})
	}
	return d, err
}
