package expression

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// Formula is a compiled expression of a workflow.
type Formula struct {
	// Uses has each mention of a variable, with the members that follow it: steps.a.output is [steps a output].
	Uses [][]string

	program cel.Program
}

func variables() []string {
	return []string{"inputs", "steps", "trigger", "item", "index", "event", "result", "now"}
}

var formulas = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Lists(), ext.Math(),
		cel.Function("parseJSON", cel.Overload("parse_json", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(func(text ref.Val) ref.Val {
			value, err := Decode([]byte(text.(types.String)))
			if err != nil {
				return types.NewErr("parseJSON: %v", err)
			}
			return types.DefaultTypeAdapter.NativeToValue(value)
		}))),
	}
	for _, name := range variables() {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// CompileFormula checks a formula.
func CompileFormula(text string) (*Formula, error) {
	tree, program, err := compile(formulas, strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	f := &Formula{program: program}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if slices.Contains(variables(), e.AsIdent()) && !bound(e) {
			f.Uses = append(f.Uses, append([]string{e.AsIdent()}, members(e)...))
		}
	}
	return f, nil
}

// bound reports whether a name is a macro's own variable, as in list.map(item, item.id).
func bound(name ast.NavigableExpr) bool {
	for child := name; ; {
		parent, ok := child.Parent()
		if !ok {
			return false
		}
		if c := parent.AsComprehension(); parent.Kind() == ast.ComprehensionKind && c.IterVar() == name.AsIdent() && c.IterRange().ID() != child.ID() {
			return true
		}
		child = parent
	}
}

func members(e ast.NavigableExpr) []string {
	parent, ok := e.Parent()
	if ok && parent.Kind() == ast.SelectKind {
		return append([]string{parent.AsSelect().FieldName()}, members(parent)...)
	}
	if ok && parent.Kind() == ast.CallKind && slices.Contains([]string{operators.Index, operators.OptSelect}, parent.AsCall().FunctionName()) {
		if name, ok := parent.AsCall().Args()[1].AsLiteral().(types.String); ok {
			return append([]string{string(name)}, members(parent)...)
		}
	}
	return nil
}

// Value evaluates it, and returns what JSON can hold.
func (f *Formula) Value(variables map[string]any) (any, error) {
	result, _, err := f.program.Eval(variables)
	if err != nil && strings.HasPrefix(err.Error(), "no such overload") {
		return nil, fmt.Errorf("%w: its values are of kinds that do not go together; double(x), int(x) and string(x) convert them", err)
	}
	if err != nil && strings.Contains(err.Error(), "cost limit exceeded") {
		return nil, fmt.Errorf("it is over the limit of %d million units of cost; do the work in several steps", maxCost/1_000_000)
	}
	if err != nil {
		return nil, err
	}
	room := maxValues
	return native(result, &room)
}
