package company

import (
	"cmp"
	"net/http"
	"time"

	"github.com/satchel/satchel/pap"
)

const (
	joinCookie    = "__Host-poppy_join"
	visitCookie   = "__Host-poppy_session"
	joinLifetime  = time.Minute
	visitLifetime = 12 * time.Hour
)

// Web describes the company's website (6). Unless it is Disabled, an agent's
// browser can join a Session, and the website learns of it from Visitor.
type Web struct {
	// Home is where a browser goes once it has joined; "/" if "".
	Home string
	// Unscoped says that the website does not apply a visitor's Scopes, so that a
	// signed-in browser can do all that the account can. Customers are told.
	Unscoped bool
	// Operations says that the website asks agents for approvals, with CallFromPage.
	Operations bool
	// Disabled asks agents not to browse.
	Disabled bool
}

func (c *Config) joins() bool { return c.Web != nil && !c.Web.Disabled }

func (w *Web) scope() Scope {
	if w.Unscoped {
		return Scope{
			Name: pap.ScopeBrowser, Description: "Browse the website, and see and do anything that your account can there",
			Hint: pap.ScopeHint{Changes: pap.ChangesIrreversible, PersonalData: true},
		}
	}
	return Scope{Name: pap.ScopeBrowser, Description: "Use the website signed in, with no more than the other access that you give", Hint: pap.ScopeHint{Changes: pap.ChangesNone}}
}

// visit is a browser's place in a Session: first under the code that the agent
// authorized, and then under the browser's cookie.
type visit struct {
	Caller Caller `json:"caller"`
	// Grant is the sign-in that the account came from.
	Grant string `json:"grant,omitzero"`
}

func (s *Server) mountJoin(mux *http.ServeMux) {
	mux.Handle("GET "+joinPath, s.page(s.offerJoin))
	mux.Handle("POST "+joinPath+pap.JoinPath, s.protect(s.authorizeJoin))
	mux.Handle("POST "+joinPath, s.page(s.finishJoin))
	if s.config.Web.Operations {
		mux.Handle("POST "+operationsPath, s.protect(s.approveForPage))
	}
}

// offerJoin is step 1. The code and its cookie are signed, so it stores nothing.
func (s *Server) offerJoin(w http.ResponseWriter, r *http.Request) error {
	code, err := s.seal(r.Context(), "join", pap.NewID(), joinLifetime)
	if err != nil {
		return err
	}
	pair, err := s.sign(r.Context(), joinCookie, code)
	if err != nil {
		return err
	}
	setCookie(w, joinCookie, pair, joinLifetime, http.SameSiteStrictMode)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	return s.render(w, http.StatusOK, "Connecting", "join", code)
}

func badCode() error {
	return badRequest(pap.InvalidRequest, "the code is unknown, used or expired, or is another browser's")
}

// changeJoin calls f with what is recorded for a code that we issued, if
// anything, and records its result. An empty visit marks a code as used.
func (s *Server) changeJoin(r *http.Request, code string, f func(t *transaction, before visit, found bool) (visit, error)) error {
	if ours, err := s.unseal(r.Context(), "join", code, new(string)); !ours {
		return cmp.Or(err, badCode())
	}
	return s.transact(r.Context(), func(t *transaction) error {
		var before visit
		found := t.get(kindJoin, digest(code), &before)
		after, err := f(t, before, found)
		t.put(Record{Kind: kindJoin, Key: digest(code), Expires: t.now.Add(joinLifetime + pap.Leeway)}, after)
		return err
	})
}

// authorizeJoin is step 2.
func (s *Server) authorizeJoin(w http.ResponseWriter, r *http.Request, caller Caller) error {
	var join pap.Join
	if _, err := readJSON(w, r, &join); err != nil {
		return err
	}
	if caller.Account != "" {
		if err := caller.Require(pap.ScopeBrowser); err != nil {
			return err
		}
	}
	_, token := authorization(r)
	if err := s.changeJoin(r, join.Code, func(_ *transaction, _ visit, found bool) (visit, error) {
		if found {
			return visit{}, badCode()
		}
		return visit{Caller: caller, Grant: firstPart(token, "at_")}, nil
	}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// finishJoin is step 3. It uses up the code, whatever the result.
func (s *Server) finishJoin(w http.ResponseWriter, r *http.Request) error {
	code, secret, joined := r.PostFormValue("code"), pap.NewID(), false
	pair, err := s.sign(r.Context(), joinCookie, code)
	if err != nil {
		return err
	}
	if err := s.changeJoin(r, code, func(t *transaction, v visit, _ bool) (visit, error) {
		if joined = v.Caller.ClientID != "" && same(pair, cookie(r, joinCookie)); joined {
			endVisit(t, r)
			t.put(Record{Kind: kindVisit, Key: digest(secret), Expires: t.now.Add(visitLifetime)}, v)
		}
		return visit{}, nil
	}); err != nil || !joined {
		return cmp.Or(err, badCode())
	}
	setCookie(w, joinCookie, "", -time.Second, http.SameSiteStrictMode)
	setCookie(w, visitCookie, secret, visitLifetime, http.SameSiteLaxMode)
	seeOther(w, r, cmp.Or(s.config.Web.Home, "/"))
	return nil
}

// Visitor returns the Session that a browser on the website has joined, or nil.
// Its Account takes the place of any login of the website's own, and is "" once
// the customer has signed the agent out or disconnected it.
func (s *Server) Visitor(r *http.Request) (*Caller, error) {
	secret := cookie(r, visitCookie)
	if secret == "" {
		return nil, nil
	}
	var v visit
	if found, err := s.load(r.Context(), kindVisit, digest(secret), &v); !found || !s.agents.accepts(v.Caller.ClientID) {
		return nil, err
	}
	signedIn, err := s.load(r.Context(), kindGrant, v.Grant, new(grant))
	if err != nil {
		return nil, err
	}
	if !signedIn {
		v.Caller.Account, v.Caller.Scopes = "", nil
	}
	return &v.Caller, nil
}

// EndVisit takes a browser out of its Session, for the website's own sign-out.
func (s *Server) EndVisit(w http.ResponseWriter, r *http.Request) error {
	setCookie(w, visitCookie, "", -time.Second, http.SameSiteLaxMode)
	return s.transact(r.Context(), func(t *transaction) error {
		endVisit(t, r)
		return nil
	})
}

func endVisit(t *transaction, r *http.Request) {
	if key := digest(cookie(r, visitCookie)); t.get(kindVisit, key, new(visit)) {
		t.remove(kindVisit, key)
	}
}
