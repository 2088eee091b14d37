package compat

import (
	"bytes"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// flatten writes a module's exported API as one Go package without imports, in which watcher.Options is Watcher_Options.
//
// apidiff compares one package at a time, and takes a type that has moved behind an alias for a different one.
// Within one package it follows the alias, and compares fields and methods. The text also serves as the
// record of a release that people can read, and that no change of compiler outdates.
func flatten(t *testing.T, m module) string {
	t.Helper()
	f := flattener{t: t, module: m, declarations: map[string]string{}}
	for _, listed := range m.packages {
		if listed.Name == "main" || isInternal(listed.ImportPath) {
			continue
		}
		scope := m.scope(t, listed.ImportPath)
		for _, name := range scope.Names() {
			if object := scope.Lookup(name); object.Exported() {
				f.declare(object)
			}
		}
	}
	text := bytes.NewBufferString("package api\n")
	for _, name := range slices.Sorted(maps.Keys(f.declarations)) {
		fmt.Fprintf(text, "\n%s\n", f.declarations[name])
	}
	formatted, err := format.Source(text.Bytes())
	must(t, err)
	return string(formatted)
}

type flattener struct {
	t            *testing.T
	module       module
	declarations map[string]string
}

var notInAName = regexp.MustCompile(`\W`)

// flatName is exported if a program can spell the object's name, and that name must therefore stay.
func (f flattener) flatName(object types.Object) string {
	path := object.Pkg().Path()
	name := notInAName.ReplaceAllString(strings.TrimPrefix(path, f.module.path+"/"), "_") + "_" + object.Name()
	switch {
	case !f.module.owns(path):
		return "External_" + name
	case isInternal(path) || !object.Exported():
		return name
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

// declare adds the object, and the types that it mentions, and returns its flat name.
func (f flattener) declare(object types.Object) string {
	name := f.flatName(object)
	if _, seen := f.declarations[name]; seen {
		return name
	}
	f.declarations[name] = "" // a type may mention itself
	var text string
	switch object := object.(type) {
	case *types.Const:
		typeName := f.spell(object.Type())
		if strings.HasPrefix(typeName, "untyped ") {
			typeName = ""
		}
		text = fmt.Sprintf("const %s %s = %s", name, typeName, object.Val().ExactString())
	case *types.Var:
		text = fmt.Sprintf("var %s %s", name, f.spell(object.Type()))
	case *types.Func:
		text = fmt.Sprintf("func %s%s { panic(0) }", name, f.signature(object))
	case *types.TypeName:
		text = f.typeDeclaration(name, object)
	}
	f.declarations[name] = text
	return name
}

func (f flattener) typeDeclaration(name string, object *types.TypeName) string {
	named, isNamed := object.Type().(*types.Named)
	if !isNamed {
		return fmt.Sprintf("type %s = %s", name, f.spell(types.Unalias(object.Type())))
	}
	head := name + f.typeParameters(named.TypeParams())
	if !f.module.owns(object.Pkg().Path()) {
		return fmt.Sprintf("type %s %s", head, standIn(named))
	}
	var body string
	switch underlying := named.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+f.signature(method))
		}
		return fmt.Sprintf("type %s interface {\n%s\n}", head, strings.Join(methods, "\n"))
	case *types.Struct:
		body = fmt.Sprintf("struct {\n%s}", f.fields(named))
	default:
		body = f.spell(underlying)
	}
	return fmt.Sprintf("type %s %s\n%s", head, body, f.methods(name, named))
}

// standIn keeps what matters of another module's type besides its name: whether it can be compared, or be a constant.
func standIn(named *types.Named) string {
	if basic, isBasic := named.Underlying().(*types.Basic); isBasic {
		return basic.Name()
	}
	if types.Comparable(named) {
		return "struct{}"
	}
	return "[]struct{}"
}

// fields lists the exported ones. An embedded field's flat name would differ from its own, so what it promotes is written out.
func (f flattener) fields(named *types.Named) string {
	var text strings.Builder
	seen := map[*types.Var]bool{}
	var add func(types.Type)
	add = func(t types.Type) {
		if pointer, isPointer := t.Underlying().(*types.Pointer); isPointer {
			t = pointer.Elem()
		}
		fields, isStruct := t.Underlying().(*types.Struct)
		if !isStruct {
			return
		}
		for field := range fields.Fields() {
			if seen[field] {
				continue
			}
			seen[field] = true
			selected, _, _ := types.LookupFieldOrMethod(named, true, nil, field.Name())
			if field.Exported() && selected == field {
				fmt.Fprintf(&text, "%s %s\n", field.Name(), f.spell(field.Type()))
			}
			if field.Embedded() {
				add(field.Type())
			}
		}
	}
	add(named)
	if !types.Comparable(named) {
		text.WriteString("_ func() // cannot be compared\n")
	}
	return text.String()
}

func (f flattener) methods(name string, named *types.Named) string {
	if named.TypeParams().Len() > 0 {
		f.t.Fatalf("%s is generic, which this check cannot describe yet", named)
	}
	var text strings.Builder
	ofValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		receiver := name
		if ofValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		fmt.Fprintf(&text, "func (%s) %s%s { panic(0) }\n", receiver, method.Name(), f.signature(method))
	}
	return text.String()
}

func (f flattener) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var parameters []string
	for parameter := range list.TypeParams() {
		parameters = append(parameters, parameter.String()+" any")
	}
	return "[" + strings.Join(parameters, ", ") + "]"
}

func (f flattener) signature(function types.Object) string {
	return strings.TrimPrefix(f.spell(function.Type()), "func")
}

var qualifiedName = regexp.MustCompile(`«([^»]+)»\.(\w+)`)

// spell writes a type with flat names.
func (f flattener) spell(t types.Type) string {
	scopes := map[string]*types.Scope{}
	text := types.TypeString(t, func(pkg *types.Package) string {
		scopes[pkg.Path()] = pkg.Scope()
		return "«" + pkg.Path() + "»"
	})
	return qualifiedName.ReplaceAllStringFunc(text, func(match string) string {
		parts := qualifiedName.FindStringSubmatch(match)
		return f.declare(scopes[parts[1]].Lookup(parts[2]))
	})
}
