package action

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// identify finds a call's tool and what it does, and forms the question for Auth.
func (a *Actions) identify(ctx context.Context, c *call) (err error) {
	if c.tool, err = a.find(ctx, c.Tool); err != nil {
		return err
	}
	if c.tool == c.identified && c.tool.Origin == "" { // neither a tool nor a call's arguments change, but a price can
		return nil
	}
	c.effect, c.price = cmp.Or(c.tool.Effect, tool.Send), nil
	if c.tool.Origin != "" {
		if c.price, err = a.Spending.PriceOf(c.Tool); err != nil {
			return problem.New(problem.AuthUnavailable, "nothing is sent while prices cannot be checked: %w", err)
		}
		if c.price != nil {
			c.effect = tool.Spend
		}
	} else if c.Args != nil { // its permission depends on them
		if err := c.tool.Check(c.Args); err != nil {
			return err
		}
	}
	c.permission, err = permission(c.tool, c.effect, c.Args)
	c.permission.ActorID, c.permission.Callers, c.permission.CorrelationID = c.ActorID, c.Callers, c.CorrelationID
	if err == nil {
		c.identified = c.tool
	}
	return err
}

// permission is the question to Auth about a call. With no arguments, it is
// the question whether the tool is worth offering at all.
func permission(t *tool.Tool, effect tool.Effect, args jsontext.Value) (r auth.Request, err error) {
	r = auth.Request{Actions: []string{string(effect)}, Args: args}
	if t.Needs == nil || t.Origin != "" {
		r.Resources, r.Actions = []string{"tool:" + t.Name}, append(r.Actions, auth.Execute)
		if t.Origin != "" {
			r.Resources = append(r.Resources, "external:"+t.Service)
		}
		return r, nil
	}
	var resource, action string
	if args != nil {
		if resource, action, err = t.Needs(args); err != nil {
			return r, err
		}
	}
	if r.Through, r.Free = "tool:"+t.Name, resource == ""; !r.Free {
		r.Resources, r.Actions = []string{resource}, []string{action}
	}
	return r, nil
}

// admit returns an error unless the call is well formed and Auth allows it, with approval or without.
func (a *Actions) admit(ctx context.Context, c *call) error {
	err := a.identify(ctx, c)
	if err == nil && c.tool.Origin != "" {
		err = a.config.Home.Check()
	}
	if err == nil {
		c.decision, err = a.config.Auth.Authorize(c.permission)
	}
	if err != nil {
		return err
	}
	if len(c.decision.Faults) > 0 {
		a.config.Log.Warn("rule.failed", "tool", c.Tool, "rules", c.decision.PolicyIDs, "correlation_id", c.CorrelationID)
	}
	// An outside tool's schema is told only to those who may use it.
	if c.destination, err = c.tool.Origin, c.refused(); err != nil || c.destination == "" {
		return err
	}
	if err = c.tool.Check(c.Args); err == nil && c.tool.Destination != nil {
		c.destination, err = c.tool.Destination(c.Args)
	}
	if err != nil {
		return err
	}
	return c.chooseAccount()
}

func (c *call) refused() error {
	d, r := c.decision, c.permission
	what := "use " + c.Tool
	switch {
	case d.Allowed:
		return nil
	case d.Reason == auth.IdentityInactive:
		return problem.New(problem.NotPermitted, "%s has been paused or revoked", cmp.Or(d.Actor.Name, d.Actor.ID))
	case d.Reason == auth.LimitReached:
		return problem.New(problem.NotPermitted, "%s has reached today's limit for %s; the owner can raise it", d.Actor.Name, c.Tool)
	case r.Through != "" && !r.Free:
		what = r.Actions[0] + " " + r.Resources[0]
	}
	if len(d.Faults) > 0 {
		what += " (" + strings.Join(d.Faults, "; ") + ")"
	}
	return problem.New(problem.NotPermitted, "%s is not permitted to %s; `satchel why %[1]s %[3]s` tells the owner why", d.Actor.Name, what, c.Tool)
}
