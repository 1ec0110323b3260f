package broker

import (
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/vault"
)

// What the owner can say about their key. None of it holds a secret from the vault.
type (
	OwnerKey   = vault.Key
	Prompts    = vault.Prompts
	Keeping    = vault.Keeping
	Protection = vault.Protection
	Rotation   = vault.Rotation
	KeyStatus  = vault.Status
)

// Recover unlocks a vault with its recovery key, so that Rotate can give it a new key.
func Recover(m *memory.Memory, key OwnerKey, recoveryKey string) (*Broker, error) {
	v, err := vault.Recover(m, key, recoveryKey)
	if err != nil {
		return nil, err
	}
	return around(v, nil)
}

// Rotate replaces every key of the vault. Nothing else may use the broker meanwhile.
func (b *Broker) Rotate(r Rotation) error { return b.vault.Rotate(r) }

// Protect changes how the owner's key is kept.
func (b *Broker) Protect(p Protection) error { return b.vault.Protect(p) }

// KeyStatus says how the vault was opened.
func (b *Broker) KeyStatus() KeyStatus { return b.vault.Status() }

// Current returns an error if another process has rotated the key since this one opened the vault.
func (b *Broker) Current() error { return b.vault.Current() }

// AuditKeys returns each key that has signed the audit log. The last signs it
// now. They open nothing.
func (b *Broker) AuditKeys() ([][]byte, error) { return b.vault.AuditKeys() }
