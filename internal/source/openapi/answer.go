package openapi

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// Refusal is an answer that is not a success.
type Refusal struct {
	Party  string
	Status int
	Header http.Header
	Body   []byte
}

func (r *Refusal) Error() string {
	if r.Status/100 == 3 && r.Status != http.StatusNotModified {
		to, _, _ := strings.Cut(r.Header.Get("Location"), "?") // a query may be a signed one
		return fmt.Sprintf("%s redirected the request (HTTP %d) to %q, and credentials do not follow redirects", r.Party, r.Status, plain.Brief(to, 200))
	}
	text := fmt.Sprintf("%s answered HTTP %d", r.Party, r.Status)
	if wait := r.Header.Get("Retry-After"); wait != "" {
		text += " (Retry-After: " + plain.Brief(wait, 40) + ")"
	}
	return strings.TrimSuffix(text+": "+Excerpt(r.Body), ": ")
}

// Excerpt returns the start of an answer for an error's text. It ends between
// words, because half of a credential that was repeated would not be redacted.
func Excerpt(body []byte) string {
	const most = 2000
	if len(body) <= most {
		return plain.Line(string(body))
	}
	return plain.Line(string(body[:max(bytes.LastIndexAny(body[:most], " \t\n\"<>,"), 0)])) + "…"
}

// Read turns the response to an operation into a tool's result. Any status but
// a success is a *Refusal, which is marked NotDone if it proves that nothing
// changed. party names who answered.
func Read(party string, op *Operation, resp *http.Response) (tool.Result, error) {
	status := resp.StatusCode
	if op.Method == http.MethodHead {
		resp.ContentLength = 0 // it is that of a body which does not come
	}
	body, err := pap.ReadBody(resp, tool.MaxResult)
	switch {
	case status/100 == 2 && err == nil:
		return tool.Result{Value: value(resp, body)}, nil
	case status/100 == 2 && op.Effect() != tool.Read:
		return tool.Of(fmt.Sprintf("It was done (HTTP %d), but the rest of the answer was lost.", status))
	case err != nil:
		return tool.Result{}, fmt.Errorf("the answer of %s (HTTP %d) cannot be read: %w", party, status, err)
	}
	refusal := &Refusal{Party: party, Status: status, Header: resp.Header, Body: body}
	if status >= 500 || status == http.StatusFound || status == http.StatusSeeOther { // these two often follow a change
		return tool.Result{}, refusal
	}
	return tool.Result{}, tool.NotDone(refusal)
}

// value returns JSON as it is, and anything else as a string.
func value(resp *http.Response, body []byte) jsontext.Value {
	body = memory.Text(body)
	if len(bytes.TrimSpace(body)) == 0 {
		if at := resp.Header.Get("Location"); at != "" {
			return tool.Quote(fmt.Sprintf("HTTP %d, with no content; the result is at %s", resp.StatusCode, at))
		}
		return tool.Quote(fmt.Sprintf("HTTP %d, with no content", resp.StatusCode))
	}
	if !utf8.Valid(body) {
		return tool.Quote(fmt.Sprintf("HTTP %d, with %d bytes that are not UTF-8 text", resp.StatusCode, len(body)))
	}
	// Format also undoes needless escapes, which would hide a credential from redaction.
	if compact := jsontext.Value(bytes.Clone(body)); tool.CheckNesting(body) == nil && compact.Format() == nil {
		return compact
	}
	return tool.Quote(string(body))
}
