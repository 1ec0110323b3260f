package desk

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

// usualReply is what a reply is taken to cost until it has been counted.
const usualReply = 1000

// budget holds one turn to the day's tokens. Visitors who are signed out share
// a budget of their own, so however many come, customers are still answered.
//
// Each model call's estimate is reserved before it is made, so turns that run
// at once, on any replica, cannot all spend the same remainder.
type budget struct {
	desk     *desk
	ctx      context.Context
	pool     string
	counters []store.Counter
	// next is the size of the next request, and reserved what is held for the one under way.
	next, reserved int
}

func (d *desk) budgetFor(ctx context.Context, account string, request int) *budget {
	const day = 24 * time.Hour
	b := &budget{desk: d, ctx: ctx, next: request, pool: "signed_out"}
	if account == "" {
		b.counters = []store.Counter{store.CounterNow("tokens signed out", day, d.Limits.SignedOutTokens)}
		return b
	}
	b.pool, b.counters = "signed_in", []store.Counter{
		store.CounterNow("tokens of "+account, day, d.Limits.CustomerTokens),
		store.CounterNow("tokens signed in", day, d.Limits.SignedInTokens),
	}
	return b
}

func (b *budget) admit(step int) error {
	if step > b.desk.Limits.ModelCalls {
		return problem.New(problem.StepLimit, "the turn has made its %d model calls", b.desk.Limits.ModelCalls)
	}
	estimate := min(b.next, b.desk.model.Context) + usualReply
	fits, err := b.desk.store.Reserve(b.ctx, estimate, b.counters...)
	if err != nil {
		return err
	}
	if !fits {
		return problem.New(problem.TokenLimit, "today's tokens are used up")
	}
	b.reserved = estimate
	return nil
}

// record replaces the estimate with what was used.
func (b *budget) record(_ *model.Model, used model.Usage) error {
	tokens := used.Prompt + used.Completion
	if tokens == 0 && b.ctx.Err() != nil { // a provider bills a call that was cut short, and a visitor can cut one by closing the conversation
		tokens = b.reserved
	}
	correction := tokens - b.reserved
	if b.reserved = 0; correction == 0 && tokens == 0 {
		return nil
	}
	b.desk.metrics.add("satchel_model_tokens_total", float64(tokens), "budget", b.pool)
	return b.desk.store.Adjust(b.ctx, correction, b.counters...)
}
