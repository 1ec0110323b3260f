package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// ErrNoAnswer is in the chain of an error when the request may have reached
// the company. After any other error, the company has not acted on it.
var ErrNoAnswer = errors.New("no answer came")

// send makes one attempt. sign adds the headers that must be fresh, after any wait.
func (c *Client) send(ctx context.Context, template *http.Request, body []byte, counted bool, sign func(*http.Request) error) (*http.Response, error) {
	return c.config.Manners.do(ctx, template.URL.Host, counted, func() (*http.Response, error) {
		var connected atomic.Bool
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
		req := template.Clone(httptrace.WithClientTrace(pap.SendOnce(ctx), trace))
		req.Body, req.GetBody, req.ContentLength = nil, nil, int64(len(body))
		if len(body) > 0 {
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
		if err := sign(req); err != nil {
			return nil, err
		}
		resp, err := c.config.Transport.RoundTrip(req)
		if err != nil {
			// Only net/http's own transport is known to report connections.
			if _, reports := c.config.Transport.(*http.Transport); connected.Load() || !reports {
				return nil, fmt.Errorf("%w from %s: %w", ErrNoAnswer, req.URL.Host, err)
			}
			return nil, unreachable{fmt.Errorf("cannot reach %s: %w", req.URL.Host, err)}
		}
		if nonce := resp.Header.Get(pap.HeaderDPoPNonce); nonce != "" {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.nonces[nonceKey(req)] = nonce
		}
		return resp, nil
	})
}

// insist repeats a request that is safe to repeat, for as long as its error is
// ErrNoAnswer, up to four times. doubted says that an attempt before the last
// may have been acted on, and any error is then ErrNoAnswer too.
func insist(ctx context.Context, attempt func() error) (doubted bool, err error) {
	for failures := 1; ; failures++ {
		err = attempt()
		if !errors.Is(err, ErrNoAnswer) {
			if doubted && err != nil {
				err = fmt.Errorf("%w at first, and then: %w", ErrNoAnswer, err)
			}
			return doubted, err
		}
		if doubted = true; failures == 4 || sleep(ctx, backoff(failures, 100*time.Millisecond, time.Second)) != nil {
			return true, err
		}
	}
}

// ReadError decodes the body of an error response. What it cannot read stays
// empty, and the status then says what happened (8.13).
func ReadError(status int, body []byte) *pap.Error {
	e := &pap.Error{Status: status}
	if json.Unmarshal(body, e) != nil {
		var code struct {
			Code string `json:"error"`
		}
		_ = json.Unmarshal(body, &code) // an API's own errors need not be JSON
		return &pap.Error{Status: status, Code: code.Code}
	}
	return e
}

// SignInNeeded is the error of a request that needs the user's account, or more of it (7).
type SignInNeeded struct {
	// Scopes may be empty, if the company did not say.
	Scopes []string
}

func (e *SignInNeeded) Error() string {
	if len(e.Scopes) == 0 {
		return "this needs the user to be signed in"
	}
	return "this needs the user to be signed in with " + strings.Join(e.Scopes, " ")
}

// NeedsSignIn reports whether a response refuses for that reason, and for which
// scopes. A challenge on a success is no refusal: the request was accepted (8.11).
func NeedsSignIn(status int, h http.Header) (scopes []string, ok bool) {
	switch challenge := pap.ParseChallenge(h); challenge.Error {
	case pap.InsufficientScope:
		return challenge.Scopes, status >= 400
	case "", pap.InvalidToken:
		return challenge.Scopes, status == http.StatusUnauthorized
	}
	return nil, false
}
