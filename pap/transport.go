package pap

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	"github.com/go-json-experiment/json"
)

// MaxDocument is the largest discovery or metadata document that is read.
const MaxDocument = 1 << 20

// maxIdentity is the limit for each of an agent's two documents. It is lower
// because any stranger can have a company fetch and keep them.
const maxIdentity = 64 << 10

// ErrPrivateAddress means that the address guard refused a connection.
var ErrPrivateAddress = errors.New("not a public address on port 443")

// CheckAddress is the address guard (3): it refuses any IP:port but port 443
// of a public address. It runs at connect time, on the address that the name
// really resolved to, so a name that changes its answer cannot get past it.
func CheckAddress(network, address string) error {
	if ssrf.New(ssrf.WithPorts(443)).Safe(network, address, nil) != nil {
		return fmt.Errorf("%s is %w", address, ErrPrivateAddress)
	}
	return nil
}

// Network says how to reach the other party.
type Network struct {
	// AllowPrivate lifts the address guard, for a party that was configured on purpose.
	AllowPrivate bool
	// Roots are the certificate authorities to trust; nil means the system's.
	Roots *x509.CertPool
}

// Transport returns a transport for URLs that the other party supplies. It
// uses no proxy, which would hide the real address from the guard.
func (n Network) Transport() *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	if !n.AllowPrivate {
		dialer.Control = func(network, address string, _ syscall.RawConn) error { return CheckAddress(network, address) }
	}
	return &http.Transport{
		WriteBufferSize:     32 << 10, // so that most requests go in one write
		DialContext:         dialer.DialContext,
		Proxy:               refuseResend,
		TLSClientConfig:     &tls.Config{RootCAs: n.Roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
}

type sendOnceKey struct{}

// SendOnce stops a Network's transport from sending a request a second time on
// its own, as net/http does with some requests when a reused connection drops.
// The copy would repeat a jti.
func SendOnce(ctx context.Context) context.Context {
	// An attempt that picks a closed HTTP/2 connection sends nothing, and does not count.
	sent := new(atomic.Bool)
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	return httptrace.WithClientTrace(context.WithValue(ctx, sendOnceKey{}, sent), trace)
}

// refuseResend is the transport's Proxy function, because that is the one hook
// that net/http calls before each attempt and lets fail.
func refuseResend(req *http.Request) (*url.URL, error) {
	if sent, ok := req.Context().Value(sendOnceKey{}).(*atomic.Bool); ok && sent.Load() {
		return nil, errors.New("the connection dropped before an answer came")
	}
	return nil, nil
}

// ReadBody reads and closes a response's body, and refuses one over limit bytes.
func ReadBody(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.ContentLength <= limit {
		body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
		if int64(len(body)) <= limit {
			return body, err
		}
	}
	if limit < 1<<20 {
		return nil, fmt.Errorf("the answer is over the limit of %d KiB", limit>>10)
	}
	return nil, fmt.Errorf("the answer is over the limit of %d MiB", limit>>20)
}

// Fetched is a document and where it came from.
type Fetched struct {
	Body []byte
	// URL is where it was, after any redirects.
	URL    *url.URL
	Header http.Header
}

// Fetch gets a public document, with no credentials. It follows up to
// redirects redirects, each to HTTPS. Any status but 200 is an *Error.
func Fetch(ctx context.Context, transport http.RoundTripper, rawURL string, redirects int, limit int64) (_ *Fetched, err error) {
	late := errors.New("the limit is 30 s")
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, late)
	defer cancel()
	defer func() {
		if errors.Is(err, context.DeadlineExceeded) && errors.Is(context.Cause(ctx), late) { // over HTTP/2, the cause is not given
			err = fmt.Errorf("%w (%w)", err, late)
		} else if errors.Is(err, late) {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
	}()
	for {
		u, err := ParseURL(rawURL)
		if err != nil {
			return nil, err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
		if err != nil {
			return nil, err
		}
		req.Header.Set("Accept", "application/json, */*;q=0.5")
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode == http.StatusOK {
			body, err := ReadBody(resp, limit)
			return &Fetched{Body: body, URL: u, Header: resp.Header}, err
		}
		_ = resp.Body.Close() // only the status matters
		next, err := resp.Location()
		if resp.StatusCode/100 != 3 || err != nil {
			return nil, &Error{Status: resp.StatusCode}
		}
		if redirects--; redirects < 0 {
			return nil, &Error{Status: resp.StatusCode, Description: fmt.Sprintf("a redirect that may not be followed, to %.200q", next)}
		}
		rawURL = next.String()
	}
}

// Decode reads the document as JSON.
func (f *Fetched) Decode(v any) error {
	if err := json.Unmarshal(f.Body, v); err != nil {
		return fmt.Errorf("it is not valid JSON of the expected shape: %w", err)
	}
	return nil
}

// FetchJSON gets a document that may not redirect, and decodes it.
func FetchJSON(ctx context.Context, transport http.RoundTripper, rawURL string, v any) error {
	return fetchJSON(ctx, transport, rawURL, MaxDocument, v)
}

func fetchJSON(ctx context.Context, transport http.RoundTripper, rawURL string, limit int64, v any) error {
	f, err := Fetch(ctx, transport, rawURL, 0, limit)
	if err != nil {
		return err
	}
	return f.Decode(v)
}

// FetchIdentity gets and checks what an agent publishes (4.1, 5.3).
func FetchIdentity(ctx context.Context, transport http.RoundTripper, clientID string) (*ClientMetadata, *KeySet, error) {
	var metadata ClientMetadata
	var keys KeySet
	_, err := ParseClientID(clientID)
	if err == nil {
		err = fetchJSON(ctx, transport, clientID, maxIdentity, &metadata)
	}
	if err == nil {
		err = metadata.Validate(clientID)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the agent's metadata at %s: %w", clientID, err)
	}
	if err := fetchJSON(ctx, transport, metadata.JWKSURI, maxIdentity, &keys); err != nil {
		return nil, nil, fmt.Errorf("the agent's keys at %s: %w", metadata.JWKSURI, err)
	}
	return &metadata, &keys, nil
}
