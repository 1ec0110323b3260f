package company

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/satchel/satchel/pap"
)

// Action is something that a handler of the service's own does once its exact terms are approved.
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

// Operate answers a request for an action as the Operations extension says:
// with the terms if they are not approved, and by performing them once if they
// are. Call it from a handler that Protect wraps.
func Operate[Terms any](s *Server, w http.ResponseWriter, r *http.Request, caller Caller, action Action[Terms]) {
	s.respond(w, r, func(approval *pap.Approval) (int, any, error) {
		request, err := encode(action.Request)
		if err != nil {
			return 0, nil, err
		}
		var terms Terms // which equal the approved ones, if it comes to performing
		op, err := s.operate(r.Context(), caller, approval, proposal{
			tool: r.Method + " " + sentPath(r), arguments: request, lifetime: action.Lifetime, userOnly: action.UserOnly,
			request: digest("request", r.Method, sentPath(r), r.URL.Query().Encode(), meaning(request)),
			offer: func() (_ any, summary string, err error) {
				terms, summary, err = action.Offer()
				return terms, summary, err
			},
			perform: func(context.Context, Operation) (int, any, error) {
				status, body, err := action.Perform(terms)
				return cmp.Or(status, http.StatusOK), body, err
			},
		})
		if err != nil {
			return 0, nil, err
		}
		return op.response()
	})
}

// respond answers a request to an API, which may carry an approval.
func (s *Server) respond(w http.ResponseWriter, r *http.Request, answer func(*pap.Approval) (status int, body any, err error)) {
	var status int
	var body any
	approval, err := headerApproval(r)
	if err == nil {
		status, body, err = answer(approval)
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	WriteJSON(w, status, body)
}

// headerApproval returns nil for a request that has none.
func headerApproval(r *http.Request) (*pap.Approval, error) {
	header := r.Header.Values(pap.HeaderApproval)
	if len(header) == 0 {
		return nil, nil
	}
	approval, err := pap.ParseApproval(header)
	if err != nil {
		return nil, badRequest(pap.InvalidRequest, "%v", err)
	}
	return approval, nil
}
