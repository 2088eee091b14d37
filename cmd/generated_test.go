package cmd

import (
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write the generated files anew")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantCurrent fails unless the generated file holds want. With -update, it writes the file.
func wantCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(want), 0o600))
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date; run `make manifest`", path)
	}
}
