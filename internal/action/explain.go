package action

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
)

// Explanation is how a call would be decided, whatever the work had read.
type Explanation struct {
	Request auth.Request
	auth.Decision
	// Spending says why its cost would make it ask, or be denied.
	Spending []string
}

// Explain decides a call as Do would, and does nothing. args may be nil for a
// tool whose permission does not depend on them; its cost is then left out.
func (a *Actions) Explain(ctx context.Context, actorID, toolName string, args jsontext.Value) (e Explanation, err error) {
	c := &call{Request: Request{ActorID: actorID, Tool: toolName, Args: args}}
	if err := a.identify(ctx, c); c.tool == nil {
		return e, problem.New(problem.NotFound, "%w", err)
	} else if err != nil {
		return e, problem.New(problem.Invalid, "%w", err)
	}
	c.decision, err = a.config.Auth.Check(c.permission)
	e = Explanation{Request: c.permission, Decision: c.decision}
	if err != nil || !e.Allowed || args == nil || c.tool.Proposes { // what it proposes is not known yet
		return e, err
	}
	var q inbox.Approval
	if over := a.cost(c, &q); over != nil {
		e.Allowed, e.RequiresApproval, e.Reason, e.Spending = false, false, auth.LimitReached, []string{over.Error()}
	} else if len(q.Reasons) > 0 {
		e.RequiresApproval, e.Reason, e.Spending = true, auth.RequiresApproval, q.Reasons
	}
	return e, nil
}
