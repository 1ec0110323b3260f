package company

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// CallFromPage calls a Tool for a Visitor's request to the website, and returns
// its result. Otherwise it answers the request itself and returns false: with
// the reason, or with a reference that the agent approves apart from the
// browser, which then sends the same request again (Operations, 4 and 6).
// It needs Web.Operations.
func (s *Server) CallFromPage(w http.ResponseWriter, r *http.Request, visitor Caller, name string, arguments jsontext.Value) (jsontext.Value, bool) {
	c := toolCall{name: name, arguments: arguments, website: true}
	var status int
	var result jsontext.Value
	err := s.admit(s.agents.domain(visitor.ClientID), party{visitor.ClientID, visitor.UserID})
	if err == nil {
		c.approval, err = s.recordedApproval(r.Context(), visitor, c)
	}
	if err == nil {
		status, result, err = s.call(r.Context(), visitor, c)
	}
	if err == nil && status < http.StatusBadRequest {
		return result, true
	}
	if err == nil {
		err = refusalIn(status, result)
	}
	refusal, wantsJSON := *public(err), strings.Contains(r.Header.Get("Accept"), "application/json")
	if scopes := advised(err).scopes; len(scopes) > 0 {
		refusal = pap.Error{Status: http.StatusForbidden, Code: pap.InsufficientScope, Description: "your agent needs to sign in with the scopes " + strings.Join(scopes, " ")}
	}
	if op := refusal.Operation; op != nil {
		reference, _ := pap.WebOperation{SessionID: visitor.ID, Ref: op.ID}.Header() // both are IDs, which always encode
		w.Header().Set(pap.HeaderOperation, reference)
		refusal.Operation = nil // which only the agent gets
	}
	s.report(err)
	switch {
	case wantsJSON:
		WriteError(w, advice{error: &refusal, retryAfter: advised(err).retryAfter})
	case refusal.Code == pap.ApprovalRequired:
		_ = r.ParseForm() // a body that is no form leaves nothing to send again
		s.report(s.render(w, refusal.Status, "Waiting for approval", "waiting", waitingPage{Posted: r.Method == http.MethodPost, Form: r.PostForm}))
	default:
		s.fail(w, advice{error: &refusal, retryAfter: advised(err).retryAfter})
	}
	return nil, false
}

type waitingPage struct {
	Posted bool
	Form   url.Values
}

// awaited is the index of the approvals that wait for one request from one user's browsers.
func awaited(caller Caller, request string) string {
	return digest(caller.ClientID, caller.UserID, caller.Account, request)
}

// recordedApproval returns the earliest approval of a call that is not used up, or nil.
func (s *Server) recordedApproval(ctx context.Context, visitor Caller, c toolCall) (*pap.Approval, error) {
	if !s.config.joins() || !s.config.Web.Operations {
		return nil, errors.New("CallFromPage needs Web.Operations")
	}
	ids, err := listAll[string](ctx, s, kindApproval, awaited(visitor, c.request()))
	for _, id := range ids {
		var op operation
		if _, err := s.load(ctx, kindOperation, id, &op); err != nil || op.State == Offered && op.Approval != nil {
			return op.Approval, err
		}
	}
	return nil, err
}

// approveForPage is the extension's endpoint. It shows a reference's operation,
// records its approval, and later says what became of it. It performs nothing.
func (s *Server) approveForPage(w http.ResponseWriter, r *http.Request, caller Caller) error {
	var reference pap.WebOperation
	if _, err := readJSON(w, r, &reference); err != nil {
		return err
	}
	approval, err := headerApproval(r)
	if err != nil {
		return err
	}
	if !caller.Uses(pap.Operations()) {
		return needsOperations()
	}
	if approval != nil && approval.OperationID != reference.Ref {
		approval = nil
	}
	var status string
	if err := s.transact(r.Context(), func(t *transaction) (err error) {
		status, err = recordApproval(t, caller, reference.Ref, approval)
		return err
	}); err != nil {
		return err
	}
	if approval != nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	WriteJSON(w, http.StatusOK, pap.OperationStatus{OperationID: reference.Ref, Status: status})
	return nil
}

func recordApproval(t *transaction, caller Caller, id string, approval *pap.Approval) (status string, err error) {
	op, err := approvable(t, caller, &pap.Approval{OperationID: id}, true)
	switch {
	case err != nil:
		return "", err
	case op == nil || op.State == Refused || op.State == Offered && t.now.After(op.ExpiresAt):
		return "", badRequest(pap.InvalidRequest, "the reference is unknown, or its operation is no longer on offer")
	case op.State == Done:
		return pap.StatusPerformed, nil
	case op.State != Offered:
		return pap.StatusPerforming, nil
	case approval == nil && op.Approval == nil || approval != nil && approval.Revision != op.Revision:
		return "", op.needsApproval()
	case op.Approval != nil:
		return pap.StatusApproved, nil
	}
	if tool := t.s.tools[op.Tool]; tool != nil && tool.UserOnly && approval.Approver != pap.ApproverUser {
		return "", op.declined()
	}
	op.Approval = approval
	op.save(t)
	t.put(Record{Kind: kindApproval, Key: op.Revision, Index: awaited(caller, op.Request), Order: t.now.UnixMicro(), Expires: op.ExpiresAt}, op.ID)
	return pap.StatusApproved, nil
}
