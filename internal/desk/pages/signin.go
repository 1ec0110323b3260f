package pages

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
)

// Wrong passwords are counted in periods. One place is stopped long before the
// account is, so that a stranger cannot easily lock its owner out.
const (
	triesPeriod      = 15 * time.Minute
	triesAtOnePerson = 10 // from one place
	triesFromAPlace  = 100
	triesAtAPerson   = 100

	sessionLifetime = 12 * time.Hour
)

func home(role store.Role) string {
	if role == store.Staff {
		return "/staff"
	}
	return "/account"
}

func cookieName(role store.Role) string { return "__Host-satchel-" + string(role) }

func (p *Pages) signInRoutes(role store.Role) []route {
	at := home(role)
	return []route{
		{"GET " + at + "/sign-in", role, true, func(v *visit) error { return p.show(v, "signin", "Sign in", signInForm{Next: v.next()}) }},
		{"POST " + at + "/sign-in", role, true, p.signIn},
		{"POST " + at + "/sign-out", role, false, p.signOut},
		{"GET " + at + "/password", role, false, func(v *visit) error { return p.show(v, "password", "Change your password", "") }},
		{"POST " + at + "/password", role, false, p.changePassword},
	}
}

// Customer is that of company.Config.
func (p *Pages) Customer(w http.ResponseWriter, r *http.Request) (account string, ok bool) {
	v := &visit{Request: r, w: w, role: store.Customer}
	ok = p.signedIn(v)
	return v.person, ok
}

// signedIn finds who is at the browser. If nobody is, it answers the request.
func (p *Pages) signedIn(v *visit) bool {
	var err error
	if cookie, none := v.Cookie(cookieName(v.role)); none == nil {
		v.person, err = p.Store.SignedIn(v.Context(), v.role, cookie.Value)
	}
	if err == nil && v.person == "" {
		to := home(v.role) + "/sign-in"
		if v.Method == http.MethodGet {
			to += "?next=" + url.QueryEscape(v.URL.RequestURI())
		}
		err = v.goTo(to)
	}
	if err != nil {
		p.fail(v, err)
	}
	return v.person != ""
}

// next returns where to go after a form, which is always on this site.
func (v *visit) next() string {
	next := v.FormValue("next")
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, func(r rune) bool { return r <= ' ' || r == '\\' }) {
		return home(v.role)
	}
	return next
}

type signInForm struct{ Name, Next, Problem string }

func (p *Pages) signIn(v *visit) error {
	name := store.Name(v.PostFormValue("name"))
	token, err := p.tryPassword(v, name, v.PostFormValue("password"))
	if status, text := explainIfAny(err); status/100 == 4 {
		return p.render(v, status, "signin", "Sign in", signInForm{Name: name, Next: v.next(), Problem: text})
	}
	if err != nil {
		return err
	}
	v.person = name
	v.setCookie(token, sessionLifetime)
	p.did(v, "account.signed_in", "")
	return v.goTo(v.next())
}

func explainIfAny(err error) (status int, text string) {
	if err == nil {
		return 0, ""
	}
	return explain(err)
}

// tryPassword returns the token of a new session. A try is counted before it is made, so that many at once gain nothing.
func (p *Pages) tryPassword(v *visit, name, password string) (token string, err error) {
	wrong := problem.New(problem.Unauthorized, "that name or password is wrong")
	if store.CheckName(name) != nil {
		return "", wrong
	}
	person, place := string(v.role)+" "+name, p.place(v.Request)
	counters := []store.Counter{
		store.CounterNow("tries from "+place, triesPeriod, triesFromAPlace),
		store.CounterNow("tries from "+place+" at "+person, triesPeriod, triesAtOnePerson),
		store.CounterNow("tries at "+person, triesPeriod, triesAtAPerson),
	}
	if allowed, err := p.Store.Reserve(v.Context(), 1, counters...); err != nil {
		return "", err
	} else if !allowed {
		return "", problem.New(problem.NotPermitted, "there have been too many wrong passwords; try again in %d minutes", int(time.Until(counters[0].Ends).Minutes())+1)
	}
	select {
	case p.hashing <- struct{}{}:
		defer func() { <-p.hashing }()
	case <-v.Context().Done():
		return "", context.Cause(v.Context())
	}
	if token, err = p.Store.SignIn(v.Context(), v.role, name, password, sessionLifetime); err != nil {
		return "", err
	}
	if token == "" {
		return "", wrong
	}
	return token, p.Store.Adjust(v.Context(), -1, counters...)
}

// place is the visitor's address, or for IPv6 the network that one subscriber gets.
func (p *Pages) place(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	if hops := strings.Join(r.Header.Values("X-Forwarded-For"), ","); p.Proxied && hops != "" {
		host = strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:]) // the proxy wrote the last; the visitor, any others
	}
	address, _ := netip.ParseAddr(host) // all that cannot be read are one place
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

// setCookie is Lax, since a customer arrives by a link from their agent.
func (v *visit) setCookie(token string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: cookieName(v.role), Value: token, Path: "/", MaxAge: int(lifetime.Seconds()), Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (p *Pages) signOut(v *visit) error {
	cookie, err := v.Cookie(cookieName(v.role))
	if err == nil {
		err = p.Store.SignOut(v.Context(), cookie.Value)
	}
	if err != nil {
		return err
	}
	v.setCookie("", -time.Second)
	return v.goTo(home(v.role) + "/sign-in")
}

func (p *Pages) changePassword(v *visit) error {
	password := v.PostFormValue("new")
	_, err := p.tryPassword(v, v.person, v.PostFormValue("password"))
	if err == nil {
		err = p.Store.ChangePerson(v.Context(), store.Reset, v.role, v.person, password)
	}
	if status, text := explainIfAny(err); status/100 == 4 {
		return p.render(v, status, "password", "Change your password", text)
	}
	if err != nil {
		return err
	}
	p.did(v, "account.password_changed", "")
	token, err := p.Store.SignIn(v.Context(), v.role, v.person, password, sessionLifetime)
	if err != nil {
		return err
	}
	v.setCookie(token, sessionLifetime)
	return p.show(v, "done", "Your password is changed", "Any other browser that was signed in has been signed out.")
}

func (p *Pages) account(v *visit) error { return p.show(v, "account", "Your account", nil) }
