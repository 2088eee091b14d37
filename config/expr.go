package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxExprCost is in CEL's units, about one for each operation. The watcher waits while an expression runs.
	maxExprCost = 100_000
	// maxExprElements bounds one value. A list can be doubled at almost no cost, and an operation on it is paid for only afterwards.
	maxExprElements = 100_000
	// lookup has a name that no expression can spell.
	lookup = "@valueOrEmpty"
)

// Expr is a CEL expression about an event. The zero value holds for all.
type Expr struct {
	source  string
	program cel.Program
}

var textMap = cel.MapType(cel.StringType, cel.StringType)

// exprEnv is built when the first expression needs it.
var exprEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(commonExprOptions(),
		ext.NativeTypes(reflect.TypeFor[event.Event](), ext.ParseStructTag("json")),
		cel.Variable("event", cel.ObjectType("event.Event")),
		cel.Variable("data", cel.ObjectType("event.Data")),
		cel.Function(lookup, cel.Overload("value_or_empty", []*cel.Type{textMap, cel.StringType}, cel.StringType, cel.BinaryBinding(valueOrEmpty))),
	)...)
})

func commonExprOptions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
}

// compile names the first fault, and ends its error with the example.
func compile(env *cel.Env, source, example string) (*cel.Ast, error) {
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at column %d; write it like %s", strings.ReplaceAll(first.Message, "\n", " "), first.Location.Column()+1, example)
	}
	return checked, nil
}

// UnmarshalText compiles the expression and checks its types.
func (x *Expr) UnmarshalText(text []byte) error {
	*x = Expr{source: strings.TrimSpace(string(text))}
	if x.IsZero() {
		return nil
	}
	env, err := exprEnv()
	if err != nil {
		return err
	}
	checked, err := compile(env, x.source, "data.job.durationSeconds > 600")
	if err != nil {
		return err
	}
	if !checked.OutputType().IsExactType(cel.BoolType) {
		return fmt.Errorf("must be true or false, and is of type %s; compare it with something", checked.OutputType())
	}
	optimizer, err := cel.NewStaticOptimizer(absentKeysAreEmpty{})
	if err != nil {
		return err
	}
	checked, issues := optimizer.Optimize(env, checked)
	if issues.Err() != nil {
		return issues.Err()
	}
	x.program, err = env.Program(checked, cel.CostLimit(maxExprCost), cel.MemoryLimit(maxExprElements), cel.EvalOptions(cel.OptOptimize))
	return err
}

// MarshalText gives the expression as it was written.
func (x Expr) MarshalText() ([]byte, error) { return []byte(x.source), nil }

// IsZero reports whether there is no expression.
func (x Expr) IsZero() bool { return x.source == "" }

// Holds evaluates the expression. It fails at the cost limit, and on such faults as a division by zero.
func (x Expr) Holds(e *event.Event) (bool, error) {
	if x.program == nil {
		return true, nil
	}
	value, _, err := x.program.Eval(map[string]any{"event": e, "data": &e.Data})
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return bool(holds), nil
}

// absentKeysAreEmpty makes a label or annotation that a Job lacks read as "", where CEL would fail.
// has() and "in" still tell whether it is there.
type absentKeysAreEmpty struct{}

func (absentKeysAreEmpty) Optimize(ctx *cel.OptimizerContext, tree *ast.AST) *ast.AST {
	isTextMap := func(e ast.Expr) bool { return tree.GetType(e.ID()).IsExactType(textMap) }
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		field, call := e.AsSelect(), e.AsCall()
		readsField := e.Kind() == ast.SelectKind && !field.IsTestOnly()
		readsIndex := e.Kind() == ast.CallKind && call.FunctionName() == operators.Index
		switch {
		case readsField && isTextMap(field.Operand()):
			ctx.UpdateExpr(e, ctx.NewCall(lookup, field.Operand(), ctx.NewLiteral(types.String(field.FieldName()))))
		case readsIndex && isTextMap(call.Args()[0]):
			ctx.UpdateExpr(e, ctx.NewCall(lookup, call.Args()...))
		}
	}
	return tree
}

func valueOrEmpty(texts, key ref.Val) ref.Val {
	if mapper, ok := texts.(traits.Mapper); ok {
		if value, found := mapper.Find(key); found {
			return value
		}
	}
	return types.String("")
}
