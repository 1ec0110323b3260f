package company

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	requestURIPrefix = "urn:ietf:params:oauth:request_uri:"
	codeLifetime     = time.Minute
	maxState         = 2048
)

// direct is a Direct Sign-In (4.2): first a request, and once the customer has agreed, a code.
type direct struct {
	consent
	RedirectURI string `json:"redirect_uri"`
	State       string `json:"state,omitzero"`
	Challenge   string `json:"challenge"`
	// KeyID is the DPoP key that must redeem the code, or "".
	KeyID string `json:"key_id,omitzero"`
	// Grant is what the code was exchanged for.
	Grant string `json:"grant,omitzero"`
}

// readDirect checks an authorization request. After an error, the result has a
// RedirectURI only if that is known to be the agent's.
func (s *Server) readDirect(clientID string, form url.Values) (d direct, err error) {
	if err := eachOnce(form); err != nil {
		return d, err
	}
	known := s.agents.get(clientID, agentLifetime)
	if !known.metadata.AllowsRedirect(form.Get("redirect_uri")) {
		known = s.agents.get(clientID, agentRetry) // the agent may have added it since
	}
	switch {
	case known.err != nil:
		return d, badRequest(pap.InvalidClient, "the agent is refused: %v", known.err)
	case !known.metadata.AllowsRedirect(form.Get("redirect_uri")) || strings.Contains(form.Get("redirect_uri"), "#"):
		return d, badRequest(pap.InvalidRequest, "redirect_uri is not among the agent's redirect_uris")
	case len(form.Get("state")) > maxState:
		return d, badRequest(pap.InvalidRequest, "state is over the limit of %d bytes", maxState)
	}
	d = direct{RedirectURI: form.Get("redirect_uri"), State: form.Get("state"), Challenge: form.Get("code_challenge"), KeyID: form.Get("dpop_jkt")}
	switch {
	case form.Get("response_type") != "code":
		return d, badRequest(pap.UnsupportedResponseType, "response_type must be code")
	case form.Get("code_challenge_method") != "S256" || !isSHA256(d.Challenge):
		return d, badRequest(pap.InvalidRequest, "the request needs a code_challenge with the method S256")
	case d.KeyID != "" && !isSHA256(d.KeyID):
		return d, badRequest(pap.InvalidRequest, "dpop_jkt is not a thumbprint")
	case form.Get("prompt") == "none":
		return d, badRequest("consent_required", "the customer is always asked")
	}
	scopes, err := s.requestedScopes(form)
	d.consent = s.newConsent(clientID, scopes)
	return d, err
}

func isSHA256(text string) bool { return len(text) == 43 && pap.ValidID(text) }

// push is the pushed authorization request endpoint (RFC 9126).
func (s *Server) push(r *http.Request, clientID string) (any, error) {
	if r.PostForm.Has("request_uri") {
		return nil, badRequest(pap.InvalidRequest, "a pushed request cannot have a request_uri")
	}
	d, err := s.readDirect(clientID, r.PostForm)
	if err != nil {
		return nil, err
	}
	switch keyID, err := s.proofKey(r); {
	case err != nil:
		return nil, err
	case keyID != "" && d.KeyID != "" && keyID != d.KeyID:
		return nil, badRequest(pap.InvalidDPoPProof, "dpop_jkt is not the proof's key")
	case keyID != "":
		d.KeyID = keyID
	}
	uri := requestURIPrefix + pap.NewID()
	return pap.PushResponse{RequestURI: uri, ExpiresIn: int(signInLifetime.Seconds())}, s.transact(r.Context(), func(t *transaction) error {
		t.put(Record{Kind: kindAuthorization, Key: digest(uri), Expires: t.now.Add(signInLifetime)}, d)
		return nil
	})
}

func spentLink() error {
	return badRequest(pap.InvalidRequestURI, "this link has been used or has expired; ask your agent for a new one")
}

// authorize is the page where a customer answers a Direct Sign-In. Its form
// posts to the same URL, so a request that was not pushed is stored nowhere.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	pushed := query.Get("request_uri")
	var d direct
	var refusal error
	if pushed == "" {
		if d, refusal = s.readDirect(query.Get("client_id"), query); d.RedirectURI == "" {
			return refusal
		}
	} else if found, err := s.load(r.Context(), kindAuthorization, digest(pushed), &d); err != nil {
		return err
	} else if !found || d.ClientID != query.Get("client_id") {
		return spentLink()
	}
	if refusal != nil {
		// Anyone can be an agent, so to redirect unasked would be an open redirect (RFC 9700, 4.11.2).
		e := public(refusal)
		return s.render(w, http.StatusBadRequest, "This link does not work", "faulty", faultyPage{
			Problem: e.Description, Host: host(d.RedirectURI), Back: s.redirect(d, "error", e.Code),
		})
	}
	account, ok := s.customer(w, r)
	if !ok {
		return nil
	}
	ticket, answered, err := s.ticket(r, "direct", account, query.Encode())
	if err != nil {
		return err
	}
	if !answered {
		return s.askConsent(w, d.consent, consentPage{Ticket: ticket, Returns: host(d.RedirectURI), Loopback: pap.IsLoopback(d.RedirectURI)})
	}
	d.answer(r, account)
	return s.finishDirect(w, r, d, pushed)
}

type faultyPage struct{ Problem, Host, Back string }

func (s *Server) finishDirect(w http.ResponseWriter, r *http.Request, d direct, pushed string) error {
	code := "ac_" + pap.NewID()
	if err := s.transact(r.Context(), func(t *transaction) error {
		if pushed != "" {
			if !t.get(kindAuthorization, digest(pushed), new(direct)) {
				return spentLink()
			}
			t.remove(kindAuthorization, digest(pushed))
		}
		if len(d.Granted) > 0 {
			t.put(Record{Kind: kindCode, Key: digest(code), Index: digest(d.Account), Expires: t.now.Add(codeLifetime)}, d)
		}
		return nil
	}); err != nil {
		return err
	}
	back := s.redirect(d, "code", code)
	if len(d.Granted) == 0 {
		back = s.redirect(d, "error", pap.AccessDenied)
	}
	seeOther(w, r, back)
	return nil
}

// redirect returns the URL that takes an answer back to the agent.
func (s *Server) redirect(d direct, name, value string) string {
	answer := url.Values{name: {value}, "iss": {s.origin}}
	if d.State != "" {
		answer.Set("state", d.State)
	}
	if strings.Contains(d.RedirectURI, "?") {
		return d.RedirectURI + "&" + answer.Encode()
	}
	return d.RedirectURI + "?" + answer.Encode()
}

// redeemCode gives a code's tokens once. A second try ends the sign-in, since
// either of the two may be a thief (RFC 6749, 4.1.2).
func redeemCode(t *transaction, r tokenRequest) (tokens *pap.TokenResponse, _ error) {
	key, verifier := digest(r.form.Get("code")), r.form.Get("code_verifier")
	var d direct
	switch {
	case !t.get(kindCode, key, &d) || d.ClientID != r.clientID:
		return nil, badRequest(pap.InvalidGrant, "the code is unknown or has expired")
	case len(verifier) < 43 || len(verifier) > 128 || !same(pap.CodeChallenge(verifier), d.Challenge):
		return nil, badRequest(pap.InvalidGrant, "code_verifier does not match the challenge")
	case r.form.Get("redirect_uri") != d.RedirectURI:
		return nil, badRequest(pap.InvalidGrant, "redirect_uri is not that of the authorization request")
	case d.KeyID != "" && d.KeyID != r.keyID:
		return nil, badRequest(pap.InvalidGrant, "the code is bound to another DPoP key")
	case d.Grant != "":
		endGrant(t, d.Grant)
		return nil, badRequest(pap.InvalidGrant, "the code has been used")
	}
	d.Grant, tokens = startGrant(t, r, d.consent)
	t.put(Record{Kind: kindCode, Key: key, Expires: t.now.Add(signInLifetime)}, d)
	return tokens, nil
}
