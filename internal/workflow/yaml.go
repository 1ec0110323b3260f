package workflow

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/safeyaml"
	"github.com/satchel/satchel/internal/tool"
)

// maxFile is the largest workflow or schedule.
const maxFile = 256 << 10

// Node is a part of a workflow's or a schedule's file. The file keeps the first
// mistake that is found in any part, so that reading it needs no check at each line.
type Node struct {
	yaml *yaml.Node // nil if the part is absent
	file *file
}

type file struct {
	name string
	err  error
	// bangs holds the line and column of each !. The parser does not tell of one that stands alone.
	bangs map[[2]int]bool
}

// ReadYAML parses the text of the file called name.
func ReadYAML(name, text string) Node {
	root := Node{file: &file{name: name, bangs: map[[2]int]bool{}}}
	if len(text) > maxFile {
		root.file.err = problem.New(problem.TooLarge, "%s is over the limit of %d KiB", name, maxFile>>10)
		return root
	}
	for i, line := range strings.Split(text, "\n") {
		for j, r := range []rune(line) {
			if r == '!' {
				root.file.bangs[[2]int{i + 1, j + 1}] = true
			}
		}
	}
	// The parser refuses this directive, though it reads the same syntax.
	for decoder := yaml.NewDecoder(strings.NewReader(strings.Replace(text, "%YAML 1.2", "", 1))); root.Err() == nil; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root.yaml == nil:
			root.Failf("it is empty")
		case errors.Is(err, io.EOF):
			root.inspect(0)
			return root
		case err != nil:
			root.file.err = problem.New(problem.Invalid, "%s, %s; %s", name, strings.NewReplacer("yaml: line", "near line", "yaml: ", "").Replace(err.Error()), hint(text))
		case document.Content[0].ShortTag() == "!!null":
		case root.yaml != nil:
			root.at(document.Content[0]).Failf("a line of --- makes more than one document of it")
		default:
			root.yaml = document.Content[0]
		}
	}
	return Node{file: root.file}
}

func hint(text string) string {
	if cause := safeyaml.Pasted(text); cause != nil {
		return cause.Error()
	}
	return `indent with spaces, and put "straight quotes" around text that has ${{ }}, a colon, a question mark or a leading *`
}

// inspect refuses what would make the file mean something else than it seems to.
func (n Node) inspect(depth int) {
	switch y := n.yaml; {
	case depth > tool.MaxNesting:
		n.Failf("it is nested more than %d levels deep", tool.MaxNesting)
		return
	case y.Kind == yaml.AliasNode:
		n.Failf("*%s is a YAML alias, which is not read here; write the value out", y.Value)
	case y.Kind == yaml.MappingNode:
		seen := map[string]bool{}
		for pair := range slices.Chunk(y.Content, 2) {
			if key := pair[0]; key.Kind != yaml.ScalarNode {
				n.at(key).Failf("a formula is written ${{ like.this }}")
			} else if seen[key.Value] {
				n.at(key).Failf("%q is there twice", key.Value)
			} else if strings.ContainsRune(key.Value, '\u00a0') {
				n.at(key).Failf("it has a no-break space, where YAML needs a plain one")
			}
			seen[pair[0].Value] = true
		}
	case n.file.bangs[[2]int{y.Line, y.Column}] && (y.Tag != "!!str" || y.Style&yaml.TaggedStyle == 0):
		n.Failf(`YAML drops a leading !; put "straight quotes" around the value`)
	case y.Style == 0 && len(y.LineComment) > 1 && y.LineComment[1] >= '0' && y.LineComment[1] <= '9':
		n.Failf(`YAML takes %.20s for a comment; put "straight quotes" around the text, or a space after the #`, y.LineComment)
	case y.Style == 0 && (strings.HasPrefix(y.Value, "“") || strings.HasPrefix(y.Value, "‘") || strings.HasPrefix(y.Value, "\u00a0")):
		n.Failf(`its value starts with a curly quote or a no-break space; use plain ones, or put "straight quotes" around it all`)
	}
	for _, child := range n.yaml.Content {
		n.at(child).inspect(depth + 1)
	}
}

func (n Node) at(y *yaml.Node) Node { return Node{yaml: y, file: n.file} }

// Given reports whether the file has this part.
func (n Node) Given() bool { return n.yaml != nil }

// Err returns the first mistake in the file.
func (n Node) Err() error { return n.file.err }

// Failf notes a mistake in this part.
func (n Node) Failf(format string, args ...any) {
	if n.file.err == nil {
		n.file.err = n.errorf(format, args...)
	}
}

func (n Node) errorf(format string, args ...any) error {
	where := n.file.name
	if n.Given() {
		where += ", line " + strconv.Itoa(n.yaml.Line)
	}
	return problem.New(problem.Invalid, "%s: %s", where, plain.Line(fmt.Sprintf(format, args...)))
}

// pairs yields a mapping's keys and values, in order.
func (n Node) pairs(yield func(key, value Node) bool) {
	if n.Given() && n.yaml.Kind != yaml.MappingNode && n.yaml.ShortTag() != "!!null" {
		n.Failf("it needs names with values here, as in name: value")
	} else if n.Given() {
		for pair := range slices.Chunk(n.yaml.Content, 2) {
			if !yield(n.at(pair[0]), n.at(pair[1])) {
				return
			}
		}
	}
}

// Fields refuses any key but those named, and returns a way to get each one's value.
func (n Node) Fields(names ...string) func(name string) Node {
	values := map[string]*yaml.Node{}
	for key, value := range n.pairs {
		if values[key.Text()] = value.yaml; !slices.Contains(names, key.Text()) {
			key.Failf("%.40q is not known here, where it can have: %s", key.Text(), strings.Join(names, ", "))
		}
	}
	return func(name string) Node { return n.at(values[name]) }
}

// items returns a list's items. A single value stands for a list of one.
func (n Node) items() (items []Node) {
	if n.Given() && n.yaml.Kind != yaml.SequenceNode {
		return []Node{n}
	} else if n.Given() {
		for _, item := range n.yaml.Content {
			items = append(items, n.at(item))
		}
	}
	return items
}

// Text returns a single value as it is written; "" if it is absent.
func (n Node) Text() string {
	if !n.Given() || n.yaml.ShortTag() == "!!null" {
		return ""
	}
	if n.yaml.Kind != yaml.ScalarNode {
		n.Failf(`it needs a single value here; put "straight quotes" around text that has a colon, or starts with a bracket`)
	}
	return n.yaml.Value
}

// Choice returns the one of the choices that is written, or the first if none is.
func (n Node) Choice(choices ...string) string {
	text := strings.ToLower(n.Text())
	if n.Given() && !slices.Contains(choices, text) {
		n.Failf("it needs %s here", strings.Join(choices, " or "))
	}
	if !n.Given() {
		return choices[0]
	}
	return text
}

func (n Node) count(fallback, most int) int {
	if !n.Given() {
		return fallback
	}
	count, err := strconv.Atoi(n.Text())
	if err != nil || count < 1 || count > most {
		n.Failf("it needs a whole number from 1 to %d here", most)
	}
	return count
}

// JSON returns the part as data, with no formulas; nil if it is absent.
func (n Node) JSON() jsontext.Value {
	if !n.Given() {
		return nil
	}
	raw, err := encode(n.tree(func(text Node) any { return text.Text() }))
	if err != nil {
		n.Failf("%v", err)
	}
	return raw
}

// tree returns the part as Go values, with whatever text makes of each string.
// What JSON has no other form for is text, such as a date or the postcode 01234.
func (n Node) tree(text func(Node) any) any {
	switch tag, value := n.yaml.ShortTag(), n.yaml.Value; {
	case n.yaml.Kind == yaml.MappingNode:
		object := map[string]any{}
		for key, member := range n.pairs {
			object[key.yaml.Value] = member.tree(text)
		}
		return object
	case n.yaml.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range n.items() {
			list = append(list, item.tree(text))
		}
		return list
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(value, "true")
	case (tag == "!!int" || tag == "!!float") && jsontext.Value(value).IsValid():
		return jsontext.Value(value) // every digit of it
	}
	return text(n)
}
