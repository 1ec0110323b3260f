package company

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/pap"
)

// maxTurn is how long a Reply has before its context ends.
const maxTurn = 10 * time.Minute

const apology = "Sorry, something went wrong on our side before I could finish my answer. Please send your message again."

// attendIfIdle starts on a conversation's queue if no replica is working on
// it. Every read calls it, and that is how a dead replica's work is found.
func (s *Server) attendIfIdle(c *thread) {
	if id := c.ID; s.config.Agent != nil && c.idle(s.config.Now()) {
		s.background(func(ctx context.Context) {
			for !s.stopped() && s.attend(ctx, id) {
			}
		})
	}
}

func (c *thread) idle(now time.Time) bool { return len(c.Queue) > 0 && now.After(c.Lease.Until) }

// attend acts on the first request of a queue, and reports whether another waits.
func (s *Server) attend(ctx context.Context, id string) (more bool) {
	var turn *Turn
	var interrupted bool
	err := s.transact(ctx, func(t *transaction) error {
		turn = nil
		if c := getThread(t, id); c != nil && c.idle(t.now) {
			interrupted, c.Lease = c.Lease.Holder != "", t.lease(pap.NewID())
			c.save(t)
			turn = &Turn{Caller: c.Queue[0].Caller, Conversation: c.Conversation, s: s, thread: c}
		}
		return nil
	})
	if err != nil || turn == nil {
		return false
	}
	working, cancel := context.WithTimeout(ctx, maxTurn)
	defer cancel()
	working, turn.end = context.WithCancelCause(working)
	stop := s.renewing(ctx, func(t *transaction) error {
		c, err := turn.held(t)
		if err == nil {
			c.Lease = t.lease(c.Lease.Holder)
			c.save(t)
		}
		if t.err == nil && (err != nil || turn.silenced(c)) {
			turn.end(ErrTurnOver)
		}
		return nil
	})
	failure := contain(func() error { return turn.act(working, interrupted) })
	stop()
	if errors.Is(failure, ErrTurnOver) {
		failure = nil
	}
	err = s.transact(ctx, func(t *transaction) error {
		c, err := turn.held(t)
		if err != nil {
			return err
		}
		if turn.silenced(c) {
			failure = nil
		}
		if failure != nil {
			c.say(t, pap.Message{ID: turn.writing, Text: apology})
		}
		c.Queue, c.Lease = c.Queue[1:], lease{}
		more = len(c.Queue) > 0
		c.save(t)
		return nil
	})
	if failure != nil && !errors.Is(err, ErrTurnOver) {
		s.config.Log.Error("turn.failed", "conversation", id, "error", failure)
	}
	return more && err == nil
}

// act does what the request asks. interrupted says that a replica died doing so.
func (turn *Turn) act(ctx context.Context, interrupted bool) error {
	switch first := turn.thread.Queue[0]; first.Asks {
	case askHandoff:
		return turn.Handoff(ctx)
	case askCancel:
		return turn.change(ctx, func(t *transaction, c *thread) {
			if c.Handoff == pap.HandoffPending {
				c.become(t, pap.NewState())
			}
		})
	case askGreet:
		if turn.Conversation.Handoff == pap.HandoffPending {
			turn.replying.Store(true)
			return turn.Say(ctx, pap.Message{Text: "Thank you for joining. A person will be with you here shortly."})
		}
	case askMessage:
		events, err := turn.s.events(ctx, turn.thread, first.Event-1, 1)
		if err != nil {
			return err
		}
		turn.Message = events[0].Message
		if handled, err := turn.approve(ctx, interrupted); handled || err != nil {
			return err
		}
		if turn.Message.Text == "" && len(turn.Message.Data) == 0 {
			return nil
		}
	}
	turn.replying.Store(true)
	switch {
	case turn.thread.leftToPerson():
		return nil
	case interrupted:
		return errors.New("the replica that was replying stopped")
	}
	if err := turn.s.config.Agent.Reply(ctx, turn); err != nil {
		return err
	}
	return turn.finishWriting(ctx)
}

// approve acts on the approval that a message carries, if it names an operation
// of this conversation that the caller can approve. The agent has no part in
// it, so nothing that a model writes can perform or change an operation.
func (turn *Turn) approve(ctx context.Context, interrupted bool) (handled bool, _ error) {
	content, _ := turn.Message.Operations() // it was checked when it was accepted
	if content.Approval == nil || !turn.Caller.Uses(pap.Operations()) {
		return false, nil
	}
	var op operation
	switch _, err := turn.s.load(ctx, kindOperation, content.Approval.OperationID, &op); {
	case err != nil:
		return true, err
	case op.Conversation != turn.Conversation.ID || op.Account != turn.Caller.Account:
		if turn.Message.Text != "" {
			return false, nil
		}
		return true, turn.Say(ctx, pap.Message{Text: "That approval is not for anything on offer here, so it changed nothing."})
	case op.State != Offered: // its outcome is told once, when it is recorded
		return true, turn.s.abandon(ctx, op.ID, interrupted)
	}
	_, _, err := turn.call(ctx, toolCall{name: op.Tool, arguments: op.Arguments, approval: content.Approval})
	refusal := public(err)
	switch {
	case err == nil || aboutToken(refusal):
		return true, nil
	case refusal.Code == pap.ApprovalDeclined:
		m := pap.Message{Text: "That was not done. " + refusal.Reason}
		declined := &pap.Declined{OperationID: refusal.OperationID, Revision: refusal.Revision, Reason: refusal.Reason}
		return true, errors.Join(m.Attach(pap.Operations(), pap.OperationsContent{Declined: declined}), turn.Say(ctx, m))
	case refusal.Status/100 == 4:
		return true, turn.Say(ctx, pap.Message{Text: notDone(refusal)})
	}
	// Once it is claimed, an apology would look like a failure (Operations, 7).
	if _, unread := turn.s.load(ctx, kindOperation, op.ID, &op); unread == nil && op.State != Offered {
		return true, turn.s.abandon(ctx, op.ID, true)
	}
	return true, err
}
