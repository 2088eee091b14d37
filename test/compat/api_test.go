package compat

import (
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/repo"
)

// productPackages leave out test, which nothing is meant to import.
var productPackages = []string{"./cmd/...", "./config/...", "./sinks/...", "./watcher/..."}

// apidiff builds the pinned tool, and returns a function that lists the incompatible changes between two flattened APIs.
func apidiff(t *testing.T) func(t *testing.T, before, after string) string {
	program := strings.TrimSpace(goIn(t, repo.Path("test", "tools", "apidiff"), "tool", "-n", "apidiff"))
	return func(t *testing.T, before, after string) string {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{"go.mod": "module api\n\ngo 1.26\n", "before/api.go": before, "after/api.go": after})
		command := exec.CommandContext(t.Context(), program, "-incompatible", "api/before", "api/after")
		command.Dir = dir
		changes, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("apidiff: %v\n%s", err, changes)
		}
		return string(changes)
	}
}

func TestReleasedGoAPIIsStillThere(t *testing.T) {
	const file = "go-api.txt"
	if *release != "" {
		writeFiles(t, "testdata", map[string]string{file: flatten(t, loadModule(t, *release, productPackages...))})
	}
	changes := apidiff(t)(t, readFile(t, "testdata", file), flatten(t, loadModule(t, repo.Path(), productPackages...)))
	if changes != "" {
		t.Errorf("these changes break programs that are written against the release, which %s describes:\n%s", filepath.Join("testdata", file), changes)
	}
}

func TestATypeMayMoveBehindAnAliasOnlyWhole(t *testing.T) {
	const types = `import "time"
		type base struct{ ID string }
		type Hints struct { base; Until time.Duration }
		func (h Hints) IsZero() bool { return true }
		type Sink interface{ Send(Hints) error }`
	describe := func(t *testing.T, files map[string]string) string {
		dir := t.TempDir()
		all := map[string]string{"go.mod": "module example.com/m\n\ngo 1.26\n"}
		maps.Copy(all, files)
		writeFiles(t, dir, all)
		return flatten(t, loadModule(t, dir, "./..."))
	}
	compare := apidiff(t)
	before := describe(t, map[string]string{"front/front.go": "package front\n" + types})
	for name, c := range map[string]struct{ from, to, want string }{
		"whole":                  {},
		"with a new field":       {"ID string", "ID, Name string", ""},
		"without a field":        {"Until time", "Later time", "Until: removed"},
		"without a promoted one": {"ID string", "", "ID: removed"},
		"with another type":      {"time.Duration", "time.Month", "Until: changed"},
		"without a method":       {"IsZero", "isZero", "IsZero: removed"},
		"with a pointer method":  {"(h Hints)", "(h *Hints)", "IsZero: removed"},
		"no longer comparable":   {"ID string", "ID string; more []int", "comparable"},
		"with a wider interface": {"Send(Hints) error", "Send(Hints) error; Close()", "Close: added"},
	} {
		t.Run(name, func(t *testing.T) {
			after := describe(t, map[string]string{
				"front/internal/back/back.go": "package back\n" + strings.Replace(types, c.from, c.to, 1),
				"front/front.go":              "package front\nimport \"example.com/m/front/internal/back\"\ntype Hints = back.Hints\ntype Sink = back.Sink",
			})
			changes := compare(t, before, after)
			if !strings.Contains(changes, c.want) || c.want == "" && changes != "" {
				t.Errorf("got %q, want %q", changes, c.want)
			}
		})
	}
}
