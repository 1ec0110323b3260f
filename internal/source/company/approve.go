package company

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// maxBarred bounds the marks. Each few cost an approval, so no agent can push one out.
const maxBarred = 600

// covering returns the ID of a standing permission that covers a proposal, or "".
// In any doubt, such as a record or a condition that cannot be read, there is none.
func (c *company) covering(t *tool.Tool, call tool.Call, proposal *tool.Proposal) string {
	record, err := c.standing()
	var terms map[string]jsontext.Value
	if err != nil || len(record.Permissions) == 0 || json.Unmarshal(proposal.Terms, &terms) != nil ||
		slices.ContainsFunc(marks(t, call, proposal), func(mark string) bool { return slices.Contains(record.Barred, mark) }) {
		return ""
	}
	for _, p := range record.Permissions {
		// Work that another agent handed on has only the permissions that both have.
		if p.Tool != t.Name || p.ActorID != call.ActorID || len(call.Callers) > 0 || !slices.Contains(p.SignIns, call.Account) || c.state(&p) != active {
			continue
		}
		known := true
		for key := range terms {
			known = known && slices.Contains(p.Terms, key)
		}
		if condition, err := expression.Compile(p.When); known && err == nil {
			if holds, _ := condition.Value(call.Args, proposal.Terms); holds == true {
				return p.ID
			}
		}
	}
	return ""
}

// spendPermission takes a use of the standing permission that a call's approval
// rests on, at the last moment before it is sent. Sending it again takes no other.
func (c *company) spendPermission(call tool.Call) error {
	if call.Terms == nil || call.Terms.Standing == "" {
		return nil
	}
	left := -1
	err := c.changeStanding(func(record *standing) error {
		i := record.index(call.Terms.Standing)
		if i >= 0 && slices.Contains(record.Permissions[i].Used, call.RequestID) {
			return errUnchanged
		}
		if i < 0 || c.state(&record.Permissions[i]) != active {
			return fmt.Errorf("standing permission %s no longer applies, so its approval was not sent", call.Terms.Standing)
		}
		p := &record.Permissions[i]
		p.Used = append(p.Used, call.RequestID)
		left = p.Uses - len(p.Used)
		return nil
	})
	if err != nil || left < 0 {
		return err
	}
	return c.Inbox.Notify(fmt.Sprintf("Your standing permission %s approved these terms at %s: %s. Receipt %s has the outcome. Uses left: %d.",
		call.Terms.Standing, c.domain, plain.Quoted(plain.Brief(string(call.Terms.Terms), 600)), call.RequestID, left))
}

// marks identify an action in each way that it could come again: the protocol
// gives it no name, and a company may give it a new operation ID each time.
func marks(t *tool.Tool, call tool.Call, proposals ...*tool.Proposal) []string {
	canonical := func(value jsontext.Value) string {
		value = value.Clone()
		_ = value.Format(jsontext.ReorderRawObjects(true)) // if it fails, its bytes still identify it
		return string(value)
	}
	all := []string{digest("call", t.Name, call.Account.Label, canonical(call.Args))}
	for _, p := range proposals {
		if p != nil {
			all = append(all, digest("operation", p.ID), digest("terms", canonical(p.Terms)))
		}
	}
	return all
}

// bar keeps standing permissions from an action whose approval the company has
// declined, or answered with the terms next (Operations, 5 and 6). A permission
// whose own approval was declined is suspended too.
func (c *company) bar(t *tool.Tool, call tool.Call, next *tool.Proposal) {
	if call.Terms == nil {
		return
	}
	err := c.changeStanding(func(record *standing) error {
		record.Barred = append(record.Barred, missing(marks(t, call, call.Terms, next), record.Barred)...)
		record.Barred = record.Barred[max(len(record.Barred)-maxBarred, 0):]
		if i := record.index(call.Terms.Standing); i >= 0 && next == nil {
			record.Permissions[i].Declined = true
		}
		return nil
	})
	if err != nil {
		c.Log.Error("standing.failed", "company", c.name, "error", err)
	}
}

// unbar ends the bar on an action once it has been approved and done. A later one like it is another action.
func (c *company) unbar(t *tool.Tool, call tool.Call) {
	_ = c.changeStanding(func(record *standing) error { // if the bar stays, the owner is asked
		rest := missing(record.Barred, marks(t, call, call.Terms))
		if len(rest) == len(record.Barred) {
			return errUnchanged
		}
		record.Barred = rest
		return nil
	})
}
