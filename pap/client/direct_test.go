package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const (
	callbackURL = "https://agent.example/callback"
	pushURL     = authOrigin + "/push"
)

// back is the query that a browser returns with. changes are names and values in turn; "" removes.
func back(d *client.DirectSignIn, changes ...string) url.Values {
	query := url.Values{"state": {d.State}, "code": {"the-code"}, "iss": {authOrigin}}
	for pair := range slices.Chunk(changes, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return query
}

func grants(scope string) http.HandlerFunc {
	return gives(object{"access_token": "new-access", "refresh_token": "new-refresh", "token_type": "DPoP", "scope": scope})
}

func (s *stage) direct(scopes ...string) *client.DirectSignIn {
	d := must(s.client.StartDirectSignIn(s.t.Context(), scopes, callbackURL))
	s.t.Cleanup(d.Cancel)
	return d
}

func TestSection4_2SignInOnLoopback(t *testing.T) {
	s := newStage(t)
	var concealed []string
	s.config.Conceal = func(secret string) { concealed = append(concealed, secret) }
	s.restart().next(tokenURL, grants("read"))
	d := must(s.client.StartDirectSignIn(t.Context(), []string{"write", "read"}, ""))
	asked := must(url.Parse(d.Link)).Query()
	for name, want := range map[string]string{
		"tenant": "a", "response_type": "code", "scope": "read write", "code_challenge_method": "S256", "prompt": "consent", "resource": "", "client_id": s.config.Identity.ClientID,
	} {
		equal(t, name, asked.Get(name), want)
	}
	callback := asked.Get("redirect_uri")
	equal(t, callback+" is listed", must(s.config.Identity.Metadata()).AllowsRedirect(callback), true)
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	visit := func(query url.Values) string {
		resp := must(browser.Get(callback + "?" + query.Encode()))
		return resp.Status[:4] + string(must(pap.ReadBody(resp, 1000)))
	}
	equal(t, "another state", visit(back(d, "state", "other"))[:26], "400 This sign-in has ended")
	equal(t, "the page", visit(back(d)), "200 You are signed in at shop.example. You can close this page.\n")
	equal(t, "partial consent", strings.Join(must(d.Wait(t.Context())), " "), "read")
	fails(t, d.Receive(back(d)), "not the answer to a sign-in that is waiting")

	equal(t, "exchanges", len(s.seen(tokenURL)), 1)
	form := s.last(tokenURL).PostForm
	equal(t, "the challenge", pap.CodeChallenge(form.Get("code_verifier")), asked.Get("code_challenge"))
	equal(t, "the verifier is long enough", len(form.Get("code_verifier")) >= 43, true)
	equal(t, "redirect_uri", form.Get("redirect_uri"), callback)
	equal(t, "concealed", strings.Join(concealed, " "), form.Get("code_verifier")+" the-code new-refresh new-access")
	assertion := part(form.Get("client_assertion"), 1)
	equal(t, "the assertion's aud", assertion["aud"], any(authOrigin))
	equal(t, "it lasts at most five minutes", assertion["exp"].(float64)-assertion["iat"].(float64) <= 300 && assertion["jti"] != nil, true)
	equal(t, "the token", s.order().Header.Get("Authorization"), "DPoP new-access")
}

func TestSection4_2Answers(t *testing.T) {
	for name, c := range map[string]struct {
		changes []string
		cause   string
	}{
		"another issuer":            {[]string{"iss", "https://bank.example"}, "came from the issuer"},
		"the issuer with a slash":   {[]string{"iss", authOrigin + "/"}, "came from the issuer"},
		"no issuer":                 {[]string{"iss", ""}, "came from the issuer"},
		"another issuer's decline":  {[]string{"iss", "https://bank.example", "error", pap.AccessDenied}, "came from the issuer"},
		"declined":                  {[]string{"error", pap.AccessDenied}, client.ErrDeclined.Error()},
		"not offered to this agent": {[]string{"error", pap.UnauthorizedClient}, client.ErrSignInRefused.Error()},
		"no code":                   {[]string{"code", ""}, "has no code"},
	} {
		staged(t, func(s *stage) {
			d := s.signedIn("read").direct("write")
			page := httptest.NewRecorder()
			d.ServeHTTP(page, httptest.NewRequest(http.MethodGet, callbackURL+"?"+back(d, c.changes...).Encode(), nil))
			fails(s.t, errorOf(d.Wait(s.t.Context())), c.cause)
			equal(s.t, name+": the page says so", strings.Contains(page.Body.String(), "not signed in"), true)
			fails(s.t, d.Receive(back(d)), "not the answer")
			equal(s.t, name+": exchanges", len(s.seen(tokenURL)), 0)
			equal(s.t, name+": the earlier sign-in", s.order().Header.Get("Authorization"), "Bearer "+accessToken)
		})
	}
}

func TestSection4_2Ends(t *testing.T) {
	staged(t, func(s *stage) {
		is(s.t, errorOf(s.direct("read").Wait(s.t.Context())), client.ErrExpired)
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		d := s.direct("read")
		is(s.t, errorOf(d.Wait(ctx)), context.DeadlineExceeded)
		fails(s.t, d.Receive(back(d)), "not the answer")
		fails(s.t, errorOf(s.client.StartDirectSignIn(s.t.Context(), []string{"read"}, callbackURL+"2")), "does not list the callback")
	})
}

func TestSection4_2PushedRequests(t *testing.T) {
	staged(t, func(s *stage) {
		s.issuer["require_pushed_authorization_requests"] = true
		fails(s.t, errorOf(client.Discover(s.t.Context(), s, "shop.example")), "pushed_authorization_request_endpoint is missing")
		s.issuer["pushed_authorization_request_endpoint"] = pushURL
		pushed := func(uri string) http.HandlerFunc { return says(201, `{"request_uri":"`+uri+`","expires_in":60}`) }
		s.restart().next(pushURL, refuses(pap.UnauthorizedClient), pushed("1"), pushed("2"), pushed("3"), pushed("4"))
		is(s.t, errorOf(s.client.StartDirectSignIn(s.t.Context(), []string{"read"}, callbackURL)), client.ErrSignInRefused)

		opens := func(d *client.DirectSignIn, uri string) {
			page := httptest.NewRecorder()
			d.ServeHTTP(page, httptest.NewRequest(http.MethodGet, d.Link, nil))
			equal(s.t, "the link leads to", page.Header().Get("Location"), authOrigin+"/authorize?client_id="+url.QueryEscape(s.config.Identity.ClientID)+"&request_uri="+uri+"&tenant=a")
		}
		d := s.direct("read")
		opens(d, "1")
		opens(d, "2") // each works once
		d = s.direct("read")
		time.Sleep(5 * time.Minute)
		opens(d, "4")

		s.next(tokenURL, grants("read"))
		fails(s.t, d.Receive(back(d)), "")
		push := s.last(pushURL)
		equal(s.t, "pushed", push.PostForm.Get("state")+push.PostForm.Get("prompt"), d.State+"consent")
		equal(s.t, "its assertion", part(push.PostForm.Get("client_assertion"), 1)["aud"], any(authOrigin))
		key := func(r sent) any { return part(r.Header.Get(pap.HeaderDPoP), 0)["jwk"].(object)["x"] }
		equal(s.t, "the DPoP key", key(push), key(s.last(tokenURL)))
	})
}

func TestSection3_2NoSignInWhereItIsDisabled(t *testing.T) {
	s := newStage(t)
	s.document["auth"] = object{"disabled": true}
	s.restart()
	fails(t, errorOf(s.client.StartDirectSignIn(t.Context(), []string{"read"}, callbackURL)), "offers no sign-in")
	fails(t, errorOf(s.client.StartDeviceSignIn(t.Context(), []string{"read"})), "offers no sign-in")
	equal(t, "requests", len(s.requests), 0)
}

func TestSection4_7OnlyAllowedScopes(t *testing.T) {
	staged(t, func(s *stage) {
		s.config.AllowScope = func(scope string) bool { return scope != "write" }
		s.document["web"] = object{}
		s.restart()
		fails(s.t, errorOf(s.client.StartDeviceSignIn(s.t.Context(), nil)), "at least one scope")
		for _, scope := range []string{"write", "read write", "", pap.ScopeBrowser} {
			is(s.t, errorOf(s.client.StartDeviceSignIn(s.t.Context(), []string{scope})), client.ErrScopeNotAllowed)
		}
		equal(s.t, "requests", len(s.requests), 0)

		s.next(tokenURL, grants("read write"))
		d := s.direct("read")
		is(s.t, d.Receive(back(d)), client.ErrScopeNotAllowed)
		equal(s.t, "revoked", s.last(authOrigin+"/revoke").PostForm.Get("token"), "new-refresh")
		equal(s.t, "scopes", len(s.client.Scopes()), 0)

		equal(s.t, "asked for next", strings.Join(s.signedIn("read", "write").direct("more").Scopes, " "), "more read")
	})
}
