package pap

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const maxJWT = 16 << 10

// Leeway is how far a token's clock may be from ours, and so also how long a
// Session JWT or DPoP proof is accepted.
const Leeway = time.Minute

var encoding = base64.RawURLEncoding.Strict()

// header is a JWT's header. Type comes first: Redact depends on that.
type header struct {
	Type       string         `json:"typ,omitzero"`
	Algorithm  string         `json:"alg"`
	KeyID      string         `json:"kid,omitzero"`
	JWK        jsontext.Value `json:"jwk,omitzero"`
	Delegation string         `json:"poppy_dlg,omitzero"`
	Critical   jsontext.Value `json:"crit,omitzero"`
}

// Seconds is a time in a JWT. The format allows a fraction.
type Seconds float64

func seconds(t time.Time) Seconds { return Seconds(t.Unix()) }

// near reports whether s is within Leeway of now.
func (s Seconds) near(now time.Time) bool {
	return !s.after(now.Add(Leeway)) && s >= seconds(now.Add(-Leeway))
}

func (s Seconds) after(t time.Time) bool { return s > seconds(t) }

// encodeHeader returns the first part of a JWT that k signs.
func (k *Key) encodeHeader(h header) (string, error) {
	h.Algorithm = k.algorithm
	raw, err := json.Marshal(h)
	return encoding.EncodeToString(raw), err
}

func (k *Key) sign(h header, claims any) (string, error) {
	encoded, err := k.encodeHeader(h)
	if err != nil {
		return "", err
	}
	return k.signAfter(encoded, claims)
}

// signAfter signs with a header that is already encoded.
func (k *Key) signAfter(encodedHeader string, claims any) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	token := make([]byte, 0, len(encodedHeader)+2*len(payload)+128)
	token = encoding.AppendEncode(append(append(token, encodedHeader...), '.'), payload)
	signature, err := k.signature(token)
	if err != nil {
		return "", fmt.Errorf("signing: %w", err)
	}
	return string(encoding.AppendEncode(append(token, '.'), signature)), nil
}

func pss() *rsa.PSSOptions {
	return &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA384}
}

func (k *Key) signature(input []byte) ([]byte, error) {
	if k.algorithm == PS384 {
		sum := sha512.Sum384(input)
		return k.signer.Sign(rand.Reader, sum[:], pss())
	}
	sum := sha256.Sum256(input)
	der, err := k.signer.Sign(rand.Reader, sum[:], crypto.SHA256)
	if err != nil {
		return nil, err
	}
	// A signer gives ASN.1, and a JWT wants the two numbers side by side.
	var r, s []byte
	var pair cryptobyte.String
	if rest := cryptobyte.String(der); !rest.ReadASN1(&pair, asn1.SEQUENCE) || !pair.ReadASN1Integer(&r) || !pair.ReadASN1Integer(&s) || len(r) > 32 || len(s) > 32 {
		return nil, errors.New("the signer gave a malformed signature")
	}
	raw := make([]byte, 64)
	copy(raw[32-len(r):], r)
	copy(raw[64-len(s):], s)
	return raw, nil
}

// jwt is a token that has been split, and not yet verified.
type jwt struct {
	header    header
	input     string
	signature []byte
}

// parseJWT decodes a token into claims. wantType, unless "", must be its typ.
func parseJWT(token, wantType string, claims any) (*jwt, error) {
	if len(token) > maxJWT {
		return nil, fmt.Errorf("it is longer than %d bytes", maxJWT)
	}
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return nil, errors.New("it is not a JWT")
	}
	t := &jwt{input: token[:len(parts[0])+1+len(parts[1])]}
	var err error
	t.signature, err = encoding.DecodeString(parts[2])
	switch {
	case err != nil || decodePart(parts[0], &t.header) != nil || decodePart(parts[1], claims) != nil:
		return nil, errors.New("it is not a well-formed JWT with each member once and of the right type")
	case wantType != "" && t.header.Type != wantType:
		return nil, fmt.Errorf("its typ is not %s", wantType)
	case t.header.Critical != nil:
		return nil, errors.New("it has critical headers, and none is supported")
	}
	return t, nil
}

func decodePart(part string, v any) error {
	raw, err := encoding.DecodeString(part)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, v)
}

// signedBy takes the algorithm from the key, never from the token.
func (t *jwt) signedBy(key crypto.PublicKey) bool {
	if algorithm := algorithmOf(key); algorithm == "" || t.header.Algorithm != algorithm {
		return false
	}
	switch key := key.(type) {
	case *rsa.PublicKey:
		sum := sha512.Sum384([]byte(t.input))
		return rsa.VerifyPSS(key, crypto.SHA384, sum[:], t.signature, pss()) == nil
	case *ecdsa.PublicKey:
		sum := sha256.Sum256([]byte(t.input))
		return len(t.signature) == 64 && ecdsa.Verify(key, sum[:], new(big.Int).SetBytes(t.signature[:32]), new(big.Int).SetBytes(t.signature[32:]))
	}
	return false
}

// KeyFinder returns an agent's published keys that have an ID, or all of them for "".
type KeyFinder func(clientID, keyID string) ([]crypto.PublicKey, error)

func (t *jwt) verifyPublished(clientID string, find KeyFinder) error {
	keys, err := find(clientID, t.header.KeyID)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if t.signedBy(key) {
			return nil
		}
	}
	return errors.New("no key at the agent's jwks_uri signed it")
}

// ourJWT matches the base64 of a header that starts {"typ":"poppy- or
// {"typ":"dpop+j or {"typ":"client, and the rest of its token.
var ourJWT = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`eyJ0eXAiOiJ(?:wb3BweS|kcG9wK2|jbGllbn)[\w.-]*`)
})

// Redact replaces each JWT that this library signed, for a company that
// repeats a request's headers in its answer (10.2).
func Redact(text, mark string) string {
	if !strings.Contains(text, "eyJ0eXAiOiJ") {
		return text
	}
	return ourJWT().ReplaceAllLiteralString(text, mark)
}
