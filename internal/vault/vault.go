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
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"slices"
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
	// Stored, unless nil, is told of each value that Put has sealed.
	Stored func(name string, value jsontext.Value)

	memory *memory.Memory
	key    Key
	owner  *ownerKey
	// sealed is vault/key.age as it was when ring was read from it.
	sealed []byte
	ring
}

// envelope is what is sealed. The name and destination are inside the seal, so
// neither renaming a file nor editing a URL can send a secret somewhere else.
type envelope struct {
	Name        string         `json:"name"`
	Destination string         `json:"destination"`
	Value       jsontext.Value `json:"value"`
}

// Create makes the vault of a new Memory, and the key file if there is none.
// It returns the vault unlocked, and the recovery key, which is stored nowhere.
func Create(m *memory.Memory, key Key) (v *Vault, recoveryKey string, err error) {
	owner, err := key.ensure(m)
	if err != nil {
		return nil, "", err
	}
	inner, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, "", err
	}
	recovery, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, "", err
	}
	sealed, err := owner.seal(ring{identity: inner}.text(), recovery)
	if err != nil {
		return nil, "", err
	}
	v = &Vault{memory: m, key: key, owner: owner, sealed: sealed, ring: ring{identity: inner}}
	return v, recovery.String(), m.WriteFile(keyName, sealed)
}

// Open unlocks a vault with the owner's key or the recovery key. It writes
// nothing, whatever is wrong or missing.
func Open(m *memory.Memory, key Key) (*Vault, error) { return open(m, key, key.unlock) }

func open(m *memory.Memory, key Key, unlock func(sealed []byte) (*ownerKey, []byte, error)) (*Vault, error) {
	sealed, err := m.ReadFile(keyName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.Damaged, "%s is missing (git does not carry vault/); copy vault/ from the original Memory or a backup", keyName)
	}
	if err != nil {
		return nil, err
	}
	owner, text, err := unlock(sealed)
	if err != nil {
		return nil, err
	}
	r, err := parseRing(text)
	if err != nil {
		return nil, err
	}
	return &Vault{memory: m, key: key, owner: owner, sealed: sealed, ring: r}, nil
}

// Current returns an error if another process has rotated the key since the
// vault was opened. What this one sealed would then be lost.
func (v *Vault) Current() error {
	sealed, err := v.memory.ReadFile(keyName)
	if err == nil && !bytes.Equal(sealed, v.sealed) {
		return problem.New(problem.Conflict, "the key was rotated after this command started; run it again")
	}
	return err
}

// AuditKeys returns each key that has signed the audit log. The last signs it now.
func (v *Vault) AuditKeys() ([][]byte, error) {
	key, err := v.Derive("audit chain")
	return append(slices.Clip(v.auditKeys), key), err
}

// Keys returns the text of the keys that open the vault, so that they can be kept out of sight too.
func (v *Vault) Keys() []string {
	return append(slices.Clip(v.owner.lines), v.identity.String())
}

// Derive returns 32 bytes that only a holder of the key can compute, different
// for each purpose and each Memory.
func (v *Vault) Derive(purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, []byte(v.identity.String()), []byte(v.memory.ID), purpose, 32)
}

func fileOf(name string) string { return "vault/secrets/" + name + ".age" }

// checkName refuses a name that leads out of vault/secrets. Names come from
// files that the owner edits, and "../key" would be the vault's own key.
func checkName(name string) error {
	if name == "" || strings.Contains(name, "/") {
		return problem.New(problem.Invalid, "%q cannot name a secret", name)
	}
	return nil
}

// Put seals a value for use at one destination.
func (v *Vault) Put(name, destination string, value any) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := v.Current(); err != nil {
		return err
	}
	if err := v.write(envelope{Name: name, Destination: destination, Value: raw}); err != nil {
		return err
	}
	if v.Stored != nil {
		v.Stored(name, raw)
	}
	return nil
}

func (v *Vault) write(e envelope) error {
	if err := checkName(e.Name); err != nil {
		return err
	}
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	sealed, err := encrypt(text, v.identity.Recipient())
	if err != nil {
		return err
	}
	return v.memory.WriteFile(fileOf(e.Name), sealed)
}

// Get unseals a value, if it was sealed for that destination.
func (v *Vault) Get(name, destination string, value any) error {
	e, err := v.read(name)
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

func (v *Vault) read(name string) (e envelope, err error) {
	if err := checkName(name); err != nil {
		return e, err
	}
	sealed, err := v.memory.ReadFile(fileOf(name))
	if errors.Is(err, fs.ErrNotExist) {
		return e, ErrAbsent
	}
	if err != nil {
		return e, err
	}
	text, err := decrypt(sealed, v.identities()...)
	if err != nil {
		return e, cmp.Or(v.Current(), unsealable(fileOf(name), err))
	}
	if json.Unmarshal(text, &e) != nil || e.Name != name {
		return e, damaged(fileOf(name))
	}
	return e, nil
}

// Delete forgets a secret.
func (v *Vault) Delete(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return v.memory.Remove(fileOf(name))
}

// Each shows every secret that opens, and returns the errors of the rest.
func (v *Vault) Each(show func(name string, value jsontext.Value)) error {
	return v.each(func(e envelope) { show(e.Name, e.Value) })
}

// Names lists the secrets in order, and opens none.
func (v *Vault) Names() (names []string, err error) {
	files, err := v.memory.Names("vault/secrets")
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".age"); ok {
			names = append(names, name)
		}
	}
	return names, err
}

func (v *Vault) each(show func(envelope)) error {
	names, err := v.Names()
	for _, name := range names {
		if e, failed := v.read(name); failed == nil {
			show(e)
		} else if !errors.Is(failed, ErrAbsent) { // deleted meanwhile
			err = errors.Join(err, failed)
		}
	}
	return err
}

// Verify opens every secret, and returns how many did open.
func (v *Vault) Verify() (count int, err error) {
	err = v.each(func(envelope) { count++ })
	if len(v.retiring) > 0 {
		err = errors.Join(err, problem.New(problem.Damaged, "a rotation did not finish, so the old key may still open some secrets; run `satchel key rotate` again"))
	}
	return count, err
}

func encrypt(text []byte, to ...age.Recipient) ([]byte, error) {
	r, err := age.EncryptReader(bytes.NewReader(text), to...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func decrypt(sealed []byte, keys ...age.Identity) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(sealed), keys...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// unsealable leaves out age's own words, which quote a file that is not sealed at all.
func unsealable(file string, err error) error {
	if isWrongKey(err) {
		return problem.New(problem.Damaged, "%s was sealed by another vault, or before a rotation; restore it from a later backup", file)
	}
	return problem.New(problem.Damaged, "%s is damaged and cannot be unsealed; restore it from a backup", file)
}

func damaged(file string) error {
	return problem.New(problem.Damaged, "%s does not hold the secret that its name says; restore it from a backup", file)
}
