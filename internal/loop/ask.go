package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// answer is a model's reply, and what became of its text.
type answer struct {
	model.Reply
	// textCall says that it wrote a call as text, which was not shown.
	textCall bool
}

// ask gets one reply. While nothing has been shown, it gets past a request that
// turns out too large by leaving more out, and past a model that is unavailable
// by the owner's fallback, which then takes the rest of the turn.
func (t *turn) ask(ctx context.Context) (answer, error) {
	for {
		request, err := t.request()
		if err != nil {
			return answer{}, err
		}
		g := &gate{tools: request.Tools, show: func(text string) { t.Emit(event.TextDelta{Content: text}) }}
		reply, err := t.Model.Stream(ctx, request, g.write)
		a := answer{Reply: reply, textCall: err == nil && len(reply.Calls) == 0 && g.isCall()}
		if !a.textCall {
			g.flush()
		}
		t.used.Add(reply.Usage)
		if e := t.Meter.Record(t.Model, reply.Usage); e != nil || err == nil || reply.Text != "" || ctx.Err() != nil {
			return a, errors.Join(err, e)
		}
		if problem.Is(err, problem.ContextOverflow) && t.limit == room(t.Model) && slices.ContainsFunc(request.Messages[1:], (*model.Message).StartsTurn) {
			t.limit /= 2 // satchel only estimates tokens, and the provider counts them
		} else if err := t.fallBack(err); err != nil {
			return a, err
		}
	}
}

// request leaves out the oldest turns if it must, and says so. If that is not
// enough, found tools give way: they must never be why a turn cannot be taken.
func (t *turn) request() (model.Request, error) {
	toolRoom := ToolRoom(t.Model)
	r, turns := t.within(toolRoom)
	for r.Tokens() > t.limit && toolRoom > 0 {
		toolRoom /= 2
		r, turns = t.within(toolRoom)
	}
	if turns > t.omitted {
		t.omitted = turns
		t.Emit(event.ContextNotice{Action: "omitted", Omitted: turns, Message: "The oldest turns no longer fit the model's context. They are still saved, and the agent can search them."})
	}
	err := Fits(t.Model, r)
	r.Messages = withoutRefused(t.Model, r.Messages)
	return r, err
}

// within returns a request that is cut towards the limit, and how many turns it leaves out.
func (t *turn) within(toolRoom int) (model.Request, int) {
	r := t.Prompt(nil, toolRoom)
	if r.Messages = t.History; r.Tokens() <= t.limit {
		return r, 0
	}
	r = t.Prompt(t.History[:1], toolRoom) // it grows once turns are left out, but not with their number
	r.Messages = t.History
	messages, turns := cut(r, t.limit)
	r = t.Prompt(t.History[:messages], toolRoom)
	r.Messages = t.History[messages:]
	return r, turns
}

// fallBack changes to the model's fallback, or returns the error that ends the turn.
func (t *turn) fallBack(cause error) error {
	t.failed = append(t.failed, t.Model.Name)
	if !model.Unavailable(cause) || t.Model.Next == nil || slices.Contains(t.failed, t.Model.Fallback) {
		return cause
	}
	next, err := t.Model.Next()
	for _, p := range t.asked.Content {
		if err == nil {
			err = next.Accepts(p)
		}
	}
	if err != nil {
		return fmt.Errorf("%w. Its fallback cannot answer either: %s", cause, err.Error())
	}
	t.Model.Log.Warn("model.replaced", "model", t.Model.Name, "fallback", next.Name, "error", cause)
	t.Emit(event.Fallback{From: t.Model.Name, To: next.Name, Message: fmt.Sprintf("The fallback %q takes this turn, since %v.", next.Name, cause)})
	t.Model, t.limit = next, room(next)
	return nil
}
