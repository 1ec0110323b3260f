package pap

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json/jsontext"
)

// ClientMetadata is the document at an agent's client_id (4.1).
type ClientMetadata struct {
	ClientID     string   `json:"client_id"`
	Name         string   `json:"client_name"`
	LogoURI      string   `json:"logo_uri,omitzero"`
	JWKSURI      string   `json:"jwks_uri"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	// AuthAlgorithm, GrantTypes and ResponseTypes are not in the protocol's
	// example. Without them ordinary OAuth servers assume RS256 and the code
	// grant alone, and so refuse the device grant and give no refresh token.
	AuthAlgorithm string   `json:"token_endpoint_auth_signing_alg,omitzero"`
	GrantTypes    []string `json:"grant_types,omitempty"`
	ResponseTypes []string `json:"response_types"`
	// ApplicationType "native" has such servers allow any port on loopback (RFC 8252, 7.3).
	ApplicationType string `json:"application_type,omitzero"`
}

// AllowsRedirect reports whether a redirect URI is listed: exactly, but for the port on loopback (4.2).
func (m *ClientMetadata) AllowsRedirect(redirect string) bool {
	portless := func(uri string) string {
		if u, err := url.Parse(uri); err == nil && IsLoopback(uri) && u.Port() != "" {
			return strings.Replace(uri, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
		}
		return uri
	}
	return slices.ContainsFunc(m.RedirectURIs, func(listed string) bool { return portless(listed) == portless(redirect) })
}

// Validate checks a document that was fetched from clientID.
func (m *ClientMetadata) Validate(clientID string) error {
	id, err := ParseClientID(clientID)
	if err != nil {
		return err
	}
	keys, err := ParseURL(m.JWKSURI)
	switch {
	case m.ClientID != clientID:
		return fmt.Errorf("its client_id is %q, not the URL that it is at", m.ClientID)
	case err != nil:
		return fmt.Errorf("jwks_uri: %w", err)
	case !Within(keys.Hostname(), id.Hostname()):
		return errors.New("jwks_uri is not on the domain of client_id")
	case m.AuthMethod != "private_key_jwt":
		return errors.New("token_endpoint_auth_method is not private_key_jwt")
	}
	for _, redirect := range m.RedirectURIs {
		if u, err := ParseURL(redirect); (err != nil || !Within(u.Hostname(), id.Hostname())) && !IsLoopback(redirect) {
			return fmt.Errorf("the redirect URI %q is neither HTTPS on the domain of client_id nor on loopback", redirect)
		}
	}
	return nil
}

// IsLoopback reports whether a redirect URI is for an app on the user's computer (RFC 8252, 7.3).
func IsLoopback(redirect string) bool {
	u, err := url.Parse(redirect)
	return err == nil && u.Scheme == "http" && slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, u.Hostname())
}

// KeySet is the document at an agent's jwks_uri. Its keys are left unparsed,
// so that one of an unknown type does not spoil the others (RFC 7517, 5).
type KeySet struct {
	Keys []jsontext.Value `json:"keys"`
}

// Find returns the public signing keys with that ID, or all of them for "".
func (s *KeySet) Find(id string) []jose.JSONWebKey {
	var found []jose.JSONWebKey
	for _, raw := range s.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" && (id == "" || key.KeyID == id) {
			found = append(found, key)
		}
	}
	return found
}
