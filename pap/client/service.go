package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/pap"
)

// Service is one of a company's APIs or endpoints, as an http.RoundTripper. It
// adds the Session header and, when signed in, the access token. It sends only
// below its own URL and follows no redirect, so neither can go anywhere else.
//
// It sends a request again only when the company says that it did nothing and
// the protocol names the cure, or when a GET got no answer.
type Service struct {
	client *Client
	url    *url.URL

	mu       sync.Mutex
	resource *string // what its tokens are for; nil until asked
}

// Service returns the service at a URL that the company's documents name: an
// endpoint in poppy.json, or a server in a listed OpenAPI description.
func (c *Client) Service(rawURL string) (*Service, error) {
	u, err := pap.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	return &Service{client: c, url: u}, nil
}

func (s *Service) covers(u *url.URL) bool {
	base := strings.TrimSuffix(pap.Target(s.url), "/") + "/"
	segments := strings.Split(u.Path, "/")
	return u.Scheme == "https" && strings.HasPrefix(pap.Target(u)+"/", base) && !slices.Contains(segments, "..")
}

// RoundTrip implements http.RoundTripper.
func (s *Service) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	if !s.covers(req.URL) {
		return nil, fmt.Errorf("%s is not under %s, so it does not get this Session", pap.Target(req.URL), s.url)
	}
	ctx := req.Context()
	tried := map[string]bool{}
	first := func(cure string) bool {
		again := tried[cure]
		tried[cure] = true
		return !again
	}
	for {
		token, err := s.token(ctx)
		if errors.Is(err, ErrNoAnswer) { // whatever became of the token request, this one was not sent
			err = errors.New(err.Error())
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get an access token: %w", err)
		}
		resp, err := s.client.send(ctx, req, body, func(attempt *http.Request) error { return s.sign(attempt, token) })
		if errors.Is(err, ErrNoAnswer) && req.Method == http.MethodGet && ctx.Err() == nil && first("resend") {
			continue
		}
		if err != nil || !s.cure(ctx, resp, token, first) {
			return resp, err
		}
		_ = resp.Body.Close() // the next attempt replaces it
	}
}

func (s *Service) sign(req *http.Request, token accessToken) error {
	r := pap.Request{Method: req.Method, Target: pap.Target(req.URL), AccessToken: token.Value}
	req.Header.Del("Authorization")
	if token.Value != "" {
		req.Header.Set("Authorization", token.Type+" "+token.Value)
	}
	if token.key != nil {
		if err := s.client.prove(req, token.key, r); err != nil {
			return err
		}
	}
	return s.client.declare(req.Header, r)
}

// cure does what section 7 prescribes for a refusal, and reports whether to
// send the request again. first allows each cure once.
func (s *Service) cure(ctx context.Context, resp *http.Response, token accessToken, first func(string) bool) bool {
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		wait := pap.RetryAfter(resp.Header)
		return wait > 0 && wait <= patience && first("wait")
	case http.StatusUnauthorized:
		challenge := pap.ParseChallenge(resp.Header)
		if challenge.Error == pap.InvalidToken && token.Value != "" && first(pap.InvalidToken) {
			s.client.discard(token)
			if challenge.ResourceMetadata != "" { // ours may be stale (4.5)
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
			s.client.newSession()
			return first(code)
		case pap.VersionUnsupported:
			return first(code) && s.client.rediscover(ctx)
		}
	}
	return false
}

// token returns the token for this service; none while signed out.
func (s *Service) token(ctx context.Context) (accessToken, error) {
	if s.client.Scopes() == nil {
		return accessToken{}, nil
	}
	resource, err := s.ownResource(ctx)
	if err != nil {
		return accessToken{}, err
	}
	return s.client.token(ctx, resource)
}

// ownResource returns the service's URL if it takes only tokens issued for it,
// and "" if the company's default token works there (4.5).
func (s *Service) ownResource(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resource != nil {
		return *s.resource, nil
	}
	var resource string
	if self := s.url.String(); !s.client.Company().isOrigin(strings.TrimSuffix(self, "/")) {
		f, err := pap.Fetch(ctx, s.client.config.Transport, pap.WellKnown(s.url, pap.ResourceMetadataPath), 0, pap.MaxDocument)
		if e, answered := errors.AsType[*pap.Error](err); err != nil && (!answered || e.Status >= 500 || e.Status == http.StatusTooManyRequests) {
			return "", fmt.Errorf("the metadata of %s: %w", self, err)
		}
		var metadata pap.ResourceMetadata
		if err == nil && f.Decode(&metadata) == nil && metadata.Resource == self {
			resource = self
		}
	}
	s.resource = &resource
	return resource, nil
}
