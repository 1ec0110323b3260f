package pap_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// Whatever is accepted has the header and claims that were signed. Each process
// of the fuzzer has keys of its own, so the input is an edit and not a token.
func FuzzEditedTokens(f *testing.F) {
	s := sign(identity(f, pap.ES256))
	kinds := slices.Sorted(maps.Keys(s.byKind()))
	for kind := range uint8(4) {
		f.Add(kind, uint16(0), uint16(0), "")
		f.Add(kind, uint16(60), uint16(1), "A")
		f.Add(kind, uint16(0), uint16(9999), "..")
		f.Add(kind, uint16(9999), uint16(0), "\n")
	}
	f.Fuzz(func(t *testing.T, which uint8, at, cut uint16, put string) {
		kind := kinds[which%4]
		ours := s.byKind()[kind]
		token := ours[:min(int(at), len(ours))] + put + ours[min(int(at)+int(cut), len(ours)):]
		if got := s.accepted(token); got != "" || token == ours {
			equal(t, "accepted as", got, kind)
			equal(t, "what was signed", token[:strings.LastIndex(token, ".")], ours[:strings.LastIndex(ours, ".")])
		}
	})
}

// An agent can sign anything. What passes is of one kind, and says what that kind must.
func FuzzSignedClaims(f *testing.F) {
	private, text := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), base64.RawURLEncoding.EncodeToString
	s := sign(pap.Identity{ClientID: clientID, Key: must(pap.NewKey(private))})
	own := strings.NewReplacer("JWK", string(must(s.published.MarshalJSON())), "KID", s.published.KeyID)
	delegated := func(header, claims string) string {
		input := text([]byte(own.Replace(header))) + "." + text([]byte(own.Replace(claims)))
		sum := sha256.Sum256([]byte(input))
		a, b, _ := ecdsa.Sign(rand.Reader, private, sum[:])
		return input + "." + text(append(a.FillBytes(make([]byte, 32)), b.FillBytes(make([]byte, 32))...))
	}
	const times, bound = `"iat":1800000000,"exp":1800000060,"jti":"j"`, `"htm":"GET","htu":"` + issuer + `/orders","ath":"PEaenWxYddN6Q_NT1PiOYfz4EsZu7jRXRlpAsNpBU-A"`
	seeds := map[string][2]string{
		"assertion":  {`{"alg":"ES256"}`, `{"iss":"a","sub":"a","aud":"` + issuer + `",` + times + `}`},
		"proof":      {`{"alg":"ES256","typ":"dpop+jwt","jwk":JWK}`, `{` + bound + `,` + times + `}`},
		"delegation": {`{"alg":"ES256","typ":"poppy-delegation+jwt","kid":"k"}`, `{"iss":"a","cnf":{"jwk":JWK},` + times + `}`},
		"session":    {`{"alg":"ES256","typ":"poppy-session+jwt","kid":"KID","poppy_dlg":"DLG"}`, `{"iss":"a","sub":"u","sid":"` + s.claims.ID + `","aud":"` + issuer + `",` + bound + `,` + times + `}`},
	}
	delegation := delegated(seeds["delegation"][0], seeds["delegation"][1])
	token := func(header, claims string) string {
		return delegated(strings.Replace(header, "DLG", delegation, 1), claims)
	}
	for kind, seed := range seeds {
		equal(f, "the seed", s.accepted(token(seed[0], seed[1])), kind)
		f.Add(seed[0], seed[1])
		f.Add(seed[0], "null")
	}
	f.Fuzz(func(t *testing.T, header, claims string) {
		signed := token(header, claims)
		kind := s.accepted(signed)
		if kind == "" {
			return
		}
		var h, c map[string]any
		equal(t, "the header", json.Unmarshal([]byte(own.Replace(header)), &h, anyNumber()), nil)
		equal(t, "the claims", json.Unmarshal([]byte(own.Replace(claims)), &c, anyNumber()), nil)
		issued, _ := c["iat"].(float64)
		expires, _ := c["exp"].(float64)
		now := float64(s.now.Unix())
		tied := c["htm"] == "GET" && c["ath"] == pap.CodeChallenge("token") && math.Abs(issued-now) <= 60
		holds := map[string]bool{
			"assertion":  c["aud"] == issuer && c["iss"] == c["sub"] && expires > now && expires-issued <= 300,
			"proof":      h["typ"] == "dpop+jwt" && tied,
			"delegation": h["typ"] == "poppy-delegation+jwt" && expires-issued <= 86400,
			"session":    h["typ"] == "poppy-session+jwt" && tied && c["aud"] == issuer && c["iss"] == "a",
		}[kind]
		if !holds || h["alg"] != pap.ES256 || c["jti"] == nil || issued > now+60 {
			t.Fatalf("accepted as %s: %s %s", kind, header, claims)
		}
	})
}

// anyNumber reads a number that no float64 holds, which a token may have in a member that nobody reads.
func anyNumber() json.Options {
	return json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, into *any) error {
		if d.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		number, err := d.ReadValue()
		*into, _ = strconv.ParseFloat(string(number), 64)
		return err
	}))
}

// A header that is understood means the same when it is written out and read again.
func FuzzHeaders(f *testing.F) {
	id := pap.NewID()
	f.Add(`operation_id="` + id + `", revision="` + id + `", approver="user", approved_at=1800000000, reference="a\"b"`)
	f.Add(`sid="` + id + `", ref="a.b"`)
	f.Add(`"operations";v="3", "links";v="1", (a b);c=:YQ==:, @1, %"a%c3%a9"`)
	f.Add(`DPoP error="insufficient_scope", scope="a b", resource_metadata="https://shop.example/m"`)
	f.Add("120")
	f.Fuzz(func(t *testing.T, value string) {
		if a, err := pap.ParseApproval([]string{value}); err == nil {
			equal(t, "the approval", *must(pap.ParseApproval([]string{must(a.Header())})), *a)
		}
		if o, err := pap.ParseWebOperation([]string{value}); err == nil {
			equal(t, "the operation", must(pap.ParseWebOperation([]string{must(o.Header())})), o)
		}
		if all := pap.ParseExtensions([]string{value}); all != nil {
			equal(t, "the same extensions", slices.Equal(pap.ParseExtensions([]string{must(pap.FormatExtensions(all...))}), all), true)
		}
		h := http.Header{"Www-Authenticate": {value}, "Retry-After": {value}}
		equal(t, "a wait below zero", pap.RetryAfter(h) < 0, false)
		if c := pap.ParseChallenge(h); !strings.Contains(value, c.Error) || !strings.Contains(value, c.ResourceMetadata) {
			t.Fatalf("%+v is not in the header", c)
		}
	})
}

// Metadata that passes sends keys and sign-ins nowhere but to the agent's own domain, or to loopback.
func FuzzClientMetadata(f *testing.F) {
	f.Add(must(json.Marshal(must(identity(f, pap.ES256).Metadata()))), "http://127.0.0.1:8080/callback")
	f.Add([]byte(`{"client_id":"`+clientID+`","jwks_uri":"https://k.agent.example/k","token_endpoint_auth_method":"private_key_jwt","redirect_uris":["https://agent.example/a"]}`), "https://agent.example/a")
	f.Fuzz(func(t *testing.T, document []byte, redirect string) {
		var m pap.ClientMetadata
		if json.Unmarshal(document, &m) != nil || m.Validate(clientID) != nil {
			return
		}
		own := func(u *url.URL) bool {
			return u.Scheme == "https" && strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), ".agent.example")
		}
		equal(t, "its keys are its own", own(must(url.Parse(m.JWKSURI))), true)
		if m.AllowsRedirect(redirect) {
			u := must(url.Parse(redirect))
			equal(t, "the redirect is its own", own(u) || slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, u.Hostname()), true)
		}
	})
}
