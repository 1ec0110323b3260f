package company

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// The states of an Operation.
const (
	// Offered waits for an approval.
	Offered = "offered"
	// Performing has been claimed, and will never be claimed again.
	Performing = "performing"
	Done       = "done"
	// Refused was approved, and is known not to have happened.
	Refused = "refused"
	// Unknown may have happened. It is kept until a person resolves it.
	Unknown = "unknown"
)

// Operation is an action that was offered for approval, and what became of it.
type Operation struct {
	pap.Operation
	// Tool is the name of its Tool, or for an Action, the request's method and path.
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	ClientID  string         `json:"client_id"`
	UserID    string         `json:"user_id"`
	Account   string         `json:"account,omitzero"`
	// Conversation is the ID of the one that it was proposed in, if any.
	Conversation string        `json:"conversation,omitzero"`
	State        string        `json:"state"`
	Approval     *pap.Approval `json:"approval,omitzero"`
	Updated      time.Time     `json:"updated"`
	// Status and Result are the response, once it is Done or Refused.
	Status int            `json:"status,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
}

type operation struct {
	Operation
	// Request tells whether another request asks for the same action.
	Request string `json:"request"`
	// Scopes are those that it was offered under, for the challenge to a signed-out approval.
	Scopes []string `json:"scopes,omitempty"`
	// Website marks one that only the extension's endpoint takes approvals for. It keeps its Approval while Offered.
	Website bool  `json:"website,omitzero"`
	Lease   lease `json:"lease,omitzero"`
}

func (op *operation) save(t *transaction) {
	r := Record{Kind: kindOperation, Key: op.ID, Index: op.State, Order: op.Updated.UnixMicro()}
	switch op.State {
	case Offered: // past its expiry, so that a late approval gets new terms for the same operation
		r.Expires = op.ExpiresAt.Add(op.ExpiresAt.Sub(op.Updated))
	case Done, Refused:
		r.Expires = t.now.Add(max(0, op.ExpiresAt.Sub(t.now)) + t.s.config.Retention)
	}
	t.put(r, op)
}

func needsOperations() error {
	return &pap.Error{
		Status: http.StatusForbidden, Code: pap.ExtensionRequired, Extension: pap.Operations().Name,
		Description: "this needs an approval of its terms, and the agent did not declare the operations extension",
	}
}

func (op *operation) needsApproval() error {
	return &pap.Error{Status: http.StatusForbidden, Code: pap.ApprovalRequired, Operation: &op.Operation.Operation}
}

func (op *operation) declined() error {
	return &pap.Error{Status: http.StatusForbidden, Code: pap.ApprovalDeclined, OperationID: op.ID, Revision: op.Revision, Reason: "Only the customer can approve this."}
}

// proposal is a request for an action, through any interface.
type proposal struct {
	tool         string
	arguments    jsontext.Value
	request      string
	conversation string
	website      bool
	lifetime     time.Duration
	userOnly     bool
	offer        func() (terms any, summary string, err error)
	perform      func(ctx context.Context, op Operation) (status int, body any, err error)
}

// operate makes the checks of Operations, 6, and returns an operation that has
// been claimed, now or before. If it needs approval first, the error holds the terms.
func (s *Server) operate(ctx context.Context, caller Caller, approval *pap.Approval, p proposal) (*operation, error) {
	if !caller.Uses(pap.Operations()) {
		return nil, needsOperations()
	}
	if p.conversation == "" { // Shutdown waits for a turn already
		if !s.begin() {
			return nil, unavailable("the server is stopping")
		}
		defer s.work.Done()
	}
	var op *operation
	var claimed bool
	if err := s.transact(ctx, func(t *transaction) (err error) {
		op, claimed, err = decide(t, caller, approval, p)
		return err
	}); err != nil {
		return nil, err
	}
	switch {
	case op.State == Offered:
		return nil, op.needsApproval()
	case claimed:
		return s.perform(context.WithoutCancel(ctx), op, p), nil
	}
	return op, nil
}

// approvable makes check 1: it returns the approval's operation, or nil if
// there is none that this Session can approve.
func approvable(t *transaction, caller Caller, approval *pap.Approval, website bool) (*operation, error) {
	op := new(operation)
	switch {
	case approval == nil || !t.get(kindOperation, approval.OperationID, op) || op.ClientID != caller.ClientID || op.UserID != caller.UserID || op.Website != website:
	case op.Account == caller.Account:
		return op, nil
	case caller.Account == "":
		return nil, signInRequired(op.Scopes)
	}
	return nil, t.err
}

// decide reports whether this request is the one to perform the operation.
func decide(t *transaction, caller Caller, approval *pap.Approval, p proposal) (op *operation, claimed bool, err error) {
	// A browser's request carries no approval, so it is never a retry: once the recorded one is used, it is a new action.
	retried := func(op *operation) bool { return op != nil && op.State != Offered && !p.website }
	if op, err = approvable(t, caller, approval, p.website); err != nil || retried(op) {
		return op, false, err
	}
	terms, summary, err := p.currentTerms()
	if err != nil {
		// What was performed usually cannot be offered again, and a rival may have performed it since we looked.
		if op, _ = approvable(t, caller, approval, p.website); retried(op) {
			return op, false, nil
		}
		return nil, false, err
	}
	switch {
	case op == nil || op.Request != p.request || op.State != Offered:
		op = &operation{Request: p.request, Scopes: caller.Scopes, Website: p.website, Operation: Operation{
			Tool: p.tool, Arguments: p.arguments, Conversation: p.conversation, State: Offered,
			ClientID: caller.ClientID, UserID: caller.UserID, Account: caller.Account,
		}}
		op.ID, t.payer = "op_"+pap.NewID(), &caller
	case t.now.After(op.ExpiresAt) || meaning(op.Terms) != meaning(terms):
		// The same action on new terms.
	case op.Revision != approval.Revision:
		return op, false, nil // the revision that replaced it still holds, and the user may be reading it
	case p.userOnly && approval.Approver != pap.ApproverUser:
		return nil, false, op.declined()
	default:
		op.State, op.Approval, op.Updated, op.Lease = Performing, approval, t.now.UTC(), t.lease("")
		op.save(t)
		return op, true, nil
	}
	op.Revision, op.Terms, op.Summary, op.Updated, op.Approval = pap.NewID(), terms, summary, t.now.UTC(), nil
	op.ExpiresAt = op.Updated.Add(cmp.Or(p.lifetime, time.Hour)).Truncate(time.Second)
	op.save(t)
	return op, false, nil
}

func (p proposal) currentTerms() (jsontext.Value, string, error) {
	offered, summary, err := p.offer()
	if err != nil {
		return nil, "", err
	}
	terms, err := encode(offered)
	if err == nil && (terms.Kind() != '{' || len(terms)+len(summary) > maxBody) {
		err = errors.New("the terms of " + p.tool + " are not a JSON object of at most 64 KiB with their summary")
	}
	return terms, summary, err
}

// response returns the first response again. Until there is one, it must not
// look like a failure (Operations, 7).
func (op *operation) response() (int, jsontext.Value, error) {
	if op.Status == 0 {
		return 0, nil, unavailable("the operation is being performed, or its outcome is not known yet")
	}
	return op.Status, op.Result, nil
}
