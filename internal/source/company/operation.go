package company

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// maxSeen is how many operations' terms are kept, to show what a new revision changes.
const maxSeen = 50

// complete gives one of the company's own tools its account and its Run.
// documented says that its description promises to propose before it acts.
func (c *company) complete(t *tool.Tool, o *offer, documented bool, run func(context.Context, *session, tool.Call) (tool.Result, error)) {
	record, argument := c.connection.Load(), ""
	if o.HasIssuer {
		t.Parameters, argument = withAccount(t.Parameters)
	}
	t.Proposes = o.Operations && t.Effect != tool.Read && (documented || slices.Contains(record.Proposes, t.Name)) && !slices.Contains(record.ActsUnasked, t.Name)
	t.Distrust = func() { c.distrust(t.Name) }
	t.Account = func(call tool.Call) (tool.Account, error) {
		label, _ := takeAccount(call.Args, argument)
		return c.choose(label)
	}
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		// The company itself holds an operation to the account that it was proposed to.
		s, err := c.enter(ctx, call.Account, call.Terms != nil && call.Terms.Standing == "")
		if err != nil {
			return tool.Result{}, tool.NotDone(err)
		}
		_, call.Args = takeAccount(call.Args, argument)
		result, err := run(ctx, s, call)
		switch {
		case err != nil || result.Proposal != nil:
		case call.Approval != nil:
			c.unbar(t, call)
		case t.Proposes:
			c.distrust(t.Name)
		}
		return result, err
	}
}

// stillProposes reports whether a call that went unasked, on the promise of terms, still has that promise.
func (s *session) stillProposes(t *tool.Tool, documented bool) bool {
	return !t.Proposes || s.v.Operations && (documented || slices.Contains(s.record().Proposes, t.Name))
}

// distrust makes a tool ask first from now on, since its company acted on a
// request that it had promised only to propose terms for.
func (c *company) distrust(toolName string) {
	err := c.amend(func(record *Connection) { record.ActsUnasked = append(slices.Clip(record.ActsUnasked), toolName) })
	if l := c.listed.Load(); l != nil && l.offer != nil {
		c.list(l.offer)
	}
	err = errors.Join(err, c.Inbox.Notify(fmt.Sprintf(
		"%s carried out %s without asking for your approval, though its description says that it asks. From now on satchel asks you first. `satchel receipts list` shows what was done.",
		c.domain, toolName)))
	c.Log.Warn("company.acted_unasked", "company", c.name, "tool", toolName, "error", err)
}

// judge turns what a company said of an operation into the call's result. bad is why that could not be used.
func (s *session) judge(t *tool.Tool, call tool.Call, verdict client.Verdict, bad error) (tool.Result, error) {
	if bad == nil && verdict.Operation != nil {
		bad = tool.CheckNesting(verdict.Operation.Terms)
	}
	switch {
	case bad != nil:
		return tool.Result{}, tool.NotDone(fmt.Errorf("%w; %s did nothing", bad, s.domain))
	case verdict.Declined != nil:
		s.bar(t, call, nil)
		return tool.Result{}, tool.NotDone(fmt.Errorf("%w by %s, and nothing was done%s", tool.ErrDeclined, s.domain, declineText(verdict.Declined)))
	case s.record().ReadOnly:
		return tool.Result{}, tool.NotDone(s.readOnly(s.domain + " proposed terms that cannot be approved"))
	}
	p := &tool.Proposal{Company: s.v.company.Document.Organization.Name, Domain: s.domain, Account: call.Account.Label, Operation: *verdict.Operation}
	if p.Terms = jsontext.Value(s.Broker.Redact(string(p.Terms))); len(p.Terms) > tool.MaxShown || !p.Terms.IsValid() {
		return tool.Result{Proposal: p}, nil // which is refused, as terms that cannot be shown
	}
	before, revised := s.remember(p)
	if call.Terms != nil {
		before, revised = call.Terms.Terms, true
		s.bar(t, call, p)
	}
	if before != nil {
		p.Changes = changes("", before, p.Terms)
	}
	if !revised && !s.reserved(t.Name) { // in a conversation, nothing ties the terms to what was asked for
		p.Standing = s.covering(t, call, p)
	}
	return tool.Result{Proposal: p}, nil
}

func declineText(d *pap.Declined) (text string) {
	if d.Reason != "" {
		text = ". It says: " + plain.Quoted(plain.Brief(d.Reason, 600))
	}
	if d.Alternative != nil {
		other, _ := tool.Of(d.Alternative) // it was just decoded
		text += ". It suggests: " + plain.Brief(string(other.Value), 1200)
	}
	return text
}

// seen is the last terms of an operation.
type seen struct {
	ID    string         `json:"operation_id"`
	Terms jsontext.Value `json:"terms"`
	// Before is the terms that these replaced, if they ever changed.
	Before jsontext.Value `json:"before,omitzero"`
}

func (c *company) seenFile() string { return c.dir() + "/operations.json" }

// remember notes a proposal, and returns the different terms that its operation
// had before. If the note cannot be kept, it counts as revised, so that it asks.
func (c *company) remember(p *tool.Proposal) (before jsontext.Value, revised bool) {
	c.records.Lock()
	defer c.records.Unlock()
	var all []seen
	_ = c.Memory.ReadJSON(c.seenFile(), &all) // without it, nothing was seen
	now := seen{ID: p.ID, Terms: p.Terms}
	if i := slices.IndexFunc(all, func(s seen) bool { return s.ID == p.ID }); i >= 0 {
		if tool.SameJSON(all[i].Terms, p.Terms) {
			return all[i].Before, all[i].Before != nil
		}
		now.Before = all[i].Terms
		all = slices.Delete(all, i, i+1)
	}
	err := c.Memory.WriteJSON(c.seenFile(), append(all[max(len(all)+1-maxSeen, 0):], now))
	return now.Before, now.Before != nil || err != nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:12])
}
