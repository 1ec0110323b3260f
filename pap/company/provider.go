package company

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// provider is another server of the company's own: its OpenID Connect
// provider, or its existing issuer.
type provider struct {
	url       string
	transport http.RoundTripper
	now       func() time.Time
	known     atomic.Pointer[published]

	// mu is held while fetching.
	mu      sync.Mutex
	err     error
	triedAt time.Time
}

// published is a provider's metadata and keys.
type published struct {
	Issuer        string `json:"issuer"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	Introspection string `json:"introspection_endpoint"`
	JWKSURI       string `json:"jwks_uri"`

	keys      pap.KeySet
	fetchedAt time.Time
}

func newProvider(url string, c *Config) *provider {
	// The company chose it, so it may be on a private network.
	return &provider{url: url, transport: pap.Network{AllowPrivate: true, Roots: c.Network.Roots}.Transport(), now: c.Now}
}

// get returns what the provider published at most maxAge ago. While it cannot
// be reached, what was known serves for up to an hour.
func (p *provider) get(ctx context.Context, maxAge time.Duration) (*published, error) {
	within := func(age time.Duration) *published {
		if known := p.known.Load(); known != nil && p.now().Sub(known.fetchedAt) < age {
			return known
		}
		return nil
	}
	if known := within(maxAge); known != nil {
		return known, nil
	}
	if !p.mu.TryLock() {
		// A slow fetch holds up only those who have nothing to go on, or want a new key.
		if known := within(time.Hour); known != nil && maxAge >= agentLifetime {
			return known, nil
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	if p.now().Sub(p.triedAt) >= agentRetry {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		var fetched *published
		if fetched, p.err = p.fetch(ctx); p.err == nil {
			p.known.Store(fetched)
		}
		p.triedAt = p.now()
	}
	if known := within(time.Hour); known != nil {
		return known, nil
	}
	return nil, p.err
}

func (p *provider) fetch(ctx context.Context) (*published, error) {
	u, err := pap.ParseURL(p.url)
	if err != nil {
		return nil, err
	}
	found := &published{fetchedAt: p.now()}
	err = pap.FetchJSON(ctx, p.transport, strings.TrimSuffix(p.url, "/")+"/.well-known/openid-configuration", found)
	if err != nil {
		err = pap.FetchJSON(ctx, p.transport, pap.WellKnown(u, pap.IssuerMetadataPath), found)
	}
	switch {
	case err != nil:
	case found.Issuer != p.url:
		err = fmt.Errorf("it names the issuer %q", found.Issuer)
	case found.JWKSURI != "":
		err = pap.FetchJSON(ctx, p.transport, found.JWKSURI, &found.keys)
	}
	if err != nil { // as text, since its status is not one to pass on
		return nil, errors.New("the metadata of " + p.url + ": " + err.Error())
	}
	return found, nil
}

// audience is a JWT's aud, which is a string or a list.
type audience []string

func (a *audience) UnmarshalJSON(data []byte) error {
	if *a = make(audience, 1); json.Unmarshal(data, &(*a)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(a))
}

// lifetime is the claims that every token of a provider has.
type lifetime struct {
	Issuer    string   `json:"iss"`
	Audience  audience `json:"aud"`
	Expires   float64  `json:"exp"`
	NotBefore float64  `json:"nbf"`
}

func (l lifetime) covers(now time.Time) bool {
	return float64(now.Unix()) < l.Expires && l.NotBefore <= float64(now.Add(pap.Leeway).Unix())
}

// verify returns the payload of an unexpired JWT that the provider signed, or
// nil. types, if any, are what its typ may be. An error is the provider's outage.
func (p *provider) verify(ctx context.Context, token string, types ...string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	if err != nil {
		return nil, nil
	}
	header := signed.Signatures[0].Protected
	if typ, _ := header.ExtraHeaders[jose.HeaderType].(string); len(types) > 0 && !slices.Contains(types, strings.ToLower(typ)) {
		return nil, nil
	}
	for _, maxAge := range []time.Duration{agentLifetime, agentRetry} { // it may have added the key since
		known, err := p.get(ctx, maxAge)
		if err != nil {
			return nil, err
		}
		for _, key := range known.keys.Find(header.KeyID) {
			if payload, err := signed.Verify(key); err == nil {
				var l lifetime
				if json.Unmarshal(payload, &l) != nil || l.Issuer != p.url || !l.covers(p.now()) {
					return nil, nil
				}
				return payload, nil
			}
		}
	}
	return nil, nil
}

// post sends a form to one of the provider's endpoints as a client of it, and decodes the answer.
func (p *provider) post(ctx context.Context, endpoint, clientID, secret string, form url.Values, answer any) error {
	if _, err := pap.ParseURL(endpoint); err != nil {
		return fmt.Errorf("an endpoint in the metadata of %s: %w", p.url, err)
	}
	if secret == "" {
		form.Set("client_id", clientID)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	if secret != "" {
		req.SetBasicAuth(url.QueryEscape(clientID), url.QueryEscape(secret)) // RFC 6749, 2.3.1
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	body, err := pap.ReadBody(resp, pap.MaxDocument)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %.200q", endpoint, resp.Status, body)
	}
	return json.Unmarshal(body, answer)
}
