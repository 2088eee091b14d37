package watcher

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/watcher/internal/detect"
)

var (
	failingWatches = prometheus.NewDesc("jobherald_watches_failing", "How many of the leader's watches on Jobs are not open.", nil, nil)
	lastSuccess    = prometheus.NewDesc("jobherald_cronjob_last_success_timestamp_seconds",
		"When a run of the CronJob last succeeded. Absent before the first.", []string{"namespace", "cronjob"}, nil)
	failureStreak = prometheus.NewDesc("jobherald_cronjob_consecutive_failures",
		"How many runs of the CronJob have failed since its last success.", []string{"namespace", "cronjob"}, nil)
)

// termCollector reads what the leader knows at each scrape, so that a CronJob's series go with it.
type termCollector struct{ tracker atomic.Pointer[tracker] }

func (c *termCollector) Describe(out chan<- *prometheus.Desc) {
	out <- failingWatches
	out <- lastSuccess
	out <- failureStreak
}

func (c *termCollector) Collect(out chan<- prometheus.Metric) {
	var failing int64
	runs := map[[2]string]detect.Runs{}
	if t := c.tracker.Load(); t != nil {
		failing = t.failingWatches.Load()
		t.locked(func() {
			for _, cronJob := range t.known.CronJobs {
				if t.known.ReportsCronJob(cronJob) {
					runs[[2]string{cronJob.Namespace, cronJob.Name}] = cronJob.Runs
				}
			}
		})
	}
	out <- prometheus.MustNewConstMetric(failingWatches, prometheus.GaugeValue, float64(failing))
	for labels, r := range runs {
		out <- prometheus.MustNewConstMetric(failureStreak, prometheus.GaugeValue, float64(r.Failures), labels[:]...)
		if !r.SucceededAt.IsZero() {
			out <- prometheus.MustNewConstMetric(lastSuccess, prometheus.GaugeValue, float64(r.SucceededAt.Unix()), labels[:]...)
		}
	}
}
