package action

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/tool"
)

// Authority is what the owner has approved ahead for the runs of one schedule.
// It answers questions that they would be asked. It lifts no deny and no limit,
// and approves no company's terms: a rehearsal sees none, and an approval must rest on them.
type Authority struct {
	Schedule string `json:"schedule"`
	Agent    string `json:"agent"`
	// Tools may be used without asking, and Flows may be made.
	Tools []string    `json:"tools"`
	Flows []auth.Flow `json:"flows"`
	// Helpers are the agents that its runs hand work to.
	Helpers []Helper `json:"helpers,omitempty"`
	// Spend bounds what the schedule's runs spend together, with the work that they hand on.
	Spend []money.Limit `json:"spend"`
	Until time.Time     `json:"until"`
}

// Helper is an agent, and the tools that it may use without asking in work that was handed to it.
type Helper struct {
	Agent   string   `json:"agent"`
	ActorID string   `json:"actor_id"`
	Tools   []string `json:"tools"`
}

func (given *Authority) covers(c *call) bool {
	if len(c.Callers) == 0 {
		return slices.Contains(given.Tools, c.Tool)
	}
	return slices.ContainsFunc(given.Helpers, func(h Helper) bool { return h.ActorID == c.ActorID && slices.Contains(h.Tools, c.Tool) })
}

// ahead is what a task's standing changes in the question about one call.
type ahead struct {
	// tool and flows are approved, and reasons are further ones to ask.
	tool    bool
	flows   []auth.Flow
	reasons []string
	// spender is the name that its money is also counted under, and budgets hold it.
	spender []string
	budgets []auth.Budget
}

func (a *Actions) approvedAhead(c *call, terms *tool.Proposal) (h ahead) {
	if c.Task == nil {
		return h
	}
	if c.Task.Doubted && (c.effect.Outside() || c.tool.Delegates) {
		h.reasons = []string{"Another copy of this Memory was in use, and may have done this already."}
	}
	var given *Authority
	if c.Task.Authority != nil {
		given = c.Task.Authority()
	}
	if given == nil || !a.config.Now().Before(given.Until) {
		return h
	}
	h.tool, h.flows = given.covers(c), given.Flows
	if c.price == nil || c.tool.Proposes && terms == nil {
		return h
	}
	h.spender = []string{"schedule:" + given.Schedule}
	var proposed []byte
	if terms != nil {
		proposed = terms.Terms
	}
	amount, unreadable := c.price.Of(c.Args, proposed)
	for _, limit := range given.Spend {
		if unreadable == nil && limit.Most.Currency == amount.Currency {
			h.budgets = append(h.budgets, auth.Budget{Limit: limit, ActorID: h.spender[0], Resource: "*"})
		}
	}
	if len(h.budgets) == 0 || a.Spending.Check(amount, h.budgets) != nil {
		h.budgets, h.reasons = nil, append(h.reasons, fmt.Sprintf("It would spend more than you approved for the schedule %s.", given.Schedule))
	}
	return h
}
