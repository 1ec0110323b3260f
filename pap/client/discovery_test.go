package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const poppyURL = shopOrigin + pap.DiscoveryPath

func (s *stage) discovery() *client.Discovery {
	return &client.Discovery{Domain: "shop.example", Transport: s}
}

func TestDiscoveryCachesWithinBounds(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 5 * time.Minute, "public, max-age=120": 2 * time.Minute, "no-store": time.Minute, "max-age=1": time.Minute, "max-age=x": time.Minute, "max-age=999999": time.Hour,
	} {
		staged(t, func(s *stage) {
			for url, document := range map[string]object{
				poppyURL: s.document, authOrigin + pap.IssuerMetadataPath: s.issuer,
				shopOrigin + pap.ResourceMetadataPath: {"resource": shopOrigin, "authorization_servers": []string{authOrigin}},
			} {
				s.next(url, says(200, string(must(json.Marshal(document))), "Cache-Control", header))
			}
			d := s.discovery()
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() { must(d.Company(s.t.Context())) })
			}
			callers.Wait()
			time.Sleep(want - time.Second)
			must(d.Company(s.t.Context()))
			equal(s.t, header+": fetches while fresh", len(s.seen(poppyURL)), 1)
			time.Sleep(2 * time.Second)
			must(d.Company(s.t.Context()))
			must(d.Refresh(s.t.Context()))
			equal(s.t, header+": fetches", len(s.seen(poppyURL)), 3)
		})
	}
}

func TestDiscoveryBacksOff(t *testing.T) {
	staged(t, func(s *stage) {
		d, down := s.discovery(), make([]http.HandlerFunc, 9)
		s.next(poppyURL, down...)
		for i := range down {
			for range 2 {
				is(s.t, errorOf(d.Company(s.t.Context())), client.ErrUnreachable)
			}
			equal(s.t, "fetches", len(s.seen(poppyURL)), i+1)
			wait, most := time.Until(d.RetryAt()), min(time.Second<<i, time.Minute)
			equal(s.t, fmt.Sprint("the wait of ", wait), wait <= most && wait >= most*4/5, true)
			time.Sleep(wait)
		}
		must(d.Company(s.t.Context()))
		equal(s.t, "a retry is due", d.RetryAt().IsZero(), true)

		gone, cancel := context.WithCancel(s.t.Context())
		cancel()
		is(s.t, errorOf(d.Refresh(gone)), context.Canceled)
		must(d.Company(s.t.Context()))
	})
}

func TestSection3_2AChangedIssuerIsRefused(t *testing.T) {
	staged(t, func(s *stage) {
		d := s.discovery()
		must(d.Company(s.t.Context()))
		s.next(shopOrigin+pap.ResourceMetadataPath, http.NotFound, http.NotFound)
		is(s.t, errorOf(d.Refresh(s.t.Context())), client.ErrChanged)
		is(s.t, errorOf(d.Company(s.t.Context())), client.ErrChanged) // not the documents from before

		pinned := s.discovery()
		pinned.Identifier = authOrigin
		is(s.t, errorOf(pinned.Company(s.t.Context())), client.ErrChanged)
		must(pinned.Refresh(s.t.Context()))
	})
}

func TestSection5_2AWithdrawnAPIGetsNothing(t *testing.T) {
	staged(t, func(s *stage) {
		d, changes := s.discovery(), ""
		d.OnChange = func(all []string) { changes = strings.Join(all, "; ") }
		before, api := must(d.Company(s.t.Context())), s.api()
		time.Sleep(time.Second)
		s.document["apis"] = []object{{"type": "openapi", "url": shopOrigin + "/v2.json"}, {"type": "mcp", "url": mcpURL}}
		fails(s.t, s.client.Update(must(d.Refresh(s.t.Context()))), "")
		equal(s.t, "changes", changes, "it no longer has the openapi API at "+specURL+"; it now has the openapi API at "+shopOrigin+"/v2.json")

		fails(s.t, s.client.Update(before), "") // which is older
		is(s.t, errorOf(api.RoundTrip(s.request(http.MethodGet, orderURL))), client.ErrNotListed)
		equal(s.t, "requests", len(s.seen(orderURL)), 0)
	})
}

func TestSection3_2SeveralDomainsShareAnAccount(t *testing.T) {
	staged(t, func(s *stage) {
		here := s.signedIn("read").order()
		s.document["organization"] = object{"name": "Shop", "domain": "shop.example.org"}
		home := s.client
		s.client = must(home.At(must(client.Discover(s.t.Context(), s, "shop.example.org"))))
		there := s.order()
		for _, name := range []string{"sub", "aud", "ath"} {
			equal(s.t, name, there.claim(name), here.claim(name))
		}
		s.next(authOrigin+"/revoke", says(200, ""))
		fails(s.t, s.client.SignOut(s.t.Context()), "")
		equal(s.t, "scopes at the first domain", len(home.Scopes()), 0)

		s.next("https://shop.example.org"+pap.ResourceMetadataPath, http.NotFound)
		fails(s.t, errorOf(home.At(must(client.Discover(s.t.Context(), s, "shop.example.org")))), "different companies")
	})
}

func TestSection4_7Hints(t *testing.T) {
	s := newStage(t)
	s.document["web"] = object{"browser_session_endpoint": joinURL, "unscoped": true}
	s.document["auth"] = object{"scope_hints": object{
		"read": object{"changes": "none", "personal_data": false, "new": 1}, "later": object{"changes": "mild", "personal_data": false}, pap.ScopeBrowser: object{"changes": "none"},
	}}
	for scope, want := range map[string]string{"read": "{none false}", "later": "{irreversible false}", "other": "{irreversible true}", pap.ScopeBrowser: "{irreversible true}"} {
		equal(t, scope, fmt.Sprint(s.restart().config.Company.Hint(scope)), want)
	}
}
