package demo

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

const (
	maxTraffic = 500
	maxBody    = 64 << 10
	redacted   = "[redacted]"
)

// Message is a request and its answer, with nothing in it that could be used again.
type Message struct {
	Method  string         `json:"method"`
	Path    string         `json:"path"`
	Status  int            `json:"status"`
	Headers map[string]any `json:"headers"`
	Request any            `json:"request,omitzero"`
	Answer  any            `json:"answer,omitzero"`
}

type recorder struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.body.Write(p[:min(len(p), maxBody-r.body.Len())])
	return r.ResponseWriter.Write(p)
}

// record has a handler answer, and returns what passed and the Session that the request claimed.
func record(h http.Handler, w http.ResponseWriter, r *http.Request) (m Message, session pap.Session) {
	var sent bytes.Buffer
	r.Body = io.NopCloser(io.TeeReader(io.LimitReader(r.Body, maxBody), &sent))
	answer := &recorder{ResponseWriter: w, status: http.StatusOK}
	h.ServeHTTP(answer, r)

	m = Message{Method: r.Method, Path: r.URL.Path, Status: answer.status, Headers: map[string]any{}}
	m.Request, m.Answer = bodyOf(r.Header, sent.Bytes()), bodyOf(w.Header(), answer.body.Bytes())
	for _, name := range []string{pap.HeaderVersion, pap.HeaderExtensions, pap.HeaderApproval} {
		if value := r.Header.Get(name); value != "" {
			m.Headers[name] = value
		}
	}
	for _, name := range []string{"Authorization", "Signature", pap.HeaderDPoP} {
		if r.Header.Get(name) != "" {
			m.Headers[name] = redacted
		}
	}
	if parts := strings.Split(r.Header.Get(pap.HeaderSession), "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1]) // the shop has said what it makes of a bad one
		if json.Unmarshal(claims, &session) == nil {
			m.Headers[pap.HeaderSession] = map[string]any{"claims": session, "signature": redacted}
		}
	}
	return m, session
}

// bodyOf returns a form or JSON with its secrets redacted, and nil for anything else.
func bodyOf(h http.Header, body []byte) (value any) {
	if h.Get("Content-Type") == "application/x-www-form-urlencoded" {
		form, _ := url.ParseQuery(string(body)) // what it cannot read is left out
		members := map[string]any{}
		for name := range form {
			members[name] = form.Get(name)
		}
		return redact(members)
	}
	if json.Unmarshal(body, &value) != nil {
		return nil
	}
	return redact(value)
}

// redact hides the members that OAuth uses for secrets.
func redact(value any) any {
	members, _ := value.(map[string]any)
	for name := range members {
		if slices.Contains([]string{
			"access_token", "refresh_token", "token", "client_assertion", "assertion", "code", "code_verifier", "state", "request_uri",
			"device_code", "user_code", "verification_uri_complete",
		}, name) {
			members[name] = redacted
		}
	}
	return value
}
