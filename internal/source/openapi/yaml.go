package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	// The parser of goccy/go-yaml takes time with the square of a mapping's size.
	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/tool"
)

// maxMarks bounds the characters that can start a value. The parser keeps a few hundred bytes for each.
const maxMarks = 2_000_000

var (
	errTooDeep = fmt.Errorf("it is nested more than %d levels deep", tool.MaxNesting)
	errAliases = fmt.Errorf("its aliases stand for more than %d MiB", 2*MaxDescription>>20)
)

func decodeYAML(data []byte) (root object, err error) {
	marks := 0
	for _, mark := range []string{",", ":", "- ", "-\n", "-\r", "?", "[", "{"} {
		marks += bytes.Count(data, []byte(mark))
	}
	if marks > maxMarks {
		return nil, fmt.Errorf("it has more than %d values; give it as JSON", maxMarks)
	}
	// The parser refuses this directive, though it reads the same syntax.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.Replace(data, []byte("%YAML 1.2"), nil, 1)))
	c := &converter{anchors: map[*yaml.Node]anchor{}}
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "max depth"):
			return nil, errTooDeep
		case err != nil:
			return nil, fmt.Errorf("%w; check the quotes, and that the spaces are plain ones and not tabs", err)
		}
		value, err := c.value(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if o, ok := value.(object); ok && root != nil {
			return nil, errors.New("it holds more than one document")
		} else if ok {
			root = o
		}
	}
}

// converter turns YAML's nodes into values. An alias shares its anchor's
// value, and counts for all that it stands for.
type converter struct {
	anchors map[*yaml.Node]anchor
	size    int
}

type anchor struct {
	value any
	size  int
}

func (c *converter) value(node *yaml.Node, depth int) (value any, err error) {
	if depth > tool.MaxNesting {
		return nil, errTooDeep
	}
	before := c.size
	c.size += 1 + len(node.Value)
	switch node.Kind {
	case yaml.MappingNode:
		value, err = c.mapping(node.Content, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = c.value(node.Content[i], depth+1)
		}
		value = list
	case yaml.AliasNode:
		a, ok := c.anchors[node.Alias]
		if !ok {
			return nil, fmt.Errorf("line %d: *%s is inside what it stands for; use $ref", node.Line, node.Value)
		}
		value, c.size = a.value, c.size+a.size
	default:
		value = scalarOf(node)
	}
	if c.size > 2*MaxDescription {
		return nil, errAliases
	}
	if node.Anchor != "" {
		c.anchors[node] = anchor{value, c.size - before}
	}
	return value, err
}

func (c *converter) mapping(keysAndValues []*yaml.Node, depth int) (object, error) {
	out := make(object, len(keysAndValues)/2)
	for i := 0; i < len(keysAndValues); i += 2 {
		key, err := c.value(keysAndValues[i], depth+1)
		if err != nil {
			return nil, err
		}
		value, err := c.value(keysAndValues[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keysAndValues[i].Tag != "!!merge" {
			out[scalar(key)] = value
			continue
		}
		merged, isList := value.([]any)
		if !isList {
			merged = []any{value}
		}
		for _, m := range merged {
			members, _ := m.(object)
			if c.size += len(members) * bytesPerNode; c.size > 2*MaxDescription { // these are copied, not shared
				return nil, errAliases
			}
			for name, member := range members {
				if _, own := out[name]; !own {
					out[name] = member
				}
			}
		}
	}
	return out, nil
}

// scalarOf keeps as text what JSON has no other form for, such as a date or the postcode 01234.
func scalarOf(node *yaml.Node) any {
	switch text := node.Value; node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(text, "true")
	case "!!int", "!!float":
		number, err := strconv.ParseFloat(text, 64)
		if err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) && (len(text) == 1 || text[0] != '0' || text[1] == '.') {
			return yamlNumber{text, number}
		}
	}
	return node.Value
}

// yamlNumber is a number as it was written, since `1.0` or `1.10` may be meant as text.
type yamlNumber struct {
	text  string
	value float64
}

// MarshalJSON implements json.Marshaler.
func (n yamlNumber) MarshalJSON() ([]byte, error) { return json.Marshal(n.value) }
