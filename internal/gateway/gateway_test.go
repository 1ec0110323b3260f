package gateway

import (
	"crypto/x509"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/gateway/openapi"
)

// The bodies are held to the description in package e2e, for every response that its tests get.
func TestTheDescriptionHasEachRouteAndItsPermission(t *testing.T) {
	var document struct {
		Paths map[string]map[string]any `yaml:"paths"`
	}
	description, err := openapi.Description()
	if err == nil {
		err = yaml.Unmarshal(description, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]string{}
	for path, item := range document.Paths {
		for method, operation := range item {
			if operation, ok := operation.(map[string]any); ok {
				needs, _ := operation["x-needs"].(string)
				if security, given := operation["security"].([]any); given && len(security) == 0 {
					needs = public
				}
				described[strings.ToUpper(method)+" "+path] = needs
			}
		}
	}
	served := map[string]string{"GET /health": public}
	for _, r := range new(Gateway).routes() {
		switch {
		case r.action == public:
			served[r.pattern] = public
		case r.resource == "":
			served[r.pattern] = ""
		case r.action == configure || r.action == attend:
			served[r.pattern] = "owner"
		default:
			served[r.pattern] = r.action + " system:" + r.resource
		}
	}
	all := maps.Clone(served)
	maps.Copy(all, described)
	for pattern := range all {
		needs, isServed := served[pattern]
		if says, isDescribed := described[pattern]; !isServed || !isDescribed || says != needs {
			t.Errorf("%s: served %t, needing %q; described %t, needing %q", pattern, isServed, needs, isDescribed, says)
		}
	}
}

func TestGuard(t *testing.T) {
	plain := Address{Listener: "127.0.0.1:3000"}
	proxied := Address{Listener: "127.0.0.1:3000", Origin: &url.URL{Scheme: "https", Host: "agent.example"}}
	secure := Address{Listener: "0.0.0.0:443", Certificate: &x509.Certificate{DNSNames: []string{"home.example"}}}
	for _, c := range []struct {
		address      Address
		host, origin string
		admitted     bool
	}{
		{plain, "127.0.0.1:3000", "", true},
		{plain, "LocalHost:3000", "http://localhost:3000", true},
		{plain, "[::1]:3000", "", true},
		{plain, "rebound.example:3000", "", false},
		{plain, "localhost.rebound.example:3000", "", false},
		{plain, "localhost", "", false},
		{plain, "localhost:3000", "http://localhost:8080", false},
		{plain, "localhost:3000", "https://other.example", false},
		{plain, "localhost:3000", "null", false},
		{proxied, "agent.example", "https://agent.example", true},
		{proxied, "127.0.0.1:3000", "https://agent.example:443", true},
		{proxied, "agent.example", "http://agent.example", false},
		{proxied, "other.example", "", false},
		{secure, "home.example", "https://home.example", true},
		{secure, "other.example", "", false},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/health", nil), httptest.NewRecorder()
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		c.address.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		if admitted := w.Code == http.StatusOK; admitted != c.admitted {
			t.Errorf("Host %q and Origin %q at %s: admitted %t", c.host, c.origin, c.address.Listener, admitted)
		}
	}
}
