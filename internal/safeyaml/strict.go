// Package safeyaml reads YAML that people write: within bounds, and without guessing.
package safeyaml

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/satchel/satchel/internal/plain"
)

// Decode reads a YAML file that a person wrote, and returns its tree, or nil if
// it is empty. It makes none of the guesses by which YAML would change its
// meaning in silence: a model 4.10 into 4.1, a limit of 500.000 into 500, or a
// second document into nothing.
func Decode(text string, into any, comments yaml.CommentMap) (ast.Node, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	tokens, err := Tokenize(text)
	if err != nil {
		return nil, err
	}
	for _, t := range tokens {
		switch t.Type {
		case token.FloatType, token.IntegerType, token.OctetIntegerType, token.HexIntegerType, token.BinaryIntegerType:
			t.Type = token.StringType
		case token.TagType: // the library drops it from text, and panics where a list is wanted
			return nil, &yaml.SyntaxError{Token: t, Message: "YAML takes this for a tag, and none is read here; put quotation marks around text that starts with !"}
		}
	}
	file, err := parser.Parse(tokens, parser.ParseComments)
	if err != nil {
		return nil, cmp.Or(Pasted(text), err)
	}
	var body ast.Node
	for _, d := range file.Docs {
		switch {
		case d.Body == nil || d.Body.Type() == ast.CommentType || d.Body.Type() == ast.DirectiveType:
		case body != nil:
			return nil, errors.New("a line of --- makes more than one document of it")
		default:
			body = d.Body
		}
	}
	if body == nil {
		return nil, nil
	}
	if err := checkAliases(body); err != nil {
		return nil, err
	}
	return body, yaml.NodeToValue(body, into, yaml.Strict(), yaml.CommentToMap(comments), yaml.CustomUnmarshaler(func(n *int, text []byte) error { return count(n, text, tokens) }))
}

// Pasted returns what copying from a web page or a chat has left in YAML that cannot be parsed, or nil.
func Pasted(text string) error {
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return errors.New("it has lines of ``` around it, as a Markdown code block does")
	}
	if before, _, found := strings.Cut(text, "\u00a0"); found {
		return fmt.Errorf("line %d has a no-break space, as text from a web page may, where YAML needs a plain one", 1+strings.Count(before, "\n"))
	}
	return nil
}

// count reads a number. All of them here count something, and a 0 could mean none or no limit.
func count(n *int, text []byte, tokens token.Tokens) (err error) {
	value, _, _ := strings.Cut(string(text), "#")
	value = strings.Trim(value, "\"' \t\n")
	if *n, err = strconv.Atoi(strings.ReplaceAll(value, "_", "")); err != nil || *n < 1 {
		err = fmt.Errorf("%q must be a whole number above 0, in digits alone, such as 32000", plain.Brief(value, 16))
		if i := slices.IndexFunc(tokens, func(t *token.Token) bool { return t.Value == value }); i >= 0 { // the library does not say where it is
			err = &yaml.SyntaxError{Token: tokens[i], Message: err.Error()}
		}
	}
	return err
}
