package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// AskTool is the tool that hands work to another agent.
const AskTool = "agent_ask"

// Installation is one agent in one Memory. It is in protected/, so the agent cannot change it.
type Installation struct {
	ID      string `json:"installation_id"`
	Name    string `json:"name"`
	ActorID string `json:"actor_id"`
	OwnerID string `json:"owner_id"`
	// ActsFor is the identity on whose behalf it works.
	ActsFor     string    `json:"acts_for"`
	InstalledAt time.Time `json:"installed_at"`
}

func installationFile(actorID string) string { return "protected/installations/" + actorID + ".json" }

// InstallDefault adds the default agent to a new Memory. Unlike any other
// agent, it starts with the owner's files, and may hand work on.
func InstallDefault(m *memory.Memory, a *auth.Auth) error {
	more := slices.Concat(auth.Allowing("memory:/files/*", "read", "write", "delete"), auth.Allowing("tool:"+AskTool, auth.Execute))
	_, err := install(m, a, Default, defaultManifest, defaultInstructions, more)
	return err
}

// New makes an agent that can reach nothing but its own work.
func (s *Agents) New(name, instructions string) (Installation, error) {
	if err := id.CheckName("an agent", name); err != nil {
		return Installation{}, err
	}
	if _, err := s.auth.Named(name); err == nil {
		return Installation{}, problem.New(problem.Conflict, "the name %q is taken; choose another", name)
	}
	if _, err := s.memory.Stat("agents/" + name); err == nil {
		return Installation{}, problem.New(problem.Conflict, "agents/%s holds an earlier agent's files; choose another name, or move that directory away", name)
	}
	manifest := fmt.Sprintf("{\n  \"$schema\": \"https://agent-plugins.org/schemas/1.0.0/plugin.schema.json\",\n  \"name\": %q,\n  \"version\": \"0.1.0\"\n}\n", strings.ReplaceAll(name, "_", "-"))
	instructions = cmp.Or(strings.TrimSpace(instructions), "You are "+name+", one of your owner's agents. Be brief and exact.")
	return install(s.memory, s.auth, name, []byte(manifest), []byte(instructions+"\n"), nil)
}

func install(m *memory.Memory, a *auth.Auth, name string, manifest, instructions []byte, more []auth.Rule) (Installation, error) {
	owner, err := a.Named(auth.OwnerName)
	if err != nil {
		return Installation{}, err
	}
	for file, contents := range map[string][]byte{"plugin.json": manifest, "AGENTS.md": instructions} {
		if err := m.WriteFile(DefinitionDir(name)+"/"+file, contents); err != nil {
			return Installation{}, err
		}
	}
	if err := m.MakeDir(WorkDir(name)); err != nil {
		return Installation{}, err
	}
	actor, err := a.Add(auth.Agent, name, owner.ID, slices.Concat(more,
		auth.Allowing("memory:/"+WorkDir(name)+"/*", "read", "write", "delete"),
		auth.Allowing("memory:/"+DefinitionDir(name)+"/*", "read"),
	))
	if err != nil {
		return Installation{}, err
	}
	i := Installation{ID: id.New("ins"), Name: name, ActorID: actor.ID, OwnerID: owner.ID, ActsFor: owner.ID, InstalledAt: actor.Created}
	return i, m.WriteJSON(installationFile(actor.ID), i)
}

// Installed is an Installation, and the status of its actor.
type Installed struct {
	Installation
	Status string `json:"status"`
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

// List returns the agents, oldest first.
func (s *Agents) List() (all []Installed, err error) {
	actors, err := s.actors()
	for _, actor := range actors {
		i := Installed{Installation: Installation{Name: actor.Name, ActorID: actor.ID}, Status: actor.Status}
		err = errors.Join(err, s.memory.ReadJSON(installationFile(actor.ID), &i.Installation))
		all = append(all, i)
	}
	return all, err
}
