package company

import (
	"crypto/rand"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	deviceLifetime = 10 * time.Minute
	// maxWrongCodes is how many unknown codes one account may try in a deviceLifetime.
	maxWrongCodes = 10
	// codeAlphabet has no vowels, so a code spells nothing (RFC 8628, 6.1).
	codeAlphabet = "BCDFGHJKLMNPQRSTVWXZ"
)

// device is a Device Sign-In that has started (4.3).
type device struct {
	clientID string
	scopes   []string
	expires  time.Time

	// Guarded by the lock of devices.
	polledAt time.Time
	answered bool
	account  string
	granted  []string
}

type devices struct {
	now      func() time.Time
	interval time.Duration

	mu           sync.Mutex
	byDeviceCode *table[*device]
	byUserCode   *table[*device]
	wrongCodes   *table[int]
}

func newDevices(interval time.Duration, now func() time.Time) *devices {
	return &devices{
		now: now, interval: interval,
		byDeviceCode: newTable[*device](maxRecords, now),
		byUserCode:   newTable[*device](maxRecords, now),
		wrongCodes:   newTable[int](maxRecords, now),
	}
}

// startDevice is the device authorization endpoint.
func (s *Server) startDevice(r *http.Request, clientID string) (any, error) {
	scopes := slices.Compact(slices.Sorted(strings.FieldsSeq(r.PostForm.Get("scope"))))
	if len(scopes) == 0 {
		return nil, badRequest(pap.InvalidScope, "scope is missing")
	}
	for _, scope := range scopes {
		if _, known := s.scopes[scope]; !known {
			return nil, badRequest(pap.InvalidScope, "there is no scope %s", scope)
		}
	}
	deviceCode, userCode, err := s.devices.start(clientID, scopes)
	return pap.DeviceResponse{
		DeviceCode:              deviceCode,
		UserCode:                userCode,
		VerificationURI:         s.origin + consentPath,
		VerificationURIComplete: s.origin + consentPath + "?user_code=" + userCode,
		ExpiresIn:               int(deviceLifetime.Seconds()),
		Interval:                int(math.Ceil(s.devices.interval.Seconds())),
	}, err
}

func (d *devices) start(clientID string, scopes []string) (deviceCode, userCode string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for taken := true; taken; _, taken = d.byUserCode.get(userCode) {
		userCode = newUserCode()
	}
	deviceCode = "dc_" + pap.NewID()
	started := &device{clientID: clientID, scopes: scopes, expires: d.now().Add(deviceLifetime)}
	// It outlives its expiry, so that a late poll hears why it failed.
	if _, err = d.byDeviceCode.put(deviceCode, started, 2*deviceLifetime); err == nil {
		_, err = d.byUserCode.put(userCode, started, deviceLifetime)
	}
	return deviceCode, userCode, err
}

func newUserCode() string {
	var letters string
	for len(letters) < 8 {
		letters += codeLetters(rand.Text())
	}
	return letters[:4] + "-" + letters[4:8]
}

func codeLetters(text string) string {
	return strings.Map(func(r rune) rune {
		if !strings.ContainsRune(codeAlphabet, r) {
			return -1
		}
		return r
	}, strings.ToUpper(text))
}

// find returns the sign-in for a code as a customer typed it, and the code's
// proper spelling. Guesses are limited, since the code is short.
func (d *devices) find(account, typed string) (*device, string) {
	code := codeLetters(typed)
	if len(code) == 8 {
		code = code[:4] + "-" + code[4:]
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	wrong, _ := d.wrongCodes.get(account)
	if wrong >= maxWrongCodes {
		return nil, ""
	}
	found, ok := d.byUserCode.get(code)
	if !ok {
		_, _ = d.wrongCodes.put(account, wrong+1, deviceLifetime) // if it is full, the guess is refused all the same
	}
	return found, code
}

// answer records the customer's choice, once. No scopes is a decline.
func (d *devices) answer(found *device, code, account string, chosen []string) (granted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if found.answered {
		return false
	}
	d.byUserCode.delete(code)
	found.answered, found.account = true, account
	found.granted = slices.DeleteFunc(slices.Clone(found.scopes), func(scope string) bool { return !slices.Contains(chosen, scope) })
	return len(found.granted) > 0
}

// poll returns the grant once the customer has agreed, and then never again.
func (d *devices) poll(clientID, deviceCode string) (*grant, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, ok := d.byDeviceCode.get(deviceCode)
	if !ok || found.clientID != clientID {
		return nil, badRequest(pap.InvalidGrant, "the device code is unknown or used")
	}
	now, last := d.now(), found.polledAt
	found.polledAt = now
	switch {
	case now.After(found.expires):
		return nil, badRequest(pap.ExpiredToken, "the sign-in has expired")
	case !found.answered && now.Sub(last) < d.interval/2:
		return nil, badRequest(pap.SlowDown, "polls are too close together")
	case !found.answered:
		return nil, badRequest(pap.AuthorizationPending, "the customer has not answered yet")
	case len(found.granted) == 0:
		return nil, badRequest(pap.AccessDenied, "the customer declined")
	}
	d.byDeviceCode.delete(deviceCode)
	return &grant{clientID: clientID, account: found.account, scopes: found.granted}, nil
}
