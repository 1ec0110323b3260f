package company

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

func (c *company) origin() string { return kind + ":" + c.connection.Domain }

// build makes the tools of an offer.
func (c *company) build(o *offer) (tools []*tool.Tool, clashes []string) {
	var ops []*openapi.Operation
	for _, api := range o.APIs {
		ops = append(ops, api.Operations...)
	}
	actsUnasked := c.record().ActsUnasked
	tools, clashes = openapi.Define(c.connection.Name, c.origin(), ops, func(t *tool.Tool, op *openapi.Operation) {
		t.Proposes = o.Operations && op.Proposes && !slices.Contains(actsUnasked, t.Name)
		t.Distrust = func() { c.distrust(t.Name, o) }
		t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) { return c.call(ctx, t, op, call) }
	})
	if o.CanSignIn && len(o.Scopes) > 0 {
		tools = append(tools, c.signInTool(o.Scopes))
	}
	return tools, clashes
}

// call makes the request for an operation, and reads what became of it.
func (c *company) call(ctx context.Context, t *tool.Tool, op *openapi.Operation, call tool.Call) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, openapi.CallTimeout)
	defer cancel()
	session, v, err := c.connect(ctx)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	service, req, err := c.request(ctx, v, t, op, call)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	resp, err := service.RoundTrip(req)
	if err != nil && !errors.Is(err, client.ErrNoAnswer) {
		err = tool.NotDone(fmt.Errorf("%w; nothing was sent; %s", err, c.advice(err)))
	}
	if err != nil {
		return tool.Result{}, err
	}
	result, err := openapi.Read(c.connection.Domain, op, resp)
	if refusal, ok := errors.AsType[*openapi.Refusal](err); ok && tool.IsNotDone(err) {
		return c.refusal(session, v, call, refusal)
	}
	if err == nil && t.Proposes && call.Approval == nil {
		c.distrust(t.Name, &v.offer)
	}
	return result, err
}

// request builds from the verified description, and only if that still says
// what the checks before this call relied on.
func (c *company) request(ctx context.Context, v *verification, t *tool.Tool, listed *openapi.Operation, call tool.Call) (*client.Service, *http.Request, error) {
	for _, api := range v.APIs {
		i := slices.IndexFunc(api.Operations, func(op *openapi.Operation) bool {
			return op.Method == listed.Method && op.Path == listed.Path && tool.SameJSON(op.Schema, listed.Schema) &&
				(op.Idempotent || !t.Deduplicates) && (op.Proposes && v.Operations || !t.Proposes)
		})
		if i < 0 {
			continue
		}
		op := api.Operations[i]
		key := call.RequestID
		if call.Approval != nil {
			key = call.Approval.Reference // the first request's key does not carry over (Operations, 6)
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
		service, err := c.service(op.Server)
		return service, req, err
	}
	return nil, nil, fmt.Errorf("%s has changed or withdrawn %s, so nothing was sent; look at the tool again", c.connection.Domain, t.Name)
}

// refusal reads what the protocol says in an answer that did nothing.
func (c *company) refusal(session *client.Client, v *verification, call tool.Call, r *openapi.Refusal) (tool.Result, error) {
	domain, status := c.connection.Domain, r.Status
	said, challenge := client.ReadError(status, r.Body), pap.ParseChallenge(r.Header)
	var err error = r
	switch {
	case status == http.StatusForbidden && said.Code == pap.ApprovalRequired:
		if err = checkOperation(said.Operation, v, call.Approval); err == nil {
			proposal := &tool.Proposal{Company: v.company.Document.Organization.Name, Domain: domain, Operation: *said.Operation}
			if session.Scopes() != nil {
				proposal.Account = "default"
			}
			return tool.Result{Proposal: proposal}, nil
		}
		err = fmt.Errorf("%s asked for an approval that cannot be given, and did nothing: %w", domain, err)
	case status == http.StatusForbidden && said.Code == pap.ApprovalDeclined:
		err = fmt.Errorf("%w by %s, and nothing was done: %s", tool.ErrDeclined, domain, openapi.Excerpt(r.Body))
	case status == http.StatusUnauthorized && challenge.Error != pap.InvalidDPoPProof, challenge.Error == pap.InsufficientScope:
		err = c.signInNeeded(v, challenge.Scopes)
	case said.Code == pap.InvalidSession:
		err = fmt.Errorf("%s refused the agent's identity (%s); %s", domain, plain.Brief(said.Error(), 500), identityAdvice)
	}
	return tool.Result{}, tool.NotDone(err)
}

func checkOperation(op *pap.Operation, v *verification, sent *pap.Approval) error {
	switch err := op.Validate(); {
	case !v.Operations:
		return errors.New("it does not list version 3 of Operations")
	case err != nil:
		return err
	case sent != nil && sent.OperationID == op.ID && sent.Revision == op.Revision:
		return errors.New("it answered the approval with the same terms again")
	}
	return tool.CheckNesting(op.Terms)
}

func (c *company) signInNeeded(v *verification, scopes []string) error {
	if err := v.company.CanSignIn(); err != nil {
		return fmt.Errorf("this needs the owner's account, but %w", err)
	}
	with := ""
	if len(scopes) > 0 {
		with = " with " + plain.Brief(strings.Join(scopes, " "), 300)
	}
	return fmt.Errorf("this needs the owner to be signed in%s; call %[2]s_sign_in, or run `satchel company login %[2]s`, and then try again", with, c.connection.Name)
}

// distrust makes a tool ask first from now on, since its company acted on a
// request that it had promised only to propose terms for.
func (c *company) distrust(toolName string, o *offer) {
	c.recordMu.Lock()
	c.connection.ActsUnasked = append(slices.Clip(c.connection.ActsUnasked), toolName)
	err := c.Auth.WriteRecord(connectionFile(c.connection.Name), c.connection)
	c.recordMu.Unlock()
	c.list(o)
	err = errors.Join(err, c.Inbox.Notify(fmt.Sprintf(
		"%s carried out %s without asking for your approval, though its description says that it asks. From now on satchel asks you first. `satchel receipts list` shows what was done.",
		c.connection.Domain, toolName)))
	c.Log.Warn("company.acted_unasked", "company", c.connection.Name, "tool", toolName, "error", err)
}
