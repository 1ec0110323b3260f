package pap

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Document is poppy.json (3.1).
type Document struct {
	ProtocolVersion   string            `json:"protocol_version"`
	SupportedVersions map[string]string `json:"supported_versions,omitempty"`
	Organization      Organization      `json:"organization"`
	Auth              Auth              `json:"auth,omitzero"`
	Agent             *Agent            `json:"agent,omitzero"`
	APIs              []API             `json:"apis,omitempty"`
	Web               *Web              `json:"web,omitzero"`
	Tasks             *Tasks            `json:"tasks,omitzero"`
	// Extensions is left unparsed, so that one we do not know cannot spoil the document (3.3).
	Extensions map[string]jsontext.Value `json:"extensions,omitempty"`
}

// Organization says who a company is. Only Domain is verified (10.3).
type Organization struct {
	Name    string `json:"name"`
	Domain  string `json:"domain"`
	LogoURI string `json:"logo_uri,omitzero"`
}

// Auth describes sign-in.
type Auth struct {
	Issuer     string               `json:"issuer,omitzero"`
	Disabled   bool                 `json:"disabled,omitzero"`
	Scopes     map[string]string    `json:"scopes,omitempty"`
	ScopeHints map[string]ScopeHint `json:"scope_hints,omitempty"`
}

// The values of ScopeHint.Changes. Any other counts as ChangesIrreversible.
const (
	ChangesNone         = "none"
	ChangesReversible   = "reversible"
	ChangesIrreversible = "irreversible"
)

// ScopeHint says how consequential a scope is (4.7).
type ScopeHint struct {
	Changes      string `json:"changes"`
	PersonalData bool   `json:"personal_data"`
}

// The types of API (7) and of AgentProtocol (8.1) that 1.0 defines.
const (
	TypeOpenAPI = "openapi"
	TypeMCP     = "mcp"
	TypePoppy   = "poppy"
)

// AccessSignedIn is the AgentProtocol.Access of an agent that is of no use signed out (3.2).
const AccessSignedIn = "signed_in"

// Agent lists the ways to talk to a company's own agent.
type Agent struct {
	Protocols []AgentProtocol `json:"protocols"`
}

// AgentProtocol is one of them (8.1).
type AgentProtocol struct {
	Type        string `json:"type"`
	Endpoint    string `json:"endpoint"`
	Description string `json:"description"`
	Access      string `json:"access,omitzero"`
}

// API is an interface of TypeOpenAPI or TypeMCP (7).
type API struct {
	Type        string `json:"type"`
	URL         string `json:"url"`
	Description string `json:"description"`
}

// Web describes a company's website (6).
type Web struct {
	BrowserSessionEndpoint string `json:"browser_session_endpoint,omitzero"`
	Disabled               bool   `json:"disabled,omitzero"`
	Unscoped               bool   `json:"unscoped,omitzero"`
}

// Tasks says where excluded tasks, skills and feedback are (9).
type Tasks struct {
	Endpoint string `json:"endpoint"`
}

// Entry returns the document's entry for that version of an extension.
func (d *Document) Entry(e Extension) (ExtensionEntry, bool) {
	var entries []jsontext.Value
	_ = json.Unmarshal(d.Extensions[e.Name], &entries) // what cannot be read is not offered
	for _, raw := range entries {
		var entry ExtensionEntry
		if json.Unmarshal(raw, &entry) == nil && entry.Version == e.Version {
			return entry, true
		}
	}
	return ExtensionEntry{}, false
}

// Lists reports whether the document offers that version of an extension.
func (d *Document) Lists(e Extension) bool {
	_, ok := d.Entry(e)
	return ok
}

// Offer lists an extension, in that version alone. endpoint may be "".
func (d *Document) Offer(e Extension, endpoint string) error {
	raw, err := json.Marshal([]ExtensionEntry{{Version: e.Version, Endpoint: endpoint}})
	if d.Extensions == nil {
		d.Extensions = map[string]jsontext.Value{}
	}
	d.Extensions[e.Name] = raw
	return err
}

// ListsAPI reports whether the document lists an API of that type at that URL.
func (d *Document) ListsAPI(apiType, url string) bool {
	return slices.ContainsFunc(d.APIs, func(api API) bool { return api.Type == apiType && api.URL == url })
}

// Conversations returns the entries of agent.protocols that are of TypePoppy.
func (d *Document) Conversations() []AgentProtocol {
	if d.Agent == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.Agent.Protocols), func(p AgentProtocol) bool { return p.Type != TypePoppy })
}

// Validate checks the rules that need nothing but the document itself.
func (d *Document) Validate() error {
	switch {
	case d.Organization.Name == "":
		return errors.New("organization.name is missing")
	case d.Agent == nil && len(d.APIs) == 0 && d.Web == nil:
		return errors.New("it lists none of agent, apis and web")
	}
	optional := []field{{"organization.logo_uri", d.Organization.LogoURI}, {"auth.issuer", d.Auth.Issuer}}
	var required []field
	if d.Web != nil {
		optional = append(optional, field{"web.browser_session_endpoint", d.Web.BrowserSessionEndpoint})
	}
	if d.Tasks != nil {
		required = append(required, field{"tasks.endpoint", d.Tasks.Endpoint})
	}
	for i, api := range d.APIs {
		if api.Type == TypeOpenAPI || api.Type == TypeMCP {
			required = append(required, field{fmt.Sprintf("apis[%d].url", i), api.URL})
		}
	}
	if d.Agent != nil {
		for i, p := range d.Agent.Protocols {
			if p.Type == TypePoppy {
				required = append(required, field{fmt.Sprintf("agent.protocols[%d].endpoint", i), p.Endpoint})
			}
		}
	}
	return checkURLs(required, optional)
}

// ResourceMetadata is protected resource metadata (RFC 9728).
type ResourceMetadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers,omitempty"`
	Scopes               []string `json:"scopes_supported,omitempty"`
	BearerMethods        []string `json:"bearer_methods_supported,omitempty"`
	DPoPAlgorithms       []string `json:"dpop_signing_alg_values_supported,omitempty"`
}

// IssuerMetadata is authorization server metadata (RFC 8414, and 3.2).
type IssuerMetadata struct {
	Issuer                      string   `json:"issuer"`
	TokenEndpoint               string   `json:"token_endpoint"`
	RevocationEndpoint          string   `json:"revocation_endpoint"`
	AuthorizationEndpoint       string   `json:"authorization_endpoint,omitzero"`
	DeviceAuthorizationEndpoint string   `json:"device_authorization_endpoint,omitzero"`
	PushEndpoint                string   `json:"pushed_authorization_request_endpoint,omitzero"`
	RequirePush                 bool     `json:"require_pushed_authorization_requests,omitzero"`
	JWKSURI                     string   `json:"jwks_uri,omitzero"`
	ChallengeMethods            []string `json:"code_challenge_methods_supported,omitempty"`
	IssuerInResponse            bool     `json:"authorization_response_iss_parameter_supported,omitzero"`
	ClientDocuments             bool     `json:"client_id_metadata_document_supported,omitzero"`
	RevocationAuthMethods       []string `json:"revocation_endpoint_auth_methods_supported,omitempty"`
	GrantTypes                  []string `json:"grant_types_supported"`
	ResponseTypes               []string `json:"response_types_supported"`
	Scopes                      []string `json:"scopes_supported,omitempty"`
	ProtectedResources          []string `json:"protected_resources"`
	AuthMethods                 []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	AuthAlgorithms              []string `json:"token_endpoint_auth_signing_alg_values_supported,omitempty"`
	DPoPAlgorithms              []string `json:"dpop_signing_alg_values_supported,omitempty"`
}

// Offers reports whether the issuer lists a grant.
func (m *IssuerMetadata) Offers(grant string) bool { return slices.Contains(m.GrantTypes, grant) }

// Validate checks the fields that 3.2 requires.
func (m *IssuerMetadata) Validate() error {
	if !m.Offers(GrantRefresh) {
		return errors.New("grant_types_supported lacks refresh_token")
	}
	required := []field{{"token_endpoint", m.TokenEndpoint}, {"revocation_endpoint", m.RevocationEndpoint}}
	if m.Offers(GrantCode) {
		required = append(required, field{"authorization_endpoint", m.AuthorizationEndpoint})
	}
	if m.Offers(GrantDevice) {
		required = append(required, field{"device_authorization_endpoint", m.DeviceAuthorizationEndpoint})
	}
	push := field{"pushed_authorization_request_endpoint", m.PushEndpoint}
	if m.RequirePush && m.Offers(GrantCode) {
		required = append(required, push)
	}
	return checkURLs(required, []field{push})
}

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

// TokenResponse is a token endpoint's answer (4.7).
type TokenResponse struct {
	AccessToken  string `json:"access_token"`
	TokenType    string `json:"token_type"`
	ExpiresIn    int    `json:"expires_in,omitzero"`
	RefreshToken string `json:"refresh_token,omitzero"`
	// Scope is nil when exactly the requested scopes were granted.
	Scope *string `json:"scope,omitzero"`
}

// DeviceResponse is a device authorization endpoint's answer (4.3).
type DeviceResponse struct {
	DeviceCode              string `json:"device_code"`
	UserCode                string `json:"user_code"`
	VerificationURI         string `json:"verification_uri"`
	VerificationURIComplete string `json:"verification_uri_complete,omitzero"`
	ExpiresIn               int    `json:"expires_in"`
	Interval                int    `json:"interval,omitzero"`
}

// PushResponse is the answer to a pushed authorization request (RFC 9126, 2.2).
type PushResponse struct {
	RequestURI string `json:"request_uri"`
	ExpiresIn  int    `json:"expires_in"`
}

type field struct{ name, value string }

func checkURLs(required, optional []field) error {
	for _, f := range append(required, slices.DeleteFunc(optional, func(f field) bool { return f.value == "" })...) {
		if f.value == "" {
			return fmt.Errorf("%s is missing", f.name)
		}
		if _, err := ParseURL(f.value); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}
