package agenttype

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/safeyaml"
	"github.com/satchel/satchel/internal/slot"
)

// ownDir holds the owner's types. A file there grants nothing until it is assigned, and so has no seal.
const ownDir = "protected/types"

// Types is those of one Memory, and its teams.
type Types struct {
	Memory *memory.Memory
	Auth   *auth.Auth
	Agents *agent.Agents

	changing sync.Mutex
}

// assignment is a type as it was when the owner assigned it, so that no update of a package widens it.
type assignment struct {
	ActorID string `json:"actor_id"`
	Type    Type   `json:"type"`
}

func assignmentFile(agentName string) string { return agent.ProtectedDir(agentName) + "/type.json" }

// Parse reads a package's types/NAME.yaml.
func Parse(name string, data []byte) (Type, error) {
	var t Type
	if _, err := safeyaml.Decode(string(memory.Text(data)), &t, yaml.CommentMap{}); err != nil {
		return t, problem.New(problem.Invalid, "the type %s cannot be read: %s", name, plain.Brief(yaml.FormatError(err, false, false), 300))
	}
	if t.Name = name; t.Slots == nil {
		t.Slots = slot.Names()
	}
	return t, t.check()
}

// Find returns a type: a built-in one, the owner's, or else that of an installed package, the agent's own first.
func (s *Types) Find(agentName, name string) (t Type, err error) {
	if i := slices.IndexFunc(builtIn(), func(t Type) bool { return t.Name == name }); i >= 0 {
		return builtIn()[i], nil
	}
	if err := id.CheckName("a type", name); err != nil {
		return t, err
	}
	if data, err := s.Memory.ReadFile(ownDir + "/" + name + ".json"); !problem.Is(err, problem.NotFound) {
		if err == nil { // a misspelled deny must not be passed over
			err = memory.DecodeJSON(ownDir+"/"+name+".json", data, &t, json.RejectUnknownMembers(true))
		}
		t.Name, t.From = name, "owner"
		return t, cmp.Or(err, t.check())
	}
	file, err := s.Agents.Type(agentName, name)
	if problem.Is(err, problem.NotFound) {
		return t, problem.New(problem.NotFound, "there is no type %q; `satchel type list` shows them, and `satchel type set %[1]s` makes one", name)
	}
	if err != nil {
		return t, err
	}
	data, err := s.Memory.ReadFile(file)
	if err == nil {
		t, err = Parse(name, data)
	}
	t.From = file
	return t, err
}

// Listed is a type, and the agents that have it.
type Listed struct {
	Type
	Agents []string `json:"agents"`
}

// List returns the types that can be read, and an error for the rest.
func (s *Types) List() (all []Listed, err error) {
	names := []string{Solo, Member, Harvester}
	agents, err := s.Agents.Names()
	dirs := []string{ownDir}
	holders := map[string][]string{}
	for _, name := range agents {
		dirs = append(dirs, agent.DefinitionDir(name)+"/"+agent.TypesDir)
		t, unread := s.Of(name)
		holders[t.Name], err = append(holders[t.Name], name), errors.Join(err, unread)
	}
	for _, dir := range dirs {
		files, unread := s.Memory.Names(dir)
		err = errors.Join(err, unread)
		for _, file := range files {
			if name := strings.TrimSuffix(strings.TrimSuffix(file, ".json"), ".yaml"); name != file && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, name := range names {
		t, unread := s.Find("", name)
		if err = errors.Join(err, unread); unread == nil {
			all = append(all, Listed{Type: t, Agents: holders[name]})
		}
	}
	return all, err
}

// Of returns an agent's type, which has no name if none is assigned.
func (s *Types) Of(agentName string) (Type, error) {
	actor, err := s.Agents.Actor(agentName)
	if err != nil {
		return Type{}, err
	}
	var a assignment
	if err := s.Auth.ReadRecord(assignmentFile(agentName), &a); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Type{}, err
	}
	if a.ActorID != actor.ID { // an earlier agent of that name had it
		return Type{}, nil
	}
	return a.Type, nil
}

// Choice assigns a type. Team and Org, unless "", stand in for the type's own.
type Choice struct {
	Type string `json:"type"`
	Team string `json:"team,omitzero"`
	Org  string `json:"org,omitzero"`
}

// Assign gives an agent a type's rules, in place of those of its last.
func (s *Types) Assign(agentName string, c Choice, by string) (Type, error) {
	actor, err := s.Agents.Actor(agentName)
	if err != nil {
		return Type{}, err
	}
	t, err := s.Find(agentName, c.Type)
	if err != nil {
		return t, err
	}
	if strings.HasPrefix(t.From, "agents/") { // a package cannot know what the owner calls their teams
		t.Team, t.Org = "", ""
	}
	t.Team, t.Org = cmp.Or(c.Team, t.Team), cmp.Or(c.Org, t.Org)
	for _, list := range [][2]string{{Team, t.Team}, {Org, t.Org}} {
		if list[1] != "" {
			err = cmp.Or(err, s.checkTeam(list[1]))
		} else if t.Reach == list[0] {
			err = cmp.Or[error](err, problem.New(problem.Invalid, "the type %s has reach %s; name which with --%[2]s, since satchel never guesses it", t.Name, t.Reach))
		}
	}
	if err != nil {
		return t, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.Auth.SetTypeRules(actor.ID, by, t.rules()); err != nil {
		return t, err
	}
	return t, s.Auth.WriteRecord(assignmentFile(agentName), assignment{ActorID: actor.ID, Type: t})
}

// Set makes or replaces one of the owner's types, and assigns it anew to the agents that have it.
func (s *Types) Set(t Type, by string) (Listed, error) {
	t.From = "owner"
	set := Listed{Type: t}
	if err := t.check(); err != nil {
		return set, err
	}
	if slices.ContainsFunc(builtIn(), func(other Type) bool { return other.Name == t.Name }) {
		return set, problem.New(problem.Conflict, "the type %s is built in; choose another name", t.Name)
	}
	agents, err := s.Agents.Names()
	if err = cmp.Or(err, s.Memory.WriteJSON(ownDir+"/"+t.Name+".json", t)); err != nil {
		return set, err
	}
	for _, name := range agents {
		if had, _ := s.Of(name); had.Name == t.Name { // one that cannot be read has no type to renew
			if _, failed := s.Assign(name, Choice{Type: t.Name, Team: cmp.Or(t.Team, had.Team), Org: cmp.Or(t.Org, had.Org)}, by); failed != nil {
				err = errors.Join(err, fmt.Errorf("%s keeps the type as it was: %w", name, failed))
			}
			set.Agents = append(set.Agents, name)
		}
	}
	return set, err
}
