package compat

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
)

// lists maps each file of testdata to the function that finds those names in a checkout.
var lists = map[string]func(*testing.T, checkout) []string{
	"commands":     func(t *testing.T, c checkout) []string { return commandsAndFlags(t, c, nil) },
	"config-keys":  func(t *testing.T, c checkout) []string { return configKeys(t, c, nil) },
	"event-types":  eventTypes,
	"event-fields": eventFields,
	"metrics":      literalsLike(`^jobherald_\w+$`),
	"routes":       literalsLike(`^GET /`),
	"annotations":  annotations,
	"chart-values": chartValues,
}

type checkout struct {
	dir, binary string
	// module has only the packages that are in the binary.
	module module
}

func openCheckout(t *testing.T, dir string) checkout {
	c := checkout{dir, filepath.Join(t.TempDir(), "jobherald"), loadModule(t, dir, "./cmd/jobherald")}
	goIn(t, dir, "build", "-o", c.binary, "./cmd/jobherald")
	return c
}

var (
	commandInHelp = regexp.MustCompile(`(?m)^  (\w+) `)
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)(?: (\w+(?:\|\w+)+))?`)
)

func commandsAndFlags(t *testing.T, c checkout, command []string) []string {
	help, err := child.Output(t.Context(), nil, c.binary, append(command, "--help")...)
	must(t, err)
	prefix := strings.Join(append([]string{"jobherald"}, command...), " ")
	names := []string{prefix}
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagInHelp.FindAllStringSubmatch(flags, -1) {
		shorthand, long, values := match[1], prefix+" "+match[2], match[3]
		names = append(names, long)
		if shorthand != "" {
			names = append(names, long+" as "+shorthand)
		}
		for value := range strings.FieldsFuncSeq(values, func(r rune) bool { return r == '|' }) {
			names = append(names, long+"="+value)
		}
	}
	_, subcommands, _ := strings.Cut(help, "\nAvailable Commands:\n")
	subcommands, _, _ = strings.Cut(subcommands, "\n\n")
	for _, match := range commandInHelp.FindAllStringSubmatch(subcommands, -1) {
		names = append(names, commandsAndFlags(t, c, append(slices.Clip(command), match[1]))...)
	}
	return names
}

// noSuchName is too unlike any real name for a "did you mean", so the refusal lists the right ones.
const noSuchName = "zzzzzzzzzzzzzzzzzzzzzzzz"

// listedInRefusal runs check on a config, and returns the names that follow intro in its error.
func (c checkout) listedInRefusal(t *testing.T, config, intro string) []string {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"config.yaml": config})
	_, err := child.Output(t.Context(), nil, c.binary, "check", "--config", filepath.Join(dir, "config.yaml"))
	if err == nil {
		return nil
	}
	match := regexp.MustCompile(noSuchName + `.*` + intro + ` (.*)`).FindStringSubmatch(err.Error())
	if match == nil {
		return nil
	}
	return strings.Split(match[1], ", ")
}

// configKeys asks the binary which keys it takes under path, and so on down.
func configKeys(t *testing.T, c checkout, path []string) (keys []string) {
	config := "{" + noSuchName + ": 1}"
	for i, key := range slices.Backward(path) {
		if i == 0 && key == "sinks" { // any other list may be given as its one item
			config = "[" + config + "]"
		}
		config = "{" + key + ": " + config + "}"
	}
	for _, key := range c.listedInRefusal(t, config, "the keys here are") {
		inner := append(slices.Clip(path), key)
		keys = append(append(keys, strings.Join(inner, ".")), configKeys(t, c, inner)...)
	}
	return keys
}

// eventTypes are those that a sink's events may name. The Go API has their values.
func eventTypes(t *testing.T, c checkout) []string {
	return c.listedInRefusal(t, "sinks: [{name: a, console: {}, events: ["+noSuchName+"]}]", "the types are")
}

func eventFields(t *testing.T, c checkout) []string {
	return jsonFields(c.module.scope(t, c.module.path+"/watcher/event").Lookup("Event").Type(), "")
}

func jsonFields(t types.Type, prefix string) (names []string) {
	switch t := t.Underlying().(type) {
	case interface{ Elem() types.Type }:
		return jsonFields(t.Elem(), prefix)
	case *types.Struct:
		for i := range t.NumFields() {
			name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
			field := t.Field(i)
			switch {
			case name == "" && field.Embedded():
				names = append(names, jsonFields(field.Type(), prefix)...)
			case name != "" && name != "-":
				names = append(append(names, prefix+name), jsonFields(field.Type(), prefix+name+".")...)
			}
		}
	}
	return names
}

// literalsLike finds names in the source, for those that only a running leader would show.
func literalsLike(pattern string) func(*testing.T, checkout) []string {
	return func(t *testing.T, c checkout) (names []string) {
		for _, pkg := range c.module.packages {
			names = append(names, stringLiterals(t, pkg)...)
		}
		wanted := regexp.MustCompile(pattern)
		return slices.DeleteFunc(names, func(name string) bool { return !wanted.MatchString(name) })
	}
}

func stringLiterals(t *testing.T, pkg listedPackage) (literals []string) {
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		must(t, err)
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, err := strconv.Unquote(literal.Value)
				must(t, err)
				literals = append(literals, text)
			}
		}
	}
	return literals
}

var annotationInDocs = regexp.MustCompile(`[^\w/]jobherald/([a-z-]+)`)

// annotations lists labels too. One counts if the source spells it whole, or if the docs do and one package spells both its prefix and its name.
func annotations(t *testing.T, c checkout) []string {
	const prefix = "jobherald/"
	var docs strings.Builder
	must(t, filepath.WalkDir(filepath.Join(c.dir, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".md" {
			docs.WriteString(readFile(t, path))
		}
		return err
	}))
	names := literalsLike(`^jobherald/[a-z-]+$`)(t, c)
	for _, pkg := range c.module.packages {
		literals := stringLiterals(t, pkg)
		if !slices.Contains(literals, prefix) {
			continue
		}
		for _, match := range annotationInDocs.FindAllStringSubmatch(docs.String(), -1) {
			if slices.Contains(literals, match[1]) {
				names = append(names, prefix+match[1])
			}
		}
	}
	return names
}

// chartValues reads the schema, since Helm refuses a value that is not in it.
func chartValues(t *testing.T, c checkout) []string {
	var root schema
	must(t, json.Unmarshal([]byte(readFile(t, c.dir, "deploy", "helm", "jobherald", "values.schema.json")), &root))
	return root.paths("")
}

type schema struct{ Properties map[string]schema }

func (s schema) paths(prefix string) (paths []string) {
	for key, inner := range s.Properties {
		paths = append(append(paths, prefix+key), inner.paths(prefix+key+".")...)
	}
	return paths
}
