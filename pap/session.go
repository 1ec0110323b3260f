package pap

import (
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	typeSession    = "poppy-session+jwt"
	typeDelegation = "poppy-delegation+jwt"
	maxDelegation  = 24 * time.Hour
)

// Request is what a Session JWT or a DPoP proof is tied to.
type Request struct {
	Method string
	// Target is the URL as the function Target spells it.
	Target string
	// AccessToken is "" on a request without one.
	AccessToken string
}

// Binding is the claims that tie a JWT to one request.
type Binding struct {
	Method    string  `json:"htm"`
	Target    string  `json:"htu"`
	IssuedAt  Seconds `json:"iat"`
	ID        string  `json:"jti"`
	TokenHash *string `json:"ath,omitzero"`
}

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return encoding.EncodeToString(sum[:])
}

func bind(r Request, now time.Time) Binding {
	b := Binding{Method: r.Method, Target: r.Target, IssuedAt: seconds(now), ID: NewID()}
	if r.AccessToken != "" {
		b.TokenHash = new(hashToken(r.AccessToken))
	}
	return b
}

func (b *Binding) check(r Request, now time.Time) error {
	switch {
	case b.Method != r.Method:
		return errors.New("its htm is not this request's method")
	case !sameTarget(b.Target, r.Target):
		return fmt.Errorf("its htu is not %s", r.Target)
	case !b.IssuedAt.near(now):
		return errors.New("its iat is more than a minute from the server's clock")
	case b.ID == "" || len(b.ID) > 256:
		return errors.New("its jti is missing or too long")
	case r.AccessToken == "" && b.TokenHash != nil:
		return errors.New("it has an ath, and the request has no access token")
	case r.AccessToken != "" && (b.TokenHash == nil || *b.TokenHash != hashToken(r.AccessToken)):
		return errors.New("its ath is not the hash of the access token")
	}
	return nil
}

// sameTarget allows the differences in spelling that RFC 9449, 4.3 does.
func sameTarget(claimed, actual string) bool {
	if claimed == actual {
		return true
	}
	u, err := ParseURL(claimed)
	return err == nil && u.RawQuery == "" && Target(u) == actual
}

// Session is the claims that stay the same throughout a Session (5.2).
type Session struct {
	ClientID string `json:"iss"`
	// Company is the company's identifier (3.2).
	Company string `json:"aud"`
	ID      string `json:"sid"`
	UserID  string `json:"sub"`
	AgentID string `json:"agent_id,omitzero"`
}

// SessionClaims is the payload of a Session JWT.
type SessionClaims struct {
	Session
	Binding
}

type delegationClaims struct {
	ClientID     string `json:"iss"`
	Confirmation struct {
		JWK jsontext.Value `json:"jwk"`
	} `json:"cnf"`
	IssuedAt  Seconds `json:"iat"`
	ExpiresAt Seconds `json:"exp"`
	ID        string  `json:"jti"`
}

// DelegatedKey signs Session JWTs for one User ID until it expires.
type DelegatedKey struct {
	ExpiresAt time.Time

	key    *Key
	header string
}

// Delegate makes a key and vouches for it. The delegation says nothing about
// the user or the company.
func (id Identity) Delegate(now time.Time, lifetime time.Duration) (*DelegatedKey, error) {
	key, err := GenerateKey()
	if err != nil {
		return nil, err
	}
	expires := now.Add(min(lifetime, maxDelegation)).Truncate(time.Second)
	claims := delegationClaims{ClientID: id.ClientID, IssuedAt: seconds(now), ExpiresAt: seconds(expires), ID: NewID()}
	claims.Confirmation.JWK = key.jwk
	delegation, err := id.Key.sign(header{Type: typeDelegation, KeyID: id.Key.ID}, claims)
	if err != nil {
		return nil, err
	}
	encoded, err := key.encodeHeader(header{Type: typeSession, KeyID: key.ID, Delegation: delegation})
	return &DelegatedKey{ExpiresAt: expires, key: key, header: encoded}, err
}

// Sign returns the Poppy-Session header for one attempt at one request.
func (d *DelegatedKey) Sign(s Session, r Request, now time.Time) (string, error) {
	if now.After(d.ExpiresAt) {
		return "", errors.New("the delegation has expired")
	}
	return d.key.signAfter(d.header, &SessionClaims{Session: s, Binding: bind(r, now)})
}

// Delegation is a verified delegation. A company may keep it until it expires.
type Delegation struct {
	clientID  string
	key       crypto.PublicKey
	keyID     string
	expiresAt Seconds
}

// VerifyDelegation checks a delegation against its agent's published keys.
func VerifyDelegation(token string, find KeyFinder, now time.Time) (*Delegation, error) {
	var c delegationClaims
	t, err := parseJWT(token, typeDelegation, &c)
	switch {
	case err != nil:
		return nil, err
	case t.header.KeyID == "" || c.ID == "":
		return nil, errors.New("it lacks kid or jti")
	case c.IssuedAt.after(now.Add(Leeway)):
		return nil, errors.New("its iat is in the future")
	case float64(c.ExpiresAt-c.IssuedAt) > maxDelegation.Seconds():
		return nil, errors.New("it lasts more than 24 hours")
	}
	key, keyID, err := parsePublic(c.Confirmation.JWK)
	if err != nil {
		return nil, err
	}
	if err := t.verifyPublished(c.ClientID, find); err != nil {
		return nil, err
	}
	return &Delegation{clientID: c.ClientID, key: key, keyID: keyID, expiresAt: c.ExpiresAt}, nil
}

// VerifySession makes the checks of 5.3 that need no stored state. delegation
// is VerifyDelegation, or a cache in front of it. The caller is left to check
// the access token's client, and to refuse a jti that it has seen.
func VerifySession(token, company string, r Request, now time.Time, delegation func(token string) (*Delegation, error)) (*SessionClaims, error) {
	var c SessionClaims
	t, err := parseJWT(token, typeSession, &c)
	switch {
	case err != nil:
		return nil, err
	case t.header.Delegation == "":
		return nil, errors.New("it carries no delegation")
	case c.Company != company:
		return nil, fmt.Errorf("its aud is not %s", company)
	case !ValidID(c.Session.ID) || c.UserID == "" || len(c.UserID) > 256 || len(c.AgentID) > 256:
		return nil, errors.New("its sid, sub or agent_id is missing or malformed")
	}
	if err := c.check(r, now); err != nil {
		return nil, err
	}
	d, err := delegation(t.header.Delegation)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its delegation is refused: %w", err)
	case d.clientID != c.ClientID:
		return nil, errors.New("its delegation is another agent's")
	case !d.expiresAt.after(now):
		return nil, errors.New("its delegation has expired")
	case t.header.KeyID != d.keyID || !t.signedBy(d.key):
		return nil, errors.New("the delegated key did not sign it")
	}
	return &c, nil
}
