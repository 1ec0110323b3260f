package auth

import (
	"crypto/rand"
	"crypto/subtle"

	"golang.org/x/crypto/scrypt"
	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const minPassphrase = 8

// presence is how the owner shows that they, and not a program of theirs, are
// asking. With no hash, the vault key is enough.
type presence struct {
	Salt string `json:"salt,omitzero"`
	Hash []byte `json:"scrypt,omitempty"`
}

func (p presence) derive(passphrase string) ([]byte, error) {
	return scrypt.Key([]byte(norm.NFC.String(passphrase)), []byte(p.Salt), 1<<16, 8, 1, 32)
}

// Present returns an error if the Memory is in protected mode and this is not its passphrase.
func (a *Auth) Present(passphrase string) error {
	p, err := a.presence.Get()
	if err != nil {
		// An outside edit does not turn protected mode off.
		if s, ok := a.readSeal(presenceFile, a.noted(presenceFile)); ok {
			err = memory.DecodeJSON(presenceFile, s.text, &p)
		}
	}
	switch {
	case err != nil || len(p.Hash) == 0:
		return unavailable(err)
	case passphrase == "":
		return problem.New(problem.PresenceRequired, "this Memory is in protected mode, so this needs the owner's passphrase; run the command at a terminal")
	}
	a.guessing.Lock() // one guess at a time, each of which takes 64 MiB and a fifth of a second
	defer a.guessing.Unlock()
	hash, err := p.derive(passphrase)
	if err == nil && subtle.ConstantTimeCompare(hash, p.Hash) == 0 {
		err = problem.New(problem.NotPermitted, "that is not the passphrase; nothing was changed")
	}
	return err
}

// Protect turns protected mode on, or with "" off.
func (a *Auth) Protect(passphrase string) (err error) {
	var next presence
	if passphrase != "" {
		if len(passphrase) < minPassphrase {
			return problem.New(problem.Invalid, "a passphrase needs at least %d characters", minPassphrase)
		}
		next.Salt = rand.Text()
		if next.Hash, err = next.derive(passphrase); err != nil {
			return err
		}
	}
	return a.presence.Update(func(presence) error { return a.writeSealed(presenceFile, next) })
}
