package company

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel/satchel/pap"
)

// Caller is who a verified request is from.
type Caller struct {
	pap.Session
	// Account is "" on a signed-out request.
	Account    string
	Scopes     []string
	Extensions []pap.Extension
}

// Protect verifies a request's Session header and access token before handler
// sees it (5.3, 7). With any scopes, the caller must be signed in and have them all.
func (s *Server) Protect(handler func(http.ResponseWriter, *http.Request, Caller), scopes ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.verify(r)
		if err == nil {
			err = caller.require(scopes)
		}
		if err != nil {
			refuse(w, r, err, scopes)
			return
		}
		handler(w, r, caller)
	})
}

func (c Caller) require(scopes []string) error {
	switch {
	case len(scopes) > 0 && c.Account == "":
		return signInRequired()
	case !contains(c.Scopes, scopes):
		return &pap.Error{Status: http.StatusForbidden, Code: pap.InsufficientScope}
	}
	return nil
}

const codeSignIn = "sign_in_required"

func signInRequired() error { return &pap.Error{Status: http.StatusUnauthorized, Code: codeSignIn} }

func contains(all, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(scope string) bool { return !slices.Contains(all, scope) })
}

// target comes from the configured origin. Host is the sender's to choose, and
// would let a JWT signed for another site pass here.
func (s *Server) target(r *http.Request) string { return s.origin + r.URL.EscapedPath() }

func (s *Server) verify(r *http.Request) (Caller, error) {
	sessions := r.Header.Values(pap.HeaderSession)
	if len(sessions) != 1 {
		return Caller{}, badRequest(pap.InvalidSession, "the request needs one %s header", pap.HeaderSession)
	}
	if !pap.Compatible(r.Header.Get(pap.HeaderVersion), pap.Version) {
		return Caller{}, badRequest(pap.VersionUnsupported, "this company serves version %s", pap.Version)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	request := pap.Request{Method: r.Method, Target: s.target(r), AccessToken: strings.TrimSpace(token)}
	claims, err := pap.VerifySession(sessions[0], s.origin, request, s.config.Now(), s.agents.delegation)
	if err != nil {
		return Caller{}, badRequest(pap.InvalidSession, "the Session JWT is refused: %v", err)
	}
	if replayed, err := s.replayed("session", claims.ClientID, claims.Binding.ID); err != nil {
		return Caller{}, err
	} else if replayed {
		return Caller{}, badRequest(pap.InvalidSession, "the Session JWT has been used before")
	}
	caller := Caller{Session: claims.Session, Extensions: pap.ParseExtensions(r.Header.Values(pap.HeaderExtensions))}
	if scheme == "" {
		return caller, nil
	}
	access, err := s.verifyToken(r, scheme, request)
	if err != nil {
		return Caller{}, err
	}
	if access.grant.clientID != caller.ClientID {
		return Caller{}, badRequest(pap.InvalidSession, "the access token was issued to another agent")
	}
	caller.Account, caller.Scopes = access.grant.account, access.scopes
	return caller, nil
}

func (s *Server) verifyToken(r *http.Request, scheme string, request pap.Request) (access, error) {
	token, ok := s.grants.access(request.AccessToken)
	if !ok || !strings.EqualFold(scheme, tokenType(token.keyID)) {
		return access{}, &pap.Error{Status: http.StatusUnauthorized, Code: pap.InvalidToken}
	}
	if token.keyID == "" {
		return token, nil
	}
	keyID, err := s.proofKey(r, request, http.StatusUnauthorized)
	if err == nil && keyID != token.keyID {
		err = &pap.Error{Status: http.StatusUnauthorized, Code: pap.InvalidDPoPProof, Description: "the token needs a proof from the key that it is bound to"}
	}
	return token, err
}

// proofKey returns the thumbprint of the key of a request's DPoP proof, or ""
// if it has none. status is what a bad proof gets at this endpoint.
func (s *Server) proofKey(r *http.Request, request pap.Request, status int) (string, error) {
	proofs := r.Header.Values(pap.HeaderDPoP)
	if len(proofs) == 0 {
		return "", nil
	}
	proof, err := pap.VerifyProof(strings.Join(proofs, ","), request, s.config.Now()) // two do not parse as one
	if err == nil {
		var replayed bool
		if replayed, err = s.replayed("proof", proof.KeyID, proof.ID); err != nil {
			return "", err
		}
		if !replayed {
			return proof.KeyID, nil
		}
		err = errors.New("it has been used before")
	}
	return "", &pap.Error{Status: status, Code: pap.InvalidDPoPProof, Description: "the proof is refused: " + err.Error()}
}

// replayed records the jti of a verified JWT, and reports whether it was already there.
func (s *Server) replayed(kind, signer, jti string) (bool, error) {
	lifetime := 3 * pap.Leeway // iat may be a Leeway ahead, and is accepted for one more
	if kind == "assertion" {
		lifetime += pap.MaxAssertion
	}
	return s.seen.put(kind+"\x00"+signer+"\x00"+jti, struct{}{}, lifetime)
}

// refuse answers with err, and with a challenge for each scheme if it is about the token.
func refuse(w http.ResponseWriter, r *http.Request, err error, scopes []string) {
	if e, ok := errors.AsType[*pap.Error](err); ok && (e.Status == http.StatusUnauthorized || e.Code == pap.InsufficientScope) {
		used, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		for _, scheme := range []string{"Bearer", "DPoP"} {
			parameters := []string{`realm="account"`}
			if scheme == "DPoP" {
				parameters = append(parameters, `algs="`+pap.ES256+`"`)
			}
			if e.Code != codeSignIn && strings.EqualFold(used, "DPoP") == (scheme == "DPoP") {
				parameters = append(parameters, fmt.Sprintf("error=%q", e.Code))
			}
			if len(scopes) > 0 {
				parameters = append(parameters, fmt.Sprintf("scope=%q", strings.Join(scopes, " ")))
			}
			w.Header().Add("WWW-Authenticate", scheme+" "+strings.Join(parameters, ", "))
		}
	}
	WriteError(w, err)
}
