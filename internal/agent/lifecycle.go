package agent

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/problem"
)

// State is where an agent is in its life.
type State string

// The states. Only an active agent runs.
const (
	Active State = "active"
	Paused State = "paused"
	// Unreviewed has files that differ from those that the owner accepted.
	Unreviewed State = "unreviewed"
	Updating   State = "updating"
	// Revoked has no identity any more, and still has its files.
	Revoked State = "revoked"
	// Removed has no identity and no definition, and may still have its work.
	Removed State = "removed"
)

// Act is something that the owner does to an agent. It is written as it reads after "it was".
type Act string

// The acts.
const (
	Install    Act = "installed"
	Pause      Act = "paused"
	Resume     Act = "resumed"
	Review     Act = "reviewed"
	Grant      Act = "granted"
	Update     Act = "updated"
	RollBack   Act = "rolled_back"
	Share      Act = "shared"
	Revoke     Act = "revoked"
	Remove     Act = "removed"
	DeleteWork Act = "work_deleted"
)

// from returns the states in which an act is legal.
func (a Act) from() []State {
	switch a {
	case Pause:
		return []State{Active, Paused, Unreviewed, Updating} // stopping is never refused
	case Resume, Grant:
		return []State{Active, Paused}
	case Review:
		return []State{Active, Paused, Unreviewed}
	case Update, RollBack, Revoke:
		return []State{Active, Paused, Unreviewed, Updating}
	case Share:
		return []State{Active, Paused, Unreviewed, Revoked}
	case Remove:
		return []State{Active, Paused, Unreviewed, Updating, Revoked}
	case DeleteWork:
		return []State{Paused, Revoked, Removed}
	}
	return nil
}

// Transition is one act in an installation's history, and the state that it left.
type Transition struct {
	Act     Act       `json:"act"`
	State   State     `json:"state"`
	At      time.Time `json:"at"`
	By      string    `json:"by"`
	Version string    `json:"version,omitzero"`
	// Source is where it was installed from.
	Source string `json:"source,omitzero"`
}

// Find returns the latest agent that has or had a name.
func (s *Agents) Find(name string) (Installed, error) {
	all, err := s.auth.Identities()
	if err != nil {
		return Installed{}, err
	}
	for _, actor := range slices.Backward(all) {
		if actor.Type == auth.Agent && actor.Name == name {
			return s.describe(actor)
		}
	}
	return Installed{}, problem.New(problem.NotFound, "there is no agent named %q; `satchel agent list` shows them", name)
}

// describe returns all that can be known of an agent, beside any error. A lock that cannot be read leaves it unreviewed.
func (s *Agents) describe(actor auth.Identity) (Installed, error) {
	i := Installed{Installation: Installation{Name: actor.Name, ActorID: actor.ID}, Status: actor.Status, State: Active}
	err := s.memory.ReadJSON(installationFile(actor.ID), &i.Installation)
	if actor.Status == auth.Revoked {
		if i.State = Revoked; slices.ContainsFunc(i.History, func(t Transition) bool { return t.Act == Remove }) {
			i.State = Removed
		}
		return i, err
	}
	switch held, lockErr := s.held(actor.Name); {
	case lockErr != nil:
		i.State, i.Problem = Unreviewed, lockErr.Error()
	case held != "":
		i.State = held
	case actor.Status == auth.Suspended:
		i.State = Paused
	}
	i.Version = s.installed(actor.Name).folder.read(true, func(string) bool { return false }).Version
	return i, err
}

// May returns an agent, unless its state forbids an act.
func (s *Agents) May(name string, act Act) (Installed, error) {
	i, err := s.Find(name)
	if i.ActorID == "" { // a damaged record must not keep the owner from stopping it
		return i, err
	}
	if name == Default && (act == Revoke || act == Remove) {
		return i, problem.New(problem.Conflict, "the default agent cannot be %s; `satchel pause %s` stops it", act, name)
	}
	if slices.Contains(act.from(), i.State) {
		return i, nil
	}
	switch {
	case act == DeleteWork:
		return i, problem.New(problem.Conflict, "%s is %s, and may be using its work; pause, revoke or remove it first", name, i.State)
	case i.State == Unreviewed || i.State == Updating:
		return i, problem.New(problem.Conflict, "%w", s.Runnable(name))
	}
	return i, problem.New(problem.Conflict, "%s is %s for good, so that cannot be done; install it again to use it", name, i.State)
}

// Record adds an act that has been done to the agent's history, and to the audit log.
func (s *Agents) Record(name string, act Act, by string) error {
	s.recording.Lock()
	defer s.recording.Unlock()
	i, err := s.Find(name)
	if err != nil {
		return err
	}
	if act == Remove {
		i.State = Removed
	}
	i.History = append(i.History, Transition{Act: act, State: i.State, At: time.Now().UTC(), By: by, Version: i.Version})
	if err := s.memory.WriteJSON(installationFile(i.ActorID), i.Installation); err != nil {
		return err
	}
	return s.auth.Audit.Write(auth.Record{Event: "agent." + string(act), ActorID: by, Action: "configure", Resource: "identity:" + i.ActorID, Result: auth.Completed})
}

// SetStatus pauses an agent, resumes it or revokes it.
func (s *Agents) SetStatus(name string, act Act, by string) error {
	i, err := s.May(name, act)
	status := map[Act]string{Pause: auth.Suspended, Resume: auth.Active, Revoke: auth.Revoked}[act]
	if err != nil || i.Status == status {
		return err
	}
	if err := s.auth.SetStatus(i.ActorID, status, by); err != nil {
		return err
	}
	return s.Record(name, act, by)
}
