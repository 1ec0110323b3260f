// Package paptest runs the parties of the Personal Agent Protocol on loopback,
// over real TLS, for tests and demos.
package paptest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

// World is a throwaway certificate authority and the sites that it vouches for.
type World struct {
	// CA is the authority's certificate as PEM, for SSL_CERT_FILE. Its private
	// key is dropped once the sites' one certificate is signed.
	CA []byte
	// Network trusts the authority alone, and may reach loopback.
	Network pap.Network

	certificate tls.Certificate
	mu          sync.Mutex
	sites       []*Site
}

// NewWorld makes the authority.
func NewWorld() (*World, error) {
	now := time.Now()
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Throwaway test authority"}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(7 * 24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := certify(authority, nil)
	if err != nil {
		return nil, err
	}
	leaf, err := certify(&x509.Certificate{
		NotBefore: authority.NotBefore, NotAfter: authority.NotAfter, Subject: pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &root)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(root.Leaf)
	return &World{
		CA:          pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}),
		Network:     pap.Network{AllowPrivate: true, Roots: roots},
		certificate: leaf,
	}, nil
}

// certify makes a key and its certificate, which signs itself if issuer is nil.
func certify(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Certificate returns the certificate for localhost and 127.0.0.1, for a server of one's own.
func (w *World) Certificate() tls.Certificate { return w.certificate }

// Site is an HTTPS server on a free port of loopback.
type Site struct {
	// Domain is 127.0.0.1:PORT.
	Domain string
	Origin string

	server  *http.Server
	handler atomic.Pointer[http.Handler]
}

// NewSite starts a site that answers 404 until it is given a handler. A
// company must know its origin before it can be made, so these are two steps.
func (w *World) NewSite() (*Site, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Site{Domain: listener.Addr().String(), Origin: "https://" + listener.Addr().String()}
	s.Handle(http.NotFoundHandler())
	s.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{w.certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go func() { _ = s.server.ServeTLS(listener, "", "") }() // it returns when the site is closed
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sites = append(w.sites, s)
	return s, nil
}

// Handle sets the site's handler, and may be called while it serves.
func (s *Site) Handle(h http.Handler) { s.handler.Store(&h) }

// Close stops the site and drops its connections.
func (s *Site) Close() { _ = s.server.Close() } // its only error is the listener's

// Close stops every site.
func (w *World) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.sites {
		s.Close()
	}
}

// NewAgent publishes an identity on a site of its own. A nil key gets a new one.
func (w *World) NewAgent(name string, key *pap.Key) (id pap.Identity, err error) {
	if key == nil {
		if key, err = pap.GenerateKey(); err != nil {
			return id, err
		}
	}
	site, err := w.NewSite()
	if err != nil {
		return id, err
	}
	id = pap.Identity{ClientID: site.Origin + "/agent.json", Name: name, Key: key}
	metadata, keys, err := id.Documents()
	site.Handle(Documents(map[string]any{"/agent.json": metadata, "/jwks.json": keys}))
	return id, err
}

// Documents serves each value as JSON at its path. A value that is an
// http.Handler answers for itself.
func Documents(byPath map[string]any) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch document := byPath[r.URL.Path].(type) {
		case nil:
			http.NotFound(w, r)
		case http.Handler:
			document.ServeHTTP(w, r)
		default:
			company.WriteJSON(w, http.StatusOK, document)
		}
	})
}

// LoseAnswer lets h handle a request in full, and then drops the connection
// in place of its answer.
func LoseAnswer(h http.Handler, r *http.Request) {
	h.ServeHTTP(discard{http.Header{}}, r)
	panic(http.ErrAbortHandler)
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
