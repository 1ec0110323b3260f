// Package format turns a package of any format that satchel knows into
// definitions: Agent Plugins packages with satchel's declaration.
//
// An adapter keeps every file that it can, where it was. Whatever it leaves out,
// and whatever it keeps that has no effect here, it names in Unsupported. It
// reads no clock and makes no ID, so one package always gives one digest.
package format

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// The formats.
const (
	Native        = "agent-plugins"
	Claude        = "claude-code"
	Codex         = "codex"
	OATSClassic   = "oats-classic"
	OATSWorkspace = "oats-workspace"
	Letta         = "letta"
	Skill         = "skill"
	Instructions  = "agents-md"
	OpenClaw      = "openclaw"
)

// maxName is the longest name of an agent.
const maxName = 32

// Bundle is one agent of a package.
type Bundle struct {
	// Name is the one that it is installed under, unless the owner gives another.
	Name   string
	Format string
	// Files is its definition, and Work what it starts its work with.
	Files, Work store.Tree
	Unsupported []string
	// Signature is nil unless the package has one, which has then been verified.
	Signature *agent.Signature
}

func (b *Bundle) leavef(format string, args ...any) {
	b.Unsupported = append(b.Unsupported, plain.Brief(fmt.Sprintf(format, args...), 4000))
}

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

// reader is one reading of a store.
type reader struct {
	*store.Store
	// told is how many of the store's Skipped are in a bundle already.
	told int
}

// load reads a folder for a bundle.
func (r *reader) load(b *Bundle, dir string) (store.Tree, error) {
	t, err := r.Load(dir)
	b.Unsupported, r.told = append(b.Unsupported, r.Skipped[r.told:]...), len(r.Skipped)
	return t, err
}

// has reports whether the package's own folder has any of these.
func (r *reader) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.Has(path.Join(r.Dir, name)) })
}

// above returns the nearest folder, from dir up to the top of the store, that has a file.
func (r *reader) above(dir, file string) (string, bool) {
	for ; !r.Has(path.Join(dir, file)); dir = path.Dir(dir) {
		if dir == "." {
			return "", false
		}
	}
	return dir, true
}

// text reads one file of the store.
func (r *reader) text(name string) (string, error) {
	t, err := r.Load(name)
	return t.Text(path.Base(name)), err
}

// name is that of the package's folder, file or repository.
func (r *reader) name() string {
	if r.Dir != "." {
		return path.Base(r.Dir)
	}
	return r.Source.Name()
}

// Read returns the agents of a package, the chief one first. Each has a valid plugin.json, instructions, and a name of its own.
func Read(s *store.Store) ([]Bundle, error) {
	r := &reader{Store: s}
	bundles, err := r.adapter()()
	if err != nil {
		return nil, err
	}
	taken := namer{}
	for i := range bundles {
		b := &bundles[i]
		if err := b.Finish(); err != nil {
			return nil, invalid("%s cannot be installed: %w", plain.Line(s.Source.String()), err)
		}
		b.Name = taken.unique(b.Name, maxName)
	}
	return bundles, nil
}

func (r *reader) adapter() func() ([]Bundle, error) {
	entry := r.listing()
	switch {
	case r.isNative():
		return r.native
	case r.has(claudeManifest) || entry != nil && !r.has(codexManifest):
		return func() ([]Bundle, error) { return r.plugin(Claude, claudeManifest, entry) }
	case r.has(codexManifest):
		return func() ([]Bundle, error) { return r.plugin(Codex, codexManifest, nil) }
	case r.has(claudeMarketplace, codexMarketplace):
		return r.marketplace
	case r.isOATS():
		return r.oats
	}
	return r.loose
}

// Finish makes sure that a bundle can be installed, and adds what is wrong with its parts to Unsupported.
func (b *Bundle) Finish() error {
	d := agent.ReadTree(b.Files)
	if d.Invalid != nil {
		return fmt.Errorf("its plugin.json is broken: %w", d.Invalid)
	}
	if strings.TrimSpace(b.Files.Text("AGENTS.md")) == "" {
		b.Files.SetText("AGENTS.md", strings.TrimSpace("You are "+d.Name+", one of your owner's agents. "+d.Description)+"\n")
	}
	if b.Name == "" {
		b.Name = d.Name
	}
	for _, line := range slices.Concat(d.Broken, d.Ignored) {
		b.leavef("%s", line)
	}
	b.inert(d)
	said := map[string]bool{}
	b.Unsupported = slices.DeleteFunc(b.Unsupported, func(line string) (again bool) {
		again, said[line] = said[line], true
		return again
	})
	if err := b.Files.Check(); err != nil {
		return err
	}
	return b.Work.Check()
}

// namer counts how often each name has been asked for.
type namer map[string]int

// unique returns a name of at most n bytes that is not taken, and takes it.
func (taken namer) unique(name string, n int) string {
	name = agent.Slug(name, n)
	free := name
	for taken[free] > 0 {
		taken[name]++
		suffix := fmt.Sprint("-", taken[name])
		free = agent.Slug(name, n-len(suffix)) + suffix
	}
	taken[free] = 1
	return free
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// some names the first few of many things, and counts the rest.
func some(names []string) string {
	const most = 30
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
