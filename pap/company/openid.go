package company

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

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

const (
	customerCookie = "__Host-poppy_customer"
	loginCookie    = "__Host-poppy_login"
	// customerLifetime is short, since a sign-out at the provider does not reach us.
	customerLifetime = 15 * time.Minute
)

// OpenID is the company's OpenID Connect provider, where its customers sign in.
// Register the Server there with the redirect URI ORIGIN/oauth/callback.
type OpenID struct {
	Issuer   string
	ClientID string
	// ClientSecret is sent with HTTP Basic. It is "" for a public client.
	ClientSecret string
	// AccountClaim is the ID token's claim that names the account; "sub" if "".
	// "email" is taken only if email_verified is true.
	AccountClaim string
	// Scopes are asked for besides openid.
	Scopes []string
}

var errUnverified = errors.New("your email address has not been verified")

// login is a visit to the provider that has yet to come back.
type login struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	Return   string `json:"return"`
}

// openIDCustomer is Config.Customer for a company with OpenID.
func (s *Server) openIDCustomer(w http.ResponseWriter, r *http.Request) (account string, ok bool) {
	ok, err := s.unseal(r.Context(), customerCookie, cookie(r, customerCookie), &account)
	if !ok && err == nil {
		err = s.startLogin(w, r)
	}
	if err != nil {
		s.fail(w, err)
	}
	return account, ok
}

func (s *Server) startLogin(w http.ResponseWriter, r *http.Request) error {
	known, err := s.openID.get(r.Context(), agentLifetime)
	var to *url.URL
	if err == nil {
		to, err = pap.ParseURL(known.Authorization)
	}
	if err != nil {
		return s.outage("sign-in", err)
	}
	l := login{State: pap.NewID(), Nonce: pap.NewID(), Verifier: pap.NewID() + pap.NewID(), Return: r.URL.RequestURI()}
	carried, err := s.seal(r.Context(), loginCookie, l, signInLifetime)
	if err != nil {
		return err
	}
	if len(carried) > 4000 { // a browser would drop the cookie
		return badRequest(pap.InvalidRequest, "this link is too long; the agent should push its request")
	}
	query := to.Query()
	for name, value := range map[string]string{
		"response_type": "code", "client_id": s.config.OpenID.ClientID, "redirect_uri": s.origin + callbackPath,
		"scope": strings.Join(append([]string{"openid"}, s.config.OpenID.Scopes...), " "),
		"state": l.State, "nonce": l.Nonce, "code_challenge": pap.CodeChallenge(l.Verifier), "code_challenge_method": "S256",
	} {
		query.Set(name, value)
	}
	to.RawQuery = query.Encode()
	setCookie(w, loginCookie, carried, signInLifetime, http.SameSiteLaxMode)
	seeOther(w, r, to.String())
	return nil
}

func (s *Server) openIDCallback(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	var l login
	switch ours, err := s.unseal(r.Context(), loginCookie, cookie(r, loginCookie), &l); {
	case err != nil:
		return err
	case !ours || !same(l.State, query.Get("state")) || query.Has("iss") && query.Get("iss") != s.openID.url:
		return badRequest(pap.InvalidRequest, "this sign-in has expired or began in another browser; open your agent's link again")
	case query.Get("code") == "":
		return &pap.Error{Status: http.StatusForbidden, Code: pap.AccessDenied, Description: "you were not signed in; open your agent's link to try again"}
	}
	account, err := s.openIDAccount(r.Context(), query.Get("code"), l)
	if errors.Is(err, errUnverified) {
		return &pap.Error{Status: http.StatusForbidden, Code: pap.AccessDenied, Description: err.Error()}
	} else if err != nil {
		return s.outage("sign-in", err)
	}
	carried, err := s.seal(r.Context(), customerCookie, account, customerLifetime)
	if err != nil {
		return err
	}
	setCookie(w, loginCookie, "", -time.Second, http.SameSiteLaxMode)
	setCookie(w, customerCookie, carried, customerLifetime, http.SameSiteLaxMode)
	seeOther(w, r, s.origin+l.Return)
	return nil
}

// openIDAccount exchanges a code, and checks the ID token (OpenID Connect Core, 3.1.3.7).
func (s *Server) openIDAccount(ctx context.Context, code string, l login) (string, error) {
	c := s.config.OpenID
	known, err := s.openID.get(ctx, agentLifetime)
	if err != nil {
		return "", err
	}
	var tokens struct {
		ID string `json:"id_token"`
	}
	form := url.Values{"grant_type": {pap.GrantCode}, "code": {code}, "redirect_uri": {s.origin + callbackPath}, "code_verifier": {l.Verifier}}
	if err := s.openID.post(ctx, known.Token, c.ClientID, c.ClientSecret, form, &tokens); err != nil {
		return "", err
	}
	payload, err := s.openID.verify(ctx, tokens.ID)
	var token struct {
		lifetime
		Party    string `json:"azp"`
		Nonce    string `json:"nonce"`
		Verified any    `json:"email_verified"`
	}
	var claims map[string]any
	if payload == nil || json.Unmarshal(payload, &token) != nil || json.Unmarshal(payload, &claims) != nil {
		return "", cmp.Or(err, errors.New("the ID token is missing or expired, or the provider did not sign it"))
	}
	claim := cmp.Or(c.AccountClaim, "sub")
	account, _ := claims[claim].(string)
	switch {
	case !slices.Contains(token.Audience, c.ClientID) || token.Party != c.ClientID && (token.Party != "" || len(token.Audience) > 1):
		return "", errors.New("the ID token is for another client")
	case !same(token.Nonce, l.Nonce):
		return "", errors.New("the ID token is for another sign-in")
	case account == "":
		return "", fmt.Errorf("the ID token has no text in the claim %s", claim)
	case claim == "email" && token.Verified != true:
		return "", errUnverified
	}
	return account, nil
}
