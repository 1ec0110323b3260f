package vault

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/zalando/go-keyring"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Keeping is a way to keep the owner's key.
type Keeping string

// What the key file holds in each way.
const (
	// InFile is the key itself.
	InFile Keeping = "file"
	// WithPassphrase is the key sealed with a passphrase, as `age -p` does it.
	WithPassphrase Keeping = "passphrase"
	// InKeychain is the name of an entry in the system's keychain.
	InKeychain Keeping = "keychain"
	// ByPlugin is the identity of an age plugin.
	ByPlugin Keeping = "plugin"
)

const (
	keychainService = "satchel"
	keychainPrefix  = "KEYCHAIN:"
	binaryHeader    = "age-encryption.org/"
	minPassphrase   = 8
)

// Protection is the way that the owner chose for a key.
type Protection struct {
	Keeping Keeping
	// Passphrase returns the new one. It is called only for WithPassphrase.
	Passphrase func() (string, error)

	// workFactor, unless 0, replaces age's second of scrypt in tests.
	workFactor int
}

func keepingOf(stored []byte) Keeping {
	if bytes.HasPrefix(stored, []byte(binaryHeader)) || bytes.Contains(memory.Text(stored), []byte(armor.Header)) {
		return WithPassphrase
	}
	switch lines := keyLines(stored); {
	case len(lines) > 0 && strings.HasPrefix(lines[0], keychainPrefix):
		return InKeychain
	case len(lines) > 0 && strings.HasPrefix(lines[0], pluginPrefix):
		return ByPlugin
	}
	return InFile
}

// unwrap opens a key file that is sealed with a passphrase.
func (p Prompts) unwrap(file string, sealed []byte) (text []byte, passphrase string, err error) {
	if p.Passphrase == nil {
		return nil, "", problem.New(problem.NotConfigured, "the key in %s needs its passphrase, and there is nobody to ask", file)
	}
	if passphrase, err = p.Passphrase(file); err != nil {
		return nil, "", err
	}
	wrong := problem.New(problem.NotConfigured, "that is not the passphrase of %s; try again, or run `satchel key recover` with the recovery key", file)
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, "", wrong
	}
	if !bytes.HasPrefix(sealed, []byte(binaryHeader)) {
		sealed, err = io.ReadAll(armor.NewReader(bytes.NewReader(memory.Text(sealed))))
	}
	if err == nil {
		text, err = decrypt(sealed, identity)
	}
	if isWrongKey(err) {
		return nil, "", wrong
	}
	if err != nil {
		return nil, "", problem.New(problem.NotConfigured, "%s is damaged (%w); %s", file, err, keyAdvice)
	}
	return text, passphrase, nil
}

func (p Protection) wrap(text []byte) ([]byte, error) {
	passphrase, err := p.Passphrase()
	if err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(passphrase) < minPassphrase {
		return nil, problem.New(problem.Invalid, "a passphrase needs at least %d characters; nothing was changed", minPassphrase)
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	if p.workFactor != 0 {
		recipient.SetWorkFactor(p.workFactor)
	}
	sealed, err := encrypt(text, recipient)
	if err != nil {
		return nil, err
	}
	var stored bytes.Buffer
	w := armor.NewWriter(&stored)
	_, err = w.Write(sealed)
	err = errors.Join(err, w.Close())
	return stored.Bytes(), err
}

func keychainEntry(stored []byte) string {
	return strings.ToLower(strings.TrimPrefix(keyLines(stored)[0], keychainPrefix))
}

func fromKeychain(file string, stored []byte) ([]byte, error) {
	text, err := keyring.Get(keychainService, keychainEntry(stored))
	if errors.Is(err, keyring.ErrNotFound) {
		return nil, problem.New(problem.NotConfigured, "the keychain has no entry %s, which %s names; %s", keychainEntry(stored), file, keyAdvice)
	}
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "the key is in the keychain, which cannot be read (%w); unlock it and try again", err)
	}
	return []byte(text), nil
}

// toKeychain makes a new entry, so that no other key file loses its own.
func toKeychain(k *ownerKey) ([]byte, error) {
	entry, text := id.New("key"), strings.Join(k.lines, "\n")
	err := keyring.Set(keychainService, entry, text)
	if err == nil { // it is about to be the only copy
		var kept string
		if kept, err = keyring.Get(keychainService, entry); err == nil && kept != text {
			err = errors.New("it gave back something else")
		}
	}
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "the keychain did not take the key (%w); nothing was changed. Unlock it, or choose a passphrase", err)
	}
	return []byte("# The key to your satchel vault is in the system's keychain, under \"" + keychainService + "\".\nkeychain: " + entry + "\n"), nil
}

// store returns the key file that keeps a key in this way.
func (p Protection) store(k *ownerKey) ([]byte, error) {
	switch p.Keeping {
	case InFile:
		return k.text(), nil
	case WithPassphrase:
		return p.wrap(k.text())
	case InKeychain:
		return toKeychain(k)
	}
	return nil, problem.New(problem.Invalid, "%q is not a way to keep a key; choose passphrase, keychain or file. For an age plugin, see `satchel key rotate --to`", p.Keeping)
}

// Protect changes how the key that opened the vault is kept. It stays the same
// key, so backups and other Memories that use it still open.
func (v *Vault) Protect(p Protection) error {
	stored, err := p.store(v.owner)
	if err != nil {
		return err
	}
	err = withKeyFile(v.owner.file, func(file string, old []byte) error {
		if !bytes.Equal(old, v.owner.stored) {
			return problem.New(problem.Conflict, "%s changed meanwhile; run this again", file)
		}
		if err := memory.WriteOutside(file, stored); err != nil {
			return err
		}
		// A rotation that stopped may have left a copy of this very key, kept in the old way.
		for _, earlier := range earlierKeys(file) {
			if copied, _ := readKeyFile(earlier); bytes.Equal(copied, old) {
				if err := os.Remove(earlier); err != nil {
					return problem.New(problem.Storage, "the key has moved, but a copy of it remains: %w; delete that", err)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	was := *v.owner
	v.owner.kept, v.owner.stored = keepingOf(stored), stored
	if was.kept != InKeychain {
		return nil
	}
	if err := keyring.Delete(keychainService, keychainEntry(was.stored)); err != nil {
		return problem.New(problem.Storage, "the key has moved, but its old entry %s is still in the keychain (%w); delete it there", keychainEntry(was.stored), err)
	}
	return nil
}
