package client

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// documents is a domain that has these bodies, by a word of their paths.
type documents map[string]string

func (d documents) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Scheme != "https" || r.URL.User != nil {
		panic("asked for " + r.URL.String())
	}
	for word, body := range d {
		if strings.HasPrefix(r.URL.Path, "/.well-known/"+word) && body != "" {
			_, err := w.WriteString(body)
			return w.Result(), err
		}
	}
	w.WriteHeader(http.StatusNotFound)
	return w.Result(), nil
}

// No documents make a domain into another, or give it an issuer that does not vouch for it.
func FuzzDiscovery(f *testing.F) {
	const poppy = `{"protocol_version":"1.0","organization":{"name":"Shop","domain":"shop.example"},"web":{},"apis":[{"type":"mcp","url":"https://shop.example/mcp"}],"extensions":{"operations":[{"version":"3"}]}}`
	f.Add(poppy, "", "")
	f.Add(poppy, `{"resource":"https://shop.example","authorization_servers":["https://id.example"]}`,
		`{"issuer":"https://id.example","protected_resources":["https://shop.example"],"token_endpoint":"https://id.example/t","revocation_endpoint":"https://id.example/r","device_authorization_endpoint":"https://id.example/d","authorization_endpoint":"https://id.example/a"}`)
	f.Add(`{"protocol_version":"2.0","supported_versions":{"1.0":"https://shop.example/.well-known/oauth-authorization-server"}}`, "", poppy)
	f.Fuzz(func(t *testing.T, poppy, resource, issuer string) {
		c, err := Discover(t.Context(), documents{"poppy": poppy, "oauth-protected": resource, "oauth-authorization": issuer}, "shop.example")
		if err != nil {
			return
		}
		vouched := c.Identifier == "https://shop.example"
		if c.Issuer != nil {
			vouched = c.Issuer.Issuer == c.Identifier && strings.HasPrefix(strings.ToLower(c.Issuer.TokenEndpoint), "https://") &&
				slices.ContainsFunc(c.Issuer.ProtectedResources, func(r string) bool { return strings.Contains(strings.ToLower(r), "//shop.example") })
		}
		if !vouched || c.Domain != "shop.example" || !strings.EqualFold(c.Document.Organization.Domain, c.Domain) || !pap.Compatible(c.Version, c.Document.ProtocolVersion) {
			t.Fatalf("accepted %+v", c)
		}
	})
}

// One event that cannot be understood costs no other, and what is read can be stored and read again.
func FuzzEvents(f *testing.F) {
	f.Add(`{"id":"e1","type":"message","message":{"id":"m","role":"agent","content":[{"type":"text","text":"a\ud83d"}]}}`)
	f.Add(`{"id":"e1","type":"state","state":7}`)
	f.Fuzz(func(t *testing.T, event string) {
		page, err := decodePage([]byte(`{"events":[` + event + `,{"id":"last","type":"other"}]}`))
		if err != nil || !jsontext.Value(event).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
			return
		}
		stored, err := json.Marshal(page.Events[0])
		if again, unread := decodeEvent(stored); err != nil || unread != nil || again.ID != page.Events[0].ID || len(page.Events) != 2 || page.Events[1].ID != "last" {
			t.Fatalf("read %+v, and stored %s: %v, %v", page.Events, stored, err, unread)
		}
	})
}
