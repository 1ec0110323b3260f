package format

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
)

const (
	// SignatureFile is a compact JWS, with the sharer's public key in its header.
	SignatureFile = agent.Namespace + "/signature.jws"
	signatureType = "satchel-share+json"
)

// statement is what a sharer signs.
type statement struct {
	// Digest is that of all the package's other files.
	Digest   string             `json:"digest"`
	SharedAt time.Time          `json:"shared_at"`
	From     []agent.Provenance `json:"from"`
}

// Thumbprint names a public key.
func Thumbprint(key crypto.PublicKey) (string, error) {
	sum, err := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	return base64.RawURLEncoding.EncodeToString(sum), err
}

// Sign adds a signature to a package, with an Ed25519 key.
func Sign(t store.Tree, key crypto.Signer, at time.Time, from []agent.Provenance) error {
	delete(t, SignatureFile)
	payload, err := json.Marshal(statement{Digest: t.Digest(), SharedAt: at, From: from})
	if err != nil {
		return err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, (&jose.SignerOptions{EmbedJWK: true}).WithType(signatureType))
	if err != nil {
		return err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return err
	}
	text, err := signed.CompactSerialize()
	t.SetText(SignatureFile, text+"\n")
	return err
}

// verify takes the signature out of a package, and returns nil if it has none.
func verify(t store.Tree) (*agent.Signature, error) {
	if !t.Has(SignatureFile) {
		return nil, nil
	}
	text := strings.TrimSpace(t.Text(SignatureFile))
	delete(t, SignatureFile)
	damaged := errors.New("its signature is not valid; ask for another copy")
	signed, err := jose.ParseSignedCompact(text, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return nil, damaged
	}
	header := signed.Signatures[0].Protected
	if header.JSONWebKey == nil || header.ExtraHeaders[jose.HeaderType] != signatureType {
		return nil, damaged
	}
	var s statement
	if payload, err := signed.Verify(header.JSONWebKey); err != nil || json.Unmarshal(payload, &s) != nil {
		return nil, damaged
	}
	if s.Digest != t.Digest() {
		return nil, fmt.Errorf("its files are not those that its signature is for, so it was changed after it was shared; ask for another copy, or if the change is yours, delete %s", SignatureFile)
	}
	key, err := Thumbprint(header.JSONWebKey.Key)
	return &agent.Signature{Key: key, SharedAt: s.SharedAt, From: s.From}, err
}
