package action

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// question gathers on one card every reason to ask the owner about a call. If
// there are none, and no terms to approve, the call may go ahead. The error
// says that not even an approval could allow it.
func (a *Actions) question(c *call, terms *tool.Proposal, reasons []string) (q *inbox.Approval, err error) {
	actor := c.decision.Actor
	q = &inbox.Approval{
		ApprovalRequest: event.ApprovalRequest{ToolName: c.Tool, ToolCallID: c.ToolCallID, ActorID: c.ActorID, CorrelationID: c.CorrelationID},
		ActorName:       actor.Name, Callers: c.Callers, Arguments: c.Args, Reasons: slices.Clone(reasons), Operation: terms, Account: c.account,
		Destination: c.destination, ConversationID: c.ConversationID, FlowScope: c.FlowScope, Origins: c.Origins, ReceiptID: c.receiptID,
	}
	c.ahead = a.approvedAhead(c, terms)
	if q.Reasons = append(q.Reasons, c.ahead.reasons...); c.tool.Asks != nil {
		reason, err := c.tool.Asks(c.forTool())
		if err != nil {
			return nil, err
		}
		q.Reasons = append(q.Reasons, reason)
	}
	// A tool that proposes costs one question, about its terms.
	if c.decision.RequiresApproval && !c.tool.Proposes && !c.ahead.tool {
		q.Reasons = append(q.Reasons, fmt.Sprintf("Your rules ask first before %s uses %s.", actor.Name, c.Tool))
		q.Grantable = c.decision.Proposed && c.destination != ""
	}
	if reason := c.guardedFile(); reason != "" {
		q.Reasons = append(q.Reasons, reason)
	}
	if q.Flows, err = a.config.Auth.Unallowed(c.flows(), c.FlowScope); err != nil {
		return nil, err
	}
	q.Flows = slices.DeleteFunc(q.Flows, func(f auth.Flow) bool { return slices.Contains(c.ahead.flows, f) })
	q.Reasons = append(q.Reasons, flowReasons(q.Flows)...)
	if !c.tool.Proposes || terms != nil { // until there are terms, nothing is spent
		if err := a.cost(c, q); err != nil {
			return nil, err
		}
	}
	if len(q.Reasons) > 0 || terms != nil {
		if len(c.Callers) > 0 {
			q.Reasons = slices.Insert(q.Reasons, 0, a.handedBy(c))
		}
		q.ToolDigest, q.Summary = c.tool.Digest(), summarize(q)
	}
	return q, nil
}

// handedBy names whoever began work that was handed on, since the card would otherwise pass for the owner's own errand.
func (a *Actions) handedBy(c *call) string {
	first := a.config.Auth.View(c.Callers[len(c.Callers)-1]).Actor()
	text := "This was asked of " + c.decision.Actor.Name + " by " + first.Name
	if first.Type == auth.Client {
		text += ", which is not one of your agents"
	}
	return text + "."
}

func summarize(q *inbox.Approval) string {
	if op := q.Operation; op != nil {
		// The verified domain comes before anything that the company wrote.
		return plain.Line(fmt.Sprintf("%s, which calls itself %q, proposes: %s Terms: %s", op.Domain, plain.Brief(op.Company, 80), plain.Quoted(op.Summary), op.Terms))
	}
	summary := q.ActorName + " wants to use " + q.ToolName
	if q.Destination != "" {
		summary += " at " + q.Destination
	}
	if q.Account != nil && q.Account.Label != "" {
		summary += ", as your account " + q.Account.Label
	}
	if q.Amount != nil {
		summary += ", for " + q.Amount.String()
	}
	return plain.Line(summary)
}

// guardedFile asks, whatever the grant, before a change to text that later work will take as the owner's word.
func (c *call) guardedFile() string {
	if len(c.permission.Resources) == 0 || c.permission.Actions[0] == "read" || c.decision.Actor.Type == auth.Owner {
		return ""
	}
	name, isFile := strings.CutPrefix(c.permission.Resources[0], "memory:/")
	switch at, err := memory.ParsePath(name); {
	case !isFile || err != nil:
	case at.Definition():
		return "It would change an agent's definition."
	case at.Profile() && c.Origins.Outside():
		return "This work has read outside content, and would change your profile."
	}
	return ""
}

// cost reads what a call would spend. An amount that no limit can be held against is a reason to ask.
func (a *Actions) cost(c *call, q *inbox.Approval) error {
	budgets := c.decision.Budgets
	if c.price == nil {
		if len(budgets) > 0 && c.effect.Outside() {
			q.Reasons = append(q.Reasons, fmt.Sprintf("You limit spending here, and satchel cannot tell what %s costs; `satchel spending price` tells it.", c.Tool))
		}
		return nil
	}
	var terms []byte
	if q.Operation != nil {
		terms = q.Operation.Terms
	}
	amount, unreadable := c.price.Of(c.Args, terms)
	if unreadable != nil {
		q.Reasons = append(q.Reasons, "It spends money, and the amount cannot be read: "+plain.Quoted(unreadable.Error()))
		return nil
	}
	q.Amount = &amount
	for _, b := range budgets {
		sameCurrency := func(other auth.Budget) bool {
			return other.ActorID == b.ActorID && other.Resource == b.Resource && other.Per == b.Per && other.Most.Currency == amount.Currency
		}
		if !slices.ContainsFunc(budgets, sameCurrency) {
			q.Reasons = append(q.Reasons, fmt.Sprintf("It spends %s, and your limit of %s is in another currency.", amount, b.Limit))
		}
	}
	if amount.Value.IsNegative() {
		q.Reasons = append(q.Reasons, fmt.Sprintf("Its amount, %s, is negative.", amount))
	}
	return a.Spending.Check(amount, budgets)
}

// checkProposal refuses terms that the owner could not be shown whole, or could not answer in time.
func checkProposal(p *tool.Proposal) error {
	if err := p.Check(); err != nil {
		return err
	}
	if len(p.Summary)+len(p.Terms) > tool.MaxShown {
		return fmt.Errorf("%s proposed terms of more than %d KiB, which is too much to review; nothing was done", p.Domain, tool.MaxShown>>10)
	}
	if !p.ExpiresAt.After(time.Now()) {
		return fmt.Errorf("%s proposed terms that expired at %s; check this machine's clock; nothing was done", p.Domain, p.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}
