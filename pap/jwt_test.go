package pap_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

const (
	clientID = "https://agent.example/agent.json"
	issuer   = "https://shop.example"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func identity(t testing.TB, algorithm string) pap.Identity {
	t.Helper()
	if algorithm == pap.PS384 {
		return pap.Identity{ClientID: clientID, Key: must(pap.NewKey(must(rsa.GenerateKey(rand.Reader, 2048))))}
	}
	return pap.Identity{ClientID: clientID, Key: must(pap.GenerateKey())}
}

// signed is one token of each kind, for one request.
type signed struct {
	now                                   time.Time
	request                               pap.Request
	claims                                pap.Session
	published                             jose.JSONWebKey
	key                                   *pap.DelegatedKey
	assertion, proof, session, delegation string
}

func sign(id pap.Identity) *signed {
	s := &signed{
		now:     time.Unix(1_800_000_000, 0),
		request: pap.Request{Method: "GET", Target: issuer + "/orders", AccessToken: "token"},
		claims:  pap.Session{ClientID: clientID, Company: issuer, ID: pap.NewID(), UserID: pap.NewID()},
	}
	_, keys, _ := id.Documents()
	s.published = keys.Find(id.Key.ID)[0]
	s.key = must(id.Delegate(s.now, time.Hour))
	s.assertion, s.session = must(id.Assert(issuer, s.now)), must(s.key.Sign(s.claims, s.request, s.now))
	s.proof = must(must(pap.GenerateKey()).Prove(s.request, "", s.now))
	s.delegation = parse(s.session).Signatures[0].Header.ExtraHeaders["poppy_dlg"].(string)
	return s
}

func parse(token string) *jose.JSONWebSignature {
	return must(jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.ES256, jose.PS384}))
}

func (s *signed) find(string, string) ([]crypto.PublicKey, error) {
	return []crypto.PublicKey{s.published.Key}, nil
}

// accepted returns the kinds of token that one passes for.
func (s *signed) accepted(token string) (kinds string) {
	delegation := func(token string) (*pap.Delegation, error) { return pap.VerifyDelegation(token, s.find, s.now) }
	if _, err := pap.VerifyAssertion(token, issuer, s.find, s.now); err == nil {
		kinds += "assertion"
	}
	if _, err := pap.VerifyProof(token, s.request, s.now); err == nil {
		kinds += "proof"
	}
	if _, err := pap.VerifySession(token, issuer, s.request, s.now, delegation); err == nil {
		kinds += "session"
	}
	if _, err := delegation(token); err == nil {
		kinds += "delegation"
	}
	return kinds
}

func (s *signed) byKind() map[string]string {
	return map[string]string{"assertion": s.assertion, "proof": s.proof, "session": s.session, "delegation": s.delegation}
}

func TestSection5_2GoJoseVerifiesWhatWeSign(t *testing.T) {
	for _, algorithm := range []string{pap.ES256, pap.PS384} {
		s := sign(identity(t, algorithm))
		_, err := parse(s.assertion).Verify(s.published)
		equal(t, "the assertion", err, nil)
		_, err = parse(s.proof).Verify(parse(s.proof).Signatures[0].Header.JSONWebKey)
		equal(t, "the proof", err, nil)

		var delegation struct {
			Confirmation struct {
				JWK jose.JSONWebKey `json:"jwk"`
			} `json:"cnf"`
		}
		payload := must(parse(s.delegation).Verify(s.published))
		equal(t, "the delegation", json.Unmarshal(payload, &delegation), nil)
		equal(t, "it names the user or company", strings.Contains(string(payload), issuer) || strings.Contains(string(payload), s.claims.UserID), false)
		key := delegation.Confirmation.JWK
		equal(t, "kid", parse(s.session).Signatures[0].Header.KeyID, base64.RawURLEncoding.EncodeToString(must(key.Thumbprint(crypto.SHA256))))
		for range 500 { // one signature in 128 has a leading zero to pad
			_, err = parse(must(s.key.Sign(s.claims, s.request, s.now))).Verify(key)
			equal(t, "the Session JWT", err, nil)
		}
	}
}

func TestSection10_4NoTokenPassesForAnother(t *testing.T) {
	s := sign(identity(t, pap.ES256))
	for kind, token := range s.byKind() {
		equal(t, "accepted as", s.accepted(token), kind)
	}
}

func TestSection5_2NothingIsSignedAfterExpiry(t *testing.T) {
	s := sign(identity(t, pap.ES256))
	_, err := s.key.Sign(s.claims, s.request, s.now.Add(time.Hour+time.Second))
	equal(t, "refused", err != nil, true)
	equal(t, "the longest life", must(identity(t, pap.ES256).Delegate(s.now, 100*time.Hour)).ExpiresAt.Sub(s.now), 24*time.Hour)
}

func TestSection10_2Redact(t *testing.T) {
	for kind, token := range sign(identity(t, pap.ES256)).byKind() {
		equal(t, kind, pap.Redact(`{"echo":"`+token+`"}`, "#"), `{"echo":"#"}`)
	}
}

func TestSection4_5TheKeyInAProof(t *testing.T) {
	private, now, request := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), time.Now(), pap.Request{Method: "GET", Target: issuer + "/"}
	claims := must(json.Marshal(pap.Binding{Method: "GET", Target: request.Target, IssuedAt: pap.Seconds(now.Unix()), ID: "1"}))
	point, text := must(private.PublicKey.Bytes()), base64.RawURLEncoding.EncodeToString
	for name, c := range map[string]struct {
		change map[string]any
		valid  bool
	}{
		"as it is":          {map[string]any{"kid": "any"}, true},
		"with a line break": {map[string]any{"x": text(point[1:33]) + "\n"}, true},
		"with its secret":   {map[string]any{"d": text(must(private.Bytes()))}, false},
		"another curve":     {map[string]any{"crv": "secp256k1"}, false},
		"another type":      {map[string]any{"kty": "OKP"}, false},
		"off the curve":     {map[string]any{"y": text(point[1:33])}, false},
		"split elsewhere":   {map[string]any{"x": text(point[1:32]), "y": text(point[32:])}, false},
	} {
		jwk := map[string]any{"kty": "EC", "crv": "P-256", "x": text(point[1:33]), "y": text(point[33:])}
		maps.Copy(jwk, c.change)
		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: private}, new(jose.SignerOptions).WithType("dpop+jwt").WithHeader("jwk", jwk)))
		proof, err := pap.VerifyProof(must(must(signer.Sign(claims)).CompactSerialize()), request, now)
		if equal(t, name, err == nil, c.valid); c.valid {
			equal(t, name+": the thumbprint", proof.KeyID, must(pap.NewKey(private)).ID)
		}
	}
}
