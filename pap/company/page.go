package company

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
)

//go:embed pages.html
var pagesHTML string

var pages = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pagesHTML)) })

// sendOnce keeps a double click from answering twice. The second answer would find the sign-in's link used, and
// take the place of the first one's page or redirect. Nor may that click answer a page that the first has just opened.
const sendOnce = `let sent = -Infinity
addEventListener("submit", e => e.timeStamp - sent < 10000 ? e.preventDefault() : sent = e.timeStamp)
addEventListener("pageshow", e => e.persisted && (sent = -Infinity))
addEventListener("click", e => e.detail > 1 && e.target.closest("button") && e.preventDefault())`

var errNoAccount = errors.New("the Customer function accepted a browser, and named no account")

// WritePage sends a page in the frame and style of the Server's own, such as
// the company's sign-in page. It is neither cached nor framed, and runs no script of body's. Its forms are safe from a double click.
func WritePage(w http.ResponseWriter, status int, companyName, title string, body template.HTML) {
	h, script := w.Header(), sha256.Sum256([]byte(sendOnce))
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	// It has no form-action, which browsers also apply to the redirect back to an agent.
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'sha256-"+base64.StdEncoding.EncodeToString(script[:])+"'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'")
	w.WriteHeader(status)
	_ = pages().ExecuteTemplate(w, "frame", struct { // the browser has gone
		Company, Title string
		Body           template.HTML
		Script         template.JS
	}{companyName, title, body, sendOnce})
}

func (s *Server) render(w http.ResponseWriter, status int, title, name string, data any) error {
	var body strings.Builder
	if err := pages().ExecuteTemplate(&body, name, data); err != nil {
		return err
	}
	WritePage(w, status, s.config.Name, title, template.HTML(body.String()))
	return nil
}

// fail tells a person what went wrong, as far as they may know.
func (s *Server) fail(w http.ResponseWriter, err error) {
	s.report(err)
	e := public(err)
	if wait := advised(err).retryAfter; wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(wait))
	}
	problem := cmp.Or(e.Description, "something went wrong on our side; please try again")
	s.report(s.render(w, e.Status, "That did not work", "faulty", faultyPage{Problem: problem}))
}

// page wraps a handler that browsers reach. It takes no form from another site.
func (s *Server) page(handler func(http.ResponseWriter, *http.Request) error) http.Handler {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(s.origin) // a proxy may change Host, and New has checked the origin
	return protection.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		err := s.admitBrowser(r)
		if err == nil {
			err = handler(w, r)
		}
		if err != nil {
			s.fail(w, err)
		}
	}))
}

func (s *Server) mountPage(mux *http.ServeMux, path string, handler func(http.ResponseWriter, *http.Request) error) {
	mux.Handle("GET "+path, s.page(handler))
	mux.Handle("POST "+path, s.page(handler))
}

func seeOther(w http.ResponseWriter, r *http.Request, target string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, target, http.StatusSeeOther)
}

func host(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return u.Host
}
