package definition

import (
	"fmt"
	"path/filepath"

	"github.com/goccy/go-yaml/ast"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// At is a place in company.yaml: the names of fields, and positions in lists.
type At []any

// In returns a place below this one.
func (a At) In(steps ...any) At { return append(a[:len(a):len(a)], steps...) }

// Errorf returns a mistake at a place, or at the nearest above it that the file has.
func (d *Definition) Errorf(at At, format string, args ...any) error {
	line, _ := d.find(at)
	return d.atLine(line, fmt.Sprintf(format, args...))
}

func (d *Definition) atLine(line int, text string) error {
	return problem.New(problem.NotConfigured, "%s:%d: %s", filepath.Join(d.shown, File), line, plain.Line(text))
}

// blank reports whether the file has a field, and nothing in it.
func (d *Definition) blank(at At) bool {
	_, node := d.find(at)
	list, isList := node.(*ast.SequenceNode)
	return node != nil && node.Type() == ast.NullType || isList && len(list.Values) == 0
}

// find returns the line of a place, and its value, which is nil if the file lacks it.
func (d *Definition) find(at At) (line int, node ast.Node) {
	line, node = 1, d.tree
	for _, step := range at {
		if anchor, ok := node.(*ast.AnchorNode); ok {
			node = anchor.Value
		}
		var next, named ast.Node
		switch parent := node.(type) {
		case ast.MapNode:
			for pairs := parent.MapRange(); pairs.Next(); {
				if pairs.Key().GetToken().Value == step {
					named, next = pairs.Key(), pairs.Value()
				}
			}
		case *ast.SequenceNode:
			if i, ok := step.(int); ok && i < len(parent.Values) {
				named, next = parent.Values[i], parent.Values[i]
			}
		}
		if named == nil {
			return line, nil
		}
		line, node = named.GetToken().Position.Line, next
	}
	return line, node
}
