package gateway

import (
	"net"
	"net/url"
	"time"

	"github.com/satchel/satchel/internal/gateway/web"
	"github.com/satchel/satchel/internal/problem"
)

// HeaderPresence carries what a browser got for its passkey.
const HeaderPresence = "X-Satchel-Presence"

func (g *Gateway) browserRoutes() []route {
	return []route{
		{"POST /session/links", "auth", configure, g.makeLink},
		{"POST /session/challenge", "", public, func(r *request) (any, error) { return g.Browsers.Challenge(r.Header.Get("Origin"), false) }},
		{"POST /session", "", public, g.enter},
		{"GET /browsers", "auth", attend, g.listBrowsers},
		{"DELETE /browsers/{id}", "auth", attend, g.removeBrowser},
		{"POST /passkeys/challenge", "auth", configure, func(r *request) (any, error) { return g.Browsers.Challenge(r.Header.Get("Origin"), true) }},
		{"POST /passkeys", "auth", configure, g.addPasskey},
	}
}

// SignInLink signs one browser in.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (g *Gateway) makeLink(*request) (any, error) {
	at, err := url.Parse(g.Origin)
	if err != nil || g.Origin == "" {
		return nil, problem.New(problem.NotConfigured, "no server is listening for a browser; `satchel open` starts one")
	}
	if at.Scheme == "http" && net.ParseIP(at.Hostname()).IsLoopback() { // a passkey belongs to a name, never to an address
		at.Host = net.JoinHostPort("localhost", portOf(at))
	}
	secret, expires := g.Browsers.Link()
	return SignInLink{URL: at.String() + "/#link=" + secret, ExpiresAt: expires}, nil // no server or proxy is sent a fragment
}

// Entrance is the body that signs a browser in, or shows that the owner is at it.
type Entrance struct {
	// It has either a link's secret, or a passkey's answer.
	Link    string      `json:"link,omitzero"`
	Passkey *web.Answer `json:"passkey,omitzero"`
	// Name is the browser's own, for the list of them.
	Name string `json:"name,omitzero"`
}

func (g *Gateway) enter(r *request) (any, error) {
	var body Entrance
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	sessionID, _ := g.Browsers.Authenticate(r.token()) // without a session, it gets a new one
	if body.Passkey != nil {
		return g.Browsers.UsePasskey(*body.Passkey, sessionID, body.Name)
	}
	return g.Browsers.Redeem(body.Link, sessionID, body.Name)
}

// Browsers is where the owner is signed in, and with what.
type Browsers struct {
	// Current is the session that asks, if a browser does.
	Current  string        `json:"current,omitzero"`
	Sessions []web.Session `json:"sessions"`
	Passkeys []web.Passkey `json:"passkeys"`
}

func (g *Gateway) listBrowsers(r *request) (any, error) {
	sessions, passkeys, err := g.Browsers.List()
	return Browsers{Current: r.sessionID, Sessions: sessions, Passkeys: passkeys}, err
}

func (g *Gateway) removeBrowser(r *request) (any, error) {
	if r.PathValue("id") != r.sessionID { // signing out needs no more than the session
		if err := g.present(r); err != nil {
			return nil, err
		}
	}
	return nil, g.Browsers.Remove(r.PathValue("id"))
}

func (g *Gateway) addPasskey(r *request) (any, error) {
	var body Entrance
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Passkey == nil {
		return nil, problem.New(problem.Invalid, "passkey is needed")
	}
	return g.Browsers.AddPasskey(*body.Passkey, body.Name)
}
