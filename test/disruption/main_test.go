// Package disruption holds the tests that need a control plane to themselves: they restart the API server,
// give it flags, or act on all namespaces. Run it with `make test-disruption`.
package disruption

import (
	"context"
	"errors"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// exclusive is held by the one test that has the package's control plane.
var exclusive sync.Mutex

// newExclusiveEnv waits for its turn on the package's control plane, which then has no Job or CronJob.
// A test that creates a cluster-wide object deletes it again.
func newExclusiveEnv(t *testing.T) *harness.Env {
	t.Helper()
	t.Parallel()
	exclusive.Lock()
	t.Cleanup(exclusive.Unlock)
	c := harness.SharedCluster(t)
	if err := reset(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	return harness.NewOn(t, c)
}

// newPrivateEnv starts another control plane. Use it only where that must be new, or have these flags.
func newPrivateEnv(t *testing.T, apiFlags ...string) *harness.Env {
	t.Helper()
	t.Parallel()
	c, err := cluster.Start(t.Context(), func(string) {}, apiFlags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return harness.NewOn(t, c)
}

// reset undoes what the previous test left.
func reset(ctx context.Context, c *cluster.Cluster) error {
	if err := c.Recover(ctx); err != nil {
		return err
	}
	batch, all := c.BatchV1(), metav1.ListOptions{}
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return await.Until(ctx, "earlier Jobs and CronJobs to go", func() error {
		cronJobs, cronJobsErr := batch.CronJobs(metav1.NamespaceAll).List(ctx, all)
		jobs, jobsErr := batch.Jobs(metav1.NamespaceAll).List(ctx, all)
		errs := []error{cronJobsErr, jobsErr}
		namespaces := map[string]bool{}
		for _, cronJob := range cronJobs.Items {
			namespaces[cronJob.Namespace] = true
		}
		for _, job := range jobs.Items {
			namespaces[job.Namespace] = true
		}
		for namespace := range namespaces {
			errs = append(errs, batch.CronJobs(namespace).DeleteCollection(ctx, background, all), batch.Jobs(namespace).DeleteCollection(ctx, background, all))
		}
		return errors.Join(append(errs, await.That(len(namespaces) == 0, "some are left in %v", namespaces))...)
	})
}

func restartAPIServer(e *harness.Env) {
	e.Helper()
	e.Cluster.StopAPIServer()
	e.Must(e.Cluster.StartAPIServer(e.Context()))
}
