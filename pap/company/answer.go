package company

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// maxBody is the limit of any request's body.
const maxBody = 64 << 10

// WriteJSON sends a JSON response that is not cached unless the caller said so.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	if w.Header().Get("Cache-Control") == "" {
		w.Header().Set("Cache-Control", "no-store")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the client has gone
}

// WriteError sends a *pap.Error as it is. Any other error becomes a 500 that
// says nothing, since its text was not written for outsiders.
func WriteError(w http.ResponseWriter, err error) {
	e := public(err)
	if e.Status == http.StatusServiceUnavailable || e.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", strconv.Itoa(max(1, advised(err).retryAfter)))
	}
	WriteJSON(w, e.Status, e)
}

// public returns what outsiders may be told of an error.
func public(err error) *pap.Error {
	e, _ := errors.AsType[*pap.Error](err)
	if e != nil && e.Status == 0 { // which net/http would panic at
		e = new(*e)
		e.Status = http.StatusInternalServerError
	}
	return cmp.Or(e, &pap.Error{Status: http.StatusInternalServerError, Code: pap.ServerError})
}

// advice is a refusal with what its headers say.
type advice struct {
	error
	retryAfter int
	scopes     []string
	metadata   string
}

func (a advice) Unwrap() error { return a.error }

func advised(err error) advice {
	a, _ := errors.AsType[advice](err)
	a.error = public(err)
	return a
}

const codeSignIn = "sign_in_required"

// signInRequired is the challenge to a request that has no token (7).
func signInRequired(scopes []string) error {
	return advice{error: &pap.Error{Status: http.StatusUnauthorized, Code: codeSignIn}, scopes: scopes}
}

func aboutToken(e *pap.Error) bool {
	return e.Status == http.StatusUnauthorized || e.Code == pap.InsufficientScope
}

// refuse answers with err, and with a challenge for each scheme if it is about the token.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	s.report(err)
	if e, a := public(err), advised(err); aboutToken(e) {
		used, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		for _, scheme := range []string{"Bearer", "DPoP"} {
			parameters := []string{`realm="account"`}
			if scheme == "DPoP" {
				parameters = append(parameters, `algs="`+pap.ES256+`"`)
			}
			if e.Code != codeSignIn && strings.EqualFold(used, "DPoP") == (scheme == "DPoP") {
				parameters = append(parameters, fmt.Sprintf("error=%q", e.Code))
			}
			if len(a.scopes) > 0 {
				parameters = append(parameters, fmt.Sprintf("scope=%q", strings.Join(a.scopes, " ")))
			}
			if a.metadata != "" {
				parameters = append(parameters, fmt.Sprintf("resource_metadata=%q", a.metadata))
			}
			w.Header().Add("WWW-Authenticate", scheme+" "+strings.Join(parameters, ", "))
		}
	}
	WriteError(w, err)
}

// report logs an error unless it is an ordinary refusal, or the client left.
func (s *Server) report(err error) {
	if _, refusal := errors.AsType[*pap.Error](err); err != nil && !refusal && !errors.Is(err, context.Canceled) {
		s.config.Log.Error("company.failed", "error", err)
	}
}

// outage logs the failure of something that the Server depends on, and returns
// the refusal that asks the agent to try again.
func (s *Server) outage(of string, err error) error {
	s.report(fmt.Errorf("%s: %w", of, err))
	return unavailable(of + " is not available")
}

func unavailable(description string) *pap.Error {
	return &pap.Error{Status: http.StatusServiceUnavailable, Code: pap.TemporarilyUnavailable, Description: description}
}

func badRequest(code, format string, args ...any) *pap.Error {
	return &pap.Error{Status: http.StatusBadRequest, Code: code, Description: fmt.Sprintf(format, args...)}
}

// readJSON decodes a request's body into v, and returns the body too.
func readJSON(w http.ResponseWriter, r *http.Request, v any) (jsontext.Value, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, badRequest(pap.InvalidRequest, "the body is cut short, or over the limit of %d KiB", maxBody>>10)
	}
	if err := json.Unmarshal(body, v); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
			return nil, badRequest(pap.InvalidRequest, "%.200s has the wrong type", wrong.JSONPointer)
		}
		return nil, badRequest(pap.InvalidRequest, "the body is not a JSON object in UTF-8 with each member once")
	}
	if tooDeep(body) {
		return nil, badRequest(pap.InvalidRequest, "the body nests more than %d deep", maxDepth)
	}
	return body, nil
}

// maxDepth keeps what is stored readable once it is nested in an answer.
const maxDepth = 128

func tooDeep(body []byte) bool {
	if len(body) <= maxDepth {
		return false
	}
	for d := jsontext.NewDecoder(bytes.NewReader(body)); d.StackDepth() <= maxDepth; {
		if _, err := d.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// contain calls the service's own code, and turns its panic into an error.
func contain(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return f()
}
