package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// pause is the wait before a second try, if the provider names none.
	pause = 250 * time.Millisecond
	// maxRetryAfter is the longest wait that a turn sits through.
	maxRetryAfter = time.Minute
)

// failure is a provider's error, and what could get past it.
type failure struct {
	cause error
	// wait is how long until the same request could work; 0 if it could not.
	wait time.Duration
	// unavailable says that the fault is the provider's, so another could answer.
	unavailable bool
	// refused says that the fault is in the request.
	refused bool
	// staleReasoning says that it would work without the saved reasoning.
	staleReasoning bool
}

func (f *failure) Error() string { return f.cause.Error() }
func (f *failure) Unwrap() error { return f.cause }

func passing(cause error) error { return &failure{cause: cause, wait: pause, unavailable: true} }

// Unavailable reports whether err says that a model is down, busy, gone or out of credit.
func Unavailable(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.unavailable
}

// Refused reports whether err says that a provider will not take something in the request.
func Refused(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.refused
}

// Broken is the error for a stream that stops early or cannot be read.
func (m *Model) Broken(cause error) error {
	return &failure{unavailable: true, cause: problem.New(problem.Provider,
		"the reply of the model %q broke off (%s); send your message again", m.Name, m.Redact(cause.Error()))}
}

// Stopped is the error for a reply that the provider ended, as its filters may.
func (m *Model) Stopped(reason string) error {
	return &failure{refused: true, cause: problem.New(problem.Provider,
		"the provider stopped the reply of the model %q (%s); reword your message or try again", m.Name, plain.Brief(m.Redact(reason), 400))}
}

// Failed is the error for one that comes inside a stream.
func (m *Model) Failed(body []byte) error { return m.refusal(0, 0, body) }

// refusal words a provider's error for the owner. Its words count for more than
// its status, since llama.cpp and Ollama answer a request's faults with 500.
func (m *Model) refusal(status int, wait time.Duration, body []byte) error {
	said := plain.Brief(m.Redact(errorMessage(body)), 400)
	lower := strings.ToLower(string(body)) // its codes too
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	f := &failure{}
	switch {
	case status == http.StatusUnauthorized:
		f.cause = problem.New(problem.Provider, "the provider of the model %q refused its key (HTTP 401: %s); add the model again with a valid key", m.Name, said)
	case status == http.StatusForbidden:
		f.cause = problem.New(problem.Provider, "the provider of the model %q forbids this request (HTTP 403: %s); check what its key may do there", m.Name, said)
	case status == http.StatusPaymentRequired || mentions("insufficient_quota", "credit balance is too low"):
		f.unavailable, f.wait = true, wait
		f.cause = problem.New(problem.Provider, "the account of the model %q is out of credit (%s); add some at the provider", m.Name, said)
	case status == http.StatusTooManyRequests:
		f.unavailable, f.wait = true, cmp.Or(wait, pause)
		f.cause = problem.New(problem.Provider, "the provider of the model %q is limiting requests (HTTP 429: %s); wait%s, or check your plan there", m.Name, said, forHowLong(wait))
	case status == http.StatusOK || status/100 == 3:
		f.cause = problem.New(problem.Provider, "%s did not answer with a stream of events (HTTP %d: %s); check the URL of the model %q", m.URL, status, said, m.Name)
	case mentions("context length", "context_length", "context window", "context size", "prompt is too long", "maximum model length"):
		f.cause = problem.New(problem.ContextOverflow, "the request does not fit the model %q (%s); add the model again with a smaller --context", m.Name, said)
	case mentions("does not support tools", "tool choice requires", "requires --jinja", "that support tool use"):
		f.cause = Unsupported("tool_use", "the model %q cannot call tools (%s); choose one that can", m.Name, said)
	case mentions("image input is not supported", "that support image input", "not a multimodal model", "image_url is only supported", "does not support image", "required for image input"):
		f.refused, f.cause = true, Unsupported("image_input", "the model %q takes no images (%s); choose one that does, or go on without them", m.Name, said)
	case mentions("signature` in `thinking", "data` in `redacted_thinking", "invalid_encrypted_content", "items are not persisted", "corrupted thought signature"):
		f.staleReasoning = true
		f.cause = problem.New(problem.Provider, "the provider of the model %q refused its earlier reasoning (%s); start a new conversation", m.Name, said)
	case status == http.StatusNotFound:
		f.unavailable = true
		f.cause = problem.New(problem.ModelUnavailable, "%s has no model %q (HTTP 404: %s); check the model's ID, its --api, and its URL, which usually ends in /v1", m.URL, m.Model, said)
	case status == 0:
		f.cause = problem.New(problem.Provider, "the model %q failed during its reply (%s); send your message again", m.Name, said)
		if f.refused = mentions("invalid_", "_policy"); !f.refused {
			return passing(f.cause)
		}
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		f.unavailable, f.wait = true, cmp.Or(wait, pause)
		f.cause = problem.New(problem.Provider, "the provider of the model %q failed (HTTP %d: %s); wait%s and try again, or choose another with `satchel model use`", m.Name, status, said, forHowLong(wait))
	default:
		f.refused = true
		f.cause = problem.New(problem.Provider, "the provider of the model %q refused the request (HTTP %d: %s); check the model's settings, or choose another with `satchel model use`", m.Name, status, said)
	}
	return f
}

func forHowLong(wait time.Duration) string {
	if wait < time.Second {
		return ""
	}
	return fmt.Sprintf(" %s", wait.Round(time.Second))
}

// Unsupported is the error for an ability that a model lacks.
func Unsupported(capability, format string, args ...any) error {
	e := problem.New(problem.CapabilityUnsupported, format, args...)
	e.Capability = capability
	return e
}

// errorMessage finds the message in any of the shapes that providers give errors.
func errorMessage(body []byte) string {
	for range 4 { // a router wraps its provider's error in its own
		var e struct {
			Error    jsontext.Value `json:"error"`
			Message  string         `json:"message"`
			Metadata struct {
				Raw jsontext.Value `json:"raw"`
			} `json:"metadata"`
		}
		switch {
		case json.Unmarshal(body, &e) != nil:
			return string(body)
		case Present(e.Metadata.Raw):
			body = []byte(tool.Text(e.Metadata.Raw))
		case e.Message != "" && e.Error.Kind() != '{':
			return e.Message
		case Present(e.Error):
			body = []byte(tool.Text(e.Error))
		}
	}
	return string(body)
}

// Present reports whether a member was sent, and is not null.
func Present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }
