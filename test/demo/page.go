package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/fetch"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/samples"
)

const jobEvery = 15 * time.Second

// awaitPage returns the page's address once it shows both the real Jobs and the samples.
func awaitPage(ctx context.Context, d *daemon.Daemon, db historydb.DB) (string, error) {
	address, err := d.AwaitPage(ctx)
	if err != nil {
		return "", err
	}
	if err := reportSamples(ctx, db); err != nil {
		return "", err
	}
	return address, d.Until(ctx, "the page to show the Jobs", func() error {
		page, err := fetch.Text(ctx, address)
		if err != nil {
			return err
		}
		hasBoth := strings.Contains(page, "/series/default/export") && strings.Contains(page, "cluster="+samples.Cluster)
		return await.That(hasBoth, "it answers without them")
	})
}

// reportSamples stands in for the daemon that the samples' cluster does not have. The page would say that its data has stopped.
func reportSamples(ctx context.Context, db historydb.DB) error {
	return historydb.Report(ctx, db, samples.Cluster, time.Now())
}

// keepRunningJobs gives the page something to update, until ctx ends. Every fifth Job fails.
func keepRunningJobs(ctx context.Context, c *cluster.Cluster, d *daemon.Daemon, db historydb.DB) error {
	for run := 1; ; run++ {
		exitCode := "0"
		if run%5 == 0 {
			exitCode = "1"
		}
		job := jobs.Real(namespace, fmt.Sprint("sync-", run), exitCode, jobs.Annotated("jobherald/series", "sync"), jobs.TTLZero)
		if _, err := c.BatchV1().Jobs(namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
			return err
		}
		if err := reportSamples(ctx, db); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.Exited():
			return fmt.Errorf("jobherald has exited:\n%s", d.Stderr.Tail())
		case <-time.After(jobEvery):
		}
	}
}
