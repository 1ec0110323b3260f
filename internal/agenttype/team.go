package agenttype

import (
	"slices"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

const teamsFile = "protected/teams.json"

// Peers is a team or an organisation: a named list of A2A peers.
type Peers struct {
	Name  string   `json:"name"`
	Peers []string `json:"peers"`
}

// Teams returns the lists.
func (s *Types) Teams() (all []Peers, err error) {
	if err := s.Auth.ReadRecord(teamsFile, &all); !problem.Is(err, problem.NotFound) {
		return all, err
	}
	return nil, nil
}

// SetTeam makes or replaces a list.
func (s *Types) SetTeam(team Peers) error {
	for _, name := range append([]string{team.Name}, team.Peers...) {
		if err := id.CheckName("a team or a peer", name); err != nil {
			return err
		}
	}
	return s.changeTeams(team.Name, team)
}

// RemoveTeam removes a list. The types that name it then reach nobody through it.
func (s *Types) RemoveTeam(name string) error {
	if err := s.checkTeam(name); err != nil {
		return err
	}
	return s.changeTeams(name)
}

func (s *Types) changeTeams(name string, with ...Peers) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	all, err := s.Teams()
	if err != nil {
		return err
	}
	return s.Auth.WriteRecord(teamsFile, append(slices.DeleteFunc(all, func(p Peers) bool { return p.Name == name }), with...))
}

func (s *Types) checkTeam(name string) error {
	all, err := s.Teams()
	if err == nil && !slices.ContainsFunc(all, func(p Peers) bool { return p.Name == name }) {
		return problem.New(problem.NotFound, "there is no team or organisation %q; `satchel team set %[1]s PEER...` makes one", name)
	}
	return err
}

// Reach returns an error unless an agent and a peer may address each other, in either direction.
func (s *Types) Reach(agentName, peer string) error {
	actor, err := s.Auth.Named(agentName)
	if err != nil {
		return err
	}
	view := s.Auth.View(actor.ID)
	if d, err := view.Check(auth.Request{Resources: []string{externalReach}, Actions: []string{"send"}, Free: true}); err != nil || d.Allowed {
		return err
	}
	teams, err := s.Teams()
	if err != nil {
		return err
	}
	request := auth.Request{Actions: []string{"send"}}
	for _, team := range teams {
		if slices.Contains(team.Peers, peer) {
			request.Resources = append(request.Resources, teamReach(team.Name))
		}
	}
	if d, err := view.Check(request); err != nil || d.Allowed {
		return err
	}
	return problem.New(problem.NotPermitted, "%s is beyond the reach of %s; its owner can change its type or its team", peer, agentName)
}
