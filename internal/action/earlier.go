package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// recentReceipts is how far back a repeat is looked for, besides every unknown receipt.
const recentReceipts = 20

// reviewEarlier looks, before a new send, at the tool's earlier calls whose
// outcome the owner may not know. It returns the reasons that they give to ask,
// or a result if this call repeats one of them and so must not be sent. The
// caller holds the tool's gate.
func (a *Actions) reviewEarlier(ctx context.Context, c *call) (reasons []string, earlier *Result) {
	receipts, err := a.Receipts.List(recentReceipts)
	// This call takes the place of the same one, approved and never sent.
	for _, l := range a.takeLeftover(func(l *inbox.Approval) bool { return l.ToolName == c.Tool && c.repeats(l.Arguments, l.Account) }) {
		err = errors.Join(err, a.config.Inbox.Close(l.RequestID))
	}
	if err != nil {
		return nil, new(failure(err))
	}
	for _, r := range receipts {
		wasUnknown := r.Outcome == Unknown
		if r.Tool == c.Tool {
			a.settleHeld(ctx, r)
		} else if r.Tool != "" { // a damaged one may have been any tool's
			continue
		}
		switch repeats := c.repeats(r.Arguments, r.Account); {
		case repeats && r.Outcome == Done && !wasUnknown:
			if r.Late && time.Since(r.FinishedAt) < inbox.Lifetime {
				reasons = append(reasons, fmt.Sprintf("This same call was carried out at %s, after it had been interrupted: receipt %s.", r.FinishedAt.Format(time.RFC3339), r.ID))
			}
		case repeats && r.Outcome == Done:
			return nil, &Result{Outcome: Done, Value: r.Result, Origins: []string{r.Destination}, ReceiptID: r.ID}
		case repeats && r.Outcome == Unknown && r.Operation != nil:
			return nil, stillUnknown(r)
		case r.Outcome == Unknown:
			reasons = append(reasons, inDoubt(r))
		}
	}
	return reasons, nil
}

// reviewTerms is reviewEarlier for terms that have just been proposed. A company
// may offer one action through several tools, and only the terms show that it is the same.
func (a *Actions) reviewTerms(c *call, p *tool.Proposal) (reasons []string, earlier *Result) {
	unknown, err := a.Receipts.Unknown()
	if err != nil {
		return nil, new(failure(err))
	}
	for _, r := range unknown {
		switch {
		case r.Operation == nil || r.Destination != c.destination:
		case r.Operation.Account == p.Account && (r.Operation.ID == p.ID || tool.SameJSON(r.Operation.Terms, p.Terms)):
			return nil, stillUnknown(r)
		case r.Tool != c.Tool:
			reasons = append(reasons, inDoubt(r))
		}
	}
	return reasons, nil
}

// stillUnknown refuses an operation anew: nobody may be asked to approve it until the first outcome is known (Operations, 7).
func stillUnknown(r *Receipt) *Result {
	result := refusal(Unknown, "This was approved and sent at %s, and it is still unknown whether it took effect, so it was not sent as a new request. "+
		"Check with the company; the owner then runs `satchel receipts resolve %s` with --done or --not-done.", r.StartedAt.Format(time.RFC3339), r.ID)
	result.ReceiptID = r.ID
	return &result
}

func inDoubt(r *Receipt) string {
	return fmt.Sprintf("An earlier call may or may not have taken effect: receipt %s, sent at %s with %s.",
		r.ID, r.StartedAt.Format(time.RFC3339), plain.Brief(string(r.Arguments)+r.Damage, 300))
}
