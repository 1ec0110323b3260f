package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

const (
	callTimeout = 30 * time.Second
	// maxAnswer bounds an answer of one of the protocol's endpoints, and one event of a stream.
	maxAnswer = 8 << 20
)

// answer is a response that has been read in full.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// readAnswer gives ErrNoAnswer for a body that broke off, and for a server's
// error, after either of which the company may have acted.
func readAnswer(resp *http.Response, err error) (*answer, error) {
	if err != nil {
		return nil, err
	}
	body, err := pap.ReadBody(resp, maxAnswer)
	if err == nil && resp.StatusCode >= 500 {
		err = ReadError(resp.StatusCode, body)
	}
	if err != nil {
		return nil, fmt.Errorf("%w that could be used: %w", ErrNoAnswer, err)
	}
	return &answer{status: resp.StatusCode, header: resp.Header, body: body}, nil
}

// refusal is nil for a success.
func (a *answer) refusal() error {
	if a.status/100 == 2 {
		return nil
	}
	if scopes, ok := NeedsSignIn(a.status, a.header); ok {
		return &SignInNeeded{Scopes: scopes}
	}
	return ReadError(a.status, a.body)
}

// decode reads a success into v, or returns the refusal.
func (a *answer) decode(v any) error {
	if err := a.refusal(); err != nil {
		return err
	}
	if err := json.Unmarshal(a.body, v); err != nil {
		return fmt.Errorf("the company's answer is not valid JSON of the expected shape: %w", err)
	}
	return nil
}

// request returns one with a JSON body, unless body is nil.
func request(ctx context.Context, method, url string, body any) (req *http.Request, content []byte, err error) {
	if req, err = http.NewRequestWithContext(ctx, method, url, nil); err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
		content, err = json.Marshal(body, json.Deterministic(true)) // a retry must have the same body (8.3)
	}
	return req, content, err
}

// call makes one request to one of the protocol's endpoints.
func (s *Service) call(ctx context.Context, method, url string, body any) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, content, err := request(ctx, method, url, body)
	if err == nil {
		err = s.client.checkSecrets(string(content))
	}
	if err != nil {
		return nil, err
	}
	return readAnswer(s.do(req, content, true))
}
