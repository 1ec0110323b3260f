package model

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	// silence is how long a provider may send nothing. A local model can take
	// minutes to load, and to read a long conversation.
	silence   = 10 * time.Minute
	maxStream = 64 << 20
	// MaxPieces is the most calls, texts and blocks of reasoning in one reply.
	MaxPieces = 256
)

// ErrEndedEarly and ErrTooManyPieces are causes for Broken.
var (
	ErrEndedEarly    = errors.New("the stream ended early")
	ErrTooManyPieces = errors.New("it is over the limit of 256 calls and other parts")
)

// Events posts a JSON body to a path below the profile's URL, and calls handle
// with each server-sent event of the answer. It reports whether the stream
// said [DONE]. An event that holds an error ends it.
func Events[E any](ctx context.Context, m *Model, path string, body []byte, handle func(*E) error) (done bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() {
		cancel(&failure{unavailable: true, cause: problem.New(problem.Provider,
			"the model %q sent nothing for %s; try again, or choose another with `satchel model use`", m.Name, silence)})
	})
	defer watchdog.Stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()

	resp, err := m.send(ctx, http.MethodPost, path, body)
	if err != nil {
		return false, err
	}
	if kind := resp.Header.Get("Content-Type"); resp.StatusCode != http.StatusOK || strings.Contains(kind, "html") || strings.HasPrefix(kind, "application/json") {
		answer, _ := pap.ReadBody(resp, 1<<20) // without it, the status says enough
		return false, m.refusal(resp.StatusCode, retryAfter(resp.Header), answer)
	}
	defer resp.Body.Close()
	for frame, err := range sse.Read(&watched{r: resp.Body, watchdog: watchdog}, &sse.ReadConfig{MaxEventSize: tool.MaxResult}) {
		if errors.Is(err, bufio.ErrTooLong) {
			err = errors.New("one event is over the limit of 16 MiB")
		}
		if err != nil {
			return done, m.Broken(err)
		}
		data := []byte(strings.TrimSpace(frame.Data))
		if len(data) == 0 || string(data) == "[DONE]" {
			done = done || len(data) > 0
			continue
		}
		if frame.Type == "error" {
			return done, m.Failed(data)
		}
		var e E
		if err := json.Unmarshal(data, &e, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return done, m.Broken(errors.New("an event is not the JSON of the " + m.API + " API"))
		}
		if err := handle(&e); err != nil {
			return done, err
		}
	}
	return done, nil
}

func (m *Model) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	base := strings.TrimSuffix(strings.TrimSuffix(m.URL, "/"), m.Adapter.Version) + m.Adapter.Version
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, m.Adapter.Header)
	req.Header.Set("User-Agent", "satchel")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "text/event-stream")
	}
	resp, err := m.Transport.RoundTrip(req)
	if err != nil {
		return nil, passing(problem.New(problem.Provider, "cannot reach the model %q at %s (%w); check that it is running and that its URL is right", m.Name, m.URL, err))
	}
	return resp, nil
}

// retryAfter prefers the finer header that OpenAI and Azure add.
func retryAfter(h http.Header) time.Duration {
	if ms, err := strconv.ParseUint(h.Get("Retry-After-Ms"), 10, 31); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	return pap.RetryAfter(h)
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

// Probe checks that the provider answers and takes the key. It costs no tokens. found is
// false if no list of models is there, as with a wrong URL, though not every server has one.
func (m *Model) Probe(ctx context.Context) (found bool, _ error) {
	resp, err := m.send(ctx, http.MethodGet, "/models", nil)
	if err != nil {
		return false, err
	}
	answer, _ := pap.ReadBody(resp, 1<<20) // without it, the status says enough
	if resp.StatusCode == http.StatusUnauthorized {
		return false, m.refusal(resp.StatusCode, 0, answer)
	}
	return resp.StatusCode != http.StatusNotFound, nil
}
