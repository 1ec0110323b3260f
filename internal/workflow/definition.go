package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/tool"
)

// The kinds of step. Each is the key that a step of that kind has.
const (
	callStep     = "call"
	askStep      = "ask"
	questionStep = "question"
	waitStep     = "wait"
	eventStep    = "event"
	branchStep   = "branch"
	eachStep     = "each"
	runStep      = "run"
	valueStep    = "value"
	finishStep   = "finish"
	failStep     = "fail"
)

// keysOf gives the keys that go with each kind, besides those of any step.
func keysOf(kind string) (keys []string, isKind bool) {
	keys, isKind = map[string][]string{
		callStep: {"with", "retry", "check"}, askStep: {"output", "retry"}, questionStep: {"form", "timeout"}, waitStep: nil,
		eventStep: {"match", "timeout"}, branchStep: nil, eachStep: {"steps", "at_once"}, runStep: {"with"}, valueStep: nil, finishStep: nil, failStep: nil,
	}[kind]
	return keys, isKind
}

const (
	maxSteps   = 1000 // in one file
	maxAtOnce  = 64
	maxRetries = 10
)

// definition is a workflow, checked and compiled.
type definition struct {
	description string
	inputs      schema
	block       *block
	// all is every step, however deep.
	all []*step
}

// block is steps that can name each other, and those of the blocks around them.
type block struct {
	// written is in the file's order. In order, each step comes after those that it waits for.
	written, order []*step
	named          map[string]*step
	// within is the step that holds it, or nil.
	within *step
}

type step struct {
	name, kind string
	node       Node
	block      *block
	// target is the tool, workflow or source of events that it names, at targetNode.
	target     string
	targetNode Node

	// when, input and match are trees with templates in them, or nil.
	when, input, match any
	form               schema
	check              *check
	cases              []branchCase
	body               *block
	atOnce, retries    int
	pause, timeout     time.Duration
	// tolerated says that the run goes on if it fails.
	tolerated bool

	mentions []mention
	// after is the steps of its block that it waits for. It is skipped with any of needs.
	after, needs []*step
	// reads is the steps, of any block, that its formulas name.
	reads []*step
}

// mention is a variable that a step's formula uses, or a step that it needs.
type mention struct {
	path []string
	node Node
	// extra is the variable that is there for this formula alone.
	extra    string
	explicit bool
}

// check is a read that tells whether a call of unknown outcome took effect.
type check struct {
	tool                 string
	node                 Node
	input, done, notDone any
}

type branchCase struct {
	when any
	body *block
}

func parse(name, text string) (*definition, error) {
	root := ReadYAML(name, text)
	field := root.Fields("description", "inputs", "steps")
	d := &definition{description: field("description").Text(), inputs: readSchema(field("inputs"), true)}
	if d.block = d.readBlock(root, field("steps"), nil); root.Err() == nil {
		d.link()
	}
	return d, root.Err()
}

func (d *definition) readBlock(parent, steps Node, within *step) *block {
	b := &block{named: map[string]*step{}, within: within}
	if steps.Given() && steps.yaml.Kind == yaml.SequenceNode {
		steps.Failf("each step needs a name in place of its dash, as in `steps: {first: {call: TOOL}}`")
	}
	for key, value := range steps.pairs {
		s := &step{name: key.Text(), node: key, block: b}
		if !nameable(s.name) {
			key.Failf("%.70q cannot name a step: use letters, digits and _, starting with a letter", s.name)
		}
		if d.all = append(d.all, s); len(d.all) > maxSteps {
			key.Failf("a workflow has at most %d steps", maxSteps)
			break
		}
		b.written, b.named[s.name] = append(b.written, s), s
		d.readStep(s, value)
	}
	if len(b.written) == 0 {
		parent.Failf("it needs steps")
	}
	return b
}

// nameable reports whether a formula could name a step so.
func nameable(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return name != "" && len(name) <= tool.MaxName && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == "" &&
		!slices.Contains([]string{"true", "false", "null", "in"}, name)
}

func (d *definition) readStep(s *step, n Node) {
	keys := []string{"needs", "if", "on_error", "description"}
	for key := range n.pairs {
		if more, isKind := keysOf(key.Text()); isKind && s.kind != "" {
			key.Failf("the step %s has both %s and %s; make two steps of it", s.name, s.kind, key.Text())
		} else if isKind {
			s.kind, keys = key.Text(), slices.Concat([]string{key.Text()}, more, keys)
		}
	}
	if s.kind == "" {
		s.node.Failf("the step %s needs one of call, ask, question, wait, event, branch, each, run, value, finish and fail", s.name)
	}
	field := n.Fields(keys...)
	for _, need := range field("needs").items() {
		s.mentions = append(s.mentions, mention{path: []string{"steps", need.Text()}, node: need, explicit: true})
	}
	s.when, s.tolerated = s.formula(field("if"), ""), field("on_error").Choice("fail", "continue") == "continue"
	s.timeout, s.pause = readDuration(field("timeout")), time.Second
	if retry := field("retry"); retry.Given() && retry.yaml.Kind == yaml.MappingNode {
		field := retry.Fields("times", "after")
		s.retries, s.pause = field("times").count(1, maxRetries), cmp.Or(readDuration(field("after")), s.pause)
	} else {
		s.retries = retry.count(0, maxRetries)
	}

	switch own := field(s.kind); s.kind {
	case callStep, runStep:
		s.target, s.targetNode, s.input = own.Text(), own, s.arguments(field("with"))
		if c := field("check"); c.Given() {
			field := c.Fields("call", "with", "done", "not_done")
			s.check = &check{tool: field("call").Text(), node: c, input: s.arguments(field("with")), done: s.formula(field("done"), "result"), notDone: s.formula(field("not_done"), "result")}
			if s.check.done == nil {
				c.Failf("a check needs done, a condition over result that holds if the call took effect")
			}
		}
	case askStep, questionStep, failStep, waitStep:
		if strings.TrimSpace(own.Text()) == "" {
			own.Failf("%s needs text", s.kind)
		}
		if s.input, s.form = s.text(own), readSchema(field("output"), false); field("form").Given() {
			s.form = readSchema(field("form"), true)
		}
		if text, literal := s.input.(string); literal && s.kind == waitStep {
			if _, err := parseWait(text, time.Time{}); err != nil {
				own.Failf("%v", err)
			}
		}
	case eventStep:
		s.target, s.match = own.Text(), s.formula(field("match"), "event")
		if kind, name, _ := strings.Cut(s.target, ":"); kind != "webhook" && kind != "company" || id.CheckName("", name) != nil {
			own.Failf("event needs webhook:NAME or company:NAME")
		}
	case branchStep:
		for _, item := range own.items() {
			field := item.Fields("if", "steps")
			if len(s.cases) > 0 && s.cases[len(s.cases)-1].when == nil {
				item.Failf("this case is never reached, since the one before it has no if")
			}
			s.cases = append(s.cases, branchCase{when: s.formula(field("if"), ""), body: d.readBlock(item, field("steps"), s)})
		}
	case eachStep:
		if s.atOnce = field("at_once").count(1, maxAtOnce); own.yaml.Kind == yaml.SequenceNode {
			s.input = own.tree(s.text)
		} else {
			s.input = s.formula(own, "")
		}
		s.body = d.readBlock(s.node, field("steps"), s)
	case valueStep, finishStep:
		s.input = own.tree(s.text)
	}
}

func (s *step) arguments(n Node) any {
	if !n.Given() || n.yaml.ShortTag() == "!!null" {
		return map[string]any{}
	}
	tree := n.tree(s.text)
	if t, isTemplate := tree.(*template); n.yaml.Kind != yaml.MappingNode && (!isTemplate || !t.whole()) {
		n.Failf("with needs names and values, or one formula that gives them")
	}
	object, _ := tree.(map[string]any)
	if t, _ := object["url"].(*template); t != nil && s.kind == callStep && !t.asURL() {
		n.Failf("%v", errHost)
	}
	return tree
}

// text returns a string as itself, or as a template if it has formulas.
func (s *step) text(n Node) any {
	if text := n.Text(); !strings.Contains(text, opening) {
		for _, name := range []string{"inputs.", "steps.", "trigger.", "item"} {
			if strings.Contains(text, "{{ "+name) || strings.Contains(text, "{{"+name) || strings.Contains(text, "${"+name) {
				n.Failf("a formula is written ${{ like.this }}")
			}
		}
		return text
	}
	return s.template(n, n.Text(), "")
}

// formula reads a value that is always a formula, and so needs no ${{ }} around it.
func (s *step) formula(n Node, extra string) any {
	if !n.Given() {
		return nil
	}
	text := strings.TrimSpace(n.Text())
	if !strings.HasPrefix(text, opening) {
		text = opening + text + " " + closing
	}
	t := s.template(n, text, extra)
	if t != nil && !t.whole() {
		n.Failf("it needs one formula here, and nothing beside it")
	}
	return t
}

func (s *step) template(n Node, text, extra string) *template {
	t, err := parseTemplate(text)
	if err != nil {
		n.Failf("%v", err)
		return nil
	}
	for _, f := range t.formulas {
		for _, path := range f.Uses {
			s.mentions = append(s.mentions, mention{path: path, node: n, extra: extra})
		}
	}
	return t
}
