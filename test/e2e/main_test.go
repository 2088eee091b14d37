// Package e2e tests the real binary on a real control plane.
package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
)

var (
	// shared serves the tests that keep to their own namespaces and leave the API server alone.
	shared *cluster.Cluster
	// binary has the race detector if the tests have, and loadBinary never.
	binary, loadBinary string
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	code, err := run(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	ctx := context.Background()
	if shared, err = cluster.Start(ctx, func(step string) { fmt.Println(step) }); err != nil {
		return 0, err
	}
	defer shared.Stop()
	if binary, err = daemon.Install(ctx, shared.Dir, "./cmd/jobherald"); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp(shared.Dir, "load")
	if err != nil {
		return 0, err
	}
	if loadBinary, err = daemon.InstallForLoad(ctx, dir); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
