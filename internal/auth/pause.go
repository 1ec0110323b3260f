package auth

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/problem"
)

// pauseRule is the ID of the off switch, a rule that denies every tool to everyone.
const pauseRule = "pause"

// running is work that stops when one of its actors does.
type running struct {
	actors []string
	stop   context.CancelCauseFunc
}

// Pause turns the off switch on or off. On, it also stops every agent's running work.
func (a *Auth) Pause(paused bool, by string) error {
	err := a.rewrite(by, func(all []Rule) []Rule {
		if all = slices.DeleteFunc(all, func(r Rule) bool { return r.ID == pauseRule }); paused {
			all = append(all, Rule{ID: pauseRule, Subject: "*", Resource: "tool:*", Action: "*", Effect: Deny, CreatedBy: by})
		}
		return all
	})
	a.stopInactive()
	return err
}

// Active returns why work by these actors may not run, or nil.
func (a *Auth) Active(actorID string, others ...string) error {
	v := a.View(actorID, others...)
	if v.err != nil {
		return v.err
	}
	for _, actor := range v.actors {
		switch {
		case actor.Status == Suspended:
			return problem.New(problem.Auth, "%s is paused; `satchel resume %[1]s` lets it work again", actor.Name)
		case actor.Status != Active:
			return problem.New(problem.Auth, "%s has been revoked", actor.Name)
		case actor.Type == Agent && v.policy.paused:
			return problem.New(problem.Auth, "every agent is paused; `satchel resume` lets them work again")
		}
	}
	return nil
}

// While returns a context that ends, with Active's error as its cause, as soon
// as one of the actors is paused or revoked. Call done when the work has ended.
func (a *Auth) While(ctx context.Context, actors ...string) (limited context.Context, done func()) {
	ctx, stop := context.WithCancelCause(ctx)
	r := &running{actors: actors, stop: stop}
	a.running.Store(r, nil)
	return ctx, func() {
		a.running.Delete(r)
		stop(nil)
	}
}

func (a *Auth) stopInactive() {
	for key := range a.running.Range {
		r := key.(*running)
		if err := a.Active(r.actors[0], r.actors[1:]...); err != nil {
			r.stop(err)
		}
	}
}
