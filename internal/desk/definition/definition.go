// Package definition reads the folder of an agent that is published as a
// company: AGENTS.md, skills/, mcp.json, and the company block in company.yaml.
// It writes nothing there, and names the file and line of every mistake.
package definition

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/safeyaml"
)

const (
	// File holds the company block.
	File = "company.yaml"
	// MaxText is the largest company.yaml, AGENTS.md, page or skill.
	MaxText = 1 << 20
)

// Definition is a folder that has passed every check which needs no tool to be opened.
type Definition struct {
	Company
	// Dir is absolute, and has no link in it.
	Dir          string
	Instructions string
	Parts        Parts

	// shown is Dir as it was given.
	shown string
	tree  ast.Node
}

// Load reads and checks a folder.
func Load(dir string) (d *Definition, err error) {
	d = &Definition{Company: defaults(), shown: dir}
	if d.Dir, err = filepath.Abs(dir); err == nil {
		d.Dir, err = filepath.EvalSymlinks(d.Dir)
	}
	if info, statErr := os.Stat(d.Dir); err != nil || statErr != nil || !info.IsDir() {
		return nil, problem.New(problem.Invalid, "%s is not a folder; give the one that holds %s and AGENTS.md", dir, File)
	}
	text, err := d.Text(File, MaxText)
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "%s is not a company's definition: %w; docs/publish.md says what it holds", dir, err)
	}
	if d.tree, err = safeyaml.Decode(text, &d.Company, yaml.CommentMap{}); err != nil {
		// Without its source lines, in case someone pasted a key there.
		if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
			return nil, d.atLine(e.GetToken().Position.Line, explain(e))
		}
		return nil, problem.New(problem.NotConfigured, "%s: %s", filepath.Join(dir, File), yaml.FormatError(err, false, false))
	}
	if err := d.readParts(); err != nil {
		return nil, problem.New(problem.NotConfigured, "%s cannot be published: %w", dir, err)
	}
	d.adoptServers()
	c := &checker{Definition: d}
	if c.check(); len(c.mistakes) > 0 {
		return nil, errors.Join(c.mistakes...)
	}
	if d.Offers(Agent) {
		if d.Instructions, err = d.Text("AGENTS.md", MaxText); err != nil || strings.TrimSpace(d.Instructions) == "" {
			return nil, errors.Join(problem.New(problem.NotConfigured, "the agent has no instructions; write them in %s", filepath.Join(dir, "AGENTS.md")), err)
		}
	}
	return d, nil
}

// explain leaves Go's types, and what cannot be seen, out of a message.
func explain(e yaml.Error) string {
	if _, ok := errors.AsType[*yaml.TypeError](e); ok {
		return "this value is of the wrong kind for its field: text, true or false, a list, or fields of its own"
	}
	if strings.Contains(e.GetMessage(), "'\t'") {
		return "it is indented with a tab, where YAML needs spaces"
	}
	return e.GetMessage()
}

// Offers reports whether the company serves an interface.
func (d *Definition) Offers(name string) bool { return slices.Contains(d.Interfaces, name) }

// Operation returns the operation that a tool performs, or nil, and its place in the list.
func (d *Definition) Operation(toolName string) (*Operation, int) {
	if i := slices.IndexFunc(d.Operations, func(o *Operation) bool { return o != nil && o.Tool == toolName }); i >= 0 {
		return d.Operations[i], i
	}
	return nil, -1
}

// Path returns where one of the definition's files is. A link may not lead out of the folder.
func (d *Definition) Path(name string) (string, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(d.Dir, name))
	if filepath.IsAbs(name) || err == nil && !d.Holds(path) {
		return "", fmt.Errorf("%s is outside the definition's folder; keep it inside, and give its path from there", name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no file %s", name)
	}
	return path, err
}

// Holds reports whether an absolute path without links is in the folder.
func (d *Definition) Holds(path string) bool {
	below, err := filepath.Rel(d.Dir, path)
	return err == nil && filepath.IsLocal(below)
}

// Read returns one of the definition's files.
func (d *Definition) Read(name string, limit int) ([]byte, error) {
	path, err := d.Path(name)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe must not hold us
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	}
	return data, err
}

// Text is Read for a file that an editor saved.
func (d *Definition) Text(name string, limit int) (string, error) {
	data, err := d.Read(name, limit)
	if err != nil {
		return "", err
	}
	return memory.Decode(name, data)
}
