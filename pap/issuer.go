package pap

import (
	"errors"
	"slices"
)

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
