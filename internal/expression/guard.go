package expression

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// CEL charges for a call once it has returned, which is too late for one that takes all memory or an hour.
const (
	// maxWork bounds one call, in bytes. An item of a list counts as itemBytes.
	maxWork   = 64 << 20
	itemBytes = 8
	// stepsPerUnit lets all of maxCost make 256 MB of text, or compare as many items.
	stepsPerUnit = 256
)

// workOf returns how to tell the work of a function from its arguments; nil if it is no more than their size.
func workOf(function string) func(args []ref.Val) float64 {
	switch function {
	case operators.Add:
		return func(args []ref.Val) float64 { return length(args[0]) + length(args[1]) }
	case operators.Equals, operators.NotEquals, operators.In:
		return func(args []ref.Val) float64 { return compared(function, args) }
	case overloads.Matches:
		return func(args []ref.Val) float64 { return length(args[0]) * length(args[1]) }
	case "distinct":
		return func(args []ref.Val) float64 { return length(args[0]) * length(args[0]) / itemBytes }
	case "hasAll", "hasAny", "hasExactly", "hasOnly", "indexOf", "lastIndexOf":
		return func(args []ref.Val) float64 { return length(args[0]) * length(args[1]) / itemBytes }
	case "flatten":
		return func(args []ref.Val) float64 { return spread(args[0], maxWork) }
	case "format":
		return func(args []ref.Val) float64 { return weight(args[1], maxWork) }
	case "join":
		return func(args []ref.Val) float64 {
			if len(args) == 1 {
				return weight(args[0], maxWork)
			}
			return weight(args[0], maxWork) + length(args[0])/itemBytes*length(args[1])
		}
	case "replace":
		return func(args []ref.Val) float64 {
			text, _ := args[0].(types.String)
			old, _ := args[1].(types.String)
			count := strings.Count(string(text), string(old))
			if most, ok := args[len(args)-1].(types.Int); ok && most >= 0 {
				count = min(count, int(most))
			}
			return float64(count) * length(args[2])
		}
	}
	return nil
}

// compared is how much of lists and maps a comparison may have to walk. One that holds another twice doubles that, at no cost.
func compared(function string, args []ref.Val) float64 {
	if _, ok := args[0].(traits.Iterable); !ok {
		return 0
	}
	other, ok := args[1].(traits.Sizer)
	if !ok || function != operators.In && other.Size() != args[0].(traits.Sizer).Size() {
		return 0
	}
	return weight(args[1], maxWork)
}

// length is the size of a text, or of a list without what is in its items.
func length(v ref.Val) float64 {
	switch v := v.(type) {
	case types.String:
		return float64(len(v))
	case types.Bytes:
		return float64(len(v))
	case traits.Lister:
		return itemBytes * float64(v.Size().(types.Int))
	}
	return 0
}

// weight is the size of a value with all that is in it. It stops counting past most.
func weight(v ref.Val, most float64) float64 {
	container, ok := v.(traits.Iterable)
	if !ok {
		return length(v)
	}
	var sum float64
	for items := container.Iterator(); sum <= most && items.HasNext() == types.True; {
		item := items.Next()
		if sum += itemBytes + weight(item, most-sum); v.Type() == types.MapType {
			sum += weight(v.(traits.Mapper).Get(item), most-sum)
		}
	}
	return sum
}

// spread is the length of a list, and of the lists in it. It stops counting past most.
func spread(v ref.Val, most float64) float64 {
	list, ok := v.(traits.Lister)
	if !ok {
		return 0
	}
	sum := length(list)
	for items := list.Iterator(); sum <= most && items.HasNext() == types.True; {
		sum += spread(items.Next(), most-sum)
	}
	return sum
}

// guard ends an evaluation before a call that would do more than maxWork.
func guard(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := step.(interpreter.InterpretableCall)
		if !ok || workOf(call.Function()) == nil {
			return step, nil
		}
		named, err := binding(env, call.Function())
		if err != nil {
			return nil, err
		}
		work := workOf(call.Function())
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			switch {
			case named.OperandTrait != 0 && !args[0].Type().HasTrait(named.OperandTrait):
				return types.NewErr("no such overload: %s", call.Function())
			case work(args) > maxWork: // Eval recovers it, as it does the library's own
				panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "operation cancelled: actual cost limit exceeded"})
			case len(args) == 1 && named.Unary != nil:
				return named.Unary(args[0])
			case len(args) == 2 && named.Binary != nil:
				return named.Binary(args[0], args[1])
			}
			return named.Function(args...)
		}), nil
	}
}

// binding returns what carries out a function.
func binding(env *cel.Env, function string) (*functions.Overload, error) {
	if function == operators.Equals || function == operators.NotEquals { // the interpreter does these itself
		return &functions.Overload{Binary: func(a, b ref.Val) ref.Val {
			return types.Bool((types.Equal(a, b) == types.True) == (function == operators.Equals))
		}}, nil
	}
	bindings, err := env.Functions()[function].Bindings()
	if err != nil {
		return nil, err
	}
	// The one that has the function's own name picks among the others.
	return bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == function })], nil
}

// untyped charges for a + of texts, and for an in, where the types were not known beforehand. CEL counts
// each as one unit, however long the text or the list. Nor does it count what is inside the items that it compares.
type untyped struct{}

// CallCost implements interpreter.ActualCostEstimator.
func (untyped) CallCost(function, overload string, args []ref.Val, result ref.Val) *uint64 {
	if function == operators.Equals || function == operators.NotEquals || function == operators.In {
		if walked := compared(function, args); walked > 0 {
			return new(1 + uint64(walked)/stepsPerUnit)
		}
	}
	switch _, isList := result.(traits.Lister); {
	case overload == "" && function == operators.Add && !isList:
		return new(1 + uint64(length(result))/stepsPerUnit)
	case overload == "" && function == operators.In:
		return new(1 + uint64(length(args[1]))/itemBytes/stepsPerUnit)
	}
	return nil
}

// untypeVariables hides from the checker the types of macros' variables, as those of all
// others are. It writes types out, and each .map(x, {x: x}) would double the last.
func untypeVariables(tree *ast.AST) {
	build, id := ast.NewExprFactory(), ast.MaxID(tree)
	dyn := func(e ast.Expr) ast.Expr {
		id++
		return build.NewCall(id, overloads.TypeConvertDyn, e)
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		c := e.AsComprehension()
		start := c.AccuInit()
		if c.AccuVar() != build.AccuIdentName() { // optMap keeps its variable there
			start = dyn(start)
		}
		e.SetKindCase(build.NewComprehension(e.ID(), dyn(c.IterRange()), c.IterVar(), c.AccuVar(), start, c.LoopCondition(), c.LoopStep(), c.Result()))
	}))
}
