package pap

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
	"github.com/go-jose/go-jose/v4"
)

// Operator signs requests with Web Bot Auth, an HTTP Message Signature
// (RFC 9421) that bot defences check before a company's own code runs (5.3).
type Operator struct {
	private ed25519.PrivateKey
	keyID   string
	// agent is Signature-Agent, which says where the key is.
	agent string
}

// operatorKey derives an Ed25519 key, the one kind that every verifier takes.
// Being derived, it moves and rotates with the Key.
func (k *Key) operatorKey() (ed25519.PrivateKey, jose.JSONWebKey, error) {
	if k.secret == nil {
		return nil, jose.JSONWebKey{}, errors.New("only a key from ParseKey or GenerateKey has an operator key")
	}
	seed, err := hkdf.Key(sha256.New, k.secret, nil, "web-bot-auth", ed25519.SeedSize)
	if err != nil {
		return nil, jose.JSONWebKey{}, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := jose.JSONWebKey{Key: private.Public(), Use: "sig"}
	public.KeyID, err = thumbprint(public)
	return private, public, err
}

// Operator returns the signer of the Ed25519 key that Documents publishes for Key.
func (id Identity) Operator() (*Operator, error) {
	metadata, err := id.Metadata()
	if err != nil {
		return nil, err
	}
	private, public, err := id.Key.operatorKey()
	if err != nil {
		return nil, err
	}
	// The draft's default, a directory at the host's well-known path, is out of reach on a shared static host.
	item := httpsfv.NewItem(metadata.JWKSURI)
	item.Params.Add("type", httpsfv.Token("jwks_uri"))
	agent, err := httpsfv.Marshal(item)
	return &Operator{private: private, keyID: public.KeyID, agent: "sig1=" + agent}, err
}

// Sign signs a request whose Poppy-Session and Authorization headers are final.
// It needs no nonce, since it covers the Session JWT's jti.
func (o *Operator) Sign(req *http.Request, now time.Time) {
	authority := Domain(req.URL)
	covered := [][2]string{
		{`"@method"`, req.Method}, {`"@authority"`, authority},
		{`"@path"`, strings.TrimPrefix(Target(req.URL), "https://"+authority)},
		// The draft names only our member, with ;key, which the web-bot-auth
		// package cannot verify. The whole field is that member.
		{`"signature-agent"`, o.agent}, {`"poppy-session"`, req.Header.Get(HeaderSession)},
	}
	if authorization := req.Header.Get("Authorization"); authorization != "" {
		covered = append(covered, [2]string{`"authorization"`, authorization})
	}
	base, names := make([]byte, 0, 2048), make([]string, len(covered))
	for i, component := range covered {
		names[i] = component[0]
		base = append(append(append(append(base, component[0]...), ": "...), component[1]...), '\n')
	}
	input := "(" + strings.Join(names, " ") + ");created=" + strconv.FormatInt(now.Unix(), 10) +
		";expires=" + strconv.FormatInt(now.Add(2*Leeway).Unix(), 10) + `;keyid="` + o.keyID + `";alg="ed25519";tag="web-bot-auth"`
	signature := ed25519.Sign(o.private, append(append(base, `"@signature-params": `...), input...))
	req.Header.Set("Signature-Agent", o.agent)
	req.Header.Set("Signature-Input", "sig1="+input)
	req.Header.Set("Signature", "sig1=:"+base64.StdEncoding.EncodeToString(signature)+":")
}
