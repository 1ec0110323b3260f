package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	// silence is how long a provider may send nothing. A local model can take
	// minutes to load, and to read a long conversation.
	silence = 10 * time.Minute
	// maxRetryAfter is the longest wait that a turn sits through.
	maxRetryAfter = time.Minute
	maxStream     = 64 << 20
)

// Events posts a JSON body to a path below the profile's URL, and calls handle
// for each server-sent event of the answer. If the provider fails before it
// has answered, it tries once more.
func (m *Model) Events(ctx context.Context, path string, header http.Header, body []byte, handle func(name, data string) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() {
		cancel(problem.New(problem.Provider, "the model %q sent nothing for %s; try again, or choose another with `satchel model use`", m.Name, silence))
	})
	defer watchdog.Stop()

	resp, wait, err := m.post(ctx, path, header, body)
	if wait > 0 && wait <= maxRetryAfter && ctx.Err() == nil {
		m.Log.Warn("model.retried", "model", m.Name, "wait_ms", wait.Milliseconds(), "error", err)
		select {
		case <-time.After(wait):
			resp, _, err = m.post(ctx, path, header, body)
		case <-ctx.Done():
		}
	}
	if err == nil {
		defer resp.Body.Close()
		err = m.read(&watched{r: resp.Body, watchdog: watchdog}, handle)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// post returns, with an error, how long to wait before trying again; zero if that would not help.
func (m *Model) post(ctx context.Context, path string, header http.Header, body []byte) (*http.Response, time.Duration, error) {
	const pause = 250 * time.Millisecond
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(m.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("User-Agent", "satchel")
	resp, err := m.Transport.RoundTrip(req)
	if err != nil {
		return nil, pause, m.unreachable(err)
	}
	if resp.StatusCode == http.StatusOK && !strings.Contains(resp.Header.Get("Content-Type"), "html") && !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		return resp, 0, nil
	}
	answer, _ := pap.ReadBody(resp, 1<<20) // without it, the status says enough
	var wait time.Duration
	if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestTimeout || resp.StatusCode >= 500 {
		wait = cmp.Or(pap.RetryAfter(resp.Header), pause)
	}
	return nil, wait, m.Refusal(resp.StatusCode, answer)
}

func (m *Model) read(stream io.Reader, handle func(name, data string) error) error {
	for e, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: tool.MaxResult}) {
		if err != nil {
			return m.Broken(err)
		}
		if err := handle(e.Type, e.Data); err != nil {
			return err
		}
	}
	return nil
}

// watched ends a stream that goes silent, or never ends.
type watched struct {
	r        io.Reader
	watchdog *time.Timer
	total    int
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.watchdog.Reset(silence)
	if w.total += n; w.total > maxStream {
		return 0, errors.New("it is over the limit of 64 MiB")
	}
	return n, err
}

// Broken is the error for a stream that stops early or cannot be read.
func (m *Model) Broken(cause error) error {
	return problem.New(problem.Provider, "the reply of the model %q broke off (%s); send your message again", m.Name, m.Redact(cause.Error()))
}

// Refusal words a provider's error for the owner. status is 0 for an error inside a stream.
func (m *Model) Refusal(status int, body []byte) error {
	said := plain.Brief(m.Redact(errorMessage(body)), 400)
	lower := strings.ToLower(said)
	mentions := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(lower, phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return problem.New(problem.Provider, "the provider of the model %q refused its key (HTTP %d: %s); add the model again with a valid key", m.Name, status, said)
	case status == http.StatusNotFound:
		return problem.New(problem.ModelUnavailable, "%s has no model %q (HTTP 404: %s); check the model's ID, and its URL, which usually ends in /v1", m.URL, m.Model, said)
	case status == http.StatusTooManyRequests:
		return problem.New(problem.Provider, "the provider of the model %q is limiting requests (HTTP 429: %s); wait, or check your plan there", m.Name, said)
	case status == http.StatusOK || status/100 == 3:
		return problem.New(problem.Provider, "%s did not answer with a stream of events (HTTP %d: %s); check the URL of the model %q", m.URL, status, said, m.Name)
	case status < 500 && mentions("context length", "context_length", "context window", "context size", "prompt is too long"):
		return problem.New(problem.ContextOverflow, "the request does not fit the model %q (%s); add the model again with a smaller --context", m.Name, said)
	case status < 500 && mentions("does not support tools", "tool choice requires", "requires --jinja"):
		return unsupported("tool_use", "the model %q cannot call tools (%s); choose one that can", m.Name, said)
	case status == 0:
		return problem.New(problem.Provider, "the model %q failed during its reply (%s); send your message again", m.Name, said)
	}
	return problem.New(problem.Provider, "the provider of the model %q failed (HTTP %d: %s); try again, or choose another with `satchel model use`", m.Name, status, said)
}

func unsupported(capability, format string, args ...any) error {
	e := problem.New(problem.CapabilityUnsupported, format, args...)
	e.Capability = capability
	return e
}

// Accepts refuses a part that the model is known not to take.
func (m *Model) Accepts(p Part) error {
	if p.Attached() && m.TextOnly {
		return unsupported(p.Type+"_input", "the model %q takes text only; choose another with `satchel model use`", m.Name)
	}
	if p.Type == File && m.API == "openai" && !strings.HasPrefix(p.URL, "data:") {
		return unsupported("file_input", "the model %q takes a file only as a data: URL", m.Name)
	}
	return nil
}

// errorMessage finds the message in any of the shapes that providers give errors.
func errorMessage(body []byte) string {
	var e struct {
		Error   jsontext.Value `json:"error"`
		Message string         `json:"message"`
	}
	switch {
	case json.Unmarshal(body, &e) != nil:
	case e.Error.Kind() == '{':
		return errorMessage(e.Error)
	case e.Message != "":
		return e.Message
	case e.Error != nil:
		return tool.Text(e.Error)
	}
	return string(body)
}

// Probe checks that the provider answers and takes the key. It costs no tokens.
func (m *Model) Probe(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(m.URL, "/")+"/models", nil)
	if err != nil {
		return err
	}
	resp, err := m.Transport.RoundTrip(req)
	if err != nil {
		return m.unreachable(err)
	}
	answer, _ := pap.ReadBody(resp, 1<<20) // without it, the status says enough
	if resp.StatusCode == http.StatusUnauthorized {
		return m.Refusal(resp.StatusCode, answer)
	}
	return nil // not every server lists its models
}

func (m *Model) unreachable(cause error) error {
	return problem.New(problem.Provider, "cannot reach the model %q at %s (%w); check that it is running and that its URL is right", m.Name, m.URL, cause)
}
