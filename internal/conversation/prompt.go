package conversation

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/model"
)

func (t *turn) prompt(ctx context.Context, found []string, toolRoom int, also ...string) model.Request {
	tools, sources := t.Actions.Offer(ctx, t.agent.Actor.ID, t.callers(), slices.Concat(t.agent.Tools, t.Tools, also), found, toolRoom)
	return model.Request{System: loop.System(t.agent.Instructions+t.Instructions+t.profile, agent.WorkDir(t.Agent), sources, t.Now()), Tools: tools}
}

// promptWithout adds the way to search, once messages are left out. Until then it would be tokens for nothing.
func (t *turn) promptWithout(ctx context.Context, omitted []*model.Message, toolRoom int) model.Request {
	t.thread.omit(omitted)
	checked := t.checked
	if t.checked = nil; checked != nil && len(omitted)+len(t.thread.revealed) == 0 {
		return *checked
	}
	if len(omitted) == 0 {
		return t.prompt(ctx, t.thread.revealed, toolRoom)
	}
	r := t.prompt(ctx, t.thread.revealed, toolRoom, searchName)
	r.System += "\n\nThe oldest turns of this conversation no longer fit, and are left out. " + searchName + " finds them."
	return r
}
