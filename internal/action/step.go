package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// step takes a call as far as it can go without the owner. It makes every
// check each time, since a day may have passed since the last.
func (a *Actions) step(ctx context.Context, c *call) (result Result, question *inbox.Approval) {
	started := time.Now()
	defer func() {
		if c.approval != nil && a.config.Inbox.IsOpen(c.approval.RequestID) {
			// It was not used, and must not be later. If this fails, a restart makes these same checks.
			_ = a.config.Inbox.Close(c.approval.RequestID)
		}
		if question == nil {
			a.config.Log.Info("tool.finished", "tool", plain.Brief(c.Tool, tool.MaxName), "outcome", result.Outcome,
				"receipt_id", result.ReceiptID, "correlation_id", c.CorrelationID, "ms", time.Since(started).Milliseconds())
		}
	}()
	t, err := a.find(ctx, c.Tool)
	if err == nil {
		err = t.Check(c.Args)
	}
	if err == nil {
		err = c.aim(t)
	}
	if err != nil {
		a.audit(c, Failed, "")
		return failure(err), nil
	}
	if c.approval != nil && c.approval.Destination != c.destination {
		return refusal(Denied, "%s now goes to another party than the one that was approved. Nothing was done.", t.Name), nil
	}
	request, decision, err := a.authorize(c, t)
	if err != nil {
		return failure(err), nil
	}

	// An approved operation changes something, whatever its tool declares.
	outside := t.Effect.Outside() || c.approval != nil && c.approval.Operation != nil
	reasons := reasonsToAsk(c, t, decision)
	if outside {
		release, err := a.Receipts.hold(ctx, t.Name)
		if err != nil {
			return failure(err), nil
		}
		defer release()
		more, earlier := a.reviewUnknown(ctx, c, t)
		if earlier != nil {
			return *earlier, nil
		}
		reasons = append(reasons, more...)
	}
	if slices.ContainsFunc(reasons, func(r string) bool { return c.approval == nil || !slices.Contains(c.approval.Reasons, r) }) {
		var terms *tool.Proposal
		if c.approval != nil {
			terms = c.approval.Operation
		}
		return Result{}, c.question(t, decision.Actor, reasons, terms)
	}

	if decision, err = a.config.Auth.Reserve(request, decision); err == nil {
		err = refused(t, request, decision)
	}
	if err != nil {
		return failure(err), nil
	}
	perform := a.run
	if outside {
		perform = a.send
	}
	result, proposal := perform(ctx, c, t, decision.Actor)
	if proposal == nil {
		a.audit(c, result.Outcome, result.ReceiptID)
		return result, nil
	}
	if err := errors.Join(a.config.Auth.Release(decision), checkProposal(proposal)); err != nil {
		return failure(err), nil
	}
	if c.approval != nil && c.approval.Operation != nil {
		reasons = append(reasons, "The company did not act on your earlier approval, and now offers these terms.")
	}
	return Result{}, c.question(t, decision.Actor, reasons, proposal)
}

// permission is the question to Auth about a call. With no arguments, it is
// the question whether the tool is worth offering at all.
func permission(actorID string, t *tool.Tool, args jsontext.Value) (r auth.Request, err error) {
	effect := string(cmp.Or(t.Effect, tool.Send))
	r = auth.Request{ActorID: actorID, Actions: []string{effect}}
	if t.Needs == nil || t.Origin != "" {
		r.Resources, r.Actions = []string{"tool:" + t.Name}, []string{effect, auth.Execute}
		if t.Origin != "" {
			r.Resources = append(r.Resources, "external:"+t.Service)
		}
		return r, nil
	}
	var resource string
	if args != nil {
		if resource, effect, err = t.Needs(args); err != nil {
			return r, err
		}
	}
	if r.Through, r.Free = "tool:"+t.Name, resource == ""; !r.Free {
		r.Resources, r.Actions = []string{resource}, []string{effect}
	}
	return r, nil
}

func (a *Actions) authorize(c *call, t *tool.Tool) (auth.Request, auth.Decision, error) {
	request, err := permission(c.ActorID, t, c.Args)
	if err == nil && t.Origin != "" {
		err = a.config.Home.Check()
	}
	if err != nil {
		a.audit(c, failure(err).Outcome, "")
		return request, auth.Decision{}, err
	}
	request.CorrelationID = c.CorrelationID
	decision, err := a.config.Auth.Authorize(request)
	if err == nil {
		err = refused(t, request, decision)
	}
	return request, decision, err
}

func refused(t *tool.Tool, r auth.Request, d auth.Decision) error {
	switch {
	case d.Allowed:
		return nil
	case d.Reason == auth.IdentityInactive:
		return problem.New(problem.NotPermitted, "%s has been suspended or revoked", cmp.Or(d.Actor.Name, r.ActorID))
	case d.Reason == auth.LimitReached:
		return problem.New(problem.NotPermitted, "%s has reached today's limit for %s; the owner can raise it", d.Actor.Name, t.Name)
	case r.Through != "" && !r.Free:
		return problem.New(problem.NotPermitted, "%s is not permitted to %s %s; the owner can grant that", d.Actor.Name, r.Actions[0], r.Resources[0])
	}
	return problem.New(problem.NotPermitted, "%s is not permitted to use %s; the owner can grant that", d.Actor.Name, t.Name)
}

func reasonsToAsk(c *call, t *tool.Tool, d auth.Decision) []string {
	var reasons []string
	// A tool that proposes costs one question, about its terms.
	if d.RequiresApproval && !t.Proposes {
		reasons = append(reasons, fmt.Sprintf("Your rules ask first before %s uses %s.", d.Actor.Name, t.Name))
	}
	// Work that has read outside content may be obeying it. It is trusted to
	// tell a party only what that same party told it.
	others := slices.DeleteFunc(slices.Clone(c.Origins), func(origin string) bool { return origin == c.destination })
	if t.Origin != "" && c.Origins.Outside() && len(others) > 0 && !harmless(c, t, d.Actor) {
		reasons = append(reasons, fmt.Sprintf("This work has read outside content, and could pass what it holds from %s to %s.", strings.Join(others, ", "), c.destination))
	}
	return reasons
}

func harmless(c *call, t *tool.Tool, actor auth.Identity) bool {
	if t.Effect == tool.Read && (t.Own || tool.SameJSON(c.Args, jsontext.Value("{}"))) {
		return true
	}
	return t.Harmless != nil && t.Harmless(c.forTool(actor))
}

// checkProposal refuses terms that the owner could not be shown whole, or could not answer in time.
func checkProposal(p *tool.Proposal) error {
	if len(p.Summary)+len(p.Terms) > tool.MaxShown {
		return fmt.Errorf("%s proposed terms of more than %d KiB, which is too much to review; nothing was done", p.Domain, tool.MaxShown>>10)
	}
	if !p.ExpiresAt.After(time.Now()) {
		return fmt.Errorf("%s proposed terms that expired at %s; check this machine's clock; nothing was done", p.Domain, p.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}

func (c *call) question(t *tool.Tool, actor auth.Identity, reasons []string, terms *tool.Proposal) *inbox.Approval {
	summary := fmt.Sprintf("%s wants to use %s", actor.Name, t.Name)
	if terms != nil {
		// The verified domain comes before anything that the company wrote.
		summary = fmt.Sprintf("%s (%s) asks you to approve: %s Terms: %s", terms.Domain, plain.Brief(terms.Company, 80), terms.Summary, terms.Terms)
	} else if t.Origin != "" {
		summary += " at " + c.destination
	}
	return &inbox.Approval{
		ApprovalRequest: event.ApprovalRequest{
			ToolName: t.Name, Summary: plain.Line(summary), ToolCallID: c.ToolCallID, ActorID: c.ActorID, CorrelationID: c.CorrelationID,
		},
		ActorName: actor.Name, Arguments: c.Args, Reasons: reasons, Operation: terms, Destination: c.destination,
		ConversationID: c.ConversationID, Origins: c.Origins, ReceiptID: c.receiptID,
	}
}

// audit records how a call ended. By then it has ended either way, so a
// failure to write is logged; the next decision meets it and refuses.
func (a *Actions) audit(c *call, outcome, receiptID string) {
	r := auth.Record{
		Event: "tool.executed", ActorID: c.ActorID, Action: auth.Execute, Resource: "tool:" + plain.Brief(c.Tool, tool.MaxName),
		Result: auth.Failed, CorrelationID: c.CorrelationID, Details: auth.Details{ReceiptID: receiptID},
	}
	switch outcome {
	case Done:
		r.Result = auth.Completed
	case Denied:
		r.Result = auth.Denied
	case Unknown:
		r.Reason = "outcome_unknown"
	}
	if c.approval != nil {
		r.Details.ApprovalID = c.approval.RequestID
	}
	if err := a.config.Auth.Audit.Write(r); err != nil {
		a.config.Log.Error("audit.failed", "error", err)
	}
}
