package metrics

import (
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

var (
	failingWatches    = prometheus.NewDesc("jobherald_watches_failing", "How many of the leader's watches are failing.", nil, nil)
	failingByResource = prometheus.NewDesc("jobherald_resource_watches_failing",
		"How many of the leader's watches on one kind of object are failing.", []string{"resource"}, nil)
	alerts = prometheus.NewDesc("jobherald_alerts", "How many alerts are open, as `jobherald alert list` shows them.", []string{"namespace", "state"}, nil)
)

// LeaderStatus is what only a leader knows.
type LeaderStatus struct {
	// FailingWatches counts them by resource.
	FailingWatches map[string]int
	Series         []series.Gauges
	Recurring      []evaluator.Recurring
	Alerts         map[AlertLabels]int
}

// AlertLabels are what open alerts are counted by.
type AlertLabels struct {
	Namespace string
	State     event.State
}

// leaderCollector reads the leader's status at each scrape, so that a CronJob's series go with it.
type leaderCollector struct {
	read atomic.Pointer[func() LeaderStatus]
}

func (c *leaderCollector) Collect(out chan<- prometheus.Metric) {
	var status LeaderStatus
	if read := c.read.Load(); read != nil {
		status = (*read)()
	}
	failing := 0
	for resource, count := range status.FailingWatches {
		failing += count
		out <- prometheus.MustNewConstMetric(failingByResource, prometheus.GaugeValue, float64(count), resource)
	}
	out <- prometheus.MustNewConstMetric(failingWatches, prometheus.GaugeValue, float64(failing))
	for labels, count := range status.Alerts {
		out <- prometheus.MustNewConstMetric(alerts, prometheus.GaugeValue, float64(count), labels.Namespace, string(labels.State))
	}
	for _, one := range status.Series {
		collectSeries(one, out)
	}
	for _, one := range status.Recurring {
		collectRecurring(one, out)
	}
}

func (c *leaderCollector) Describe(out chan<- *prometheus.Desc) {
	out <- failingWatches
	out <- failingByResource
	out <- alerts
	for _, desc := range slices.Concat(seriesDescs, recurringDescs) {
		out <- desc
	}
}
