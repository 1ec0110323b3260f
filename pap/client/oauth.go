package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/pap"
)

const oauthTimeout = 30 * time.Second

// post calls an OAuth endpoint with a client assertion, and a DPoP proof if
// there is a key. A refusal is a *pap.Error.
func (c *Client) post(ctx context.Context, endpoint string, form url.Values, key *pap.Key, answer any) error {
	err := c.postOnce(ctx, endpoint, form, key, answer)
	if errorCode(err) == pap.UseDPoPNonce {
		err = c.postOnce(ctx, endpoint, form, key, answer)
	}
	return err
}

func (c *Client) postOnce(ctx context.Context, endpoint string, form url.Values, key *pap.Key, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, oauthTimeout)
	defer cancel()
	assertion, err := c.signer.Load().Assert(c.Company().Identifier, time.Now())
	if err != nil {
		return err
	}
	form.Set("client_id", c.config.Identity.ClientID)
	form.Set("client_assertion_type", pap.AssertionType)
	form.Set("client_assertion", assertion)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	resp, err := c.send(ctx, req, []byte(form.Encode()), false, func(attempt *http.Request) error {
		if key == nil {
			return nil
		}
		return c.prove(attempt, key, pap.Request{Method: http.MethodPost, Target: pap.Target(attempt.URL)})
	})
	if err != nil {
		return err
	}
	body, err := pap.ReadBody(resp, pap.MaxDocument)
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		return ReadError(resp.StatusCode, body)
	case answer != nil && json.Unmarshal(body, answer) != nil: // its error could quote a token
		return fmt.Errorf("the answer of %s is not valid JSON of the expected shape", endpoint)
	}
	return nil
}

func errorCode(err error) string {
	if e, ok := errors.AsType[*pap.Error](err); ok {
		return e.Code
	}
	return ""
}

// nonceKey keeps an issuer's nonces apart from those of an API on the same
// host (RFC 9449, 9). Only requests to an API have an Authorization header.
func nonceKey(req *http.Request) string {
	if req.Header.Get("Authorization") == "" {
		return "issuer " + req.URL.Host
	}
	return req.URL.Host
}

// prove adds a DPoP proof to one attempt at a request.
func (c *Client) prove(req *http.Request, key *pap.Key, r pap.Request) error {
	c.mu.Lock()
	nonce := c.nonces[nonceKey(req)]
	c.mu.Unlock()
	proof, err := key.Prove(r, nonce, time.Now())
	req.Header.Set(pap.HeaderDPoP, proof)
	return err
}
