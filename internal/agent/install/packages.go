// Package install brings agents into a Memory, keeps them up to date, and sends copies out.
//
// Nothing here runs what a package holds, or grants what it asks for. An agent
// that came from elsewhere has a lock, and its releases are kept as they came:
// an update is a merge of two of them with the owner's edits, and a rollback
// is the same merge the other way.
package install

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Config is what Packages works with.
type Config struct {
	Memory *memory.Memory
	Auth   *auth.Auth
	Agents *agent.Agents
	Broker *broker.Broker
	// Hidden are the places outside the Memory that no agent may be given: the key, and what is kept beside it.
	Hidden []string
	Notify func(text string) error
	// CanAdd refuses a name that tools already have.
	CanAdd func(name string) error
	// Changed hears of each agent that has come, gone, or has another definition.
	Changed func(name string)
	// SlotFolders returns where the slots keep what is an agent's own, and Talked reports whether a conversation is with it. Both go by its name.
	SlotFolders func(name string) []string
	Talked      func(name string) bool
	// CheckFile returns what is wrong with a workflow, a schedule or a type, by its path in a definition.
	CheckFile func(name string, data []byte) error
}

// Packages installs, updates, removes and shares the agents of one Memory.
type Packages struct {
	Config

	// changing is held while an agent's files or lock change.
	changing sync.Mutex
	checking sync.Mutex
	swept    sync.Once
}

// Open reads nothing.
func Open(config Config) *Packages { return &Packages{Config: config} }

// Request names a package.
type Request struct {
	// Source is an absolute path or a git URL, as store.Parse takes them.
	Source string `json:"source"`
	// Only picks one agent of a package that has several.
	Only string `json:"only,omitzero"`
	// MaxMiB raises the limit on its size.
	MaxMiB int64 `json:"max_mib,omitzero"`
	// Supplied says that another package named the source, and not the owner.
	Supplied bool `json:"supplied,omitzero"`
}

func (p *Packages) abs(name string) string { return filepath.Join(p.Memory.Dir, name) }

// scratch returns a folder that is in no backup. What a crash left there goes when it is first used.
func (p *Packages) scratch() (string, error) {
	const dir = "run/packages"
	p.swept.Do(func() { os.RemoveAll(p.abs(dir)) })
	if err := p.Memory.MakeDir(dir); err != nil {
		return "", err
	}
	return os.MkdirTemp(p.abs(dir), "")
}

// fetch reads a package's agents, and returns its source with the commit that was found.
func (p *Packages) fetch(ctx context.Context, r Request) (store.Source, []format.Bundle, error) {
	source, err := store.Parse(r.Source)
	options := store.Options{MiB: max(r.MaxMiB, 0)}
	if err == nil && r.Supplied {
		options.GitSettings, err = store.Guard(ctx, source)
	}
	if err == nil && source.Kind != store.Git {
		err = p.disclosable(source)
	}
	if err == nil {
		options.Scratch, err = p.scratch()
	}
	if err != nil {
		return source, nil, err
	}
	defer os.RemoveAll(options.Scratch)
	s, err := store.Open(ctx, source, options)
	if err != nil {
		return source, nil, err
	}
	bundles, err := format.Read(s)
	if err != nil || r.Only == "" {
		return s.Source, bundles, err
	}
	var names []string
	for _, b := range bundles {
		names = append(names, b.Name)
	}
	if i := slices.Index(names, r.Only); i >= 0 {
		return s.Source, bundles[i : i+1], nil
	}
	return source, nil, problem.New(problem.NotFound, "%s has no agent named %q; it has %s", plain.Line(source.String()), r.Only, strings.Join(names, ", "))
}

// disclosable refuses a source on this machine that overlaps what is kept from agents, since an agent reads all of its definition.
func (p *Packages) disclosable(source store.Source) error {
	at, err := filepath.EvalSymlinks(filepath.Join(source.Location, source.Subfolder))
	if err != nil {
		return nil // it is in an archive, or reading it says what is wrong
	}
	places, err := p.Memory.WithheldPlaces()
	for _, place := range slices.Concat(places, p.Hidden, []string{p.abs("protected"), p.abs("vault")}) {
		if actual, absent := filepath.EvalSymlinks(place); absent == nil && (under(actual, strings.TrimSuffix(at, "/")) || under(at, actual)) {
			return problem.New(problem.NotPermitted, "%s would give an agent %s, which no agent may read; name a folder that holds only the package", plain.Line(at), plain.Line(place))
		}
	}
	return err
}

// place puts a tree at a path of the Memory where there is nothing, all of it or none.
func (p *Packages) place(t store.Tree, name string) error {
	scratch, err := p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := t.Write(filepath.Join(scratch, "tree")); err != nil {
		return problem.New(problem.Storage, "cannot write %s: %w", name, err)
	}
	return p.Memory.Rename("run/packages/"+filepath.Base(scratch)+"/tree", name)
}

// discard removes a folder of the Memory, all of it or none. One that is absent is no error.
func (p *Packages) discard(name string) error {
	if !p.exists(name) {
		return nil
	}
	scratch, err := p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	return p.Memory.Rename(name, "run/packages/"+filepath.Base(scratch)+"/tree")
}

func (p *Packages) exists(name string) bool {
	_, err := os.Lstat(p.abs(name))
	return err == nil
}
