package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// decode reads JSON or YAML into the values that JSON has.
func decode(data []byte) (object, error) {
	if len(data) > MaxDescription {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxDescription>>20)
	}
	data = memory.Text(data)
	switch start := bytes.TrimSpace(data); {
	case len(start) == 0:
		return nil, errors.New("it is empty")
	case start[0] == '<':
		return nil, errors.New("it is a web page or XML, not JSON or YAML; use the address of the raw description")
	case start[0] == '{':
		return decodeJSON(data)
	}
	root, err := decodeYAML(string(data))
	if err != nil {
		return nil, fmt.Errorf("its YAML cannot be read: %s", plain.Brief(yaml.FormatError(err, false, false), maxReport))
	}
	return root, nil
}

func decodeJSON(data []byte) (root object, err error) {
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err = tool.CheckNesting(data, lenient); err == nil {
		err = json.Unmarshal(data, &root, lenient)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("its JSON cannot be read, at line %d: %w", line, syntax.Err)
	}
	return root, err
}

func decodeYAML(text string) (object, error) {
	tokens := lexer.Tokenize(strings.ReplaceAll(text, "\r\n", "\n"))
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, err
	}
	var root object
	for _, doc := range file.Docs {
		value, err := (&converter{anchors: map[string]anchor{}}).value(doc.Body, 0)
		if err != nil {
			return nil, err
		}
		if o, ok := value.(object); ok && root != nil {
			return nil, errors.New("it holds more than one document")
		} else if ok {
			root = o
		}
	}
	return root, nil
}

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", tool.MaxNesting)

// checkNesting runs before the parser, whose work grows with the square of the depth.
func checkNesting(tokens token.Tokens) error {
	var columns []int // of the blocks that are open
	flow := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(flow-1, 0)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			column := t.Position.Column
			if t.Type == token.MappingValueType && t.Prev != nil {
				column = t.Prev.Position.Column
			}
			for flow == 0 && len(columns) > 0 && columns[len(columns)-1] >= column {
				columns = columns[:len(columns)-1]
			}
			if flow == 0 {
				columns = append(columns, column)
			}
		}
		if len(columns)+flow > tool.MaxNesting {
			return errTooDeep
		}
	}
	return nil
}

// converter turns YAML's syntax tree into values. An alias shares its anchor's
// value, and counts for all that it stands for.
type converter struct {
	anchors map[string]anchor
	size    int
}

type anchor struct {
	value any
	size  int
}

func (c *converter) value(node ast.Node, depth int) (any, error) {
	if c.size++; c.size > 2*MaxDescription {
		return nil, errAliases
	}
	if depth > 2*tool.MaxNesting { // an anchor or a tag is a level here
		return nil, errTooDeep
	}
	switch n := node.(type) {
	case *ast.MappingNode:
		return c.mapping(n.Values, depth)
	case *ast.MappingValueNode:
		return c.mapping([]*ast.MappingValueNode{n}, depth)
	case *ast.MappingKeyNode:
		return c.value(n.Value, depth+1)
	case *ast.SequenceNode:
		list := make([]any, len(n.Values))
		for i, item := range n.Values {
			var err error
			if list[i], err = c.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	case *ast.AnchorNode:
		before := c.size
		value, err := c.value(n.Value, depth+1)
		c.anchors[n.Name.GetToken().Value] = anchor{value, c.size - before}
		return value, err
	case *ast.AliasNode:
		name := n.Value.GetToken()
		a, ok := c.anchors[name.Value]
		if !ok {
			return nil, fmt.Errorf("line %d: *%s has no anchor that ends before it; put quotes around text that starts with *", name.Position.Line, name.Value)
		}
		if c.size += a.size; c.size > 2*MaxDescription {
			return nil, errAliases
		}
		return a.value, nil
	case *ast.TagNode:
		if s, ok := n.Value.(ast.ScalarNode); ok && n.Start.Value == "!!str" && s.Type() != ast.LiteralType && s.Type() != ast.AnchorType && s.Type() != ast.AliasType {
			return s.GetToken().Value, nil
		}
		return c.value(n.Value, depth+1)
	case *ast.LiteralNode:
		return c.value(n.Value, depth)
	case *ast.StringNode:
		c.size += len(n.Value)
		return n.Value, nil
	case *ast.BoolNode:
		return n.Value, nil
	case *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode:
		return numberOrText(n.GetToken().Value), nil
	}
	return nil, nil
}

var errAliases = fmt.Errorf("its aliases stand for more than %d MiB", 2*MaxDescription>>20)

// numberOrText keeps as text what JSON has no number for, such as the postcode 01234.
func numberOrText(text string) any {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) || len(text) > 1 && text[0] == '0' && text[1] != '.' {
		return text
	}
	return yamlNumber{text, number}
}

// yamlNumber is a number as it was written, since `1.0` or `1.10` may be meant as text.
type yamlNumber struct {
	text  string
	value float64
}

// MarshalJSON implements json.Marshaler.
func (n yamlNumber) MarshalJSON() ([]byte, error) { return json.Marshal(n.value) }

func (c *converter) mapping(entries []*ast.MappingValueNode, depth int) (any, error) {
	out := make(object, len(entries))
	for _, entry := range entries {
		key, err := c.value(entry.Key, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := c.value(entry.Value, depth+1)
		if err != nil {
			return nil, err
		}
		if !entry.Key.IsMergeKey() {
			out[scalar(key)] = value
			continue
		}
		merged, isList := value.([]any)
		if !isList {
			merged = []any{value}
		}
		for _, m := range merged {
			members, _ := m.(object)
			c.size += len(members) * bytesPerNode // these are copied, not shared
			for name, member := range members {
				if _, own := out[name]; !own {
					out[name] = member
				}
			}
		}
	}
	return out, nil
}

// scalar returns a string, number or boolean of the description as text, and anything else as "".
func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case yamlNumber:
		return value.text
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}
