package main

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

// mendAndShowPages acknowledges one alert, and runs a Job that has failed once more, so that its alert closes.
func mendAndShowPages(ctx context.Context, c *cluster.Cluster, d *daemon.Daemon, site page, pager *pagerdutyapi.Server) error {
	progress("Acknowledging the alert of the Job backup through the API")
	if err := site.acknowledge(ctx, d, "backup"); err != nil {
		return err
	}
	progress("Running the Job migrate again, and this time it succeeds")
	client := c.BatchV1().Jobs(namespace)
	if err := client.Delete(ctx, "migrate", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		return err
	}
	if _, err := client.Create(ctx, jobs.Real(namespace, "migrate", "0"), metav1.CreateOptions{}); err != nil {
		return err
	}
	err := d.Until(ctx, "the alert to close", func() error {
		isClosed := slices.ContainsFunc(pager.Events(), func(e pagerdutyapi.Event) bool { return e.Action == "resolve" })
		return await.That(isClosed && len(pager.Acknowledged()) > 0, "these are open: %v", pager.Open())
	})
	if err != nil {
		return err
	}
	fmt.Println("\nThe pager was told only of trouble, of who has taken it, and of its end:")
	for _, e := range pager.Events() {
		fmt.Printf("  %-11s  %-26s  %s\n", e.Action, e.DedupKey, e.Payload.Summary)
	}
	fmt.Println()
	return nil
}
