// Package harness runs the real binary on a real control plane, for every tier of end-to-end tests.
// A package calls [Main] from its TestMain, and a test starts with [New].
package harness

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
)

// The control plane and the binaries are made on first use, so a run of one test pays only for what it needs.
var (
	binaryDir  string
	stopShared = func() {}

	startShared = sync.OnceValues(func() (*cluster.Cluster, error) {
		c, err := cluster.Start(context.Background(), func(step string) { fmt.Println(step) })
		if err == nil {
			stopShared = c.Stop
		}
		return c, err
	})
	buildBinary = sync.OnceValues(func() (string, error) {
		return daemon.Install(context.Background(), binaryDir, "./cmd/jobherald")
	})
	buildBinaryWithoutRace = sync.OnceValues(func() (string, error) {
		dir := filepath.Join(binaryDir, "without-race")
		if err := os.Mkdir(dir, 0o700); err != nil {
			return "", err
		}
		return daemon.InstallForLoad(context.Background(), dir)
	})
)

// Main runs a package's tests, and then stops the control plane that they shared.
func Main(m *testing.M) {
	klog.SetLogger(logr.Discard())
	// By default a program with the race detector sleeps for a second before it exits.
	err := os.Setenv("GORACE", cmp.Or(os.Getenv("GORACE"), "atexit_sleep_ms=0"))
	if err != nil {
		log.Fatal(err)
	}
	binaryDir, err = os.MkdirTemp("", "jobherald-binaries-")
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	stopShared()
	_ = os.RemoveAll(binaryDir)
}

// SharedCluster is the control plane of the whole package. A test keeps to its own namespaces there.
func SharedCluster(t *testing.T) *cluster.Cluster { return valueOf(t, startShared) }

// Binary is the path of jobherald. It has the race detector if the tests have.
func Binary(t *testing.T) string { return valueOf(t, buildBinary) }

// BinaryWithoutRace is for tests under load, which would otherwise measure the race detector.
func BinaryWithoutRace(t *testing.T) string { return valueOf(t, buildBinaryWithoutRace) }

func valueOf[T any](t *testing.T, get func() (T, error)) T {
	t.Helper()
	if binaryDir == "" {
		t.Fatal("this package's TestMain must call harness.Main")
	}
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}
