package binaries

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestTheVariableTakesAMinorOrAFullVersion(t *testing.T) {
	for value, want := range map[string]string{"": "1.34.3", "1.29": "1.29.4", "1.30": "1.30.3", "v1.33": "1.33.4", "1.31.0": "1.31.0", "v1.35.12": "1.35.12"} {
		t.Setenv(KubernetesVariable, value)
		if got, err := Kubernetes(); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", value, got, err, want)
		}
	}
}

func TestABadVersionIsRefusedBeforeAnythingIsFetched(t *testing.T) {
	f := fetcher{t.TempDir(), releaseServer(t, "").URL, func(step string) { t.Error(step) }}
	for _, value := range []string{"1.3", "1", "v", "1.99", "29", "latest", "1.29.", "1.29.x", "1.29.04", " 1.29", "1.29.4/.."} {
		t.Setenv(KubernetesVariable, value)
		_, err := f.kubernetes(t.Context())
		if want := KubernetesVariable + " is " + strconv.Quote(value) + "; it must be a minor version from 1.29 to 1.34"; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestProgramsOnPathAreUsedOnlyIfEachHasTheVersionAskedFor(t *testing.T) {
	f := fetcher{t.TempDir(), releaseServer(t, "").URL, func(string) {}}
	onPath, fetched := os.Getenv("PATH"), filepath.Join(f.cache, "kubernetes-1.32.3")
	t.Setenv(KubernetesVariable, "1.32")
	for _, c := range []struct{ server, manager, want string }{
		{"1.32.3", "1.32.3", onPath},
		{"1.34.3", "1.34.3", fetched},
		{"1.32.30", "1.32.30", fetched},
		{"1.32.3", "1.33.4", fetched},
	} {
		for name, version := range map[string]string{apiServer: c.server, controllerManager: c.manager} {
			if err := os.WriteFile(filepath.Join(onPath, name), []byte("#!/bin/sh\necho Kubernetes v"+version), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := f.kubernetes(t.Context()); got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
