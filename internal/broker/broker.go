// Package broker is the only reader of the vault. It never returns a secret's
// value: it hands out signers and HTTP transports that use one, each bound to
// the destination that the secret was stored for.
package broker

import (
	"crypto/x509"
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/vault"
	"github.com/satchel/satchel/pap"
)

const (
	redacted = "[redacted]"
	// minSecret keeps placeholder keys, such as "ollama", from blanking ordinary words.
	minSecret = 10
)

// Broker holds an unlocked vault.
type Broker struct {
	vault *vault.Vault
	roots func() (*x509.CertPool, error)
	// known holds the secrets that this process has used most recently.
	known *lru.Cache[string, struct{}]
	// making is held while a secret is made on first use, so that it is made once.
	making sync.Mutex
}

// Create makes the vault of a new Memory, and returns its recovery key.
func Create(m *memory.Memory, keyFile string) (recoveryKey string, err error) {
	return vault.Create(m, keyFile)
}

// Open unlocks a Memory's vault. roots, unless nil, are the only certificate
// authorities to trust.
func Open(m *memory.Memory, keyFile string, roots *x509.CertPool) (*Broker, error) {
	v, err := vault.Open(m, keyFile)
	if err != nil {
		return nil, err
	}
	known, err := lru.New[string, struct{}](512)
	b := &Broker{vault: v, known: known, roots: sync.OnceValues(systemRoots)}
	if roots != nil {
		b.roots = func() (*x509.CertPool, error) { return roots, nil }
	}
	return b, err
}

// systemRoots adds SSL_CERT_FILE to the system's authorities. Go alone would
// ignore it on macOS, and say nothing of a file that it cannot read.
func systemRoots() (*x509.CertPool, error) {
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

func (b *Broker) conceal(secret string) {
	if len(secret) >= minSecret {
		b.known.Add(secret, struct{}{})
	}
}

// Redact removes the secrets in use from text that came from outside, in case
// the other side repeats what it was sent.
func (b *Broker) Redact(text string) string {
	for _, secret := range b.known.Keys() {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return pap.Redact(text, redacted)
}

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
