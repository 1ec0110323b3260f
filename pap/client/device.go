package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/satchel/satchel/pap"
)

// How a sign-in can end without an account.
var (
	ErrDeclined = errors.New("the sign-in was declined")
	ErrExpired  = errors.New("the sign-in link expired before it was used")
)

// DeviceSignIn is a sign-in that waits for the user (4.3). Show them Link and
// Code, with the company's name and domain, and keep both from any model.
type DeviceSignIn struct {
	Link      string
	Code      string
	Scopes    []string
	ExpiresAt time.Time

	client     *Client
	issuer     *pap.IssuerMetadata
	deviceCode string
	interval   time.Duration
}

// StartDeviceSignIn asks the company for a link and a code. It asks for the
// scopes already granted too, since the new sign-in replaces the old (4.7).
func (c *Client) StartDeviceSignIn(ctx context.Context, scopes []string) (*DeviceSignIn, error) {
	company := c.Company()
	if err := company.CanSignIn(); err != nil {
		return nil, err
	}
	scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(scopes, c.Scopes()))))
	if len(scopes) == 0 {
		return nil, errors.New("a sign-in needs at least one scope")
	}
	scope := strings.Join(scopes, " ")
	if slices.Contains(company.Issuer.Scopes, offlineAccess) {
		scope += " " + offlineAccess // without it, some issuers give no refresh token
	}
	var answer pap.DeviceResponse
	if err := c.post(ctx, company.Issuer.DeviceAuthorizationEndpoint, url.Values{"scope": {scope}}, nil, &answer); err != nil {
		return nil, err
	}
	if answer.DeviceCode == "" || answer.UserCode == "" || answer.ExpiresIn <= 0 {
		return nil, errors.New("the company's answer lacks device_code, user_code or expires_in")
	}
	c.config.Conceal(answer.DeviceCode)
	link := cmp.Or(answer.VerificationURIComplete, answer.VerificationURI)
	if err := errors.Join(company.checkLink(answer.VerificationURI), company.checkLink(link)); err != nil {
		return nil, err
	}
	return &DeviceSignIn{
		Link: link, Code: answer.UserCode, Scopes: scopes,
		ExpiresAt:  time.Now().Add(time.Duration(min(answer.ExpiresIn, 3600)) * time.Second),
		client:     c,
		issuer:     company.Issuer,
		deviceCode: answer.DeviceCode,
		interval:   time.Duration(min(cmp.Or(max(answer.Interval, 0), 5), 3600)) * time.Second,
	}, nil
}

// checkLink refuses a sign-in page that could be another company's.
func (c *Company) checkLink(link string) error {
	page, _, _ := strings.Cut(link, "#")
	u, err := pap.ParseURL(page)
	// A space or a control character could make the user see another link than the one checked.
	if err != nil || strings.ContainsFunc(link, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return errors.New("the sign-in link is not a plain HTTPS URL")
	}
	for _, own := range []string{c.origin(), c.Identifier} {
		if o, err := url.Parse(own); err == nil && pap.Within(u.Hostname(), o.Hostname()) {
			return nil
		}
	}
	return fmt.Errorf("the sign-in link is on %s, which belongs to neither %s nor its issuer", u.Host, c.Domain)
}

// Wait polls until the user has answered, and returns the scopes that they
// granted. Until it succeeds, an earlier sign-in stays as it was.
func (d *DeviceSignIn) Wait(ctx context.Context) ([]string, error) {
	var account Account
	var key *pap.Key
	if slices.Contains(d.issuer.DPoPAlgorithms, pap.ES256) {
		var err error
		if account.DPoPKey, err = pap.GenerateSecret(); err != nil {
			return nil, err
		}
		if key, err = pap.ParseKey(account.DPoPKey); err != nil {
			return nil, err
		}
	}
	form := url.Values{"grant_type": {pap.GrantDevice}, "device_code": {d.deviceCode}}
	for failures := 0; time.Now().Before(d.ExpiresAt); {
		if err := sleep(ctx, max(d.interval, min(d.client.heldFor(), time.Until(d.ExpiresAt)))); err != nil {
			return nil, err
		}
		var answer pap.TokenResponse
		err := d.client.post(ctx, d.issuer.TokenEndpoint, form, key, &answer)
		if err == nil {
			return d.finish(account, answer)
		}
		refusal, answered := errors.AsType[*pap.Error](err)
		switch errorCode(err) {
		case pap.AuthorizationPending:
			failures = 0
		case pap.SlowDown:
			d.interval += 5 * time.Second
		case pap.AccessDenied:
			return nil, ErrDeclined
		case pap.ExpiredToken:
			return nil, ErrExpired
		default:
			if failures++; failures > 3 || answered && refusal.Status < 500 && refusal.Status != http.StatusTooManyRequests {
				return nil, err
			}
			d.interval *= 2 // RFC 8628, 3.5
		}
	}
	return nil, ErrExpired
}

func (d *DeviceSignIn) finish(account Account, answer pap.TokenResponse) ([]string, error) {
	account.Scopes = d.Scopes
	if answer.Scope != nil {
		account.Scopes = slices.DeleteFunc(strings.Fields(*answer.Scope), func(s string) bool { return s == offlineAccess })
	}
	signedIn, err := account.with("", answer)
	switch {
	case err != nil:
		return nil, err
	case len(account.Scopes) == 0:
		return nil, ErrDeclined
	case signedIn.RefreshToken == "":
		return nil, errors.New("the company gave no refresh token, which the protocol requires")
	}
	c := d.client
	c.tokens.Lock()
	defer c.tokens.Unlock()
	if c.tokens.everSignedIn {
		c.newSession() // it may be another account (5.4)
	}
	if old := c.tokens.account; old != nil {
		signedIn.Replaced = append(slices.Clip(old.Replaced), old.RefreshToken)
	}
	if err := c.replace(signedIn); err != nil {
		return nil, err
	}
	return slices.Clone(account.Scopes), nil
}
