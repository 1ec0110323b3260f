package conversation

import (
	"slices"

	"github.com/satchel/satchel/internal/model"
)

// budget holds a turn, and all the work that it hands on, to its agent's limits.
type budget struct {
	agent string
	steps int
	// caller is the budget of the turn that handed this work on, or nil.
	caller *budget
}

type budgetKey struct{}

// admit refuses a model call that would pass a limit of the agent or of any that it works for.
func (t *turn) admit(int) error {
	for b := t.budget; b != nil; b = b.caller {
		if err := t.Usage.Admit(b.agent, t.thread.id, b.steps+1); err != nil {
			return err
		}
	}
	for b := t.budget; b != nil; b = b.caller {
		b.steps++
	}
	return nil
}

// record counts a model call once for each agent, though one may hand work to itself.
func (t *turn) record(m *model.Model, u model.Usage) error {
	var callers []string
	for b := t.budget.caller; b != nil; b = b.caller {
		if b.agent != t.Agent && !slices.Contains(callers, b.agent) {
			callers = append(callers, b.agent)
		}
	}
	return t.Usage.Record(t.Agent, t.thread.id, m, u, callers...)
}
