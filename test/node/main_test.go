//go:build node

// Package node tests the real binary against real containers. Run it with `make test-node`.
package node

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/test/internal/sandbox"
)

var (
	// shared serves every test, so each keeps to its own namespaces.
	shared *cluster.Cluster
	binary string
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	code, err := sandbox.Run(prepare, func(ctx context.Context, dir string) (code int, err error) {
		binary = filepath.Join(dir, "jobherald")
		shared, err = cluster.StartWithNode(ctx, progress)
		if err != nil {
			return 0, err
		}
		defer shared.Stop()
		return m.Run(), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// prepare does all that may need the network.
func prepare(ctx context.Context, dir string) error {
	if err := cluster.FetchNodePrograms(ctx, progress); err != nil {
		return err
	}
	if _, err := binaries.Helm(ctx, progress); err != nil {
		return err
	}
	// The Dockerfile asks for every module.
	if _, err := child.Output(ctx, nil, "go", "-C", repo.Path(), "mod", "download"); err != nil {
		return err
	}
	_, err := daemon.Install(ctx, dir, "./cmd/jobherald")
	return err
}

func progress(step string) { fmt.Println(step) }
