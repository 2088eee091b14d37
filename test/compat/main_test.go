package compat

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

const module = "github.com/jobherald/jobherald"

var update = flag.Bool("update", false, "write the lists in testdata anew, as for a release")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

func goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := child.Output(t.Context(), nil, "go", append([]string{"-C", dir}, args...)...)
	must(t, err)
	return output
}

func TestReleasedNamesAreStillThere(t *testing.T) {
	build := newBuild(t)
	for name, list := range lists {
		t.Run(name, func(t *testing.T) {
			file, present := name+".txt", list(t, build)
			if *update {
				slices.Sort(present)
				writeFiles(t, "testdata", map[string]string{file: strings.Join(slices.Compact(present), "\n") + "\n"})
			}
			for released := range strings.SplitSeq(strings.TrimSpace(readFile(t, "testdata", file)), "\n") {
				if !slices.Contains(present, released) {
					t.Errorf("%q was released, and is gone", released)
				}
			}
		})
	}
}

// Inside this module the example could import an internal package, which a user's copy cannot.
func TestTheExampleSinkWorksInAModuleOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"main.go":     readFile(t, repo.Path("sinks", "example", "main.go")),
		"go.mod":      readFile(t, repo.Path("go.mod")), // with the same versions, nothing need be downloaded
		"go.sum":      readFile(t, repo.Path("go.sum")),
		"config.yaml": fmt.Sprintf("sinks: [{name: archive, files: {directory: %q}}]", dir),
	})
	goIn(t, dir, "mod", "edit", "-module=example.com/own", "-require="+module+"@v0.0.0", "-replace="+module+"="+repo.Path())
	goIn(t, dir, "run", ".", "check", "--config", "config.yaml", "--send")

	events, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	if len(events) != 1 || !strings.Contains(readFile(t, events[0]), "check.test") {
		t.Errorf("the sink wrote %v, want one file with the test event", events)
	}
}
