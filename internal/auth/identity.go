package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// The types of identity.
const (
	Owner  = "owner"
	Agent  = "system_agent"
	Client = "external_agent"
)

// The states of an identity. Only an active one can do anything.
const (
	Active    = "active"
	Suspended = "suspended"
	Revoked   = "revoked"
)

// OwnerName is the owner's name among agents and clients.
const OwnerName = "owner"

// Identity is an actor.
type Identity struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Name is unique among the identities that are not revoked.
	Name    string    `json:"display_name"`
	Status  string    `json:"status"`
	Created time.Time `json:"created"`
	// Instance is set by Authenticate if the token is that of one of the agent's instances.
	Instance string `json:"-"`
}

// subjects returns the ways in which a rule can name the identity.
func (i Identity) subjects() [3]string { return [3]string{i.ID, "type:" + i.Type, "*"} }

// Is reports whether a rule's subject names the identity.
func (i Identity) Is(subject string) bool {
	subjects := i.subjects()
	return slices.Contains(subjects[:], subject)
}

// Identities returns every identity, revoked ones too.
func (a *Auth) Identities() ([]Identity, error) {
	all, err := a.identities.Get()
	return slices.Clone(all), unavailable(err)
}

func (a *Auth) find(match func(Identity) bool) (Identity, bool, error) {
	all, err := a.identities.Get()
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true, nil
	}
	return Identity{}, false, unavailable(err)
}

// Named returns the identity that has a name now.
func (a *Auth) Named(name string) (Identity, error) {
	found, ok, err := a.find(func(i Identity) bool { return i.Name == name && i.Status != Revoked })
	if err == nil && !ok {
		err = problem.New(problem.NotFound, "there is no agent or client named %q", name)
	}
	return found, err
}

// Authenticate returns the identity that a Gateway token belongs to.
func (a *Auth) Authenticate(token string) (Identity, error) {
	hash := sha256.Sum256([]byte(token))
	match := func(i Identity) bool { return i.Type == Owner }
	isOwner := subtle.ConstantTimeCompare(hash[:], a.ownerToken[:]) == 1
	var actor, instance string
	if !isOwner {
		credentials, err := a.credentials.Get()
		if err != nil {
			return Identity{}, unavailable(err)
		}
		actor, instance, _ = strings.Cut(credentials[hex.EncodeToString(hash[:])], "/")
		match = func(i Identity) bool { return i.ID == actor && i.Type != Owner }
	}
	found, ok, err := a.find(match)
	if found.Instance = instance; err != nil && isOwner && token != "" {
		if owner, ok := a.ownerDespiteEdit(); ok {
			return owner, nil
		}
	}
	if err == nil && (!ok || token == "" || found.Status != Active) {
		return Identity{}, problem.New(problem.Unauthorized, "this request needs a valid token; `satchel client add NAME` makes one")
	}
	return found, err
}

// Add makes an identity with its first rules, which need no subject.
func (a *Auth) Add(kind, name, by string, rules []Rule) (Identity, error) {
	added := NewIdentity(kind, name)
	if err := a.Enrol(added, by, rules); err != nil {
		return Identity{}, err
	}
	return added, nil
}

// NewIdentity returns one that is not yet stored.
func NewIdentity(kind, name string) Identity {
	return Identity{ID: id.New("act"), Type: kind, Name: name, Status: Active, Created: time.Now().UTC()}
}

// Enrol is Add for a caller that must first store something under the identity's ID.
func (a *Auth) Enrol(added Identity, by string, rules []Rule) error {
	name := added.Name
	if err := id.CheckName("an agent or client", name); err != nil {
		return err
	}
	err := a.identities.Update(func(all []Identity) error {
		if slices.ContainsFunc(all, func(i Identity) bool { return i.Name == name && i.Status != Revoked }) {
			return problem.New(problem.Conflict, "the name %q is taken; choose another", name)
		}
		// Rules first: without their identity they are dormant, so a crash here is harmless.
		if err := a.Grant(added.ID, by, rules...); err != nil {
			return err
		}
		return a.writeSealed(identitiesFile, append(slices.Clip(all), added))
	})
	if err != nil {
		return err
	}
	return a.Audit.Append(Record{Event: "identity.created", ActorID: by, Action: "configure", Resource: "identity:" + added.ID, Result: Completed})
}

// Issue makes a token for an identity. Only its hash is kept.
func (a *Auth) Issue(actor string) (string, error) {
	token := "satchel_" + rand.Text() + rand.Text()
	hash := sha256.Sum256([]byte(token))
	return token, a.credentials.Update(func(all map[string]string) error {
		next := map[string]string{hex.EncodeToString(hash[:]): actor}
		maps.Copy(next, all)
		return a.writeSealed(credentialsFile, next)
	})
}

// SetStatus suspends an identity, makes it active again, or revokes it for good,
// and stops its running work. A revoked one's record stays, for the audit log to refer to.
func (a *Auth) SetStatus(actor, status, by string) error {
	err := a.identities.Update(func(all []Identity) error {
		all = slices.Clone(all)
		i := slices.IndexFunc(all, func(i Identity) bool { return i.ID == actor && i.Type != Owner && i.Status != Revoked })
		if i < 0 {
			return problem.New(problem.NotFound, "only an agent or a client can be paused or revoked")
		}
		all[i].Status = status
		return a.writeSealed(identitiesFile, all)
	})
	if a.stopInactive(); err == nil && status == Revoked {
		err = a.Withdraw(by, func(r Rule) bool { return r.Subject == actor })
	}
	if err != nil {
		return err
	}
	return a.Audit.Append(Record{Event: "identity." + status, ActorID: by, Action: "configure", Resource: "identity:" + actor, Result: Completed})
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return problem.New(problem.AuthUnavailable, "nothing is allowed while permissions cannot be checked: %w", err)
}
