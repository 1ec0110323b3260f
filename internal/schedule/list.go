package schedule

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/workflow"
)

// Schedule is a schedule as the Gateway shows it.
type Schedule struct {
	// ID is AGENT.NAME.
	ID     string `json:"id"`
	Agent  string `json:"agent"`
	Name   string `json:"name"`
	Status string `json:"status"`
	// When and Does say in words what Spec does.
	When string    `json:"when"`
	Does string    `json:"does"`
	Next time.Time `json:"next,omitzero"`
	// Note says what keeps it from running as it should.
	Note string `json:"note,omitzero"`
	Spec
	Authority *action.Authority `json:"authority,omitzero"`
	Origins   memory.Origins    `json:"origins,omitempty"`
	Last      *Line             `json:"last,omitzero"`
}

func (s *Schedules) show(e *entry) *Schedule {
	out := &Schedule{ID: e.id, Agent: e.Agent, Name: e.Name, Status: e.Status, When: e.when(), Does: e.does(), Note: e.Note, Spec: e.Spec, Origins: e.Origins}
	if last, _ := s.lastLine(e); last.Outcome != "" { // its history says why it cannot be read
		out.Last = &last
	}
	if e.Status == On && e.times != nil {
		if out.Next = s.next(e); out.Next.IsZero() {
			out.Status = Ended
		}
	}
	if why := s.changed(e); why != "" && out.Status == On {
		out.Status, out.Next, out.Note = Paused, time.Time{}, why
	}
	if err := errors.Join(s.Home.Check(), s.Auth.Active(e.ActorID)); err != nil && out.Status == On {
		out.Note = err.Error()
	} else if out.Status == On && !s.Tasks.Serving() {
		out.Note = "it runs only while `satchel serve` does"
	}
	if a := e.Authority; a != nil {
		out.Authority = &a.Authority
		if source, _, err := s.source(e.Agent, e.Spec); err != nil || a.Version != e.version(source.Digest()) || !s.Clock.Now().Before(a.Until) {
			out.Authority, out.Note = nil, "its authority has expired, or its workflow has changed; `satchel schedule rehearse "+e.id+"` asks anew"
		}
	}
	return out
}

// showFile shows a schedule of a definition that has never been switched on.
func (s *Schedules) showFile(agentName, name string) *Schedule {
	out := &Schedule{ID: agentName + "." + name, Agent: agentName, Name: name, Status: Off}
	f, err := workflow.ReadFile(s.Memory, agentName, "schedules", name)
	var spec Spec
	if err == nil {
		spec, err = ParseFile(f)
	}
	if err != nil {
		out.Status, out.Note = Broken, err.Error()
		return out
	}
	out.Spec = spec.complete(s.now())
	out.When, out.Does = out.when(), out.does()
	return out
}

// Get returns a schedule.
func (s *Schedules) Get(given string) (*Schedule, error) {
	scheduleID, err := s.find(given)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, err := s.get(scheduleID); err != nil {
		return nil, err
	} else if e != nil {
		return s.show(e), nil
	}
	agentName, name, _ := strings.Cut(scheduleID, ".")
	return s.showFile(agentName, name), nil
}

// List returns every schedule by its ID. Those that cannot be read come as an error beside the others.
func (s *Schedules) List() (all []*Schedule, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := s.readAll()
	for _, e := range entries {
		all = append(all, s.show(e))
	}
	agents, unread := s.Agents.Names()
	for _, agentName := range agents {
		names, wrong := workflow.Files(s.Memory, agentName, "schedules")
		unread = errors.Join(unread, wrong)
		for _, name := range names {
			if e, damage := s.get(agentName + "." + name); e == nil && damage == nil {
				all = append(all, s.showFile(agentName, name))
			}
		}
	}
	slices.SortFunc(all, func(a, b *Schedule) int { return strings.Compare(a.ID, b.ID) })
	return all, errors.Join(err, unread)
}

// Times returns up to n of a schedule's occurrences after a time, whether or not it is on.
func (s *Schedules) Times(given string, after time.Time, n int) (found []time.Time, err error) {
	r, err := s.asItIs(given)
	if err != nil {
		return nil, err
	}
	t, err := r.check(r.CreatedAt)
	if err == nil && t == nil {
		err = problem.New(problem.Conflict, "%s runs %s, and has no times", r.Name, r.when())
	}
	if err != nil {
		return nil, err
	}
	for at := range t.after(after) {
		if found = append(found, at); len(found) == n {
			break
		}
	}
	return found, nil
}
