package pap

import (
	"errors"
	"strings"
	"time"
)

// AssertionType is the client_assertion_type of private_key_jwt (RFC 7523).
const AssertionType = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

// MaxAssertion is the longest life of a client assertion (4.1).
const MaxAssertion = 5 * time.Minute

const (
	typeAssertion = "client-authentication+jwt"
	typeProof     = "dpop+jwt"
)

// Assertion is the payload of a client assertion.
type Assertion struct {
	ClientID  string  `json:"iss"`
	Subject   string  `json:"sub"`
	Audience  string  `json:"aud"`
	IssuedAt  Seconds `json:"iat"`
	NotBefore Seconds `json:"nbf,omitzero"`
	ExpiresAt Seconds `json:"exp"`
	ID        string  `json:"jti"`
}

// Assert returns a client assertion for one request. It is addressed to the
// issuer, never to an endpoint, which could be another company's (10.4).
func (id Identity) Assert(issuer string, now time.Time) (string, error) {
	return id.Key.sign(header{Type: typeAssertion, KeyID: id.Key.ID}, Assertion{
		ClientID: id.ClientID, Subject: id.ClientID, Audience: issuer,
		IssuedAt: seconds(now), ExpiresAt: seconds(now.Add(2 * time.Minute)), ID: NewID(),
	})
}

// VerifyAssertion checks a client assertion. The caller is left to refuse a jti that it has seen.
func VerifyAssertion(token, issuer string, find KeyFinder, now time.Time) (*Assertion, error) {
	var a Assertion
	t, err := parseJWT(token, "", &a)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(t.header.Type, "poppy-") || t.header.Type == typeProof:
		return nil, errors.New("it is another kind of JWT")
	case a.Audience != issuer:
		return nil, errors.New("its aud is not the issuer")
	case a.Subject != a.ClientID:
		return nil, errors.New("its sub is not its iss")
	case a.ID == "" || len(a.ID) > 256:
		return nil, errors.New("its jti is missing or too long")
	case float64(a.ExpiresAt-a.IssuedAt) > MaxAssertion.Seconds():
		return nil, errors.New("it lacks iat or lasts more than five minutes")
	case !a.ExpiresAt.after(now) || max(a.IssuedAt, a.NotBefore).after(now.Add(Leeway)):
		return nil, errors.New("it has expired or is not yet valid")
	}
	if err := t.verifyPublished(a.ClientID, find); err != nil {
		return nil, err
	}
	return &a, nil
}

// CodeChallenge returns the S256 challenge of a PKCE verifier (RFC 7636, 4.2).
func CodeChallenge(verifier string) string { return hashToken(verifier) }

// Proof is a DPoP proof (RFC 9449).
type Proof struct {
	Binding
	Nonce string `json:"nonce,omitzero"`
	// KeyID is the thumbprint of the key that signed it.
	KeyID string `json:"-"`
}

// Prove returns the DPoP header for one attempt at one request.
func (k *Key) Prove(r Request, nonce string, now time.Time) (string, error) {
	return k.sign(header{Type: typeProof, JWK: k.jwk}, Proof{Binding: bind(r, now), Nonce: nonce})
}

// VerifyProof checks a DPoP proof. The caller is left to compare its key with
// the token's, and to refuse a jti that it has seen.
func VerifyProof(token string, r Request, now time.Time) (*Proof, error) {
	var p Proof
	t, err := parseJWT(token, typeProof, &p)
	if err != nil {
		return nil, err
	}
	if err := p.check(r, now); err != nil {
		return nil, err
	}
	key, keyID, err := parsePublic(t.header.JWK)
	if err != nil {
		return nil, err
	}
	if !t.signedBy(key) {
		return nil, errors.New("its own key did not sign it")
	}
	p.KeyID = keyID
	return &p, nil
}
