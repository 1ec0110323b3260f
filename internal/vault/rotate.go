package vault

import (
	"cmp"
	"errors"
	"slices"

	"filippo.io/age"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Rotation says what replaces the owner's key.
type Rotation struct {
	// To, unless "", is a file that holds the new key, such as a plugin's
	// identity. Otherwise a key is made, and kept as Protection says or else as the old one was.
	To string
	Protection
	// Show gives the owner the new recovery key. It is called before anything
	// depends on that key, so no crash leaves a vault with one that nobody has seen.
	Show func(recoveryKey string) error

	// step, in tests, stops the rotation after a write, as a crash would.
	step func() error
}

// Recover unlocks a vault with its recovery key, so that Rotate can give it a new key.
func Recover(m *memory.Memory, key Key, recoveryKey string) (*Vault, error) {
	return open(m, key, func(sealed []byte) (*ownerKey, []byte, error) {
		k := &ownerKey{file: key.File, kept: InFile}
		if !key.parse(k, []byte(recoveryKey)) || k.usesPlugin() {
			return nil, nil, problem.New(problem.Invalid, "that is not a recovery key, or it has a typing mistake; one starts with AGE-SECRET-KEY-1 and has 74 characters")
		}
		// Losing a key is no reason to keep the next one less safely.
		if stored, err := readKeyFile(key.File); err == nil && keepingOf(stored) != ByPlugin {
			k.kept = keepingOf(stored)
		}
		for i, identity := range k.identities {
			k.identities[i] = asRecovery{identity}
		}
		text, err := k.open(sealed)
		if _, wrong := errors.AsType[*wrongKey](err); wrong {
			err = problem.New(problem.NotConfigured, "that recovery key does not open this Memory; each Memory has its own, and each rotation replaces it. Nothing was changed")
		}
		return k, text, err
	})
}

// asRecovery opens vault/key.age only as its last recipient, which is the recovery
// key. The everyday key must not pass for that, since any program of the owner's may have it.
type asRecovery struct{ age.Identity }

func (r asRecovery) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	return r.Identity.Unwrap(stanzas[max(len(stanzas)-1, 0):])
}

// Rotate replaces the owner's key, the recovery key and the vault's own
// identity, and seals every secret again. The caller holds the Memory's lock,
// and nothing else uses the vault meanwhile.
//
// Each write is atomic, and after each the key file opens every secret: the old
// key is kept beside the new one, and vault/key.age holds both of the vault's
// identities until the last secret has moved.
func (v *Vault) Rotate(r Rotation) error {
	if r.step == nil {
		r.step = func() error { return nil }
	}
	if err := errors.Join(v.Current(), checkOutside(v.memory, v.key.File)); err != nil {
		return err
	}
	var secrets []envelope
	if err := v.each(func(e envelope) { secrets = append(secrets, e) }); err != nil {
		return problem.New(problem.Damaged, "%w, or delete it. The key was not rotated", err)
	}
	owner, err := v.successor(r)
	if err != nil {
		return err
	}
	next, err := v.plan(owner)
	if err != nil {
		return err
	}
	if err := r.Show(next.recoveryKey); err != nil {
		return err
	}

	writes := []func() error{
		func() error { return replaceKeyFile(v.key.File, owner.stored, r.step) },
		func() error { return v.adopt(owner, next.during, next.sealedDuring) },
	}
	for _, e := range secrets {
		writes = append(writes, func() error { return v.write(e) })
	}
	writes = append(writes, func() error { return v.adopt(owner, next.after, next.sealedAfter) })
	for _, write := range writes {
		if err = write(); err == nil {
			err = r.step()
		}
		if err != nil {
			return problem.New(problem.From(err).Code, "%w. The rotation did not finish, and nothing is lost: keep both recovery keys, and run it again", err)
		}
	}
	return nil
}

// successor returns the new key. It is not in the key file yet.
func (v *Vault) successor(r Rotation) (*ownerKey, error) {
	if r.To != "" {
		if err := checkOutside(v.memory, r.To); err != nil {
			return nil, err
		}
		k, err := v.key.read(r.To)
		if err != nil {
			return nil, err
		}
		if slices.Contains(v.owner.lines, k.lines[0]) {
			return nil, problem.New(problem.Invalid, "%s holds the key that opens this Memory now; name a new one", r.To)
		}
		// An entry belongs to one file, and goes when that file stops using it.
		if k.kept == InKeychain && target(r.To) != target(v.key.File) {
			k.stored, err = toKeychain(k)
		}
		return k, err
	}
	p := r.Protection
	if p.Keeping == "" {
		like := cmp.Or(v.owner.replacedBy, v.owner)
		if like.usesPlugin() {
			return nil, problem.New(problem.Invalid, "this key is an age plugin's, and only the plugin can make another; name its new identity file with --to, or choose another way with --protect")
		}
		if p.Keeping = like.kept; like.passphrase != "" {
			p.Passphrase = func() (string, error) { return like.passphrase, nil }
		}
	}
	k, err := newKey(v.key.File)
	if err != nil {
		return nil, err
	}
	k.kept = p.Keeping
	k.stored, err = p.store(k)
	return k, err
}

// planned is vault/key.age while secrets move to the new identity, and afterwards.
type planned struct {
	recoveryKey               string
	during, after             ring
	sealedDuring, sealedAfter []byte
}

// plan does all that needs the new key, so a plugin that fails does so before any write.
func (v *Vault) plan(owner *ownerKey) (p planned, err error) {
	recovery, err := age.GenerateX25519Identity()
	if err != nil {
		return p, err
	}
	p.recoveryKey = recovery.String()
	if p.after.identity, err = age.GenerateX25519Identity(); err != nil {
		return p, err
	}
	if p.after.auditKeys, err = v.AuditKeys(); err != nil {
		return p, err
	}
	p.during = p.after
	p.during.retiring = append([]*age.X25519Identity{v.identity}, v.retiring...)
	if p.sealedDuring, err = owner.seal(p.during.text(), recovery); err != nil {
		return p, err
	}
	if p.sealedAfter, err = owner.seal(p.after.text(), recovery); err != nil {
		return p, err
	}
	_, err = owner.open(p.sealedAfter) // a plugin can seal to a device that is not there
	return p, err
}

func (v *Vault) adopt(owner *ownerKey, r ring, sealed []byte) error {
	if err := v.memory.WriteFile(keyName, sealed); err != nil {
		return err
	}
	owner.file = v.key.File
	v.owner, v.ring, v.sealed = owner, r, sealed
	return nil
}

// Status says how a vault was opened.
type Status struct {
	// File is the key file that opened it, which may be one of Earlier.
	File    string  `json:"key_file"`
	Keeping Keeping `json:"protection"`
	// Earlier are the key files that rotations replaced, newest first.
	Earlier []string `json:"earlier_keys"`
	// Unfinished says that a rotation stopped, so the old key may still open some secrets.
	Unfinished bool `json:"rotation_unfinished"`
}

// Status says how the vault was opened.
func (v *Vault) Status() Status {
	return Status{File: v.owner.file, Keeping: v.owner.kept, Earlier: earlierKeys(v.key.File), Unfinished: len(v.retiring) > 0}
}
