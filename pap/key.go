package pap

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The signature algorithms that every company accepts (4.1).
const (
	ES256 = "ES256"
	PS384 = "PS384"
)

// Key signs JWTs. The private half may be anywhere that a crypto.Signer can reach.
type Key struct {
	// ID is the key's thumbprint (RFC 7638).
	ID string

	signer    crypto.Signer
	algorithm string
	jwk       jsontext.Value
	// secret is nil for a key that came as a signer.
	secret []byte
}

// NewKey wraps a P-256 or RSA signer.
func NewKey(signer crypto.Signer) (*Key, error) {
	algorithm := algorithmOf(signer.Public())
	if algorithm == "" {
		return nil, errors.New("a key must be P-256, or RSA of 2048 to 4096 bits")
	}
	public := jose.JSONWebKey{Key: signer.Public()}
	jwk, err := public.MarshalJSON()
	if err != nil {
		return nil, err
	}
	id, err := thumbprint(public)
	return &Key{ID: id, signer: signer, algorithm: algorithm, jwk: jwk}, err
}

// GenerateSecret returns a new P-256 private key in the form that ParseKey reads.
func GenerateSecret() ([]byte, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return private.Bytes()
}

// ParseKey reads a P-256 private key, stored as its 32 raw bytes.
func ParseKey(secret []byte) (*Key, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), secret)
	if err != nil {
		return nil, err
	}
	key, err := NewKey(private)
	if err == nil {
		key.secret = bytes.Clone(secret)
	}
	return key, err
}

// GenerateKey returns a new P-256 key that lasts as long as the process.
func GenerateKey() (*Key, error) {
	secret, err := GenerateSecret()
	if err != nil {
		return nil, err
	}
	return ParseKey(secret)
}

func algorithmOf(key crypto.PublicKey) string {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return ES256
		}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits >= 2048 && bits <= 4096 {
			return PS384
		}
	}
	return ""
}

func thumbprint(key jose.JSONWebKey) (string, error) {
	sum, err := key.Thumbprint(crypto.SHA256)
	return encoding.EncodeToString(sum), err
}

// parsePublic reads a P-256 key that a JWT carries, and returns its thumbprint
// too. It runs on every request with DPoP, where go-jose's reader is too slow.
func parsePublic(jwk jsontext.Value) (crypto.PublicKey, string, error) {
	var members struct {
		Type    string         `json:"kty"`
		Curve   string         `json:"crv"`
		X       string         `json:"x"`
		Y       string         `json:"y"`
		Private jsontext.Value `json:"d"`
	}
	unreadable := json.Unmarshal(jwk, &members)
	x, badX := encoding.DecodeString(members.X)
	y, badY := encoding.DecodeString(members.Y)
	key, offCurve := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x, y))
	if errors.Join(unreadable, badX, badY, offCurve) != nil || members.Type != "EC" || members.Curve != "P-256" || len(x) != 32 || members.Private != nil {
		return nil, "", errors.New("its jwk is not a public P-256 key")
	}
	// Encoded anew, since the decoder skips line breaks and one key must have one thumbprint.
	return key, hashToken(`{"crv":"P-256","kty":"EC","x":"` + encoding.EncodeToString(x) + `","y":"` + encoding.EncodeToString(y) + `"}`), nil
}
