package pap

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"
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
	return NewKey(private)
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

// parsePublic reads a P-256 key that a JWT carries, and returns its thumbprint too.
func parsePublic(jwk jsontext.Value) (crypto.PublicKey, string, error) {
	var key jose.JSONWebKey
	if key.UnmarshalJSON(jwk) != nil || !key.IsPublic() || algorithmOf(key.Key) != ES256 {
		return nil, "", errors.New("its jwk is not a public P-256 key")
	}
	id, err := thumbprint(key)
	return key.Key, id, err
}

// Identity is who an agent is to every company (4.1).
type Identity struct {
	// ClientID is the URL where the agent's metadata is published.
	ClientID string
	Name     string
	Key      *Key
}

// ParseClientID checks a client_id as the Client ID Metadata Document draft asks.
func ParseClientID(clientID string) (*url.URL, error) {
	u, err := ParseURL(clientID)
	if err != nil {
		return nil, err
	}
	if path := u.Path + "/"; len(u.Path) < 2 || strings.Contains(path, "/./") || strings.Contains(path, "/../") {
		return nil, fmt.Errorf("%q needs a plain path, such as /agent.json", clientID)
	}
	return u, nil
}

// Documents returns what to publish: the metadata at ClientID, and the key set
// beside it as jwks.json.
func (id Identity) Documents() (*ClientMetadata, *KeySet, error) {
	u, err := ParseClientID(id.ClientID)
	if err != nil {
		return nil, nil, err
	}
	jwk, err := jose.JSONWebKey{Key: id.Key.signer.Public(), KeyID: id.Key.ID, Algorithm: id.Key.algorithm, Use: "sig"}.MarshalJSON()
	return &ClientMetadata{
		ClientID:      id.ClientID,
		Name:          id.Name,
		JWKSURI:       u.ResolveReference(&url.URL{Path: "jwks.json"}).String(),
		RedirectURIs:  []string{"http://127.0.0.1/callback"},
		AuthMethod:    "private_key_jwt",
		AuthAlgorithm: id.Key.algorithm,
		GrantTypes:    []string{GrantCode, GrantDevice, GrantRefresh},
		ResponseTypes: []string{"code"},
	}, &KeySet{Keys: []jsontext.Value{jwk}}, err
}
