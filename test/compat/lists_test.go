package compat

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/watcher/event"
)

// lists maps each file of testdata to the function that finds those names.
var lists = map[string]func(*testing.T, build) []string{
	"commands":     func(t *testing.T, b build) []string { return commandsAndFlags(t, b, nil) },
	"config-keys":  func(t *testing.T, b build) []string { return configKeys(t, b, nil) },
	"event-types":  eventTypes,
	"event-fields": func(*testing.T, build) []string { return jsonFields(reflect.TypeFor[event.Event](), "") },
	"metrics":      literalsLike(`^jobherald_\w+$`),
	"routes":       literalsLike(`^GET /`),
	"annotations":  annotations,
	"chart-values": chartValues,
}

// build is the binary, and what its source spells.
type build struct {
	binary string
	// literals has the string literals of each of this module's packages in the binary.
	literals [][]string
}

func newBuild(t *testing.T) build {
	b := build{binary: filepath.Join(t.TempDir(), "jobherald")}
	goIn(t, repo.Path(), "build", "-o", b.binary, "./cmd/jobherald")
	listing := goIn(t, repo.Path(), "list", "-deps", "-json=ImportPath,Dir,GoFiles", "./cmd/jobherald")
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		var pkg listedPackage
		must(t, decoder.Decode(&pkg))
		if strings.HasPrefix(pkg.ImportPath, module+"/") {
			b.literals = append(b.literals, stringLiterals(t, pkg))
		}
	}
	return b
}

// listedPackage is an entry of "go list -json".
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
}

var (
	commandInHelp = regexp.MustCompile(`(?m)^  (\w+) `)
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)(?: (\w+(?:\|\w+)+))?`)
)

func commandsAndFlags(t *testing.T, b build, command []string) []string {
	help, err := child.Output(t.Context(), nil, b.binary, append(command, "--help")...)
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
		names = append(names, commandsAndFlags(t, b, append(slices.Clip(command), match[1]))...)
	}
	return names
}

// noSuchName is too unlike any real name for a "did you mean", so the refusal lists the right ones.
const noSuchName = "zzzzzzzzzzzzzzzzzzzzzzzz"

// listedInRefusal runs check on a config, and returns the names that follow intro in its error.
func (b build) listedInRefusal(t *testing.T, config, intro string) []string {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"config.yaml": config})
	_, err := child.Output(t.Context(), nil, b.binary, "check", "--config", filepath.Join(dir, "config.yaml"))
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
func configKeys(t *testing.T, b build, path []string) (keys []string) {
	config := "{" + noSuchName + ": 1}"
	for i, key := range slices.Backward(path) {
		if i == 0 && key == "sinks" { // any other list may be given as its one item
			config = "[" + config + "]"
		}
		config = "{" + key + ": " + config + "}"
	}
	for _, key := range b.listedInRefusal(t, config, "the keys here are") {
		inner := append(slices.Clip(path), key)
		keys = append(append(keys, strings.Join(inner, ".")), configKeys(t, b, inner)...)
	}
	return keys
}

// eventTypes are those that a sink's events may name.
func eventTypes(t *testing.T, b build) []string {
	return b.listedInRefusal(t, "sinks: [{name: a, console: {}, events: ["+noSuchName+"]}]", "the types are")
}

func jsonFields(t reflect.Type, prefix string) (names []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return jsonFields(t.Elem(), prefix)
	case reflect.Struct:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case name == "" && field.Anonymous:
				names = append(names, jsonFields(field.Type, prefix)...)
			case name != "" && name != "-":
				names = append(append(names, prefix+name), jsonFields(field.Type, prefix+name+".")...)
			}
		}
	}
	return names
}

// literalsLike finds names in the source, for those that only a running leader would show.
func literalsLike(pattern string) func(*testing.T, build) []string {
	wanted := regexp.MustCompile(pattern)
	return func(_ *testing.T, b build) []string {
		return slices.DeleteFunc(slices.Concat(b.literals...), func(name string) bool { return !wanted.MatchString(name) })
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
func annotations(t *testing.T, b build) []string {
	const prefix = "jobherald/"
	var docs strings.Builder
	must(t, filepath.WalkDir(repo.Path("docs"), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".md" {
			docs.WriteString(readFile(t, path))
		}
		return err
	}))
	names := literalsLike(`^jobherald/[a-z-]+$`)(t, b)
	for _, literals := range b.literals {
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
func chartValues(t *testing.T, _ build) []string {
	var root schema
	must(t, json.Unmarshal([]byte(readFile(t, repo.Path("deploy", "helm", "jobherald", "values.schema.json"))), &root))
	return root.paths("")
}

type schema struct{ Properties map[string]schema }

func (s schema) paths(prefix string) (paths []string) {
	for key, inner := range s.Properties {
		paths = append(append(paths, prefix+key), inner.paths(prefix+key+".")...)
	}
	return paths
}
