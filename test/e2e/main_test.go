// Package e2e tests the real binary on a real control plane.
package e2e

import (
	"context"
	"os"
	"testing"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/suite"
)

var (
	// shared serves the tests that keep to their own namespaces and leave the API server alone.
	shared *cluster.Cluster
	// binary has the race detector if the tests have, and loadBinary never.
	binary, loadBinary string
)

func TestMain(m *testing.M) {
	suite.Main(m, func(c *cluster.Cluster, built string) error {
		shared, binary = c, built
		dir, err := os.MkdirTemp(shared.Dir, "load")
		if err == nil {
			loadBinary, err = daemon.InstallForLoad(context.Background(), dir)
		}
		return err
	})
}
