package compat

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

var release = flag.String("release", "", "write testdata anew from the checkout in this `folder`")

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
	present := openCheckout(t, repo.Path())
	var released checkout
	if *release != "" {
		released = openCheckout(t, *release)
	}
	for name, list := range lists {
		t.Run(name, func(t *testing.T) {
			file := name + ".txt"
			if *release != "" {
				sorted := slices.Compact(slices.Sorted(slices.Values(list(t, released))))
				writeFiles(t, "testdata", map[string]string{file: strings.Join(sorted, "\n") + "\n"})
			}
			got := list(t, present)
			for want := range strings.SplitSeq(strings.TrimSpace(readFile(t, "testdata", file)), "\n") {
				if !slices.Contains(got, want) {
					t.Errorf("%q was released, and is gone", want)
				}
			}
		})
	}
}
