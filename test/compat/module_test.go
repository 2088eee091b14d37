package compat

import (
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

// module is a Go module's packages, with their types as the compiler saw them.
type module struct {
	path     string
	packages []listedPackage
	importer types.Importer
}

// listedPackage is an entry of "go list -json".
type listedPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles                       []string
}

func loadModule(t *testing.T, dir string, patterns ...string) module {
	t.Helper()
	m := module{path: strings.TrimSpace(goIn(t, dir, "list", "-m"))}
	listing := goIn(t, dir, append([]string{"list", "-export", "-deps", "-json=ImportPath,Name,Dir,Export,GoFiles"}, patterns...)...)
	exportFiles := map[string]string{}
	for decoder := json.NewDecoder(strings.NewReader(listing)); decoder.More(); {
		var listed listedPackage
		must(t, decoder.Decode(&listed))
		exportFiles[listed.ImportPath] = listed.Export
		if m.owns(listed.ImportPath) {
			m.packages = append(m.packages, listed)
		}
	}
	slices.SortFunc(m.packages, func(a, b listedPackage) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	m.importer = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles[path]) })
	return m
}

func (m module) owns(importPath string) bool { return strings.HasPrefix(importPath, m.path+"/") }

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

func (m module) scope(t *testing.T, importPath string) *types.Scope {
	t.Helper()
	pkg, err := m.importer.Import(importPath)
	must(t, err)
	return pkg.Scope()
}
