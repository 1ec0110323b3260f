package company

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// apiTools makes a tool of each operation of the company's OpenAPI descriptions.
func (c *company) apiTools(o *offer) (tools []*tool.Tool, clashes []string) {
	var ops []*openapi.Operation
	for _, api := range o.APIs {
		ops = append(ops, api.Operations...)
	}
	return openapi.Define(c.name, c.origin(), ops, func(t *tool.Tool, op *openapi.Operation) {
		c.complete(t, o, op.Proposes, func(ctx context.Context, s *session, call tool.Call) (tool.Result, error) {
			return s.callAPI(ctx, t, op, call)
		})
	})
}

// callAPI makes the request for an operation, and reads what became of it.
func (s *session) callAPI(ctx context.Context, t *tool.Tool, op *openapi.Operation, call tool.Call) (tool.Result, error) {
	ctx, cancel := openapi.LimitCall(ctx)
	defer cancel()
	service, req, err := s.request(ctx, t, op, call)
	if err == nil {
		err = s.spendPermission(call)
	}
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	resp, err := service.RoundTrip(req)
	if err != nil {
		return tool.Result{}, s.failure(ctx, err)
	}
	result, err := openapi.Read(s.domain, op, resp)
	r, refused := errors.AsType[*openapi.Refusal](err)
	if !refused || !tool.IsNotDone(err) {
		return result, err
	}
	if verdict, bad := s.v.company.FromAPI(r.Status, r.Body, call.Approval); bad != nil || verdict != (client.Verdict{}) {
		return s.judge(t, call, verdict, bad)
	}
	if scopes, needed := client.NeedsSignIn(r.Status, r.Header); needed {
		err = s.signInNeeded(scopes)
	} else if said := client.ReadError(r.Status, r.Body); said.Code == pap.InvalidSession {
		err = fmt.Errorf("%s refused the agent's identity (%s); %s", s.domain, plain.Brief(said.Error(), 500), s.advice(ctx, said))
	}
	return tool.Result{}, tool.NotDone(err)
}

// request builds from the verified description, and only if that still says
// what the checks before this call relied on.
func (s *session) request(ctx context.Context, t *tool.Tool, listed *openapi.Operation, call tool.Call) (*client.Service, *http.Request, error) {
	if err := s.describe(ctx); err != nil {
		return nil, nil, err
	}
	for n, api := range s.v.APIs {
		i := slices.IndexFunc(api.Operations, func(op *openapi.Operation) bool {
			return op.Method == listed.Method && op.Path == listed.Path && tool.SameJSON(op.Schema, listed.Schema) &&
				(op.Idempotent || !t.Deduplicates) && s.stillProposes(t, op.Proposes)
		})
		if i < 0 {
			continue
		}
		op := api.Operations[i]
		key := call.RequestID
		if call.Approval != nil {
			key = "approved_" + call.Approval.Reference // the first request's key does not carry over (Operations, 6)
		}
		req, err := api.Request(ctx, op.Server, op, call.Args, key)
		if err != nil {
			return nil, nil, err
		}
		if call.Approval != nil {
			header, err := call.Approval.Header()
			if err != nil {
				return nil, nil, err
			}
			req.Header.Set(pap.HeaderApproval, header)
		}
		service, err := s.service(s.v.Descriptions[n], op.Server)
		return service, req, err
	}
	return nil, nil, s.withdrawn(t)
}

func (c *company) withdrawn(t *tool.Tool) error {
	return fmt.Errorf("%s has changed or withdrawn %s, so nothing was sent; look at the tool again", c.domain, t.Name)
}
