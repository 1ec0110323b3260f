package desk

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

// Listen says where a company is reached. Its TLS comes from CertFile, from ACME, or else from a proxy.
type Listen struct {
	Origin string
	// Address is "" for the origin's port, or behind a proxy for 127.0.0.1:8080.
	Address           string
	CertFile, KeyFile string
	// ACME is the email address that the authority at ACMEDirectory gets; Let's Encrypt if that is "".
	ACME, ACMEDirectory string
	// Proxy allows plain HTTP on an address that other machines can reach.
	Proxy        bool
	MetricsToken string
	// Drain is how long it goes on serving once /ready has begun to fail.
	Drain time.Duration
	// Ready is called once it serves.
	Ready func(Serving)
}

func (l Listen) proxied() bool { return l.CertFile == "" && l.ACME == "" }

// check resolves the address once, so that what is checked is what is listened on.
func (l Listen) check() (origin *url.URL, address string, err error) {
	origin, err = pap.ParseURL(strings.TrimSuffix(l.Origin, "/"))
	if err != nil || origin.Path != "" || origin.RawQuery != "" {
		return nil, "", problem.New(problem.Invalid, "--origin needs the HTTPS URL at which agents reach the company, with no path, such as https://shop.example")
	}
	switch port := cmp.Or(origin.Port(), "443"); {
	case l.Address != "":
	case l.proxied():
		l.Address = "127.0.0.1:8080"
	case net.ParseIP(origin.Hostname()).IsLoopback() || origin.Hostname() == "localhost":
		l.Address = net.JoinHostPort(origin.Hostname(), port)
	default:
		l.Address = ":" + port
	}
	at, err := net.ResolveTCPAddr("tcp", l.Address)
	switch {
	case err != nil:
		err = problem.New(problem.Invalid, "--listen needs HOST:PORT, such as :443 or 127.0.0.1:8080 (%w)", err)
	case (l.CertFile == "") != (l.KeyFile == ""):
		err = problem.New(problem.Invalid, "--tls-cert and --tls-key go together")
	case l.CertFile != "" && l.ACME != "", l.Proxy && !l.proxied():
		err = problem.New(problem.Invalid, "choose one source of TLS: --tls-cert, --acme or --proxy")
	case l.ACME == "" && l.ACMEDirectory != "":
		err = problem.New(problem.Invalid, "--acme-directory goes with --acme")
	case l.ACME != "" && (!strings.Contains(l.ACME, "@") || !strings.Contains(origin.Hostname(), ".") || net.ParseIP(origin.Hostname()) != nil):
		err = problem.New(problem.Invalid, "--acme needs your email address, and an origin with a public domain name")
	case l.proxied() && !l.Proxy && !at.IP.IsLoopback():
		err = problem.New(problem.Invalid, "%s can be reached from other machines, so it needs TLS; give --tls-cert and --tls-key, or --acme, or --proxy if only a proxy that has TLS can reach it", l.Address)
	}
	return origin, at.String(), err
}

// tlsConfig returns nil behind a proxy.
func (d *desk) tlsConfig(l Listen, host string) (*tls.Config, error) {
	if l.proxied() {
		return nil, nil
	}
	if l.ACME != "" {
		transport, err := d.broker.Guarded(true)
		m := &autocert.Manager{
			Prompt: autocert.AcceptTOS, Email: l.ACME, HostPolicy: autocert.HostWhitelist(host), Cache: store.Certificates{Store: d.store},
			Client: &acme.Client{DirectoryURL: cmp.Or(l.ACMEDirectory, acme.LetsEncryptURL), HTTPClient: &http.Client{Transport: transport}},
		}
		config := &tls.Config{NextProtos: []string{"http/1.1", acme.ALPNProto}}
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, err := m.GetCertificate(hello)
			if err != nil && hello.ServerName == host {
				d.log.Error("certificate.failed", "error", err)
			}
			return certificate, err
		}
		return config, err
	}
	if err := outside(d.Definition, "the certificate's key", l.KeyFile); err != nil {
		return nil, err
	}
	files := &certificateFiles{listen: l, host: host}
	if err := files.reload(); err != nil {
		return nil, problem.New(problem.Invalid, "cannot use --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{NextProtos: []string{"http/1.1"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		files.mu.Lock()
		defer files.mu.Unlock()
		if err := files.reload(); err != nil { // as between the two files of a renewal; the old pair still serves
			d.log.Error("certificate.failed", "error", err)
		}
		return files.current, nil
	}}, nil
}

// certificateFiles is a certificate that is read again when it has been renewed.
type certificateFiles struct {
	listen Listen
	host   string

	mu      sync.Mutex
	changed [2]time.Time
	current *tls.Certificate
}

func (f *certificateFiles) reload() error {
	var changed [2]time.Time
	for i, name := range []string{f.listen.CertFile, f.listen.KeyFile} {
		if info, err := os.Stat(name); err == nil { // loading reports the rest
			changed[i] = info.ModTime()
		}
	}
	if f.current != nil && changed == f.changed {
		return nil
	}
	f.changed = changed
	certificate, err := tls.LoadX509KeyPair(f.listen.CertFile, f.listen.KeyFile)
	if err == nil {
		err = certificate.Leaf.VerifyHostname(f.host)
	}
	if err == nil {
		f.current = &certificate
	}
	return err
}
