package workflow

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/money"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// AuthorizeTool takes a Request, and always asks the owner.
const AuthorizeTool = "schedule_authorize"

// authorizing starts the keys of the steps that follow a rehearsal. No step's own key can start so.
const authorizing = "(authority)/"

const authorize = `steps:
  approve: {call: ` + AuthorizeTool + `, with: "${{ inputs }}"}
`

// rehearse notes a call that was not made.
func (w *worker) rehearse(q *inbox.Approval) {
	if q.Destination != "" || len(q.Reasons) > 0 {
		w.run.lock.Lock()
		defer w.run.lock.Unlock()
		w.run.note(line{Would: &would{Tool: q.ToolName, Asks: len(q.Reasons) > 0, Flows: q.KnownFlows(), Amount: q.Amount}})
	}
}

// pretend ends a step that a rehearsal cannot take: it waits, or why says that its input is not there.
func (r *run) pretend(s *step, why error) line {
	if why == nil {
		return line{Status: Done}
	}
	if s.kind == callStep {
		r.note(line{Would: &would{Tool: s.target, Asks: true}})
	}
	return line{Status: Done, Error: "not rehearsed: " + plain.Brief(why.Error(), 300)}
}

// afterRehearsal returns the frame that asks for all that the rehearsal would have, or an ending if that is nothing.
func (r *run) afterRehearsal() (*frame, *ending) {
	if !slices.ContainsFunc(r.woulds, func(w *would) bool { return w.Asks }) && len(r.Rehearsal.Spend) == 0 {
		return nil, &ending{Status: Done, Result: tool.Quote("It met nothing that needs your approval.")}
	}
	request, spent := *r.Rehearsal, map[string]money.Amount{}
	for _, w := range r.woulds {
		if !slices.Contains(request.Tools, w.Tool) {
			request.Tools = append(request.Tools, w.Tool)
		}
		for _, flow := range w.Flows {
			if !slices.Contains(request.Flows, flow) {
				request.Flows = append(request.Flows, flow)
			}
		}
		if a := w.Amount; a != nil && a.Value.IsPositive() {
			spent[a.Currency] = money.Amount{Value: spent[a.Currency].Value.Add(a.Value), Currency: a.Currency}
		}
	}
	for _, currency := range slices.Sorted(maps.Keys(spent)) {
		if len(r.Rehearsal.Spend) == 0 {
			request.Spend = append(request.Spend, money.Limit{Most: spent[currency], Per: money.PerDay})
		}
	}
	input, err := encode(request)
	if err == nil {
		r.workflows[authorizing], err = parse(authorizing, authorize)
	}
	var f *frame
	if err == nil {
		f, err = r.enter(authorizing, input, nil, authorizing)
	}
	if err != nil {
		return nil, &ending{Status: Failed, Error: err.Error()}
	}
	return f, nil
}
