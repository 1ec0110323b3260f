package company

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"sync"
)

//go:embed consent.html
var consentHTML string

var consentTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("consent").Parse(consentHTML)) })

type consentPage struct {
	Company string
	// Step is "code", "unknown", "ask", "connected" or "declined".
	Step      string
	Agent     string
	AgentHost string
	Code      string
	Scopes    []Scope
	Ticket    string
}

// consent is the page where a customer answers a Device Sign-In. Opening it
// approves nothing, and it is shown whatever the customer granted before (10.8).
func (s *Server) consent(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	account, ok := s.config.Customer(w, r)
	if !ok {
		return
	}
	page, status := consentPage{Company: s.config.Name, Step: "code"}, http.StatusOK
	if typed := r.FormValue("user_code"); typed != "" {
		found, code := s.devices.find(account, typed)
		// The ticket shows that this account was shown this request.
		mac := hmac.New(sha256.New, []byte(s.ticketKey))
		mac.Write([]byte(code + account))
		page.Code, page.Ticket = code, hex.EncodeToString(mac.Sum(nil))
		switch {
		case found == nil:
			page.Step, status = "unknown", http.StatusNotFound
		case r.Method != http.MethodPost || !hmac.Equal([]byte(r.PostForm.Get("ticket")), []byte(page.Ticket)):
			s.describe(&page, found)
		default:
			chosen := r.PostForm["scope"]
			if r.PostForm.Get("answer") != "allow" {
				chosen = nil
			}
			if page.Step = "declined"; s.devices.answer(found, code, account, chosen) {
				page.Step = "connected"
			}
		}
	}
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	w.WriteHeader(status)
	_ = consentTemplate().Execute(w, page) // the browser has gone
}

func (s *Server) describe(page *consentPage, found *device) {
	page.Step = "ask"
	page.Agent = fmt.Sprintf("%.60s", s.agents.get(found.clientID, agentLifetime).name) // a long one could bury the host
	if u, err := url.Parse(found.clientID); err == nil {
		page.AgentHost = u.Host // the name is the agent's own claim; only the host is verified
	}
	for _, name := range found.scopes {
		page.Scopes = append(page.Scopes, s.scopes[name])
	}
}
