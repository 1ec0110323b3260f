package gateway

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// MaxBody is the largest request body.
	MaxBody = 1 << 20
	// patience is how long a client may take to send a body, or to take an event.
	patience = 30 * time.Second
)

// The headers that name a turn.
const (
	HeaderConversation = "X-Conversation-ID"
	HeaderQueued       = "X-Queued"
	HeaderCorrelation  = "X-Correlation-ID"
)

// HeaderPassphrase carries the passphrase of protected mode, in base64.
const HeaderPassphrase = "X-Satchel-Passphrase"

// List is the body of a listing.
type List[T any] struct {
	Items []T `json:"items"`
	// Warnings says what is missing from Items, and why.
	Warnings []string `json:"warnings,omitempty"`
}

// partial lists what could be read, and turns the error about the rest into warnings.
func partial[T any](items []T, err error) (any, error) {
	return List[T]{Items: items, Warnings: warnings(err)}, nil
}

func warnings(err error) []string {
	if err == nil {
		return nil
	}
	return strings.Split(err.Error(), "\n")
}

// request is an admitted request, and the way to answer it.
type request struct {
	*http.Request
	actor auth.Identity
	// sessionID is set if the actor is the owner in a browser.
	sessionID     string
	correlationID string

	w        http.ResponseWriter
	answered bool
	events   *eventStream // nil unless it streams
}

// body reads the whole body, within the limits on its size and time.
func (r *request) body() ([]byte, error) {
	tooLarge := problem.New(problem.TooLarge, "the request is over the limit of %d MiB", MaxBody>>20)
	if r.ContentLength > MaxBody {
		return nil, tooLarge
	}
	controller := http.NewResponseController(r.w)
	_ = controller.SetReadDeadline(time.Now().Add(patience)) // a call within the process has none
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	_ = controller.SetReadDeadline(time.Time{})
	if len(body) > MaxBody {
		return nil, tooLarge
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "the request's body could not be read: %w", err)
	}
	return body, nil
}

// decode reads the body as JSON, and refuses members that v does not have.
func (r *request) decode(v any) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	if err = tool.CheckNesting(body); err == nil {
		err = json.Unmarshal(body, v, json.RejectUnknownMembers(true))
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		// Its own text names Go's types, and may quote a value that is a secret.
		what := "has the wrong type"
		if errors.Is(e, json.ErrUnknownName) {
			what = "is not known"
		}
		return problem.New(problem.Invalid, "in the request's body, %q %s", plain.Brief(string(e.JSONPointer), 200), what)
	}
	if err != nil {
		return problem.New(problem.Invalid, "the request's body is not valid JSON: %w", err)
	}
	return nil
}

// number reads a query parameter that is a whole number within bounds.
func (r *request) number(name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, problem.New(problem.Invalid, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// stream starts a response of server-sent events.
func (r *request) stream() {
	r.w.Header().Set(HeaderCorrelation, r.correlationID)
	r.events = newEventStream(r.w)
}

// emit sends an event. Nothing happens if the client has gone.
func (r *request) emit(e event.Event) {
	if r.events == nil {
		r.stream()
	}
	r.events.send(e)
}

// respond ends the request. In a stream, the body or the error is its last event.
func (r *request) respond(body any, err error) {
	switch {
	case r.answered:
	case r.events != nil && err != nil:
		r.events.end(event.Error{Error: *problem.From(err)})
	case r.events != nil:
		r.events.end(body.(event.Event))
	case err != nil:
		writeError(r.w, err)
	case body == nil:
		r.w.WriteHeader(http.StatusNoContent)
	default:
		writeJSON(r.w, http.StatusOK, body)
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the client has gone
}

func writeError(w http.ResponseWriter, err error) {
	e := problem.From(err)
	if e.Code == problem.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, statusOf(e.Code), e)
}

func statusOf(code problem.Code) int {
	switch code {
	case problem.Invalid:
		return http.StatusBadRequest
	case problem.Unauthorized:
		return http.StatusUnauthorized
	case problem.NotPermitted, problem.PresenceRequired, problem.Auth:
		return http.StatusForbidden
	case problem.NotFound:
		return http.StatusNotFound
	case problem.Conflict:
		return http.StatusConflict
	case problem.TooLarge:
		return http.StatusRequestEntityTooLarge
	case problem.ContextOverflow, problem.CapabilityUnsupported, problem.DependencyUnavailable:
		return http.StatusUnprocessableEntity
	case problem.Company:
		return http.StatusBadGateway
	case problem.Internal:
		return http.StatusInternalServerError
	default:
		return http.StatusServiceUnavailable
	}
}
