package company_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/pap/company"
)

func TestAFailedTurnApologizesAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	g := newRig(t, talking(map[string]reply{
		"error": func(context.Context, *company.Turn) error { return errors.New("the model's key is wrong") },
		"panic": func(context.Context, *company.Turn) error { panic("the model's key is wrong") },
	}))
	for i, text := range []string{"error", "panic"} {
		v := g.newAgent().start(text)
		v.say("next")
		v.settled().is(200, "Sorry, something went wrong", "You said next").lacks("key")
		equal(t, "failures logged", strings.Count(g.log.String(), "turn.failed"), i+1)
	}
}

func TestADeadReplicasTurnEndsVisibly(t *testing.T) {
	t.Parallel()
	slow, turns := newGate(), new(atomic.Int64)
	g := newRig(t, talking(map[string]reply{"slow": func(ctx context.Context, turn *company.Turn) error {
		turns.Add(1)
		return slow.reply(ctx, turn)
	}}))
	v := g.newAgent().start("slow")
	<-slow.reached
	g.cut.Store(true)
	g.newReplica()
	v.say("next")
	g.pass(29 * time.Second)
	equal(t, "while its lease lasts", v.read("").is(200, `"working":true`).story(), "user: slow | user: next")
	g.pass(2 * time.Second)
	after := v.settled().is(200, "Sorry, something went wrong", "You said next")

	g.cut.Store(false) // it was only cut off
	close(slow.open)
	equal(t, "stopping it", g.server.Shutdown(t.Context()), nil)
	equal(t, "it adds nothing", v.read("").text, after.text)
	equal(t, "turns", turns.Load(), 1)
}

func TestShutdownFinishesTheTurnAndLeavesTheQueue(t *testing.T) {
	t.Parallel()
	slow := newGate()
	g := newRig(t, talking(map[string]reply{"slow": slow.reply}))
	v := g.newAgent().start("slow")
	<-slow.reached
	v.say("next")
	poll := v.waiting(g.replica, v.read("").Cursor)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "while the turn runs", g.server.Shutdown(impatient), context.Canceled)
	(<-poll).is(200, `"working":true`)
	close(slow.open)
	equal(t, "once it is over", g.server.Shutdown(t.Context()), nil)
	v.read("").is(200, "At last").lacks("You said next")
	g.newReplica()
	equal(t, "another replica goes on", v.last(), "company: You said next")
}
