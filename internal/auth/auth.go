// Package auth decides who an actor is and what it may do, and keeps the audit log.
//
// The owner, each installed agent and each client is an identity of its own.
// What they may do is the rules in protected/policy.json, evaluated as the
// Personal AI Architecture says: any deny wins, then any allow, and otherwise
// the answer is no. If a file that a decision needs is damaged, the answer is
// an error, never a yes.
package auth

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

const (
	identitiesFile  = "protected/identities.json"
	credentialsFile = "protected/credentials.json"
	policyFile      = "protected/policy.json"
	presenceFile    = "protected/presence.json"
	flowsFile       = "protected/flows.json"
	countsFile      = "protected/counts.json"
)

// Auth is the authority of one Memory.
type Auth struct {
	Audit *Audit

	memory      *memory.Memory
	ownerToken  [sha256.Size]byte
	now         func() time.Time
	identities  *memory.Watched[[]Identity]
	credentials *memory.Watched[map[string]string]
	policy      *memory.Watched[*policy]
	counts      *memory.Watched[counts]
	flows       *memory.Watched[[]AllowedFlow]
	presence    *memory.Watched[presence]
	records     sync.Mutex
	guessing    sync.Mutex
	running     sync.Map // of *running
	// reserving makes a decision and the count that it uses up one step.
	reserving sync.Mutex

	levelled     atomic.Bool
	levelledOnce sync.Once
}

// Create writes the records of a new Memory: the owner, who may do anything.
func Create(m *memory.Memory) error {
	owner := Identity{ID: id.New("act"), Type: Owner, Name: OwnerName, Status: Active, Created: time.Now().UTC()}
	for name, contents := range map[string]any{
		identitiesFile:  []Identity{owner},
		credentialsFile: map[string]string{},
		policyFile:      []Rule{{ID: id.New("rule"), Subject: owner.ID, Resource: "*", Action: "*", Effect: Allow, Created: owner.Created}},
		presenceFile:    presence{},
		flowsFile:       []AllowedFlow{},
		countsFile:      counts{},
	} {
		if err := m.WriteJSON(name, contents); err != nil {
			return err
		}
	}
	return nil
}

// Open reads nothing yet. now gives the time in the owner's zone, whose
// calendar day is the one that counts use.
func Open(m *memory.Memory, ownerToken string, now func() time.Time) *Auth {
	a := &Auth{
		Audit:      &Audit{memory: m},
		memory:     m,
		ownerToken: sha256.Sum256([]byte(ownerToken)),
		now:        now,
		counts:     memory.WatchJSON[counts](m, countsFile),
	}
	a.identities = watchSealed[[]Identity](a, identitiesFile, nil)
	a.credentials = watchSealed[map[string]string](a, credentialsFile, nil)
	a.flows = watchSealed[[]AllowedFlow](a, flowsFile, nil)
	a.presence = watchSealed[presence](a, presenceFile, nil)
	a.policy = watchSealed(a, policyFile, parsePolicy)
	return a
}
