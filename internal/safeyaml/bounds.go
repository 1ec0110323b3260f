package safeyaml

import (
	"fmt"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/satchel/satchel/internal/tool"
)

// The parser takes memory with the square of a file's depth, and time with the
// square of a mapping's size. It writes out all that an alias stands for, and for
// each value all the names that lead to it.
const (
	maxFile   = 1 << 20
	maxValues = 10_000
	maxNames  = 4096
)

// level is a mapping or a list that is open.
type level struct {
	// column is that of one in block style, and name the length of the name whose value is being read.
	column, name int
}

// Tokenize refuses YAML that would cost the parser far more than its size.
func Tokenize(text string) (token.Tokens, error) {
	if len(text) > maxFile {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxFile>>20)
	}
	var levels []level
	tokens, brackets, values := lexer.Tokenize(text), 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			levels, brackets = append(levels, level{}), brackets+1
		case token.SequenceEndType, token.MappingEndType:
			if brackets > 0 {
				levels, brackets = levels[:len(levels)-1], brackets-1
			}
		case token.CollectEntryType:
			values++
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			opened := levelAt(t)
			if values++; brackets == 0 {
				levels = append(slices.DeleteFunc(levels, func(open level) bool { return open.column >= opened.column }), opened)
			} else {
				levels[len(levels)-1] = opened
			}
			if names(levels) > maxNames {
				return nil, &yaml.SyntaxError{Token: t, Message: fmt.Sprintf("the names that lead to a value are over the limit of %d bytes", maxNames)}
			}
		}
		if len(levels) > tool.MaxNesting {
			return nil, &yaml.SyntaxError{Token: t, Message: fmt.Sprintf("it is nested deeper than the limit of %d", tool.MaxNesting)}
		}
		if values > maxValues {
			return nil, &yaml.SyntaxError{Token: t, Message: fmt.Sprintf("it is over the limit of %d values", maxValues)}
		}
	}
	return tokens, nil
}

// levelAt returns the level that a dash, a question mark or a colon opens.
func levelAt(t *token.Token) level {
	switch {
	case t.Type == token.MappingValueType && t.Prev != nil:
		return level{column: t.Prev.Position.Column, name: len(t.Prev.Value)}
	case t.Type == token.MappingKeyType:
		opened := level{column: t.Position.Column}
		for t = t.Next; t != nil && t.Type != token.MappingValueType && t.Type != token.MappingKeyType; t = t.Next {
			opened.name += len(t.Value)
		}
		return opened
	}
	return level{column: t.Position.Column}
}

func names(levels []level) (length int) {
	for _, l := range levels {
		length += l.name
	}
	return length
}

// aliases measures what a tree's aliases stand for.
type aliases struct {
	// sizes are in bytes, as are size, that of the tree so far, and added, the part of it that is aliases'.
	sizes       map[string]int
	size, added int
	err         error
}

func checkAliases(tree ast.Node) error {
	a := &aliases{sizes: map[string]int{}}
	ast.Walk(a, tree)
	return a.err
}

// Visit implements ast.Visitor.
func (a *aliases) Visit(node ast.Node) ast.Visitor {
	if a.err != nil || node == nil {
		return nil
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		name, before := node.Name.GetToken().Value, a.size
		delete(a.sizes, name)
		ast.Walk(a, node.Value)
		a.sizes[name] = a.size - before
	case *ast.AliasNode:
		size, known := a.sizes[node.Value.GetToken().Value]
		if a.size, a.added = a.size+size, a.added+size; !known {
			a.err = &yaml.SyntaxError{Token: node.Start, Message: "this alias names no value that ends before it; put quotation marks around text that starts with *"}
		} else if a.added > maxFile {
			a.err = &yaml.SyntaxError{Token: node.Start, Message: fmt.Sprintf("its aliases stand for more than the limit of %d MiB", maxFile>>20)}
		}
	default:
		if t := node.GetToken(); t != nil {
			a.size += 1 + len(t.Value)
		}
		return a
	}
	return nil
}
