package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/satchel/satchel/pap"
)

// DeviceSignIn is a sign-in that waits for the user (4.3). Show them Link and
// Code, with the company's name and domain, and keep both from any model.
type DeviceSignIn struct {
	Link      string
	Code      string
	Scopes    []string
	ExpiresAt time.Time

	request    *signIn
	deviceCode string
	interval   time.Duration
}

// StartDeviceSignIn asks the company for a link and a code. It asks for the
// scopes already granted too, since the new sign-in replaces the old (4.7).
func (c *Client) StartDeviceSignIn(ctx context.Context, scopes []string) (*DeviceSignIn, error) {
	request, err := c.newSignIn(pap.GrantDevice, scopes)
	if err != nil {
		return nil, err
	}
	company := request.company
	var answer pap.DeviceResponse
	if err := c.post(ctx, company.Issuer.DeviceAuthorizationEndpoint, url.Values{"scope": {request.scope()}}, nil, &answer); err != nil {
		return nil, signInError(err)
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
		Link: link, Code: answer.UserCode, Scopes: slices.Clone(request.scopes),
		ExpiresAt:  time.Now().Add(time.Duration(min(answer.ExpiresIn, 3600)) * time.Second),
		request:    request,
		deviceCode: answer.DeviceCode,
		interval:   time.Duration(min(cmp.Or(max(answer.Interval, 0), 5), 3600)) * time.Second,
	}, nil
}

// checkLink refuses a sign-in page that could be another company's.
func (c *Company) checkLink(link string) error {
	u, err := pap.ParsePage(link)
	if err != nil {
		return errors.New("the sign-in link is not a plain HTTPS URL")
	}
	if c.owns(u) {
		return nil
	}
	return fmt.Errorf("the sign-in link is on %s, which belongs to neither %s nor its issuer", u.Host, c.Domain)
}

// Wait polls until the user has answered, and returns the scopes that they
// granted. Until it succeeds, an earlier sign-in stays as it was.
func (d *DeviceSignIn) Wait(ctx context.Context) ([]string, error) {
	form := url.Values{"grant_type": {pap.GrantDevice}, "device_code": {d.deviceCode}}
	for failures := 0; time.Now().Before(d.ExpiresAt); {
		if err := sleep(ctx, max(d.interval, min(time.Until(d.request.client.config.Manners.HeldUntil()), time.Until(d.ExpiresAt)))); err != nil {
			return nil, err
		}
		answer, err := d.request.redeem(ctx, form)
		if err == nil {
			return d.request.finish(ctx, answer)
		}
		refusal, answered := errors.AsType[*pap.Error](err)
		switch errorCode(err) {
		case pap.AuthorizationPending:
			failures = 0
		case pap.SlowDown:
			d.interval += 5 * time.Second
		default:
			if failures++; failures > 3 || answered && !refusal.Passing() {
				return nil, signInError(err)
			}
			d.interval *= 2 // RFC 8628, 3.5
		}
	}
	return nil, ErrExpired
}
