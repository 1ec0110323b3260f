package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

// patience is the longest Retry-After that a request waits out. Past it, the
// request fails unsent.
const patience = 10 * time.Second

// ErrNoAnswer is in the chain of an error when the request may have reached
// the company. After any other error, the company has not acted on it.
var ErrNoAnswer = errors.New("no answer came")

// send makes one attempt. sign adds the headers that must be fresh, after any wait.
func (c *Client) send(ctx context.Context, template *http.Request, body []byte, sign func(*http.Request) error) (*http.Response, error) {
	wait := c.heldFor()
	if wait > patience {
		return nil, fmt.Errorf("%s asked us to wait; try again in %s", template.URL.Host, wait.Round(time.Second))
	}
	if err := sleep(ctx, wait); err != nil {
		return nil, err
	}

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
		return nil, fmt.Errorf("cannot reach %s: %w", req.URL.Host, err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if nonce := resp.Header.Get(pap.HeaderDPoPNonce); nonce != "" {
		c.nonces[nonceKey(req)] = nonce
	}
	if until := time.Now().Add(pap.RetryAfter(resp.Header)); until.After(c.notBefore) &&
		(resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		c.notBefore = until
	}
	return resp, nil
}

// heldFor returns what is left of the company's Retry-After.
func (c *Client) heldFor() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(c.notBefore)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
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
