package agent

import (
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

// AskTool is the tool that hands work to another agent.
const AskTool = "agent_ask"

// The trust lanes. They say where an agent came from, and give it nothing. No package can choose its own.
const (
	BuiltIn    = "built_in"
	OwnerMade  = "owner"
	ThirdParty = "third_party"
)

// Installation is one agent in one Memory. It is in protected/, so the agent cannot change it.
type Installation struct {
	ID      string `json:"installation_id"`
	Name    string `json:"name"`
	ActorID string `json:"actor_id"`
	OwnerID string `json:"owner_id"`
	// ActsFor is the identity on whose behalf it works.
	ActsFor     string       `json:"acts_for"`
	InstalledAt time.Time    `json:"installed_at"`
	Lane        string       `json:"lane"`
	History     []Transition `json:"history"`
}

func installationFile(actorID string) string { return "protected/installations/" + actorID + ".json" }

// InstallDefault adds the default agent to a new Memory. Unlike any other
// agent, it starts with the owner's files, and may hand work on.
func InstallDefault(m *memory.Memory, a *auth.Auth) error {
	for file, contents := range map[string][]byte{"plugin.json": defaultManifest, "AGENTS.md": defaultInstructions} {
		if err := m.WriteFile(DefinitionDir(Default)+"/"+file, contents); err != nil {
			return err
		}
	}
	more := slices.Concat(auth.Allowing("memory:/files/*", "read", "write", "delete"), auth.Allowing("tool:"+AskTool, auth.Execute))
	_, err := Open(m, a).admit(Default, BuiltIn, Transition{State: Active}, more)
	return err
}

// Admit gives a definition that is in place a new installation and actor,
// which can reach nothing but its own work. first has its state and version.
func (s *Agents) Admit(name, lane string, first Transition) (Installation, error) {
	return s.admit(name, lane, first, nil)
}

func (s *Agents) admit(name, lane string, first Transition, more []auth.Rule) (Installation, error) {
	owner, err := s.auth.Named(auth.OwnerName)
	if err != nil {
		return Installation{}, err
	}
	if err := s.memory.MakeDir(WorkDir(name)); err != nil {
		return Installation{}, err
	}
	// The record comes first: without its actor it is never read, so a crash between them is harmless.
	actor := auth.NewIdentity(auth.Agent, name)
	first.Act, first.At, first.By = Install, actor.Created, owner.ID
	i := Installation{ID: id.New("ins"), Name: name, ActorID: actor.ID, OwnerID: owner.ID, ActsFor: owner.ID, InstalledAt: actor.Created, Lane: lane, History: []Transition{first}}
	if err := s.memory.WriteJSON(installationFile(actor.ID), i); err != nil {
		return Installation{}, err
	}
	return i, s.auth.Enrol(actor, owner.ID, slices.Concat(more,
		auth.Allowing("memory:/"+WorkDir(name)+"/*", "read", "write", "delete"),
		auth.Allowing("memory:/"+DefinitionDir(name)+"/*", "read"),
	))
}

// Installed is an Installation as it is now.
type Installed struct {
	Installation
	// Status is that of its actor.
	Status  string `json:"status"`
	State   State  `json:"state"`
	Version string `json:"version,omitzero"`
	// Problem says why its lock cannot be checked.
	Problem string `json:"problem,omitzero"`
}

func (s *Agents) actors() ([]auth.Identity, error) {
	all, err := s.auth.Identities()
	return slices.DeleteFunc(all, func(i auth.Identity) bool { return i.Type != auth.Agent || i.Status == auth.Revoked }), err
}

// Names returns the names of the agents.
func (s *Agents) Names() (names []string, err error) {
	actors, err := s.actors()
	for _, actor := range actors {
		names = append(names, actor.Name)
	}
	return names, err
}

// List returns the agents, oldest first; with ended, those that were revoked or removed too.
func (s *Agents) List(ended bool) (all []Installed, err error) {
	identities, err := s.auth.Identities()
	for _, actor := range identities {
		if actor.Type == auth.Agent && (ended || actor.Status != auth.Revoked) {
			i, damage := s.describe(actor)
			all, err = append(all, i), errors.Join(err, damage)
		}
	}
	return all, err
}
