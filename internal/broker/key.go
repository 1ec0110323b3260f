package broker

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/vault"
	"github.com/satchel/satchel/pap"
)

// Service is a server that the owner configured, such as a model provider.
type Service struct {
	URL string
	// Secret names its key in the vault; "" if it needs none.
	Secret string
	// Variable names its key in the environment instead, for a broker WithoutVault.
	Variable string
	// Header and Prefix say how the key is sent, such as "Authorization" and "Bearer ".
	Header, Prefix string
}

func originOf(u *url.URL) string { return strings.ToLower(u.Scheme + "://" + u.Host) }

// StoreKey seals an API key for use at one URL's origin alone.
func (b *Broker) StoreKey(name, serviceURL, key string) error {
	u, err := url.Parse(serviceURL)
	if err != nil {
		return err
	}
	if err := checkKey(key); err != nil {
		return err
	}
	b.conceal(key)
	return b.vault.Put(name, originOf(u), key)
}

func checkKey(key string) error {
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return problem.New(problem.Invalid, "the key holds a space, a line break or a character outside ASCII; copy it again")
	}
	return nil
}

// Transport returns a transport that reaches one service and nothing else, and
// adds its key. The owner chose the address, so it may be a private one.
func (b *Broker) Transport(s Service) (http.RoundTripper, error) {
	u, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	t := &bound{origin: originOf(u), header: s.Header}
	if s.Secret != "" {
		var key string
		if err := b.vault.Get(s.Secret, t.origin, &key); errors.Is(err, vault.ErrAbsent) {
			return nil, problem.New(problem.NotConfigured, "the vault has no secret named %s", s.Secret)
		} else if err != nil {
			return nil, err
		}
		b.conceal(key)
		t.value = s.Prefix + key
	}
	if s.Variable != "" {
		key, _ := b.Variable(s.Variable)
		if key = strings.TrimSpace(key); key == "" {
			return nil, problem.New(problem.NotConfigured, "the variable %s is not set; set it where satchel is started", s.Variable)
		}
		if err := checkKey(key); err != nil {
			return nil, fmt.Errorf("in the variable %s, %w", s.Variable, err)
		}
		b.conceal(key)
		t.value = s.Prefix + key
	}
	if u.Scheme == "http" { // loading the authorities takes longer than a local turn
		t.base = pap.Network{AllowPrivate: true}.Transport()
		return t, nil
	}
	t.base, err = b.Guarded(true)
	return t, err
}

// Guarded returns a transport with no credential, for URLs that another party
// supplies. allowPrivate lifts the address guard.
func (b *Broker) Guarded(allowPrivate bool) (*http.Transport, error) {
	roots, err := b.roots()
	return pap.Network{AllowPrivate: allowPrivate, Roots: roots}.Transport(), err
}

// Roots returns the certificate authorities to trust, or nil for the system's.
func (b *Broker) Roots() (*x509.CertPool, error) { return b.roots() }

type bound struct {
	base          http.RoundTripper
	origin        string
	header, value string
}

func (t *bound) RoundTrip(req *http.Request) (*http.Response, error) {
	if originOf(req.URL) != t.origin {
		return nil, fmt.Errorf("this connection is to %s, not %s", t.origin, originOf(req.URL))
	}
	if t.value == "" {
		return t.base.RoundTrip(req)
	}
	resp, err := t.base.RoundTrip(t.withKey(req))
	if err == nil {
		resp.Request = req // the copy holds the key
	}
	return resp, err
}
