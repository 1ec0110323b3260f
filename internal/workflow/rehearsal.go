package workflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/action"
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
func (w *worker) rehearse(q *inbox.Approval, proposes bool) {
	if q.Destination == "" && len(q.Reasons) == 0 {
		return
	}
	call := &would{Tool: q.ToolName, Asks: len(q.Reasons) > 0, Flows: q.KnownFlows(), Amount: q.Amount, Proposes: proposes}
	if len(q.Callers) > 0 {
		call.Helper, call.HelperID = q.ActorName, q.ActorID
	}
	w.run.lock.Lock()
	defer w.run.lock.Unlock()
	w.run.note(line{Would: call})
}

const termsAdvice = "No schedule's authority covers a company's terms; `satchel company standing add` lets its agent approve a narrow kind of them"

// Caveat says what runs will still ask about, after a space, or is "".
func (r *Request) Caveat() string {
	if len(r.Proposing) == 0 {
		return ""
	}
	return " Each run will ask you about the terms that " + strings.Join(r.Proposing, " and ") + " brings. " + termsAdvice + "."
}

func with[T comparable](all []T, more ...T) []T {
	for _, one := range more {
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all
}

func (r *Request) add(w *would) {
	tools := &r.Tools
	if w.HelperID != "" {
		i := slices.IndexFunc(r.Helpers, func(h action.Helper) bool { return h.ActorID == w.HelperID })
		if i < 0 {
			i, r.Helpers = len(r.Helpers), append(r.Helpers, action.Helper{Agent: w.Helper, ActorID: w.HelperID})
		}
		tools = &r.Helpers[i].Tools
	}
	*tools, r.Flows = with(*tools, w.Tool), with(r.Flows, w.Flows...)
	if w.Proposes {
		r.Proposing = with(r.Proposing, w.Tool)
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
	request, spent := *r.Rehearsal, map[string]money.Amount{}
	for _, w := range r.woulds {
		request.add(w)
		if a := w.Amount; a != nil && a.Value.IsPositive() {
			spent[a.Currency] = money.Amount{Value: spent[a.Currency].Value.Add(a.Value), Currency: a.Currency}
		}
	}
	if !slices.ContainsFunc(r.woulds, func(w *would) bool { return w.Asks }) && len(r.Rehearsal.Spend) == 0 {
		return nil, &ending{Status: Done, Result: tool.Quote(cmp.Or(strings.TrimSpace(request.Caveat()), "It met nothing that needs your approval."))}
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
