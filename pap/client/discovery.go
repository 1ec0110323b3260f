package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

// ErrChanged means that a domain now speaks for another company than it did.
// That company must not get the user's ID or tokens (3.2).
var ErrChanged = errors.New("changed its identifier")

// Discovery keeps one domain's verified documents. It starts no goroutine: it
// fetches when it is asked and they are stale. It is safe for concurrent use.
type Discovery struct {
	Domain    string
	Transport http.RoundTripper
	// Manners may be nil.
	Manners *Manners
	// Identifier is the company's as it was last known, and Domain must then be
	// the one that was verified. With "", the first that is found must stay.
	Identifier string
	// OnChange is told the Changes when newer documents have any. It may be nil.
	OnChange func(changes []string)

	mu       sync.Mutex
	fetching chan struct{}
	current  *Company
	err      error
	failures int
	retryAt  time.Time
}

// Company returns documents that are still fresh. After a failure it returns
// that at once until RetryAt, so a company that is down holds nothing up.
func (d *Discovery) Company(ctx context.Context) (*Company, error) { return d.get(ctx, false) }

// Refresh fetches the documents now.
func (d *Discovery) Refresh(ctx context.Context) (*Company, error) { return d.get(ctx, true) }

// RetryAt returns when a company that failed will next be asked: after a
// second, doubling to a minute. It is zero unless the last fetch failed.
func (d *Discovery) RetryAt() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.retryAt
}

// known returns neither if it is time to fetch.
func (d *Discovery) known() (*Company, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fetching == nil {
		d.fetching = make(chan struct{}, 1)
	}
	switch now := time.Now(); {
	case now.Before(d.retryAt):
		return nil, d.err
	case d.err == nil && d.current != nil && now.Before(d.current.FreshUntil):
		return d.current, nil
	}
	return nil, nil
}

func (d *Discovery) get(ctx context.Context, anew bool) (*Company, error) {
	if company, err := d.known(); !anew && (company != nil || err != nil) {
		return company, err
	}
	if err := take(ctx, d.fetching); err != nil {
		return nil, err
	}
	defer func() { <-d.fetching }()
	if company, err := d.known(); !anew && (company != nil || err != nil) { // whoever had the turn has fetched
		return company, err
	}
	transport, old := d.Transport, d.current
	if d.Manners != nil {
		transport = d.Manners.Transport(transport)
	}
	found, err := Discover(ctx, transport, d.Domain)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.Canceled): // that says nothing of the company
		return nil, err
	case err == nil && old != nil:
		err = found.mustBe(old.Identifier, old.Domain)
	case err == nil && d.Identifier != "":
		err = found.mustBe(d.Identifier, d.Domain)
	}
	if d.record(found, err); err != nil {
		return nil, err
	}
	if old != nil && d.OnChange != nil {
		if changes := Changes(old, found); len(changes) > 0 {
			d.OnChange(changes)
		}
	}
	return found, nil
}

func (d *Discovery) record(found *Company, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err = err; err == nil {
		d.current, d.failures, d.retryAt = found, 0, time.Time{}
		return
	}
	d.failures++
	d.retryAt = time.Now().Add(backoff(d.failures, time.Second, time.Minute))
}

func (c *Company) mustBe(identifier, domain string) error {
	if c.Identifier != identifier || !strings.EqualFold(c.Domain, domain) {
		return fmt.Errorf("%s %w: it was %s, and now says that it is %s at %s", domain, ErrChanged, identifier, c.Identifier, c.Domain)
	}
	return nil
}

// Changes says in words what differs between two verified sets of documents.
// The words include the company's own text.
func Changes(old, now *Company) []string {
	var changes []string
	before, after := old.offers(), now.offers()
	for _, offer := range before {
		if !slices.Contains(after, offer) {
			changes = append(changes, "it no longer has "+offer)
		}
	}
	for _, offer := range after {
		if !slices.Contains(before, offer) {
			changes = append(changes, "it now has "+offer)
		}
	}
	return changes
}

func (c *Company) offers() []string {
	d := c.Document
	offers := []string{"the identifier " + c.Identifier, fmt.Sprintf("the name %q", d.Organization.Name), "protocol version " + d.ProtocolVersion}
	for _, api := range d.APIs {
		offers = append(offers, "the "+api.Type+" API at "+api.URL)
	}
	for _, agent := range d.Conversations() {
		offers = append(offers, "an agent at "+agent.Endpoint)
	}
	for _, e := range c.extensions() {
		offers = append(offers, "the extension "+e.Name)
	}
	for _, scope := range slices.Sorted(maps.Keys(c.Scopes())) {
		offers = append(offers, fmt.Sprintf("the scope %s (changes: %s)", scope, c.Hint(scope).Changes))
	}
	direct, device := c.SignIns()
	if direct {
		offers = append(offers, "Direct Sign-In")
	}
	if device {
		offers = append(offers, "Device Sign-In")
	}
	return offers
}

// extensions returns those that we use with the company. Declaring no others
// keeps from it what else we support.
func (c *Company) extensions() []pap.Extension {
	return slices.DeleteFunc([]pap.Extension{pap.Operations(), pap.Links()}, func(e pap.Extension) bool { return !c.Document.Lists(e) })
}
