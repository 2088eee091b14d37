package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxFieldCost is what Kubernetes allows one validation rule. Only the watch on that kind waits for it.
const maxFieldCost = 1_000_000

// Metadata is the labels and annotations that a schedule gives its runs.
type Metadata struct{ Labels, Annotations map[string]string }

// FieldValue is what a Field can give.
type FieldValue interface {
	bool | string | time.Time | []string | Metadata
}

// Field is a CEL expression that reads one fact from an object, which it calls self. The zero Field gives the zero value.
type Field[T FieldValue] struct {
	source  string
	program *fieldProgram
}

type fieldProgram struct {
	cel.Program
	output *cel.Type
}

var (
	fieldEnv = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(commonExprOptions(), cel.Variable("self", cel.DynType), cel.OptionalTypes(), ext.Strings(), ext.Bindings())...)
	})
	// fieldPrograms holds them by their source, so that a config which is loaded again equals the one before.
	fieldPrograms sync.Map
)

// UnmarshalText compiles the expression, and checks its type as far as that is known without an object.
func (f *Field[T]) UnmarshalText(text []byte) (err error) {
	*f = Field[T]{source: strings.TrimSpace(string(text))}
	if f.IsZero() {
		return nil
	}
	example := `self.status.message, or for plain text with two pairs of quotes, as in '"text"'`
	if _, isCondition := any(f).(*Field[bool]); isCondition {
		example = `self.status.phase == "Done"`
	}
	if f.program, err = compileField(f.source, example); err != nil {
		return err
	}
	wanted, fitting := expectationOf[T]()
	if slices.Contains(append(fitting, types.DynKind), f.program.output.Kind()) {
		return nil
	}
	return fmt.Errorf("must give %s, and is of type %s", wanted, f.program.output)
}

func compileField(source, example string) (*fieldProgram, error) {
	if known, found := fieldPrograms.Load(source); found {
		return known.(*fieldProgram), nil
	}
	env, err := fieldEnv()
	if err != nil {
		return nil, err
	}
	checked, err := compile(env, source, example)
	if err != nil {
		return nil, err
	}
	program, err := env.Program(checked, cel.CostLimit(maxFieldCost), cel.MemoryLimit(maxExprElements), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	known, _ := fieldPrograms.LoadOrStore(source, &fieldProgram{program, checked.OutputType()})
	return known.(*fieldProgram), nil
}

func expectationOf[T FieldValue]() (words string, fitting []types.Kind) {
	switch any(*new(T)).(type) {
	case bool:
		return "true or false", []types.Kind{types.BoolKind}
	case string:
		return "text or a number", []types.Kind{types.StringKind, types.IntKind}
	case time.Time:
		return "a time, such as 2030-01-31T09:00:00Z", []types.Kind{types.StringKind, types.TimestampKind}
	case []string:
		return "text or a list of texts", []types.Kind{types.StringKind, types.ListKind}
	}
	return "a map with labels and annotations", []types.Kind{types.MapKind}
}

// MarshalText gives the expression as it was written.
func (f Field[T]) MarshalText() ([]byte, error) { return []byte(f.source), nil }

// IsZero reports whether there is no expression.
func (f Field[T]) IsZero() bool { return f.source == "" }

// Of evaluates the expression. It gives the zero value if a field that it needs is absent, null or past the end of a list.
func (f Field[T]) Of(object *unstructured.Unstructured) (value T, err error) {
	if f.program == nil {
		return value, nil
	}
	result, _, err := f.program.Eval(map[string]any{"self": object.Object})
	switch {
	case err != nil && isAbsence(err), err == nil && (result == types.NullValue || result == types.String("")):
		return value, nil
	case err != nil && strings.HasPrefix(err.Error(), "no such overload"):
		return value, fmt.Errorf("a field has another type than the expression needs, such as text for a number (%w)", err)
	case err != nil:
		return value, err
	case convert(result, &value) != nil:
		wanted, _ := expectationOf[T]()
		return *new(T), fmt.Errorf("it must give %s, and gave something else, of type %s", wanted, result.Type().TypeName())
	}
	return value, nil
}

// isAbsence goes by the words, because the library gives these errors no type.
func isAbsence(err error) bool {
	text := err.Error()
	return strings.HasPrefix(text, "no such key") || strings.HasPrefix(text, "index out of bounds") || strings.Contains(text, "got 'types.Null'")
}

func convert[T FieldValue](result ref.Val, target *T) error {
	switch target := any(target).(type) {
	case *string:
		if result.Type() == types.IntType {
			result = result.ConvertToType(types.StringType)
		}
	case *time.Time:
		if result.Type() == types.StringType {
			result = result.ConvertToType(types.TimestampType)
		}
	case *[]string:
		if text, isText := result.(types.String); isText {
			*target = []string{string(text)}
			return nil
		}
	case *Metadata:
		fields, err := native[map[string]any](result)
		labels, _, labelsErr := unstructured.NestedNullCoercingStringMap(fields, "labels")
		annotations, _, annotationsErr := unstructured.NestedNullCoercingStringMap(fields, "annotations")
		*target = Metadata{labels, annotations}
		return errors.Join(err, labelsErr, annotationsErr)
	}
	value, err := native[T](result)
	*target = value
	return err
}

func native[T FieldValue | map[string]any](result ref.Val) (T, error) {
	converted, err := result.ConvertToNative(reflect.TypeFor[T]())
	value, _ := converted.(T)
	return value, err
}
