package company

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// confirmTool takes terms that came up in a conversation through the same
// approval as any others. Its first call only reads them.
func (c *company) confirmTool() *tool.Tool {
	confirm := c.own(confirmTool, tool.Send, "Ask the owner to approve the terms that it last proposed in a conversation, and if they do, tell it.", conversationProperty, "conversation")
	confirm.Proposes, confirm.Distrust, confirm.Account = true, func() {}, c.talkAccount(false)
	confirm.Run = tool.Typed(func(ctx context.Context, call tool.Call, args talkArguments) (tool.Result, error) {
		return c.inTalk(ctx, call, args.Conversation, func(t *talk, s *session, v *client.Conversation) (tool.Result, error) {
			if call.Approval == nil {
				return t.propose(ctx, s, v, confirm, call)
			}
			if _, events := t.snapshot(); approvedByAnother(events, call.Approval) {
				return tool.Result{}, tool.NotDone(fmt.Errorf("these terms were approved already, so nothing was sent; `satchel company conversation show %s` says how that went", t.id))
			}
			if err := v.Approve(ctx, call.Approval.Reference, *call.Approval); err != nil {
				return tool.Result{}, t.refused(ctx, s, err)
			}
			return t.outcome(s, confirm, call, t.await(ctx, v))
		})
	})
	return confirm
}

// pending returns the index of each message whose operation has been neither
// approved, declined nor replaced by a later revision, oldest first.
func pending(events []pap.Event) (waiting []int) {
	proposed := make([]string, len(events)) // the ID of each one's operation
	drop := func(operationID string) (dropped []int) {
		if at := slices.IndexFunc(waiting, func(i int) bool { return proposed[i] == operationID }); at >= 0 {
			dropped = []int{waiting[at]}
			waiting = slices.Delete(waiting, at, at+1)
		}
		return dropped
	}
	var justApproved []int
	for i, e := range events {
		if e.Type == pap.EventAuthorization { // it could not act on the approval without a sign-in
			waiting, justApproved = append(waiting, justApproved...), nil
		}
		if e.Message == nil {
			continue
		}
		switch content, _ := e.Message.Operations(); {
		case ours(e) && content.Approval != nil:
			justApproved = drop(content.Approval.OperationID)
		case ours(e):
			justApproved = nil
		case content.Declined != nil:
			drop(content.Declined.OperationID)
			justApproved = nil
		case content.Operation != nil:
			drop(content.Operation.ID)
			waiting, justApproved, proposed[i] = append(waiting, i), nil, content.Operation.ID
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	return waiting
}

// approvedByAnother reports whether another call, asked about at the same time, has sent its approval
// of these terms. A company need not answer a second, whose outcome would then stay unknown.
func approvedByAnother(events []pap.Event, approval *pap.Approval) (approved bool) {
	waiting := pending(events)
	for i, e := range events {
		if e.Message == nil {
			continue
		}
		switch content, _ := e.Message.Operations(); {
		case ours(e) && e.Message.ID == approval.Reference: // this is that request, made again
			return false
		case ours(e) && content.Approval != nil:
			approved = approved || content.Approval.OperationID == approval.OperationID && content.Approval.Revision == approval.Revision
		case slices.Contains(waiting, i) && content.Operation.ID == approval.OperationID: // it is on offer still, as after a sign-in
			return false
		}
	}
	return approved
}

func (t *talk) propose(ctx context.Context, s *session, v *client.Conversation, confirm *tool.Tool, call tool.Call) (tool.Result, error) {
	if err := v.Read(ctx, 0, t.store); err != nil { // there may be a newer revision
		return tool.Result{}, tool.NotDone(t.refused(ctx, s, err))
	}
	state, events := t.snapshot()
	waiting := pending(events)
	if waiting == nil || state.over() {
		return tool.Result{}, tool.NotDone(fmt.Errorf("no terms wait for approval in conversation %s: none were proposed, they have been answered, or it is closed", t.id))
	}
	last := waiting[len(waiting)-1]
	verdict, bad := s.v.company.FromMessage(events[last].Message)
	result, err := s.judge(confirm, call, client.Verdict{Operation: verdict.Operation}, bad)
	if p := result.Proposal; p != nil && p.Changes == nil {
		for _, e := range slices.Backward(events[:last]) { // a revision that the owner was never asked about
			if earlier, _ := s.v.company.FromMessage(e.Message); earlier.Operation != nil && earlier.Operation.ID == p.ID && p.Changes == nil {
				p.Changes = changes("", earlier.Operation.Terms, p.Terms)
			}
		}
	}
	return result, err
}

// outcome reads what followed an approval. Until the company has answered it,
// that is unknown, and the approval's request is made again.
func (t *talk) outcome(s *session, confirm *tool.Tool, call tool.Call, unread error) (tool.Result, error) {
	state, events := t.snapshot()
	sent := slices.IndexFunc(events, func(e pap.Event) bool { return ours(e) && e.Message.ID == call.Approval.Reference })
	answered := false
	for _, e := range events[sent+1:] {
		if sent < 0 || ours(e) && answered {
			break
		}
		if e.Type == pap.EventAuthorization {
			_, _ = t.news(call, nil) // this error says it
			return tool.Result{}, tool.NotDone(s.signInNeeded(strings.Fields(e.Scope)))
		}
		verdict, bad := s.v.company.FromMessage(e.Message)
		if bad != nil || e.Type == client.EventUnreadable { // it may have been a decline, or new terms
			return tool.Result{}, fmt.Errorf("%s has taken the approval, and part of its answer cannot be read; `satchel company conversation show %s` has the rest", s.domain, t.id)
		}
		revised := verdict.Operation != nil && verdict.Operation.ID == call.Approval.OperationID && verdict.Operation.Revision != call.Approval.Revision
		if revised || verdict.Declined != nil && verdict.Declined.OperationID == call.Approval.OperationID {
			_, _ = t.news(call, nil) // the card or the error says it
			return s.judge(confirm, call, verdict, nil)
		}
		answered = answered || e.Message != nil && !ours(e)
	}
	if !answered || state.Working {
		return tool.Result{}, errors.Join(fmt.Errorf("%s has taken the approval, and has not yet said how it went", s.domain), unread)
	}
	return t.news(call, nil)
}
