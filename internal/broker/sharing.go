package broker

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/vault"
)

const sharingKey, sharingUse = "sharing-key", "shared agents"

// SharingKey returns the key that signs the agents that the owner shares. It is used for
// nothing else, so no company can link a copy to its customer. Without create, it is nil until there is one.
func (b *Broker) SharingKey(create bool) (crypto.Signer, error) {
	var seed []byte
	err := b.vault.Get(sharingKey, sharingUse, &seed)
	if errors.Is(err, vault.ErrAbsent) {
		if !create {
			return nil, nil
		}
		seed, err = getOrMake(b, sharingKey, sharingUse, func() ([]byte, error) {
			seed := make([]byte, ed25519.SeedSize)
			_, err := rand.Read(seed)
			return seed, err
		})
	}
	if err == nil && len(seed) != ed25519.SeedSize {
		err = problem.New(problem.Damaged, "the vault's %s is damaged; restore it from a backup", sharingKey)
	}
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// Holds reports whether text has one of the vault's secrets in it. Unlike Redact, it passes over what only looks like a token.
func (b *Broker) Holds(text string) bool { return b.known.finder().replace(text, redacted) != text }
