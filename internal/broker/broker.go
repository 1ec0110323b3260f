// Package broker is the only reader of the vault. It never returns a secret's
// value: it hands out signers and HTTP transports that use one, each bound to
// the destination that the secret was stored for.
package broker

import (
	"crypto/x509"
	"encoding/hex"
	"errors"
	"os"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/vault"
)

// Broker holds an unlocked vault.
type Broker struct {
	vault *vault.Vault
	roots func() (*x509.CertPool, error)
	known *known
	// making is held while a secret is made on first use, so that it is made once.
	making sync.Mutex
}

// Create makes the vault of a new Memory, and returns it with its recovery key.
func Create(m *memory.Memory, key OwnerKey) (b *Broker, recoveryKey string, err error) {
	v, recoveryKey, err := vault.Create(m, key)
	if err != nil {
		return nil, "", err
	}
	b, err = around(v, nil)
	return b, recoveryKey, err
}

// Open unlocks a Memory's vault. roots, unless nil, are the only
// certificate authorities to trust.
func Open(m *memory.Memory, key OwnerKey, roots *x509.CertPool) (*Broker, error) {
	v, err := vault.Open(m, key)
	if err != nil {
		return nil, err
	}
	return around(v, roots)
}

func around(v *vault.Vault, roots *x509.CertPool) (*Broker, error) {
	known, err := newKnown(v)
	return trusting(&Broker{vault: v, known: known}, roots), err
}

// WithoutVault returns the broker of a process that has no Memory, and whose
// secrets are in its environment. It gives transports, variables and redaction.
func WithoutVault(roots *x509.CertPool) (*Broker, error) {
	recent, err := simplelru.NewLRU[string, struct{}](maxRecent, nil)
	return trusting(&Broker{known: &known{loaded: true, recent: recent}}, roots), err
}

func trusting(b *Broker, roots *x509.CertPool) *Broker {
	if b.roots = sync.OnceValues(SystemRoots); roots != nil {
		b.roots = func() (*x509.CertPool, error) { return roots, nil }
	}
	return b
}

// SystemRoots adds SSL_CERT_FILE to the system's authorities. Go alone would
// ignore it on macOS, and say nothing of a file that it cannot read.
func SystemRoots() (*x509.CertPool, error) {
	file := os.Getenv("SSL_CERT_FILE")
	if file == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if pem, _ := os.ReadFile(file); !roots.AppendCertsFromPEM(pem) {
		return nil, problem.New(problem.NotConfigured, "SSL_CERT_FILE does not name a readable file of PEM certificates; correct it or unset it")
	}
	return roots, nil
}

// OwnerToken is the owner's credential at the Gateway. It is derived from the
// key, so it is stored nowhere.
func (b *Broker) OwnerToken() (string, error) {
	secret, err := b.vault.Derive("owner credential")
	token := "satchel_owner_" + hex.EncodeToString(secret)
	b.conceal(token)
	return token, err
}

// Verify opens every secret, and returns how many there are.
func (b *Broker) Verify() (int, error) { return b.vault.Verify() }

// Forget deletes a secret.
func (b *Broker) Forget(name string) error { return b.vault.Delete(name) }

// getOrMake reads a secret, and stores a new one if there is none.
func getOrMake[T any](b *Broker, name, destination string, generate func() (T, error)) (value T, err error) {
	b.making.Lock()
	defer b.making.Unlock()
	if err = b.vault.Get(name, destination, &value); !errors.Is(err, vault.ErrAbsent) {
		return value, err
	}
	if value, err = generate(); err != nil {
		return value, err
	}
	return value, b.vault.Put(name, destination, value)
}
