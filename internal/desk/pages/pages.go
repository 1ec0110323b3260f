// Package pages is what people see of a published company: the inbox of its
// staff, the sign-in of customers who have a built-in account, and the forms
// that an agent's browser uses.
//
// Pages are rendered here and work without script. Everything that a customer
// or a model wrote reaches them as text, and their policy lets nothing inline run.
package pages

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

const (
	maxForm = 64 << 10
	policy  = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed templates static
var files embed.FS

// Pages serves one company's pages.
type Pages struct {
	Name, Origin string
	Store        *store.Store
	Company      *company.Server
	// Accounts says that customers sign in here, and not at the company's own provider.
	Accounts bool
	// Proxied says that a proxy adds each visitor's address to X-Forwarded-For.
	Proxied bool
	// Forms are the tools that an agent's browser may use; none without browser join.
	Forms []Form
	Log   *slog.Logger

	templates *template.Template
	// hashing bounds the passwords that are checked at once, so that guessing cannot take every core.
	hashing chan struct{}
}

// visit is one request, and whoever is signed in.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	role   store.Role
	person string
}

// Mount adds the routes.
func (p *Pages) Mount(mux *http.ServeMux) (err error) {
	p.hashing = make(chan struct{}, 2)
	if p.templates, err = template.New("").Funcs(functions()).ParseFS(files, "templates/*.html"); err != nil {
		return err
	}
	protection := http.NewCrossOriginProtection()
	if err := protection.AddTrustedOrigin(p.Origin); err != nil { // a proxy may change Host
		return err
	}
	for _, r := range p.routes() {
		mux.Handle(r.pattern, protection.Handler(p.handler(r)))
	}
	for _, name := range []string{"desk.css", "desk.js"} {
		mux.HandleFunc("GET /static/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "public, max-age=300")
			http.ServeFileFS(w, r, files, "static/"+name)
		})
	}
	return nil
}

type route struct {
	pattern string
	role    store.Role
	// open says that nobody need be signed in.
	open  bool
	serve func(*visit) error
}

func (p *Pages) routes() []route {
	routes := append(p.signInRoutes(store.Staff), route{"GET /{$}", store.Customer, true, p.front})
	for pattern, serve := range map[string]func(*visit) error{
		"GET /staff":                            p.inbox,
		"GET /staff/{$}":                        p.inbox,
		"GET /staff/conversations":              p.conversations,
		"GET /staff/conversations/{id}":         p.conversation,
		"POST /staff/conversations/{id}/{deed}": p.converse,
		"GET /staff/operations":                 p.operations,
		"POST /staff/operations/{id}":           p.resolve,
		"GET /staff/requests":                   p.requests,
		"POST /staff/requests/{id}":             p.closeRequest,
		"GET /staff/feedback":                   p.feedback,
		"GET /staff/audit":                      p.auditLog,
	} {
		routes = append(routes, route{pattern, store.Staff, false, serve})
	}
	for _, form := range p.Forms {
		routes = append(routes, route{"POST /web/" + form.Name, store.Customer, true, func(v *visit) error { return p.submit(v, form) }})
	}
	if !p.Accounts {
		return routes
	}
	return append(append(routes, p.signInRoutes(store.Customer)...),
		route{"GET /account", store.Customer, false, p.account},
		route{"GET /staff/customers", store.Staff, false, p.customers},
		route{"POST /staff/customers/{deed}", store.Staff, false, p.changeCustomer},
	)
}

func (p *Pages) handler(r route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		v := &visit{Request: req, w: w, role: r.role}
		req.Body = http.MaxBytesReader(w, req.Body, maxForm)
		var err error
		if req.ParseForm() != nil {
			err = problem.New(problem.Invalid, "the form cannot be read, or is over the limit of %d KiB", maxForm>>10)
		}
		if err == nil && !r.open && !p.signedIn(v) {
			return
		}
		if err == nil {
			err = r.serve(v)
		}
		if err != nil {
			p.fail(v, err)
		}
	})
}

// view is what every template gets.
type view struct {
	Company, Title, Person string
	// Home is where this role's pages are, and Path is this page's.
	Home, Path      string
	Staff, Accounts bool
	Data            any
}

func (p *Pages) render(v *visit, status int, name, title string, data any) error {
	var page bytes.Buffer
	err := p.templates.ExecuteTemplate(&page, name+".html", view{
		Company: p.Name, Title: title, Person: v.person, Home: home(v.role), Path: v.URL.Path,
		Staff: v.role == store.Staff && v.person != "", Accounts: p.Accounts, Data: data,
	})
	if err != nil {
		return err
	}
	h := v.w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", policy)
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // the browser has gone
	return nil
}

func (p *Pages) show(v *visit, name, title string, data any) error {
	return p.render(v, http.StatusOK, name, title, data)
}

func (v *visit) goTo(path string) error {
	http.Redirect(v.w, v.Request, path, http.StatusSeeOther)
	return nil
}

func (p *Pages) fail(v *visit, err error) {
	status, text := explain(err)
	if status == http.StatusInternalServerError {
		p.Log.Error("page.failed", "route", v.Pattern, "error", err)
	}
	if p.render(v, status, "problem", "That did not work", text) != nil {
		http.Error(v.w, text, status)
	}
}

// explain gives a cause only if it was written for people.
func explain(err error) (status int, text string) {
	if e, ok := errors.AsType[*pap.Error](err); ok && e.Status/100 == 4 {
		status, text = e.Status, e.Description
		if text == "" {
			text = strings.ReplaceAll(e.Code, "_", " ")
		}
	} else {
		e := problem.From(err)
		status, text = map[problem.Code]int{
			problem.Invalid: http.StatusBadRequest, problem.NotFound: http.StatusNotFound, problem.Conflict: http.StatusConflict,
			problem.Unauthorized: http.StatusForbidden, problem.NotPermitted: http.StatusTooManyRequests,
		}[e.Code], e.Message
	}
	if status == 0 || text == "" {
		return http.StatusInternalServerError, "Something failed on our side, and the server's log says what. Try again in a moment."
	}
	return status, strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

// did audits what a person has done. By then it is done, so a failure is only logged.
func (p *Pages) did(v *visit, event, resource string) {
	if err := p.Store.Audit(auth.Record{Event: event, ActorID: string(v.role) + ":" + v.person, Resource: resource, Result: auth.Completed}); err != nil {
		p.Log.Error("audit.failed", "error", err)
	}
}
