package pap_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
)

// The guard is a function of the address, so nothing is dialed.
func TestSection3AddressGuard(t *testing.T) {
	for network, addresses := range map[string][]string{
		"tcp4": {"127.0.0.1:443", "0.0.0.0:443", "10.1.2.3:443", "172.16.0.1:443", "192.168.1.1:443", "169.254.1.1:443", "100.64.0.1:443", "224.0.0.1:443", "8.8.8.8:8443", "name:443"},
		"tcp6": {"[::1]:443", "[::]:443", "[fe80::1%eth0]:443", "[fd00::1]:443", "[::ffff:127.0.0.1]:443", "[64:ff9b::a00:1]:443", "[2002:a00:1::]:443"},
	} {
		for _, address := range addresses {
			equal(t, address+" is refused", errors.Is(pap.CheckAddress(network, address), pap.ErrPrivateAddress), true)
		}
	}
	equal(t, "public IPv4", pap.CheckAddress("tcp4", "8.8.8.8:443"), nil)
	equal(t, "public IPv6", pap.CheckAddress("tcp6", "[2600::1]:443"), nil)
}

// net/http may pick a closed HTTP/2 connection and then try another. That is not a second sending.
func TestSendOnceOutlivesAClosedConnection(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	transport := pap.Network{AllowPrivate: true, Roots: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}.Transport()
	for range 3 {
		req := must(http.NewRequestWithContext(pap.SendOnce(t.Context()), http.MethodPost, server.URL, nil))
		req.Close = true
		resp, err := transport.RoundTrip(req)
		equal(t, "the error", err, nil)
		resp.Body.Close()
	}
}

func TestSection5_6RetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"120": 2 * time.Minute, "": 0, "-1": 0, "soon": 0, "Wed, 21 Oct 2015 07:28:00 GMT": 0} {
		equal(t, value, pap.RetryAfter(http.Header{"Retry-After": {value}}), want)
	}
}

func TestSection7Challenges(t *testing.T) {
	c := pap.ParseChallenge(http.Header{"Www-Authenticate": {
		`Bearer Error=insufficient_scope, error_description="not \"error=a\", scope=b"`, `DPoP scope="read write", resource_metadata="https://a.example/m"`,
	}})
	equal(t, "error", c.Error, pap.InsufficientScope)
	equal(t, "scopes", slices.Equal(c.Scopes, []string{"read", "write"}), true)
	equal(t, "metadata", c.ResourceMetadata, "https://a.example/m")
}
