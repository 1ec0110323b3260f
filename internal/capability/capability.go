// Package capability reads what a capability adds to an instance: skills,
// instructions, commands, variables and hooks, as an OATS oats.json lists them.
//
// Its text is as much data as an agent's. Its code runs only after the owner has
// trusted a digest of all its files, and then from a copy of the very bytes
// that were hashed, confined.
package capability

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// The events that have hooks.
const (
	Scaffold = "scaffold"
	Spawn    = "spawn"
	Retire   = "retire"
	Harvest  = "harvest"
)

// oatsScaffold is what OATS calls Scaffold.
const oatsScaffold = "soul-scaffold"

const trustedFile = "protected/trusted.json"

// Capability is one as its files are now.
type Capability struct {
	agent.Capability
	// Path is its folder, from the Memory's root.
	Path    string
	Digest  string
	Trusted bool

	tree store.Tree
}

// Capabilities is those of one Memory.
type Capabilities struct {
	Memory *memory.Memory
	Auth   *auth.Auth
	Agents *agent.Agents

	changing sync.Mutex
}

// Find returns the capability that an agent means by an ID.
func (s *Capabilities) Find(agentName, id string) (Capability, error) {
	dir, err := s.Agents.Capability(agentName, id)
	if err != nil {
		return Capability{}, err
	}
	return s.load(dir)
}

func (s *Capabilities) load(dir string) (c Capability, err error) {
	if err := s.Memory.Disclosable(dir); err != nil {
		return c, err
	}
	if c.tree, _, err = store.Load(filepath.Join(s.Memory.Dir, dir)); err != nil {
		return c, err
	}
	withheld, err := s.Memory.Withheld()
	if err != nil {
		return c, err
	}
	maps.DeleteFunc(c.tree, func(name string, _ store.File) bool { return withheld(dir + "/" + name) })
	if c.Capability, err = agent.ParseCapability(c.tree); err != nil {
		return c, problem.New(problem.Invalid, "%s: %w", dir, err)
	}
	c.ID, c.Path, c.Digest = path.Base(dir), dir, c.tree.Digest()
	c.Trusted, err = s.Trusts(c.Digest)
	return c, err
}

// Listed is what the owner is shown of a capability.
type Listed struct {
	ID          string                `json:"id"`
	Version     string                `json:"version"`
	Description string                `json:"description"`
	Hooks       map[string]agent.Hook `json:"hooks"`
	Commands    map[string]string     `json:"commands"`
	Path        string                `json:"path"`
	Digest      string                `json:"digest"`
	Trusted     bool                  `json:"trusted"`
}

// List returns each different capability that is installed, and an error for those that cannot be read.
func (s *Capabilities) List() (all []Listed, err error) {
	agents, err := s.Agents.Names()
	for _, name := range agents {
		dir := agent.DefinitionDir(name) + "/" + agent.CapabilitiesDir
		ids, unread := s.Memory.Names(dir)
		err = errors.Join(err, unread)
		for _, id := range ids {
			c, unread := s.load(dir + "/" + id)
			if err = errors.Join(err, unread); unread == nil && !slices.ContainsFunc(all, func(other Listed) bool { return other.Digest == c.Digest }) {
				all = append(all, Listed{c.ID, c.Version, c.Description, c.Hooks, c.Commands, c.Path, c.Digest, c.Trusted})
			}
		}
	}
	return all, err
}

// trusted maps each trusted digest to its capability's ID.
func (s *Capabilities) trusted() (map[string]string, error) {
	all := map[string]string{}
	if err := s.Auth.ReadRecord(trustedFile, &all); !errors.Is(err, fs.ErrNotExist) {
		return all, err
	}
	return all, nil
}

// Trusts reports whether the owner trusts that very content.
func (s *Capabilities) Trusts(digest string) (bool, error) {
	all, err := s.trusted()
	return all[digest] != "", err
}

// Trust lets the code of a capability run, if it is still what the owner was shown.
func (s *Capabilities) Trust(id, digest, by string) error {
	installed, _ := s.List() // what cannot be read cannot be trusted
	if !slices.ContainsFunc(installed, func(c Listed) bool { return c.ID == id && c.Digest == digest }) {
		return problem.New(problem.Conflict, "%s has changed since it was shown, or is not installed; review it again", id)
	}
	return s.change(by, func(all map[string]string) error {
		all[digest] = id
		return nil
	})
}

// Distrust ends the trust in every copy of a capability.
func (s *Capabilities) Distrust(id, by string) error {
	return s.change(by, func(all map[string]string) error {
		if !slices.Contains(slices.Collect(maps.Values(all)), id) {
			return problem.New(problem.NotFound, "you trust no capability %q; `satchel capability list` shows them", id)
		}
		maps.DeleteFunc(all, func(_, trusted string) bool { return trusted == id })
		return nil
	})
}

func (s *Capabilities) change(by string, change func(map[string]string) error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	all, err := s.trusted()
	if err == nil {
		err = change(all)
	}
	if err == nil {
		err = s.Auth.WriteRecord(trustedFile, all)
	}
	if err != nil {
		return err
	}
	return s.Auth.Audit.Append(auth.Record{Event: "policy.changed", ActorID: by, Action: "configure", Resource: "system:capabilities", Result: auth.Completed})
}

// HasCode reports whether there is anything to trust.
func (c Capability) HasCode() bool { return len(c.Hooks)+len(c.Commands) > 0 }

// Instructions returns its block of instructions, or "".
func (c Capability) Instructions() string {
	return strings.TrimSpace(c.tree.Text(path.Clean(c.Inject)))
}

// SkillTrees returns its skills by name. A path in the manifest is a skill's folder, or their parent.
func (c Capability) SkillTrees() (skills map[string]store.Tree, missing []string) {
	skills = map[string]store.Tree{}
	for _, dir := range c.Skills {
		dir, found := path.Clean(dir), false
		for name := range c.tree {
			if folder := path.Dir(name); path.Base(name) == "SKILL.md" && (folder == dir || path.Dir(folder) == dir) && folder != "." {
				skills[path.Base(folder)], found = c.tree.Sub(folder), true
			}
		}
		if !found {
			missing = append(missing, dir)
		}
	}
	return skills, missing
}

// Lacks returns why the capability cannot be used at all with that PATH, or "".
func (c Capability) Lacks(env []string) string {
	for _, r := range c.Requires {
		if r.Command != "" && sandbox.LookPath(env, r.Command) == "" {
			return fmt.Sprintf("it needs the program %s (%s)", r.Command, r.Why)
		}
	}
	return ""
}

// Limits says what of the capability will not work under a runtime.
func (c Capability) Limits(runtime string) (lines []string) {
	for _, r := range c.Requires {
		if r.Package != "" && r.Runtime == runtime {
			lines = append(lines, fmt.Sprintf("it wants the %s package %s, which satchel neither checks nor installs", runtime, r.Package))
		}
	}
	for _, event := range slices.Sorted(maps.Keys(c.Hooks)) {
		if !slices.Contains([]string{Scaffold, Spawn, Retire, Harvest}, event) {
			lines = append(lines, fmt.Sprintf("its %s hook never runs, since satchel has no such event", event))
		}
	}
	if _, missing := c.SkillTrees(); len(missing) > 0 {
		lines = append(lines, "it has no skill in "+strings.Join(missing, ", "))
	}
	if c.Inject != "" && !c.tree.Has(path.Clean(c.Inject)) {
		lines = append(lines, "its instructions, "+c.Inject+", are missing")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Commands)) {
		script, _, _ := strings.Cut(c.Commands[name], " ")
		if text := c.tree.Text(path.Clean(script)); strings.Contains(text, "OATS_CLI_BIN") || strings.Contains(text, "core.mjs") {
			lines = append(lines, fmt.Sprintf("its command `oats %s %s` may fail, since its script calls on OATS's own kernel", c.Command, name))
		}
	}
	if strings.Contains(c.Instructions(), "oats spawn") {
		lines = append(lines, "its instructions speak of `oats spawn`, and only the owner spawns here")
	}
	return lines
}

// Unpack makes sure that a trusted capability has a copy in dir, under its digest, and returns it.
func (c Capability) Unpack(dir string) (string, error) {
	copied := filepath.Join(dir, strings.ReplaceAll(c.Digest, ":", "-"))
	if _, err := os.Stat(copied); err == nil {
		return copied, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	temp, err := os.MkdirTemp(dir, "new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	if err = c.tree.Write(temp + "/files"); err == nil {
		err = os.Rename(temp+"/files", copied)
	}
	if errors.Is(err, fs.ErrExist) { // another spawn has just made it
		err = nil
	}
	return copied, err
}
