package company

import (
	"context"
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// Caller is who a verified request is from.
type Caller struct {
	pap.Session
	// Account is "" on a signed-out request.
	Account    string          `json:"account,omitzero"`
	Scopes     []string        `json:"scopes,omitempty"`
	Extensions []pap.Extension `json:"extensions,omitempty"`
}

// Protect verifies a request's Session header and access token before handler
// sees it (5.3, 7). With any scopes, the caller must be signed in and have them all.
func (s *Server) Protect(handler func(http.ResponseWriter, *http.Request, Caller), scopes ...string) http.Handler {
	return s.protect(func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		handler(w, r, caller)
		return nil
	}, scopes...)
}

func (s *Server) protect(handler func(http.ResponseWriter, *http.Request, Caller) error, scopes ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.verify(r, "")
		if err == nil {
			err = caller.Require(scopes...)
		}
		if err == nil {
			err = handler(w, r, caller)
		}
		if err != nil {
			s.refuse(w, r, err)
		}
	})
}

// Require returns an error unless the caller is signed in with all of the scopes, or there are none.
func (c Caller) Require(scopes ...string) error {
	switch {
	case len(scopes) > 0 && c.Account == "":
		return signInRequired(scopes)
	case !contains(c.Scopes, scopes):
		return advice{error: &pap.Error{Status: http.StatusForbidden, Code: pap.InsufficientScope}, scopes: scopes}
	}
	return nil
}

// Uses reports whether the request declared an extension (3.4).
func (c Caller) Uses(e pap.Extension) bool { return slices.Contains(c.Extensions, e) }

func contains(all, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(scope string) bool { return !slices.Contains(all, scope) })
}

// target comes from the configured origin. Host is the sender's to choose, and
// would let a JWT signed for another site pass here.
func (s *Server) target(r *http.Request) string { return s.origin + sentPath(r) }

// sentPath is the one that the agent signed, whatever http.StripPrefix has made of r.URL.
func sentPath(r *http.Request) string {
	if sent, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return sent.EscapedPath()
	}
	return r.URL.EscapedPath() // no server read this request
}

func authorization(r *http.Request) (scheme, token string) {
	scheme, token, _ = strings.Cut(r.Header.Get("Authorization"), " ")
	return scheme, strings.TrimSpace(token)
}

// verify checks a request to the service whose resource has that path.
func (s *Server) verify(r *http.Request, resource string) (Caller, error) {
	sessions := r.Header.Values(pap.HeaderSession)
	if len(sessions) != 1 {
		return Caller{}, badRequest(pap.InvalidSession, "the request needs one %s header", pap.HeaderSession)
	}
	if !pap.Compatible(r.Header.Get(pap.HeaderVersion), pap.Version) {
		return Caller{}, badRequest(pap.VersionUnsupported, "this company serves version %s", pap.Version)
	}
	scheme, token := authorization(r)
	request := pap.Request{Method: r.Method, Target: s.target(r), AccessToken: token}
	claims, err := pap.VerifySession(sessions[0], s.identifier, request, s.config.Now(), s.agents.delegation)
	if err != nil {
		return Caller{}, badRequest(pap.InvalidSession, "the Session JWT is refused: %v", err)
	}
	if err := s.admit(s.agents.domain(claims.ClientID), party{claims.ClientID, claims.UserID}); err != nil {
		return Caller{}, err
	}
	var granted access
	var proof *pap.Proof
	var refused error
	if scheme != "" {
		granted, proof, refused = s.verifyToken(r, scheme, request, resource)
	}
	// Both JWTs are used up, whatever became of the token, and in one write.
	used := [][16]byte{oneTime("session", claims.ClientID, claims.Binding.ID)}
	if proof != nil {
		used = append(used, oneTime("proof", proof.KeyID, proof.ID))
	}
	caller := Caller{Session: claims.Session, Extensions: pap.ParseExtensions(r.Header.Values(pap.HeaderExtensions))}
	switch replayed, err := s.replayed(r.Context(), 0, used...); {
	case err != nil:
		return Caller{}, err
	case replayed[0]:
		return Caller{}, badRequest(pap.InvalidSession, "the Session JWT has been used before")
	case proof != nil && replayed[1]:
		return Caller{}, badProof(http.StatusUnauthorized, usedBefore)
	case refused != nil:
		return Caller{}, refused
	case scheme == "":
		return caller, nil
	}
	if granted.clientID != caller.ClientID {
		return Caller{}, badRequest(pap.InvalidSession, "the access token was issued to another agent")
	}
	caller.Account, caller.Scopes = granted.account, granted.scopes
	return caller, nil
}

// access is what an access token stands for.
type access struct {
	clientID, account string
	scopes            []string
	// keyID is the DPoP key that it is bound to, or "".
	keyID string
	// resources are the paths of the services that it is for.
	resources []string
}

func invalidToken() error { return &pap.Error{Status: http.StatusUnauthorized, Code: pap.InvalidToken} }

// accessAt returns what a token allows at one service, now.
func (s *Server) accessAt(ctx context.Context, token, resource string) (a access, err error) {
	if s.issuer != nil {
		a, err = s.foreignAccess(ctx, token)
	} else {
		a, err = s.ownAccess(ctx, token)
	}
	if err == nil && !slices.Contains(a.resources, resource) {
		err = advice{error: invalidToken(), metadata: s.origin + pap.ResourceMetadataPath + resource}
	}
	return a, err
}

// verifyToken also returns the request's DPoP proof, if that is sound. The caller refuses one that was used before.
func (s *Server) verifyToken(r *http.Request, scheme string, request pap.Request, resource string) (access, *pap.Proof, error) {
	a, err := s.accessAt(r.Context(), request.AccessToken, resource)
	switch {
	case err != nil:
		return a, nil, err
	case !strings.EqualFold(scheme, tokenType(a.keyID)):
		return a, nil, invalidToken()
	case a.keyID == "":
		return a, nil, nil
	}
	proof, err := s.proof(r, request, http.StatusUnauthorized)
	if err == nil && (proof == nil || proof.KeyID != a.keyID) {
		err = &pap.Error{Status: http.StatusUnauthorized, Code: pap.InvalidDPoPProof, Description: "the token needs a proof from the key that it is bound to"}
	}
	return a, proof, err
}

const usedBefore = "it has been used before"

func badProof(status int, why string) error {
	return &pap.Error{Status: status, Code: pap.InvalidDPoPProof, Description: "the proof is refused: " + why}
}

// proof returns a request's DPoP proof, or nil if it has none. status is what a bad one gets at this endpoint.
func (s *Server) proof(r *http.Request, request pap.Request, status int) (*pap.Proof, error) {
	proofs := r.Header.Values(pap.HeaderDPoP)
	if len(proofs) == 0 {
		return nil, nil
	}
	proof, err := pap.VerifyProof(strings.Join(proofs, ","), request, s.config.Now()) // two do not parse as one
	if err != nil {
		return nil, badProof(status, err.Error())
	}
	return proof, nil
}

// proofKey uses up the DPoP proof of a request to the authorization server, and returns its key's thumbprint, or "".
func (s *Server) proofKey(r *http.Request) (string, error) {
	proof, err := s.proof(r, pap.Request{Method: r.Method, Target: s.target(r)}, http.StatusBadRequest)
	if proof == nil {
		return "", err
	}
	switch replayed, err := s.replayed(r.Context(), 0, oneTime("proof", proof.KeyID, proof.ID)); {
	case err != nil:
		return "", err
	case replayed[0]:
		return "", badProof(http.StatusBadRequest, usedBefore)
	}
	return proof.KeyID, nil
}

// oneTime is what the store knows a JWT by.
func oneTime(kind, signer, jti string) [16]byte {
	sum := sha256.Sum256(framed([]string{kind, signer, jti}))
	return [16]byte(sum[:])
}

// replayed records verified JWTs that hold for a lifetime past their iat, and reports of each whether it was already there.
func (s *Server) replayed(ctx context.Context, lifetime time.Duration, used ...[16]byte) ([]bool, error) {
	s.sweepIfDue()
	lifetime += 2 * pap.Leeway // iat may be a Leeway ahead, and is accepted for one more
	seen, err := s.store.Seen(ctx, s.config.Now().Add(lifetime).Truncate(time.Second), used...)
	if err != nil {
		return nil, s.outage("the store", err)
	}
	return seen, nil
}
