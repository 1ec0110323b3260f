package company

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
)

// rememberFor is how long a performed operation is kept after its terms
// expire, so that an agent that comes back late still learns what happened.
const rememberFor = 7 * 24 * time.Hour

// Action is something that needs the user's approval of exact terms.
type Action[Terms any] struct {
	// Request is what the request asks for, as a value that encodes to JSON.
	// With the method and URL, it decides whether two requests are the same.
	Request any
	// Offer returns the terms as they are now, and changes nothing. They must
	// encode to a JSON object.
	Offer func() (terms Terms, summary string, err error)
	// Perform does what the terms say, and returns the response. It is called
	// at most once for an operation. A *pap.Error with a 4xx status says that
	// it did nothing; after any other error, the outcome is unknown.
	Perform func(Terms) (status int, body any, err error)
	// Lifetime is how long the terms hold; an hour if zero.
	Lifetime time.Duration
	// UserOnly declines an approval that the agent gave on its own.
	UserOnly bool
}

type operations struct {
	mu   sync.Mutex
	byID *table[*operation]
}

// operation is guarded by the lock of operations.
type operation struct {
	pap.Operation
	clientID, userID, account string
	request                   []byte
	claimed                   bool
	status                    int // of the response, once it is known
	body                      jsontext.Value
}

// Operate answers a request for an action as the Operations extension says:
// with the terms if they are not approved, and by performing them once if they
// are. Call it from a handler that Protect wraps.
func Operate[Terms any](s *Server, w http.ResponseWriter, r *http.Request, caller Caller, action Action[Terms]) {
	status, body, err := operate(s, r, caller, action)
	if err != nil {
		refuse(w, r, err, nil)
		return
	}
	WriteJSON(w, status, body)
}

func operate[Terms any](s *Server, r *http.Request, caller Caller, action Action[Terms]) (int, any, error) {
	if !slices.Contains(caller.Extensions, pap.Operations()) {
		return 0, nil, &pap.Error{Status: http.StatusForbidden, Code: pap.ExtensionRequired, Extension: pap.Operations().Name}
	}
	approval, op, err := s.operations.approved(r, caller)
	if err != nil {
		return 0, nil, err
	}
	terms, summary, err := action.Offer()
	offer := offer{summary: summary, lifetime: cmp.Or(action.Lifetime, time.Hour), userOnly: action.UserOnly}
	if err == nil {
		offer.terms, err = json.Marshal(terms, json.Deterministic(true))
	}
	if err == nil && offer.terms.Kind() != '{' {
		err = errors.New("the terms are not a JSON object")
	}
	if err == nil {
		offer.request, err = json.Marshal([]any{r.Method, r.URL.EscapedPath(), r.URL.Query(), action.Request}, json.Deterministic(true))
	}
	// An action that was performed usually cannot be offered again, so what
	// became of the operation is looked at before Offer's error is.
	mine, err := s.operations.claim(op, approval, caller, offer, err, s.config.Now())
	if err != nil {
		return 0, nil, err
	}
	if mine {
		status, body, err := action.Perform(terms)
		if refusal, ok := errors.AsType[*pap.Error](err); ok && refusal.Status/100 == 4 {
			status, body, err = refusal.Status, refusal, nil
		}
		var encoded jsontext.Value // now, since body may change before a retry asks for it
		if err == nil {
			encoded, err = json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		}
		if err == nil {
			s.operations.finish(op, status, encoded)
		}
	}
	return s.operations.outcome(op)
}

// offer is what a request asks for, and its terms now.
type offer struct {
	request  []byte
	terms    jsontext.Value
	summary  string
	lifetime time.Duration
	userOnly bool
}

// approved makes check 1 of Operations, 6: it returns the request's approval
// and its operation, or nil if there is none that this Session can approve.
func (o *operations) approved(r *http.Request, caller Caller) (*pap.Approval, *operation, error) {
	header := r.Header.Values(pap.HeaderApproval)
	if len(header) == 0 {
		return nil, nil, nil
	}
	approval, err := pap.ParseApproval(header)
	if err != nil {
		return nil, nil, badRequest(pap.InvalidRequest, "%v", err)
	}
	switch op, ok := o.byID.get(approval.OperationID); {
	case !ok || op.clientID != caller.ClientID || op.userID != caller.UserID:
	case op.account == caller.Account:
		return approval, op, nil
	case caller.Account == "":
		return nil, nil, signInRequired()
	}
	return approval, nil, nil
}

// claim makes checks 2 and 3, and reports whether this request is the one to
// perform the operation. If it needs approval first, the error holds the terms.
func (o *operations) claim(op *operation, approval *pap.Approval, caller Caller, now offer, offerErr error, at time.Time) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case op != nil && op.claimed:
		return false, nil
	case offerErr != nil:
		return false, offerErr
	case op == nil || !bytes.Equal(op.request, now.request):
		op = &operation{clientID: caller.ClientID, userID: caller.UserID, account: caller.Account, request: now.request}
		op.ID = "op_" + pap.NewID()
	case op.Revision != approval.Revision || at.After(op.ExpiresAt) || !bytes.Equal(op.Terms, now.terms):
		// The same action on new terms.
	case now.userOnly && approval.Approver != pap.ApproverUser:
		return false, &pap.Error{Status: http.StatusForbidden, Code: pap.ApprovalDeclined, OperationID: op.ID, Revision: op.Revision, Reason: "Only the customer can approve this."}
	default:
		_, err := o.byID.put(op.ID, op, op.ExpiresAt.Sub(at)+rememberFor)
		op.claimed = err == nil
		return op.claimed, err
	}
	op.Revision, op.Terms, op.Summary = pap.NewID(), now.terms, now.summary
	op.ExpiresAt = at.Add(now.lifetime).UTC().Truncate(time.Second)
	if _, err := o.byID.put(op.ID, op, 2*now.lifetime); err != nil {
		return false, err
	}
	return false, &pap.Error{Status: http.StatusForbidden, Code: pap.ApprovalRequired, Operation: new(op.Operation)}
}

func (o *operations) finish(op *operation, status int, body jsontext.Value) {
	o.mu.Lock()
	defer o.mu.Unlock()
	op.status, op.body = status, body
}

// outcome returns the first response again. Until there is one, it must not
// look like a failure (Operations, 7).
func (o *operations) outcome(op *operation) (int, any, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if op.status == 0 {
		return 0, nil, &pap.Error{Status: http.StatusServiceUnavailable, Code: pap.TemporarilyUnavailable, Description: "the operation is being performed, or its outcome is not known yet"}
	}
	return op.status, op.body, nil
}
