// Package expression evaluates the owner's CEL expressions: over a call, the
// conditions of rules and the amounts of money; and the formulas of workflows.
package expression

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxCost bounds an evaluation, whose arguments a model chose.
const maxCost = 1_000_000

// Expression is a compiled expression over args, a call's arguments, and
// terms, those of an operation.
type Expression struct{ program cel.Program }

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("args", cel.DynType), cel.Variable("terms", cel.DynType), cel.CrossTypeNumericComparisons(true))
})

// Compile checks an expression.
func Compile(text string) (*Expression, error) {
	_, program, err := compile(environment, text)
	if err != nil {
		return nil, err
	}
	return &Expression{program}, nil
}

func compile(environment func() (*cel.Env, error), text string) (*cel.Ast, cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, nil, err
	}
	tree, issues := env.Parse(text)
	if issues.Err() == nil {
		untypeVariables(tree.NativeRep())
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, nil, fmt.Errorf("the expression is wrong at column %d: %s", first.Location.Column()+1, first.Message)
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost), cel.CostTracking(untyped{}), cel.CustomDecoratorV2(guard(env)))
	return tree, program, err
}

// Value evaluates it. With no terms, an expression that uses them fails.
func (e *Expression) Value(args, terms jsontext.Value) (any, error) {
	variables := map[string]any{}
	for name, raw := range map[string]jsontext.Value{"args": args, "terms": terms} {
		var value any
		if json.Unmarshal(raw, &value) == nil {
			variables[name] = value
		}
	}
	result, _, err := e.program.Eval(variables)
	if err != nil {
		return nil, err
	}
	if object, err := result.ConvertToNative(reflect.TypeFor[map[string]any]()); err == nil {
		return object, nil
	}
	return result.Value(), nil
}

// Holds evaluates a condition.
func (e *Expression) Holds(args jsontext.Value) (bool, error) {
	value, err := e.Value(args, nil)
	holds, isBool := value.(bool)
	if err == nil && !isBool {
		err = errors.New("it gives neither true nor false")
	}
	return holds, err
}
