package company

import (
	"net/http"
	"strings"

	"github.com/satchel/satchel/pap"
)

const maxForm = 64 << 10

// oauth wraps an OAuth endpoint: it reads the form, authenticates the agent, and sends the answer.
func (s *Server) oauth(endpoint func(r *http.Request, clientID string) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		var answer any
		clientID, err := s.authenticate(r)
		if err == nil {
			answer, err = endpoint(r, clientID)
		}
		if err != nil {
			WriteError(w, err)
			return
		}
		WriteJSON(w, http.StatusOK, answer)
	})
}

func (s *Server) authenticate(r *http.Request) (clientID string, err error) {
	if r.ParseForm() != nil {
		return "", badRequest(pap.InvalidRequest, "the body is not a form of at most %d KiB", maxForm>>10)
	}
	for name, values := range r.PostForm {
		if len(values) > 1 {
			return "", badRequest(pap.InvalidRequest, "%s is repeated", name)
		}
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
	replayed, err := s.replayed("assertion", assertion.ClientID, assertion.ID)
	if replayed {
		err = badRequest(pap.InvalidClient, "the client assertion has been used before")
	}
	return assertion.ClientID, err
}

// issue is the token endpoint.
func (s *Server) issue(r *http.Request, clientID string) (any, error) {
	form := r.PostForm
	keyID, err := s.proofKey(r, pap.Request{Method: r.Method, Target: s.target(r)}, http.StatusBadRequest)
	if err != nil {
		return nil, err
	}
	if resource := form.Get("resource"); resource != "" && resource != s.origin {
		return nil, badRequest(pap.InvalidTarget, "the only resource here is %s", s.origin)
	}
	switch form.Get("grant_type") {
	case pap.GrantRefresh:
		return s.grants.refresh(clientID, form.Get("refresh_token"), keyID, strings.Fields(form.Get("scope")))
	case pap.GrantDevice:
		granted, err := s.devices.poll(clientID, form.Get("device_code"))
		if err != nil {
			return nil, err
		}
		granted.keyID = keyID
		return s.grants.start(granted)
	}
	return nil, badRequest(pap.UnsupportedGrantType, "the grants are device_code and refresh_token")
}

// revoke is the revocation endpoint. An unknown token is no error (RFC 7009, 2.2).
func (s *Server) revoke(r *http.Request, clientID string) (any, error) {
	token := r.PostForm.Get("token")
	if token == "" {
		return nil, badRequest(pap.InvalidRequest, "token is missing")
	}
	s.grants.revoke(clientID, token)
	return struct{}{}, nil
}
