package company

import (
	"crypto/rand"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	// signInLifetime is how long a customer has to sign in and answer.
	signInLifetime = 10 * time.Minute
	// maxWrongCodes is how many unknown codes one account may try in a signInLifetime.
	maxWrongCodes = 10
	// codeAlphabet has no vowels, so a code spells nothing (RFC 8628, 6.1).
	codeAlphabet = "BCDFGHJKLMNPQRSTVWXZ"
)

// device is a Device Sign-In that has started (4.3). Its user code is a record
// of its own, which holds this one's key until the customer answers.
type device struct {
	consent
	Expires  time.Time `json:"expires"`
	PolledAt time.Time `json:"polled_at,omitzero"`
}

// save keeps it past its expiry, so that a late poll hears why it failed.
func (d *device) save(t *transaction, key string) {
	t.put(Record{Kind: kindDevice, Key: key, Index: digest(d.Account), Expires: d.Expires.Add(signInLifetime)}, d)
}

// startDevice is the device authorization endpoint.
func (s *Server) startDevice(r *http.Request, clientID string) (any, error) {
	scopes, err := s.requestedScopes(r.PostForm)
	if err != nil {
		return nil, err
	}
	deviceCode, userCode, asked := "dc_"+pap.NewID(), "", s.newConsent(clientID, scopes)
	err = s.transact(r.Context(), func(t *transaction) error {
		userCode = newUserCode() // one that is taken is a conflict, and another is drawn
		d := device{consent: asked, Expires: t.now.Add(signInLifetime)}
		d.save(t, digest(deviceCode))
		t.put(Record{Kind: kindUserCode, Key: digest(userCode), Expires: d.Expires}, digest(deviceCode))
		return nil
	})
	return pap.DeviceResponse{
		DeviceCode:              deviceCode,
		UserCode:                userCode,
		VerificationURI:         s.origin + ConnectPath,
		VerificationURIComplete: s.origin + ConnectPath + "?user_code=" + userCode,
		ExpiresIn:               int(signInLifetime.Seconds()),
		Interval:                int(math.Ceil(s.config.PollInterval.Seconds())),
	}, err
}

func newUserCode() string {
	var letters string
	for len(letters) < 8 {
		letters += codeLetters(rand.Text())
	}
	return spellCode(letters[:8])
}

func codeLetters(text string) string {
	return strings.Map(func(r rune) rune {
		if !strings.ContainsRune(codeAlphabet, r) {
			return -1
		}
		return r
	}, strings.ToUpper(text))
}

// spellCode returns the proper spelling of a code as a customer typed it.
func spellCode(typed string) string {
	code := codeLetters(typed)
	if len(code) == 8 {
		return code[:4] + "-" + code[4:]
	}
	return code
}

// connect is the page where a customer answers a Device Sign-In.
func (s *Server) connect(w http.ResponseWriter, r *http.Request) error {
	account, ok := s.customer(w, r)
	if !ok {
		return nil
	}
	typed := r.FormValue("user_code")
	if typed == "" {
		return s.render(w, http.StatusOK, "Connect an agent", "code", false)
	}
	code := spellCode(typed)
	ticket, answered, err := s.ticket(r, "device", account, code)
	if err != nil {
		return err
	}
	var d device
	var found bool
	if err := s.transact(r.Context(), func(t *transaction) error {
		var key string
		var wrong int
		// Guesses are limited, since the code is short.
		t.get(kindGuesses, digest(account), &wrong)
		switch found = wrong < maxWrongCodes && t.get(kindUserCode, digest(code), &key) && t.get(kindDevice, key, &d); {
		case !found && wrong < maxWrongCodes:
			t.put(Record{Kind: kindGuesses, Key: digest(account), Expires: t.now.Add(signInLifetime)}, wrong+1)
		case found && answered:
			d.answer(r, account)
			d.save(t, key)
			t.remove(kindUserCode, digest(code))
		}
		return nil
	}); err != nil {
		return err
	}
	switch {
	case !found:
		return s.render(w, http.StatusNotFound, "Connect an agent", "code", true)
	case !answered:
		return s.askConsent(w, d.consent, consentPage{Ticket: ticket, Code: code})
	case len(d.Granted) == 0:
		return s.render(w, http.StatusOK, "Not connected", "declined", nil)
	}
	return s.render(w, http.StatusOK, "Connected", "connected", nil)
}

// pollDevice gives the tokens once the customer has agreed, and then never again.
func pollDevice(t *transaction, r tokenRequest) (*pap.TokenResponse, error) {
	key := digest(r.form.Get("device_code"))
	var d device
	switch {
	case !t.get(kindDevice, key, &d) || d.ClientID != r.clientID:
		return nil, badRequest(pap.InvalidGrant, "the device code is unknown or used")
	case t.now.After(d.Expires):
		return nil, badRequest(pap.ExpiredToken, "the sign-in has expired")
	case d.Account == "":
		early := t.now.Sub(d.PolledAt) < t.s.config.PollInterval/2
		d.PolledAt = t.now
		if d.save(t, key); early {
			return nil, badRequest(pap.SlowDown, "polls are too close together")
		}
		return nil, badRequest(pap.AuthorizationPending, "the customer has not answered yet")
	case len(d.Granted) == 0:
		return nil, badRequest(pap.AccessDenied, "the customer declined")
	}
	t.remove(kindDevice, key)
	_, tokens := startGrant(t, r, d.consent)
	return tokens, nil
}
