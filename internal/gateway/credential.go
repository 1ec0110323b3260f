package gateway

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/problem"
)

func (r *request) token() string {
	if scheme, value, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(value)
	}
	return r.Header.Get("X-Api-Key")
}

// authenticate finds a request's actor.
func (g *Gateway) authenticate(r *request) (err error) {
	token := r.token()
	if !web.IsToken(token) {
		r.actor, err = g.bearer(r, token)
	} else if r.sessionID, err = g.Browsers.Authenticate(token); err == nil {
		r.actor, err = g.Auth.Named(auth.OwnerName)
	}
	return err
}

// guardBrowser holds a browser's stored token to looking, chatting and stopping.
// Every other route needs the passkey, if there is one, so a new route is safe as it is.
func (g *Gateway) guardBrowser(r *request, rt route) error {
	if r.sessionID == "" || r.Method == http.MethodGet {
		return nil
	}
	switch rt.pattern {
	case "POST /conversations/messages", "POST /conversations/{id}/messages", "POST /conversations/{id}/cancel", "POST /attachments", "POST /markdown":
		return nil
	case "PUT /pause", "POST /approvals/{request_id}/decision", "DELETE /browsers/{id}": // each calls present, unless it pauses, denies or signs out
		return nil
	}
	_, err := g.Browsers.Present(r.sessionID, r.Header.Get(HeaderPresence))
	return g.noteAbsence(r, err)
}

// present refuses a request that does not show the owner to be there: by their
// passkey if a browser has one, and otherwise by the passphrase of protected mode.
func (g *Gateway) present(r *request) (err error) {
	var shown bool
	if r.sessionID != "" {
		shown, err = g.Browsers.Present(r.sessionID, r.Header.Get(HeaderPresence))
	}
	if !shown && err == nil {
		passphrase, _ := base64.StdEncoding.DecodeString(r.Header.Get(HeaderPassphrase)) // what is not base64 is not the passphrase
		err = g.Auth.Present(string(passphrase))
	}
	return g.noteAbsence(r, err)
}

func (g *Gateway) noteAbsence(r *request, err error) error {
	if err != nil {
		_ = g.Auth.Audit.Append(auth.Record{ // it is refused either way
			Event: "auth.presence", ActorID: r.actor.ID, Action: configure, Result: auth.Denied, Reason: string(problem.From(err).Code), CorrelationID: r.correlationID,
		})
	}
	return err
}
