package company

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

const identityFile = "protected/client-identity.json"

// Where the Gateway serves the identity, and takes the answers of Direct Sign-In.
const (
	ServedPath   = "/agent.json"
	CallbackPath = "/companies/callback"
)

// Identity is who the owner's agent is to every company.
type Identity struct {
	ClientID string `json:"client_id"`
	Name     string `json:"client_name"`
	// Served says that the Gateway is at the origin of ClientID, and publishes it.
	Served bool `json:"served,omitzero"`
}

// callback is where a Direct Sign-In comes back to; "" is this machine's loopback.
func (i Identity) callback() string {
	if !i.Served {
		return ""
	}
	return strings.TrimSuffix(i.ClientID, ServedPath) + CallbackPath
}

// Published is the two documents that must be hosted.
type Published struct {
	Metadata *pap.ClientMetadata `json:"metadata"`
	Keys     *pap.KeySet         `json:"jwks"`
	Served   bool                `json:"served,omitzero"`
	// NextKey is the ID of the key that a rotation has begun to bring in.
	NextKey string `json:"next_key,omitzero"`
}

// self is what this process knows of the agent's identity.
type self struct {
	// mu is never held while anything is fetched.
	mu        sync.Mutex
	key, next *pap.Key
	found     finding
	// rotating is held throughout a step of a rotation.
	rotating sync.Mutex
}

func (s *Companies) identity() (identity Identity, err error) {
	if err = s.Memory.ReadJSON(identityFile, &identity); problem.Is(err, problem.NotFound) {
		err = problem.New(problem.NotConfigured, "companies need to know who your agent is: run `satchel identity set https://YOUR-SITE/agent.json`, "+
			"and host there what `satchel identity export DIR` writes. With no site of your own, `satchel identity guide` shows how to get one for nothing")
	}
	return identity, err
}

// SetIdentity records where the identity is, or will be, published. It fetches nothing.
func (s *Companies) SetIdentity(identity Identity) (Published, error) {
	u, err := pap.ParseClientID(identity.ClientID)
	switch {
	case err != nil:
		return Published{}, problem.New(problem.Invalid, "%w; give the address that agent.json will have, such as https://you.example/agent.json", err)
	case u.RawQuery != "" || strings.HasSuffix(u.Path, "/") || strings.HasSuffix(u.Path, "/jwks.json"):
		return Published{}, problem.New(problem.Invalid, "%s must end in the name of a file other than jwks.json, such as /agent.json", identity.ClientID)
	case identity.Served && u.EscapedPath() != ServedPath:
		return Published{}, problem.New(problem.Invalid, "the Gateway serves the identity at %s, so give %s", ServedPath, u.ResolveReference(&url.URL{Path: ServedPath}))
	}
	earlier, _ := s.identity() // there may be none
	identity.Name = cmp.Or(identity.Name, earlier.Name, "satchel")
	if err := s.Memory.WriteJSON(identityFile, identity); err != nil {
		return Published{}, err
	}
	return s.Published()
}

// signer returns the identity with its keys.
func (s *Companies) signer() (signer pap.Identity, served bool, err error) {
	identity, err := s.identity()
	if err != nil {
		return signer, false, err
	}
	s.self.mu.Lock()
	defer s.self.mu.Unlock()
	if s.self.key == nil {
		key, next, err := s.Broker.IdentityKeys()
		if err != nil {
			return signer, false, err
		}
		s.self.key, s.self.next = key, next
	}
	signer = pap.Identity{ClientID: identity.ClientID, Name: identity.Name, Key: s.self.key}
	if s.self.next != nil {
		signer.Standby = []*pap.Key{s.self.next}
	}
	if identity.Served {
		signer.RedirectURIs = []string{identity.callback()}
	}
	return signer, identity.Served, nil
}

// Published returns the documents to host. They hold only public keys.
func (s *Companies) Published() (p Published, err error) {
	signer, served, err := s.signer()
	if err != nil {
		return p, err
	}
	if p.Served = served; len(signer.Standby) > 0 {
		p.NextKey = signer.Standby[0].ID
	}
	p.Metadata, p.Keys, err = signer.Documents()
	return p, err
}

// Served returns the handler of the two documents, or nil unless the owner chose that the Gateway serves them.
func (s *Companies) Served() http.Handler {
	if identity, err := s.identity(); err != nil || !identity.Served {
		return nil
	}
	signer, _, err := s.signer()
	if err != nil {
		return nil
	}
	handler, _ := signer.Handler() // SetIdentity has checked what could fail
	return handler
}

// Rotate takes the next step in replacing the agent's key. The first makes a
// key to publish beside the present one. The second, once it is published,
// signs with it and forgets the old. No sign-in is lost.
func (s *Companies) Rotate(ctx context.Context, by string) (Published, error) {
	s.self.rotating.Lock()
	defer s.self.rotating.Unlock()
	signer, served, err := s.signer()
	if err = cmp.Or(err, s.Home.Check()); err != nil { // the live copy would go on with a key that is then withdrawn
		return Published{}, err
	}
	step := s.Broker.BeginRotation
	if len(signer.Standby) > 0 {
		step, signer.Key, signer.Standby = s.Broker.FinishRotation, signer.Standby[0], []*pap.Key{signer.Key}
		differences, err := s.differences(ctx, signer)
		if err = cmp.Or(err, refusal(fatal(differences), served)); err != nil {
			return Published{}, problem.New(problem.Conflict, "the old key still signs, since %w", err)
		}
	}
	s.self.mu.Lock()
	s.self.key, err = nil, step()
	s.self.mu.Unlock()
	if err == nil {
		err = s.Auth.Audit.Append(auth.Record{Event: "identity.rotated", ActorID: by, Action: "configure", Resource: "system:identity", Result: auth.Completed})
	}
	if err != nil {
		return Published{}, err
	}
	return s.Published()
}
