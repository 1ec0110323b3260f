package workflow

import (
	"cmp"
	"strings"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/problem"
)

// heed stops a frame at the first step that has failed or finished it.
func (f *frame) heed(s *step, p *progress) {
	switch {
	case f.stop != nil:
	case p.Finishes:
		f.stop, f.finishes = &ending{Status: Done, Result: p.Output}, true
	case p.Status != Failed || s.tolerated:
	case s.kind == failStep || s.body != nil || s.cases != nil:
		f.stop = &ending{Status: Failed, Error: p.Error}
	default:
		f.stop = &ending{Status: Failed, Error: "step " + p.Step + ": " + p.Error}
	}
}

// abandon cancels the waits of the steps whose keys start with prefix, since nothing
// will take their outcome. It reports whether their block may end. That waits for any
// unknown outcome, or what follows a failure could do the same thing in another way.
func (r *run) abandon(prefix string) (mayEnd bool) {
	for key, p := range r.waiting {
		if strings.HasPrefix(key, prefix) && r.sent[key] == nil {
			r.settle(p, line{Status: Cancelled})
		}
	}
	mayEnd = true
	for key, p := range r.sent {
		if strings.HasPrefix(key, prefix) {
			r.broken = cmp.Or(r.conclude(p), r.broken)
			mayEnd = mayEnd && r.sent[key] == nil
		}
	}
	return mayEnd
}

// conclude ends a step of a stopped block by its receipt, or has it wait for that. It sends nothing.
func (r *run) conclude(p *progress) error {
	receiptID := p.ReceiptID
	if p.Wait != nil {
		receiptID = p.Wait.ID
	}
	l := line{Status: Cancelled}
	switch receipt, err := r.Actions.Receipts.Get(receiptID); {
	case problem.Is(err, problem.NotFound):
	case err != nil:
		return err
	case receipt.Outcome == action.Unknown && p.Wait != nil:
		return nil
	case receipt.Outcome == action.Unknown:
		l = line{Status: Waiting, Wait: receiptWait(receipt.Tool, receiptID)}
		if err := r.Tell(r.waitingNotice(l), r.Channel); err != nil {
			return err
		}
	case receipt.Outcome == action.Done && receiptID == p.ReceiptID: // and not one call of an agent's turn
		l.Status = Done
	}
	r.settle(p, l)
	return nil
}
