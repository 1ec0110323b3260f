package instance

import (
	"context"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/slot"
	"github.com/satchel/satchel/internal/tool"
)

// Perform makes a call that came with an instance's token. All its calls are
// one piece of work, which from the start holds what its harness reads unseen.
func (s *Instances) Perform(ctx context.Context, actor auth.Identity, request action.Request) (action.Result, error) {
	r, err := s.read(actor.Instance)
	if err != nil || r.ActorID != actor.ID || r.Phase == retiring {
		return action.Result{}, problem.New(problem.Unauthorized, "the instance %s has retired, or its record is damaged", actor.Instance)
	}
	request.ActorID, request.Origins, request.FlowScope = actor.ID, r.Origins, r.ID
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.calls.Store(&cancel, r.Name)
	defer s.calls.Delete(&cancel)
	result, err := s.Actions.Do(ctx, request)
	if err != nil || slices.Equal(r.Origins.With(result.Origins...), r.Origins) {
		return result, err
	}
	// Saved before the harness gets what came from them, so that a restart forgets none.
	if err := s.update(r.Name, func(r *record) { r.Origins = r.Origins.With(result.Origins...) }); err != nil {
		result.Value, result.Origins = tool.Quote("The call ended as "+result.Outcome+", so do not repeat it. Its answer is withheld: "+err.Error()), nil
	}
	return result, nil
}

// withdraw takes back an instance's questions, so that nothing is done for it once it has gone.
func (in instance) withdraw() error {
	for cancel, name := range in.s.calls.Range {
		if name == in.Name {
			(*cancel.(*context.CancelCauseFunc))(action.ErrWithdrawn)
		}
	}
	// Whether or not a call still waits: one whose harness has just hung up is about to leave its question open.
	return in.s.Inbox.Cancel("its instance retired", func(a *inbox.Approval) bool {
		return a.FlowScope != "" && (a.FlowScope == in.ID || a.FlowScope == in.ConversationID)
	})
}

// behind returns the instance whose work has a FlowScope. It has no name if the work is none's.
func (s *Instances) behind(scope string) (record, error) {
	if scope == "" {
		return record{}, nil
	}
	all, err := s.records()
	if i := slices.IndexFunc(all, func(r record) bool { return r.ID == scope || r.ConversationID == scope }); i >= 0 {
		return all[i], nil
	}
	if err == nil && id.Valid("inst", scope) {
		err = problem.New(problem.NotPermitted, "the instance that asked for this has retired")
	}
	return record{}, err
}

// repositoryOrigin, with a place's name, is the origin of all that is read there.
const repositoryOrigin = "repository:"

// LearnedElsewhere reports whether a call is an instance's, and the origins are those of work on other repositories than its own.
func (s *Instances) LearnedElsewhere(call tool.Call, origins memory.Origins) bool {
	if !slices.ContainsFunc(origins, func(origin string) bool { return strings.HasPrefix(origin, repositoryOrigin) }) {
		return false
	}
	r, err := s.behind(call.FlowScope)
	return err != nil || r.Name != "" && !slices.Contains(origins, repositoryOrigin+r.Place)
}

func (s *Instances) worker(call tool.Call) (slot.Worker, error) {
	if found, ok := s.harvests.Load(call.FlowScope); ok {
		j := found.(job)
		return slot.Worker{Agent: j.Agent, Place: j.Place, Source: j.Capture}, nil
	}
	r, err := s.behind(call.FlowScope)
	w := slot.Worker{Agent: call.ActorName, Place: r.Place, Source: call.ActorName}
	if r.ActorID == call.ActorID { // otherwise the work was handed on, and only its place goes with it
		w.Instance, w.Source = r.Name, "instance "+r.Name
	}
	return w, err
}

func (s *Instances) agentOf(name string) (agent string, retired bool) {
	if r, err := s.read(name); !problem.Is(err, problem.NotFound) {
		return r.Agent, false
	}
	last, retired := s.retired(name)
	return last.Agent, retired
}
