package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel/satchel/pap"
)

var (
	// ErrOutcomeUnknown means that the action may have been performed. Send the
	// same approval later, or find out another way; do not approve another
	// operation for it, or ask the user to (Operations, 7).
	ErrOutcomeUnknown = errors.New("it is not known whether the action was performed")
	// ErrAskUser means that an approval was not sent, because the extension
	// wants a new answer from the user (Operations, 5 and 6).
	ErrAskUser = errors.New("only a new answer from the user can approve it")
)

// approvals remembers what was sent for the latest operations, in this process.
type approvals struct {
	mu   sync.Mutex
	sent *simplelru.LRU[string, *sentApproval]
}

type sentApproval struct {
	pap.Approval
	declined bool
}

// admit returns the approval as it may be sent, and remembers it.
func (c *Client) admit(a pap.Approval) (pap.Approval, error) {
	if a.Approver != pap.ApproverUser {
		a.InputType = ""
	}
	switch err := a.Validate(); {
	case err != nil:
		return a, err
	case a.Reference != "" && !pap.ValidID(a.Reference):
		return a, errors.New("an approval's reference must be an opaque ID")
	case !c.Company().Document.Lists(pap.Operations()):
		return a, fmt.Errorf("%s does not list version 3 of Operations", c.Company().Domain)
	}
	book := c.approvals
	book.mu.Lock()
	defer book.mu.Unlock()
	if book.sent == nil {
		book.sent, _ = simplelru.NewLRU[string, *sentApproval](1024, nil) // it fails only for a size below 1
	}
	switch last, ok := book.sent.Get(a.OperationID); {
	case !ok:
	case last.declined && (a.Approver == pap.ApproverAgent || a.Approver == last.Approver && a.Revision == last.Revision):
		return a, fmt.Errorf("the company declined an approval of this operation, so %w", ErrAskUser)
	case a.Approver == pap.ApproverAgent && a.Revision != last.Revision:
		return a, fmt.Errorf("the terms changed after an approval, so %w", ErrAskUser)
	}
	book.sent.Add(a.OperationID, &sentApproval{Approval: a})
	return a, nil
}

func (c *Client) noteDeclined(operationID string) {
	book := c.approvals
	book.mu.Lock()
	defer book.mu.Unlock()
	if book.sent != nil {
		if last, ok := book.sent.Get(operationID); ok {
			last.declined = true
		}
	}
}

// approve sends one approval until an answer comes. attempt says whether that was a success.
func (c *Client) approve(ctx context.Context, a pap.Approval, attempt func(pap.Approval) (v Verdict, succeeded bool, err error)) (v Verdict, err error) {
	if a, err = c.admit(a); err != nil {
		return v, err
	}
	succeeded := false
	doubted, err := insist(ctx, func() (err error) {
		v, succeeded, err = attempt(a)
		return err
	})
	switch {
	case err != nil && doubted:
		return Verdict{}, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	case v.Declined != nil:
		c.noteDeclined(a.OperationID)
	case doubted && !succeeded: // a new operation in answer to a retry says nothing of the first try
		return Verdict{}, fmt.Errorf("%w: %w at first, and the company then refused the approval", ErrOutcomeUnknown, ErrNoAnswer)
	}
	return v, err
}

// Approve sends the request that returned an operation again, with its
// approval, and sends the same again if the answer is lost. Give the response
// to Company.FromAPI: it may hold new terms or a decline.
func (s *Service) Approve(req *http.Request, approval pap.Approval) (*http.Response, error) {
	body, err := takeBody(req)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	if req.Header.Get("Idempotency-Key") != "" { // the first request's does not carry over
		req.Header.Set("Idempotency-Key", pap.NewID())
	}
	var resp *http.Response
	_, err = s.client.approve(req.Context(), approval, func(a pap.Approval) (Verdict, bool, error) {
		header, err := a.Header()
		if err != nil {
			return Verdict{}, false, err
		}
		req.Header.Set(pap.HeaderApproval, header)
		resp, err = s.do(req, body, true)
		got, err := readAnswer(resp, err)
		if err != nil {
			return Verdict{}, false, err
		}
		resp.Body = io.NopCloser(bytes.NewReader(got.body))
		v, err := s.client.Company().FromAPI(got.status, got.body, &a)
		return v, got.status < 400, err
	})
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// ToolCall calls an MCP tool with meta added to its _meta, and returns what Company.FromTool needs.
type ToolCall func(ctx context.Context, meta map[string]any) (isError bool, structuredContent []byte, err error)

// ApproveTool is Service.Approve for an MCP server. call must repeat the tool
// and the arguments that returned the operation.
func (c *Client) ApproveTool(ctx context.Context, approval pap.Approval, call ToolCall) (Verdict, error) {
	return c.approve(ctx, approval, func(a pap.Approval) (Verdict, bool, error) {
		isError, content, err := call(ctx, map[string]any{pap.MetaApproval: a})
		if err != nil { // an MCP library does not say whether the call left
			return Verdict{}, false, fmt.Errorf("%w: %w", ErrNoAnswer, err)
		}
		v, err := c.Company().FromTool(isError, content, &a)
		return v, !isError, err
	})
}
