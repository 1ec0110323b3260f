package action

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// Published performs the calls of an agent that is published as a company. It
// has no owner to ask: a call either only reads, or is an operation that the
// customer has approved.
type Published struct{ performer }

// Refusal is a tool's error whose text is meant for the customer. The Result
// then has that text and the code problem.Invalid; any other's text is for staff alone.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// NewPublished returns a Published that writes to a ledger.
func NewPublished(ledger Ledger, redact func(string) string, log *slog.Logger) *Published {
	return &Published{performer{ledger: ledger, redact: redact, log: log, resolving: "staff then say here what became of receipt %s."}}
}

// Read makes a call that no approval covers, and so refuses a tool that does more than read.
func (p *Published) Read(ctx context.Context, t *tool.Tool, r Request) Result {
	return p.carry(t, r, func(c *call) Result {
		if t.Effect != tool.Read {
			return refusal(Denied, "%s does more than read, so it runs only as an operation that the customer has approved.", t.Name)
		}
		if err := t.Check(r.Args); err != nil {
			c.failed = Refusal(err.Error())
			return failure(err)
		}
		out, err := p.invoke(ctx, c, nil)
		if err != nil {
			return failure(err)
		}
		return done(out)
	})
}

// Perform runs a tool with the terms of an operation as its arguments. The caller has claimed the operation.
func (p *Published) Perform(ctx context.Context, t *tool.Tool, r Request, op pap.Operation, approval *pap.Approval) Result {
	r.Args = op.Terms
	return p.carry(t, r, func(c *call) Result {
		receipt := &Receipt{
			ID: c.receiptID, Tool: t.Name, ActorID: r.ActorID, ConversationID: r.ConversationID, CorrelationID: r.CorrelationID,
			Arguments: r.Args, Operation: &tool.Proposal{Operation: op}, Approval: approval, Repeatable: t.Deduplicates,
		}
		if err := p.ledger.Begin(receipt); err != nil {
			return failure(err)
		}
		result, proposal := p.deliver(ctx, c, receipt)
		if proposal != nil {
			result = p.conclude(receipt, failure(errors.New("the tool offered terms of its own, and did nothing")))
		}
		return result
	})
}

func (p *Published) carry(t *tool.Tool, r Request, do func(*call) Result) Result {
	r.Tool = t.Name
	started, c := time.Now(), &call{Request: r, receiptID: id.New("rcp"), tool: t, effect: t.Effect}
	result := do(c)
	if why, ok := errors.AsType[Refusal](c.failed); ok && result.Outcome == Failed {
		result.Code, result.Value = problem.Invalid, tool.Quote(p.redact(string(why)))
	}
	p.audit(c, result.Outcome, result.ReceiptID)
	if t.Effect == tool.Read && result.Outcome == Done { // anyone could fill the log with these
		return result
	}
	p.log.Info("tool.finished", "tool", t.Name, "outcome", result.Outcome, "receipt_id", result.ReceiptID, "correlation_id", r.CorrelationID, "ms", time.Since(started).Milliseconds())
	return result
}
