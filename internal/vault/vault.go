// Package vault keeps secrets in the Memory, sealed with age. Only the broker
// imports it.
//
// There are two layers of keys. Each secret is sealed to the vault's own
// identity, and that identity is sealed, in vault/key.age, to the owner's key
// and to the recovery key. So a way to unlock the vault can be added or
// replaced by rewriting one small file, and `age` alone can still read it all.
package vault

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"strings"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const keyName = "vault/key.age"

// ErrAbsent means that the vault has no secret of that name.
var ErrAbsent = errors.New("no such secret")

// Vault is an unlocked vault.
type Vault struct {
	memory   *memory.Memory
	identity *age.X25519Identity
}

// envelope is what is sealed. The name and destination are inside the seal, so
// neither renaming a file nor editing a URL can send a secret somewhere else.
type envelope struct {
	Name        string         `json:"name"`
	Destination string         `json:"destination"`
	Value       jsontext.Value `json:"value"`
}

// Create makes the vault of a new Memory, and the key file if there is none.
// It returns the recovery key, which is stored nowhere.
func Create(m *memory.Memory, keyFile string) (recoveryKey string, err error) {
	owner, err := ensureKey(m, keyFile)
	if err != nil {
		return "", err
	}
	inner, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	recovery, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	return recovery.String(), seal(m, keyName, []byte(inner.String()+"\n"), owner.Recipient(), recovery.Recipient())
}

// Open unlocks a vault with the owner's key or the recovery key.
func Open(m *memory.Memory, keyFile string) (*Vault, error) {
	keys, err := readKeys(keyFile)
	if err != nil {
		return nil, err
	}
	text, err := unseal(m, keyName, keys...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, problem.New(problem.NotConfigured, "the key in %s does not open this Memory; %s", keyFile, keyAdvice)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.Damaged, "%s is missing (git does not carry vault/); copy vault/ from the original Memory or a backup", keyName)
	}
	if err != nil {
		return nil, err
	}
	identity, err := age.ParseX25519Identity(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, problem.New(problem.Damaged, "%s holds no key; restore it from a backup", keyName)
	}
	return &Vault{memory: m, identity: identity}, nil
}

// Derive returns 32 bytes that only a holder of the key can compute, different
// for each purpose and each Memory.
func (v *Vault) Derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, []byte(v.identity.String()), []byte(v.memory.ID), purpose, 32)
}

func fileOf(name string) string { return "vault/secrets/" + name + ".age" }

// Put seals a value for use at one destination.
func (v *Vault) Put(name, destination string, value any) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text, err := json.Marshal(envelope{Name: name, Destination: destination, Value: raw})
	if err != nil {
		return err
	}
	return seal(v.memory, fileOf(name), text, v.identity.Recipient())
}

// Get unseals a value, if it was sealed for that destination.
func (v *Vault) Get(name, destination string, value any) error {
	e, err := v.open(name)
	if err != nil {
		return err
	}
	if e.Destination != destination {
		return problem.New(problem.NotConfigured, "the secret %s is for %s and will not be sent to %s", name, e.Destination, destination)
	}
	if json.Unmarshal(e.Value, value) != nil { // its error would quote the secret
		return damaged(fileOf(name))
	}
	return nil
}

func (v *Vault) open(name string) (e envelope, err error) {
	text, err := unseal(v.memory, fileOf(name), v.identity)
	if errors.Is(err, fs.ErrNotExist) {
		return e, ErrAbsent
	}
	if err == nil && (json.Unmarshal(text, &e) != nil || e.Name != name) {
		err = damaged(fileOf(name))
	}
	return e, err
}

// Delete forgets a secret.
func (v *Vault) Delete(name string) error { return v.memory.Remove(fileOf(name)) }

// Verify opens every secret, and returns how many there are.
func (v *Vault) Verify() (count int, err error) {
	files, err := v.memory.Names("vault/secrets")
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".age"); ok {
			_, e := v.open(name)
			count, err = count+1, errors.Join(err, e)
		}
	}
	return count, err
}

func seal(m *memory.Memory, name string, text []byte, to ...age.Recipient) error {
	r, err := age.EncryptReader(bytes.NewReader(text), to...)
	if err != nil {
		return err
	}
	sealed, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return m.WriteFile(name, sealed)
}

func unseal(m *memory.Memory, name string, keys ...age.Identity) (text []byte, err error) {
	sealed, err := m.ReadFile(name)
	if err != nil {
		return nil, err
	}
	r, err := age.Decrypt(bytes.NewReader(sealed), keys...)
	if err == nil {
		text, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, problem.New(problem.Damaged, "%s cannot be unsealed (%w); restore it from a backup", name, err)
	}
	return text, nil
}

func damaged(file string) error {
	return problem.New(problem.Damaged, "%s does not hold the secret that its name says; restore it from a backup", file)
}
