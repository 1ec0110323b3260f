package company

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel/satchel/pap"
)

func (s *Server) mountOAuth(mux *http.ServeMux) {
	mux.Handle("POST "+pushPath, s.oauth(http.StatusCreated, s.push))
	mux.Handle("POST "+devicePath, s.oauth(http.StatusOK, s.startDevice))
	mux.Handle("POST "+tokenPath, s.oauth(http.StatusOK, s.issue))
	mux.Handle("POST "+revocationPath, s.oauth(http.StatusOK, s.revoke))
	s.mountPage(mux, authorizePath, s.authorize)
	s.mountPage(mux, ConnectPath, s.connect)
	s.mountPage(mux, ConnectionsPath, s.connections)
	if s.openID != nil {
		mux.Handle("GET "+callbackPath, s.page(s.openIDCallback))
	}
}

// oauth wraps an OAuth endpoint: it reads the form, authenticates the agent, and sends the answer.
func (s *Server) oauth(status int, endpoint func(r *http.Request, clientID string) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		var answer any
		clientID, err := s.authenticate(r)
		if err == nil {
			answer, err = endpoint(r, clientID)
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		WriteJSON(w, status, answer)
	})
}

func eachOnce(form url.Values) error {
	for name, values := range form {
		if len(values) > 1 {
			return badRequest(pap.InvalidRequest, "%.60s is repeated", name)
		}
	}
	return nil
}

func (s *Server) authenticate(r *http.Request) (clientID string, err error) {
	if r.ParseForm() != nil {
		return "", badRequest(pap.InvalidRequest, "the body is not a form of at most %d KiB", maxBody>>10)
	}
	if err := eachOnce(r.PostForm); err != nil {
		return "", err
	}
	if r.PostForm.Get("client_assertion_type") != pap.AssertionType {
		return "", badRequest(pap.InvalidClient, "the request needs a client assertion")
	}
	assertion, err := pap.VerifyAssertion(r.PostForm.Get("client_assertion"), s.origin, s.agents.findKeys, s.config.Now())
	if err != nil {
		return "", badRequest(pap.InvalidClient, "the client assertion is refused: %v", err)
	}
	if named := r.PostForm.Get("client_id"); named != "" && named != assertion.ClientID {
		return "", badRequest(pap.InvalidClient, "client_id is not the assertion's")
	}
	if err := s.admit(s.agents.domain(assertion.ClientID), party{}); err != nil {
		return "", err
	}
	replayed, err := s.replayed(r.Context(), pap.MaxAssertion, oneTime("assertion", assertion.ClientID, assertion.ID))
	if err == nil && replayed[0] {
		err = badRequest(pap.InvalidClient, "the client assertion has been used before")
	}
	return assertion.ClientID, err
}

// requestedScopes reads the scope of a request that starts a sign-in (4.7). Its
// resource limits nothing: a sign-in is for every service (4.5).
func (s *Server) requestedScopes(form url.Values) ([]string, error) {
	scopes := slices.Compact(slices.Sorted(strings.FieldsSeq(form.Get("scope"))))
	if len(scopes) == 0 {
		return nil, badRequest(pap.InvalidScope, "scope is missing")
	}
	for _, scope := range scopes {
		if _, known := s.scopes[scope]; !known {
			return nil, badRequest(pap.InvalidScope, "there is no scope %.60s", scope)
		}
	}
	_, err := s.requestedResource(form)
	return scopes, err
}

// requestedResource returns the path of the service that a request names.
func (s *Server) requestedResource(form url.Values) (string, error) {
	resource := form.Get("resource")
	for _, path := range s.resourcePaths() {
		if resource == "" || strings.TrimSuffix(resource, "/") == s.origin+path {
			return path, nil
		}
	}
	return "", badRequest(pap.InvalidTarget, "resource is none of the issuer's protected_resources")
}

// tokenRequest is what all grants have in common.
type tokenRequest struct {
	clientID, keyID, resource string
	form                      url.Values
}

// issue is the token endpoint.
func (s *Server) issue(r *http.Request, clientID string) (any, error) {
	request := tokenRequest{clientID: clientID, form: r.PostForm}
	var err error
	if request.keyID, err = s.proofKey(r); err != nil {
		return nil, err
	}
	if request.resource, err = s.requestedResource(r.PostForm); err != nil {
		return nil, err
	}
	var redeem func(*transaction, tokenRequest) (*pap.TokenResponse, error)
	switch r.PostForm.Get("grant_type") {
	case pap.GrantCode:
		redeem = redeemCode
	case pap.GrantDevice:
		redeem = pollDevice
	case pap.GrantRefresh:
		redeem = refresh
	case "":
		return nil, badRequest(pap.InvalidRequest, "grant_type is missing")
	default:
		return nil, badRequest(pap.UnsupportedGrantType, "the grants are authorization_code, device_code and refresh_token")
	}
	// A refusal keeps what it changed: the time of a poll, or the end of a sign-in.
	var tokens *pap.TokenResponse
	var refusal error
	if err := s.transact(r.Context(), func(t *transaction) error {
		tokens, refusal = redeem(t, request)
		return nil
	}); err != nil {
		return nil, err
	}
	return tokens, refusal
}
