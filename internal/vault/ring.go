package vault

import (
	"encoding/hex"
	"strings"

	"filippo.io/age"

	"github.com/satchel/satchel/internal/problem"
)

const auditKeyComment = "# earlier audit key: "

// ring is what vault/key.age holds, written as an age identity file.
type ring struct {
	// identity is the one that secrets are sealed to.
	identity *age.X25519Identity
	// retiring are those that a rotation has not yet moved every secret from.
	retiring []*age.X25519Identity
	// auditKeys signed the audit log before each rotation, oldest first.
	auditKeys [][]byte
}

func (r ring) text() []byte {
	text := []byte(r.identity.String() + "\n")
	for _, identity := range r.retiring {
		text = append(text, identity.String()+"\n"...)
	}
	for _, key := range r.auditKeys {
		text = append(text, auditKeyComment+hex.EncodeToString(key)+"\n"...)
	}
	return text
}

func parseRing(text []byte) (r ring, err error) {
	noKey := func() error {
		return problem.New(problem.Damaged, "%s holds no key; restore it from a backup", keyName)
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if digits, ok := strings.CutPrefix(line, auditKeyComment); ok {
			key, err := hex.DecodeString(digits)
			if err != nil {
				return r, noKey()
			}
			r.auditKeys = append(r.auditKeys, key)
			continue
		}
		identity, err := age.ParseX25519Identity(line)
		switch {
		case err != nil:
			return r, noKey()
		case r.identity == nil:
			r.identity = identity
		default:
			r.retiring = append(r.retiring, identity)
		}
	}
	if r.identity == nil {
		return r, noKey()
	}
	return r, nil
}

func (r ring) identities() []age.Identity {
	all := []age.Identity{r.identity}
	for _, identity := range r.retiring {
		all = append(all, identity)
	}
	return all
}
