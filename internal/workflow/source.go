package workflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
)

// maxDepth is how far workflows may run each other.
const maxDepth = 8

// Source is the text of a workflow, and of all that it runs. A task keeps it,
// so that it ends by the definition that it started with.
type Source struct {
	Workflow string `json:"workflow"`
	// Files are by the workflows' names.
	Files map[string]File `json:"definitions"`
}

// File is a workflow or a schedule of an agent's definition.
type File struct {
	Path    string         `json:"path"`
	Text    string         `json:"text"`
	Origins memory.Origins `json:"origins,omitempty"`
}

// Inline returns a workflow that is in no agent's definition.
func Inline(name, text string) Source {
	return Source{Workflow: name, Files: map[string]File{name: {Path: name, Text: text}}}
}

// Digest changes whenever any of the text does.
func (s Source) Digest() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		fmt.Fprintf(sum, "%q %t %q\n", name, name == s.Workflow, s.Files[name].Text)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Files returns the names of an agent's workflows or schedules, as folder says.
// Those that cannot be used come as an error beside the others.
func Files(m *memory.Memory, agentName, folder string) (names []string, err error) {
	dir := agent.DefinitionDir(agentName) + "/" + folder
	all, err := m.Names(dir)
	for _, file := range all {
		if ext := path.Ext(file); (ext == ".yaml" || ext == ".yml") && !strings.HasPrefix(file, ".") {
			name := strings.TrimSuffix(file, ext)
			if wrong := id.CheckName("a file in "+dir, name); wrong != nil {
				err = errors.Join(err, wrong)
			} else {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// ReadFile returns one of Files.
func ReadFile(m *memory.Memory, agentName, folder, name string) (f File, err error) {
	base := agent.DefinitionDir(agentName) + "/" + folder + "/" + name
	for _, ext := range []string{".yaml", ".yml"} {
		at, err := memory.ParsePath(base + ext)
		if err != nil || id.CheckName("", name) != nil {
			break
		}
		switch d, err := m.Read(at); {
		case problem.Is(err, problem.NotFound):
		case err != nil:
			return f, err
		case f.Path != "":
			return f, problem.New(problem.Invalid, "there are both %s and %s; remove one", f.Path, at)
		default:
			// Like the agent's instructions, it is nothing that the work has read, unless outside content shaped it.
			if f = (File{Path: at.String(), Text: d.Text}); d.Origins.Outside() {
				f.Origins = d.Origins
			}
		}
	}
	if f.Path == "" {
		return f, problem.New(problem.NotFound, "%s has no %s named %.40q; it would be in %s/", agentName, strings.TrimSuffix(folder, "s"), name, path.Dir(base))
	}
	return f, nil
}

// compiled is a Source that is ready to run, by the workflows' names.
type compiled map[string]*definition

// compile parses a workflow and all that it runs, each of which it gets from read.
func (e *Engine) compile(name string, read func(name string) (File, error)) (compiled, error) {
	all, heights := compiled{}, map[string]int{}
	var visit func(name string, f File, callers []string) error
	visit = func(name string, f File, callers []string) (err error) {
		if all[name], err = e.parse(f); err != nil {
			return err
		}
		callers = append(callers, name)
		for _, s := range all[name].all {
			if s.kind != runStep {
				continue
			}
			if slices.Contains(callers, s.target) {
				return s.targetNode.errorf("%s would run itself, by way of %s", s.target, strings.Join(callers, ", "))
			}
			if len(callers)+heights[s.target] >= maxDepth {
				return s.targetNode.errorf("workflows may run each other at most %d deep", maxDepth)
			}
			if all[s.target] == nil {
				f, err := read(s.target)
				if err != nil {
					return s.targetNode.errorf("%v", err)
				}
				if err := visit(s.target, f, callers); err != nil {
					return err
				}
			}
			heights[name] = max(heights[name], heights[s.target]+1)
		}
		return nil
	}
	f, err := read(name)
	if err != nil {
		return nil, err
	}
	return all, visit(name, f, nil)
}

// parse remembers the last definitions, since a task needs its own each time that it is woken.
func (e *Engine) parse(f File) (*definition, error) {
	key := [2]string{f.Path, f.Text}
	if d, ok := e.parsed.Get(key); ok {
		return d, nil
	}
	d, err := parse(f.Path, f.Text)
	if err == nil {
		e.parsed.Add(key, d)
	}
	return d, err
}

func (e *Engine) compileSource(s Source) (compiled, error) {
	return e.compile(s.Workflow, func(name string) (File, error) { return s.Files[name], nil })
}

// Load reads one of an agent's workflows, and checks all but its tools.
func (e *Engine) Load(agentName, name string) (Source, error) {
	s := Source{Workflow: name, Files: map[string]File{}}
	if err := e.Agents.Runnable(agentName); err != nil {
		return s, err
	}
	_, err := e.compile(name, func(name string) (_ File, err error) {
		s.Files[name], err = ReadFile(e.Memory, agentName, "workflows", name)
		return s.Files[name], err
	})
	return s, err
}

// Check returns an error unless a workflow could start now with an input, which may be nil.
func (e *Engine) Check(ctx context.Context, s Source, input jsontext.Value) error {
	all, err := e.compileSource(s)
	if err == nil {
		err = e.checkTools(ctx, all)
	}
	if err == nil {
		err = all.checkNames(s.Workflow, input)
	}
	if err == nil {
		_, err = all.inputs(s.Workflow, input)
	}
	return err
}

// checkNames looks for a misspelt name in a workflow's input, and in those that its steps write out for others.
func (all compiled) checkNames(name string, input jsontext.Value) error {
	given, _ := expression.Decode(input) // inputs says what is wrong with it
	if err := all[name].inputs.checkNames(given); err != nil {
		return problem.New(problem.Invalid, "the input does not fit %s: %w", name, err)
	}
	for _, caller := range slices.Sorted(maps.Keys(all)) {
		for _, s := range all[caller].all {
			if s.kind != runStep {
				continue
			}
			if err := all[s.target].inputs.checkNames(s.input); err != nil {
				return s.targetNode.errorf("with does not fit %s: %v", s.target, err)
			}
		}
	}
	return nil
}

func (all compiled) inputs(name string, input jsontext.Value) (jsontext.Value, error) {
	if input == nil {
		input = jsontext.Value("{}")
	}
	if input.Kind() != '{' {
		return nil, problem.New(problem.Invalid, `the input of %s must be a JSON object, such as {"name": "value"}`, name)
	}
	input, err := all[name].inputs.fit(input)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the input does not fit %s: %w", name, err)
	}
	return input, nil
}

func (e *Engine) checkTools(ctx context.Context, all compiled) error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, s := range all[name].all {
			if s.kind != callStep {
				continue
			}
			if _, err := e.Actions.Effect(ctx, s.target); err != nil {
				return s.targetNode.errorf("%v", err)
			}
			if s.check == nil {
				continue
			}
			if effect, err := e.Actions.Effect(ctx, s.check.tool); err != nil {
				return s.check.node.errorf("%v", err)
			} else if effect != tool.Read {
				return s.check.node.errorf("a check only reads, and %s does more", s.check.tool)
			}
		}
	}
	return nil
}

// Workflow is one in a listing.
type Workflow struct {
	// ID is AGENT.NAME.
	ID          string         `json:"id"`
	Agent       string         `json:"agent"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Inputs      jsontext.Value `json:"inputs,omitzero"`
	// Problem says why it cannot run.
	Problem string `json:"problem,omitzero"`
}

// Workflows returns every agent's, each checked.
func (e *Engine) Workflows(ctx context.Context) (found []Workflow, err error) {
	agents, err := e.Agents.Names()
	for _, agentName := range agents {
		names, unread := Files(e.Memory, agentName, "workflows")
		err = errors.Join(err, unread)
		for _, name := range names {
			w := Workflow{ID: agentName + "." + name, Agent: agentName, Name: name}
			all, wrong := e.compile(name, func(name string) (File, error) { return ReadFile(e.Memory, agentName, "workflows", name) })
			if wrong == nil {
				w.Description, w.Inputs, wrong = all[name].description, all[name].inputs.raw, cmp.Or(e.checkTools(ctx, all), all.checkNames(name, nil))
			}
			if wrong != nil {
				w.Problem = wrong.Error()
			}
			found = append(found, w)
		}
	}
	return found, err
}

// Find takes AGENT.NAME, or a NAME that only one agent has, and returns both.
// has says whether an agent has one of that name, and kind is what it names.
func Find(agents *agent.Agents, kind, given string, has func(agentName, name string) bool) (agentName, name string, err error) {
	all, err := agents.Names()
	if err != nil {
		return "", "", err
	}
	name = given
	if only, rest, qualified := strings.Cut(given, "."); qualified {
		all, name = slices.DeleteFunc(all, func(a string) bool { return a != only }), rest
	}
	switch all = slices.DeleteFunc(all, func(a string) bool { return id.CheckName("", name) != nil || !has(a, name) }); len(all) {
	case 0:
		return "", "", problem.New(problem.NotFound, "there is no %s named %.70q; `satchel %[1]s list` shows them", kind, given)
	case 1:
		return all[0], name, nil
	}
	return "", "", problem.New(problem.Invalid, "%s each have a %s named %s; say which, as in %s.%[3]s", strings.Join(all, " and "), kind, name, all[0])
}

// Named loads the workflow that the owner means by a name.
func (e *Engine) Named(given string) (agentName string, _ Source, err error) {
	agentName, name, err := Find(e.Agents, "workflow", given, func(agentName, name string) bool {
		_, err := ReadFile(e.Memory, agentName, "workflows", name)
		return !problem.Is(err, problem.NotFound)
	})
	if err != nil {
		return "", Source{}, err
	}
	s, err := e.Load(agentName, name)
	return agentName, s, err
}

// CheckFile returns the first mistake in a workflow's own text, leaving aside the tools and workflows that it names.
func CheckFile(f File) error {
	_, err := parse(f.Path, f.Text)
	return err
}
