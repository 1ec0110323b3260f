package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/satchel/satchel/pap"
)

// RoundTrip implements http.RoundTripper.
func (s *Service) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := takeBody(req)
	if err != nil {
		return nil, err
	}
	return s.do(req, body, true)
}

func takeBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(req.Body)
	return body, errors.Join(err, req.Body.Close())
}

// do sends a request, whose own Body is ignored. counted is as for Manners.InFlight.
func (s *Service) do(req *http.Request, body []byte, counted bool) (*http.Response, error) {
	ctx := req.Context()
	tried := map[string]bool{}
	first := func(cure string) bool {
		again := tried[cure]
		tried[cure] = true
		return !again
	}
	for {
		if err := s.check(req.URL); err != nil {
			return nil, err
		}
		token, err := s.token(ctx)
		if errors.Is(err, ErrNoAnswer) { // whatever became of the token request, this one was not sent
			err = unreachable{errors.New(err.Error())}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get an access token: %w", err)
		}
		used := attempted{token: token}
		resp, err := s.client.send(ctx, req, body, counted, func(attempt *http.Request) (err error) {
			used.sessionID, err = s.client.sign(attempt, token)
			used.version = attempt.Header.Get(pap.HeaderVersion)
			return err
		})
		if errors.Is(err, ErrNoAnswer) && req.Method == http.MethodGet && ctx.Err() == nil && first("resend") {
			continue
		}
		if err != nil || !s.cure(ctx, resp, used, first) {
			return resp, err
		}
		_ = resp.Body.Close() // the next attempt replaces it
	}
}

// attempted is what an attempt carried. Another request may have replaced any of it since.
type attempted struct {
	token              accessToken
	sessionID, version string
}

// cure does what section 7 prescribes for a refusal, and reports whether to
// send the request again. first allows each cure once.
func (s *Service) cure(ctx context.Context, resp *http.Response, used attempted, first func(string) bool) bool {
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		wait := pap.RetryAfter(resp.Header)
		return wait > 0 && wait <= patience && first("wait")
	case http.StatusUnauthorized:
		challenge := pap.ParseChallenge(resp.Header)
		if challenge.Error == pap.InvalidToken && used.token.Value != "" && first(pap.InvalidToken) {
			s.client.discard(used.token)
			if challenge.ResourceMetadata != "" && !s.fixed { // ours may be stale (4.5)
				s.mu.Lock()
				s.resource = nil
				s.mu.Unlock()
			}
			return true
		}
		return challenge.Error == pap.UseDPoPNonce && first(pap.UseDPoPNonce)
	case http.StatusBadRequest:
		start, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the caller meets any error again
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
		switch code := ReadError(resp.StatusCode, start).Code; code {
		case pap.SessionEnded:
			s.client.endSession(used.sessionID)
			return first(code)
		case pap.VersionUnsupported:
			return first(code) && s.client.rediscover(ctx, used.version)
		}
	}
	return false
}
