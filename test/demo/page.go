package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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
	"github.com/jobherald/jobherald/watcher/event"
)

const jobEvery = 15 * time.Second

// page is the daemon's address, with a token that may write.
type page struct{ address, token string }

func (p page) ask(ctx context.Context, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(p.address, "/")+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+p.token)
	return fetch.Do(request)
}

// await returns once the page shows both the real Jobs, with their buttons, and the samples.
func (p page) await(ctx context.Context, d *daemon.Daemon, db historydb.DB) error {
	if err := reportSamples(ctx, db); err != nil {
		return err
	}
	return d.Until(ctx, "the page to show the Jobs", func() error {
		text, err := p.ask(ctx, http.MethodGet, "/")
		if err != nil {
			return err
		}
		hasBoth := strings.Contains(text, "The alert of default/export") && strings.Contains(text, "cluster="+samples.Cluster)
		return await.That(hasBoth, "it answers without them")
	})
}

// acknowledge takes the alert of a series through the API.
func (p page) acknowledge(ctx context.Context, d *daemon.Daemon, series string) error {
	return d.Until(ctx, "the alert of "+series, func() error {
		var alerts struct{ Items []event.Alert }
		text, err := p.ask(ctx, http.MethodGet, "/api/v1/alerts?name="+series)
		if err := cmp.Or(err, json.Unmarshal([]byte(text), &alerts), await.That(len(alerts.Items) > 0, "it is not open")); err != nil {
			return err
		}
		_, err = p.ask(ctx, http.MethodPost, "/api/v1/alerts/"+alerts.Items[0].ID+"/ack")
		return err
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
