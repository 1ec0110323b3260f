package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel/satchel/pap"
)

// How a sign-in can end without an account.
var (
	ErrDeclined = errors.New("the sign-in was declined")
	ErrExpired  = errors.New("the sign-in link expired before it was used")
	// ErrSignInRefused leaves the user to go on signed out (4.1).
	ErrSignInRefused   = errors.New("the company does not offer this kind of sign-in to this agent")
	ErrScopeNotAllowed = errors.New("is not allowed here")
)

// signIn is what Direct and Device Sign-In have in common.
type signIn struct {
	client  *Client
	company *Company
	scopes  []string
	// secret and key are the DPoP key, if the issuer takes proofs.
	secret []byte
	key    *pap.Key
}

func (c *Client) newSignIn(grant string, wanted []string) (*signIn, error) {
	s := &signIn{client: c, company: c.Company()}
	if err := s.company.CanSignIn(); err != nil {
		return nil, err
	}
	if !s.company.Issuer.Offers(grant) {
		name := map[string]string{pap.GrantCode: "Direct", pap.GrantDevice: "Device"}[grant]
		return nil, fmt.Errorf("%s does not offer %s Sign-In", s.company.Domain, name)
	}
	for _, scope := range wanted {
		if !s.allows(scope) {
			return nil, fmt.Errorf("the scope %q %w", scope, ErrScopeNotAllowed)
		}
	}
	kept := slices.DeleteFunc(c.Scopes(), func(scope string) bool { return !s.allows(scope) })
	if s.scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted, kept)))); len(s.scopes) == 0 {
		return nil, errors.New("a sign-in needs at least one scope")
	}
	if !slices.Contains(s.company.Issuer.DPoPAlgorithms, pap.ES256) {
		return s, nil
	}
	var err error
	if s.secret, err = pap.GenerateSecret(); err == nil {
		s.key, err = pap.ParseKey(s.secret)
	}
	return s, err
}

func (s *signIn) allows(scope string) bool {
	// With a space in it, one scope would be sent as two (RFC 6749, 3.3).
	wellFormed := scope != "" && !strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
	return wellFormed && s.client.config.AllowScope(scope) && (scope != pap.ScopeBrowser || s.company.joinEndpoint() != "")
}

// scope is the parameter that asks for the scopes.
func (s *signIn) scope() string {
	scope := strings.Join(s.scopes, " ")
	if slices.Contains(s.company.Issuer.Scopes, offlineAccess) {
		scope += " " + offlineAccess // without it, some issuers give no refresh token
	}
	return scope
}

func (s *signIn) redeem(ctx context.Context, form url.Values) (answer pap.TokenResponse, err error) {
	err = s.client.post(ctx, s.company.Issuer.TokenEndpoint, form, s.key, &answer)
	return answer, err
}

// finish makes the answer the account, and returns the scopes granted.
func (s *signIn) finish(ctx context.Context, answer pap.TokenResponse) ([]string, error) {
	c, granted := s.client, s.scopes
	if answer.Scope != nil {
		granted = slices.DeleteFunc(strings.Fields(*answer.Scope), func(scope string) bool { return scope == offlineAccess })
	}
	account, err := Account{ID: pap.NewID(), Scopes: granted, DPoPKey: s.secret}.with("", answer)
	switch beyond := slices.IndexFunc(granted, func(scope string) bool { return !c.config.AllowScope(scope) }); {
	case err != nil:
	case len(granted) == 0:
		err = ErrDeclined
	case account.RefreshToken == "":
		err = errors.New("the company gave no refresh token, which the protocol requires")
	case beyond >= 0:
		err = fmt.Errorf("the company granted the scope %q, which was not asked for and %w", granted[beyond], ErrScopeNotAllowed)
	}
	c.tokens.Lock()
	defer c.tokens.Unlock()
	old := c.tokens.account
	if err != nil {
		if old == nil && account.RefreshToken != "" { // with an earlier sign-in, this could end that too
			_ = c.revoke(ctx, account.RefreshToken) // nobody holds it after this
		}
		return nil, err
	}
	if old != nil {
		account.Replaced = append(slices.Clip(old.Replaced), old.RefreshToken)
	}
	if err := c.replace(account); err != nil {
		return nil, err
	}
	return slices.Clone(granted), nil
}

// signInError names the refusals that a caller treats apart.
func signInError(err error) error {
	switch errorCode(err) {
	case pap.AccessDenied:
		return ErrDeclined
	case pap.ExpiredToken:
		return ErrExpired
	case pap.UnauthorizedClient:
		return fmt.Errorf("%w (%w)", ErrSignInRefused, err)
	}
	return err
}
