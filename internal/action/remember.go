package action

import (
	"slices"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/problem"
)

// Remember stops the reasons of a pending approval from asking again: its flows
// for the conversation, or its flows and its tool for good. It does not decide it.
func (a *Actions) Remember(approvalID, scope, by string) error {
	approval, err := a.config.Inbox.Get(approvalID)
	if err != nil {
		return err
	}
	if approval.Status != inbox.Pending {
		return problem.New(problem.Conflict, "approval %s was already %s", approvalID, approval.Status)
	}
	if !slices.Contains(approval.Offers(), scope) {
		return problem.New(problem.Conflict, "nothing in approval %s can be remembered as %q; approve it by itself", approvalID, scope)
	}
	if scope == inbox.ForConversation {
		return a.config.Auth.AllowFlows(approval.KnownFlows(), approval.FlowScope, by)
	}
	if approval.Grantable {
		// It adds a rule and replaces none, so the owner's denies and limits on the tool still apply.
		if err := a.config.Auth.Grant(approval.ActorID, by, auth.Allowing("tool:"+approval.ToolName, auth.Execute)...); err != nil {
			return err
		}
	}
	return a.config.Auth.AllowFlows(approval.KnownFlows(), "", by)
}
