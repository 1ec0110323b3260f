package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/satchel/satchel/pap"
)

// Browser is one that the agent controls. It is never the user's own (6).
type Browser interface {
	// Open loads a page as a top-level navigation. It returns the URL where
	// that ended, and the value of the page's form field named "code".
	Open(ctx context.Context, url string) (at, code string, err error)
	// Submit submits that form, and returns the status of the page where that ended.
	Submit(ctx context.Context) (status int, err error)
}

// Joined is a browser that carries the cookie of a Session.
type Joined struct {
	client    *Client
	sessionID string
	signedIn  bool
}

// Join has a browser join the Session, as it must before it visits the
// company's website (6). Joining signed in needs pap.ScopeBrowser.
func (c *Client) Join(ctx context.Context, browser Browser, signedIn bool) (*Joined, error) {
	company := c.Company()
	endpoint := company.joinEndpoint()
	switch web := company.Document.Web; {
	case web != nil && web.Disabled:
		return nil, fmt.Errorf("%s asks agents not to browse its website", company.Domain)
	case endpoint == "":
		return nil, fmt.Errorf("%s has no browser join; a browser there is an ordinary visitor", company.Domain)
	}
	page, err := pap.ParseURL(endpoint)
	if err != nil {
		return nil, err
	}
	authorize := page.JoinPath(pap.JoinPath).String()
	s, err := c.endpoint(authorize, !signedIn)
	if err != nil {
		return nil, err
	}
	for failures := 1; ; failures++ {
		// Asking for the token finds a sign-in that has ended, which would otherwise join signed out.
		if _, err := s.token(ctx); err != nil {
			return nil, err
		}
		if signedIn && !slices.Contains(c.Scopes(), pap.ScopeBrowser) {
			return nil, &SignInNeeded{Scopes: []string{pap.ScopeBrowser}}
		}
		at, code, err := browser.Open(ctx, endpoint)
		if err != nil {
			return nil, err
		}
		// A code from any other page may be that of someone else's browser (10.6).
		if u, err := pap.ParsePage(at); err != nil || pap.Target(u) != pap.Target(page) || code == "" {
			return nil, fmt.Errorf("the browser did not end at a form with a code at %s, so nothing was authorized", endpoint)
		}
		c.config.Conceal(code)
		got, err := s.call(ctx, http.MethodPost, authorize, pap.Join{Code: code})
		if err == nil {
			err = got.refusal()
		}
		joined := &Joined{client: c, sessionID: c.sessionID(), signedIn: signedIn}
		if err == nil {
			err = submit(ctx, browser)
		}
		if err == nil {
			return joined, nil
		}
		if failures == 2 || errorCode(err) != pap.InvalidRequest && !errors.Is(err, errJoinPage) { // the code may have expired
			return nil, err
		}
	}
}

var errJoinPage = errors.New("the company refused the browser's code")

func submit(ctx context.Context, browser Browser) error {
	status, err := browser.Submit(ctx)
	if err == nil && status >= 400 {
		err = fmt.Errorf("%w with HTTP %d", errJoinPage, status)
	}
	return err
}

// Waiting is an action on the website that needs approval (Operations, 4).
type Waiting struct {
	Operation *pap.Operation

	service *Service
	ref     pap.WebOperation
}

// Waiting returns the operation that a response to this browser refers to, or
// nil if it has no Poppy-Operation header for the Session that was joined.
func (j *Joined) Waiting(ctx context.Context, responseHeader http.Header) (*Waiting, error) {
	company := j.client.Company()
	entry, _ := company.Document.Entry(pap.Operations())
	ref, err := pap.ParseWebOperation(responseHeader.Values(pap.HeaderOperation))
	if err != nil || ref.SessionID != j.sessionID || entry.Endpoint == "" {
		return nil, nil
	}
	w := &Waiting{ref: ref}
	if w.service, err = j.client.endpoint(entry.Endpoint, !j.signedIn); err != nil {
		return nil, err
	}
	got, err := w.service.call(ctx, http.MethodPost, entry.Endpoint, ref)
	if err != nil {
		return nil, err
	}
	verdict, err := company.FromAPI(got.status, got.body, nil)
	if w.Operation = verdict.Operation; w.Operation == nil {
		return nil, errors.Join(errors.New("the company has no operation to approve under that reference"), err, got.refusal())
	}
	return w, nil
}

// Approve has the company record an approval. If the Verdict is empty, have the
// browser make its request again, which performs the action.
func (w *Waiting) Approve(ctx context.Context, approval pap.Approval) (Verdict, error) {
	req, content, err := request(ctx, http.MethodPost, w.service.url.String(), w.ref)
	if err != nil {
		return Verdict{}, err
	}
	req.Body = io.NopCloser(bytes.NewReader(content))
	got, err := readAnswer(w.service.Approve(req, approval))
	if err != nil {
		return Verdict{}, err
	}
	verdict, err := w.service.client.Company().FromAPI(got.status, got.body, &approval)
	if verdict == (Verdict{}) && err == nil {
		err = got.refusal()
	}
	return verdict, err
}

// Status says what became of an approved operation: pap.StatusApproved,
// StatusPerforming or StatusPerformed. If the browser's answer was lost and its
// next try gets a new operation, ask this before approving that (Operations, 7).
func (w *Waiting) Status(ctx context.Context) (string, error) {
	got, err := w.service.call(ctx, http.MethodPost, w.service.url.String(), w.ref)
	if err != nil {
		return "", err
	}
	var status pap.OperationStatus
	err = got.decode(&status)
	return status.Status, err
}
