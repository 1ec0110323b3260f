package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

func TestSection4_3SignIn(t *testing.T) {
	g := newRig(t)
	var concealed []string
	g.config.Conceal = func(secret string) { concealed = append(concealed, secret) }
	g.client = must(client.New(g.config))
	g.gets(signedOut)
	g.signIn("read").gets(signedIn)

	equal(t, "the token's type", g.saved.Tokens[""].Type, "DPoP")
	poll, calls := g.seen(tokenPath)[0], g.seen(apiPath)
	equal(t, "concealed", fmt.Sprint(concealed), fmt.Sprint([]string{poll.PostForm.Get("device_code"), g.saved.RefreshToken, g.saved.Tokens[""].Value}))
	equal(t, "the Session header at the issuer", poll.Header.Get(pap.HeaderSession), "")
	equal(t, "the Session after signing in", claim(calls[1], pap.HeaderSession, "sid"), claim(calls[0], pap.HeaderSession, "sid"))
}

// No link is opened here: the names are only compared.
func TestSection4_3ForeignLinks(t *testing.T) {
	g := newRig(t)
	g.config.Company.Domain = "shop.example"
	for link, cause := range map[string]string{
		"https://shop.example/device":                       "",
		"https://Accounts.Shop.Example/#/device":            "",
		g.site.Origin + "/device":                           "",
		"https://bank.example/device":                       "belongs to neither",
		"https://myshop.example/device":                     "belongs to neither",
		"https://shop.example.bank.example/":                "belongs to neither",
		"https://bank.example#.shop.example":                "belongs to neither",
		"https://shop.example@bank.example/":                "not a plain HTTPS",
		`https://bank.example\.shop.example/`:               "not a plain HTTPS",
		"http://shop.example/device":                        "not a plain HTTPS",
		"https://shop.example/ or https://bank.example/":    "not a plain HTTPS",
		"https://shop.example/#\x1b[2Khttps://bank.example": "not a plain HTTPS",
	} {
		for _, answer := range []pap.DeviceResponse{{VerificationURI: link}, {VerificationURI: g.site.Origin, VerificationURIComplete: link}} {
			t.Run(link, func(t *testing.T) {
				answer.DeviceCode, answer.UserCode, answer.ExpiresIn = "d", "u", 60
				g.next(devicePath, says(200, string(must(json.Marshal(answer)))))
				_, err := g.client.StartDeviceSignIn(t.Context(), []string{"read"})
				fails(t, err, cause)
			})
		}
	}
}

func TestSection4_3Polls(t *testing.T) {
	tokens := func(more string) http.HandlerFunc { return says(200, `{"access_token":"a",`+more+`}`) }
	good, down := tokens(`"token_type":"bearer","refresh_token":"r"`), says(502, "")
	for name, c := range map[string]struct {
		answers       []http.HandlerFunc
		scopes, cause string
	}{
		"pending":          {[]http.HandlerFunc{refuses(pap.AuthorizationPending), good}, "read write", ""},
		"a passing fault":  {[]http.HandlerFunc{down, drop, good}, "read write", ""},
		"fewer scopes":     {[]http.HandlerFunc{tokens(`"token_type":"DPoP","refresh_token":"r","scope":"read offline_access"`)}, "read", ""},
		"a lasting fault":  {[]http.HandlerFunc{down, down, down, down}, "", "HTTP 502"},
		"declined":         {[]http.HandlerFunc{refuses(pap.AccessDenied)}, "", client.ErrDeclined.Error()},
		"expired":          {[]http.HandlerFunc{refuses(pap.ExpiredToken)}, "", client.ErrExpired.Error()},
		"agent refused":    {[]http.HandlerFunc{refuses(pap.InvalidClient)}, "", pap.InvalidClient},
		"no scopes":        {[]http.HandlerFunc{tokens(`"token_type":"Bearer","refresh_token":"r","scope":""`)}, "", client.ErrDeclined.Error()},
		"no refresh token": {[]http.HandlerFunc{tokens(`"token_type":"Bearer"`)}, "", "no refresh token"},
		"an unknown type":  {[]http.HandlerFunc{tokens(`"token_type":"mac","refresh_token":"r"`)}, "", "cannot be used"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.next(tokenPath, c.answers...)
			granted, err := g.start("write", "read").Wait(t.Context())
			fails(t, err, c.cause)
			equal(t, "granted", strings.Join(granted, " "), c.scopes)
			equal(t, "polls", len(g.seen(tokenPath)), len(c.answers))
			equal(t, "saved", g.saved != nil, err == nil)
		})
	}
}

// A poll that is told to wait neither asks sooner nor gives up.
func TestSection4_3Waiting(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"slow_down": refuses(pap.SlowDown), "Retry-After": says(429, "", "Retry-After", "60")} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			g.next(tokenPath, func(w http.ResponseWriter, r *http.Request) {
				answer(w, r)
				time.AfterFunc(200*time.Millisecond, cancel)
			})
			_, err := g.start("read").Wait(ctx)
			equal(t, fmt.Sprint("still waiting, not ", err), errors.Is(err, context.Canceled), true)
			equal(t, "polls", len(g.seen(tokenPath)), 1)
		})
	}
}

func TestSection4_7SigningInAgain(t *testing.T) {
	g := newRig(t).signIn("read")
	g.gets(signedIn)
	first := g.saved.RefreshToken

	g.next(tokenPath, refuses(pap.AccessDenied))
	_, err := g.start("write").Wait(t.Context())
	equal(t, "the error", err, client.ErrDeclined)
	equal(t, "the token after a decline", g.saved.RefreshToken, first)

	g.signIn("write").gets(signedIn)
	equal(t, "scopes asked for", g.seen(devicePath)[2].PostForm.Get("scope"), "read write")
	calls := g.seen(apiPath)
	equal(t, "a new Session", claim(calls[0], pap.HeaderSession, "sid") != claim(calls[1], pap.HeaderSession, "sid"), true)

	second := g.saved.RefreshToken
	fails(t, g.restart().client.SignOut(t.Context()), "")
	var revoked []string
	for _, r := range g.seen(revokePath) {
		revoked = append(revoked, r.PostForm.Get("token"))
	}
	equal(t, "revoked", strings.Join(revoked, " "), second+" "+first)
}

func TestSection5_4AnotherSignInGetsAnotherSession(t *testing.T) {
	g := newRig(t).signIn("read")
	g.gets(signedIn)
	fails(t, g.client.SignOut(t.Context()), "")
	g.gets(signedOut)
	g.signIn("read").gets(signedIn)
	sid := func(i int) any { return claim(g.seen(apiPath)[i], pap.HeaderSession, "sid") }
	equal(t, "the Session goes on signed out", sid(1), sid(0))
	equal(t, "a new Session", sid(2) != sid(1), true)
}
